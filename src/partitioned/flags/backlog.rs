//! The partitions that are ready and not yet given to MPI.

use std::ops::Range;

use crate::error::Result;
use crate::memory;
use crate::partitioned::staging::atomic::AtomicU64;
use crate::partitioned::staging::atomic::Ordering::{Acquire, Relaxed, Release};

const LOW: u64 = u32::MAX as u64;

/// A stack of runs, which any thread pushes and one empties. Finding what is new therefore costs
/// what is new, however many partitions there are and in whatever order they come.
pub struct Backlog {
    /// The partitions pushed in this round, above the top run's first partition plus 1.
    top: AtomicU64,
    /// By a run's first partition: its length, above the link to the run under it.
    runs: Vec<AtomicU64>,
}

/// Runs that have been taken off the stack and not yet read.
#[derive(Default)]
pub struct RunChain(usize);

impl Backlog {
    pub fn new(partitions: usize) -> Result<Self> {
        Ok(Self { top: AtomicU64::new(0), runs: memory::filled(partitions, || AtomicU64::new(0))? })
    }

    /// Begins a round, once all of the last has been taken.
    #[inline]
    pub fn restart(&self) {
        self.top.store(0, Relaxed);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.top.load(Relaxed) & LOW == 0
    }

    /// Returns the partitions pushed so far in this round, and whether the stack was empty.
    #[inline]
    pub fn push(&self, run: Range<usize>) -> (usize, bool) {
        let length = (run.len() as u64) << 32;
        // Release: whoever empties the stack must see the run, and its data.
        let (Ok(before) | Err(before)) = self.top.fetch_update(Release, Relaxed, |top| {
            self.runs[run.start].store(length | top & LOW, Relaxed);
            Some(((top & !LOW) + length) | (run.start as u64 + 1))
        });
        ((before >> 32) as usize + run.len(), before & LOW == 0)
    }

    /// Empties the stack.
    pub fn take(&self) -> RunChain {
        RunChain((self.top.fetch_and(!LOW, Acquire) & LOW) as usize)
    }

    /// The newest run of `chain` that has not been read.
    #[inline]
    pub fn read(&self, chain: &mut RunChain) -> Option<Range<usize>> {
        let first = chain.0.checked_sub(1)?;
        let word = self.runs[first].load(Relaxed);
        chain.0 = (word & LOW) as usize;
        Some(first..first + (word >> 32) as usize)
    }
}

impl RunChain {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }
}
