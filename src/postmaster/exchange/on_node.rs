//! The part of a step that stays on a node of many ranks. Parcels go only to those that they are for,
//! and a barrier stands in for a last frame from everyone to everyone. Reductions ride on it.

use super::round::{LAST, PARCEL, Round};
use crate::context::{Context, NodeBarrier};
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;
use crate::postmaster::Recipient;
use crate::postmaster::reduction::Operands;
use crate::transport::Body;

/// Among this many ranks, frames that cross side by side are quicker than a counter's turns.
const FEW_MEMBERS: usize = 4;
/// Enough for sixteen plain reductions, or a dozen exact sums of the usual kind.
const OPERAND_WORDS: usize = 63;

pub struct OnNode {
    barrier: NodeBarrier,
    /// The node's other ranks.
    peers: Vec<Rank>,
    scratch: Operands,
}

impl OnNode {
    /// See [`NodeBarrier::open`].
    pub fn open(context: &Context) -> Result<Option<Box<Self>>> {
        let members = context.topology().members();
        if members.len() <= FEW_MEMBERS {
            return Ok(None);
        }
        let Some(barrier) = NodeBarrier::open(context, OPERAND_WORDS)? else { return Ok(None) };
        let peers =
            memory::collect(members.iter().copied().filter(|&rank| rank != context.rank()))?;
        memory::boxed(Self { barrier, peers, scratch: Operands::default() }).map(Some)
    }

    /// Ends this rank's sending, once `Round::post` has sent the parcels for single ranks. It takes
    /// the round's operands, which come back with the others'.
    pub fn arrive(&mut self, context: &Context, round: &mut Round) -> Result<()> {
        let is_broadcast = |to| !matches!(to, Recipient::One(_));
        for parcel in round.outbox.iter().filter(|parcel| is_broadcast(parcel.label.to())) {
            let body = Body::Piece(&parcel.piece);
            self.peers
                .iter()
                .try_for_each(|&to| round.send(context, to, PARCEL, &parcel.label, 0, body))?;
        }
        let (mut words, mut spilled) = (std::mem::take(&mut round.operands), None::<Vec<Vec<u64>>>);
        let combine = |words: &mut Vec<u64>, other: &[u64]| self.scratch.combine(words, other);
        let spill = |words: &[u64]| {
            round.share(context, &self.peers, words)?;
            memory::push(spilled.get_or_insert_default(), memory::collect(words.iter().copied())?)
        };
        let arrived = self.barrier.arrive(context, &round.collective, &mut words, combine, spill);
        if let Some(spilled) = spilled {
            spilled.iter().for_each(|words| round.intake_mut().operands.merge(words));
        }
        words.clear();
        round.operands = words;
        arrived
    }

    /// Says whether the round has all that this node sent. It is not called again once it has said yes.
    #[inline]
    pub fn advance(&mut self, context: &Context, round: &mut Round) -> bool {
        if !self.barrier.is_passed(context) {
            return false;
        }
        if !self.barrier.result().is_empty() {
            round.intake_mut().operands.merge(self.barrier.result());
        }
        // The wait is put down to the rank whose end was seen last.
        if let Some(last) = self.barrier.last(context).filter(|&last| last != context.rank()) {
            round.intake_mut().ended.push((last, LAST));
            round.ends += 1;
        }
        true
    }

    pub fn awaited(&self, context: &Context) -> Vec<Rank> {
        self.barrier.missing(context)
    }
}
