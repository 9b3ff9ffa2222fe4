//! Slices of blocks that keep their block alive.

use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

use super::block::{self, Block, Provenance};
use super::region::Region;

/// Read-only bytes at an address that is a multiple of 8 and never changes.
#[derive(Clone, Default)]
pub struct Piece(Region);

impl Piece {
    /// The most that `with_front` takes.
    pub const FRONT: usize = block::FRONT;

    /// # Safety
    /// The range lies in `block`, is aligned to 8, and is written only through a `Draft` of this
    /// piece, or through `get_mut`, while the piece lives.
    #[inline(always)]
    pub(super) unsafe fn new(block: Block, start: *mut u8, len: usize) -> Self {
        // SAFETY: an address in a block is not null.
        Self(Region { start: unsafe { NonNull::new_unchecked(start) }, len, block: Some(block) })
    }

    /// # Safety
    /// No process writes to `region` while a reference to its block lives.
    #[inline(always)]
    pub unsafe fn sealed(region: Region) -> Self {
        Self(region)
    }

    /// The part of `memory` that `bytes` is. Panics as `slice` does.
    ///
    /// # Safety
    /// If `bytes` lie in `memory`, no process writes to them while a reference to its block lives.
    #[inline(always)]
    pub unsafe fn within(memory: &Region, bytes: &[u8]) -> Self {
        let offset = bytes.as_ptr().addr().wrapping_sub(memory.start.addr().get());
        Self(memory.slice(offset..offset.wrapping_add(bytes.len())))
    }

    /// The part of this piece that `bytes` is. Panics as `slice` does.
    #[inline(always)]
    pub fn narrow(&self, bytes: &[u8]) -> Self {
        // SAFETY: nobody writes to a piece.
        unsafe { Self::within(&self.0, bytes) }
    }

    /// Whether the piece lies in this process's own shared memory.
    #[inline]
    pub fn can_lend(&self) -> bool {
        self.0
            .block
            .as_ref()
            .is_some_and(|block| matches!(block.header().origin, Provenance::Shared(_)))
    }

    #[inline(always)]
    pub fn region(&self) -> &Region {
        &self.0
    }

    /// The piece's bytes for as long as `memory` lives, if that is a clone of its region.
    #[inline(always)]
    pub fn held_by<'a>(&self, memory: &'a Region) -> Option<&'a [u8]> {
        let same = memory.start == self.0.start && memory.len == self.0.len;
        // SAFETY: as for `deref`. Live blocks do not overlap, so `memory` keeps this one alive.
        same.then(|| unsafe { std::slice::from_raw_parts(self.0.start.as_ptr(), self.0.len) })
    }

    /// The bytes, to be written, if nothing else in any process refers to this piece's block.
    #[inline(always)]
    pub fn get_mut(&mut self) -> Option<&mut [u8]> {
        self.0.block.as_ref().filter(|block| block.is_own_and_unique())?;
        // SAFETY: this is the only view of the block, and stays so while it is borrowed.
        Some(unsafe { std::slice::from_raw_parts_mut(self.0.start.as_ptr(), self.0.len) })
    }

    /// Whether the piece starts its block, and the block has room before that.
    pub fn has_front(&self) -> bool {
        let starts = |block: &Block| block.has_front() && block.start() == self.0.start.as_ptr();
        self.0.block.as_ref().is_some_and(starts)
    }

    /// The whole words `front` and then this piece, which is not copied. It fails if there is no room
    /// before the piece, or other bytes have taken it.
    #[inline(always)]
    pub fn with_front(&self, front: &[u8]) -> Option<Self> {
        assert!((8..=Self::FRONT).contains(&front.len()) && front.len().is_multiple_of(8));
        let block = self.0.block.clone().filter(|_| self.has_front())?;
        let (start, taken) =
            (self.0.start.as_ptr().wrapping_sub(front.len()), &block.header().fronted);
        let is_free = taken.get() == 0;
        if is_free {
            // SAFETY: the range lies in the block's front, which no piece covers while none is taken.
            unsafe { start.copy_from_nonoverlapping(front.as_ptr(), front.len()) };
            taken.set(front.len() as u8);
        }
        let fits = usize::from(taken.get()) == front.len();
        // SAFETY: the front is aligned, and is not written again until the block is unused.
        let whole = unsafe { Self::new(block, start, front.len() + self.0.len) };
        (is_free || (fits && whole[..front.len()] == *front)).then_some(whole)
    }

    /// Panics unless the range lies within the piece and starts at a multiple of 8.
    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self(self.0.slice(range))
    }

    #[inline(always)]
    pub fn into_slice(self, range: Range<usize>) -> Self {
        Self(self.0.into_slice(range))
    }

    /// Gives the piece up to an MPI call that goes on by itself.
    pub fn leak(self) {
        self.0.block.into_iter().for_each(Block::leak);
    }

    /// The piece's whole words.
    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        // SAFETY: as for `deref`, and a piece is aligned to 8.
        unsafe { std::slice::from_raw_parts(self.0.start.as_ptr().cast(), self.0.len / 8) }
    }

    #[inline(always)]
    pub fn address(&self) -> NonNull<u8> {
        self.0.start
    }
}

impl Deref for Piece {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the block keeps the bytes alive, they are initialised, and nobody writes them.
        unsafe { std::slice::from_raw_parts(self.0.start.as_ptr(), self.0.len) }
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
        self.0.0.start
    }

    pub fn size(&self) -> usize {
        self.0.0.len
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
        unsafe { std::slice::from_raw_parts_mut(self.0.0.start.as_ptr(), self.0.0.len) }
    }
}
