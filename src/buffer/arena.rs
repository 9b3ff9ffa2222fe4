//! The allocator of shared memory: one rank's share of its node's file, and its view of the others'.
//!
//! A rank claims *extents* of the file as it needs them, and cuts *leases* from those. An extent is
//! what gets mapped: by its owner while it holds a lease, and by a peer while that reads one. So
//! address space, and with it the memory of a host that locks all its pages, follows the traffic.
//! Only the pages under a lease are backed.

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::gaps::Gaps;
use crate::error::{Result, error};
use crate::sys::cpu::APART;
use crate::sys::memory::page_size;
use crate::sys::shared::{Mapping, SharedFile};

/// Extents are multiples of this.
fn unit() -> usize {
    page_size().max(64 << 10)
}

/// A peer's extent stays mapped for so many trims after its last use: a large one, and a small one.
const VISIT_TRIMS: [u32; 2] = [2, 64];
const SMALL_EXTENT: usize = 256 << 10;

/// A node's file. Every rank maps its *front*, and the extents lie behind that.
pub struct NodeFile {
    file: Arc<SharedFile>,
    front: Mapping,
}

impl NodeFile {
    /// The bytes at the start of the front that are the file's own.
    pub const PREFIX: usize = APART;

    /// All ranks give the same `front`, and each backs its `own` part of it and the first `common`
    /// bytes. A rank may touch the other parts once their owners have been here.
    pub fn new(
        file: Arc<SharedFile>,
        front: usize,
        common: usize,
        own: std::ops::Range<usize>,
    ) -> io::Result<Self> {
        file.reserve(0..common.max(Self::PREFIX))?;
        file.reserve(own)?;
        Ok(Self { front: file.map(0..front.max(Self::PREFIX))?, file })
    }

    #[inline(always)]
    pub fn front(&self) -> &Mapping {
        &self.front
    }

    /// The start of `size` bytes that no rank has had yet.
    fn claim(&self, size: usize) -> usize {
        // SAFETY: the front starts with this word, which is backed and only accessed atomically.
        let claimed: &AtomicUsize = unsafe { self.front.base().cast().as_ref() };
        self.front.size().next_multiple_of(unit()) + claimed.fetch_add(size, Relaxed)
    }
}

/// Where a lease lies, in words that mean the same in every process of the node. The first is never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Locator(pub [u64; 2]);

impl Locator {
    /// The extent's start and size in units, the lease's offset in it, and the extent's edition.
    fn fields(self) -> [u32; 4] {
        bytemuck::cast(self.0)
    }
}

/// Backed shared memory, aligned to `APART`, until it is freed or its arena is dropped.
pub struct Lease {
    address: NonNull<u8>,
    size: usize,
    locator: Locator,
}

// SAFETY: a lease only hands out its address; those who use that answer for their accesses.
unsafe impl Send for Lease {}
// SAFETY: as for `Send`.
unsafe impl Sync for Lease {}

impl Lease {
    #[inline(always)]
    pub fn address(&self) -> NonNull<u8> {
        self.address
    }

    #[inline(always)]
    pub fn locator(&self) -> Locator {
        self.locator
    }
}

struct ArenaExtent {
    start: usize,
    mapping: Mapping,
    gaps: Gaps,
    /// Leases of very different sizes are kept apart, so that a small one pins no large extent.
    tier: u32,
    /// It rises when pages go back to the system. A peer may have given MPI the old ones, and its
    /// cache of registered memory learns that they are gone only if that peer unmaps them.
    edition: u32,
}

/// A peer's extent.
struct Visit {
    mapping: Arc<Mapping>,
    edition: u32,
    unused_trims: u32,
}

pub struct Arena {
    file: Arc<NodeFile>,
    /// How much more may be leased.
    allowance: usize,
    extents: Vec<ArenaExtent>,
    /// The parts of the file that earlier extents had.
    vacant: Gaps,
    editions: u32,
    visits: FxHashMap<u32, Visit>,
}

impl Arena {
    /// An arena that leases at most `limit` bytes at a time.
    pub fn new(file: &Arc<NodeFile>, limit: usize) -> Self {
        let (extents, vacant, editions, visits) = Default::default();
        Self { file: Arc::clone(file), allowance: limit, extents, vacant, editions, visits }
    }

    /// `size` bytes with any contents, unless shared memory has run out.
    pub fn allocate(&mut self, size: usize) -> Option<Lease> {
        let size = size.max(1).checked_next_multiple_of(APART)?;
        let left = self.allowance.checked_sub(size)?;
        let tier = ((size - 1) >> 10).max(1).ilog2() / 4;
        let cut = |extent: &mut ArenaExtent| {
            let offset = (extent.tier == tier).then(|| extent.gaps.take(size))??;
            let (units, apart) = (|bytes| (bytes / unit()) as u32, (offset / APART) as u32);
            let fields = [units(extent.start), units(extent.mapping.size()), apart, extent.edition];
            // SAFETY: the gap lies in the mapping.
            let address = unsafe { extent.mapping.base().add(offset) };
            Some((
                Lease { address, size, locator: Locator(bytemuck::cast(fields)) },
                extent.start + offset,
            ))
        };
        let (lease, start) = match self.extents.iter_mut().find_map(cut) {
            Some(found) => found,
            None => cut(self.grow(size, tier)?)?,
        };
        self.allowance = left;
        if self.file.file.reserve(start..start + size).is_err() {
            // SAFETY: nobody has seen the lease.
            unsafe { self.free(&lease) };
            return None;
        }
        Some(lease)
    }

    /// Extents grow with their tier, so that any amount of traffic takes few mappings.
    fn grow(&mut self, size: usize, tier: u32) -> Option<&mut ArenaExtent> {
        self.extents.try_reserve(1).ok()?;
        let alike = self.extents.iter().filter(|extent| extent.tier == tier);
        let share = alike.map(|extent| extent.mapping.size() / 8).sum::<usize>().min(1 << 30);
        let size =
            size.max(share).checked_next_multiple_of(unit()).filter(|&size| size < 1 << 47)?;
        let start = self.vacant.take(size).unwrap_or_else(|| self.file.claim(size));
        let has_locator = u32::try_from((start + size) / unit()).is_ok();
        let Some(Ok(mapping)) = has_locator.then(|| self.file.file.map(start..start + size)) else {
            self.vacant.give(start..start + size);
            return None;
        };
        let mut gaps = Gaps::default();
        gaps.give(0..size);
        self.editions = self.editions.wrapping_add(1);
        self.extents.push(ArenaExtent { start, mapping, gaps, tier, edition: self.editions });
        self.extents.last_mut()
    }

    /// # Safety
    /// The lease is this arena's and not yet freed, and no process uses its memory any more.
    pub unsafe fn free(&mut self, lease: &Lease) {
        let [start, _, offset, _] = lease.locator.fields().map(|field| field as usize);
        let holds = |extent: &ArenaExtent| extent.start == start * unit();
        let Some(place) = self.extents.iter().position(holds) else { return };
        let (extent, page) = (&mut self.extents[place], page_size());
        let freed = offset * APART..offset * APART + lease.size;
        let gap = extent.gaps.give(freed.clone());
        self.allowance += lease.size;
        let is_last = gap.len() == extent.mapping.size();
        // Under `mlockall` even the pages that were never leased are backed.
        let near = if is_last { gap.clone() } else { freed };
        let pages = gap.start.next_multiple_of(page).max(near.start / page * page)
            ..(gap.end / page * page).min(near.end.next_multiple_of(page));
        if !pages.is_empty() {
            // SAFETY: the pages lie in a gap.
            unsafe { extent.mapping.release(pages) };
            self.editions = self.editions.wrapping_add(1);
            extent.edition = self.editions;
        }
        if is_last {
            let ArenaExtent { start, mapping, .. } = self.extents.remove(place);
            self.vacant.give(start..start + mapping.size());
        }
    }

    /// The address of a lease that a peer holds, and what keeps it mapped. After a failure it may be
    /// tried again.
    #[inline]
    pub fn visit(&mut self, locator: Locator) -> Result<(NonNull<u8>, Arc<Mapping>)> {
        let [start, _, offset, edition] = locator.fields();
        let mapping = match self.visits.get_mut(&start) {
            Some(visit) if visit.edition.wrapping_sub(edition).cast_signed() >= 0 => {
                visit.unused_trims = 0;
                Arc::clone(&visit.mapping)
            }
            _ => self.map_anew(locator)?,
        };
        assert!(offset as usize * APART < mapping.size());
        // SAFETY: the offset lies in the mapping.
        Ok((unsafe { mapping.base().add(offset as usize * APART) }, mapping))
    }

    /// `visit`, for memory that MPI is never given. Any mapping of its extent will do for that.
    pub fn visit_for_good(&mut self, locator: Locator) -> Result<(NonNull<u8>, Arc<Mapping>)> {
        let [start, size, offset, edition] = locator.fields();
        let mapped =
            self.visits.get(&start).filter(|it| it.mapping.size() == size as usize * unit());
        match mapped.map(|visit| visit.edition) {
            Some(known) => self.visit(Locator(bytemuck::cast([start, size, offset, known]))),
            None => {
                self.visits.remove(&start);
                self.visit(Locator(bytemuck::cast([start, size, offset, edition])))
            }
        }
    }

    #[cold]
    fn map_anew(&mut self, locator: Locator) -> Result<Arc<Mapping>> {
        let [key, size, _, edition] = locator.fields();
        let (start, size) = (key as usize * unit(), size as usize * unit());
        self.visits.remove(&key);
        let mapped = self.file.file.map(start..start + size).or_else(|_| {
            self.visits.retain(|_, visit| Arc::strong_count(&visit.mapping) > 1);
            self.file.file.map(start..start + size)
        });
        let mapping = Arc::new(mapped.map_err(|why| {
            error!(Limit, "there is no memory to map {size} bytes that a peer shares: {why}")
        })?);
        if self.visits.try_reserve(1).is_ok() {
            self.visits
                .insert(key, Visit { mapping: Arc::clone(&mapping), edition, unused_trims: 0 });
        }
        Ok(mapping)
    }

    /// Unmaps the peers' extents that have not been read for a while.
    pub fn trim(&mut self) {
        self.visits.retain(|_, visit| {
            visit.unused_trims += u32::from(Arc::strong_count(&visit.mapping) == 1);
            visit.unused_trims <= VISIT_TRIMS[usize::from(visit.mapping.size() <= SMALL_EXTENT)]
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner_and_peer(limit: usize) -> [Arena; 2] {
        let made = SharedFile::create().unwrap();
        let opened = SharedFile::open(made.key()).unwrap();
        [made, opened].map(|file| {
            Arena::new(&Arc::new(NodeFile::new(file.into(), 0, 0, 0..0).unwrap()), limit)
        })
    }

    fn mapped(arena: &Arena) -> usize {
        let visited = arena.visits.values().map(|visit| visit.mapping.size());
        visited.chain(arena.extents.iter().map(|extent| extent.mapping.size())).sum()
    }

    #[test]
    fn a_peer_reads_what_the_owner_wrote_and_address_space_shrinks_after_a_burst() {
        let [mut owner, mut peer] = owner_and_peer(8 << 20);
        let (mut random, mut leases) = (fastrand::Rng::with_seed(1), Vec::new());
        let small = owner.allocate(1).unwrap();
        for mark in (0..=u8::MAX).cycle().take(3000) {
            let size = 1 + (random.usize(..1 << 20) >> random.u32(..14));
            if let Some(lease) = owner.allocate(size) {
                // SAFETY: the lease is backed, and this long.
                unsafe {
                    [0, size - 1]
                        .into_iter()
                        .for_each(|place| lease.address().add(place).write(mark))
                };
                leases.push((lease, size, mark));
            }
            assert!(mapped(&owner) < 16 << 20);
            while leases.len() > 100 + 200 * usize::from(mark < 200) || owner.allowance < 1 << 20 {
                let (lease, size, mark) = leases.swap_remove(random.usize(..leases.len()));
                let (seen, _mapping) = peer.visit(lease.locator()).unwrap();
                // SAFETY: the lease is held until here, and not used afterwards.
                unsafe {
                    assert_eq!([seen.read(), seen.add(size - 1).read()], [mark; 2]);
                    owner.free(&lease);
                }
            }
        }
        // SAFETY: nothing uses them.
        leases.iter().for_each(|(lease, ..)| unsafe { owner.free(lease) });
        (0..100).for_each(|_| peer.trim());
        assert_eq!((mapped(&owner), mapped(&peer)), (unit(), 0));
        assert_eq!(owner.allowance, (8 << 20) - small.size);
    }

    #[test]
    fn a_peer_maps_an_extent_anew_once_its_owner_has_released_pages_of_it() {
        let [mut owner, mut peer] = owner_and_peer(usize::MAX);
        let [kept, freed] = [(); 2].map(|()| owner.allocate(page_size()).unwrap());
        let (_, before) = peer.visit(freed.locator()).unwrap();
        assert!(Arc::ptr_eq(&before, &peer.visit(freed.locator()).unwrap().1));
        // SAFETY: nothing uses it.
        unsafe { owner.free(&freed) };
        let again = owner.allocate(page_size()).unwrap();
        assert!(!Arc::ptr_eq(&before, &peer.visit(again.locator()).unwrap().1));
        assert!(peer.visit(kept.locator()).is_ok());
    }
}
