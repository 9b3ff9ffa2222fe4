//! What a step costs each rank as a job grows, on nodes of 16 ranks that share memory.
//! `cargo test scale -- --nocapture` prints the figures.

use std::cell::Cell;
use std::time::Duration;

use super::job;
use crate::ids::Rank;
use crate::postmaster::{Address, Message, Recipient};
use crate::sys::clock::Clock;
use crate::transport::sim::{LATENCY, Weather};

const RANKS_PER_NODE: usize = 16;
/// Receives take two steps to find their size.
const WARM_UP: u32 = 3;

/// What each rank sends in a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Workload {
    /// 1 KiB to its 26 neighbors in a cube.
    Halo,
    /// 128 bytes to all others, as a neural simulator sends its spikes.
    Broadcast,
    /// 256 bytes to each other rank.
    AllToAll,
    /// 4 KiB to each.
    Bulk,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cost {
    /// The most that any rank sent to other nodes in a step, on average.
    messages: f64,
    bytes: f64,
    /// What all ranks sent.
    all_messages: f64,
    all_bytes: f64,
    /// The step's length, in latencies between nodes.
    rounds: u64,
    /// The most that any rank held.
    memory: usize,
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

fn measure(algorithm: &str, workload: Workload, size: usize) -> Cost {
    average(algorithm, workload, size, 1)
}

fn average(algorithm: &str, workload: Workload, size: usize, steps: u32) -> Cost {
    let hosts = (0..size).map(|rank| (rank / RANKS_PER_NODE) as u64).collect();
    let weather = Weather { shared_memory: true, ..Weather::default() };
    let costs = job(hosts, &format!("exchange={algorithm}"), weather, move |member| {
        let (postmaster, endpoint) = (&member.postmaster, &member.endpoint);
        let received = &*Box::leak(Box::new(Cell::new(0)));
        let count = move |message: &Message| {
            received.update(|bytes| bytes + message.size);
            0
        };
        postmaster.on_default_message(Some(Box::leak(Box::new(count)))).unwrap();
        let others = Rank::all(size).filter(|&rank| rank != endpoint.rank);
        let (recipients, bytes, senders): (Vec<_>, _, _) = match workload {
            Workload::Halo => {
                let peers = neighbors(endpoint.rank, (size as f64).cbrt().round() as usize);
                postmaster.declare_neighbors(Ok(&peers)).unwrap();
                (peers.iter().map(|&peer| Recipient::One(Rank(peer as u32))).collect(), 1024, 26)
            }
            Workload::Broadcast => (vec![Recipient::Others], 128, size - 1),
            Workload::AllToAll => (others.map(Recipient::One).collect(), 256, size - 1),
            Workload::Bulk => (others.map(Recipient::One).collect(), 4096, size - 1),
        };
        let take_step = |step: u32| {
            // All begin at one moment, long after the set-up and the step before.
            // First messages come through one listener, and a simulated rank naps after each.
            let moment = 100 * step.min(WARM_UP + 1) + step;
            endpoint.sleep(moment * Duration::from_millis(100) - endpoint.now());
            let (start, before) = (endpoint.now(), endpoint.traffic());
            for &to in &recipients {
                postmaster
                    .lanes()
                    .first()
                    .send(to, Address::default(), &[7; 4096][..bytes])
                    .unwrap();
            }
            postmaster.exchange().unwrap();
            assert_eq!(received.take(), senders * bytes);
            let after = endpoint.traffic();
            let (messages, bytes) =
                ((after.messages - before.messages) as f64, (after.bytes - before.bytes) as f64);
            let rounds = (endpoint.now() - start).div_duration_f64(LATENCY).round() as u64;
            // Small blocks are on the heap too, so this errs on the high side.
            let memory = endpoint.peak_heap() + member.context.pool().memory().1;
            Cost { messages, bytes, rounds, memory, ..Cost::default() }
        };
        let costs = Vec::from_iter((1..=WARM_UP + steps).map(take_step));
        costs[WARM_UP as usize..].iter().fold(Cost::default(), |all, one| Cost {
            messages: all.messages + one.messages,
            bytes: all.bytes + one.bytes,
            ..*one
        })
    });
    let cost = costs.iter().fold(Cost::default(), |all, one| Cost {
        messages: all.messages.max(one.messages),
        bytes: all.bytes.max(one.bytes),
        all_messages: all.all_messages + one.messages,
        all_bytes: all.all_bytes + one.bytes,
        rounds: all.rounds.max(one.rounds),
        memory: all.memory.max(one.memory),
    });
    let steps = f64::from(steps);
    let Cost { messages, bytes, all_messages, all_bytes, rounds, memory } = cost;
    let [messages, bytes, all_messages, all_bytes] =
        [messages, bytes, all_messages, all_bytes].map(|sum| sum / steps);
    println!(
        "simulated: {workload:?}, {algorithm} on {size} ranks: {messages:.1} messages, {:.1} KiB sent, \
         {rounds} rounds, {} KiB held",
        bytes / 1024.0,
        memory >> 10
    );
    assert!(memory < 4 << 20);
    Cost { messages, bytes, all_messages, all_bytes, rounds, memory }
}

#[test]
fn sparse_grows_with_its_peers_and_the_logarithm_of_the_nodes() {
    for (size, log) in [(64, 2), (512, 5)] {
        let cost = measure("sparse", Workload::Halo, size);
        assert!(cost.messages <= (2 * 26 + log) as f64 && cost.rounds <= 3 + log, "{cost:?}");
    }
    assert!(measure("sparse", Workload::Broadcast, 64).messages >= 96.0);
}

#[test]
fn neighbors_does_not_grow() {
    for size in [64, 512] {
        let cost = measure("neighbors", Workload::Halo, size);
        assert!(cost.messages <= 26.0 && cost.rounds == 1, "{cost:?}");
    }
}

#[test]
fn direct_sends_one_message_to_each_rank_of_another_node() {
    for workload in [Workload::Halo, Workload::Broadcast] {
        let cost = measure("direct", workload, 64);
        assert_eq!((cost.messages, cost.rounds), (48.0, 1));
    }
}

#[test]
fn by_node_has_no_rank_forward_more_than_twice_its_share() {
    use Workload::{AllToAll, Broadcast};
    // Light traffic between few nodes needs few of the stripes, which take turns of 64 steps.
    let jobs = [
        (Broadcast, 32, 8 * 64),
        (Broadcast, 64, 3 * 64),
        (Broadcast, 512, 1),
        (AllToAll, 64, 1),
        (AllToAll, 256, 1),
    ];
    for (workload, size, steps) in jobs {
        let (cost, nodes) = (average("by_node", workload, size, steps), size / RANKS_PER_NODE);
        assert!(cost.messages <= (nodes - 1).div_ceil(RANKS_PER_NODE) as f64, "{cost:?}");
        // A turn begins with a message or two that size the receives.
        assert!(cost.messages * size as f64 <= 2.1 * cost.all_messages, "{cost:?}");
        assert!(cost.bytes * size as f64 <= 2.1 * cost.all_bytes, "{cost:?}");
        assert!(cost.rounds <= 2, "{cost:?}");
        // With its record's head and its label, a broadcast crosses to each node once.
        let once = size * (nodes - 1) * (128 + 64);
        assert!(workload != Workload::Broadcast || cost.all_bytes as usize <= once, "{cost:?}");
    }
}

#[test]
fn by_node_sends_a_halo_in_a_message_for_each_pair_of_nodes() {
    for size in [64, 512] {
        let cost = measure("by_node", Workload::Halo, size);
        assert!(cost.messages <= 2.0 && cost.rounds <= 4, "{cost:?}");
    }
}

#[test]
fn by_node_forwards_nothing_while_all_parcels_are_large() {
    let [by_node, direct] = ["by_node", "direct"].map(|it| measure(it, Workload::Bulk, 32));
    assert_eq!((by_node.all_messages, by_node.rounds), (direct.all_messages, direct.rounds));
}

#[test]
fn the_default_follows_the_size_and_shape() {
    for (size, ranks_per_node, expected) in [
        (32, 1, c"direct"),
        (96, 96, c"direct"),
        (33, 3, c"sparse"),
        (8, 4, c"by_node"),
        (512, 4, c"by_node"),
        (516, 4, c"sparse"),
    ] {
        let hosts = (0..size).map(|rank| rank / ranks_per_node).collect();
        job(hosts, "", Weather::default(), move |member| {
            assert_eq!(member.postmaster.exchange_name(), expected);
            member.postmaster.declare_neighbors(Ok(&[0][..usize::from(size < 40)])).unwrap();
            assert_eq!(member.postmaster.exchange_name(), c"neighbors");
        });
    }
}
