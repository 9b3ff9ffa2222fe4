//! Slices of blocks that keep their block alive.

use std::any::Any;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::sync::Arc;

use super::block::{self, Block, Origin};
use super::pool::Pool;

/// Read-only bytes at an address that is a multiple of 8 and never changes.
#[derive(Clone)]
pub struct Piece {
    start: NonNull<u8>,
    len: usize,
    block: Option<Block>,
}

/// Where a lent piece lies, as addresses in the calling process.
#[derive(Clone, Copy)]
pub struct Loan {
    pub block: NonNull<u8>,
    pub start: NonNull<u8>,
    pub len: usize,
}

impl Piece {
    /// The most that `with_front` takes.
    pub const FRONT: usize = block::FRONT;

    /// # Safety
    /// The range lies in `block`, is aligned to 8, and is written only through a `Draft` of this
    /// piece, or atomically, while the piece lives.
    #[inline(always)]
    pub(super) unsafe fn new(block: Block, start: *mut u8, len: usize) -> Self {
        // SAFETY: an address in a block is not null.
        Self { start: unsafe { NonNull::new_unchecked(start) }, len, block: Some(block) }
    }

    /// Takes up a loan that another process made with `lend`. Dropping the last clone returns it.
    ///
    /// # Safety
    /// The addresses are those of a loan not yet taken up, in a mapping that `mapping` keeps alive.
    pub unsafe fn borrow(
        pool: &Arc<Pool>,
        loan: Loan,
        mapping: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        Self { start: loan.start, len: loan.len, block: Some(pool.borrow(loan.block, mapping)) }
    }

    /// Whether the piece lies in this process's own shared memory.
    #[inline]
    pub fn can_lend(&self) -> bool {
        self.block.as_ref().is_some_and(|block| matches!(block.header().origin, Origin::Shared))
    }

    /// Keeps the bytes unchanged until one other process has borrowed and dropped them.
    pub fn lend(&self) -> Option<Loan> {
        let header = self.block.as_ref().filter(|_| self.can_lend())?.header();
        header.lent.update(|lent| lent.wrapping_add(1));
        Some(Loan { block: header.base, start: self.start, len: self.len })
    }

    /// Whether the piece starts its block, and the block has room before that.
    pub fn has_front(&self) -> bool {
        let starts = |block: &Block| block.has_front() && block.start() == self.start.as_ptr();
        self.block.as_ref().is_some_and(starts)
    }

    /// The whole words `front` and then this piece, which is not copied. It fails if there is no room
    /// before the piece, or other bytes have taken it.
    pub fn with_front(&self, front: &[u8]) -> Option<Self> {
        assert!((8..=Self::FRONT).contains(&front.len()) && front.len().is_multiple_of(8));
        let block = self.block.clone().filter(|_| self.has_front())?;
        let (start, taken) =
            (self.start.as_ptr().wrapping_sub(front.len()), &block.header().fronted);
        if taken.get() == 0 {
            // SAFETY: the range lies in the block's front, which no piece covers while none is taken.
            unsafe { start.copy_from_nonoverlapping(front.as_ptr(), front.len()) };
            taken.set(front.len() as u8);
        }
        let fits = usize::from(taken.get()) == front.len();
        // SAFETY: the front is aligned, and is not written again until the block is unused.
        let whole = unsafe { Self::new(block, start, front.len() + self.len) };
        (fits && whole[..front.len()] == *front).then_some(whole)
    }

    /// Panics unless the range lies within the piece and starts at a multiple of 8.
    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start.is_multiple_of(8) && range.start <= range.end && range.end <= self.len);
        // SAFETY: the offset lies within the piece.
        let start = unsafe { self.start.add(range.start) };
        Self { start, len: range.len(), block: self.block.clone() }
    }

    /// The part of this piece that `bytes` is. Panics as `slice` does.
    #[inline(always)]
    pub fn narrow(&self, bytes: &[u8]) -> Self {
        let offset = bytes.as_ptr().addr().wrapping_sub(self.start.addr().get());
        self.slice(offset..offset.wrapping_add(bytes.len()))
    }

    /// The piece's whole words.
    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        // SAFETY: as for `deref`, and a piece is aligned to 8.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.len / 8) }
    }

    /// The length, without a claim that nobody writes there.
    pub fn size(&self) -> usize {
        self.len
    }

    /// The first byte's address, without a claim that nobody writes there.
    #[inline(always)]
    pub fn address(&self) -> NonNull<u8> {
        self.start
    }
}

impl Default for Piece {
    #[inline(always)]
    fn default() -> Self {
        Self { start: NonNull::<u64>::dangling().cast(), len: 0, block: None }
    }
}

impl Deref for Piece {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the block keeps the bytes alive, they are initialised, and nobody writes them.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

/// A piece that is still being filled. Its bytes are whatever the block held before.
#[derive(Default)]
pub struct Draft(pub(super) Piece);

impl Draft {
    #[inline(always)]
    pub fn finish(self) -> Piece {
        self.0
    }

    /// The first byte's address, for MPI or the host to write through.
    pub fn address(&self) -> NonNull<u8> {
        self.0.start
    }

    pub fn size(&self) -> usize {
        self.0.len
    }
}

impl Deref for Draft {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Draft {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: a draft is the only view of its range, and cannot be cloned.
        unsafe { std::slice::from_raw_parts_mut(self.0.start.as_ptr(), self.0.len) }
    }
}
