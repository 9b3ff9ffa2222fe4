//! A counted reference to one block of memory.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

use super::arena::Lease;
use super::loan::Loans;
use super::pool::Pool;
use crate::sys::cpu::CACHE_LINE;
use crate::sys::shared::Mapping;

/// What a shared block spends on counting returned loans. Its lease starts with the counters, a cache
/// line each, and is longer than the block if there are several.
pub const SHARED_PREFIX: usize = CACHE_LINE;

/// A large private block has this much more memory before its base, for a message's head.
pub(super) const FRONT: usize = 128;

/// The size of the front of a private block of `size` bytes.
#[inline]
pub(super) fn front(size: usize) -> usize {
    if size > 4 << 10 { FRONT } else { 0 }
}

pub(super) enum Provenance {
    Private,
    Shared(Lease),
    /// Another process's block, whose base is the counter to return it on. The field keeps it mapped.
    Borrowed(#[expect(dead_code)] Arc<Mapping>),
}

/// A block's private bookkeeping. It is recycled with the block, so reuse allocates nothing.
pub(super) struct Header {
    pub references: Cell<usize>,
    pub loans: Loans,
    /// How much of the front has been written since the block was last unused.
    pub fronted: Cell<u8>,
    pub base: NonNull<u8>,
    pub size: usize,
    pub origin: Provenance,
    /// Set while the block is in use.
    pub pool: Option<Arc<Pool>>,
    /// The pool's epoch when the block was last in use.
    pub used: u32,
}

// SAFETY: a header is sent only as a `Box`, in the pool, when no reference to its memory is left.
unsafe impl Send for Header {}

impl Header {
    pub fn new(base: NonNull<u8>, size: usize, origin: Provenance) -> Self {
        let (references, loans, fronted) = Default::default();
        Self { references, loans, fronted, base, size, origin, pool: None, used: 0 }
    }

    /// Whether no other process can still be reading.
    #[inline(always)]
    pub fn is_home(&self) -> bool {
        self.loans.are_back(|index| {
            let first = if let Provenance::Shared(lease) = &self.origin {
                lease.address()
            } else {
                self.base
            };
            // SAFETY: only a shared block is lent. Its counters are only ever accessed atomically.
            unsafe { first.add(index * CACHE_LINE).cast().as_ref() }
        })
    }
}

/// The count is not atomic, since a locked instruction would stall on every store to shared memory
/// that is still under way. So all references to a block belong to one thread at a time.
pub(super) struct Block(NonNull<Header>);

impl Block {
    pub fn new(mut header: Box<Header>, pool: &Arc<Pool>) -> Self {
        header.references.set(1);
        header.fronted.set(0);
        header.pool = Some(Arc::clone(pool));
        Self(NonNull::from(Box::leak(header)))
    }

    #[inline(always)]
    pub fn header(&self) -> &Header {
        // SAFETY: the header lives until the last reference is dropped.
        unsafe { self.0.as_ref() }
    }

    /// The first byte for data.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        let header = self.header();
        let prefix = if matches!(header.origin, Provenance::Private) { 0 } else { SHARED_PREFIX };
        header.base.as_ptr().wrapping_add(prefix)
    }

    #[inline]
    pub fn has_front(&self) -> bool {
        matches!(self.header().origin, Provenance::Private) && front(self.header().size) > 0
    }

    #[inline]
    pub fn end(&self) -> *mut u8 {
        self.header().base.as_ptr().wrapping_add(self.header().size)
    }

    /// Whether nobody else, in any process, can read the block.
    #[inline]
    pub fn is_unique(&self) -> bool {
        self.header().references.get() == 1 && self.header().is_home()
    }

    /// As `is_unique`, and the block is not borrowed.
    #[inline(always)]
    pub fn is_own_and_unique(&self) -> bool {
        match self.header().origin {
            Provenance::Private => self.header().references.get() == 1,
            Provenance::Shared(_) => self.is_unique(),
            Provenance::Borrowed(_) => false,
        }
    }

    /// Keeps the memory for ever. A private block lets go of its pool, whose other blocks can then be freed.
    pub fn leak(self) {
        if matches!(self.header().origin, Provenance::Private) {
            // SAFETY: no reference to a header outlasts a call here, and this block is never retired.
            drop(unsafe { (*self.0.as_ptr()).pool.take() });
        }
        std::mem::forget(self);
    }

    #[inline(never)]
    fn retire(header: NonNull<Header>) {
        // SAFETY: `new` leaked this box, and the last reference to it is being dropped.
        let mut header = unsafe { Box::from_raw(header.as_ptr()) };
        if let Some(pool) = header.pool.take() {
            pool.give_back(header);
        }
    }
}

impl Clone for Block {
    #[inline(always)]
    fn clone(&self) -> Self {
        self.header().references.update(|count| count + 1);
        Self(self.0)
    }
}

impl Drop for Block {
    #[inline(always)]
    fn drop(&mut self) {
        let references = &self.header().references;
        references.update(|count| count - 1);
        if references.get() == 0 {
            Self::retire(self.0);
        }
    }
}
