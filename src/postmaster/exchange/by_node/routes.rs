//! Which rank of a node forwards to which other node.
//!
//! The traffic between two nodes is cut into *stripes* by its senders, and each stripe has a forwarder
//! on either node. There are as few stripes as give half of a node's ranks one to forward. With many
//! nodes that is one for each pair.
//!
//! Each costs a message, so a step uses only as many as the traffic of the steps before would have
//! filled, and the stripes take turns.

use crate::context::Topology;
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;

/// The bytes that are worth a stripe of their own.
const STRIPE_BYTES: usize = 32 << 10;
/// The steps of a turn. A forwarder's first step is slow, since its buffers have gone cold.
const TURN: u32 = 64;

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
    /// The ranks of the largest node.
    fullest: usize,
    /// This step uses `used` stripes from `first`.
    first: usize,
    used: usize,
    /// The steps of this turn so far.
    steps: u32,
    /// The most that any rank has lately had forwarded in a step. All ranks have the same.
    volume: usize,
    /// The stripe of what this rank sends in this step.
    stripe: usize,
    /// Sorted by node, then stripe.
    duties: Vec<Duty>,
    /// The forwarders of the stripe `listed`, each once.
    exits: Vec<Rank>,
    listed: Option<usize>,
}

impl Routes {
    pub fn new(own: Rank, topology: &Topology) -> Result<Self> {
        let (nodes, home) = (topology.leaders().len(), topology.node_of(own));
        let fullest = (0..nodes).map(|node| topology.ranks_of(node).len()).max().unwrap_or(1);
        let stripes = fullest.div_ceil(2 * (nodes - 1).max(1));
        let (first, used, steps, volume, stripe, duties, exits, listed) = Default::default();
        let mut routes = Self {
            stripes,
            home,
            fullest,
            first,
            used,
            steps,
            volume,
            stripe,
            duties,
            exits,
            listed,
        };
        for node in routes.other_nodes(topology) {
            for stripe in 0..stripes {
                if routes.forwarder(topology, home, node, stripe) == own {
                    let peer = routes.forwarder(topology, node, home, stripe);
                    memory::push(&mut routes.duties, Duty { node, stripe, peer })?;
                }
            }
        }
        routes.exits.try_reserve_exact(topology.members().len().min(nodes))?;
        Ok(routes)
    }

    /// Chooses the stripes for a new step.
    pub fn begin_step(&mut self, topology: &Topology) {
        if self.stripes == 1 {
            self.used = 1;
            return;
        }
        let to_each_node = self.volume * self.fullest / (topology.leaders().len() - 1).max(1);
        self.steps = (self.steps + 1) % TURN;
        if self.steps == 0 {
            self.first = (self.first + self.used) % self.stripes;
        }
        self.used = to_each_node.div_ceil(STRIPE_BYTES).clamp(1, self.stripes);
        self.stripe = self.stripe_at(topology.place());
    }

    /// Notes the most that any rank had forwarded in this step. A burst is remembered for a few.
    pub fn note_volume(&mut self, bytes: u32) {
        self.volume = (bytes as usize).max(self.volume / 4 * 3);
    }

    fn stripe_at(&self, place: usize) -> usize {
        (self.first + place % self.used) % self.stripes
    }

    /// This rank's duties in this step.
    pub fn duties(&self) -> impl Iterator<Item = &Duty> {
        let is_used =
            |duty: &&Duty| (duty.stripe + self.stripes - self.first) % self.stripes < self.used;
        self.duties.iter().filter(is_used)
    }

    /// Whether `duty` carries the node's reductions.
    pub fn is_first(&self, duty: &Duty) -> bool {
        duty.stripe == self.first
    }

    /// Whether `own` adds its node's reductions to the others' in this step. It is a forwarder, if any is.
    pub fn collects(&self, own: Rank, topology: &Topology) -> bool {
        let other = self.other_nodes(topology).next();
        own == other.map_or(Rank(0), |node| self.forwarder(topology, self.home, node, self.first))
    }

    /// Every `exit`, once.
    pub fn exits(&mut self, topology: &Topology) -> &[Rank] {
        if self.listed.replace(self.stripe) != Some(self.stripe) {
            self.exits.clear();
            for node in self.other_nodes(topology) {
                let exit = self.exit(topology, node);
                if !self.exits.contains(&exit) {
                    self.exits.push(exit);
                }
            }
        }
        &self.exits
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
        self.stripe_at(topology.members().partition_point(|&rank| rank < member))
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
