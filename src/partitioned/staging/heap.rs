//! The shared memory in which a rank keeps the boards of the channels that it sends on.
//!
//! It grows by segments, each larger than the last, so any number of channels takes a few file
//! descriptors. Only the pages under a board are backed.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::board::{APART, Header};
use super::gaps::Gaps;
use super::lock;
use super::node::{Directory, SEGMENTS};
use crate::sys::segment::Segment;

const FIRST_SEGMENT: usize = 4 << 20;
/// Pages go back to the system in units that every page size divides.
const UNIT: usize = 64 << 10;
/// How many retired boards one call looks at.
const GLANCE: usize = 8;

/// A board's memory.
#[derive(Clone)]
pub struct Lease {
    segment: Arc<Segment>,
    index: usize,
    range: Range<usize>,
}

impl Lease {
    pub(super) fn header(&self) -> NonNull<Header> {
        // SAFETY: the range lies in the segment.
        unsafe { self.segment.base().add(self.range.start).cast() }
    }

    /// A word, never 0, by which a peer can find it.
    pub fn place(&self) -> u64 {
        (self.range.start as u64) << 8 | (self.index as u64 + 1)
    }

    /// The segment's index and the offset in a place.
    pub fn find(place: u64) -> (usize, usize) {
        (usize::from(place as u8).wrapping_sub(1), (place >> 8) as usize)
    }

    fn is_deserted(&self) -> bool {
        // SAFETY: a lease is backed, and starts with its board's header, until it is freed.
        unsafe { self.header().as_ref() }.receiver.left.load(Ordering::Acquire) != 0
    }
}

pub struct Heap {
    pub directory: Directory,
    state: Mutex<State>,
    has_retired: AtomicBool,
}

#[derive(Default)]
struct State {
    segments: Vec<(Arc<Segment>, Gaps)>,
    /// Boards whose sender is gone, and whose receiver may not be.
    retired: VecDeque<Lease>,
}

impl Heap {
    pub fn new(directory: Directory) -> Self {
        Self { directory, state: Mutex::default(), has_retired: AtomicBool::new(false) }
    }

    /// Backed memory with any contents, unless shared memory has run out.
    pub fn lease(&self, size: usize) -> Option<Lease> {
        let size = size.next_multiple_of(APART);
        let mut state = lock(&self.state);
        state.reclaim(GLANCE);
        state.lease(size, &self.directory).or_else(|| {
            // Bounded, so that a full /dev/shm does not make every further channel cost more.
            state.reclaim(128 * GLANCE).then(|| state.lease(size, &self.directory))?
        })
    }

    /// Frees `lease` once its receiver has left.
    pub fn retire(&self, lease: Lease) {
        let mut state = lock(&self.state);
        state.retired.push_front(lease);
        self.tidy_locked(&mut state);
    }

    /// Frees a few of the boards that both ends have left.
    pub fn tidy(&self) {
        if self.has_retired.load(Ordering::Relaxed) {
            self.tidy_locked(&mut lock(&self.state));
        }
    }

    fn tidy_locked(&self, state: &mut State) {
        while state.reclaim(GLANCE) {}
        self.has_retired.store(!state.retired.is_empty(), Ordering::Relaxed);
    }
}

impl State {
    fn lease(&mut self, size: usize, directory: &Directory) -> Option<Lease> {
        let lease = self.find_gap(size).or_else(|| {
            self.grow(size, directory)?;
            self.find_gap(size)
        })?;
        if lease.segment.reserve(lease.range.clone()).is_err() {
            self.free(&lease);
            return None;
        }
        Some(lease)
    }

    fn find_gap(&mut self, size: usize) -> Option<Lease> {
        self.segments.iter_mut().enumerate().find_map(|(index, (segment, gaps))| {
            gaps.take(size).map(|range| Lease { segment: segment.clone(), index, range })
        })
    }

    fn grow(&mut self, size: usize, directory: &Directory) -> Option<()> {
        if self.segments.len() == SEGMENTS {
            return None;
        }
        let so_far: usize = self.segments.iter().map(|(segment, _)| segment.size()).sum();
        let size = size.max(so_far / 2).max(FIRST_SEGMENT).next_multiple_of(UNIT);
        let segment = Segment::create(size).ok()?;
        directory.list(self.segments.len(), segment.key().ok()?);
        let mut gaps = Gaps::default();
        gaps.give(0..size);
        self.segments.push((Arc::new(segment), gaps));
        Some(())
    }

    fn free(&mut self, lease: &Lease) {
        let gap = self.segments[lease.index].1.give(lease.range.clone());
        let start = gap.start.next_multiple_of(UNIT).max(lease.range.start / UNIT * UNIT);
        let end = (gap.end / UNIT * UNIT).min(lease.range.end.next_multiple_of(UNIT));
        if start < end {
            // Pages that stay are used again.
            let _ = lease.segment.release(start..end);
        }
    }

    /// Looks at the next `count` retired boards, and says whether it freed any.
    fn reclaim(&mut self, count: usize) -> bool {
        let before = self.retired.len();
        for _ in 0..count.min(before) {
            match self.retired.pop_front() {
                Some(lease) if lease.is_deserted() => self.free(&lease),
                waiting => self.retired.extend(waiting),
            }
        }
        self.retired.len() < before
    }
}
