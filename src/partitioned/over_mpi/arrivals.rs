//! Which of a receiver's partitions have arrived. The relay writes, and any thread reads.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::error::Result;
use crate::memory;
use crate::partitioned::staging::Geometry;

const WIDTH: usize = u64::BITS as usize;

/// It counts in bytes. A channel that has none is measured in units that both ends' partitions are
/// whole numbers of, so that each partition still waits for its share of the sender's.
pub struct ArrivedPartitions {
    /// The latest round that has arrived whole.
    whole: AtomicU64,
    /// For even and for odd rounds, a bit for each partition.
    bits: [Vec<AtomicU64>; 2],
    /// What each partition has had, while that is not all of it.
    partial: Vec<AtomicUsize>,
    /// The units in one of the sender's, in a partition, and in a round.
    scale: usize,
    each: usize,
    span: usize,
}

impl ArrivedPartitions {
    pub fn new(sent: &Geometry, own: &Geometry) -> Result<Self> {
        let count = own.partitions();
        let (scale, each, span) = match own.total() {
            0 => (count, sent.partitions(), count * sent.partitions()),
            total => (1, own.partition_bytes(), total),
        };
        let bits = || memory::filled(count.div_ceil(WIDTH), AtomicU64::default);
        let (bits, partial) = ([bits()?, bits()?], memory::filled(count, AtomicUsize::default)?);
        Ok(Self { whole: AtomicU64::new(0), bits, partial, scale, each, span })
    }

    #[inline(always)]
    pub fn whole_rounds(&self) -> u64 {
        // Acquire: whoever hears of an arrival must see the data.
        self.whole.load(Acquire)
    }

    #[inline]
    pub fn has(&self, round: u64, partition: usize) -> bool {
        // In this order, a thread still asking about a round that is over never hears "not yet".
        self.bits[round as usize % 2][partition / WIDTH].load(Acquire) >> (partition % WIDTH) & 1
            != 0
            || self.whole_rounds() >= round
    }

    /// Notes that `run`, in the sender's units, is in the host's buffer.
    #[inline]
    pub fn add(&self, round: u64, run: Range<usize>) {
        let (mut at, end) = (run.start * self.scale, run.end * self.scale);
        let mut partition = at / self.each;
        while at < end {
            let first = partition * self.each;
            let size = self.each.min(self.span - first);
            if at == first && end - at >= size {
                let count = if end - at == size { 1 } else { (end - at) / self.each };
                self.raise(round, partition..partition + count);
                (at, partition) = (at + count * size, partition + count);
                continue;
            }
            let more = end.min(first + size) - at;
            let had = self.partial[partition].load(Relaxed) + more;
            self.partial[partition].store(if had == size { 0 } else { had }, Relaxed);
            if had == size {
                self.raise(round, partition..partition + 1);
            }
            (at, partition) = (at + more, partition + 1);
        }
    }

    #[inline(always)]
    fn raise(&self, round: u64, mut partitions: Range<usize>) {
        while !partitions.is_empty() {
            let word = &self.bits[round as usize % 2][partitions.start / WIDTH];
            let first = partitions.start % WIDTH;
            let count = partitions.len().min(WIDTH - first);
            word.store(word.load(Relaxed) | u64::MAX >> (WIDTH - count) << first, Release);
            partitions.start += count;
        }
    }

    #[inline]
    pub fn complete(&self, round: u64) {
        self.bits[(round as usize + 1) % 2].iter().for_each(|word| word.store(0, Release));
        self.whole.store(round, Release);
    }
}
