//! How small runs lie in a pack: each has a word before it, and is padded to a word.
//!
//! | in a pack of | `stream` | `lane` | `count` |
//! |---|---|---|---|
//! | messages | 0 | the run's | its words |
//! | items | the run's | the run's | its items |
//! | items | the size of the items in the runs that follow | 0 | 0 |

use crate::buffer;
use crate::error::{Result, bail};
use crate::ids::Rank;

const LANE_BITS: u64 = 0xffff << 16;

#[derive(Clone, Copy)]
pub struct PackEntry {
    pub stream: u32,
    pub lane: u16,
    pub count: u16,
}

impl PackEntry {
    #[inline(always)]
    pub fn item_size(size: usize) -> Self {
        Self { stream: size as u32, lane: 0, count: 0 }
    }

    #[inline(always)]
    fn from_word(word: u64) -> Self {
        Self { stream: (word >> 32) as u32, lane: (word >> 16) as u16, count: word as u16 }
    }

    #[inline(always)]
    pub fn word(self) -> u64 {
        u64::from(self.stream) << 32 | u64::from(self.lane) << 16 | u64::from(self.count)
    }
}

/// The runs in a pack, each with its entry and the size of what that counts.
pub struct Unpacker<'a> {
    words: &'a [u64],
    unit: usize,
}

impl<'a> Unpacker<'a> {
    pub fn new(words: &'a [u64]) -> Self {
        Self { words, unit: 8 }
    }

    /// The next run and its lane, if that is `last`'s or a later one, and its entry is otherwise the same.
    /// Where it ends is then known before it has been read.
    #[inline(always)]
    pub fn next_like(&mut self, last: PackEntry) -> Option<(u16, &'a [u8])> {
        let word = *self.words.first()?;
        let lane = PackEntry::from_word(word).lane;
        let follows = (word ^ last.word()) & !LANE_BITS == 0 && lane >= last.lane;
        if follows { self.take_run(last.count).map(|run| (lane, run)) } else { None }
    }

    /// Passes the entry that comes next, and its run.
    #[inline(always)]
    fn take_run(&mut self, count: u16) -> Option<&'a [u8]> {
        let size = self.unit * usize::from(count);
        let (run, rest) = self.words.split_at_checked(1 + size.div_ceil(8))?;
        self.words = rest;
        buffer::as_bytes(run).get(8..8 + size)
    }

    /// Once there are no more runs, says whether that was the pack's end.
    pub fn check_whole(&self, source: Rank) -> Result<()> {
        if !self.words.is_empty() {
            bail!(Internal, "a damaged pack arrived from rank {source}");
        }
        Ok(())
    }
}

impl<'a> Iterator for Unpacker<'a> {
    type Item = (PackEntry, usize, &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let entry = PackEntry::from_word(*self.words.first()?);
            if entry.count > 0 {
                return self.take_run(entry.count).map(|run| (entry, self.unit, run));
            }
            (self.unit, self.words) = (entry.stream as usize, &self.words[1..]);
        }
    }
}
