//! A channel's own copies of its buffer.

use std::ptr::NonNull;

use crate::error::{Result, error};
use crate::sys::cpu::CACHE_LINE;

/// Room for the packed bytes of `N` rounds. Only pages that are used are touched.
pub struct Slots<const N: usize> {
    first: NonNull<u8>,
    stride: usize,
    _memory: Vec<u8>,
}

// SAFETY: it is plain memory, and a run's bytes in it belong to the thread that has the run.
unsafe impl<const N: usize> Send for Slots<N> {}
// SAFETY: as for `Send`.
unsafe impl<const N: usize> Sync for Slots<N> {}

impl<const N: usize> Slots<N> {
    /// Each starts where `like` does in its cache line. Some processors copy several times as slowly
    /// to a place that is a few bytes further into its page.
    pub fn new(bytes: usize, like: *const u8) -> Result<Self> {
        let (mut memory, stride) = (Vec::new(), bytes.next_multiple_of(CACHE_LINE));
        memory.try_reserve_exact(N * stride + CACHE_LINE).map_err(|_| {
            error!(Limit, "there is no memory for a channel's copies of its {bytes} bytes")
        })?;
        let room = memory.spare_capacity_mut();
        let skipped = like.addr().wrapping_sub(room.as_ptr().addr()) % CACHE_LINE;
        Ok(Self { first: NonNull::from(&mut room[skipped..]).cast(), stride, _memory: memory })
    }

    #[inline]
    pub fn start(&self, round: u64) -> *mut u8 {
        self.first.as_ptr().wrapping_add(round as usize % N * self.stride)
    }
}
