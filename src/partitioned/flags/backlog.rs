//! The partitions that are ready and not yet given to MPI.

use std::ops::Range;

use super::words;
use crate::error::Result;
use crate::partitioned::staging::atomic::AtomicU64;
use crate::partitioned::staging::atomic::Ordering::{Acquire, Relaxed, Release};

const LOW: u64 = u32::MAX as u64;

/// A stack of runs, which any thread pushes and one empties. Finding what is new therefore costs
/// what is new, however many partitions there are and in whatever order they come.
pub struct Backlog {
    /// The partitions pushed in this round, above the top run's first partition plus 1.
    top: AtomicU64,
    /// By a run's first partition: its length, above the link to the run under it.
    runs: Box<[AtomicU64]>,
}

impl Backlog {
    pub fn new(partitions: usize) -> Result<Self> {
        Ok(Self { top: AtomicU64::new(0), runs: words(partitions, || AtomicU64::new(0))? })
    }

    /// Returns the partitions pushed so far in this round, and whether the stack was empty.
    pub fn push(&self, run: Range<usize>) -> (usize, bool) {
        let length = (run.len() as u64) << 32;
        // Release: whoever empties the stack must see the run, and its data.
        let (Ok(before) | Err(before)) = self.top.fetch_update(Release, Relaxed, |top| {
            self.runs[run.start].store(length | top & LOW, Relaxed);
            Some(((top & !LOW) + length) | (run.start as u64 + 1))
        });
        ((before >> 32) as usize + run.len(), before & LOW == 0)
    }

    /// Replaces `out` with all that was pushed, in order and with neighbours joined. Says whether
    /// that ends the round.
    pub fn take(&self, out: &mut Vec<Range<usize>>) -> bool {
        let top = self.top.fetch_and(!LOW, Acquire);
        out.clear();
        let mut link = (top & LOW) as usize;
        while let Some(first) = link.checked_sub(1) {
            let word = self.runs[first].load(Relaxed);
            let end = first + (word >> 32) as usize;
            match out.last_mut() {
                Some(later) if later.start == end => later.start = first,
                _ => out.push(first..end),
            }
            link = (word & LOW) as usize;
        }
        out.sort_unstable_by_key(|run| run.start);
        out.dedup_by(|next, run| (run.end == next.start).then(|| run.end = next.end).is_some());
        let is_last = (top >> 32) as usize == self.runs.len();
        if is_last {
            self.top.store(0, Relaxed);
        }
        is_last
    }
}
