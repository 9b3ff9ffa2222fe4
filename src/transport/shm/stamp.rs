//! How a queue's writer publishes an entry with one store, and its reader finds it with one load.
//!
//! An entry begins with a control word, whose low 16 bits count the entries. The reader watches the
//! place where the next entry will begin. That place may hold old data which happens to look like
//! the next stamp, so the writer checks it, and spoils it if so, before it lets the reader get there.
//! Clearing it every time would cost a second cache miss for each entry.

use std::sync::atomic::{AtomicU64, Ordering};

/// A control word, behind a trait so that loom can check the orderings chosen here.
pub trait Word {
    fn get(&self, order: Ordering) -> u64;
    fn set(&self, value: u64, order: Ordering);
}

impl Word for AtomicU64 {
    #[inline(always)]
    fn get(&self, order: Ordering) -> u64 {
        self.load(order)
    }

    #[inline(always)]
    fn set(&self, value: u64, order: Ordering) {
        self.store(value, order);
    }
}

/// The stamp of the next entry. Writer and reader each keep one.
pub struct Stamp(u16);

impl Stamp {
    /// Not 0, since a queue starts in zeroed memory.
    pub const FIRST: Self = Self(1);

    /// Publishes the entry at `here` with a 48-bit `label`. The next entry will be at `next`.
    #[inline(always)]
    pub fn publish(&mut self, here: &impl Word, next: &impl Word, label: u64) {
        let stamp = self.0;
        self.advance();
        if next.get(Ordering::Relaxed) as u16 == self.0 {
            next.set(stamp.into(), Ordering::Relaxed);
        }
        // Release: a reader that sees this stamp must see the entry, and `next` as spoiled.
        here.set(label << 16 | u64::from(stamp), Ordering::Release);
    }

    /// The label of the entry at `here`, if it has been published.
    #[inline(always)]
    pub fn peek(&self, here: &impl Word) -> Option<u64> {
        let word = here.get(Ordering::Acquire);
        (word as u16 == self.0).then_some(word >> 16)
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.0 = self.0.wrapping_add(1);
    }
}

#[cfg(all(test, loom))]
mod tests {
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;
    use loom::sync::atomic::{AtomicU32, AtomicU64};
    use loom::thread;

    use super::*;
    use crate::buffer::loan::Returns;

    impl Word for AtomicU64 {
        fn get(&self, order: Ordering) -> u64 {
            self.load(order)
        }

        fn set(&self, value: u64, order: Ordering) {
            self.store(value, order);
        }
    }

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
                while !memory.returns.all_back(entry as u32) {
                    thread::yield_now();
                }
                // SAFETY: loom fails the test if this write races with a read.
                memory.block.with_mut(|block| unsafe { *block = 10 + entry as u64 });
                stamp.publish(&memory.words[entry], &memory.words[entry + 1], entry as u64);
            }
            reader.join().unwrap();
        });
    }
}
