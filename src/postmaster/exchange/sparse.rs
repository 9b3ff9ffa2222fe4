//! Frames go only to ranks that have something coming, as in the NBX of Hoefler, Siebert and
//! Lumsdaine. A rank joins a non-blocking barrier once its frames are confirmed, so when the barrier
//! ends, all frames have arrived. The barrier is an allreduce, and carries the reductions.

use super::round::{CONFIRM, Round};
use super::{Algorithm, others};
use crate::context::{Allreduce, Context};
use crate::error::Result;
use crate::ids::Rank;
use crate::postmaster::Recipient;
use crate::postmaster::reduction::Operands;

#[derive(Default)]
pub struct Sparse {
    peers: Vec<Rank>,
    consensus: Consensus,
}

impl Algorithm for Sparse {
    fn start(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        let mut broadcast = false;
        for parcel in &round.outbox {
            match parcel.label.to() {
                Recipient::One(rank) => *round.touched.entry(rank) = (),
                _ => broadcast = true,
            }
        }
        round.touched.remove(context.rank());
        self.peers.clear();
        match broadcast {
            true => self.peers.extend(others(context)),
            false => self.peers.extend(round.touched.iter().map(|(rank, ())| rank)),
        }
        round.touched.clear();
        self.consensus.start(round);
        (round.ends, round.collective.tag.is_indirect) = (0, true);
        round.post(context, &self.peers, CONFIRM).map(|()| false)
    }

    fn advance(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        self.consensus.advance(context, round)
    }

    fn awaited(&self, _: &Context, round: &Round) -> Vec<Rank> {
        self.consensus.awaited(round)
    }
}

/// An allreduce of the round's operands, which this rank joins once its frames are confirmed.
#[derive(Default)]
pub struct Consensus {
    allreduce: Allreduce,
    scratch: Operands,
}

impl Consensus {
    pub fn start(&mut self, round: &mut Round) {
        self.allreduce.words.clone_from(&round.operands);
        self.allreduce.start(&round.collective);
    }

    pub fn advance(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        let combine = |words: &mut Vec<u64>, other: &[u64]| self.scratch.combine(words, other);
        let done =
            round.is_confirmed() && self.allreduce.advance(context, &round.collective, combine)?;
        if done {
            round.operands.clone_from(&self.allreduce.words);
        }
        Ok(done)
    }

    pub fn awaited(&self, round: &Round) -> Vec<Rank> {
        round.unconfirmed_ranks().into_iter().chain(self.allreduce.awaited()).collect()
    }
}
