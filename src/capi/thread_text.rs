//! The strings that each thread keeps for its host.
//!
//! The C library ends the process if it has no memory to register a thread-local's destructor. So a
//! text lies in a fixed buffer, and only a long one, while there is memory, lies on the heap.

use std::cell::{Cell, RefCell};
use std::ffi::c_char;
use std::fmt;

use crate::error::format_what_fits;
use crate::memory;

const SHORT: usize = 512;

#[derive(Clone, Copy)]
pub enum ThreadText {
    LastError,
    /// What `pst_fail` was last given.
    Excuse,
}

thread_local! {
    static STARTS: [Cell<[u8; SHORT]>; 2] = const { [const { Cell::new([0; SHORT]) }; 2] };
    static IS_LONG: [Cell<bool>; 2] = const { [const { Cell::new(false) }; 2] };
    static WHOLES: [RefCell<Vec<u8>>; 2] = const { [const { RefCell::new(Vec::new()) }; 2] };
}

impl ThreadText {
    pub fn set(self, text: fmt::Arguments<'_>) {
        let mut text = format_what_fits(text).into_bytes();
        text.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
        let (mut start, kept) = ([0; SHORT], text.len().min(SHORT - 1));
        start[..kept].copy_from_slice(&text[..kept]);
        STARTS.with(|starts| starts[self as usize].set(start));
        let is_long = kept < text.len()
            && memory::push(&mut text, 0).and(memory::check()).is_ok()
            && WHOLES.try_with(|wholes| wholes[self as usize].replace(text)).is_ok();
        IS_LONG.with(|flags| flags[self as usize].set(is_long));
    }

    /// A C string, valid until this thread's next `set`.
    pub fn get(self) -> *const c_char {
        let whole = || WHOLES.try_with(|wholes| wholes[self as usize].borrow().as_ptr()).ok();
        let whole = IS_LONG.with(|flags| flags[self as usize].get()).then(whole).flatten();
        whole.unwrap_or_else(|| STARTS.with(|starts| starts[self as usize].as_ptr().cast())).cast()
    }
}
