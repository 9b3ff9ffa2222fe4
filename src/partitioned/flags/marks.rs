//! Which partitions the sender's threads have marked ready.

use std::ops::Range;

use super::words;
use crate::error::Result;
use crate::partitioned::staging::atomic::AtomicU8;
use crate::partitioned::staging::atomic::Ordering::{Acquire, Relaxed, Release};

/// A byte for each partition, which counts up twice a round: when a thread claims the partition,
/// and when that thread has finished with the channel. No word is common to all partitions.
pub struct Marks(Box<[AtomicU8]>);

#[inline(always)]
fn finished(round: u64) -> u8 {
    (round as u8).wrapping_mul(2)
}

#[inline(always)]
fn claimed(round: u64) -> u8 {
    finished(round).wrapping_sub(1)
}

#[inline(always)]
fn unclaimed(round: u64) -> u8 {
    finished(round).wrapping_sub(2)
}

impl Marks {
    pub fn new(partitions: usize) -> Result<Self> {
        words(partitions, || AtomicU8::new(0)).map(Self)
    }

    /// Of all the threads that claim a partition in a round, one succeeds.
    pub fn claim(&self, round: u64, partition: usize) -> bool {
        let state = &self.0[partition];
        state.compare_exchange(unclaimed(round), claimed(round), Relaxed, Relaxed).is_ok()
    }

    /// `claim`, for the only thread that marks, and false for an index out of range.
    ///
    /// An atomic exchange would wait for the previous partition's stores to reach the receiver's
    /// cache lines, which takes longer than all the rest of marking a small partition.
    #[inline(always)]
    pub fn claim_alone(&self, round: u64, partition: usize) -> bool {
        let state = self.0.get(partition).filter(|state| state.load(Relaxed) == unclaimed(round));
        state.map(|state| state.store(claimed(round), Relaxed)).is_some()
    }

    /// `claim_alone` and `finish`, around a `send` so short that the claim need not be shown.
    #[inline(always)]
    pub fn mark_alone(&self, round: u64, partition: usize, send: impl FnOnce()) -> bool {
        let state = self.0.get(partition).filter(|state| state.load(Relaxed) == unclaimed(round));
        state.inspect(|_| send()).map(|state| state.store(finished(round), Release)).is_some()
    }

    pub fn give_back(&self, round: u64, partition: usize) {
        self.0[partition].store(unclaimed(round), Relaxed);
    }

    /// A thread's last access to the channel, which may be destroyed straight after it.
    #[inline(always)]
    pub fn finish(&self, round: u64, partitions: Range<usize>) {
        // Release: the host may refill the buffer once it has seen every partition finished.
        self.0[partitions].iter().for_each(|state| state.store(finished(round), Release));
    }

    /// The first partition from `from` on that is not finished, or else their number.
    pub fn first_unfinished(&self, round: u64, from: usize) -> usize {
        let done = |state: &AtomicU8| state.load(Acquire) == finished(round);
        let eights = self.0[from..].chunks_exact(8).take_while(|eight| eight.iter().all(done));
        let from = from + 8 * eights.count();
        from + self.0[from..].iter().take_while(|state| done(state)).count()
    }
}
