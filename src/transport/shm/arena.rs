//! Cuts page-sized blocks from a segment, and backs only those in use with memory.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;

use super::Segment;
use crate::buffer::SharedStore;

pub struct Arena {
    segment: Arc<Segment>,
    /// The length of each free stretch, by its offset. Neighbours are always joined.
    free: BTreeMap<usize, usize>,
}

impl Arena {
    /// Takes the segment from `start` on, which must be a multiple of the page size and unused.
    pub fn new(segment: Arc<Segment>, start: usize) -> Self {
        Self { free: BTreeMap::from([(start, segment.size() - start)]), segment }
    }
}

// SAFETY: free stretches are disjoint, lie in the segment that the arena keeps mapped, and are holes
// in its file, which read as zeros. The pool asks for whole pages, so all stay aligned.
unsafe impl SharedStore for Arena {
    fn allocate(&mut self, size: usize) -> Option<NonNull<u8>> {
        let (&start, &len) = self.free.iter().find(|&(_, &len)| len >= size)?;
        self.segment.reserve(start..start + size).ok()?;
        self.free.remove(&start);
        if len > size {
            self.free.insert(start + size, len - size);
        }
        NonNull::new(self.segment.base().as_ptr().wrapping_add(start))
    }

    fn free(&mut self, base: NonNull<u8>, size: usize) {
        let mut start = base.addr().get() - self.segment.base().addr().get();
        let mut end = start + size;
        if self.segment.release(start..end).is_err() {
            return;
        }
        end += self.free.remove(&end).unwrap_or(0);
        if let Some((&before, &len)) = self.free.range(..start).next_back()
            && before + len == start
        {
            start = before;
        }
        self.free.insert(start, end - start);
    }
}
