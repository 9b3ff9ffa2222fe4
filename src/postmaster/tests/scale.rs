//! What a step costs each rank as a job grows. Every rank sends 1 KiB to its 26 neighbors in a cube,
//! and a node has 16 ranks. `cargo test scale -- --nocapture` prints the figures.

use std::cell::Cell;

use super::job;
use crate::ids::Rank;
use crate::postmaster::{Address, Message, Recipient};
use crate::sys::clock::Clock;
use crate::transport::sim::{LATENCY, Weather};

const RANKS_PER_NODE: usize = 16;

/// The most that any rank needed in one step.
#[derive(Clone, Copy, Debug, Default)]
struct Cost {
    messages: u64,
    /// The step's length, in message latencies.
    rounds: u64,
    bytes: usize,
}

fn neighbors(rank: Rank, side: usize) -> Vec<i32> {
    let moved = |axis: u32, by: usize| {
        (rank.index() / side.pow(axis) + side - 1 + by / 3_usize.pow(axis) % 3) % side
            * side.pow(axis)
    };
    (0..27)
        .filter(|&by| by != 13)
        .map(|by| (0..3).map(|axis| moved(axis, by)).sum::<usize>() as i32)
        .collect()
}

fn measure(algorithm: &str, side: usize) -> Cost {
    let size = side.pow(3);
    let hosts = (0..size).map(|rank| (rank / RANKS_PER_NODE) as u64).collect();
    let costs = job(hosts, &format!("exchange={algorithm}"), Weather::default(), move |member| {
        let (postmaster, endpoint) = (&member.postmaster, &member.endpoint);
        let (peers, received) =
            (neighbors(endpoint.rank, side), &*Box::leak(Box::new(Cell::new(0))));
        let count = move |message: &Message| {
            received.update(|bytes| bytes + message.size);
            0
        };
        postmaster.on_default_message(Some(Box::leak(Box::new(count)))).unwrap();
        postmaster.declare_neighbors(Ok(&peers)).unwrap();
        // All begin at one moment.
        endpoint.sleep(1000 * LATENCY - endpoint.now());
        let (start, before) = (endpoint.now(), endpoint.traffic().messages);
        for &peer in &peers {
            let to = Recipient::One(Rank(peer as u32));
            postmaster.lanes().first().send(to, Address::default(), &[7; 1024]).unwrap();
        }
        postmaster.exchange().unwrap();
        assert_eq!(received.get(), 26 * 1024);
        Cost {
            messages: endpoint.traffic().messages - before,
            rounds: (endpoint.now() - start).div_duration_f64(LATENCY).round() as u64,
            // Small blocks are on the heap too, so this errs on the high side.
            bytes: endpoint.peak_heap() + member.context.pool().memory().1,
        }
    });
    let cost = costs.iter().fold(Cost::default(), |most, cost| Cost {
        messages: most.messages.max(cost.messages),
        rounds: most.rounds.max(cost.rounds),
        bytes: most.bytes.max(cost.bytes),
    });
    println!(
        "simulated: {algorithm} on {size} ranks: {} messages, {} rounds, {} KiB",
        cost.messages,
        cost.rounds,
        cost.bytes >> 10
    );
    assert!(cost.bytes < 4 << 20);
    cost
}

#[test]
fn sparse_grows_with_the_logarithm_of_the_size() {
    for (side, log) in [(4, 6), (8, 9), (16, 12)] {
        let cost = measure("sparse", side);
        assert!(cost.messages <= 2 * 26 + 5 + log && cost.rounds <= 2 + log, "{cost:?}");
    }
}

#[test]
fn neighbors_does_not_grow() {
    for side in [4, 8, 16] {
        let cost = measure("neighbors", side);
        assert_eq!((cost.messages, cost.rounds), (26, 1));
    }
}

#[test]
fn by_node_sends_one_message_between_each_pair_of_nodes() {
    for side in [4, 8, 16_usize] {
        let (cost, nodes) = (measure("by_node", side), side.pow(3) / RANKS_PER_NODE);
        // A leader also writes to each member twice at most.
        assert!((0..=2 * 15).contains(&(cost.messages as usize - (nodes - 1))), "{cost:?}");
        assert_eq!(cost.rounds, 3);
    }
}

#[test]
fn direct_sends_one_message_to_each_rank() {
    for side in [4, 8] {
        let cost = measure("direct", side);
        assert_eq!((cost.messages, cost.rounds), (side.pow(3) as u64 - 1, 1));
    }
}

#[test]
fn the_default_follows_the_size_and_shape() {
    for (size, ranks_per_node, expected) in [
        (32, 1, c"direct"),
        (96, 96, c"direct"),
        (33, 3, c"sparse"),
        (36, 4, c"by_node"),
        (1028, 4, c"sparse"),
    ] {
        let hosts = (0..size).map(|rank| rank / ranks_per_node).collect();
        job(hosts, "", Weather::default(), move |member| {
            assert_eq!(member.postmaster.exchange_name(), expected);
            member.postmaster.declare_neighbors(Ok(&[0][..usize::from(size < 40)])).unwrap();
            assert_eq!(member.postmaster.exchange_name(), c"neighbors");
        });
    }
}
