//! Hosts that mostly repeat their rounds, and now and then break the pattern in every way that they may.

use fastrand::Rng;

use super::host::{Cut, HostEnd};
use super::{PairSetup, RankPair};
use crate::error::{ErrorKind, Result};
use crate::mpi::runtime::ThreadLevel;
use crate::partitioned::over_mpi::Caller;
use crate::transport::sim::LATENCY;

const PARTITIONS: [usize; 7] = [1, 1, 2, 3, 8, 20, 150];
const TOTALS: [usize; 6] = [0, 600, 6000, 48_000, 120_000, 120_000];

/// One channel of a program.
struct ChannelScript {
    sender: usize,
    /// For each rank: its cut, and after how many rounds it destroys its end.
    cuts: [Cut; 2],
    rounds: [usize; 2],
}

impl ChannelScript {
    fn new(dice: &mut Rng) -> Self {
        let (sender, total) = (dice.usize(..4) / 3, TOTALS[dice.usize(..TOTALS.len())]);
        let rounds = if dice.u8(..8) == 0 { dice.usize(10..24) } else { dice.usize(1..7) };
        let cuts = [0, 1].map(|rank| Cut {
            sends: rank == sender,
            partitions: PARTITIONS[dice.usize(..PARTITIONS.len())],
            total,
            has_gaps: dice.u8(..5) == 0,
        });
        let rounds =
            [(); 2].map(|()| if dice.u8(..8) == 0 { dice.usize(..rounds) } else { rounds });
        Self { sender, cuts, rounds }
    }
}

struct ChannelProgram {
    scripts: Vec<ChannelScript>,
    /// For each rank, the ends that it has made so far.
    hosts: [Vec<HostEnd>; 2],
    has_abandoned: [bool; 2],
    dice: Rng,
    pair: RankPair,
}

impl ChannelProgram {
    fn new(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let pair = RankPair::new(PairSetup {
            seed,
            is_rough: dice.u8(..4) > 0,
            shares_memory: dice.u8(..6) == 0,
            joins: dice.u8(..4) == 0,
            level: if dice.bool() { ThreadLevel::Funneled } else { ThreadLevel::Multiple },
            largest_tag: if dice.u8(..6) == 0 { dice.i32(1..9) } else { 32767 },
            uncopied_bytes: [0, 100_000][dice.usize(..2)],
        });
        let scripts = (0..dice.u8(1..4)).map(|_| ChannelScript::new(&mut dice)).collect();
        Self { scripts, hosts: Default::default(), has_abandoned: [false; 2], dice, pair }
    }

    fn is_over_at(&self, rank: usize) -> bool {
        let hosts = &self.hosts[rank];
        self.has_abandoned[rank]
            || (hosts.len() == self.scripts.len() && hosts.iter().all(|host| host.end.is_none()))
    }

    fn run(mut self) {
        let abandon_at = [(); 2].map(|()| self.dice.usize(..1500));
        let abandons = self.dice.u8(..3) == 0;
        for step in 0.. {
            assert!(step < 100_000, "the program hangs");
            if self.is_over_at(0) && self.is_over_at(1) {
                break;
            }
            self.pair.fabric.advance(LATENCY * self.dice.u32(..40));
            let (rank, channel) = (self.dice.usize(..2), self.dice.usize(..self.scripts.len()));
            if self.has_abandoned[rank] {
                self.pair.block(rank);
            } else if abandons && step >= abandon_at[rank] / 5 {
                self.abandon(rank);
            } else if channel == self.hosts[rank].len() {
                let cut = self.scripts[channel].cuts[rank];
                self.hosts[rank].push(HostEnd::new(&self.pair, rank, channel, cut));
            } else if self.hosts[rank].get(channel).is_none_or(|host| host.end.is_none()) {
                self.pair.engines[rank].poll(Caller::Host);
            } else if self.dice.u8(..100) == 0 {
                // SAFETY: this is the main thread.
                self.pair
                    .while_blocked(1 - rank, || unsafe { self.pair.engines[rank].relay.suspend() });
            } else if let Err(failure) = self.step(rank, channel) {
                assert!(failure.kind() == ErrorKind::State, "{failure}");
                self.check_failure_is_due(rank, channel);
                let host = &mut self.hosts[rank][channel];
                self.pair.while_blocked(1 - rank, || host.destroy());
            }
        }
        match self.has_abandoned {
            [false, false] => self.pair.drain(),
            _ => (0..200).for_each(|tick| self.pair.block(tick % 2)),
        }
        self.hosts.iter().flatten().for_each(HostEnd::check_left_alone);
    }

    fn abandon(&mut self, rank: usize) {
        self.pair.abandon(rank);
        self.has_abandoned[rank] = true;
        self.pair
            .while_blocked(1 - rank, || self.hosts[rank].iter_mut().for_each(HostEnd::destroy));
    }

    /// A round fails only if the peer is gone, and had not ended that round itself.
    fn check_failure_is_due(&self, rank: usize, channel: usize) {
        let (round, peer) = (self.hosts[rank][channel].round, self.hosts[1 - rank].get(channel));
        let is_gone = self.has_abandoned[1 - rank] || peer.is_some_and(|peer| peer.end.is_none());
        assert!(is_gone, "a round failed for no reason");
        assert!(peer.is_none_or(|peer| peer.finished < round), "a round that was sent is lost");
    }

    fn step(&mut self, rank: usize, channel: usize) -> Result<()> {
        let Self { pair, dice, scripts, hosts, .. } = self;
        let [own, other] = hosts.get_disjoint_mut([rank, 1 - rank]).unwrap();
        let (host, peer) = (&mut own[channel], other.get(channel));
        if !host.end().is_active() && host.round == scripts[channel].rounds[rank] {
            host.destroy();
            return Ok(());
        } else if !host.end().is_active() {
            if dice.u8(..4) == 0 || host.round == 0 {
                host.change_habit(dice);
            }
            host.start();
            let started = peer.map_or(0, |peer| peer.round);
            assert!(
                !host.cut.sends || host.round <= started + (started / 4).max(1) + 1,
                "far ahead"
            );
        } else if dice.bool() {
            host.test()?;
        } else if host.unmarked > 0 {
            let (by_worker, count) = (dice.u8(..10) == 0, dice.usize(1..=host.unmarked));
            let mark = host.fill(count, dice.u8(..8) == 0);
            if by_worker {
                std::thread::scope(|scope| scope.spawn(mark).join().unwrap())?;
                // Below MPI_THREAD_MULTIPLE the promises hold from the main thread's next call.
                if pair.setup.level < ThreadLevel::Multiple {
                    pair.engines[rank].poll(Caller::Host);
                }
            } else {
                mark()?;
            }
        } else if !host.cut.sends {
            let partition = dice.usize(..host.cut.partitions);
            if host.end().arrived(partition as i32)? {
                host.verify(partition..partition + 1);
            }
        }
        debug_assert_eq!(host.cut.sends, rank == scripts[channel].sender);
        match peer.filter(|_| host.end().is_active() && dice.u8(..6) == 0) {
            Some(peer) => check_progress(pair, 1 - rank, host, peer),
            None => Ok(()),
        }
    }
}

/// Checks what `host` must be able to do while its `peer`, on `rank`, blocks in MPI.
fn check_progress(pair: &RankPair, rank: usize, host: &mut HostEnd, peer: &HostEnd) -> Result<()> {
    let mut outcome = Ok(true);
    let mut ends = |ask: &mut dyn FnMut() -> Result<bool>| {
        pair.ends_without(rank, || {
            outcome = ask();
            !matches!(outcome, Ok(false))
        })
    };
    // A sender needs no more of its receiver than that it has finished the round before.
    let is_enough =
        peer.has_done_its_part(host.round) || (host.cut.sends && peer.finished + 1 >= host.round);
    if host.unmarked == 0 && is_enough {
        assert!(ends(&mut || host.test()), "a wait needs the peer's help");
    } else if !host.cut.sends && peer.round == host.round && !pair.setup.joins {
        let is_marked = |&partition: &usize| {
            let wanted = host.bytes_of(partition..partition + 1);
            let mut unmarked =
                peer.habit[..peer.unmarked].iter().map(|run| peer.bytes_of(run.clone()));
            !wanted.is_empty()
                && unmarked.all(|it| it.end <= wanted.start || wanted.end <= it.start)
        };
        if let Some(partition) = (0..host.cut.partitions).rfind(is_marked) {
            assert!(ends(&mut || host.end().arrived(partition as i32)), "a partition is held back");
            outcome.iter().for_each(|_| host.verify(partition..partition + 1));
        }
    }
    outcome.map(drop)
}

#[test]
fn random_programs_deliver_every_round_and_keep_the_progress_rule() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("SEED").map_or(0..number("SEEDS").unwrap_or(400), |seed| seed..seed + 1);
    for seed in seeds {
        assert!(
            std::panic::catch_unwind(|| ChannelProgram::new(seed).run()).is_ok(),
            "SEED={seed}"
        );
    }
}
