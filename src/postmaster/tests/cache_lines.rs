//! Which cache lines a steady step on a full node writes, and how many ranks touch each. Few cores
//! cannot show contention, but these counts do. `cargo test cache_lines -- --nocapture` prints them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::OnceLock;

use super::{Member, job};
use crate::buffer::witness::{ACCESSES, Touch};
use crate::ids::Rank;
use crate::postmaster::{Address, Operand, Recipient};
use crate::reduce::Operation;
use crate::sys::cpu::CACHE_LINE;
use crate::transport::sim::Weather;

const RANKS: usize = 128;

/// Of the lines that the queues, the barrier and the loans of one step write: how many there are, and
/// the most ranks that write one and that touch one.
#[derive(Debug)]
struct Lines {
    written: usize,
    writers: usize,
    touchers: usize,
    /// How many are touched by more ranks than a group of the tree has.
    widely_read: usize,
}

/// This process's mappings of files in `/dev/shm`, each with its offset.
fn mappings() -> Vec<(Range<usize>, usize)> {
    let parse = |line: &str| {
        let mut fields = line.split([' ', '-']).map(|field| usize::from_str_radix(field, 16).ok());
        let range = fields.next()??..fields.next()??;
        // The permissions, "rw-s", have been split in two.
        Some((range, fields.nth(2)??))
    };
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines()
        .filter(|line| line.contains("/dev/shm/"))
        .map(|line| parse(line).unwrap())
        .collect()
}

fn tally(accesses: Vec<Touch>) -> Lines {
    let (mappings, mut lines) = (mappings(), BTreeMap::<usize, [BTreeSet<Rank>; 2]>::new());
    for Touch { rank, addresses, writes } in accesses {
        let place = mappings.partition_point(|(range, _)| range.end <= addresses.start);
        let mapping = mappings.get(place).filter(|(range, _)| range.contains(&addresses.start));
        let Some((range, offset)) = mapping else { continue };
        let line = |address| (address - range.start + offset) / CACHE_LINE;
        for line in line(addresses.start)..=line(addresses.end - 1) {
            let [writers, touchers] = lines.entry(line).or_default();
            writers.extend(writes.then_some(rank));
            touchers.insert(rank);
        }
    }
    lines.retain(|_, [writers, _]| !writers.is_empty());
    let most = |side: usize| lines.values().map(|ranks| ranks[side].len()).max().unwrap();
    let widely_read = lines.values().filter(|[_, touchers]| touchers.len() > 17).count();
    Lines { written: lines.len(), writers: most(0), touchers: most(1), widely_read }
}

fn count(name: &str, fill: impl Fn(&Member) + 'static) -> Lines {
    let (found, weather) =
        (Rc::new(OnceLock::new()), Weather { shared_memory: true, ..Weather::default() });
    let result = Rc::clone(&found);
    job(vec![0; RANKS], "", weather, move |member| {
        member.postmaster.on_default_message(Some(&|_| 0)).unwrap();
        for step in 0..4 {
            if step == 3 {
                member.block_until_all_do();
                ACCESSES.set(ACCESSES.take().or(Some(Vec::new())));
            }
            fill(&member);
            member.postmaster.exchange().unwrap();
        }
        member.block_until_all_do();
        found.get_or_init(|| tally(ACCESSES.take().unwrap()));
    });
    let lines = Rc::into_inner(result).unwrap().into_inner().unwrap();
    println!("{RANKS} ranks, {name}: {lines:?}");
    // The one line that all touch announces the step's end, and has one writer.
    assert!(lines.writers <= 16 && lines.widely_read == 1 && lines.touchers == RANKS, "{lines:?}");
    lines
}

fn send(member: &Member, to: Recipient, size: usize) {
    let lane = member.postmaster.lanes().first();
    lane.send(to, Address::default(), &vec![7; size]).unwrap();
}

fn after(member: &Member, distance: usize) -> Recipient {
    Recipient::One(Rank(((member.context.rank().index() + distance) % RANKS) as u32))
}

#[test]
fn an_empty_step_writes_only_the_tree() {
    assert!(count("empty", |_| ()).written <= 13);
}

#[test]
fn a_reduction_adds_a_line_for_each_rank() {
    let least = |member: &Member| {
        member.postmaster.reduce(0, Operation::Min, Operand::Integer(1)).unwrap();
    };
    assert!(count("a minimum", least).written <= 13 + RANKS);
}

#[test]
fn messages_write_lines_in_proportion_to_the_peers() {
    let two = |member: &Member| {
        [1, RANKS - 1].into_iter().for_each(|far| send(member, after(member, far), 8))
    };
    assert!((2 * RANKS..=2 * RANKS + 13).contains(&count("two peers", two).written));
    let all = |member: &Member| (1..RANKS).for_each(|far| send(member, after(member, far), 8));
    assert!(count("all peers", all).written <= RANKS * (RANKS - 1) + 13);
}

#[test]
fn a_broadcast_that_all_ranks_borrow_is_not_returned_on_one_line() {
    count("a broadcast from each", |member| send(member, Recipient::Others, 4000));
}
