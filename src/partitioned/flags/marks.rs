//! Which partitions the sender's threads have marked ready.

use std::ops::Range;

use super::{WIDTH, bits, words};
use crate::error::Result;
use crate::partitioned::staging::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::partitioned::staging::atomic::{AtomicU8, AtomicU64};
use crate::partitioned::staging::{are_all, set_all};

/// A partition is marked in two moves: a thread claims it, and later has finished with the channel.
/// Only the first is an atomic exchange, and no word is common to all partitions.
pub struct Marks {
    groups: Box<[MarkGroup]>,
    partitions: usize,
}

/// Aligned, so that threads that each have a long run of partitions seldom share a cache line.
#[cfg_attr(target_arch = "x86_64", repr(align(64)))]
#[cfg_attr(not(target_arch = "x86_64"), repr(align(128)))]
struct MarkGroup {
    /// The low half of the last round that claimed any, above a bit for each that it claimed.
    claimed: AtomicU64,
    /// The low byte of the last round that finished each.
    finished: [AtomicU8; WIDTH],
}

/// Each group that `partitions` reach into, and their places in it.
#[inline(always)]
fn cut(partitions: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let Range { start, end } = partitions;
    (start / WIDTH..end.div_ceil(WIDTH)).map(move |group| {
        (group, start.saturating_sub(group * WIDTH)..WIDTH.min(end - group * WIDTH))
    })
}

impl MarkGroup {
    /// Claims all of `wanted`, or else returns those that are taken.
    #[inline(always)]
    fn claim(&self, round: u64, wanted: u32) -> Result<(), u32> {
        let mut seen = self.claimed.load(Relaxed);
        loop {
            let lead = ((seen >> WIDTH) as u32).wrapping_sub(round as u32) as i32;
            let claimed = match lead {
                0 if seen as u32 & wanted == 0 => seen | u64::from(wanted),
                0 => return Err(seen as u32 & wanted),
                // A word from before this round holds no claim. One from after it has none left.
                ..0 => round << WIDTH | u64::from(wanted),
                1.. => return Err(wanted),
            };
            match self.claimed.compare_exchange(seen, claimed, Relaxed, Relaxed) {
                Ok(_) => return Ok(()),
                Err(now) => seen = now,
            }
        }
    }
}

/// One partition that this thread has claimed.
pub struct Claimed<'a>(&'a AtomicU8);

impl Claimed<'_> {
    /// As `Marks::finish`.
    #[inline(always)]
    pub fn finish(self, round: u64) {
        self.0.store(round as u8, Release);
    }
}

impl Marks {
    pub fn new(partitions: usize) -> Result<Self> {
        let group = || MarkGroup { claimed: AtomicU64::new(0), finished: Default::default() };
        Ok(Self { groups: words(partitions.div_ceil(WIDTH), group)?, partitions })
    }

    /// `claim`, for one partition that is known to be the channel's.
    #[inline(always)]
    pub fn claim_one(&self, round: u64, partition: usize) -> Option<Claimed<'_>> {
        let group = self.groups.get(partition / WIDTH)?;
        let claimed = Claimed(&group.finished[partition % WIDTH]);
        group.claim(round, 1 << (partition % WIDTH)).ok().map(|()| claimed)
    }

    /// Claims all of `partitions`, or else none and names one that is taken. Of all the threads
    /// that claim a partition in a round, at most one succeeds.
    #[inline(always)]
    pub fn claim(&self, round: u64, partitions: Range<usize>) -> Result<(), usize> {
        cut(partitions.clone()).try_for_each(|(group, within)| {
            self.groups[group].claim(round, bits(within)).map_err(|taken| {
                self.give_back(partitions.start..group * WIDTH);
                group * WIDTH + taken.trailing_zeros() as usize
            })
        })
    }

    /// Undoes this thread's claim.
    #[cold]
    pub fn give_back(&self, partitions: Range<usize>) {
        for (group, within) in cut(partitions).filter(|(_, within)| !within.is_empty()) {
            self.groups[group].claimed.fetch_and(!u64::from(bits(within)), Relaxed);
        }
    }

    /// A thread's last access to the channel, which may be destroyed straight after it.
    #[inline(always)]
    pub fn finish(&self, round: u64, partitions: Range<usize>) {
        let groups = &*self.groups;
        for (group, within) in cut(partitions) {
            // Release: the host may refill the buffer once it has seen every partition finished.
            set_all(&groups[group].finished[within], round as u8);
        }
    }

    /// Ends a round whose partitions need not be marked.
    pub fn waive(&self, round: u64) {
        for group in &self.groups {
            group.claimed.store(round << WIDTH, Relaxed);
        }
        self.finish(round, 0..self.partitions);
    }

    /// The first partition from `from` on that is not finished, or else their number.
    pub fn first_unfinished(&self, round: u64, from: usize) -> usize {
        let is_open = |state: &AtomicU8| state.load(Acquire) != round as u8;
        let found = cut(from..self.partitions).find_map(|(group, within)| {
            let first = group * WIDTH + within.start;
            let states = &self.groups[group].finished[within];
            let open = (!are_all(states, round as u8)).then(|| states.iter().position(is_open));
            open.flatten().map(|at| first + at)
        });
        found.unwrap_or(self.partitions)
    }
}
