//! `memcpy`, without the call for the short stretches that most messages and partitions are.

use std::ops::RangeInclusive;
use std::ptr;

/// The lengths that are copied with no call.
pub const SHORT_COPY: RangeInclusive<usize> = 4..=128;

/// Copies `from` to the start of `to`.
#[inline(always)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    // SAFETY: both slices have the length, and one that is mutable overlaps no other.
    unsafe { copy_bytes(from.as_ptr(), to[..from.len()].as_mut_ptr(), from.len()) };
}

/// # Safety
/// As for `ptr::copy_nonoverlapping`, except that nothing is asked when `len` is 0.
#[inline(always)]
pub unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match len {
            8 => ptr::copy_nonoverlapping(from, to, 8),
            _ if SHORT_COPY.contains(&len) => copy_short(from, to, len),
            0 => {}
            _ => ptr::copy_nonoverlapping(from, to, len),
        }
    }
}

/// # Safety
/// As for `ptr::copy_nonoverlapping`, and `len` is in `SHORT_COPY`.
#[inline(always)]
pub unsafe fn copy_short(from: *const u8, to: *mut u8, len: usize) {
    /// Copies the first and the last `N` bytes, which is all of `N` to `2 * N`.
    #[inline(always)]
    unsafe fn ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: both ends lie within `len`.
        unsafe {
            ptr::copy_nonoverlapping(from, to, N);
            ptr::copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match len {
            ..8 => ends::<4>(from, to, len),
            8..=16 => ends::<8>(from, to, len),
            17..=32 => ends::<16>(from, to, len),
            33..=64 => ends::<32>(from, to, len),
            65.. => ends::<64>(from, to, len),
        }
    }
}
