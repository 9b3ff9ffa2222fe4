//! How a queue's writer publishes an entry with one store, and its reader finds it with one load.
//!
//! An entry begins with a control word, whose low 16 bits count the entries. The reader watches the
//! place where the next entry will begin. That place may hold old data which happens to look like
//! the next stamp, so the writer checks it, and spoils it if so, before it lets the reader get there.
//! Clearing it every time would cost a second cache miss for each entry.

use std::sync::atomic::Ordering;

use super::word::AtomicWord;

/// The stamp of the next entry. Writer and reader each keep one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(u16);

impl Stamp {
    /// Not 0, so that a word of zeros is no entry.
    pub const FIRST: Self = Self(1);

    /// The control word of an entry with this stamp.
    #[inline(always)]
    pub const fn on(self, label: u64) -> u64 {
        label << 16 | self.0 as u64
    }

    /// Readies the place of the next entry for a reader.
    #[inline(always)]
    pub fn prepare(self, next: &impl AtomicWord) {
        if next.get(Ordering::Relaxed) as u16 == self.0 {
            next.set((!self.0).into(), Ordering::Relaxed);
        }
    }

    /// Publishes the entry at `here` with a 48-bit `label`. The next entry will be at `next`.
    #[inline(always)]
    pub fn publish(&mut self, here: &impl AtomicWord, next: &impl AtomicWord, label: u64) {
        let stamp = *self;
        self.advance();
        self.prepare(next);
        // Release: a reader that sees this stamp must see the entry, and `next` as spoiled.
        here.set(stamp.on(label), Ordering::Release);
    }

    /// The label of the entry at `here`, if it has been published.
    #[inline(always)]
    pub fn peek(&self, here: &impl AtomicWord) -> Option<u64> {
        let word = here.get(Ordering::Acquire);
        (word as u16 == self.0).then_some(word >> 16)
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.0 = self.0.wrapping_add(1);
    }
}
