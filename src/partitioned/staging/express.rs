//! Puts one small partition on a board, in a few instructions and with no call.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Release;

use super::Board;
use super::signals::BELL_SPAN;
use crate::mpi::datatype::{HostBuffer, copy_short};
use crate::sys::cpu;

/// How far ahead of the partition in hand the slot's cache lines are fetched. A thread that marks
/// alone mostly goes in order, and each of its stores would otherwise wait for the receiver's cache.
const AHEAD: usize = 512;

/// `Board::fill` and `Signals::raise`, with all that they would work out done beforehand.
pub struct Express {
    /// How many partitions it takes: the whole ones, if they are short and have no gaps.
    count: usize,
    each: usize,
    total: usize,
    source: *const u8,
    /// For each slot: its data, its flags and its bells.
    places: [[*mut u8; 2]; 3],
    _board: Arc<Board>,
}

// SAFETY: it points into a board and a host's buffer, both of which any thread may use.
unsafe impl Send for Express {}
// SAFETY: as for `Send`.
unsafe impl Sync for Express {}

impl Express {
    /// It takes nothing if `buffer` is `None`.
    pub fn new(board: Arc<Board>, buffer: Option<&HostBuffer>) -> Self {
        let (each, total) = (board.geometry().partition_bytes(), board.geometry().total());
        let source =
            buffer.filter(|buffer| buffer.size() == total).and_then(HostBuffer::solid_start);
        let count = if source.is_some() && (4..=128).contains(&each) { total / each } else { 0 };
        let (source, places) = (source.unwrap_or(std::ptr::null()), board.places());
        Self { count, each, total, source, places, _board: board }
    }

    #[inline(always)]
    pub fn takes(&self, partition: usize) -> bool {
        partition < self.count
    }

    /// Does nothing unless it `takes` the partition.
    #[inline(always)]
    pub fn send(&self, round: u64, partition: usize) {
        if !self.takes(partition) {
            return;
        }
        let (slot, offset) = ((round % 2) as usize, partition * self.each);
        let place = |kind: usize, offset| self.places[kind][slot].wrapping_add(offset);
        if offset + AHEAD < self.total {
            cpu::prefetch_to_write(place(0, offset + AHEAD));
        }
        // SAFETY: the partition lies whole in the buffer and in the slot, and is one piece, whose
        // flag is an atomic. Partitions this short have a bell for each whole span.
        unsafe {
            copy_short(self.source.add(offset), place(0, offset), self.each);
            // Release: whoever sees the flag must see the piece.
            AtomicU8::from_ptr(place(1, partition)).store(round as u8, Release);
            if partition % BELL_SPAN == BELL_SPAN - 1 {
                AtomicU8::from_ptr(place(2, partition / BELL_SPAN)).store(round as u8, Release);
            }
        }
    }
}
