//! Allocation that cannot end the process.
//!
//! Rust aborts when a plain allocation fails, so the allocator falls back on a [`reserve`]. That
//! covers what is small and bounded: an error's text, a handle, a short list. Two rules keep the
//! reserve from running out:
//!
//! - What grows with the host's input or with the ranks is allocated fallibly, by `try_reserve` or
//!   by a function of this module. Rare work with many such allocations asks [`check_room`] first.
//! - A call that makes a lasting object asks [`check`] before it changes anything.

mod reserve;

pub use reserve::{is_half_spent, is_short};

use std::borrow::Cow;
use std::ffi::CStr;
use std::rc::Rc;

use crate::error::{Error, Result};

/// Fails while the heap is exhausted.
#[inline(always)]
pub fn check() -> Result<()> {
    if is_short() { Err(Error::no_memory()) } else { Ok(()) }
}

/// Fails unless the heap could give `bytes`. It comes before rare work that allocates plainly, and up to
/// that much.
pub fn check_room(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes)?;
    // The compiler would drop an allocation that nothing sees.
    std::hint::black_box(&probe);
    check()
}

/// A setting or name of the host's as UTF-8, if there is room for the copies that parsing it makes.
pub fn text(text: &CStr) -> Result<Cow<'_, str>> {
    check_room(text.count_bytes().saturating_mul(64)).map(|()| text.to_string_lossy())
}

pub fn boxed<T>(value: T) -> Result<Box<T>> {
    check().map(|()| Box::new(value))
}

pub fn rc<T>(value: T) -> Result<Rc<T>> {
    check().map(|()| Rc::new(value))
}

#[inline(always)]
pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}

/// `count` items from `make`, with no room to spare, so that boxing them allocates nothing.
pub fn filled<T>(count: usize, make: impl FnMut() -> T) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(count)?;
    list.resize_with(count, make);
    Ok(list)
}

pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let (mut list, mut items) = (Vec::new(), items.into_iter());
    list.try_reserve_exact(items.size_hint().0)?;
    items.try_for_each(|item| push(&mut list, item)).map(|()| list)
}

/// Adds `value` to a list that has room. Unlike `Vec::push` it is always inline, so the value goes from
/// registers to its place.
#[inline(always)]
pub fn push_reserved<T>(list: &mut Vec<T>, value: T) {
    list.spare_capacity_mut()[0].write(value);
    // SAFETY: that place has just been filled.
    unsafe { list.set_len(list.len() + 1) };
}
