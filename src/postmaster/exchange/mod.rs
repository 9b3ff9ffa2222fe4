//! The algorithms that get a step's parcels to their ranks, one to a file.
//!
//! None blocks, and none decides the order of delivery, which the parcels' labels carry. Each must
//! see to two things: that a rank knows when it has all its parcels, and that by then it also has
//! the requests made before the step, as far as the algorithm promises that.

mod by_node;
mod choice;
mod direct;
mod neighbors;
mod on_node;
mod round;
mod sparse;

pub(super) use choice::{Chosen, choose};
pub(super) use round::{PARCEL, Round};

use crate::context::Context;
use crate::error::Result;
use crate::ids::Rank;

pub(super) trait Algorithm {
    /// Sends the outbox, and sets `round.ends`. Says whether all that is left is to wait for that many
    /// last frames.
    fn start(&mut self, context: &Context, round: &mut Round) -> Result<bool>;

    /// As `start`, if all that it would send is one last frame to each of `peers`, with the operands.
    /// The caller sends those.
    fn start_plainly(&mut self, _round: &mut Round) -> Option<bool> {
        None
    }

    /// The ranks whose last frames every step needs.
    fn peers(&self, _round: &Round) -> &[Rank] {
        &[]
    }

    /// Goes as far as it can, and says the same. It is not called again once it has said yes.
    fn advance(&mut self, _context: &Context, _round: &mut Round) -> Result<bool> {
        Ok(true)
    }

    fn awaited(&self, context: &Context, round: &Round) -> Vec<Rank>;
}

/// The other ranks, from this one's successor on, so that not all begin with the same.
fn others(context: &Context) -> impl Iterator<Item = Rank> + use<> {
    let (own, size) = (context.rank().0, context.size() as u32);
    (own + 1..size).chain(0..own).map(Rank)
}
