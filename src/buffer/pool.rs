//! Recycles blocks, so that a steady step allocates nothing, and frees those that a burst left.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::arena::{Arena, Locator};
use super::block::{Block, Header, Provenance, SHARED_PREFIX, front};
use super::loan::{BORROWERS, MOST_COUNTERS, Returns};
use super::piece::{Draft, Piece};
use super::region::Region;
use crate::error::{Error, Result, error};
use crate::sys::cpu::{APART, CACHE_LINE};
use crate::sys::memory;

/// What the host's data must leave free, so that MPI and bookkeeping can still deliver it.
const HEADROOM: usize = 8 << 20;
/// How much may be allocated between two checks of the headroom.
const UNCHECKED: usize = 1 << 20;
/// What essential blocks may take when even a quarter of the headroom is gone.
const OVERDRAFT: usize = 128 << 10;
/// Idle memory up to this much is not worth freeing.
const KEPT: usize = 512 << 10;
const LARGEST_SPARE: usize = 256 << 10;
/// A smaller shared block is seldom lent to many, and has one counter.
const WIDELY_LENT: usize = 4 << 10;
/// Some processors copy several times as slowly between addresses that are nearly alike modulo this.
/// A host's large buffers start near a multiple of it, so large blocks start halfway between two.
const ALIASING: usize = 4 << 10;
const SHIFTED: usize = 64 << 10;
const LARGEST: usize = 1 << 47;

/// Where a block should lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Private,
    /// In shared memory while there is any, since a rank on this node will read it.
    PreferShared,
    Shared,
}

/// Who asks for a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// A call that can be refused without loss.
    Refusable,
    /// Delivery of what was accepted, which may use up the headroom.
    Essential,
}

/// The idle blocks of one size.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "a header's address is its identity")]
struct Shelf {
    free: Vec<Box<Header>>,
    /// Idle here, but perhaps still read by a borrower; oldest first.
    lent: VecDeque<Box<Header>>,
    /// All blocks of this size, in use or not. Both lists have room for them, so that giving one back
    /// cannot fail.
    blocks: usize,
}

impl Shelf {
    /// The block that came back last, so that a surplus stays untouched and can be trimmed.
    fn take(&mut self) -> Option<Box<Header>> {
        // A slow borrower must neither hide the blocks behind its own, nor cause a long search.
        let mut tries = self.lent.len().min(3);
        while tries > 0
            && let Some(header) = self.lent.pop_front()
        {
            if header.is_home() {
                self.free.push(header);
            } else {
                self.lent.push_back(header);
                tries -= 1;
            }
        }
        self.free.pop()
    }
}

#[derive(Default)]
#[expect(clippy::vec_box, reason = "a header's address is its identity")]
struct Stock {
    private: Vec<Shelf>,
    shared: Vec<Shelf>,
    /// Headers for borrowed blocks.
    blank: Vec<Box<Header>>,
    arena: Option<Arena>,
    /// How many processes may borrow a block.
    borrowers: usize,
    epoch: u32,
    unchecked: usize,
}

/// A rank's blocks. Any thread may take one.
#[derive(Default)]
pub struct Pool {
    stock: Mutex<Stock>,
    held: AtomicUsize,
    idle: AtomicUsize,
    peak: AtomicUsize,
    /// Whether the headroom has been eaten into.
    tight: AtomicBool,
    /// Whether shared memory has run out since the last trim.
    squeezed: AtomicBool,
}

/// The shelf for `size` bytes, and the size of its blocks: four to each doubling, in whole `unit`s.
fn class(size: usize, unit: usize) -> (usize, usize) {
    let units = size.div_ceil(unit).max(1);
    let shift = (units - 1).checked_ilog2().unwrap_or(0).saturating_sub(2);
    let steps = units.div_ceil(1 << shift);
    (4 * shift as usize + steps - 1, (steps << shift) * unit)
}

impl Stock {
    fn shelf(&mut self, shared: bool, size: usize) -> (&mut Shelf, usize) {
        let (shelves, (index, size)) = match shared {
            true => (&mut self.shared, class(size, APART)),
            false => (&mut self.private, class(size, CACHE_LINE)),
        };
        if shelves.len() <= index {
            shelves.resize_with(index + 1, Shelf::default);
        }
        (&mut shelves[index], size)
    }
}

impl Pool {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Lets the pool cut blocks from `arena`, for up to `borrowers`. Only the first arena counts.
    pub fn share(&self, arena: Arena, borrowers: usize) {
        let mut stock = self.stock();
        stock.borrowers = borrowers;
        stock.arena.get_or_insert(arena);
        stock.blank.extend((0..64).map_while(|_| blank_header().ok()));
    }

    /// `size` bytes to fill.
    pub fn draft(self: &Arc<Self>, size: usize, place: Place, need: Need) -> Result<Draft> {
        let block = self.take(size, place, need)?;
        let start = block.start();
        // SAFETY: the block has at least this many bytes, and this is the only view of it.
        Ok(Draft(unsafe { Piece::new(block, start, size) }))
    }

    /// `size` bytes of shared memory that the caller and its borrowers will write, if there are any.
    pub fn shared_region(self: &Arc<Self>, size: usize) -> Option<Region> {
        let block = self.find_anywhere(size, Place::Shared, Need::Essential)?;
        Some(Region { start: NonNull::new(block.start())?, len: size, block: Some(block) })
    }

    /// Drops `region`, and frees its block at once if nothing else uses it.
    pub fn discard(&self, region: Region) {
        let base = region.block.as_ref().map(|block| block.header().base);
        drop(region);
        self.free_idle(&mut self.stock(), 0, |header| Some(header.base) == base);
    }

    /// The bytes in all blocks now, in use or idle, and the most there have been.
    pub fn memory(&self) -> (usize, usize) {
        (self.held.load(Relaxed), self.peak.load(Relaxed))
    }

    /// Refuses new work while essential blocks have eaten into the headroom.
    #[inline(always)]
    pub fn check_headroom(&self) -> Result<()> {
        if self.tight.load(Relaxed) { self.recheck_headroom() } else { Ok(()) }
    }

    /// Frees the blocks that have been idle since before the last call.
    pub fn trim(&self) {
        self.squeezed.store(false, Relaxed);
        let mut stock = self.stock();
        stock.arena.iter_mut().for_each(Arena::trim);
        if self.idle.load(Relaxed) > KEPT {
            let epoch = stock.epoch;
            self.free_idle(&mut stock, KEPT, |header| header.used != epoch);
            stock.epoch = epoch.wrapping_add(1);
        }
    }

    pub(super) fn take(self: &Arc<Self>, size: usize, place: Place, need: Need) -> Result<Block> {
        self.find_anywhere(size, place, need).ok_or_else(|| no_memory(size))
    }

    fn find_anywhere(self: &Arc<Self>, size: usize, place: Place, need: Need) -> Option<Block> {
        if size > LARGEST {
            return None;
        }
        let mut stock = self.stock();
        let mut header = None;
        if place != Place::Private && stock.arena.is_some() {
            header = self.find(&mut stock, true, size + SHARED_PREFIX, need);
            // Idle blocks of other sizes may fill the arena. Looking is too slow to do every time.
            if header.is_none() && !self.squeezed.swap(true, Relaxed) {
                self.free_idle(&mut stock, 0, |header| {
                    matches!(header.origin, Provenance::Shared(_))
                });
                header = self.find(&mut stock, true, size + SHARED_PREFIX, need);
            }
        }
        if header.is_none() && place != Place::Shared {
            header = self.find(&mut stock, false, size, need).or_else(|| {
                self.free_idle(&mut stock, 0, |_| true);
                self.find(&mut stock, false, size, need)
            });
        }
        header.map(|header| Block::new(header, self))
    }

    /// A reference to a peer's block, which is returned on its `counter`, and the start of its lease.
    pub(super) fn borrow(
        self: &Arc<Self>,
        locator: Locator,
        counter: usize,
    ) -> Result<(Block, NonNull<u8>)> {
        let mut stock = self.stock();
        let mut header = stock.blank.pop().map_or_else(blank_header, Ok)?;
        let arena = stock.arena.as_mut().ok_or_else(|| error!(Internal, "no memory is shared"))?;
        let (lease, mapping) = arena.visit(locator)?;
        // SAFETY: the lender has named one of the counters that its lease starts with.
        header.base = unsafe { lease.add(counter * CACHE_LINE) };
        header.origin = Provenance::Borrowed(mapping);
        Ok((Block::new(header, self), lease))
    }

    pub(super) fn give_back(&self, mut header: Box<Header>) {
        let mut stock = self.stock();
        if let Provenance::Borrowed(_) = header.origin {
            // SAFETY: the base is a counter, which the origin keeps mapped.
            unsafe { header.base.cast::<AtomicU32>().as_ref() }.give_back();
            header.origin = Provenance::Private;
            if stock.blank.len() < 4096 && stock.blank.try_reserve(1).is_ok() {
                stock.blank.push(header);
            }
            return;
        }
        header.used = stock.epoch;
        self.change_idle(|idle| idle + header.size);
        let shared = matches!(header.origin, Provenance::Shared(_));
        let (shelf, _) = stock.shelf(shared, header.size);
        // The counter is not read here: a block just lent is never back yet.
        if shared { shelf.lent.push_back(header) } else { shelf.free.push(header) }
    }

    fn find(
        &self,
        stock: &mut Stock,
        shared: bool,
        size: usize,
        need: Need,
    ) -> Option<Box<Header>> {
        let (shelf, size) = stock.shelf(shared, size);
        if let Some(header) = shelf.take() {
            self.change_idle(|idle| idle - size);
            return Some(header);
        }
        // A second block of one size means that they take turns. How many that needs depends on
        // how far a peer lags, and finding out one at a time would allocate in steady steps.
        let spares = if shelf.blocks == 1 && size <= LARGEST_SPARE { 2 } else { 0 };
        let header = self.make(stock, shared, size, need)?;
        for _ in 0..spares {
            let Some(mut spare) = self.make(stock, shared, size, Need::Refusable) else { break };
            spare.used = stock.epoch;
            self.change_idle(|idle| idle + size);
            stock.shelf(shared, size).0.free.push(spare);
        }
        Some(header)
    }

    fn make(
        &self,
        stock: &mut Stock,
        shared: bool,
        size: usize,
        need: Need,
    ) -> Option<Box<Header>> {
        if need == Need::Refusable && crate::memory::is_short() {
            return None;
        }
        let (shelf, _) = stock.shelf(shared, size);
        shelf.free.try_reserve(shelf.blocks + 1 - shelf.free.len()).ok()?;
        shelf.lent.try_reserve(usize::from(shared) * (shelf.blocks + 1 - shelf.lent.len())).ok()?;
        let mut header = blank_header().ok()?;
        if shared {
            let borrowers = if size < WIDELY_LENT { 1 } else { stock.borrowers.max(1) };
            let last = borrowers.div_ceil(BORROWERS).min(MOST_COUNTERS) - 1;
            let (lead, extra) = if size < SHIFTED {
                (last * CACHE_LINE, last * CACHE_LINE)
            } else {
                (ALIASING / 2, ALIASING)
            };
            let lease = stock.arena.as_mut()?.allocate(size + extra)?;
            // SAFETY: the lease is ours alone, and starts with the counters of returned loans.
            let base = unsafe {
                lease.address().write_bytes(0, (last + 1) * CACHE_LINE);
                lease.address().add(lead)
            };
            *header = Header::new(base, size, Provenance::Shared(lease));
            header.loans.last_counter = last as u8;
        } else {
            *header = Header::new(self.allocate(stock, size, need)?, size, Provenance::Private);
        }
        stock.shelf(shared, size).0.blocks += 1;
        self.peak.fetch_max(self.held.fetch_add(size, Relaxed) + size, Relaxed);
        Some(header)
    }

    fn allocate(&self, stock: &mut Stock, size: usize, need: Need) -> Option<NonNull<u8>> {
        stock.unchecked += size;
        if stock.unchecked >= UNCHECKED {
            if memory::has_room(size + HEADROOM) {
                stock.unchecked = 0;
            } else {
                // The last of the headroom is for MPI, and for the few small blocks that let a
                // collective call tell all ranks of the failure.
                let overdrawn = (stock.unchecked - size).saturating_sub(UNCHECKED);
                stock.unchecked = UNCHECKED + overdrawn;
                if need == Need::Refusable {
                    return None;
                }
                if !memory::has_room(size + HEADROOM / 4) {
                    let fits = size <= OVERDRAFT / 16 && overdrawn + size <= OVERDRAFT;
                    stock.unchecked += fits.then_some(size)?;
                }
                self.tight.store(true, Relaxed);
            }
        }
        // SAFETY: the front lies within the memory.
        memory::allocate(front(size) + size).map(|memory| unsafe { memory.add(front(size)) })
    }

    #[cold]
    fn recheck_headroom(&self) -> Result<()> {
        self.free_idle(&mut self.stock(), 0, |_| true);
        let tight = !memory::has_room(HEADROOM);
        self.tight.store(tight, Relaxed);
        if tight { Err(no_memory(HEADROOM)) } else { Ok(()) }
    }

    /// Frees idle blocks that are `stale`, large ones first, until at most `kept` bytes are idle.
    fn free_idle(&self, stock: &mut Stock, kept: usize, stale: impl Fn(&Header) -> bool) {
        let Stock { private, shared, arena, .. } = stock;
        let mut keep = |header: &Header| {
            if self.idle.load(Relaxed) <= kept || !stale(header) || !header.is_home() {
                return true;
            }
            self.change_idle(|idle| idle - header.size);
            self.held.fetch_sub(header.size, Relaxed);
            match (&header.origin, &mut *arena) {
                // SAFETY: an idle block has no reference, and its loans are back.
                (Provenance::Shared(lease), Some(arena)) => unsafe { arena.free(lease) },
                // SAFETY: a private block came from `allocate`, and an idle one has no reference.
                _ => unsafe { free_private(header) },
            }
            false
        };
        for shelf in private.iter_mut().rev().chain(shared.iter_mut().rev()) {
            let before = shelf.free.len() + shelf.lent.len();
            shelf.free.retain(|header| keep(header));
            shelf.lent.retain(|header| keep(header));
            shelf.blocks -= before - shelf.free.len() - shelf.lent.len();
        }
    }

    /// Called under the lock, so it needs no locked instruction of its own.
    fn change_idle(&self, change: impl FnOnce(usize) -> usize) {
        self.idle.store(change(self.idle.load(Relaxed)), Relaxed);
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Pool {
    /// Shared blocks are left as they are: a peer may still read them, and they go with the file.
    fn drop(&mut self) {
        for header in self.stock().private.iter().flat_map(|shelf| &shelf.free) {
            // SAFETY: a private block came from `allocate`, and an idle one has no reference.
            unsafe { free_private(header) };
        }
    }
}

/// # Safety
/// The block came from `Pool::allocate`, and nothing uses it any more.
unsafe fn free_private(header: &Header) {
    let front = front(header.size);
    // SAFETY: the caller's promise.
    unsafe { memory::free(header.base.sub(front), front + header.size) }
}

fn blank_header() -> Result<Box<Header>> {
    // What has been accepted is delivered out of the reserve, while that lasts.
    if crate::memory::is_half_spent() {
        return Err(Error::no_memory());
    }
    Ok(Box::new(Header::new(NonNull::dangling(), 0, Provenance::Private)))
}

#[cold]
fn no_memory(size: usize) -> Error {
    error!(Limit, "there is no memory for {size} more bytes")
}

#[cfg(test)]
mod tests {
    use super::class;

    #[test]
    fn a_class_fits_its_size_wastes_a_quarter_at_most_and_maps_to_itself() {
        for size in (1..100_000).chain([(1 << 32) + 1, 1 << 47]) {
            let (index, rounded) = class(size, 64);
            assert!(rounded >= size && rounded <= size + size / 4 + 80, "{size} -> {rounded}");
            assert_eq!(class(rounded, 64), (index, rounded));
            assert_eq!(class(rounded + 1, 64).0, index + 1);
        }
    }
}
