//! Memory for messages: the one safe face on raw buffers, private or shared.
//!
//! A [`Pool`] recycles blocks. A [`Writer`] appends to one, and seals what it wrote as a [`Piece`]:
//! a counted, read-only slice that queues, transports and handlers pass around without copying.
//! Blocks start as zeros, so every byte is initialised, and every piece starts 8-byte aligned.

mod block;
pub mod loan;
mod piece;
mod pool;
pub mod system;
#[cfg(test)]
mod tests;
mod writer;

pub use piece::{Draft, Loan, Piece};
pub use pool::{Need, Place, Pool, SharedStore};
pub use writer::{Scratch, Writer};

/// `size` rounded up to whole 8-byte words.
#[inline(always)]
pub const fn padded(size: usize) -> usize {
    size.saturating_add(7) & !7
}

#[inline(always)]
pub fn as_bytes(words: &[u64]) -> &[u8] {
    // SAFETY: every byte of a `u64` is initialised, and bytes need no alignment.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}

/// The whole words in `bytes`. Panics unless they are aligned.
#[inline(always)]
pub fn as_words(bytes: &[u8]) -> &[u64] {
    let start = bytes.as_ptr().cast::<u64>();
    assert!(start.is_aligned());
    // SAFETY: the words lie within `bytes`, are aligned, and any bits are a valid `u64`.
    unsafe { std::slice::from_raw_parts(start, bytes.len() / 8) }
}

/// Copies `from` to the start of `to`, without a call when it is as short as most messages are.
#[inline(always)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let tail = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[tail..].copy_from_slice(&from[tail..]);
    }
    let to = &mut to[..from.len()];
    match from.len() {
        8 => to.copy_from_slice(&from[..8]),
        9..=16 => both_ends::<8>(to, from),
        0 => {}
        17..=32 => both_ends::<16>(to, from),
        4..=7 => both_ends::<4>(to, from),
        _ => to.copy_from_slice(from),
    }
}

/// Hints that the cache line at `address` will soon be read. Any address will do.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// As `prefetch`, for `size` bytes or as many as a processor can fetch at once.
#[inline(always)]
pub fn prefetch_all(start: *const u8, size: usize) {
    let mut offset = 0;
    while offset < size.min(1024) {
        prefetch(start.wrapping_add(offset));
        offset += 64;
    }
}

/// Hints that the cache line at `address` will soon be written. Any address will do.
#[inline(always)]
pub fn prefetch_to_write<T>(address: *const T) {
    // The intrinsic would fetch for reading, unless the whole library were built for newer
    // processors. Older ones take this instruction for a no-op.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing and cannot fault.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
