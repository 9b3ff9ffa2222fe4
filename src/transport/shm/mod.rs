//! Frames between ranks of one node.
//!
//! Each rank makes one segment, which its node's other ranks map. The segment starts with a cache
//! line for each of them, where the queue to that rank begins. The rest is an arena for the pool:
//! queues grow into it, and lanes write their messages straight into it. A small body is copied
//! into the queue; a larger one is lent where it lies.
//!
//! A frame that finds no shared memory takes a *detour* through the network. Before its next frame
//! here, the sender notes in the queue how many have done so, and the reader stays behind that note
//! until it has seen them all. So the order holds.

mod arena;
pub mod channel;
mod queue;
mod segment;
mod stamp;
#[cfg(test)]
mod tests;

pub use segment::{Segment, SegmentKey};

use std::io;
use std::sync::Arc;

use super::{Body, Frame, Head, Receipt};
use crate::buffer::{Need, Place, Pool, Scratch, system};
use crate::error::Result;
use crate::ids::Rank;
use arena::Arena;
use queue::{LINE, Reader, Sender};

struct Peer {
    sender: Sender,
    reader: Reader,
    /// Frames that took a detour, and how many of them the queue has noted.
    detours: u64,
    noted: u64,
    /// The latest detour, until it is known to have left.
    receipt: Receipt,
}

#[derive(Default)]
pub struct Shm {
    /// Each rank's place in `peers`, or a number past its end.
    places: Vec<u32>,
    peers: Vec<Peer>,
    /// The peer to look at first, and how many frames it has given in a row.
    turn: usize,
    streak: u32,
}

fn mailboxes(ranks: usize) -> usize {
    (ranks * LINE).next_multiple_of(system::page_size())
}

impl Shm {
    /// Makes this rank's segment, for a node of `ranks` ranks and an arena of `size` bytes.
    pub fn make_segment(ranks: usize, size: usize) -> io::Result<Segment> {
        // Every rank maps every arena, which must not use up a limited address space.
        let share = system::limit(libc::RLIMIT_AS).map_or(1 << 45, |limit| limit / 8) / ranks;
        let size = size.min(share) / system::page_size() * system::page_size();
        let segment = Segment::create(mailboxes(ranks) + size)?;
        segment.reserve(0..mailboxes(ranks))?;
        Ok(segment)
    }

    /// Connects `own` to its node, given each rank's segment from `make_segment`, in rank order.
    pub fn new(own: Rank, size: usize, node: Vec<(Rank, Segment)>, pool: &Arc<Pool>) -> Self {
        let node: Vec<_> =
            node.into_iter().map(|(rank, segment)| (rank, Arc::new(segment))).collect();
        let mut shm = Self { places: vec![u32::MAX; size], ..Self::default() };
        let Some(home) = node.iter().position(|&(rank, _)| rank == own) else { return shm };
        let segment = &node[home].1;
        pool.share(Box::new(Arena::new(Arc::clone(segment), mailboxes(node.len()))));
        // Long chunks mean fewer jumps, but each peer with traffic holds two.
        let chunk = ((256 << 10) / node.len()).next_power_of_two().clamp(4 << 10, 32 << 10);
        for (place, (rank, theirs)) in node.iter().enumerate().filter(|&(place, _)| place != home) {
            shm.places[rank.index()] = shm.peers.len() as u32;
            shm.peers.push(Peer {
                sender: Sender::new(pool, segment, place, chunk),
                reader: Reader::new(pool, *rank, theirs, home),
                detours: 0,
                noted: 0,
                receipt: Receipt::SENT,
            });
        }
        shm
    }

    #[inline(always)]
    fn peer(&mut self, rank: Rank) -> Option<&mut Peer> {
        self.peers.get_mut(*self.places.get(rank.index())? as usize)
    }

    /// Sends a frame, unless `to` is not on this node or shared memory has run out.
    #[inline(always)]
    pub(super) fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Option<Receipt> {
        let peer = self.peer(to)?;
        if peer.noted != peer.detours || !peer.sender.try_copy(head, body.bytes()) {
            peer.send_slowly(head, body)?;
        }
        Some(peer.receipt)
    }

    pub(super) fn note_detour(&mut self, to: Rank, receipt: Receipt) {
        if let Some(peer) = self.peer(to) {
            peer.detours += 1;
            peer.receipt = receipt;
        }
    }

    pub(super) fn note_sent(&mut self, to: Rank, receipt: Receipt) {
        if let Some(peer) = self.peer(to).filter(|peer| peer.receipt == receipt) {
            peer.receipt = Receipt::SENT;
        }
    }

    #[inline(always)]
    pub(super) fn receive(&mut self, scratch: &mut Scratch) -> Result<Option<Frame>> {
        // A peer keeps its turn for a while: long enough to spare a scan for each of its frames.
        const LONGEST_STREAK: u32 = 64;
        for _ in 0..self.peers.len() {
            let frame = self.peers[self.turn].reader.read(scratch)?;
            self.streak += 1;
            if frame.is_none() || self.streak == LONGEST_STREAK {
                self.turn = if self.turn + 1 == self.peers.len() { 0 } else { self.turn + 1 };
                self.streak = 0;
            }
            if frame.is_some() {
                return Ok(frame);
            }
        }
        Ok(None)
    }

    /// A frame that `source` sent before the detour that has just arrived. When none is left, the
    /// detour counts as received.
    pub(super) fn receive_before_detour(
        &mut self,
        source: Rank,
        scratch: &mut Scratch,
    ) -> Result<Option<Frame>> {
        let Some(peer) = self.peer(source) else { return Ok(None) };
        let frame = peer.reader.read(scratch)?;
        peer.reader.detours += u64::from(frame.is_none());
        Ok(frame)
    }
}

impl Peer {
    #[inline(never)]
    fn send_slowly(&mut self, head: &Head, body: Body<'_>) -> Option<()> {
        if self.noted != self.detours {
            self.sender.note_detours(self.detours)?;
            self.noted = self.detours;
        }
        match body {
            _ if self.sender.copies(body.bytes()) => self.sender.copy(head, body.bytes()),
            Body::Piece(piece) if piece.can_lend() => self.sender.lend(head, piece),
            _ => {
                let (pool, bytes) = (self.sender.pool(), body.bytes());
                let mut draft = pool.draft(bytes.len(), Place::Shared, Need::Essential).ok()?;
                draft.copy_from_slice(bytes);
                self.sender.lend(head, &draft.finish())
            }
        }
    }
}
