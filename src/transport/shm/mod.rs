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
mod queue;
mod stamp;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;

use super::{Body, Frame, Head, Next, Port, Receipt, View};
use crate::buffer::{Need, Piece, Place, Pool};
use crate::ids::Rank;
use crate::sys::segment::Segment;
use crate::sys::{limits, memory};
use arena::Arena;
use queue::{LINE, Reader, Sender};

/// A power of two in size, so that finding one takes no multiplication.
#[repr(align(256))]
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
    /// The peer that was looked at last.
    turn: usize,
}

fn mailboxes(ranks: usize) -> usize {
    (ranks * LINE).next_multiple_of(memory::page_size())
}

impl Shm {
    /// Makes this rank's segment, for a node of `ranks` ranks and an arena of `size` bytes.
    pub fn make_segment(ranks: usize, size: usize) -> io::Result<Segment> {
        // Every rank maps every arena, which must not use up a limited address space.
        let share = limits::address_space().map_or(1 << 45, |limit| limit / 8) / ranks;
        let size = size.min(share) / memory::page_size() * memory::page_size();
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

    /// The fast way to `send`, for a small frame when nothing is in the way.
    #[inline(always)]
    pub(super) fn try_copy(&mut self, to: Rank, head: &Head, body: &[u8]) -> Option<Receipt> {
        let peer = self.peer(to)?;
        (peer.noted == peer.detours && peer.sender.try_copy(head, body)).then_some(peer.receipt)
    }

    /// Sends a frame, unless `to` is not on this node or shared memory has run out.
    pub(super) fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Option<Receipt> {
        let peer = self.peer(to)?;
        peer.send(head, body).map(|()| peer.receipt)
    }

    pub(super) fn close(&mut self) {
        self.places.clear();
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
    pub(super) fn peek(&mut self) -> Option<Next> {
        for _ in 0..self.peers.len() {
            self.turn = if self.turn + 1 < self.peers.len() { self.turn + 1 } else { 0 };
            if let Some(next) = self.peers[self.turn].reader.peek() {
                return Some(next);
            }
        }
        None
    }

    /// The rank whose frame `peek` has just found.
    #[inline(always)]
    pub(super) fn source(&self) -> Rank {
        self.peers[self.turn].reader.source
    }

    /// The chunk where `peek` has just found a frame.
    #[inline(always)]
    pub(super) fn chunk(&mut self) -> Piece {
        let peer = &mut self.peers[self.turn];
        peer.sender.note_answer();
        peer.reader.chunk().clone()
    }

    #[inline(always)]
    pub(super) fn receive_small<'a>(
        &mut self,
        port: Port,
        kind: u8,
        chunk: &'a Piece,
    ) -> Option<View<'a>> {
        self.peers.get_mut(self.turn)?.reader.read_small(port, kind, chunk)
    }

    /// The frame that `peek` has just found, or else any.
    pub(super) fn receive(&mut self) -> Option<Frame> {
        let read = |shm: &mut Self| shm.peers.get_mut(shm.turn)?.reader.read();
        read(self).or_else(|| self.peek().and_then(|_| read(self)))
    }

    /// A frame that `source` sent before the detour that has just arrived. When none is left, the
    /// detour counts as received.
    #[inline]
    pub(super) fn receive_before_detour(&mut self, source: Rank) -> Option<Frame> {
        let reader = &mut self.peer(source)?.reader;
        let frame = reader.read();
        reader.detours += u64::from(frame.is_none());
        frame
    }
}

impl Peer {
    fn send(&mut self, head: &Head, body: Body<'_>) -> Option<()> {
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
