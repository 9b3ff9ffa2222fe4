//! Moves frames between ranks: whole, once, and in order from each sender. Nothing here blocks.
//!
//! The [`Router`] picks the way for each peer: shared memory within a node, and otherwise a
//! [`Transport`], which is MPI.

mod arrivals;
mod batch;
pub mod mpi;
mod router;
pub mod shm;
#[cfg(test)]
pub mod sim;

pub use arrivals::Arrivals;
pub use router::{Next, Router};

use crate::buffer::{self, Need, Piece, Region, Scratch};
use crate::error::Result;
use crate::ids::Rank;

/// Which part of the context a frame is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Port(pub u16);

/// A frame's fixed part. The port's owner gives the kind and the words their meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub port: Port,
    pub kind: u8,
    pub words: [u64; 3],
}

impl Head {
    /// A bit of the kind: the receiver will pass the body on to its node, so it should land in shared
    /// memory.
    pub const FORWARDED: u8 = 0x80;

    #[inline(always)]
    fn is_forwarded(&self) -> bool {
        self.kind & Self::FORWARDED != 0
    }

    /// The port and kind, in 24 bits.
    #[inline(always)]
    fn label(&self) -> u64 {
        u64::from(self.port.0) | u64::from(self.kind) << 16
    }

    /// A copy made field by field, for a fast path to hand to its slow one. The original can then stay
    /// in registers. Copied whole through the stack, it would be read with loads wider than its
    /// stores, and each such load waits for every earlier store, those to shared memory included.
    #[inline(always)]
    fn rebuilt(&self) -> Self {
        Self {
            port: self.port,
            kind: self.kind,
            words: [self.words[0], self.words[1], self.words[2]],
        }
    }

    #[inline(always)]
    fn from_label(label: u64, words: [u64; 3]) -> Self {
        Self { port: Port(label as u16), kind: (label >> 16) as u8, words }
    }
}

/// A frame's bytes, as the sender has them.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    /// Copied before the send returns.
    Bytes(&'a [u8]),
    /// Copied if small, and otherwise kept until it has left.
    Piece(&'a Piece),
}

impl<'a> Body<'a> {
    pub const EMPTY: Body<'static> = Body::Bytes(&[]);

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Body::Bytes(bytes) => bytes,
            Body::Piece(piece) => piece,
        }
    }

    /// See `Head::rebuilt`.
    #[inline(always)]
    fn rebuilt(self) -> Self {
        match self {
            Body::Bytes(bytes) => Body::Bytes(bytes),
            Body::Piece(piece) => Body::Piece(piece),
        }
    }

    /// The bytes as a piece that outlasts the send.
    pub fn keep(&self, scratch: &mut Scratch) -> Result<Piece> {
        match self {
            Body::Bytes(bytes) => scratch.copy(bytes, Need::Essential),
            Body::Piece(piece) => Ok(Piece::clone(piece)),
        }
    }
}

/// A frame that has arrived.
pub struct Frame {
    pub source: Rank,
    pub head: Head,
    pub body: Piece,
}

impl Frame {
    pub fn view(&self) -> View<'_> {
        View { source: self.source, head: self.head, body: &self.body, memory: self.body.region() }
    }
}

/// A frame that has arrived, where it lies.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub source: Rank,
    pub head: Head,
    pub body: &'a [u8],
    /// What the body is a part of. Its sender may still be writing the rest.
    memory: &'a Region,
}

impl View<'_> {
    /// See `Head::rebuilt`.
    #[inline(always)]
    pub fn rebuilt(&self) -> Self {
        Self {
            source: self.source,
            head: self.head.rebuilt(),
            body: self.body,
            memory: self.memory,
        }
    }

    /// The body's whole words.
    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        buffer::as_words(self.body)
    }

    /// The body, for as long as it is needed. Nothing is copied.
    #[inline(always)]
    pub fn keep(&self) -> Piece {
        // SAFETY: the only bytes of this memory that safe code is shown are bodies that are complete.
        unsafe { Piece::within(self.memory, self.body) }
    }

    #[inline(always)]
    pub fn to_frame(self) -> Frame {
        Frame { source: self.source, head: self.head.rebuilt(), body: self.keep() }
    }
}

/// Stands for a frame and all before it to the same rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Receipt(pub u64);

impl Receipt {
    /// The frame has left already.
    pub const SENT: Self = Self(0);
}

/// A network that reaches every other rank.
pub trait Transport {
    /// Queues a frame. On failure nothing is queued.
    fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt>;

    /// Sends a frame at once, with those queued for `to`, if it is small and nothing is in the way.
    fn try_send(&mut self, _to: Rank, _head: &Head, _body: &[u8]) -> Option<Receipt> {
        None
    }

    /// Starts what is queued, as far as the network takes it now.
    fn flush(&mut self) -> Result<()>;

    /// Starts all that is queued, however much is in flight, since this rank may not poll again.
    fn flush_all(&mut self) -> Result<()> {
        self.flush()
    }

    /// Moves sends and receives along, adds to the frames that have `arrived`, and says whether
    /// anything happened.
    fn poll(&mut self, arrived: &mut Arrivals) -> Result<bool>;

    /// As `poll`, for a caller that has nothing else to look at.
    fn poll_patiently(&mut self, arrived: &mut Arrivals) -> Result<bool> {
        self.poll(arrived)
    }

    /// Leaves no receive with the network, as `MPI_Finalize` demands, until the next call. Nothing is lost.
    fn withdraw(&mut self, _arrived: &mut Arrivals) -> Result<()> {
        Ok(())
    }

    /// Whether `to` can get these frames with no more help from this rank.
    fn has_sent(&self, to: Rank, receipt: Receipt) -> bool;

    /// Whether a transfer is under way, so that `poll` has work.
    fn is_busy(&self) -> bool;

    /// Messages sent less messages received. Over all ranks it sums to 0 when none is in flight.
    fn balance(&self) -> i64;

    /// Lets go of what has been idle since the last call. That may queue messages.
    fn trim(&mut self) {}
}
