//! The MPI transport alone, on the simulated network.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;

use super::room::LISTENER;
use super::*;
use crate::buffer::{Need, Piece, Place};
use crate::transport::sim::{Fabric, LATENCY, Weather};
use crate::transport::{Frame, Port};

struct Party {
    transport: Box<dyn Transport>,
    arrived: Arrivals,
    pool: Arc<Pool>,
    polls: u32,
}

impl Party {
    fn piece(&self, size: usize, fill: u8) -> Piece {
        let mut draft = self.pool.draft(size, Place::Private, Need::Essential).unwrap();
        draft.fill(fill);
        draft.finish()
    }

    fn receive(&mut self) -> Option<Frame> {
        self.polls += 1;
        self.transport.poll(&mut self.arrived, self.polls.is_multiple_of(3)).unwrap();
        self.arrived.take()
    }
}

fn parties<const N: usize>(weather: Weather) -> (Fabric, [Party; N]) {
    let fabric = Fabric::new(N, weather);
    let parties = std::array::from_fn(|rank| {
        let (network, pool) = (Rc::new(fabric.network(Rank(rank as u32), 0)), Pool::new());
        let transport = Box::new(MpiTransport::new(&network, &pool).unwrap());
        Party { transport, arrived: Arrivals::default(), pool, polls: 0 }
    });
    (fabric, parties)
}

fn head(word: u64) -> Head {
    Head { port: Port(3), kind: 1, words: [7, word, 9] }
}

/// Rank 0 sends the others a step of `size` bytes. Gives the messages and bytes that it took.
fn step(fabric: &Fabric, parties: &mut [Party], number: u64, size: usize) -> (u64, u64) {
    let (before, (sender, receivers)) = (fabric.traffic(Rank(0)), parties.split_at_mut(1));
    let (sender, piece) = (&mut sender[0], |party: &Party| party.piece(size, number as u8));
    let body = piece(sender);
    for to in (1..).map(Rank).take(receivers.len()) {
        sender.transport.send(to, &head(number % 2), Body::Piece(&body)).unwrap();
    }
    sender.transport.flush().unwrap();
    for receiver in receivers {
        let arrive = |_| {
            fabric.advance(LATENCY);
            sender.receive();
            receiver.receive()
        };
        let frame = (0..100).find_map(arrive).unwrap();
        assert!(frame.head == head(number % 2) && *frame.body == *body);
        drop(frame);
        assert!(receiver.receive().is_none());
    }
    let after = fabric.traffic(Rank(0));
    (after.messages - before.messages, after.bytes - before.bytes)
}

#[test]
fn a_steady_step_is_one_message_into_a_posted_receive_with_next_to_no_head() {
    for (size, head) in [(0, 0), (256, 0), (4096, 0), (12, 13), (4104, 64), (1 << 20, 64)] {
        let (fabric, mut parties) = parties::<3>(Weather::default());
        (0..6).for_each(|number| _ = step(&fabric, &mut parties, number, size));
        let state = |parties: &[Party]| {
            let peaks: Vec<_> = parties.iter().map(|party| party.pool.memory().1).collect();
            (fabric.traffic(Rank(1)).unexpected, peaks)
        };
        let warm = state(&parties);
        for number in 6..30 {
            assert_eq!(step(&fabric, &mut parties, number, size), (2, 2 * (size + head) as u64));
        }
        assert_eq!(state(&parties), warm, "{size} bytes");
        // One block at each end, so the body was not copied.
        assert!(size < 1 << 20 || warm.1.iter().all(|&peak| peak < size * 5 / 2), "{warm:?}");
    }
}

#[test]
fn room_follows_the_traffic_and_a_stranger_has_none() {
    let (fabric, mut parties) = parties::<3>(Weather::default());
    let room = || fabric.posted(Rank(1)).iter().find_map(|&(from, size)| from.map(|_| size));
    let mut run = |sizes: &[usize], trims: usize| {
        for &size in sizes {
            step(&fabric, &mut parties[..2], 0, size);
        }
        for _ in 0..trims {
            parties[0].transport.trim();
        }
        for turn in 0..8 {
            fabric.advance(LATENCY);
            assert!(parties[turn % 2].receive().is_none());
        }
        room()
    };
    assert_eq!(run(&[100], 0), None, "one message sets nothing aside");
    assert_eq!(run(&[100, 1 << 20, 100], 0), Some(512), "nor does one burst");
    assert_eq!(run(&[1 << 20, 0], 1), Some(5 << 18));
    assert_eq!(run(&[100], 1), Some(5 << 18), "the last trim but one saw a large batch");
    assert_eq!(run(&[100], 1), Some(512));
    assert_eq!(run(&[], 1), None);
    assert_eq!(fabric.posted(Rank(1)), [(None, LISTENER)]);
    assert_eq!(fabric.posted(Rank(2)), []);
}

#[test]
fn many_pieces_of_one_block_share_their_messages() {
    let (fabric, [mut sender, _]) = parties(Weather::default());
    let block = sender.piece(304 * 10_000, 1);
    for start in (0..block.len()).step_by(304) {
        let piece = block.slice(start..start + 304);
        sender.transport.send(Rank(1), &head(start as u64), Body::Piece(&piece)).unwrap();
    }
    sender.transport.flush_all().unwrap();
    assert!(fabric.traffic(Rank(0)).messages < 20);
}

/// Three ranks send in patterns that hold for a while and then break, read late, trim, and withdraw
/// their receives. At some point one gives up with everything in flight.
fn run_traffic(seed: u64) {
    let (fabric, mut parties) = parties::<3>(Weather { seed, rough: true, ..Weather::default() });
    let (mut random, mut usual) = (Rng::with_seed(seed), [0; 3]);
    let mut expected: [[VecDeque<(Head, usize, u8)>; 3]; 3] = Default::default();
    let mut kept = Vec::new();
    for turn in 0.. {
        assert!(turn < 100_000, "a frame never arrived");
        let (own, sending) = (random.usize(..3), turn < 600);
        let party = &mut parties[own];
        fabric.advance(Duration::from_micros(random.u64(..40)));
        match random.u8(..40) {
            0 => usual[own] = (random.usize(..300_000) >> random.u32(..20)) & !7,
            1 => party.transport.trim(),
            2 => party.transport.withdraw(&mut party.arrived).unwrap(),
            3..14 if sending => {
                let odd = random.usize(..70_000) >> random.u32(..16);
                let size = if random.u8(..8) == 0 { odd } else { usual[own] };
                let (head, fill) = (head(random.u64(..5) / 4), random.u8(..));
                let piece = party.piece(size, fill);
                for to in (0..3).filter(|&to| to != own && (to + turn) % 5 != 0) {
                    let body = [Body::Piece(&piece), Body::Bytes(&piece)][random.usize(..5) / 4];
                    let (transport, rank) = (&mut party.transport, Rank(to as u32));
                    let sent = match random.u8(..3) {
                        0 => transport.try_send(rank, &head, &piece),
                        1 => transport.try_send_in_place(rank, &head, &piece),
                        _ => None,
                    };
                    if sent.is_none() {
                        transport.send(rank, &head, body).unwrap();
                    }
                    expected[to][own].push_back((head, size, fill));
                }
                if random.u8(..4) > 0 {
                    party.transport.flush().unwrap();
                }
            }
            _ => {
                party.transport.flush().unwrap();
                if let Some(frame) = party.receive() {
                    let (head, size, fill) =
                        expected[own][frame.source.index()].pop_front().unwrap();
                    assert_eq!((frame.head, frame.body.len()), (head, size));
                    kept.push((frame.body, fill));
                }
            }
        }
        // Bodies are read late, so early reuse of their memory would show.
        if kept.len() > random.usize(..4) {
            let (body, fill) = kept.swap_remove(random.usize(..kept.len()));
            assert!(body.iter().step_by(61).chain(body.last()).all(|&byte| byte == fill));
        }
        let balance: i64 = parties.iter().map(|party| party.transport.balance()).sum();
        let idle = parties.iter().all(|it| !it.transport.is_busy() && it.arrived.is_empty());
        let is_all_read = expected.iter().flatten().all(VecDeque::is_empty);
        if !sending && (seed.is_multiple_of(4) || (balance == 0 && idle && is_all_read)) {
            break;
        }
    }
    // The network checks that what is still being sent has stayed as it was.
    drop((parties, kept));
    for turn in 0..300 {
        fabric.advance(100 * LATENCY);
        fabric.progress(Rank(turn % 3));
    }
    assert!(Rank::all(3).all(|rank| fabric.posted(rank).is_empty()), "a receive stays posted");
}

#[test]
fn frames_arrive_whole_and_in_order_however_a_pattern_breaks() {
    for seed in 0..120 {
        assert!(std::panic::catch_unwind(|| run_traffic(seed)).is_ok(), "seed {seed}");
    }
}
