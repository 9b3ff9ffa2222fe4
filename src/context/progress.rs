//! The progress loop: takes frames in, and lets the parts advance, serve and trim.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::{Context, Serving};
use crate::error::Result;
use crate::ids::Rank;
use crate::sys::clock::TickClock;

/// The time between trims when no collective causes one.
const TRIM_TIME: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Driver {
    pub requests: Cell<usize>,
    pub served: Cell<usize>,
    /// Whether a part holds sets or partitions back, to send them together. Any thread may say so.
    joined: Arc<AtomicBool>,
    pub rounds: Cell<u32>,
    trimmed: Cell<Duration>,
    pub last_source: Cell<Rank>,
    pub tick_clock: TickClock,
    /// For how many more idle rounds to yield at once, as another process seems to want the core.
    pub courtesy: Cell<u32>,
}

impl Context {
    /// Notes that a part has more or fewer requests waiting to be served.
    #[inline(always)]
    pub fn count_requests(&self, change: isize) {
        self.progress.requests.update(|count| count.wrapping_add_signed(change));
    }

    /// Notes that a part holds sets back until the next `dispatch_joined`.
    pub fn note_joined(&self) {
        self.progress.joined.store(true, Release);
    }

    /// What another thread sets, with `Release`, in place of `note_joined`.
    pub fn joined_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.progress.joined)
    }

    /// Sends what the parts have held back. Every poll, test and wait does so.
    #[inline(always)]
    pub fn dispatch_joined(&self) -> Result<()> {
        if self.progress.joined.load(Relaxed) { self.dispatch_parts() } else { Ok(()) }
    }

    #[inline(never)]
    fn dispatch_parts(&self) -> Result<()> {
        self.progress.joined.swap(false, Acquire);
        let (mut place, mut sent, mut outcome) = (0, false, Ok(()));
        while let Some(part) = self.part_from(&mut place) {
            outcome = outcome.and(part.dispatch().map(|any| sent |= any));
        }
        outcome.inspect_err(|_| self.note_joined()).and(if sent { self.flush() } else { Ok(()) })
    }

    /// Leaves nothing with this rank that MPI's own progress would not move.
    pub fn dispatch_all(&self) -> Result<()> {
        self.check_open()?;
        self.dispatch_joined()?;
        let flushed = self.router.borrow_mut().flush_all();
        flushed.map_err(|error| self.note_failure(error))
    }

    /// Makes progress and serves what has arrived, without waiting. Counts the requests served.
    pub fn poll(&self) -> Result<usize> {
        self.check_open()?;
        self.check_outside_handlers()?;
        let Driver { served, requests, .. } = &self.progress;
        served.set(0);
        // Both loops are bounded, since peers and handlers can add work as fast as it is done.
        for _ in 0..256 {
            let moved = self.advance_on(self.topology.has_far_ranks(), Serving::All)?;
            self.serve(Serving::All)?;
            if !moved {
                break;
            }
        }
        let backlog = served.get() + requests.get();
        while served.get() < backlog && self.serve(Serving::All)? {}
        self.dispatch_joined()?;
        Ok(served.get())
    }

    /// One round of progress on everything. It runs no handler, and says whether anything happened.
    #[inline]
    pub fn advance(&self) -> Result<bool> {
        self.advance_on(self.topology.has_far_ranks(), Serving::None)
    }

    /// One round of progress, which calls MPI only now and then unless `far` ranks are awaited.
    #[inline(always)]
    pub(super) fn advance_on(&self, far: bool, serving: Serving) -> Result<bool> {
        self.dispatch_joined()?;
        let mut moved = self.take_frames(far, serving)?;
        let mut place = 0;
        while let Some(part) = self.part_from(&mut place) {
            moved |= part.advance()?;
        }
        Ok(moved)
    }

    /// A count that changes when a wait runs a request's handler, on any part.
    #[inline(always)]
    pub fn requests_served(&self) -> usize {
        self.progress.served.get()
    }

    #[inline(always)]
    pub(super) fn note_served(&self, count: usize) {
        self.progress.served.update(|served| served.wrapping_add(count));
    }

    /// Lets each part serve some of its queued requests, and says whether any did.
    #[inline(always)]
    pub(super) fn serve(&self, serving: Serving) -> Result<bool> {
        // Every round of every wait comes here, after any handlers that ran on the spot.
        self.dispatch_joined()?;
        if self.progress.requests.get() == 0 || serving == Serving::None {
            return Ok(false);
        }
        let (mut place, mut served) = (0, 0);
        while let Some(part) = self.part_from(&mut place) {
            served += part.serve(serving)?;
        }
        self.note_served(served);
        self.dispatch_joined().map(|()| served > 0)
    }

    /// Frees memory that has been idle since before the last trim.
    #[inline(never)]
    pub(super) fn trim(&self) {
        self.trim_parts();
        self.router.borrow_mut().trim();
        self.pool.trim();
    }

    /// Frees all idle memory: what one trim finds idle, the next one frees.
    pub fn free_idle(&self) {
        self.trim();
        self.trim();
    }

    pub(super) fn trim_when_due(&self) {
        let now = self.clock.now();
        // While collectives follow one another they set the pace, however long each takes.
        if now >= self.progress.trimmed.get() + TRIM_TIME && !self.collectives.any_in_progress() {
            self.progress.trimmed.set(now);
            self.trim();
        }
    }
}
