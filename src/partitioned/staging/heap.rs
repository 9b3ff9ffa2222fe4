//! The shared memory that a rank has filled for its peers, which each peer has the last use of.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::lock;
use crate::buffer::Lease;
use crate::transport::shm::NodeMemory;

/// How many retired leases one call looks at.
const GLANCE: usize = 8;

/// Each lease starts with an atomic word, which the peer sets when it has left the lease for good.
pub struct Heap {
    pub memory: Arc<NodeMemory>,
    state: Mutex<HeapState>,
    has_retired: AtomicBool,
}

#[derive(Default)]
struct HeapState {
    /// Leases that this rank has left, and its peer may not have.
    retired: VecDeque<Lease>,
    /// How many more are in use. `retired` has room for them all, so that retiring cannot fail.
    in_use: usize,
}

impl Heap {
    pub fn new(memory: Arc<NodeMemory>) -> Self {
        Self { memory, state: Mutex::default(), has_retired: AtomicBool::new(false) }
    }

    /// `size` bytes whose first `cleared` are zeros, unless memory has run out. That includes the word.
    pub fn lease(&self, size: usize, cleared: usize) -> Option<Lease> {
        assert!((size_of::<AtomicU64>()..=size).contains(&cleared));
        let state = &mut *lock(&self.state);
        state.retired.try_reserve(state.in_use + 1).ok()?;
        let allocate = || self.memory.channels().allocate(size);
        self.reclaim(state, GLANCE);
        // Bounded, so that a full /dev/shm does not make every further channel cost more.
        let lease = allocate().or_else(|| self.reclaim(state, 128 * GLANCE).then(allocate)?)?;
        // SAFETY: the lease is backed and long enough, and nobody else knows of it yet.
        unsafe { lease.address().write_bytes(0, cleared) };
        state.in_use += 1;
        Some(lease)
    }

    /// Frees `lease` once the peer has left it.
    ///
    /// # Safety
    /// The lease is this heap's, and this rank uses its memory no more.
    pub unsafe fn retire(&self, lease: Lease) {
        let state = &mut *lock(&self.state);
        state.in_use -= 1;
        state.retired.push_front(lease);
        self.tidy_locked(state);
    }

    /// Frees a few of the leases that both ranks have left, and unmaps what peers have freed.
    pub fn tidy(&self) {
        if self.has_retired.load(Relaxed) {
            self.tidy_locked(&mut lock(&self.state));
        }
        self.memory.channels().trim();
    }

    fn tidy_locked(&self, state: &mut HeapState) {
        while self.reclaim(state, GLANCE) {}
        if state.in_use == 0 && state.retired.is_empty() {
            state.retired = VecDeque::new();
        }
        self.has_retired.store(!state.retired.is_empty(), Relaxed);
    }

    /// Looks at the next `count` retired leases, and says whether it freed any.
    fn reclaim(&self, HeapState { retired, .. }: &mut HeapState, count: usize) -> bool {
        let before = retired.len();
        for _ in 0..count.min(before) {
            let Some(lease) = retired.pop_front() else { break };
            // SAFETY: a lease is backed, and starts with the word, until it is freed.
            let left: &AtomicU64 = unsafe { lease.address().cast().as_ref() };
            // Acquire: the peer's reads come before the memory's next use.
            if left.load(Acquire) == 0 {
                retired.push_back(lease);
            } else {
                // SAFETY: both ranks have left it.
                unsafe { self.memory.channels().free(&lease) };
            }
        }
        retired.len() < before
    }
}
