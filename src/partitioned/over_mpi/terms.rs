//! How a channel's rounds travel. Its sender chooses, and says so in its offer.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use super::record::INLINE_BYTES;
use crate::partitioned::staging::Geometry;

/// The tag of the first packet between two ranks, which is received from any source.
pub const GREETING_TAG: c_int = 0;
/// The tag of all other packets. The host's tags travel inside, so MPI's bound does not limit them.
pub const PACKET_TAG: c_int = 1;

/// MPI counts in `int`s, so a longer run goes as several messages.
pub const MESSAGE_BYTES: usize = 1 << 30;
/// MPIs search their posted receives one by one, so a pattern stays short.
const MOST_TAGS: u32 = 2048;
/// A sender may be ahead of its receiver by this many bytes and rounds, or else by one round.
const WINDOW_BYTES: usize = 512 << 10;
const WINDOW_ROUNDS: u64 = 64;

#[derive(Clone, Copy)]
pub struct Terms {
    pub tags: TagBlock,
    /// Whether MPI can read the host's buffer as it is, and so will once the receives are known to be posted.
    pub is_solid: bool,
    /// Whether the sender needs no credit.
    pub is_paced: bool,
}

impl Terms {
    pub fn choose(
        geometry: &Geometry,
        is_solid: bool,
        is_paced: bool,
        tags: &mut TagSpace,
    ) -> Self {
        let total = geometry.total();
        let runs = (total / (INLINE_BYTES + 1)).min(geometry.partitions() + total / MESSAGE_BYTES);
        // A packed round is copied neither into a packet nor out of it, if it has a message of its own.
        let runs = runs.max(usize::from(is_paced && total > 0));
        let tags = if runs == 0 { TagBlock::default() } else { tags.take(runs + 1) };
        Self { tags, is_solid, is_paced }
    }

    pub fn to_word(self) -> u64 {
        let TagBlock { first, count } = self.tags;
        u64::from(first) << 32
            | u64::from(count) << 2
            | u64::from(self.is_paced) << 1
            | u64::from(self.is_solid)
    }

    /// `None` if no channel has such terms.
    pub fn from_word(word: u64) -> Option<Self> {
        let (first, count) = ((word >> 32) as u32, word as u32 >> 2);
        let is_sound = count <= MOST_TAGS && first <= (1 << 31) - count;
        is_sound.then_some(Self {
            tags: TagBlock { first, count },
            is_solid: word & 1 != 0,
            is_paced: word & 2 != 0,
        })
    }
}

/// How many rounds beyond `round` the sender may end, once the receiver has started that one. It
/// grows slowly, so that a short-lived channel's sender soon learns of a receiver that is gone.
#[inline]
pub fn window(round: u64, total: usize) -> u64 {
    ((WINDOW_BYTES / total.max(1)) as u64).min(round / 4).clamp(1, WINDOW_ROUNDS)
}

/// What a message from the receiver's start costs, as the bytes that could be copied aside instead.
///
/// That is a few KiB where a send is a write to a card, and hundreds where it is a system call. So a
/// receiver times its first credits, one of which each of its first rounds sends anyway.
#[derive(Clone, Copy)]
pub struct MessagePrice {
    bytes: usize,
    nanoseconds: [u32; Self::SAMPLES],
    sampled: usize,
}

impl MessagePrice {
    pub const UNKNOWN: Self =
        Self { bytes: 256 << 10, nanoseconds: [0; Self::SAMPLES], sampled: 0 };
    const SAMPLES: usize = 7;
    /// Slower sends say more about a busy core than about the network.
    const HIGHEST: usize = 512 << 10;
    /// A message costs its receiver too, and delays the data behind it.
    const BYTES_PER_NANOSECOND: usize = 32;

    /// One that does not depend on the clock.
    #[cfg(all(test, not(loom)))]
    pub const fn fixed(bytes: usize) -> Self {
        Self { bytes, sampled: Self::SAMPLES, ..Self::UNKNOWN }
    }

    #[inline]
    pub fn in_bytes(self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn observe<T>(&mut self, send: impl FnOnce() -> T) -> T {
        let start = (self.sampled < Self::SAMPLES).then(Instant::now);
        let outcome = send();
        start.inspect(|start| self.add_sample(start.elapsed()));
        outcome
    }

    #[cold]
    fn add_sample(&mut self, time: Duration) {
        self.nanoseconds[self.sampled] = time.as_nanos().try_into().unwrap_or(u32::MAX);
        self.sampled += 1;
        if self.sampled == Self::SAMPLES {
            let median = *self.nanoseconds.select_nth_unstable(Self::SAMPLES / 2).1 as usize;
            self.bytes = Self::HIGHEST.min(median * Self::BYTES_PER_NANOSECOND);
        }
    }
}

/// A channel's own tags: one for announced runs, then one for each run of its pattern. A channel
/// that has none sends everything in packets.
#[derive(Clone, Copy, Default)]
pub struct TagBlock {
    first: u32,
    count: u32,
}

impl TagBlock {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    pub fn all(self) -> impl Iterator<Item = c_int> {
        (self.first..self.first + self.count).map(|tag| tag as c_int)
    }

    pub fn longest_pattern(self) -> usize {
        self.count.saturating_sub(1) as usize
    }

    pub fn announced(self) -> c_int {
        self.first as c_int
    }

    #[inline]
    pub fn of_run(self, index: usize) -> c_int {
        (self.first + 1 + index as u32) as c_int
    }
}

/// The tags under which this rank sends to one peer.
pub struct TagSpace {
    next: u32,
    end: u32,
    /// The first tags of blocks that have come back, by the logarithm of their size.
    free: [Vec<u32>; MOST_TAGS.ilog2() as usize + 1],
}

impl TagSpace {
    pub fn new(highest: c_int) -> Self {
        Self { next: PACKET_TAG as u32 + 1, end: highest as u32 + 1, free: Default::default() }
    }

    /// A block of about `wanted` tags. Blocks shrink as the tags run out, so that many channels get one.
    fn take(&mut self, wanted: usize) -> TagBlock {
        let largest = wanted.min(MOST_TAGS as usize).next_power_of_two().ilog2();
        for size in (0..=largest).rev() {
            let count = 1 << size;
            if let Some(first) = self.free[size as usize].pop() {
                return TagBlock { first, count };
            }
            if count <= ((self.end - self.next) / 64).max(2).min(self.end - self.next) {
                self.next += count;
                return TagBlock { first: self.next - count, count };
            }
        }
        TagBlock::default()
    }

    /// Without memory to note them, the tags stay unused.
    pub fn give_back(&mut self, block: TagBlock) {
        if let Some(size) = block.count.checked_ilog2() {
            let _ = crate::memory::push(&mut self.free[size as usize], block.first);
        }
    }
}
