//! Random programs on two engines, over shared memory or a network with seeded delays.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;

use super::engine::{Caller, Engine, Rules};
use super::over_mpi::{Flight, Wire};
use super::{End, Endpoint, Key};
use crate::error::{ErrorKind, Result, bail};
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;
use crate::mpi::runtime::ThreadLevel;
use crate::partitioned::staging::{Directory, Node, Stretch, lock};

/// Like MPI's, a send may be seen to finish long after its message has been received.
#[derive(Clone, Default)]
struct Landing(Arc<AtomicBool>);

impl Flight for Landing {
    fn has_landed(&mut self) -> Result<bool> {
        Ok(self.0.load(Relaxed))
    }
}

/// What is on its way to one rank.
#[derive(Default)]
struct Lane {
    sent: VecDeque<Vec<u8>>,
    arrived: VecDeque<Vec<u8>>,
    payloads: VecDeque<(Stretch, Landing)>,
    places: VecDeque<(Stretch, Landing)>,
    landings: Vec<Landing>,
    is_cut: bool,
}

impl Lane {
    /// Lets one thing happen. A payload is read only now, so a slot that is refilled early shows.
    fn tick(&mut self, dice: &mut Rng) {
        match dice.u8(0..3) {
            0 => self.arrived.extend(self.sent.pop_front()),
            1 if !self.places.is_empty() => {
                let (from, sent) = self.payloads.pop_front().unwrap();
                let (to, received) = self.places.pop_front().unwrap();
                let mut data = Vec::new();
                from.board.read(from.round, from.pieces, &mut data);
                to.board.write(to.round, to.pieces, &data);
                self.landings.extend([sent, received]);
            }
            2 if !self.landings.is_empty() => {
                self.landings.swap_remove(dice.usize(..self.landings.len())).0.store(true, Relaxed);
            }
            _ => {}
        }
    }
}

type Network = Arc<[Mutex<Lane>; 2]>;

struct SimulatedWire(Network, usize);

impl Wire for SimulatedWire {
    fn send_frame(&mut self, to: Rank, frame: Vec<u8>) -> Result<Box<dyn Flight>> {
        let (mut lane, landing) = (lock(&self.0[to.index()]), Landing::default());
        if lane.is_cut {
            bail!(Mpi, "MPI_Isend failed: the cable is cut");
        }
        lane.sent.push_back(frame);
        lane.landings.push(landing.clone());
        Ok(Box::new(landing))
    }

    fn send_payload(&mut self, to: Rank, payload: Stretch) -> Result<Box<dyn Flight>> {
        let landing = Landing::default();
        lock(&self.0[to.index()]).payloads.push_back((payload, landing.clone()));
        Ok(Box::new(landing))
    }

    fn receive_payload(&mut self, _: Rank, place: Stretch) -> Result<Box<dyn Flight>> {
        let landing = Landing::default();
        lock(&self.0[self.1]).places.push_back((place, landing.clone()));
        Ok(Box::new(landing))
    }

    fn receive_frame(&mut self, frame: &mut Vec<u8>) -> Result<Option<Rank>> {
        let next = lock(&self.0[self.1]).arrived.pop_front();
        Ok(next.map(|next| *frame = next).map(|()| Rank(1 - self.1 as u32)))
    }
}

/// Rank 0 sends, and rank 1 receives.
struct World {
    engines: [Arc<Engine>; 2],
    network: Network,
}

impl World {
    fn new(shares_memory: bool) -> Self {
        let network = Network::default();
        let own = shares_memory.then(|| [(); 2].map(|()| Directory::create(2).unwrap()));
        let keys: Vec<_> = own.iter().flatten().map(|own| own.key().unwrap()).collect();
        let mut own = own.into_iter().flatten();
        let engines = [0, 1].map(|seat| {
            let (other, rank) = (1 - seat, Rank(seat as u32));
            let node = own.next().map(|own| {
                Node::new(
                    seat,
                    own,
                    [(Rank(other as u32), other, Directory::open(keys[other]).unwrap())],
                )
            });
            let (level, linger) = (ThreadLevel::Funneled, Duration::ZERO);
            let rules = Rules { rank, level, progress_thread: false, stall_report: None, linger };
            Arc::new(Engine::new(rules, node, Box::new(SimulatedWire(network.clone(), seat))))
        });
        Self { engines, network }
    }

    fn tick(&self, dice: &mut Rng) {
        lock(&self.network[dice.usize(0..2)]).tick(dice);
    }
}

/// A host's use of one end. Its buffer is reached only through `data`.
struct Host {
    end: Option<End>,
    data: *mut [u8],
    partitions: usize,
    rank: usize,
    channel: usize,
    round: usize,
    unmarked: Vec<i32>,
}

impl Host {
    fn new(world: &World, rank: usize, channel: usize, partitions: usize, total: usize) -> Self {
        let data = Box::into_raw(vec![0_u8; total].into_boxed_slice());
        // SAFETY: the buffer is freed only after the end, and this one thread uses both.
        let buffer = unsafe { HostBuffer::contiguous(data.cast(), total) };
        let (peer, key) = (Some(Rank(1 - rank as u32)), Key { scope: 0, tag: channel as u32 % 2 });
        let endpoint =
            Endpoint { buffer, partitions, partition_bytes: total / partitions, peer, key };
        let end = [End::sender, End::receiver][rank](&world.engines[rank], endpoint).unwrap();
        Self { end: Some(end), data, partitions, rank, channel, round: 0, unmarked: Vec::new() }
    }

    fn end(&self) -> &End {
        self.end.as_ref().unwrap()
    }

    /// Some of a partition's bytes, each with the value that it should have in this round.
    fn samples(&mut self, partition: usize) -> impl Iterator<Item = (&mut u8, u8)> {
        let (each, salt) = (self.data.len() / self.partitions, self.round * 7 + self.channel * 50);
        // SAFETY: no call of the end's is in progress.
        let bytes = unsafe { &mut *self.data }.iter_mut().enumerate();
        let sampled = bytes.skip(partition * each).take(each).filter(|(at, _)| at % 13 == 0);
        sampled.map(move |(at, byte)| (byte, ((at + salt) % 251) as u8 + 1))
    }

    fn verify(&mut self, partition: usize) {
        assert!(self.samples(partition).all(|(byte, value)| *byte == value), "wrong data");
    }

    /// Whether it has started `round`, and marked all that it must.
    fn has_done_its_part(&self, round: usize) -> bool {
        self.round > round || (self.round == round && self.unmarked.is_empty())
    }

    fn start(&mut self, dice: &mut Rng) {
        self.end().start().unwrap();
        self.round += 1;
        self.unmarked.extend((0..self.partitions as i32).filter(|_| self.rank == 0));
        if dice.bool() {
            dice.shuffle(&mut self.unmarked);
        }
    }

    fn mark_some(&mut self, dice: &mut Rng) {
        let list: Vec<_> = self.unmarked.drain(..dice.usize(1..=self.unmarked.len())).collect();
        let singly = dice.bool();
        for &partition in &list {
            self.samples(partition as usize).for_each(|(byte, value)| *byte = value);
            if singly && !self.end().try_ready(partition) {
                self.end().ready(partition).unwrap();
            }
        }
        if !singly {
            self.end().ready_list(&list).unwrap();
        }
    }

    fn test(&mut self) -> bool {
        let done = self.end().test().unwrap();
        if done && self.rank == 1 {
            (0..self.partitions).for_each(|partition| self.verify(partition));
        }
        done
    }

    fn step(&mut self, rounds: usize, dice: &mut Rng) {
        let Some(end) = &self.end else { return };
        let partition = dice.usize(..self.partitions);
        if !end.is_active() && self.round == rounds {
            self.end = None;
        } else if !end.is_active() {
            self.start(dice);
        } else if dice.bool() {
            assert!(!self.test() || self.unmarked.is_empty(), "done before it was marked");
        } else if !self.unmarked.is_empty() {
            self.mark_some(dice);
        } else if self.rank == 1 && end.arrived(partition as i32).unwrap() {
            self.verify(partition);
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.end = None;
        // SAFETY: `new` made this box, and nothing uses it now.
        drop(unsafe { Box::from_raw(self.data) });
    }
}

fn run_program(seed: u64) {
    const CUTS: [usize; 6] = [1, 2, 3, 8, 40, 300];
    let dice = &mut Rng::with_seed(seed);
    let (world, rounds) = (World::new(seed.is_multiple_of(4)), dice.usize(1..7));
    let totals: Vec<_> =
        (0..dice.u8(1..5)).map(|_| [0, 600, 6000, 48_000][dice.usize(0..4)]).collect();
    let mut hosts: [Vec<Host>; 2] = Default::default();
    let is_over =
        |side: &Vec<Host>| side.len() == totals.len() && side.iter().all(|it| it.end.is_none());
    for step in 0.. {
        assert!(step < 100_000, "the program hangs");
        if hosts.iter().all(is_over) {
            break;
        }
        world.tick(dice);
        let (rank, channel) = (dice.usize(0..2), dice.usize(..totals.len()));
        let [own, other] = hosts.get_disjoint_mut([rank, 1 - rank]).unwrap();
        if channel == own.len() {
            own.push(Host::new(&world, rank, channel, CUTS[dice.usize(0..6)], totals[channel]));
        }
        let (Some(host), peer) = (own.get_mut(channel), other.get(channel)) else { continue };
        host.step(rounds, dice);
        assert!(rank == 1 || host.round <= peer.map_or(0, |peer| peer.round) + 2, "too far ahead");
        // The progress rule: the peer now blocks in MPI, and calls nothing of the library's.
        if dice.u8(0..8) == 0
            && host.end.is_some()
            && host.unmarked.is_empty()
            && peer.is_some_and(|peer| peer.has_done_its_part(host.round))
        {
            let mut polls = (0..20_000).inspect(|_| world.tick(dice));
            assert!(polls.any(|_| host.test()), "a wait needs the peer's help");
        }
    }
    let [sender, receiver] = world.engines.each_ref().map(|engine| &engine.relay);
    let mut polls = (0..20_000).inspect(|_| world.tick(dice));
    let drained = polls.any(|_| {
        world.engines.iter().for_each(|engine| engine.poll(Caller::Host));
        let balance = sender.balance().unwrap() + receiver.balance().unwrap();
        balance == 0 && !sender.has_work() && !receiver.has_work()
    });
    assert!(drained, "a message is never received");
}

#[test]
fn random_programs_deliver_every_round_and_keep_the_progress_rule() {
    for seed in 0..400 {
        assert!(std::panic::catch_unwind(|| run_program(seed)).is_ok(), "seed {seed}");
    }
}

#[test]
fn small_partitions_marked_one_by_one_travel_together() {
    let world = World::new(false);
    let host = Host::new(&world, 0, 0, 65_536, 65_536 * 64);
    host.end().start().unwrap();
    (0..65_536).for_each(|partition| host.end().ready(partition).unwrap());
    let lane = lock(&world.network[1]);
    assert_eq!((lane.sent.len(), lane.payloads.len()), (1 + 64 + 128, 128));
}

#[test]
fn an_error_from_mpi_fails_the_round_with_its_text() {
    let world = World::new(false);
    let host = Host::new(&world, 0, 0, 1, 8);
    host.end().start().unwrap();
    lock(&world.network[1]).is_cut = true;
    host.end().ready(0).unwrap();
    let failure = host.end().test().unwrap_err();
    assert!(failure.kind() == ErrorKind::Mpi && failure.to_string().contains("the cable is cut"));
    assert!(!host.end().is_active());
}
