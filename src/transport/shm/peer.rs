//! All that a rank keeps for one other rank of its node: the queue each way, and the detours.
//!
//! A frame that finds no shared memory takes a *detour* through the network. Before its next frame
//! here, the sender notes in the queue how many have done so, and the reader stays behind that note
//! until it has seen them all. So the order holds.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::node_memory::NodeMemory;
use super::queue::{Consumer, Found, Marker, Producer};
use super::stamp::Stamp;
use super::word::AtomicWord;
use crate::buffer::{Loan, Need, Place, Pool, Region};
use crate::error::Result;
use crate::ids::Rank;
use crate::sys::cpu::Tact;
use crate::transport::{Body, Head, Next, Receipt};

/// Long chunks mean fewer jumps and fewer loans, but each open queue holds one or two. So they are
/// long while a rank writes to few peers.
pub const FEW_QUEUES: usize = 3;
const LONG_CHUNK: usize = 32 << 10;
const SHORT_CHUNK: usize = 2 << 10;
const LARGEST_COPY: usize = 2 << 10;
/// A queue that has carried nothing for this many trims is closed.
const IDLE_TRIMS: u8 = 2;

/// What all of a rank's queues have in common.
pub struct Common {
    pub memory: Arc<NodeMemory>,
    pub pool: Arc<Pool>,
    /// The seats to which a queue is open. It has room for all.
    pub open: Vec<u16>,
}

impl Common {
    /// On a small node queues stay open, with long chunks.
    pub fn is_small(&self) -> bool {
        self.memory.seats() <= FEW_QUEUES + 1
    }

    fn first_chunk(&self) -> usize {
        if self.is_small() { LONG_CHUNK } else { SHORT_CHUNK }
    }
}

fn copy_limit(chunk: usize) -> usize {
    (chunk / 4).min(LARGEST_COPY)
}

/// A power of two in size, so that finding one takes no multiplication. What a frame needs on either
/// side lies in two cache lines.
#[repr(C, align(256))]
pub struct Peer {
    pub producer: Producer,
    /// The latest detour, until it is known to have left.
    pub receipt: Receipt,
    /// Whether a frame has taken a detour that the queue has not noted.
    unnoted: bool,
    pub consumer: Consumer,
    pub tact: Tact,
    spare_chunk: Region,
    seat: u16,
    idle_trims: u8,
    /// The producer's stamp at the last trim.
    trimmed_at: Stamp,
    detours_sent: u64,
    pub detours_announced: u64,
    pub detours_received: u64,
    chunks_sent: u64,
    pub chunks_received: u64,
}

const _: () = assert!(size_of::<Peer>() == 256);

impl Peer {
    pub fn new(common: &Common, seat: usize, rank: Rank) -> Self {
        Self {
            producer: Producer::closed(copy_limit(common.first_chunk())),
            receipt: Receipt::SENT,
            unnoted: false,
            consumer: Consumer::closed(rank),
            tact: Tact::default(),
            spare_chunk: Region::default(),
            seat: seat as u16,
            idle_trims: 0,
            trimmed_at: Stamp::FIRST,
            detours_sent: 0,
            detours_announced: 0,
            detours_received: 0,
            chunks_sent: 0,
            chunks_received: 0,
        }
    }

    /// The fast way to `send`, for a small frame when nothing is in the way.
    #[inline(always)]
    pub fn try_copy(&mut self, head: &Head, body: &[u8]) -> bool {
        !self.unnoted && body.len() <= self.producer.copy_limit && self.producer.copy(head, body)
    }

    /// Sends a frame, unless shared memory has run out.
    pub fn send(&mut self, common: &mut Common, head: &Head, body: Body<'_>) -> Option<()> {
        if self.unnoted {
            self.make_room(common, 0)?;
            self.unnoted = !self.producer.note_detours(self.detours_sent);
        }
        let bytes = body.bytes();
        let copies = bytes.len() <= self.producer.copy_limit;
        self.make_room(common, if copies { bytes.len() } else { size_of::<Loan>() })?;
        let sent = match body {
            _ if copies => self.producer.copy(head, bytes),
            Body::Piece(piece) if piece.can_lend() => self.producer.lend(head, piece.region()),
            _ => {
                let mut draft =
                    common.pool.draft(bytes.len(), Place::Shared, Need::Essential).ok()?;
                draft.copy_from_slice(bytes);
                self.producer.lend(head, draft.finish().region())
            }
        };
        sent.then_some(())
    }

    #[inline(always)]
    fn make_room(&mut self, common: &mut Common, body: usize) -> Option<()> {
        if self.producer.has_room(body) { Some(()) } else { self.extend(common, body) }
    }

    #[inline(never)]
    fn extend(&mut self, common: &mut Common, body: usize) -> Option<()> {
        let opens = !self.producer.is_open();
        let size = match common.open.len() {
            _ if opens => common.first_chunk(),
            ..=FEW_QUEUES => LONG_CHUNK,
            queues => (2 * LONG_CHUNK / queues.next_power_of_two()).max(SHORT_CHUNK),
        };
        let fitting = size.max((2 * body).next_power_of_two());
        let loan = self.producer.extend(&common.pool, fitting, &mut self.spare_chunk)?;
        self.producer.copy_limit = copy_limit(size);
        self.chunks_sent += 1;
        let (memory, seat) = (&*common.memory, usize::from(self.seat));
        let mailbox = memory.mailbox(memory.seat(), seat);
        mailbox.chunks.set(self.chunks_sent, Relaxed);
        if opens {
            mailbox.post(loan);
            memory.bell(seat).ring(memory.seat());
            common.open.push(self.seat);
            self.idle_trims = 0;
            if common.is_small() {
                // Its successor is made now, so that no later step has to.
                drop(common.pool.shared_region(size - crate::buffer::SHARED_PREFIX));
            }
        }
        Some(())
    }

    /// Tells the peer to look for a frame in the network.
    pub fn note_detour(&mut self, memory: &NodeMemory, receipt: Receipt) {
        (self.detours_sent, self.unnoted, self.receipt) = (self.detours_sent + 1, true, receipt);
        memory.mailbox(memory.seat(), self.seat.into()).detours.set(self.detours_sent, Relaxed);
        memory.bell(self.seat.into()).ring(memory.seat());
    }

    /// Tells the peer which detours come before the barrier that this rank is about to arrive at.
    pub fn note_barrier(&self, memory: &NodeMemory) {
        let mailbox = memory.mailbox(memory.seat(), self.seat.into());
        mailbox.detours_at_barrier.set(self.detours_sent, Relaxed);
    }

    /// Closes the queue to the peer if it has been idle, and says whether it is still open.
    pub fn trim(&mut self, memory: &NodeMemory) -> bool {
        let was_used =
            std::mem::replace(&mut self.trimmed_at, self.producer.stamp) != self.trimmed_at;
        self.idle_trims = if was_used { 0 } else { self.idle_trims.saturating_add(1) };
        // The next queue will need the mailbox.
        let is_found = || memory.mailbox(memory.seat(), self.seat.into()).peek().is_none();
        if self.idle_trims >= IDLE_TRIMS && is_found() {
            self.producer.close(copy_limit(SHORT_CHUNK));
            self.spare_chunk = Region::default();
        }
        self.producer.is_open()
    }

    /// Goes on to the peer's next frame, unless there is none yet or a detour comes before it.
    #[inline(never)]
    pub fn seek(&mut self, common: &Common) -> Result<Option<Next>> {
        loop {
            match self.consumer.peek() {
                None => return Ok(None),
                Some(Found::Frame(next)) => return Ok(Some(next)),
                Some(Found::Marker) => {}
            }
            match self.consumer.marker() {
                Some(Marker::Detours(count)) if count == self.detours_received => {
                    self.consumer.pass_detours();
                }
                Some(Marker::Jump(loan)) => {
                    // SAFETY: the reader has come to this jump, and leaves it if this succeeds.
                    unsafe { self.consumer.follow(&common.pool, loan, false) }?;
                    self.chunks_received += 1;
                }
                Some(Marker::End) => self.look_in_mailbox(common)?,
                _ => return Ok(None),
            }
        }
    }

    fn look_in_mailbox(&mut self, common: &Common) -> Result<()> {
        let mailbox = common.memory.mailbox(self.seat.into(), common.memory.seat());
        let Some(loan) = mailbox.peek() else {
            self.consumer = Consumer::closed(self.consumer.source);
            return Ok(());
        };
        // SAFETY: the loan is from the mailbox, which is emptied if this succeeds.
        unsafe { self.consumer.follow(&common.pool, loan, true) }?;
        mailbox.empty();
        self.chunks_received += 1;
        Ok(())
    }
}
