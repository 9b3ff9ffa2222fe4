//! What the ranks of a simulated job do to shared memory. They all run on the test's thread.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use crate::ids::Rank;

pub struct Touch {
    pub rank: Rank,
    pub addresses: Range<usize>,
    pub writes: bool,
}

thread_local! {
    /// The rank that runs, and whether it has written since this was last cleared.
    pub static RUNNING: Cell<Rank> = const { Cell::new(Rank(0)) };
    pub static WRITTEN: Cell<bool> = const { Cell::new(false) };
    /// Filled while a test has put a list here.
    pub static ACCESSES: RefCell<Option<Vec<Touch>>> = const { RefCell::new(None) };
}

pub fn note<T: ?Sized>(value: &T, writes: bool) {
    note_bytes(std::ptr::from_ref(value).cast(), size_of_val(value), writes);
}

pub fn note_bytes(start: *const u8, size: usize, writes: bool) {
    WRITTEN.set(WRITTEN.get() || writes);
    ACCESSES.with_borrow_mut(|accesses| {
        let addresses = start.addr()..start.addr() + size;
        accesses.as_mut().map(|list| list.push(Touch { rank: RUNNING.get(), addresses, writes }))
    });
}
