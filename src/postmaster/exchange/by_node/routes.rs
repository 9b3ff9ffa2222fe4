//! Which rank of a node forwards to which other node.
//!
//! The traffic between two nodes is cut into *stripes* by its senders, and each stripe has a forwarder
//! on either node. There are as few stripes as give half of a node's ranks one to forward, since each
//! costs a message. With many nodes that is one for each pair.

use crate::context::Topology;
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;

/// A stripe that this rank forwards, in both directions.
#[derive(Clone, Copy)]
pub struct Duty {
    pub node: usize,
    pub stripe: usize,
    /// The forwarder at the other end.
    pub peer: Rank,
}

pub struct Routes {
    stripes: usize,
    home: usize,
    /// The stripe of what this rank sends.
    stripe: usize,
    /// Sorted by node, then stripe.
    pub duties: Vec<Duty>,
    /// The forwarders of this rank's stripe, each once.
    pub forwarders: Vec<Rank>,
}

impl Routes {
    pub fn new(own: Rank, topology: &Topology) -> Result<Self> {
        let (nodes, home) = (topology.leaders().len(), topology.node_of(own));
        let fullest = (0..nodes).map(|node| topology.ranks_of(node).len()).max().unwrap_or(1);
        let stripes = fullest.div_ceil(2 * (nodes - 1).max(1));
        let (stripe, duties, forwarders) = (topology.place() % stripes, Vec::new(), Vec::new());
        let mut routes = Self { stripes, home, stripe, duties, forwarders };
        for node in routes.other_nodes(topology) {
            for stripe in 0..stripes {
                if routes.forwarder(topology, home, node, stripe) == own {
                    let peer = routes.forwarder(topology, node, home, stripe);
                    memory::push(&mut routes.duties, Duty { node, stripe, peer })?;
                }
            }
            let forwarder = routes.exit(topology, node);
            if !routes.forwarders.contains(&forwarder) {
                memory::push(&mut routes.forwarders, forwarder)?;
            }
        }
        Ok(routes)
    }

    pub fn other_nodes(&self, topology: &Topology) -> impl Iterator<Item = usize> + use<> {
        (0..self.home).chain(self.home + 1..topology.leaders().len())
    }

    /// The rank of node `on` that forwards `stripe` to and from node `other`.
    fn forwarder(&self, topology: &Topology, on: usize, other: usize, stripe: usize) -> Rank {
        let (ranks, nodes) = (topology.ranks_of(on), topology.leaders().len());
        let turn = (other + nodes - on - 1) % nodes * self.stripes + stripe;
        // Each time round starts elsewhere. Otherwise a grid's neighbors, which lie at regular
        // distances, would fall to the same few ranks.
        ranks[(turn + turn / ranks.len() * (ranks.len() * 3 / 8)) % ranks.len()]
    }

    /// The forwarder on this node for what this rank sends to `node`.
    pub fn exit(&self, topology: &Topology, node: usize) -> Rank {
        self.forwarder(topology, self.home, node, self.stripe)
    }

    /// The one on `node`.
    pub fn entrance(&self, topology: &Topology, node: usize) -> Rank {
        self.forwarder(topology, node, self.home, self.stripe)
    }

    /// The stripe of what `member`, a rank of this node, sends.
    pub fn stripe_of(&self, topology: &Topology, member: Rank) -> usize {
        topology.members().partition_point(|&rank| rank < member) % self.stripes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_of_a_stripe_agree_and_no_rank_has_more_than_twice_its_share() {
        for (nodes, ranks) in [(2, 1), (2, 5), (2, 16), (3, 7), (5, 16), (9, 16), (40, 6)] {
            let hosts = || (0..nodes * ranks).map(|rank| (rank % nodes) as u64);
            let routes = |own| Routes::new(own, &Topology::new(own, hosts(), None)).unwrap();
            let all: Vec<_> = Rank::all(nodes * ranks).map(routes).collect();
            for (own, Routes { duties, stripes, home, .. }) in Rank::all(all.len()).zip(&all) {
                assert!(duties.len() * ranks <= 2 * stripes * (nodes - 1));
                for duty in duties {
                    let mut theirs = all[duty.peer.index()].duties.iter();
                    assert!(
                        theirs.any(|it| (it.node, it.stripe, it.peer) == (*home, duty.stripe, own))
                    );
                }
            }
        }
    }
}
