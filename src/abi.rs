//! The layouts that C programs compile in, and that the core reads or writes itself.

use std::ffi::c_void;
use std::mem::offset_of;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

/// A message or request, as its handler sees it. It and its data last until the handler returns.
#[repr(C)]
pub struct Message {
    /// The payload, or a get's arguments, aligned to 8 bytes.
    pub data: *const c_void,
    pub size: usize,
    /// The number that the sender gave, such as an object's id.
    pub target: u64,
    pub handler: u32,
    pub source: i32,
    /// The step that it was made in, from 0.
    pub step: u64,
    pub lane: u32,
    /// `PST_KIND_SEND`, `PST_KIND_SET` or `PST_KIND_GET`.
    pub kind: u32,
}

/// The items that one writer sent to this rank in one step.
#[repr(C)]
pub struct Batch {
    /// Aligned to 8 bytes, and read-only.
    pub items: *const c_void,
    pub count: usize,
    pub source: i32,
    pub lane: u32,
}

/// What one rank's postmaster has done since it was made.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Counters {
    /// Exchanges begun. What was sent is counted when its exchange begins.
    pub steps: u64,
    /// A broadcast or multicast counts once for each rank that gets it.
    pub messages_sent: u64,
    pub messages_received: u64,
    /// The payloads of messages, and stream items.
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub items_sent: u64,
    pub items_received: u64,
    /// Counted once for each rank that they go to.
    pub sets_made: u64,
    pub gets_made: u64,
    pub requests_served: u64,
    /// The bytes in all of the context's message buffers now, and the most there have been.
    pub memory: u64,
    pub peak_memory: u64,
    /// The time in this postmaster's waits, without about the first microsecond of each.
    pub wait_seconds: f64,
}

/// Names a get in flight. It is never 0.
pub type Ticket = u64;

/// Appends to one stream, on one lane, for one recipient. Its fields are for `pst_push` alone.
#[repr(C)]
pub struct WriterHead {
    pub next: *mut u8,
    pub end: *mut u8,
    pub item_size: usize,
}

/// `pst_inline_queue` in the header's inline.h: a lane's queue for one rank, as inline sends see it.
#[repr(C)]
pub(crate) struct InlineQueue {
    next: *mut u8,
    end: *mut u8,
    tally: u64,
    rest: [u64; 5],
}

/// `pst_inline_table` there: where those queues are. Lanes and postmasters start with one. Programs
/// have the inline sends compiled in, so if a queue or a short record ever changes, it must stay empty.
#[derive(Default)]
#[repr(C)]
pub(crate) struct QueueTable {
    queues: AtomicPtr<InlineQueue>,
    count: AtomicUsize,
}

impl QueueTable {
    /// Only the thread that reads the table may call this.
    pub(crate) fn show(&self, queues: *mut InlineQueue, count: usize) {
        self.queues.store(queues, Relaxed);
        self.count.store(count, Relaxed);
    }

    /// Any thread may call this. A reader that misses it uses queues that are still there.
    pub(crate) fn hide(&self) {
        self.count.store(0, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn queue(&self, rank: i32) -> Option<*mut InlineQueue> {
        let place = rank as u32 as usize;
        (place < self.count.load(Relaxed)).then(|| self.queues.load(Relaxed).wrapping_add(place))
    }
}

// inline.h asserts the same numbers of its side.
const _: () = {
    assert!(offset_of!(WriterHead, end) == 8 && offset_of!(WriterHead, item_size) == 16);
    assert!(offset_of!(InlineQueue, end) == 8 && offset_of!(InlineQueue, tally) == 16);
    assert!(size_of::<InlineQueue>() == 64);
    assert!(offset_of!(QueueTable, count) == 8 && size_of::<QueueTable>() == 16);
};
