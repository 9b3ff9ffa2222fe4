//! Every rank sends to every other, every step. It takes one round, and needs no barrier: a rank
//! has the whole step when it has each peer's last frame, and requests come before that.

use super::round::{LAST, Round};
use super::{Algorithm, others};
use crate::context::Context;
use crate::error::Result;
use crate::ids::Rank;

pub struct Direct {
    peers: Vec<Rank>,
}

impl Direct {
    pub fn new(context: &Context) -> Self {
        Self { peers: others(context).collect() }
    }
}

impl Algorithm for Direct {
    fn start(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        round.share(context, &self.peers, &round.operands)?;
        round.post(context, &self.peers, LAST)?;
        round.touched.clear();
        round.ends = self.peers.len();
        Ok(true)
    }

    fn awaited(&self, _: &Context, round: &Round) -> Vec<Rank> {
        round.missing(&self.peers)
    }
}
