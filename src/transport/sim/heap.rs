//! Counts each simulated rank's use of the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy, Default)]
pub struct Account {
    held: isize,
    peak: isize,
}

thread_local! {
    static CURRENT: Cell<Account> = const { Cell::new(Account { held: 0, peak: 0 }) };
}

/// Books this thread's allocations to `account` from now on, and returns the one before.
pub fn switch(account: Account) -> Account {
    CURRENT.replace(account)
}

/// Runs `work`, whose allocations are the network's and no rank's.
pub fn off_the_books<T>(work: impl FnOnce() -> T) -> T {
    let account = switch(Account::default());
    let result = work();
    switch(account);
    result
}

pub fn peak() -> usize {
    CURRENT.get().peak as usize
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn book(change: isize) {
    let Account { held, peak } = CURRENT.get();
    CURRENT.set(Account { held: held + change, peak: peak.max(held + change) });
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        book(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        book(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}
