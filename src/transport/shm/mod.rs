//! Frames between ranks of one node, at a cost that follows the peers that a rank really has.
//!
//! The node shares one file, in which each rank has an arena for its pool: queues grow into it, and
//! lanes write their messages straight into it. A small body is copied into the queue; a larger one is
//! lent where it lies. A queue exists only while its sender has use for it, and a rank watches only
//! those that exist.

mod barrier;
#[cfg(all(test, loom))]
mod loom_tests;
mod mailbox;
mod node_memory;
mod peer;
mod queue;
mod stamp;
#[cfg(test)]
mod tests;
mod tree;
mod word;

pub use barrier::{Barrier, QueueSweep, SharedWords};
pub use node_memory::NodeMemory;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Body, Frame, Head, Hearing, Next, Port, Receipt, View};
use crate::buffer::{Arena, Pool, Region};
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::sys::limits;
use crate::sys::shared::SharedFile;
use peer::{Common, FEW_QUEUES, Peer};
use queue::Found;
use word::AtomicWord;

/// How often a rank looks at one queue alone: for a microsecond or so.
const LOOKS: u32 = 512;

#[derive(Default)]
pub struct Shm {
    /// Each other rank's seat, or a number past the last.
    seats: Vec<u16>,
    peers: Vec<Peer>,
    /// In order, the seats from which something may come without a ring. It has room for all.
    watched: Vec<u16>,
    /// The place in `watched` that was looked at last, and the seat where a frame was found.
    turn: usize,
    found: usize,
    common: Option<Common>,
    /// The detours that were announced and have not arrived.
    detours_due: i64,
    /// Whether a frame has taken a detour since this rank last arrived at a barrier.
    has_detoured: bool,
    /// Why a frame could not be read, until that has been reported.
    failure: Option<Error>,
    /// The last collective that made barriers, and how many.
    barriers_made: (u64, usize),
}

impl Shm {
    /// Connects `own` to the `members` of its node, in a job of `size` ranks, through their `file`.
    /// Once this has succeeded on every member, each calls `limited_to`.
    pub fn join(
        file: Arc<SharedFile>,
        own: Rank,
        members: &[Rank],
        size: usize,
        pool: &Arc<Pool>,
    ) -> io::Result<Self> {
        let home = members.partition_point(|&rank| rank < own);
        let memory = Arc::new(NodeMemory::new(file, home, members.len())?);
        let mut common = Common { memory, pool: Arc::clone(pool), open: Vec::new() };
        let mut shm = Self::default();
        common.open.try_reserve_exact(members.len())?;
        shm.watched.try_reserve_exact(members.len())?;
        shm.peers.try_reserve_exact(members.len())?;
        shm.seats.try_reserve_exact(size)?;
        shm.seats.resize(size, u16::MAX);
        for (seat, &rank) in members.iter().enumerate() {
            shm.seats[rank.index()] = if rank == own { u16::MAX } else { seat as u16 };
            shm.peers.push(Peer::new(&common, seat, rank));
        }
        shm.common = Some(common);
        Ok(shm)
    }

    /// Lets the pool take up to `limit` bytes of shared memory.
    pub fn limited_to(self, limit: usize) -> Self {
        if let Some(Common { memory, pool, .. }) = &self.common {
            // A rank may map all its peers' arenas, which must not use up a limited address space.
            let share = limits::address_space().map_or(limit, |space| space / 8 / memory.seats());
            pool.share(Arena::new(&memory.file, limit.min(share)), memory.seats() - 1);
        }
        self
    }

    #[inline(always)]
    pub(super) fn reaches(&self, rank: Rank) -> bool {
        self.seats.get(rank.index()).is_some_and(|&seat| seat != u16::MAX)
    }

    pub fn memory(&self) -> Option<&Arc<NodeMemory>> {
        self.common.as_ref().map(|common| &common.memory)
    }

    #[inline(always)]
    fn peer(&mut self, rank: Rank) -> Option<(&mut Peer, &mut Option<Common>)> {
        Some((self.peers.get_mut(usize::from(*self.seats.get(rank.index())?))?, &mut self.common))
    }

    /// The fast way to `send`, for a small frame when nothing is in the way.
    #[inline(always)]
    pub(super) fn try_copy(&mut self, to: Rank, head: &Head, body: &[u8]) -> Option<Receipt> {
        let (peer, _) = self.peer(to)?;
        peer.try_copy(head, body).then_some(peer.receipt)
    }

    /// Sends a frame, unless `to` is not on this node or shared memory has run out.
    pub(super) fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Option<Receipt> {
        let (peer, common) = self.peer(to)?;
        peer.send(common.as_mut()?, head, body).map(|()| peer.receipt)
    }

    pub(super) fn close(&mut self) {
        self.seats.clear();
    }

    pub(super) fn note_detour(&mut self, to: Rank, receipt: Receipt) {
        if let Some((peer, Some(common))) = self.peer(to) {
            peer.note_detour(&common.memory, receipt);
            self.has_detoured = true;
        }
    }

    pub(super) fn note_sent(&mut self, to: Rank, receipt: Receipt) {
        if let Some((peer, _)) = self.peer(to).filter(|(peer, _)| peer.receipt == receipt) {
            peer.receipt = Receipt::SENT;
        }
    }

    /// Whether the network has frames from this node, or `check` something to say.
    #[inline(always)]
    pub(super) fn needs_poll(&self) -> bool {
        self.detours_due > 0 || self.failure.is_some()
    }

    /// Fails once if a frame could not be read. It is tried again.
    pub(super) fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    #[inline(always)]
    pub(super) fn peek(&mut self) -> Option<Next> {
        self.listen();
        for _ in 0..self.watched.len() {
            self.turn = if self.turn + 1 < self.watched.len() { self.turn + 1 } else { 0 };
            let seat = usize::from(self.watched[self.turn]);
            let consumer = &self.peers[seat].consumer;
            if self.watched.len() <= FEW_QUEUES {
                consumer.fetch_rest();
            }
            let next = match consumer.peek() {
                None => continue,
                Some(Found::Frame(next)) => Some(next),
                Some(Found::Marker) => self.seek(seat).unwrap_or(None),
            };
            if next.is_some() {
                self.found = seat;
                return next;
            }
        }
        None
    }

    #[inline(always)]
    fn listen(&mut self) {
        if self.common.as_ref().is_some_and(|common| common.memory.own_bell().has_rung()) {
            self.answer_bell();
        }
    }

    #[inline(never)]
    fn answer_bell(&mut self) {
        let Some(Common { memory, .. }) = &self.common else { return };
        for seat in memory.own_bell().answer() {
            let peer = &mut self.peers[seat];
            let announced = memory.mailbox(seat, memory.seat()).detours.get(Relaxed);
            self.detours_due += (announced - peer.detours_announced) as i64;
            peer.detours_announced = announced;
            peer.consumer.wake();
            if let Err(place) = self.watched.binary_search(&(seat as u16)) {
                self.watched.insert(place, seat as u16);
            }
        }
    }

    /// See `Peer::seek`. `check` reports a failure.
    fn seek(&mut self, seat: usize) -> Result<Option<Next>, ()> {
        let Some(common) = &self.common else { return Ok(None) };
        self.peers[seat].seek(common).map_err(|error| self.failure = Some(error))
    }

    fn read(&mut self, seat: usize) -> Result<Option<Frame>, ()> {
        let (Some(_), Some(common)) = (self.seek(seat)?, &self.common) else { return Ok(None) };
        self.peers[seat].consumer.read(&common.pool).map_err(|error| self.failure = Some(error))
    }

    /// The rank whose frame `peek` has just found.
    #[inline(always)]
    pub(super) fn source(&self) -> Rank {
        self.peers[self.found].consumer.source
    }

    /// The chunk where `peek` has just found a frame.
    #[inline(always)]
    pub(super) fn chunk(&mut self) -> Region {
        let peer = &mut self.peers[self.found];
        peer.producer.note_answer();
        peer.consumer.chunk().clone()
    }

    #[inline(always)]
    pub(super) fn receive_small<'a>(
        &mut self,
        port: Port,
        kind: u8,
        chunk: &'a Region,
    ) -> Option<View<'a>> {
        self.peers.get_mut(self.found)?.consumer.read_small(port, kind, chunk)
    }

    /// Gives `hearing` the next frame from `from`, if it can. Says whether that rank is on this node.
    #[inline(always)]
    pub(super) fn hear(&mut self, from: Rank, hearing: &mut Hearing) -> bool {
        let Some((Peer { producer, consumer, tact, .. }, _)) = self.peer(from) else {
            return false;
        };
        let look = || {
            consumer.fetch_rest();
            consumer.peek().is_some()
        };
        if tact.look(look) || (0..LOOKS).any(|_| look()) {
            producer.note_answer();
            consumer.hear(hearing);
        }
        true
    }

    /// The frame that `peek` has just found, or else any.
    pub(super) fn receive(&mut self) -> Option<Frame> {
        self.read(self.found)
            .ok()?
            .or_else(|| self.peek().and_then(|_| self.read(self.found).ok()?))
    }

    /// The next frame from `source`, which is one from its queue or else the `detour` that has arrived.
    #[inline]
    pub(super) fn receive_up_to(
        &mut self,
        source: Rank,
        detour: impl FnOnce() -> Option<Frame>,
    ) -> Option<Frame> {
        if !self.reaches(source) {
            return detour();
        }
        let seat = usize::from(self.seats[source.index()]);
        self.listen();
        self.read(seat).ok()?.or_else(|| {
            self.peers[seat].detours_received += 1;
            self.detours_due -= 1;
            detour()
        })
    }

    /// Closes idle queues, and stops watching those that their senders have closed.
    pub(super) fn trim(&mut self) {
        let Some(common) = self.common.as_mut().filter(|common| !common.is_small()) else { return };
        common.open.retain(|&seat| self.peers[usize::from(seat)].trim(&common.memory));
        self.watched.retain(|&seat| {
            let peer = &self.peers[usize::from(seat)];
            !peer.consumer.is_asleep() || peer.detours_received < peer.detours_announced
        });
    }
}
