//! A channel's own copies of its buffer.

use std::ptr::NonNull;

use crate::error::{Result, error};

/// Room for the packed bytes of `N` rounds, each 8-byte aligned. Only pages that are used are touched.
pub struct Slots<const N: usize> {
    first: NonNull<u64>,
    words: usize,
    _memory: Vec<u64>,
}

// SAFETY: it is plain memory, and a run's bytes in it belong to the thread that has the run.
unsafe impl<const N: usize> Send for Slots<N> {}
// SAFETY: as for `Send`.
unsafe impl<const N: usize> Sync for Slots<N> {}

impl<const N: usize> Slots<N> {
    pub fn new(bytes: usize) -> Result<Self> {
        let (mut memory, words) = (Vec::<u64>::new(), bytes.div_ceil(8));
        memory.try_reserve_exact(N * words).map_err(|_| {
            error!(Limit, "there is no memory for a channel's copies of its {bytes} bytes")
        })?;
        Ok(Self {
            first: NonNull::from(memory.spare_capacity_mut()).cast(),
            words,
            _memory: memory,
        })
    }

    #[inline]
    pub fn start(&self, round: u64) -> *mut u8 {
        self.first.as_ptr().wrapping_add(round as usize % N * self.words).cast()
    }
}
