//! Memory for messages: the one safe face on raw buffers, private or shared.
//!
//! A [`Pool`] recycles blocks. A [`Writer`] appends to one, and seals what it wrote as a [`Piece`]:
//! a counted, read-only slice that queues, transports and handlers pass around without copying.
//! Every byte of a block is initialised, and every piece starts 8-byte aligned. Shared blocks come from
//! an [`Arena`], and are lent to other processes as a [`Region`].

mod arena;
mod block;
mod copy;
mod gaps;
pub mod loan;
mod piece;
mod pool;
mod region;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub mod witness;
mod writer;

pub use arena::{Arena, Lease, Locator, NodeFile};
pub use block::SHARED_PREFIX;
pub use copy::{SHORT_COPY, copy, copy_bytes, copy_short};
pub use piece::{Draft, Piece};
pub use pool::{Need, Place, Pool};
pub use region::{Loan, Region};
pub use writer::{Scratch, Writer};

/// `size` rounded up to whole 8-byte words.
#[inline(always)]
pub const fn padded(size: usize) -> usize {
    size.saturating_add(7) & !7
}

#[inline(always)]
pub fn as_bytes(words: &[u64]) -> &[u8] {
    bytemuck::cast_slice(words)
}

/// The whole words in `bytes`. Panics unless they are aligned.
#[inline(always)]
pub fn as_words(bytes: &[u8]) -> &[u64] {
    bytemuck::cast_slice(&bytes[..bytes.len() & !7])
}
