//! Every interleaving that the C++ memory model allows, with loom's cells standing for the data.
//!
//! Run with `RUSTFLAGS="--cfg loom" cargo test --lib loom`.

use std::ops::Range;

use loom::cell::Cell;
use loom::sync::Arc;
use loom::thread::{self, JoinHandle};

use super::{Backlog, Marks, Takes, Turnstile};
use crate::partitioned::staging::atomic::{AtomicU8, AtomicU64};
use crate::partitioned::staging::{RoundReceipt, Signals, Verdict};

/// Both ends of a channel whose partitions are one number each.
struct LoomCase {
    source: Vec<Cell<u64>>,
    marks: Marks,
    slots: [Vec<Cell<u64>>; 2],
    flags: [Vec<AtomicU8>; 2],
    words: [AtomicU64; 3],
    takes: Takes,
    target: Vec<Cell<u64>>,
    backlog: Backlog,
    gate: Turnstile,
    sent: Cell<u64>,
}

impl LoomCase {
    fn check(partitions: usize, body: fn(&Arc<Self>)) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(3);
        builder.check(move || {
            let cells = |value| (0..partitions).map(|_| Cell::new(value)).collect();
            body(&Arc::new(Self {
                source: cells(1),
                marks: Marks::new(partitions).unwrap(),
                slots: [cells(0), cells(0)],
                flags: [(); 2].map(|()| (0..partitions).map(|_| AtomicU8::new(0)).collect()),
                words: Default::default(),
                takes: Takes::new(partitions).unwrap(),
                target: cells(0),
                backlog: Backlog::new(partitions).unwrap(),
                gate: Turnstile::default(),
                sent: Cell::new(0),
            }));
        });
    }

    fn signals(&self, round: u64) -> Signals<'_> {
        let [taken, verdict, end] = &self.words;
        Signals { round, flags: &self.flags[round as usize % 2], bells: &[], taken, verdict, end }
    }

    fn ready(&self, round: u64, index: usize) -> bool {
        let Some(claimed) = self.marks.claim_one(round, index) else { return false };
        self.slots[round as usize % 2][index].set(self.source[index].get());
        self.signals(round).raise(index..index + 1);
        claimed.finish(round);
        true
    }

    fn arrived(&self, round: u64, pieces: Range<usize>) -> bool {
        let copy =
            |index: usize| self.target[index].set(self.slots[round as usize % 2][index].get());
        self.takes.take(&self.signals(round), pieces, |run| run.for_each(copy))
    }
}

fn spawn<T: 'static>(
    model: &Arc<LoomCase>,
    body: impl FnOnce(&LoomCase) -> T + 'static,
) -> JoinHandle<T> {
    let model = model.clone();
    thread::spawn(move || body(&model))
}

fn until(done: impl Fn() -> bool) {
    while !done() {
        thread::yield_now();
    }
}

#[test]
fn loom_a_slot_is_refilled_only_after_its_round_was_taken() {
    LoomCase::check(1, |model| {
        let sender = spawn(model, |model| {
            for round in 1..=3 {
                model.source[0].set(round);
                assert!(model.ready(round, 0));
                until(|| model.signals(round).receipt().taken + 1 >= round);
            }
        });
        for round in 1..=3 {
            until(|| model.arrived(round, 0..1));
            assert_eq!(model.target[0].get(), round);
            model.takes.reset(round + 1);
            model
                .signals(round)
                .give_receipt(RoundReceipt { taken: round, verdict: Verdict::Open });
        }
        sender.join().unwrap();
    });
}

#[test]
fn loom_a_piece_is_copied_once_and_seen_by_every_thread_told_so() {
    LoomCase::check(2, |model| {
        let sender = spawn(model, |model| assert!(model.ready(1, 1) && model.ready(1, 0)));
        let worker = spawn(model, |model| model.arrived(1, 1..2).then(|| model.target[1].get()));
        if model.arrived(1, 0..2) {
            assert_eq!([model.target[0].get(), model.target[1].get()], [1, 1]);
        }
        assert_ne!(worker.join().unwrap(), Some(0));
        sender.join().unwrap();
        assert!(model.arrived(1, 0..2));
    });
}

#[test]
fn loom_of_two_threads_that_mark_one_partition_one_wins() {
    LoomCase::check(1, |model| {
        let threads = [(); 2].map(|()| spawn(model, |model| model.ready(1, 0)));
        if model.marks.first_unfinished(1, 0) == 1 {
            model.source[0].set(2);
        }
        let [first, second] = threads.map(|thread| thread.join().unwrap());
        assert_ne!(first, second);
    });
}

#[test]
fn loom_a_range_that_is_refused_leaves_its_other_partitions_free() {
    LoomCase::check(2, |model| {
        let rival = spawn(model, |model| model.ready(1, 1));
        let has_range = model.marks.claim(1, 0..2).is_ok();
        assert_ne!(rival.join().unwrap(), has_range);
        assert_ne!(model.ready(1, 0), has_range);
    });
}

#[test]
fn loom_a_thread_that_marks_late_for_an_old_round_takes_nothing_of_the_next() {
    LoomCase::check(1, |model| {
        assert!(model.ready(1, 0));
        let late = spawn(model, |model| model.ready(1, 0));
        assert!(model.ready(2, 0));
        assert!(!late.join().unwrap());
    });
}

#[test]
fn loom_a_thread_that_asks_about_an_old_round_touches_nothing_of_the_next() {
    LoomCase::check(1, |model| {
        assert!(model.ready(1, 0));
        let late = spawn(model, |model| model.arrived(1, 0..1));
        until(|| model.arrived(1, 0..1));
        model.takes.reset(2);
        model.target[0].set(7);
        assert!(!model.arrived(2, 0..1));
        late.join().unwrap();
        assert_eq!(model.target[0].get(), 7);
    });
}

#[test]
fn loom_nobody_writes_a_sealed_buffer() {
    LoomCase::check(1, |model| {
        assert!(model.ready(1, 0));
        let worker = spawn(model, |model| model.arrived(1, 0..1));
        model.takes.seal(thread::yield_now);
        model.target[0].set(7);
        worker.join().unwrap();
    });
}

#[test]
fn loom_a_final_verdict_comes_with_the_final_count() {
    LoomCase::check(1, |model| {
        let last = RoundReceipt { taken: 1, verdict: Verdict::Destroyed };
        let receiver = spawn(model, move |model| model.signals(1).give_receipt(last));
        let seen = model.signals(1).receipt();
        assert!(seen.verdict == Verdict::Open || seen == last);
        receiver.join().unwrap();
    });
}

#[test]
fn loom_a_partition_left_to_the_thread_in_mpi_is_sent() {
    fn send(model: &LoomCase) {
        let mut chain = model.backlog.take();
        let runs = std::iter::from_fn(|| model.backlog.read(&mut chain));
        let sum: u64 = runs.flatten().map(|index| model.slots[1][index].get()).sum();
        model.sent.set(model.sent.get() + sum);
    }
    LoomCase::check(2, |model| {
        let workers = [0, 1].map(|index| {
            spawn(model, move |model| {
                model.slots[1][index].set(1 << index);
                model.backlog.push(index..index + 1);
                model.gate.insist(|| send(model));
            })
        });
        model.gate.offer(|| send(model));
        workers.into_iter().for_each(|worker| worker.join().unwrap());
        assert_eq!(model.sent.get(), 0b11);
    });
}
