//! What a sending end's threads share with the relay.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use super::errands::{Hook, Hooked};
use super::record::INLINE_BYTES;
use super::slots::Slots;
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;
use crate::partitioned::flags::Backlog;
use crate::partitioned::staging::{ChannelLabel, RoundReceipt, Verdict};

/// With `join=on`, partitions of up to the first size wait until they add up to about the second.
const SMALL_BYTES: usize = 64 << 10;
const JOINED_BYTES: usize = 1 << 20;

pub struct SendLine {
    pub peer: Rank,
    pub label: ChannelLabel,
    /// Its place in the relay's roster, or `u32::MAX` until it has been offered.
    pub(super) number: AtomicU32,
    /// `None` if the end fills the slots itself.
    source: Option<Arc<HostBuffer>>,
    /// Whether whoever marks a run has put it in the slot. That spreads packing over the threads.
    pub(super) is_packed_early: bool,
    slots: Slots<2>,
    pub(super) backlog: Backlog,
    /// How many partitions gather before they leave, a power of two. It is 1 without `join`.
    pub(super) batch: usize,
    pub(super) streak: Streak,
    pub(super) started: AtomicU64,
    /// If it is paced, the latest round that its receiver is known to have started.
    pub(super) paced: Option<AtomicU64>,
    /// The latest round that the relay needs the host's buffer and the host's help for no more.
    pub(super) completed: AtomicU64,
    taken: AtomicU64,
    verdict: AtomicU64,
    pub(super) is_destroyed: AtomicBool,
    /// Set once neither the relay nor MPI will read the host's buffer again.
    pub(super) is_released: AtomicBool,
    hook: Hook<Self>,
}

impl Hooked for SendLine {
    #[inline(always)]
    fn hook(&self) -> &Hook<Self> {
        &self.hook
    }
}

impl SendLine {
    pub fn new(
        peer: Rank,
        label: ChannelLabel,
        source: Option<Arc<HostBuffer>>,
        joins: bool,
        is_paced: bool,
    ) -> Result<Self> {
        let (total, each) = (label.geometry.total(), label.geometry.partition_bytes());
        let is_packed_early =
            source.as_ref().is_none_or(|host| host.solid_start().is_none() && each > INLINE_BYTES);
        let room = if total > INLINE_BYTES || is_packed_early { total } else { 0 };
        let like = source.as_ref().and_then(|host| host.solid_start());
        Ok(Self {
            peer,
            label,
            number: AtomicU32::new(u32::MAX),
            slots: Slots::new(room, like.unwrap_or(std::ptr::null()))?,
            source,
            is_packed_early,
            backlog: Backlog::new(label.geometry.partitions())?,
            batch: if joins && each <= SMALL_BYTES {
                JOINED_BYTES.div_ceil(each.max(1).next_power_of_two())
            } else {
                1
            },
            streak: Streak::default(),
            started: AtomicU64::new(0),
            paced: is_paced.then(AtomicU64::default),
            completed: AtomicU64::new(0),
            taken: AtomicU64::new(0),
            verdict: AtomicU64::new(Verdict::Open.to_word()),
            is_destroyed: AtomicBool::new(false),
            is_released: AtomicBool::new(false),
            hook: Hook::default(),
        })
    }

    #[inline]
    pub fn start(&self, round: u64) {
        self.backlog.restart();
        self.started.store(round, Relaxed);
    }

    #[inline]
    pub fn pace(&self, round: u64) {
        self.paced.iter().for_each(|paced| paced.store(round, Relaxed));
    }

    #[inline]
    pub fn has_completed(&self, round: u64) -> bool {
        // Acquire: the relay has read the buffer before the host refills it.
        self.completed.load(Acquire) >= round
    }

    /// The receiver's last word. Its count means nothing while the verdict is `Open`.
    #[inline]
    pub fn receipt(&self) -> RoundReceipt {
        let verdict = Verdict::from_word(self.verdict.load(Acquire));
        RoundReceipt { taken: self.taken.load(Relaxed), verdict }
    }

    /// Only the first verdict counts.
    pub(super) fn hear(&self, RoundReceipt { taken, verdict }: RoundReceipt) {
        if self.receipt().verdict == Verdict::Open {
            self.taken.store(taken, Relaxed);
            self.verdict.store(verdict.to_word(), Release);
        }
    }

    /// Where the round's packed bytes go. It has room for them if they may be sent from there.
    #[inline]
    pub fn slot(&self, round: u64) -> *mut u8 {
        self.slots.start(round)
    }

    /// The host's buffer, if MPI could read it as it is.
    #[inline]
    pub(super) fn solid_source(&self) -> Option<*const u8> {
        self.source.as_ref()?.solid_start()
    }

    #[inline]
    pub(super) fn bytes_of(&self, partitions: Range<usize>) -> Range<usize> {
        let (each, total) = (self.label.geometry.partition_bytes(), self.label.geometry.total());
        total.min(partitions.start * each)..total.min(partitions.end * each)
    }

    /// What the relay counts `partitions` as: their bytes, or themselves in a channel that has none.
    #[inline]
    pub(super) fn units_of(&self, partitions: Range<usize>) -> Range<usize> {
        if self.label.geometry.total() == 0 { partitions } else { self.bytes_of(partitions) }
    }

    /// Adds a partition that this thread has claimed, and that `Relay::streak_takes`.
    #[inline(always)]
    pub fn extend_streak(&self, partition: usize) {
        self.streak.end.store(partition + 1, Relaxed);
    }

    /// Copies `bytes` from the host's buffer to the round's slot.
    ///
    /// # Safety
    /// They are ready, in the round that is open, and no other thread has them. The channel is packed
    /// early or is longer than a packet holds.
    #[inline]
    pub(super) unsafe fn copy_aside(&self, round: u64, bytes: Range<usize>) {
        if let Some(source) = &self.source {
            // SAFETY: the slot has room. MPI let go of it before the round before this one ended.
            unsafe { source.pack(bytes.clone(), self.slot(round).add(bytes.start)) };
        }
    }

    /// Appends `bytes` to `packet`.
    ///
    /// # Safety
    /// They are ready, in the round that is open, and `packet` has the capacity.
    #[inline(always)]
    pub(super) unsafe fn copy_into(&self, round: u64, bytes: Range<usize>, packet: &mut Vec<u8>) {
        // SAFETY: the caller's promise. A run that is packed early is in the slot once it is ready.
        unsafe {
            let (place, count) = (packet.as_mut_ptr().add(packet.len()), bytes.len());
            match &self.source {
                Some(source) if !self.is_packed_early => source.pack(bytes, place),
                _ => place.copy_from_nonoverlapping(self.slot(round).add(bytes.start), count),
            }
            packet.set_len(packet.len() + count);
        }
    }
}

/// Partitions that the main thread has marked in order, with `join=on`, and that are not in the
/// backlog yet. It is used only where no other thread runs the relay, so it needs no atomic exchange.
#[derive(Default)]
pub(super) struct Streak {
    start: AtomicUsize,
    end: AtomicUsize,
    /// The partition that would make the run due.
    limit: AtomicUsize,
}

impl Streak {
    /// Begins an empty one at `start`, which may grow by `room` partitions.
    pub fn begin(&self, start: usize, room: usize) {
        self.start.store(start, Relaxed);
        self.end.store(start, Relaxed);
        self.limit.store(start + room, Relaxed);
    }

    #[inline(always)]
    pub fn takes(&self, partition: usize) -> bool {
        partition == self.end.load(Relaxed) && partition < self.limit.load(Relaxed)
    }

    /// Ends it, and moves its partitions to `backlog`. Says whether they are the first there.
    #[inline]
    pub fn finish(&self, backlog: &Backlog) -> bool {
        if self.limit.load(Relaxed) == 0 {
            return false;
        }
        self.limit.store(0, Relaxed);
        let run = self.start.load(Relaxed)..self.end.load(Relaxed);
        !run.is_empty() && backlog.push(run).1
    }
}
