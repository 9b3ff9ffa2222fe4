//! Every rank sends to every other, in one round. A rank has the whole step when it has each peer's
//! last frame, and requests come before that. On a node of many ranks, [`OnNode`] ends the step.
//!
//! [`OnNode`]: super::on_node::OnNode

use super::round::{LAST, Round};
use super::{Algorithm, others};
use crate::context::Context;
use crate::error::Result;
use crate::ids::Rank;

pub struct Direct {
    peers: Vec<Rank>,
    /// Those of them that are on other nodes.
    far: Vec<Rank>,
}

impl Direct {
    pub fn new(context: &Context) -> Self {
        let far = others(context).filter(|&rank| !context.topology().same_node(rank)).collect();
        Self { peers: others(context).collect(), far }
    }

    #[inline(never)]
    fn start_on_full_node(&self, context: &Context, round: &mut Round) -> Result<()> {
        round.share(context, &self.far, &round.operands)?;
        round.post_among(context, &self.far, LAST, |rank| !context.topology().same_node(rank))?;
        round.ends = self.far.len();
        round.with_node(|node, round| node.arrive(context, round)).unwrap_or(Ok(()))
    }
}

impl Algorithm for Direct {
    fn start(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        if round.node.is_some() {
            self.start_on_full_node(context, round)?;
        } else {
            round.share(context, &self.peers, &round.operands)?;
            round.post(context, &self.peers, LAST)?;
            round.ends = self.peers.len();
        }
        round.touched.clear();
        Ok(round.node.is_none())
    }

    fn start_plainly(&mut self, round: &mut Round) -> Option<bool> {
        round.node.is_none().then(|| {
            round.ends = self.peers.len();
            round.touched.clear();
            true
        })
    }

    fn peers(&self, round: &Round) -> &[Rank] {
        if round.node.is_some() { &self.far } else { &self.peers }
    }

    fn advance(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        Ok(round.with_node(|node, round| node.advance(context, round)).unwrap_or(true))
    }

    fn awaited(&self, context: &Context, round: &Round) -> Vec<Rank> {
        match &round.node {
            Some(node) => [node.awaited(context), round.missing(&self.far)].concat(),
            None => round.missing(&self.peers),
        }
    }
}
