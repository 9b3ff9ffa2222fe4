//! Where a board's words and data lie: a header, then two slots of flags, bells and data.

use std::sync::atomic::AtomicU64;

use super::Geometry;
use super::signals::BELL_SPAN;
use crate::sys::cpu::{APART, CACHE_LINE};

/// Only pieces up to this size come quickly enough to need bells. Larger ones are better copied at once.
const BELL_PIECE: usize = 512;
/// With fewer pieces, polling the flags costs the sender less than a bell costs the receiver.
const BELL_PIECES: usize = 4;

/// The start of a board. Zeros are a valid one.
#[repr(C)]
pub struct BoardHeader {
    /// Set when the receiver has touched the board for the last time. The heap expects it first.
    pub left: AtomicU64,
    pub taken: AtomicU64,
    pub verdict: AtomicU64,
    /// The receiver writes the words above, and the sender those below.
    _apart: [AtomicU64; APART / 8 - 3],
    pub end: AtomicU64,
    pub label: [AtomicU64; 6],
}

/// Offsets from the start of a slot, which has the flags.
#[derive(Clone, Copy)]
pub struct Floorplan {
    pub bell_count: usize,
    pub bells: usize,
    pub data: usize,
    slot_size: usize,
}

impl Floorplan {
    pub fn new(geometry: &Geometry) -> Self {
        let (pieces, total) = (geometry.pieces(), geometry.total());
        let flags = pieces.next_multiple_of(8);
        let (bell_count, bells, data) = if flags + total <= CACHE_LINE && pieces <= 8 {
            // A tiny round crosses between cores as one cache line.
            (0, 0, flags)
        } else if geometry.partition_bytes() > BELL_PIECE || pieces < BELL_PIECES {
            (0, 0, flags.next_multiple_of(CACHE_LINE))
        } else {
            let (count, bells) = (pieces.div_ceil(BELL_SPAN), pieces.next_multiple_of(APART));
            (count, bells, bells + count.next_multiple_of(APART))
        };
        Self { bell_count, bells, data, slot_size: (data + total).next_multiple_of(APART) }
    }

    /// The offset of a slot from the start of the board.
    pub fn slot(&self, index: usize) -> usize {
        size_of::<BoardHeader>().next_multiple_of(APART) + index * self.slot_size
    }

    pub fn size(&self) -> usize {
        self.slot(2)
    }
}
