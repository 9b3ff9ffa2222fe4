//! What the two ends of a board tell each other.
//!
//! Round `n`, counted from 1, uses slot `n % 2`. The sender fills a piece and then raises its flag.
//! It starts round `n + 2` only once the receiver has taken round `n`, so filling never waits.
//! Each word has one writer, and nothing is ever cleared.

use std::ops::Range;

use super::atomic::Ordering::{Acquire, Release};
use super::atomic::{AtomicU8, AtomicU64};

/// Whether the receiver will take more rounds, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Open,
    Destroyed,
    OutOfMemory,
    /// The receiver's buffer has this many bytes.
    Mismatch(usize),
}

impl Verdict {
    pub fn to_word(self) -> u64 {
        match self {
            Self::Open => 0,
            Self::Destroyed => 1,
            Self::OutOfMemory => 2,
            Self::Mismatch(total) => 3 + total as u64,
        }
    }

    pub fn from_word(word: u64) -> Self {
        match word {
            0 => Self::Open,
            1 => Self::Destroyed,
            2 => Self::OutOfMemory,
            _ => Self::Mismatch((word - 3) as usize),
        }
    }
}

/// The receiver's news. Once the verdict is other than `Open`, the count is final.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundReceipt {
    /// The rounds that it has copied out whole.
    pub taken: u64,
    pub verdict: Verdict,
}

/// How many pieces a bell stands for.
pub const BELL_SPAN: usize = 128;

/// Stores `value` in each of `flags`, with release order. Runs of eight are unrolled.
#[inline(always)]
pub fn set_all(flags: &[AtomicU8], value: u8) {
    let (eights, rest) = flags.as_chunks::<8>();
    let set = |flag: &AtomicU8| flag.store(value, Release);
    eights.iter().for_each(|eight| eight.iter().for_each(set));
    rest.iter().for_each(set);
}

/// Whether each of `flags` holds `value`, with acquire order, and no branch for each.
#[inline(always)]
pub fn are_all(flags: &[AtomicU8], value: u8) -> bool {
    let (eights, rest) = flags.as_chunks::<8>();
    let agree =
        |flags: &[AtomicU8]| flags.iter().fold(0, |all, it| all | it.load(Acquire) ^ value) == 0;
    eights.iter().all(|eight| agree(eight)) && rest.iter().all(|it| it.load(Acquire) == value)
}

/// A view of a board's words, all of which start as 0.
#[derive(Clone, Copy)]
pub struct Signals<'a> {
    pub round: u64,
    /// The slot's flags. A raised one holds the round's low byte, which differs from that of the
    /// round before it in the slot.
    pub flags: &'a [AtomicU8],
    /// A copy of the last flag of each span, or none. A receiver that wants everything polls
    /// these, since each read of a line of flags stalls a sender that is busy raising them.
    pub bells: &'a [AtomicU8],
    pub taken: &'a AtomicU64,
    pub verdict: &'a AtomicU64,
    /// The first round that will never be whole, once the sender is gone.
    pub end: &'a AtomicU64,
}

impl Signals<'_> {
    #[inline(always)]
    pub fn raise(&self, pieces: Range<usize>) {
        // Release: whoever sees the flag must see the piece.
        set_all(&self.flags[pieces.clone()], self.round as u8);
        let end =
            if pieces.end == self.flags.len() { self.bells.len() } else { pieces.end / BELL_SPAN };
        let spans = pieces.start / BELL_SPAN..end;
        if !spans.is_empty() {
            set_all(self.bells.get(spans).unwrap_or_default(), self.round as u8);
        }
    }

    /// Whether the span with `piece` is known not to be whole yet.
    #[inline(always)]
    pub fn is_early_for(&self, piece: usize) -> bool {
        self.bells.get(piece / BELL_SPAN).is_some_and(|bell| bell.load(Acquire) != self.round as u8)
    }

    /// A bit for each of at most 32 `pieces`, the first lowest, set if its flag is raised.
    #[inline(always)]
    pub fn raised(&self, pieces: Range<usize>) -> u32 {
        if pieces.len() >= 8 && are_all(&self.flags[pieces.clone()], self.round as u8) {
            return u32::MAX >> (32 - pieces.len());
        }
        let bit = |flag: &AtomicU8| u32::from(flag.load(Acquire) == self.round as u8);
        self.flags[pieces].iter().rfold(0, |bits, flag| bits << 1 | bit(flag))
    }

    pub fn give_receipt(&self, receipt: RoundReceipt) {
        // Release: the slot has been read before the sender may fill it again.
        self.taken.store(receipt.taken, Release);
        if receipt.verdict != Verdict::Open {
            self.verdict.store(receipt.verdict.to_word(), Release);
        }
    }

    pub fn receipt(&self) -> RoundReceipt {
        // The verdict first: the count that comes with a final one must be the final count.
        let verdict = Verdict::from_word(self.verdict.load(Acquire));
        RoundReceipt { taken: self.taken.load(Acquire), verdict }
    }

    /// Says that this round and all later ones will never be whole.
    pub fn end_here(&self) {
        self.end.store(self.round, Release);
    }

    pub fn has_ended(&self) -> bool {
        (1..=self.round).contains(&self.end.load(Acquire))
    }
}
