//! `direct` among declared peers. Nothing global happens, unless the step has reductions.

use super::Algorithm;
use super::round::{LAST, REDUCING, Round};
use super::sparse::Consensus;
use crate::context::Context;
use crate::error::{Result, error};
use crate::ids::Rank;

pub struct Neighbors {
    /// Sorted. If one rank has another here, the other has it too, so neither can run two steps ahead.
    peers: Vec<Rank>,
    reducing: bool,
    /// How many peers' last frames have been looked at.
    checked: usize,
    consensus: Consensus,
}

impl Neighbors {
    pub fn new(mut peers: Vec<Rank>) -> Self {
        peers.sort_unstable();
        peers.dedup();
        Self { peers, reducing: false, checked: 0, consensus: Consensus::default() }
    }
}

impl Algorithm for Neighbors {
    fn start(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        round.ends = self.peers.len();
        (self.reducing, self.checked) = (!round.operands.is_empty(), 0);
        let flags = if self.reducing { LAST | REDUCING } else { LAST };
        round.post(context, &self.peers, flags)?;
        if self.reducing {
            // The step is global anyway, and a quiesce must see requests to any rank.
            round.confirm_requests(context, |rank| self.peers.binary_search(&rank).is_ok())?;
            self.consensus.start(round);
        } else if !round.touched.is_empty() {
            // Requests to other ranks stay noted, so a quiesce knows that they may not have run.
            self.peers.iter().for_each(|&peer| round.touched.remove(peer));
        }
        Ok(false)
    }

    fn start_plainly(&mut self, round: &mut Round) -> Option<bool> {
        (round.operands.is_empty() && round.touched.is_empty()).then(|| {
            (round.ends, self.reducing, self.checked) = (self.peers.len(), false, 0);
            false
        })
    }

    fn peers(&self, _: &Round) -> &[Rank] {
        &self.peers
    }

    fn advance(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        let ended = &round.intake().ended;
        let differs = |(_, flags): &&(Rank, u16)| (flags & REDUCING != 0) != self.reducing;
        if let Some(&(peer, _)) = ended[self.checked..].iter().find(differs) {
            // Ranks further off may be in later steps by now, so no rank can finish this allreduce.
            let (with, without) =
                if self.reducing { (context.rank(), peer) } else { (peer, context.rank()) };
            let error = error!(
                Mismatch,
                "rank {with} has reductions or a quiesce in this step, and rank {without} has not; all or none must"
            );
            context.break_collectives(round.collective.tag.number, error);
            return Ok(false);
        }
        self.checked = ended.len();
        let reduced = !self.reducing || self.consensus.advance(context, round)?;
        Ok(reduced && self.checked == self.peers.len())
    }

    fn awaited(&self, _: &Context, round: &Round) -> Vec<Rank> {
        let missing = round.missing(&self.peers);
        if missing.is_empty() { self.consensus.awaited(round) } else { missing }
    }
}
