//! A channel's two slots of packed data and flags.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::heap::{Heap, Lease};
use super::signals::BELL_SPAN;
use super::{Geometry, Signals, atomic};
use crate::error::{Result, error};
use crate::mpi::datatype::HostBuffer;
use crate::sys::cpu;
use crate::sys::segment::Segment;

/// Processors fetch cache lines in pairs, so words with different writers keep this far apart.
pub(super) const APART: usize = 128;
pub(super) const LINE: usize = 64;
/// How many bytes of a slot are fetched ahead of the partition in hand.
pub(super) const AHEAD: usize = 1024;

/// What a receiver needs to know about a sender's channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    /// How many channels the sender made to this receiver before it.
    pub serial: u64,
    pub scope: u64,
    pub tag: u32,
    pub geometry: Geometry,
}

impl Label {
    pub fn to_words(self) -> [u64; 6] {
        let cut = self.geometry;
        let [count, each, total] = [cut.partitions(), cut.partition_bytes(), cut.total()];
        [self.serial, self.scope, self.tag.into(), count as u64, each as u64, total as u64]
    }

    /// `None` if no channel has such a label.
    pub fn from_words([serial, scope, tag, count, each, total]: [u64; 6]) -> Option<Self> {
        let room = count.checked_mul(each).filter(|&room| room <= 1 << 48)?;
        let geometry = Geometry::new(count as usize, each as usize, total as usize);
        let is_sound = (1..1 << 31).contains(&count) && total <= room;
        is_sound.then_some(Self { serial, scope, tag: tag.try_into().ok()?, geometry })
    }
}

/// The start of a board. Zeros are a valid one.
#[repr(C, align(128))]
pub(super) struct Header {
    /// The board that was offered to the same receiver before this one.
    pub previous: AtomicU64,
    pub label: [AtomicU64; 6],
    end: AtomicU64,
    pub receiver: ReceiverWords,
}

#[repr(C, align(128))]
pub(super) struct ReceiverWords {
    taken: AtomicU64,
    verdict: AtomicU64,
    /// Set when the receiver has touched the board for the last time.
    pub left: AtomicU64,
}

/// Whose memory a board is.
enum Home {
    Private { block: NonNull<u8>, layout: Layout },
    Own { heap: Arc<Heap>, lease: Lease },
    Peer { _mapping: Arc<Segment> },
}

/// The flag protocol, not this type, keeps two parties from using one piece at the same time.
pub struct Board {
    header: NonNull<Header>,
    geometry: Geometry,
    pieces: usize,
    bell_count: usize,
    /// Each slot's first flag, bell and byte of data.
    flags: [*mut u8; 2],
    bells: [*mut u8; 2],
    data: [*mut u8; 2],
    home: Home,
}

// SAFETY: the words are atomic, and the flags order every access to the data.
unsafe impl Send for Board {}
// SAFETY: as for `Send`.
unsafe impl Sync for Board {}

/// Only small pieces come quickly enough to need bells. Large ones are better copied at once.
fn bells_for(geometry: &Geometry) -> usize {
    let pieces = geometry.pieces();
    let is_brief = pieces < 4 || pieces + geometry.total() <= LINE && pieces < 8;
    if geometry.partition_bytes() > 512 || is_brief { 0 } else { pieces.div_ceil(BELL_SPAN) }
}

/// Where a slot's data starts, and the slot's size. Any bells have the lines before the data.
fn slot_of(geometry: &Geometry) -> (usize, usize) {
    let flags = match bells_for(geometry) {
        0 => geometry.pieces().next_multiple_of(8),
        bells => geometry.pieces().next_multiple_of(APART) + bells.next_multiple_of(APART),
    };
    // A tiny round crosses between cores as one cache line.
    let data = if flags + geometry.total() <= LINE { flags } else { flags.next_multiple_of(LINE) };
    (data, (data + geometry.total()).next_multiple_of(APART))
}

fn size_for(geometry: &Geometry) -> usize {
    size_of::<Header>() + 2 * slot_of(geometry).1
}

impl Board {
    /// A board that only this process sees.
    pub fn private(geometry: Geometry) -> Result<Self> {
        let size = size_for(&geometry);
        // With a stricter alignment the allocator would write the zeros, and so touch every page.
        let found = Layout::from_size_align(size + APART, 1).ok().and_then(|layout| {
            // SAFETY: the size is not 0.
            Some((NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout))
        });
        let (block, layout) = found.ok_or_else(|| {
            error!(Limit, "there is no memory for two copies of the buffer ({size} bytes in all)")
        })?;
        // SAFETY: the block has `APART` bytes to spare, and lives as long as the home.
        Ok(unsafe {
            let start = block.add(block.addr().get().wrapping_neg() % APART);
            Self::at(start.cast(), geometry, Home::Private { block, layout })
        })
    }

    /// A board in `heap`, and its place there, if the heap has room.
    pub(super) fn shared(heap: &Arc<Heap>, label: Label) -> Option<(Self, u64)> {
        let lease = heap.lease(size_for(&label.geometry))?;
        let (header, place) = (lease.header(), lease.place());
        // SAFETY: the lease is large enough and backed by memory, and nobody else knows of it yet.
        let board = unsafe {
            let board = Self::at(header, label.geometry, Home::Own { heap: heap.clone(), lease });
            header.write_bytes(0, 1);
            board.flags.iter().for_each(|flags| flags.write_bytes(0, slot_of(&label.geometry).0));
            board
        };
        for (word, value) in board.header().label.iter().zip(label.to_words()) {
            word.store(value, Ordering::Relaxed);
        }
        Some((board, place))
    }

    /// The board that a peer offered at `offset` of its segment.
    pub(super) fn visit(segment: Arc<Segment>, offset: usize) -> Result<(Self, Label)> {
        let damaged = || error!(Internal, "a channel's shared memory has been overwritten");
        let within = |size| {
            let fits =
                offset.is_multiple_of(APART) && offset.saturating_add(size) <= segment.size();
            fits.then_some(()).ok_or_else(damaged)
        };
        within(size_of::<Header>())?;
        // SAFETY: the header lies in the segment, and the peer backed and wrote it before offering.
        let (header, label) = unsafe {
            let header = segment.base().add(offset).cast::<Header>();
            (header, header.as_ref().label.each_ref().map(|word| word.load(Ordering::Relaxed)))
        };
        let label = Label::from_words(label).ok_or_else(damaged)?;
        within(size_for(&label.geometry))?;
        // SAFETY: the whole board lies in the segment, which the home keeps mapped.
        Ok((unsafe { Self::at(header, label.geometry, Home::Peer { _mapping: segment }) }, label))
    }

    /// # Safety
    /// `home` keeps `size_for(&geometry)` bytes at `header` valid.
    unsafe fn at(header: NonNull<Header>, geometry: Geometry, home: Home) -> Self {
        let (data, slot) = slot_of(&geometry);
        let first = header.as_ptr().wrapping_add(1).cast::<u8>();
        let flags = [first, first.wrapping_add(slot)];
        let data = flags.map(|flags| flags.wrapping_add(data));
        let (pieces, bell_count) = (geometry.pieces(), bells_for(&geometry));
        let bells = flags.map(|flags| flags.wrapping_add(pieces.next_multiple_of(APART)));
        Self { header, geometry, pieces, bell_count, flags, bells, data, home }
    }

    #[inline(always)]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: the home keeps it valid, and it has only atomics.
        unsafe { self.header.as_ref() }
    }

    #[inline(always)]
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    #[inline(always)]
    pub fn signals(&self, round: u64) -> Signals<'_> {
        let header = self.header();
        // SAFETY: the flags and bells lie in the board, and are used only as atomics. `atomic` names std's
        // types, except under loom, whose tests make no board.
        unsafe {
            let word = |word| &*ptr::from_ref::<AtomicU64>(word).cast::<atomic::AtomicU64>();
            Signals {
                round,
                flags: std::slice::from_raw_parts(self.flags[slot(round)].cast(), self.pieces),
                bells: std::slice::from_raw_parts(self.bells[slot(round)].cast(), self.bell_count),
                taken: word(&header.receiver.taken),
                verdict: word(&header.receiver.verdict),
                end: word(&header.end),
            }
        }
    }

    /// Where `bytes`, from `Geometry::bytes_of`, start in the round's slot.
    #[inline(always)]
    fn place(&self, round: u64, bytes: &Range<usize>) -> *mut u8 {
        assert!(bytes.start <= bytes.end);
        self.data[slot(round)].wrapping_add(bytes.start)
    }

    /// Copies `pieces` in from the sender's buffer.
    #[inline(always)]
    pub fn fill(&self, round: u64, pieces: Range<usize>, from: &HostBuffer) {
        let bytes = self.geometry.bytes_of(pieces);
        assert!(bytes.end <= from.size());
        let place = self.place(round, &bytes);
        // SAFETY: the bytes lie in both the buffer and the slot.
        unsafe { from.pack(bytes, place) };
    }

    /// Copies `pieces` out to the receiver's buffer.
    #[inline(always)]
    pub fn empty(&self, round: u64, pieces: Range<usize>, to: &HostBuffer) {
        let bytes = self.geometry.bytes_of(pieces);
        assert!(bytes.end <= to.size());
        let place = self.place(round, &bytes);
        // SAFETY: as in `fill`.
        unsafe { to.unpack(bytes, place) };
    }

    /// Asks for the first lines that a round will write, which the receiver's cache has.
    #[inline]
    pub fn prepare(&self, round: u64) {
        if self.has_bells() {
            cpu::prefetch_to_write(self.flags[slot(round)]);
        }
        for offset in (0..self.geometry.total().min(AHEAD)).step_by(LINE) {
            cpu::prefetch_to_write(self.data[slot(round)].wrapping_add(offset));
        }
    }

    pub(super) fn has_bells(&self) -> bool {
        self.bell_count > 0
    }

    /// Where each slot's data, flags and bells start.
    pub(super) fn places(&self) -> [[*mut u8; 3]; 2] {
        [0, 1].map(|slot| [self.data[slot], self.flags[slot], self.bells[slot]])
    }

    /// Where the round's data starts, which is 8-byte aligned.
    #[inline]
    pub fn slot(&self, round: u64) -> *mut u8 {
        self.data[slot(round)]
    }
}

#[inline(always)]
fn slot(round: u64) -> usize {
    (round % 2) as usize
}

impl Drop for Board {
    fn drop(&mut self) {
        match &self.home {
            // SAFETY: this is the block that `private` allocated, and this is its last use.
            Home::Private { block, layout } => unsafe { alloc::dealloc(block.as_ptr(), *layout) },
            Home::Own { heap, lease } => heap.retire(lease.clone()),
            // Release: every read comes before the sender's next use of the memory.
            Home::Peer { .. } => self.header().receiver.left.store(1, Ordering::Release),
        }
    }
}
