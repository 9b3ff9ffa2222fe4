//! The results of vector gets.

use std::ffi::{c_int, c_void};

use super::guard::{Handle, guard_reading, handle, query, store};
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::postmaster::Values;

impl Handle for Values {
    const NAME: &'static str = "values handle";
}

/// The start of the bytes that `find` picks, with their size in `size`; else NULL and 0.
unsafe fn show(
    call: &str,
    values: *const Values,
    size: *mut usize,
    find: impl FnOnce(&Values) -> Result<Option<&[u8]>>,
) -> *const c_void {
    let mut found = None;
    // SAFETY: the caller's promise that the handle is NULL or live.
    guard_reading(call, || find(unsafe { handle(values) }?).map(|bytes| found = bytes));
    // SAFETY: the caller's promise that `size` is NULL or writable.
    unsafe { store(size, found.map_or(0, <[u8]>::len)) };
    found.map_or(std::ptr::null(), |bytes| bytes.as_ptr().cast())
}

/// The number of items, from all ranks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_values_count(values: *const Values) -> usize {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_values_count", values, 0, Values::count) }
}

/// The number of items from `rank`: 0 if it was not asked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_values_count_from(values: *const Values, rank: c_int) -> usize {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe {
        query("pst_values_count_from", values, 0, |values| values.count_from(Rank(rank as u32)))
    }
}

/// One item, or NULL if `index` is out of range. `size` may be NULL. A rank's items lie one after
/// another with no padding, so they are as aligned as their sizes leave them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_values_item(
    values: *const Values,
    index: usize,
    size: *mut usize,
) -> *const c_void {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        show("pst_values_item", values, size, |values| {
            let missing =
                || error!(Argument, "there is no item {index}, but only {}", values.count());
            values.item(index).map(Some).ok_or_else(missing)
        })
    }
}

/// All of `rank`'s items as one block, aligned to 8 bytes, or NULL if it gave none. `size` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_values_block(
    values: *const Values,
    rank: c_int,
    size: *mut usize,
) -> *const c_void {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe { show("pst_values_block", values, size, |values| Ok(values.joined(Rank(rank as u32)))) }
}

/// Frees the values, which may outlive their postmaster. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_values_destroy(values: *mut Values) {
    if !values.is_null() {
        // SAFETY: a vector get made this box, and the caller gives it up.
        drop(unsafe { Box::from_raw(values) });
    }
}
