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

    /// As `==`, with no wide load. See `rebuilt`.
    #[inline(always)]
    fn is(&self, other: &Self) -> bool {
        let ([a, b, c], [x, y, z]) = (&self.words, &other.words);
        *c == *z && self.kind == other.kind && *a == *x && self.port == other.port && *b == *y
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
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View {
            source: self.source,
            head: self.head.rebuilt(),
            body: &self.body,
            memory: self.body.region(),
        }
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
        self.keep_first(self.body.len())
    }

    #[inline(always)]
    pub fn keep_first(&self, size: usize) -> Piece {
        // SAFETY: the only bytes of this memory that safe code is shown are bodies that are complete.
        unsafe { Piece::within(self.memory, &self.body[..size]) }
    }

    #[inline(always)]
    pub fn to_frame(self) -> Frame {
        Frame { source: self.source, head: self.head.rebuilt(), body: self.keep() }
    }
}

/// A wait for one frame from one rank, and what it has found.
pub struct Hearing {
    /// The frame's port and kind, and the bits of its last word that are set in `mask`. Then its whole head.
    pub head: Head,
    mask: u64,
    pub body: Option<Piece>,
    /// See [`Transport::is_busy`].
    is_busy: bool,
}

impl Hearing {
    #[inline(always)]
    pub fn new(port: Port, kind: u8, last_word: u64, mask: u64) -> Self {
        Self {
            head: Head { port, kind, words: [0, 0, last_word] },
            mask,
            body: None,
            is_busy: true,
        }
    }

    #[inline(always)]
    fn wants(&self, head: &Head) -> bool {
        (head.port, head.kind, head.words[2] & self.mask)
            == (self.head.port, self.head.kind, self.head.words[2])
    }

    #[inline(always)]
    fn hear(&mut self, head: &Head, body: Piece) {
        self.head.words = head.rebuilt().words;
        // There is none to drop.
        std::mem::forget(self.body.replace(body));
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

    /// Sends a frame at once, if it is small and nothing is in the way.
    fn try_send(&mut self, _to: Rank, _head: &Head, _body: &[u8]) -> Option<Receipt> {
        None
    }

    /// As `try_send`, for a large body, which is kept until it has left.
    fn try_send_in_place(&mut self, _to: Rank, _head: &Head, _body: &Piece) -> Option<Receipt> {
        None
    }

    /// Starts what is queued, as far as the network takes it now.
    fn flush(&mut self) -> Result<()>;

    /// Starts all that is queued, however much is in flight, since this rank may not poll again.
    fn flush_all(&mut self) -> Result<()> {
        self.flush()
    }

    /// Moves sends and receives along, adds to the frames that have `arrived`, and says whether
    /// anything happened. A caller that has nothing else to look at `is_patient`.
    fn poll(&mut self, arrived: &mut Arrivals, is_patient: bool) -> Result<bool>;

    /// Gives `from`'s next message a moment to come, and looks for no other. It goes to `hearing`, or to
    /// the frames that have `arrived`.
    fn hear(&mut self, _from: Rank, _hearing: &mut Hearing, _arrived: &mut Arrivals) -> Result<()> {
        Ok(())
    }

    /// Gives the sends a moment to finish.
    fn poll_sends(&mut self) -> Result<()> {
        Ok(())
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
