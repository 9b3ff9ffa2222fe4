//! The algorithms that get a step's parcels to their ranks, one to a file.
//!
//! None blocks, and none decides the order of delivery, which the parcels' labels carry. Each must
//! see to two things: that a rank knows when it has all its parcels, and that by then it also has
//! the requests made before the step, as far as the algorithm promises that.

mod by_node;
mod direct;
mod neighbors;
mod round;
mod sparse;

pub(super) use round::{PARCEL, Round};

use crate::context::Context;
use crate::error::Result;
use crate::ids::Rank;
use crate::select::{Answer, Component, Selection};

/// Up to this many ranks, one round of frames to everyone beats several rounds to a few.
const FEW_RANKS: usize = 32;
/// `by_node` pays when it joins the traffic of this many ranks a node, for not too many nodes.
const FULL_NODE: usize = 4;
const FEW_NODES: usize = 256;

pub(super) trait Algorithm {
    /// Sends the outbox, and sets `round.ends`. Says whether all that is left is to wait for that many
    /// last frames.
    fn start(&mut self, context: &Context, round: &mut Round) -> Result<bool>;

    /// Goes as far as it can, and says the same. It is not called again once it has said yes.
    fn advance(&mut self, _context: &Context, _round: &mut Round) -> Result<bool> {
        Ok(true)
    }

    fn awaited(&self, context: &Context, round: &Round) -> Vec<Rank>;
}

/// The algorithm in use.
pub(super) struct Chosen {
    pub name: &'static std::ffi::CStr,
    pub algorithm: Box<dyn Algorithm>,
    /// How it was chosen, as `verbose=5` prints it.
    pub account: String,
}

#[derive(Clone, Copy)]
enum Name {
    Direct,
    Sparse,
    Neighbors,
    ByNode,
}

/// Chooses from what all ranks know alike, so all choose the same. `peers` are the ranks that this
/// one sends to or hears from, if the host has declared them.
pub(super) fn choose(context: &Context, peers: Option<Vec<Rank>>) -> Result<Chosen> {
    let (size, nodes) = (context.size(), context.topology().leaders().len());
    let shape = format!("{size} ranks on {nodes} node{}", if nodes == 1 { "" } else { "s" });
    let offer = |module, suits: bool, [high, low]: [i32; 2], [yes, no]: [&str; 2]| Answer::Offer {
        priority: if suits { high } else { low },
        module,
        reason: format!("{shape}: {}", if suits { yes } else { no }),
    };
    let small = size <= FEW_RANKS || nodes == 1;
    let full = nodes > 1 && nodes <= FEW_NODES && size >= FULL_NODE * nodes;
    let components = [
        Component::new("direct", || {
            offer(
                Name::Direct,
                small,
                [50, 10],
                ["one round, to few or near ranks", "too many pairs"],
            )
        }),
        Component::new("sparse", || offer(Name::Sparse, true, [30, 30], ["suits any shape", ""])),
        Component::new("neighbors", || {
            offer(
                Name::Neighbors,
                peers.is_some(),
                [90, 0],
                ["neighbors are declared", "none are declared"],
            )
        }),
        Component::new("by_node", || {
            offer(
                Name::ByNode,
                full,
                [40, 5],
                ["a few full nodes", "too little to join, or too many nodes"],
            )
        }),
    ];
    let selection = Selection::new("exchange", &context.settings().exchange, components)?;
    let (name, algorithm): (_, Box<dyn Algorithm>) = match selection.best()?.module {
        Name::Direct => (c"direct", Box::new(direct::Direct::new(context))),
        Name::Sparse => (c"sparse", Box::<sparse::Sparse>::default()),
        Name::Neighbors => {
            let peers = peers.unwrap_or_else(|| others(context).collect());
            (c"neighbors", Box::new(neighbors::Neighbors::new(peers)))
        }
        Name::ByNode => (c"by_node", Box::new(by_node::ByNode::new(context))),
    };
    Ok(Chosen { name, algorithm, account: selection.account() })
}

/// The other ranks, from this one's successor on, so that not all begin with the same.
fn others(context: &Context) -> impl Iterator<Item = Rank> + use<> {
    let (own, size) = (context.rank().0, context.size() as u32);
    (own + 1..size).chain(0..own).map(Rank)
}
