//! An allreduce by recursive doubling that never blocks. With no words it is a barrier.
//!
//! Ranks beyond the largest power of two first hand their words to a partner below it, and get the
//! result back from there.

use super::{Collective, Context};
use crate::buffer;
use crate::error::Result;
use crate::ids::Rank;

/// Rounds 1 to 31 double. These two come before and after.
const FOLD: u32 = 0;
const UNFOLD: u32 = 32;

#[derive(Default)]
pub struct Allreduce {
    /// This rank's operand, and in the end the result.
    pub words: Vec<u64>,
    wave: u32,
    round: u32,
    /// This round's partner, once this rank has sent its part.
    awaited: Option<Rank>,
}

impl From<Vec<u64>> for Allreduce {
    fn from(words: Vec<u64>) -> Self {
        Self { words, ..Self::default() }
    }
}

impl Allreduce {
    /// Begins `collective`'s next allreduce, on `words`.
    pub fn start(&mut self, collective: &Collective) {
        self.wave = collective.waves.replace(collective.waves.get().wrapping_add(1));
        (self.round, self.awaited) = (FOLD, None);
    }

    pub fn awaited(&self) -> Option<Rank> {
        self.awaited
    }

    /// Goes as far as it can, and says whether the result is there.
    pub fn advance(
        &mut self,
        context: &Context,
        collective: &Collective,
        mut combine: impl FnMut(&mut Vec<u64>, &[u64]),
    ) -> Result<bool> {
        let (own, size) = (context.rank().0, context.size() as u32);
        let core = 1 << size.ilog2();
        let (extra, twin) = (own >= core, Some(Rank(own ^ core)).filter(|twin| twin.0 < size));
        while self.round <= UNFOLD {
            let (to, from) = match self.round {
                FOLD if extra => (twin, None),
                FOLD => (None, twin),
                UNFOLD if extra => (None, twin),
                UNFOLD => (twin, None),
                round if extra || 1 << (round - 1) == core => {
                    self.round = UNFOLD;
                    continue;
                }
                round => (Some(Rank(own ^ 1 << (round - 1))), Some(Rank(own ^ 1 << (round - 1)))),
            };
            // Subjects with the top bit set are this module's.
            let subject = 1 << 31 | self.wave << 6 | self.round;
            if let (Some(to), None) = (to, self.awaited) {
                collective.send(context, to, subject, buffer::as_bytes(&self.words))?;
            }
            self.awaited = from;
            if from.is_some() {
                let Some(letter) = collective.try_receive(context, from, subject) else {
                    return Ok(false);
                };
                if self.round == UNFOLD {
                    self.words.clear();
                    self.words.extend(letter.body.words());
                } else {
                    combine(&mut self.words, letter.body.words());
                }
            }
            (self.round, self.awaited) = (self.round + 1, None);
        }
        Ok(true)
    }
}
