//! A channel's two slots of packed data and flags.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::floorplan::{BoardHeader, Floorplan};
use super::heap::Heap;
use super::stores::{StoreTrial, Stores};
use super::{ChannelLabel, Geometry, Signals, atomic};
use crate::buffer::{Lease, Locator};
use crate::error::{Result, error};
use crate::mpi::datatype::HostBuffer;
use crate::sys::cpu::{self, APART, CACHE_LINE};
use crate::sys::shared::Mapping;
use crate::sys::uncached;

/// How many bytes of a slot are fetched ahead of the partition in hand.
pub(super) const AHEAD: usize = 1024;

/// A smaller partition cannot repay the fence that follows uncached stores.
const UNCACHED_BYTES: usize = 2 << 10;

/// Whose memory a board is.
enum Home {
    Private { block: NonNull<u8>, layout: Layout },
    Own { heap: Arc<Heap>, lease: Option<Lease> },
    Peer { _mapping: Arc<Mapping> },
}

/// Where the parts of one slot start.
#[derive(Clone, Copy)]
pub(super) struct BoardSlot {
    pub flags: *mut u8,
    pub bells: *mut u8,
    pub data: *mut u8,
}

/// The flag protocol, not this type, keeps two parties from using one piece at the same time.
pub struct Board {
    header: NonNull<BoardHeader>,
    geometry: Geometry,
    pieces: usize,
    bell_count: usize,
    pub(super) slots: [BoardSlot; 2],
    /// The latest round whose first lines the sender has asked for.
    fetched: AtomicU64,
    trial: StoreTrial,
    /// Whether the trial runs. Otherwise all stores are ordinary.
    has_trial: bool,
    home: Home,
}

// SAFETY: the words are atomic, and the flags order every access to the data.
unsafe impl Send for Board {}
// SAFETY: as for `Send`.
unsafe impl Sync for Board {}

impl Board {
    /// A board that only this process sees.
    pub fn private(geometry: Geometry) -> Result<Self> {
        let size = Floorplan::new(&geometry).size();
        // With a stricter alignment the allocator would write the zeros, and so touch every page.
        let found = Layout::from_size_align(size + APART, 1).ok().and_then(|layout| {
            // SAFETY: the size is not 0.
            Some((NonNull::new(unsafe { System.alloc_zeroed(layout) })?, layout))
        });
        let (block, layout) = found.ok_or_else(|| {
            error!(Limit, "there is no memory for two copies of the buffer ({size} bytes in all)")
        })?;
        // SAFETY: the block has `APART` bytes to spare, and lives as long as the home.
        Ok(unsafe {
            let start = block.add(block.addr().get().wrapping_neg() % APART);
            Self::at(start, geometry, Home::Private { block, layout })
        })
    }

    /// A board in `heap`, and where a peer finds it, if the heap has room.
    pub(super) fn shared(heap: &Arc<Heap>, label: ChannelLabel) -> Option<(Self, Locator)> {
        let plan = Floorplan::new(&label.geometry);
        let lease = heap.lease(plan.size(), plan.slot(0))?;
        let (start, locator) = (lease.address(), lease.locator());
        let home = Home::Own { heap: heap.clone(), lease: Some(lease) };
        // SAFETY: the lease is large enough and backed by memory, and nobody else knows of it yet.
        let board = unsafe {
            let board = Self::at(start, label.geometry, home);
            board.slots.iter().for_each(|slot| slot.flags.write_bytes(0, plan.data));
            board
        };
        for (word, value) in board.header().label.iter().zip(label.to_words()) {
            word.store(value, Ordering::Relaxed);
        }
        Some((board, locator))
    }

    /// The receiver's view of a board.
    ///
    /// # Safety
    /// A peer has offered this rank a board at `start`, in `mapping`, and this is its only view.
    pub(super) unsafe fn visit(
        start: NonNull<u8>,
        mapping: Arc<Mapping>,
    ) -> Result<(Self, ChannelLabel)> {
        // SAFETY: the peer backed and wrote the header before it offered the board.
        let words = unsafe { start.cast::<BoardHeader>().as_ref() }.label.each_ref();
        let room = mapping.size() - (start.addr().get() - mapping.base().addr().get());
        let label = ChannelLabel::from_words(words.map(|word| word.load(Ordering::Relaxed)))
            .filter(|label| Floorplan::new(&label.geometry).size() <= room)
            .ok_or_else(|| error!(Internal, "a channel's shared memory has been overwritten"))?;
        // SAFETY: the whole board lies in the mapping, which the home keeps.
        Ok((unsafe { Self::at(start, label.geometry, Home::Peer { _mapping: mapping }) }, label))
    }

    /// # Safety
    /// `home` keeps as many bytes at `start` valid as the geometry's floorplan has.
    unsafe fn at(start: NonNull<u8>, geometry: Geometry, home: Home) -> Self {
        let plan = Floorplan::new(&geometry);
        let slots = [0, 1].map(|index| {
            let flags = start.as_ptr().wrapping_add(plan.slot(index));
            let [bells, data] = [plan.bells, plan.data].map(|offset| flags.wrapping_add(offset));
            BoardSlot { flags, bells, data }
        });
        let (pieces, bell_count) = (geometry.pieces(), plan.bell_count);
        let has_trial = uncached::EXIST
            && geometry.partition_bytes() >= UNCACHED_BYTES
            && matches!(home, Home::Own { .. });
        let (header, trial) = (start.cast(), StoreTrial::default());
        Self {
            header,
            geometry,
            pieces,
            bell_count,
            slots,
            fetched: 0.into(),
            trial,
            has_trial,
            home,
        }
    }

    #[inline(always)]
    fn header(&self) -> &BoardHeader {
        // SAFETY: the home keeps it valid, and it has only atomics.
        unsafe { self.header.as_ref() }
    }

    #[inline(always)]
    fn slot_of(&self, round: u64) -> &BoardSlot {
        &self.slots[(round % 2) as usize]
    }

    #[inline(always)]
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    pub(super) fn has_bells(&self) -> bool {
        self.bell_count > 0
    }

    #[inline(always)]
    pub fn signals(&self, round: u64) -> Signals<'_> {
        let (header, slot) = (self.header(), self.slot_of(round));
        // SAFETY: the flags and bells lie in the board, and are used only as atomics. `atomic` names
        // std's types, except under loom, whose tests make no board.
        unsafe {
            let word = |word| &*ptr::from_ref::<AtomicU64>(word).cast::<atomic::AtomicU64>();
            Signals {
                round,
                flags: std::slice::from_raw_parts(slot.flags.cast(), self.pieces),
                bells: std::slice::from_raw_parts(slot.bells.cast(), self.bell_count),
                taken: word(&header.taken),
                verdict: word(&header.verdict),
                end: word(&header.end),
            }
        }
    }

    /// Where the round's data starts, which is 8-byte aligned.
    #[inline(always)]
    pub fn slot(&self, round: u64) -> *mut u8 {
        self.slot_of(round).data
    }

    /// The bytes of `pieces` in `buffer`, and where they start in the round's slot.
    #[inline(always)]
    fn place(
        &self,
        round: u64,
        pieces: Range<usize>,
        buffer: &HostBuffer,
    ) -> (Range<usize>, *mut u8) {
        let bytes = self.geometry.bytes_of(pieces);
        assert!(bytes.start <= bytes.end && bytes.end <= buffer.size());
        let place = self.slot(round).wrapping_add(bytes.start);
        (bytes, place)
    }

    /// Copies `pieces` in from the sender's buffer.
    #[inline(always)]
    pub fn fill(&self, round: u64, pieces: Range<usize>, from: &HostBuffer) {
        let (bytes, place) = self.place(round, pieces, from);
        // SAFETY: the bytes lie in both the buffer and the slot, and the trial fences.
        self.trial.fill(|stores| unsafe {
            match stores {
                Stores::Cached => from.pack(bytes, place),
                Stores::Uncached => from.pack_uncached(bytes, place),
            }
        });
    }

    /// Has `pack` write the whole round, with the stores that it is told to use.
    #[inline(always)]
    pub fn fill_with(&self, round: u64, pack: impl FnOnce(*mut u8, Stores)) {
        self.trial.fill(|stores| pack(self.slot(round), stores));
    }

    /// Copies `pieces` out to the receiver's buffer.
    #[inline(always)]
    pub fn empty(&self, round: u64, pieces: Range<usize>, to: &HostBuffer) {
        let (bytes, place) = self.place(round, pieces, to);
        // SAFETY: as in `fill`.
        unsafe { to.unpack(bytes, place) };
    }

    /// Starts a round at the sender.
    #[inline]
    pub fn prepare(&self, round: u64) {
        if self.has_trial {
            self.trial.start(round);
        }
        self.fetch_to_fill(round);
    }

    /// Asks, once, for the first lines that `round` will write, which the receiver's cache has. The
    /// receiver has taken the slot's last round.
    #[inline]
    pub fn fetch_to_fill(&self, round: u64) {
        if self.fetched.load(Ordering::Relaxed) == round || self.trial.stores() == Stores::Uncached
        {
            return;
        }
        self.fetched.store(round, Ordering::Relaxed);
        let slot = self.slot_of(round);
        if self.has_bells() {
            cpu::prefetch_to_write(slot.flags);
        }
        for offset in (0..self.geometry.total().min(AHEAD)).step_by(CACHE_LINE) {
            cpu::prefetch_to_write(slot.data.wrapping_add(offset));
        }
    }

    /// Asks for the first lines of a whole round, all at once, which a strided loop would not.
    #[inline]
    pub fn fetch_to_read(&self, round: u64) {
        cpu::prefetch_all(self.slot(round), self.geometry.total());
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        match &mut self.home {
            // SAFETY: this is the block that `private` allocated, and this is its last use.
            Home::Private { block, layout } => unsafe { System.dealloc(block.as_ptr(), *layout) },
            // SAFETY: the lease is that heap's, and only this board used it.
            Home::Own { heap, lease } => lease.take().map_or((), |it| unsafe { heap.retire(it) }),
            // Release: every read comes before the sender's next use of the memory.
            Home::Peer { .. } => self.header().left.store(1, Ordering::Release),
        }
    }
}
