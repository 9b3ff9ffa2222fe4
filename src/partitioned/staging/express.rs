//! Puts one small partition on a board, in a few instructions and with no call.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Release;

use super::Board;
use super::board::{AHEAD, BoardSlot};
use super::signals::BELL_SPAN;
use crate::buffer::{SHORT_COPY, copy_short};
use crate::mpi::datatype::HostBuffer;
use crate::sys::cpu::{self, CACHE_LINE};

/// As `AHEAD`, in flags.
const FLAGS_AHEAD: usize = 16;

/// `Board::fill` and `Signals::raise`, with all that they would work out done beforehand.
///
/// The next partition's claim is an atomic exchange, which waits until every store of this one has
/// its cache line. So the lines are fetched from the receiver ahead of a thread that goes in order.
pub struct Express {
    /// How many partitions it takes: the whole ones, if they are short and have no gaps.
    count: usize,
    each: usize,
    /// The partitions before this one have lines of the slot to fetch ahead of them.
    fetching: usize,
    /// The partition that rings the last bell.
    last: usize,
    source: *const u8,
    slots: [BoardSlot; 2],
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
        let count = if source.is_some() && SHORT_COPY.contains(&each) { total / each } else { 0 };
        let last = if board.has_bells() { board.geometry().pieces() - 1 } else { usize::MAX };
        let (source, slots) = (source.unwrap_or(std::ptr::null()), board.slots);
        let fetching = total
            .saturating_sub(AHEAD)
            .div_ceil(each.max(1))
            .min(count.saturating_sub(FLAGS_AHEAD));
        Self { count, each, fetching, last, source, slots, _board: board }
    }

    /// `None` unless it takes `partition`. It comes before the claim, since no load that follows an
    /// atomic exchange can start early.
    #[inline(always)]
    pub fn aim(&self, round: u64, partition: usize) -> Option<Shot<'_>> {
        if partition >= self.count {
            return None;
        }
        let (BoardSlot { data, flags, .. }, each) = (&self.slots[(round % 2) as usize], self.each);
        let (from, to) =
            (self.source.wrapping_add(partition * each), data.wrapping_add(partition * each));
        let flag = flags.wrapping_add(partition);
        if partition < self.fetching {
            cpu::prefetch_to_write(to.wrapping_add(AHEAD));
            cpu::prefetch_to_write(flag.wrapping_add(FLAGS_AHEAD));
            if each > CACHE_LINE {
                cpu::prefetch_to_write(to.wrapping_add(AHEAD + CACHE_LINE));
            }
        }
        // SAFETY: the partition is one piece, whose flag is an atomic on the board.
        let flag = unsafe { AtomicU8::from_ptr(flag) };
        Some(Shot { from, to, flag, partition, express: self })
    }
}

/// The addresses that sending one partition needs.
pub struct Shot<'a> {
    from: *const u8,
    to: *mut u8,
    flag: &'a AtomicU8,
    partition: usize,
    express: &'a Express,
}

impl Shot<'_> {
    /// # Safety
    /// This thread has claimed the partition for `round`, which is the one that it aimed for.
    #[inline(always)]
    pub unsafe fn fire(self, round: u64) {
        let Self { from, to, flag, partition, express } = self;
        // SAFETY: the partition lies whole in the buffer and in the slot, and the claim makes both
        // this thread's.
        unsafe { copy_short(from, to, express.each) };
        // Release: whoever sees the flag must see the piece.
        flag.store(round as u8, Release);
        if partition % BELL_SPAN == BELL_SPAN - 1 || partition == express.last {
            let bells = express.slots[(round % 2) as usize].bells;
            // SAFETY: each span of partitions this short has a bell, unless `last` says not.
            let bell = unsafe { AtomicU8::from_ptr(bells.add(partition / BELL_SPAN)) };
            bell.store(round as u8, Release);
        }
    }
}
