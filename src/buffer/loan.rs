//! How the owner of a shared block learns that other processes have finished reading it.
//!
//! The owner counts its loans privately. Each borrower adds one to a counter at the start of the
//! block when it is done. The owner writes to the block again only when the two counts agree.

use std::sync::atomic::{AtomicU32, Ordering};

/// The shared counter, behind a trait so that loom can check the orderings chosen here.
pub trait Returns {
    fn add_one(&self, order: Ordering);
    fn read(&self, order: Ordering) -> u32;

    /// Release: the borrower's reads must end before the owner's next writes begin.
    fn give_back(&self) {
        self.add_one(Ordering::Release);
    }

    fn all_back(&self, lent: u32) -> bool {
        self.read(Ordering::Acquire) == lent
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
