//! How the owner of a shared block learns that other processes have finished reading it.
//!
//! The owner counts its loans privately. Each borrower adds one to a counter at the start of the
//! block when it is done. The owner writes to the block again only when the two counts agree.
//! A block that may go to many ranks has several counters, so that they do not all write one line.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

/// How many borrowers share a counter, and how many counters a block can have.
pub(super) const BORROWERS: usize = 16;
pub(super) const MOST_COUNTERS: usize = 8;

/// A shared counter, behind a trait so that loom can check the orderings chosen here.
pub trait Returns {
    fn add_one(&self, order: Ordering);
    fn read(&self, order: Ordering) -> u32;

    /// Release: the borrower's reads must end before the owner's next writes begin.
    fn give_back(&self) {
        #[cfg(test)]
        super::witness::note(self, true);
        self.add_one(Ordering::Release);
    }

    fn count(&self) -> u32 {
        #[cfg(test)]
        super::witness::note(self, false);
        self.read(Ordering::Acquire)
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

/// The owner's side.
#[derive(Default)]
pub(super) struct Loans {
    made: Cell<u32>,
    /// How many had been made when all were last seen to be back.
    settled: Cell<u32>,
    /// The last of the block's counters, and the last that a borrower has ever been sent to.
    pub last_counter: u8,
    last_used: Cell<u8>,
}

impl Loans {
    /// Counts a loan to `borrowers`, and says on which counter they return it.
    #[inline]
    pub fn add(&self, borrowers: u32) -> usize {
        let out = self.made.get().wrapping_sub(self.settled.get()) as usize;
        let counter = if out < BORROWERS {
            0
        } else {
            out / BORROWERS % (usize::from(self.last_counter) + 1)
        };
        self.last_used.update(|last| last.max(counter as u8));
        self.made.update(|made| made.wrapping_add(borrowers));
        counter
    }

    /// Reads the `counter`s only while a loan is out.
    #[inline(always)]
    pub fn are_back<'a>(&self, counter: impl Fn(usize) -> &'a AtomicU32) -> bool {
        let made = self.made.get();
        if self.settled.get() != made {
            let counts = (0..=self.last_used.get().into()).map(|index| counter(index).count());
            if counts.fold(0, u32::wrapping_add) != made {
                return false;
            }
            self.settled.set(made);
        }
        true
    }
}
