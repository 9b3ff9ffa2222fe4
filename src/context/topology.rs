//! Which ranks share a host, a node and memory.

use std::collections::HashMap;
use std::ops::Range;

use crate::ids::Rank;

/// A *node* is a host, or with `ranks_per_node` a part of one. Both are numbered from 0 in the order
/// of their lowest ranks.
#[derive(Clone, Debug)]
pub struct Topology {
    own: Rank,
    nodes: Vec<u32>,
    /// Each node's lowest rank, and its host.
    leaders: Vec<Rank>,
    hosts: Vec<u32>,
    /// All ranks, node by node, and where each node's start. One more start ends the last.
    by_node: Vec<Rank>,
    starts: Vec<u32>,
    /// This rank's node there, and its place in the node.
    members: Range<usize>,
    place: usize,
    /// Whether this node's ranks talk through shared memory.
    pub shared: bool,
    /// Whether more ranks want this rank's cores than there are.
    pub crowded: bool,
}

impl Topology {
    /// `hosts` has a number for each rank, which is the same for ranks on one host.
    pub fn new(own: Rank, hosts: impl Iterator<Item = u64>, ranks_per_node: Option<usize>) -> Self {
        let (nodes, leaders, numbers, by_node, starts, members, place, shared, crowded) =
            Default::default();
        let mut made = Self {
            own,
            nodes,
            leaders,
            hosts: numbers,
            by_node,
            starts,
            members,
            place,
            shared,
            crowded,
        };
        // Each host's number, its ranks so far, and the node that is being filled.
        let mut seen: HashMap<u64, (u32, usize, u32)> = HashMap::new();
        for (rank, host) in hosts.enumerate() {
            let number = seen.len() as u32;
            let (number, ranks, node) = seen.entry(host).or_insert((number, 0, 0));
            if ranks.is_multiple_of(ranks_per_node.unwrap_or(usize::MAX)) {
                *node = made.leaders.len() as u32;
                made.leaders.push(Rank(rank as u32));
                made.hosts.push(*number);
            }
            *ranks += 1;
            made.nodes.push(*node);
        }
        made.by_node.extend(Rank::all(made.nodes.len()));
        made.by_node.sort_unstable_by_key(|&rank| (made.nodes[rank.index()], rank));
        let start = |node| made.by_node.partition_point(|rank| made.nodes[rank.index()] < node);
        made.starts.extend((0..=made.leaders.len() as u32).map(|node| start(node) as u32));
        made.members = start(made.nodes[own.index()])..start(made.nodes[own.index()] + 1);
        made.place = made.members().partition_point(|&rank| rank < own);
        made
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    #[inline(always)]
    pub fn node_of(&self, rank: Rank) -> usize {
        self.nodes[rank.index()] as usize
    }

    pub fn host_of(&self, rank: Rank) -> usize {
        self.hosts[self.node_of(rank)] as usize
    }

    /// Each node's lowest rank.
    pub fn leaders(&self) -> &[Rank] {
        &self.leaders
    }

    /// The ranks of `node`, in order.
    pub fn ranks_of(&self, node: usize) -> &[Rank] {
        &self.by_node[self.starts[node] as usize..self.starts[node + 1] as usize]
    }

    /// The ranks of this rank's node, in order, itself included.
    pub fn members(&self) -> &[Rank] {
        &self.by_node[self.members.clone()]
    }

    /// This rank's place among them.
    pub fn place(&self) -> usize {
        self.place
    }

    #[inline(always)]
    pub fn same_node(&self, rank: Rank) -> bool {
        self.node_of(rank) == self.node_of(self.own)
    }

    /// Whether another rank is reached through shared memory. It then says the same of this one.
    #[inline(always)]
    pub fn shares_memory(&self, rank: Rank) -> bool {
        self.shared && rank != self.own && self.same_node(rank)
    }

    pub fn shares_any_memory(&self) -> bool {
        self.shared
    }

    /// Whether any rank is reached through the network.
    #[inline(always)]
    pub fn has_far_ranks(&self) -> bool {
        self.size() > if self.shared { self.members.len() } else { 1 }
    }

    /// Whether `rank` is reached through the network.
    #[inline(always)]
    pub fn is_far(&self, rank: Rank) -> bool {
        self.has_far_ranks() && rank != self.own && !self.shares_memory(rank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_hosts_are_cut_into_nodes() {
        let topology = Topology::new(Rank(2), [7, 9, 7, 9, 7, 9, 7].into_iter(), Some(3));
        assert_eq!(topology.nodes, [0, 1, 0, 1, 0, 1, 2]);
        assert_eq!(topology.leaders(), [0, 1, 6].map(Rank));
        assert_eq!(topology.members(), [0, 2, 4].map(Rank));
        assert_eq!([5, 6].map(|rank| topology.host_of(Rank(rank))), [1, 0]);
    }
}
