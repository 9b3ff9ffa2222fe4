//! A part of a block that keeps the block alive, and says nothing of who may read or write it.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use super::arena::Locator;
use super::block::{Block, Provenance};
use super::loan::MOST_COUNTERS;
use super::pool::Pool;
use crate::error::Result;

/// It starts at a multiple of 8. Its bytes are reached only through its address, or as a `Piece`.
#[derive(Clone)]
pub struct Region {
    pub(super) start: NonNull<u8>,
    pub(super) len: usize,
    pub(super) block: Option<Block>,
}

/// Where a lent region lies: its lease's locator, its offset in the lease, and its size. The offset's
/// low bits say on which counter to return it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Loan(pub [u64; 4]);

impl Loan {
    /// The loan of a whole region from `Pool::shared_region`, from its `brief` form. That has a first
    /// word of 0 for the default loan alone.
    pub fn of_whole([first, second, third]: [u64; 3]) -> Self {
        Self([first, second, third & 0xffff, third >> 16])
    }

    pub fn brief(self) -> [u64; 3] {
        [self.0[0], self.0[1], self.0[3] << 16 | self.0[2]]
    }

    fn locator(self) -> Locator {
        Locator([self.0[0], self.0[1]])
    }
}

impl Region {
    /// Takes up a loan that another process made. Dropping the last clone returns it.
    ///
    /// # Safety
    /// A process of this node made the loan, to more borrowers than have taken it up.
    pub unsafe fn borrow(pool: &Arc<Pool>, loan: Loan) -> Result<Self> {
        let [.., place, len] = loan.0.map(|word| word as usize);
        let (block, lease) = pool.borrow(loan.locator(), place % MOST_COUNTERS)?;
        // SAFETY: the lender's region lies in the lease.
        let start = unsafe { lease.add(place - place % MOST_COUNTERS) };
        Ok(Self { start, len, block: Some(block) })
    }

    /// Whether nothing else, in any process, refers to the block.
    pub fn is_unique(&self) -> bool {
        self.block.as_ref().is_some_and(Block::is_unique)
    }

    /// Keeps the block from being used again until `borrowers` more have taken it up and dropped it.
    pub fn lend(&self, borrowers: u32) -> Option<Loan> {
        let header = self.block.as_ref()?.header();
        let Provenance::Shared(lease) = &header.origin else { return None };
        let offset = self.start.addr().get() - lease.address().addr().get();
        let (Locator([first, second]), place) =
            (lease.locator(), offset + header.loans.add(borrowers));
        Some(Loan([first, second, place as u64, self.len as u64]))
    }

    #[inline(always)]
    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        Self { start: self.start_of(&range), len: range.len(), block: self.block.clone() }
    }

    #[inline(always)]
    pub(super) fn into_slice(self, range: Range<usize>) -> Self {
        Self { start: self.start_of(&range), len: range.len(), block: self.block }
    }

    #[inline(always)]
    fn start_of(&self, range: &Range<usize>) -> NonNull<u8> {
        assert!(range.start.is_multiple_of(8) && range.start <= range.end && range.end <= self.len);
        // SAFETY: the offset lies within the region.
        unsafe { self.start.add(range.start) }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn address(&self) -> NonNull<u8> {
        self.start
    }
}

impl Default for Region {
    #[inline(always)]
    fn default() -> Self {
        Self { start: NonNull::<u64>::dangling().cast(), len: 0, block: None }
    }
}
