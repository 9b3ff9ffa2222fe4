//! How many messages a round takes.

use std::ops::Range;

use super::host::{Cut, HostEnd};
use super::{PairSetup, RankPair};
use crate::ids::Rank;
use crate::partitioned::over_mpi::Caller;

/// A channel from rank 0 to rank 1 whose receiver is always first to start.
struct Steady {
    hosts: [HostEnd; 2],
    pair: RankPair,
}

impl Steady {
    fn new(setup: PairSetup, partitions: usize, each: usize) -> Self {
        let (pair, total) = (RankPair::new(setup), partitions * each);
        let cut = |rank| Cut { sends: rank == 0, partitions, total, has_gaps: false };
        Self { hosts: [0, 1].map(|rank| HostEnd::new(&pair, rank, 0, cut(rank))), pair }
    }

    fn mark_in_runs_of(&mut self, length: usize) {
        let firsts = (0..self.hosts[0].cut.partitions).step_by(length).rev();
        self.hosts[0].habit = firsts.map(|first| first..first + length).collect::<Vec<Range<_>>>();
    }

    /// The messages that each rank sends in so many rounds.
    fn run(&mut self, rounds: usize) -> [u64; 2] {
        let sent = |pair: &RankPair| [0, 1].map(|rank| pair.fabric.traffic(Rank(rank)).messages);
        let before = sent(&self.pair);
        for _ in 0..rounds {
            self.hosts.iter_mut().for_each(HostEnd::start);
            self.pair.block(0);
            let runs = self.hosts[0].unmarked;
            self.hosts[0].fill(runs, false)().unwrap();
            let both = || self.hosts.each_mut().map(|host| host.test().unwrap()) == [true; 2];
            assert!(self.pair.ends_without(0, both));
        }
        let after = sent(&self.pair);
        [after[0] - before[0], after[1] - before[1]]
    }
}

#[test]
fn a_steady_small_round_is_one_message_and_credit_comes_once_in_many() {
    for each in [100, 4000] {
        let mut channel = Steady::new(PairSetup::CALM, 4, each);
        channel.run(256);
        let [data, credits] = channel.run(100);
        assert_eq!(data, 100);
        assert!((2..=5).contains(&credits), "{credits} credits");
    }
}

#[test]
fn a_steady_long_round_is_one_message_for_each_run_into_a_posted_receive() {
    let mut channel = Steady::new(PairSetup::CALM, 8, 20_000);
    let unexpected = |channel: &Steady| channel.pair.fabric.traffic(Rank(1)).unexpected;
    for length in [1, 8, 2] {
        channel.mark_in_runs_of(length);
        channel.run(1);
        let before = unexpected(&channel);
        assert_eq!(channel.run(10), [10 * 8 / length as u64, 10]);
        assert_eq!(unexpected(&channel), before);
    }
}

#[test]
fn every_partition_leaves_by_itself_unless_they_are_joined() {
    for (joins, messages) in [(false, 8192), (true, 2)] {
        let mut channel = Steady::new(PairSetup { joins, ..PairSetup::CALM }, 8192, 200);
        channel.mark_in_runs_of(1);
        channel.run(1);
        assert_eq!(channel.run(1)[0], messages);
    }
}

#[test]
fn tags_come_back_when_channels_come_and_go() {
    let pair = RankPair::new(PairSetup { largest_tag: 5, ..PairSetup::CALM });
    let cut = |rank| Cut { sends: rank == 0, partitions: 1, total: 40_000, has_gaps: false };
    let hosts = |pair: &RankPair| [0, 1].map(|rank| HostEnd::new(pair, rank, 0, cut(rank)));
    let mut channel = Steady { hosts: hosts(&pair), pair };
    for _ in 0..10 {
        channel.run(1);
        assert_eq!(channel.run(1)[0], 1);
        channel.hosts.iter_mut().for_each(HostEnd::destroy);
        for rank in [1, 1, 1, 0, 0] {
            channel.pair.block(rank);
            channel.pair.engines[rank].poll(Caller::Host);
        }
        channel.hosts = hosts(&channel.pair);
    }
}
