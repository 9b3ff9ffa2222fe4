//! Which algorithm ends a postmaster's steps. The choice rests on what all ranks know alike.

use std::ffi::CStr;

use super::by_node::ByNode;
use super::direct::Direct;
use super::neighbors::Neighbors;
use super::sparse::Sparse;
use super::{Algorithm, Round, others};
use crate::context::Context;
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;
use crate::select::{Answer, Component, Selection};

/// The messages between nodes that a rank may send in every step, whether it has data or not. Beyond
/// that, the rounds of `sparse` are cheaper.
const FEW_MESSAGES: usize = 32;
/// `by_node` pays when it joins the traffic of this many ranks a node.
const FULL_NODE: usize = 4;

/// The algorithm in use.
pub struct Chosen {
    pub name: &'static CStr,
    pub(in crate::postmaster) algorithm: Box<dyn Algorithm>,
    /// See `Algorithm::peers`.
    pub peers: Vec<Rank>,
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

fn select(context: &Context, has_neighbors: bool) -> Result<(Name, String)> {
    let (size, nodes) = (context.size(), context.topology().leaders().len());
    let shape = format!("{size} ranks on {nodes} node{}", if nodes == 1 { "" } else { "s" });
    let shape = &shape;
    let offer = |name, module, suits: bool, [high, low]: [i32; 2], [yes, no]: [&'static str; 2]| {
        let (priority, reason) = if suits { (high, yes) } else { (low, no) };
        Component::new(name, move || Answer::Offer {
            priority,
            module,
            reason: format!("{shape}: {reason}"),
        })
    };
    let is_small = size <= FEW_MESSAGES || nodes == 1;
    let is_full = nodes > 1 && size >= FULL_NODE * nodes && nodes <= FEW_MESSAGES * (size / nodes);
    let components = [
        offer(
            "direct",
            Name::Direct,
            is_small,
            [50, 10],
            ["one round, to few or near ranks", "too many pairs"],
        ),
        offer("sparse", Name::Sparse, true, [30, 30], ["suits any shape", ""]),
        offer(
            "neighbors",
            Name::Neighbors,
            has_neighbors,
            [90, 0],
            ["neighbors are declared", "none are declared"],
        ),
        offer(
            "by_node",
            Name::ByNode,
            is_full,
            [60, 5],
            ["full nodes", "too little to join, or too many nodes"],
        ),
    ];
    let selection = Selection::new("exchange", &context.settings().exchange, components)?;
    Ok((selection.best()?.module, selection.account()))
}

/// The choice for a postmaster that is being created. `peers` are the ranks that this one sends to or
/// hears from, if the host has declared them.
pub fn choose(context: &Context, round: &Round, peers: Option<Vec<Rank>>) -> Result<Chosen> {
    let (name, account) = select(context, peers.is_some())?;
    let (name, algorithm): (_, Box<dyn Algorithm>) = match name {
        Name::Direct => (c"direct", Box::new(Direct::new(context))),
        Name::Sparse => (c"sparse", Box::<Sparse>::default()),
        Name::Neighbors => {
            let peers = peers.map_or_else(|| memory::collect(others(context)), Ok)?;
            (c"neighbors", Box::new(Neighbors::new(peers)))
        }
        Name::ByNode => (c"by_node", Box::new(ByNode::new(context)?)),
    };
    let peers = memory::collect(algorithm.peers(round).iter().copied())?;
    Ok(Chosen { name, algorithm, peers, account })
}

impl Chosen {
    /// Chooses again. Declaring `peers` only raises the offer of `neighbors`, so any other winner is the
    /// algorithm in use.
    pub fn declare(
        &mut self,
        context: &Context,
        round: &mut Round,
        peers: Vec<Rank>,
    ) -> Result<()> {
        match select(context, true)? {
            (Name::Neighbors, _) => {
                *self = choose(context, round, Some(peers))?;
                (round.is_self_paced, round.collective.tag.is_indirect) = (false, false);
            }
            (_, account) => self.account = account,
        }
        Ok(())
    }
}
