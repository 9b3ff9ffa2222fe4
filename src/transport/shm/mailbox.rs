//! How a rank learns that a peer has begun to write to it, without watching every peer.
//!
//! The sender leaves its news in the pair's *mailbox*, and rings the receiver's *bell*: a bitmap with
//! a bit for each sender. Neither is touched while frames flow through an open queue.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::word::{AtomicWord, ones};
use crate::buffer::Loan;

pub struct Bell<'a, W>(pub &'a [W]);

impl<W: AtomicWord> Bell<'_, W> {
    pub fn ring(&self, seat: usize) {
        // Release: whoever hears it must see the mailbox.
        self.0[seat / 64].set_bits(1 << (seat % 64), Release);
    }

    #[inline(always)]
    pub fn has_rung(&self) -> bool {
        self.0.iter().any(|word| word.get(Relaxed) != 0)
    }

    /// The seats that have rung since the last call.
    pub fn answer(&self) -> impl Iterator<Item = usize> {
        let rung = self.0.iter().enumerate().filter(|(_, word)| word.get(Relaxed) != 0);
        rung.flat_map(|(index, word)| {
            ones(word.replace(0, Acquire)).map(move |bit| 64 * index + bit)
        })
    }
}

/// What one rank tells one other outside their queue.
#[derive(Default)]
#[repr(C)]
pub struct PairMailbox<W> {
    /// The first chunk of a queue that the receiver has not found yet.
    opening: [W; 3],
    /// How many frames have taken a detour: by now, and by the sender's last arrival at a barrier.
    pub detours: W,
    pub detours_at_barrier: W,
    /// How many chunks all the pair's queues have had.
    pub chunks: W,
}

impl<W: AtomicWord> PairMailbox<W> {
    /// Offers a queue. The mailbox must be empty.
    pub fn post(&self, chunk: Loan) {
        let [first, rest @ ..] = chunk.brief();
        self.opening[1..].iter().zip(rest).for_each(|(word, value)| word.set(value, Relaxed));
        // Release: a receiver that has just finished the last queue looks without a ring.
        self.opening[0].set(first, Release);
    }

    pub fn peek(&self) -> Option<Loan> {
        let first = self.opening[0].get(Acquire);
        (first != 0).then(|| {
            Loan::of_whole([first, self.opening[1].get(Relaxed), self.opening[2].get(Relaxed)])
        })
    }

    /// Tells the sender that its queue has been found.
    pub fn empty(&self) {
        self.opening[0].set(0, Release);
    }
}
