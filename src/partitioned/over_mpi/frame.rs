//! The relay's small messages. Numbers are 8 bytes, little-endian.

use std::ops::Range;

use crate::error::{Error, Result, error};
use crate::partitioned::staging::{Label, Receipt, Verdict};

/// Under every common MPI's eager limit, so that a frame never waits for its sender's help.
pub const FRAME_BYTES: usize = 3968;
/// A run's first piece and end.
pub const RUN_HEAD: usize = 16;
/// A run of up to this size travels in the frame. A longer one follows it as a payload.
pub const INLINE_BYTES: usize = FRAME_BYTES - 3 * 8 - RUN_HEAD;

/// `serial` names a channel among those from one sender to one receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The sender has made a channel.
    Offer(Label),
    /// Runs of ready pieces fill the rest of the frame.
    Runs { serial: u64, round: u64 },
    /// The sender is gone, and `round` will never be whole.
    End { serial: u64, round: u64 },
    /// From the receiver.
    Receipt { serial: u64, receipt: Receipt },
}

fn put(out: &mut Vec<u8>, words: &[u64]) {
    words.iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
}

pub fn put_run(out: &mut Vec<u8>, pieces: &Range<usize>) {
    put(out, &[pieces.start as u64, pieces.end as u64]);
}

pub fn garbled() -> Error {
    error!(Internal, "a channel's message is garbled; do all ranks run the same Postillion?")
}

impl Frame {
    pub fn encode(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(128);
        match self {
            Self::Offer(label) => {
                put(&mut out, &[0]);
                put(&mut out, &label.to_words());
            }
            Self::Runs { serial, round } => put(&mut out, &[1, serial, round]),
            Self::End { serial, round } => put(&mut out, &[2, serial, round]),
            Self::Receipt { serial, receipt } => {
                put(&mut out, &[3, serial, receipt.taken, receipt.verdict.to_word()]);
            }
        }
        out
    }
}

/// The unread part of a frame.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(garbled)
    }

    fn word(&mut self) -> Result<u64> {
        self.bytes(8)?.try_into().map(u64::from_le_bytes).map_err(|_| garbled())
    }

    pub fn frame(&mut self) -> Result<Frame> {
        let (kind, serial) = (self.word()?, self.word()?);
        Ok(match kind {
            0 => {
                let mut words = [serial; 6];
                for word in &mut words[1..] {
                    *word = self.word()?;
                }
                Frame::Offer(Label::from_words(words).ok_or_else(garbled)?)
            }
            1 => Frame::Runs { serial, round: self.word()? },
            2 => Frame::End { serial, round: self.word()? },
            3 => {
                let (taken, verdict) = (self.word()?, Verdict::from_word(self.word()?));
                Frame::Receipt { serial, receipt: Receipt { taken, verdict } }
            }
            _ => return Err(garbled()),
        })
    }

    /// The next run's pieces, of a channel that has `pieces` in all.
    pub fn run(&mut self, pieces: usize) -> Result<Option<Range<usize>>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let run = self.word()? as usize..self.word()? as usize;
        if run.is_empty() || run.end > pieces { Err(garbled()) } else { Ok(Some(run)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_give_an_error_or_the_frame_that_encodes_to_them() {
        let mut decoded = 0;
        for seed in 0..50_000 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let mut bytes = Vec::new();
            put(&mut bytes, &[dice.u64(0..5)]);
            (0..dice.u8(0..9)).for_each(|_| put(&mut bytes, &[dice.u64(..) >> dice.u32(0..64)]));
            bytes.truncate(bytes.len() - dice.usize(0..2));
            let mut reader = Reader(&bytes);
            if let Ok(frame) = reader.frame() {
                assert_eq!([&frame.encode(), reader.0].concat(), bytes, "seed {seed}");
                while let Ok(Some(run)) = reader.run(1 << 20) {
                    assert!(run.start < run.end && run.end <= 1 << 20, "seed {seed}");
                }
                decoded += 1;
            }
        }
        assert!(decoded > 10_000);
    }
}
