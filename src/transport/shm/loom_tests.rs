//! The orderings of the shared-memory protocols, under every interleaving that loom can find.

use std::sync::atomic::Ordering::{self, Relaxed};

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicU32, AtomicU64};
use loom::thread;

use super::mailbox::{Bell, PairMailbox};
use super::stamp::Stamp;
use super::tree::Tree;
use crate::buffer::Loan;
use crate::buffer::loan::Returns;

impl Returns for AtomicU32 {
    fn add_one(&self, order: Ordering) {
        self.fetch_add(1, order);
    }

    fn read(&self, order: Ordering) -> u32 {
        self.load(order)
    }
}

/// Three entries, the first two with a body in one lent block.
struct Memory {
    words: [AtomicU64; 3],
    block: UnsafeCell<u64>,
    returns: AtomicU32,
}

#[test]
fn loom_a_reader_sees_whole_entries_and_a_block_is_reused_only_after_its_return() {
    loom::model(|| {
        // The second place holds old data that looks like the second stamp.
        let words = [0, 99 << 16 | 2, 0].map(AtomicU64::new);
        let memory =
            Arc::new(Memory { words, block: UnsafeCell::new(0), returns: AtomicU32::new(0) });
        let shared = Arc::clone(&memory);
        let reader = thread::spawn(move || {
            let mut stamp = Stamp::FIRST;
            for entry in 0..2 {
                let label = loop {
                    match stamp.peek(&shared.words[entry]) {
                        Some(label) => break label,
                        None => thread::yield_now(),
                    }
                };
                // SAFETY: loom fails the test if this read races with a write.
                let body = shared.block.with(|block| unsafe { *block });
                assert_eq!((label, body), (entry as u64, 10 + entry as u64));
                stamp.advance();
                shared.returns.give_back();
            }
        });
        let mut stamp = Stamp::FIRST;
        for entry in 0..2 {
            while memory.returns.count() != entry as u32 {
                thread::yield_now();
            }
            // SAFETY: loom fails the test if this write races with a read.
            memory.block.with_mut(|block| unsafe { *block = 10 + entry as u64 });
            stamp.publish(&memory.words[entry], &memory.words[entry + 1], entry as u64);
        }
        reader.join().unwrap();
    });
}

fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    loop {
        match look() {
            Some(found) => return found,
            None => thread::yield_now(),
        }
    }
}

#[test]
fn loom_a_queue_that_is_opened_twice_is_found_twice_and_a_ring_tells_of_its_detour() {
    loom::model(|| {
        let shared = Arc::new(([AtomicU64::new(0)], PairMailbox::<AtomicU64>::default()));
        let senders = Arc::clone(&shared);
        let sender = thread::spawn(move || {
            let (bell, mailbox) = (Bell(&senders.0), &senders.1);
            for queue in [1, 2] {
                until(|| mailbox.peek().is_none().then_some(()));
                mailbox.post(Loan::of_whole([queue, 10 * queue, 20 * queue]));
                mailbox.detours.store(queue, Relaxed);
                bell.ring(5);
            }
        });
        let (bell, mailbox) = (Bell(&shared.0), &shared.1);
        for queue in [1, 2] {
            assert_eq!(until(|| bell.answer().next()), 5);
            assert_eq!(mailbox.peek(), Some(Loan::of_whole([queue, 10 * queue, 20 * queue])));
            assert_eq!(mailbox.detours.load(Relaxed), queue);
            mailbox.empty();
        }
        sender.join().unwrap();
    });
}

/// Each seat sends a frame before each pass, for which a word stands here.
fn pass_barriers(seats: usize, passes: u64) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        let tree = move |seat| Tree::new(seat, seats, 1).with_pairs();
        let words = |count| (0..count).map(|_| AtomicU64::new(0)).collect::<Vec<_>>();
        let shared = Arc::new((words(tree(0).size()), words(seats)));
        let run = move |seat: usize| {
            let (mut tree, (memory, frames), mut result) = (tree(seat), &*shared, Vec::new());
            for pass in 1..=passes {
                frames[seat].store(pass, Relaxed);
                let add = |words: &mut Vec<u64>, other: &[u64]| words[0] += other[0];
                let words = [&mut vec![pass << seat], &mut Vec::new()];
                tree.arrive(memory, words, add, |_| Err(())).unwrap();
                // Loom cannot bound two threads that spin, so on a deep tree one stays to look.
                if seats == 2 || seat == 0 {
                    until(|| tree.outcome(memory, &mut result));
                    assert_eq!(result, [pass * ((1 << seats) - 1)]);
                    assert!(frames.iter().all(|frame| frame.load(Relaxed) >= pass));
                }
            }
        };
        let others = (1..seats).map(|seat| (seat, run.clone()));
        let others: Vec<_> = others.map(|(seat, run)| thread::spawn(move || run(seat))).collect();
        run(0);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

#[test]
fn loom_a_barrier_hands_on_all_that_was_written_before_it_through_two_levels() {
    pass_barriers(3, 1);
}

#[test]
fn loom_a_barrier_uses_its_words_again_only_when_all_have_read_them() {
    pass_barriers(2, 3);
}
