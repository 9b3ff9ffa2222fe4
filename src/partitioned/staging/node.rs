//! How the ranks of a node offer boards to each other, from any thread and without MPI.
//!
//! The offers from one rank to another are a chain of *dockets*, which starts in the node's memory.
//! Each entry is written once, so neither rank ever waits for the other.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::heap::Heap;
use super::{Board, ChannelLabel, lock};
use crate::buffer::{Lease, Locator};
use crate::error::{Error, ErrorKind, Result};
use crate::ids::Rank;
use crate::sys::shared::Mapping;
use crate::transport::shm::NodeMemory;

/// A locator, or zeros until it is written.
type DocketEntry = [AtomicU64; 2];

const BOARDS: usize = 30;

/// Zeros are an empty one.
#[repr(C)]
struct Docket {
    /// Set when the receiver has gone on to the next. The heap expects it first.
    left: AtomicU64,
    next: DocketEntry,
    boards: [DocketEntry; BOARDS],
}

fn publish([first, second]: &DocketEntry, Locator(words): Locator) {
    second.store(words[1], Relaxed);
    // Release: whoever sees the entry must see all of it, and what it leads to.
    first.store(words[0], Release);
}

fn published([first, second]: &DocketEntry) -> Option<Locator> {
    let first = first.load(Acquire);
    (first != 0).then(|| Locator([first, second.load(Relaxed)]))
}

/// Why a rank has given up its context. Its entry is the one for its offers to itself.
#[repr(C)]
struct Farewell {
    /// The heap's word. It stays 0, and the farewell with it, for as long as the node's memory lasts.
    _left: AtomicU64,
    kind: u64,
    length: usize,
    text: [u8; 1000],
}

/// One rank's place in a chain. `hold` keeps the docket mapped.
struct Bookmark<Hold> {
    docket: NonNull<Docket>,
    /// How many of its boards this rank has written, or read.
    done: usize,
    hold: Hold,
}

// SAFETY: a docket has only atomics.
unsafe impl<Hold: Send> Send for Bookmark<Hold> {}

impl<Hold> Bookmark<Hold> {
    fn docket(&self) -> &Docket {
        // SAFETY: the hold keeps it mapped, and it is not freed before both ranks have left it.
        unsafe { self.docket.as_ref() }
    }
}

/// This rank's heap, and its way into those of the ranks that it shares memory with.
pub struct Node {
    heap: Arc<Heap>,
    /// The node's ranks, in the order of their seats, which is theirs too.
    members: Vec<Rank>,
    /// By the peer's seat.
    writing: Mutex<FxHashMap<usize, Bookmark<Lease>>>,
    reading: Mutex<FxHashMap<usize, Bookmark<Arc<Mapping>>>>,
    /// Whether a channel to a rank of this node has found no room, and goes through MPI.
    has_overflowed: AtomicBool,
}

impl Node {
    pub fn new(shared: Arc<NodeMemory>, members: &[Rank]) -> Self {
        let (heap, members) = (Arc::new(Heap::new(shared)), members.to_vec());
        let (writing, reading, has_overflowed) = Default::default();
        Self { heap, members, writing, reading, has_overflowed }
    }

    /// The seat of another rank of this node.
    fn seat_of(&self, rank: Rank) -> Option<usize> {
        self.members.binary_search(&rank).ok().filter(|&seat| seat != self.heap.memory.seat())
    }

    /// Makes a board and offers it, unless `to` is elsewhere or shared memory has run out.
    pub fn offer(&self, to: Rank, label: ChannelLabel) -> Option<Board> {
        let board = self.offer_to(self.seat_of(to)?, label);
        self.has_overflowed.fetch_or(board.is_none(), Relaxed);
        board
    }

    fn offer_to(&self, seat: usize, label: ChannelLabel) -> Option<Board> {
        let (shared, mut writing) = (&self.heap.memory, lock(&self.writing));
        if writing.get(&seat).is_none_or(|mark| mark.done == BOARDS) {
            writing.try_reserve(1).ok()?;
            let hold = self.heap.lease(size_of::<Docket>(), size_of::<Docket>())?;
            let (locator, docket) = (hold.locator(), hold.address().cast());
            match writing.insert(seat, Bookmark { docket, done: 0, hold }) {
                None => publish(shared.channel_words(shared.seat(), seat), locator),
                Some(full) => {
                    publish(&full.docket().next, locator);
                    // SAFETY: that was this rank's last use of it.
                    unsafe { self.heap.retire(full.hold) };
                }
            }
        }
        let mark = writing.get_mut(&seat)?;
        let (board, locator) = Board::shared(&self.heap, label)?;
        publish(&mark.docket().boards[mark.done], locator);
        mark.done += 1;
        Some(board)
    }

    /// Hands `found` the boards that `from` has offered since the last call, after asking `make_room`
    /// for each. After an error the next call goes on from the same board.
    pub fn collect<T>(
        &self,
        from: Rank,
        taker: &mut T,
        make_room: impl Fn(&mut T) -> Result<()>,
        found: impl Fn(&mut T, ChannelLabel, Board),
    ) -> Result<()> {
        let (Some(seat), shared) = (self.seat_of(from), &self.heap.memory) else { return Ok(()) };
        let mut reading = lock(&self.reading);
        loop {
            let entry = match reading.get(&seat) {
                Some(mark) => mark.docket().boards.get(mark.done).unwrap_or(&mark.docket().next),
                None => shared.channel_words(seat, shared.seat()),
            };
            let Some(locator) = published(entry) else { return Ok(()) };
            make_room(taker)?;
            reading.try_reserve(1)?;
            let (address, hold) = shared.channels().visit_for_good(locator)?;
            if let Some(mark) = reading.get_mut(&seat).filter(|mark| mark.done < BOARDS) {
                // SAFETY: the sender put a board's locator in this entry, which is read only once.
                let (board, label) = unsafe { Board::visit(address, hold) }?;
                mark.done += 1;
                found(taker, label, board);
            } else if let Some(read) =
                reading.insert(seat, Bookmark { docket: address.cast(), done: 0, hold })
            {
                // Release: every read comes before the sender's next use of the memory.
                read.docket().left.store(1, Release);
                drop(read.hold);
            }
        }
    }

    /// Tells the node that this rank has given up its context. A thread that may not call MPI can
    /// learn it here. It says nothing if the news could overtake a channel that goes through MPI.
    pub fn leave(&self, why: &Error) {
        let shared = &self.heap.memory;
        let entry = shared.channel_words(shared.seat(), shared.seat());
        if self.has_overflowed.load(Relaxed) || published(entry).is_some() {
            return;
        }
        let size = size_of::<Farewell>();
        let Some(lease) = self.heap.lease(size, size) else { return };
        // SAFETY: the lease has room for one, zeros are valid, and nobody else knows of it yet.
        let farewell: &mut Farewell = unsafe { lease.address().cast().as_mut() };
        let text = why.to_string();
        (farewell.kind, farewell.length) = (why.kind() as u64, text.len().min(farewell.text.len()));
        farewell.text[..farewell.length].copy_from_slice(&text.as_bytes()[..farewell.length]);
        publish(entry, lease.locator());
    }

    /// What `rank` said when it left, if it has. All that it offered or staged came before.
    pub fn farewell_of(&self, rank: Rank) -> Option<Error> {
        let (seat, shared) = (self.seat_of(rank)?, &self.heap.memory);
        let locator = published(shared.channel_words(seat, seat))?;
        let (address, _mapping) = shared.channels().visit_for_good(locator).ok()?;
        // SAFETY: `leave` wrote one there before it published the entry, and never again.
        let farewell: &Farewell = unsafe { address.cast().as_ref() };
        let text = String::from_utf8_lossy(farewell.text.get(..farewell.length)?);
        Some(Error::new(ErrorKind::from_number(farewell.kind), text))
    }

    /// Gives back the memory of some channels that both ends have destroyed.
    pub fn tidy(&self) {
        self.heap.tidy();
    }
}
