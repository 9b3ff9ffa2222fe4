//! How the ranks of a node offer boards to each other, from any thread and without MPI.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use super::heap::{Heap, Lease};
use super::{Board, Label, lock};
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::sys::segment::{Segment, SegmentKey};

/// A heap's segments grow by half, so this many cover any address space.
pub const SEGMENTS: usize = 64;
const KEY_WORDS: usize = 4;

/// A rank's public page: the keys of its heap's segments, then a mailbox for each seat on the node.
///
/// A mailbox holds the place of the newest board on offer to that seat, which leads to the rest.
pub struct Directory(Segment);

impl Directory {
    pub fn create(seats: usize) -> io::Result<Self> {
        let size = (SEGMENTS * KEY_WORDS + seats) * size_of::<u64>();
        let segment = Segment::create(size)?;
        segment.reserve(0..size)?;
        Ok(Self(segment))
    }

    pub fn open(key: SegmentKey) -> io::Result<Self> {
        Segment::open(key).map(Self)
    }

    pub fn key(&self) -> io::Result<SegmentKey> {
        self.0.key()
    }

    fn words(&self) -> &[AtomicU64] {
        let count = self.0.size() / size_of::<u64>();
        // SAFETY: its maker backed the whole segment, and all use it only as atomics.
        unsafe { std::slice::from_raw_parts(self.0.base().as_ptr().cast(), count) }
    }

    /// The offer of the first board in the segment publishes the key.
    pub(super) fn list(&self, index: usize, key: SegmentKey) {
        for (word, value) in self.words()[index * KEY_WORDS..].iter().zip(key.0) {
            word.store(value, Relaxed);
        }
    }

    fn listed(&self, index: usize) -> SegmentKey {
        SegmentKey(std::array::from_fn(|word| self.words()[index * KEY_WORDS + word].load(Relaxed)))
    }

    fn mailbox(&self, seat: usize) -> &AtomicU64 {
        &self.words()[SEGMENTS * KEY_WORDS + seat]
    }
}

struct Peer {
    seat: usize,
    directory: Directory,
    visits: Mutex<Visits>,
}

#[derive(Default)]
struct Visits {
    segments: HashMap<usize, Arc<Segment>>,
    /// The rest of a chain of offers that could not be followed to its end, or 0.
    unread: u64,
}

/// This rank's heap, and its way into those of the peers that it shares memory with.
pub struct Node {
    seat: usize,
    heap: Arc<Heap>,
    peers: HashMap<Rank, Peer>,
}

impl Node {
    /// `peers` gives each one's seat and directory.
    pub fn new(
        seat: usize,
        directory: Directory,
        peers: impl IntoIterator<Item = (Rank, usize, Directory)>,
    ) -> Self {
        let peers = peers.into_iter().map(|(rank, seat, directory)| {
            (rank, Peer { seat, directory, visits: Mutex::default() })
        });
        Self { seat, heap: Arc::new(Heap::new(directory)), peers: peers.collect() }
    }

    /// Makes a board and offers it, unless `to` is elsewhere or shared memory has run out.
    pub fn offer(&self, to: Rank, label: Label) -> Option<Board> {
        let mailbox = self.heap.directory.mailbox(self.peers.get(&to)?.seat);
        let (board, place) = Board::shared(&self.heap, label)?;
        // Release: whoever empties the mailbox must see the header and the segment's key.
        let _ = mailbox.fetch_update(Release, Relaxed, |previous| {
            board.header().previous.store(previous, Relaxed);
            Some(place)
        });
        Some(board)
    }

    /// Hands over the boards that `from` has offered since the last call, in any order.
    pub fn collect(&self, from: Rank, mut found: impl FnMut(Label, Board)) -> Result<()> {
        let Some(peer) = self.peers.get(&from) else { return Ok(()) };
        let mailbox = peer.directory.mailbox(self.seat);
        let mut visits = lock(&peer.visits);
        while visits.unread != 0 || mailbox.load(Relaxed) != 0 {
            if visits.unread == 0 {
                visits.unread = mailbox.swap(0, Acquire);
            }
            let (index, offset) = Lease::find(visits.unread);
            let segment = match visits.segments.get(&index) {
                Some(segment) => segment.clone(),
                None => Arc::new(Segment::open(peer.directory.listed(index)).map_err(|why| {
                    if why.kind() == io::ErrorKind::NotFound {
                        error!(State, "rank {from} has given up its context, and its channels")
                    } else {
                        error!(Limit, "the shared memory of rank {from} cannot be mapped: {why}")
                    }
                })?),
            };
            visits.segments.insert(index, segment.clone());
            let (board, label) = Board::visit(segment, offset)?;
            visits.unread = board.header().previous.load(Relaxed);
            found(label, board);
        }
        Ok(())
    }

    /// Gives back the memory of some channels that both ends have destroyed.
    pub fn tidy(&self) {
        self.heap.tidy();
    }
}
