//! What packets hold: records, each a head of 16 bytes and perhaps a body. Numbers are little-endian.

use crate::error::{Error, Result, error};

/// Under every common MPI's eager limit, so that a packet never waits for its receiver.
pub const PACKET_BYTES: usize = 3968;
pub const HEAD_BYTES: usize = 16;
/// A run of up to this size travels in a packet. A longer one is a message of its own.
pub const INLINE_BYTES: usize = PACKET_BYTES - HEAD_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// The body is the channel's bytes from `start` on.
    Data,
    /// `length` partitions from `start` on are ready, in a channel that has no bytes.
    Ready,
    /// `length` bytes from `start` on follow as a message, under the channel's first tag.
    Announce,
    /// The receiver has started round `start`, and the sender may end `length` rounds beyond it.
    Credit,
    /// The sender has made a channel. The body is its label and terms.
    Offer,
    /// The sender is gone, and round `start` will never be whole. The body counts its messages.
    End,
    /// The receiver has had `start` rounds, and takes no more. The body is its verdict.
    Refusal,
    /// The receiver has had the end and every message, so the number and the tags are free.
    Done,
    /// The rank has given up its context. `start` is an error's kind, and the body its text.
    Farewell,
}

impl RecordKind {
    const ALL: [Self; 9] = [
        Self::Data,
        Self::Ready,
        Self::Announce,
        Self::Credit,
        Self::Offer,
        Self::End,
        Self::Refusal,
        Self::Done,
        Self::Farewell,
    ];

    /// Whether the head's length is that of a body.
    #[inline]
    fn has_body(self) -> bool {
        matches!(self, Self::Data | Self::Offer | Self::End | Self::Refusal | Self::Farewell)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordHead {
    pub kind: RecordKind,
    /// The round's low byte, which is enough since a sender is never far ahead.
    pub round: u8,
    /// Below 2^48.
    pub start: u64,
    /// Names the channel among those of its sender's rank.
    pub number: u32,
    pub length: u32,
}

pub fn garbled() -> Error {
    error!(Internal, "a channel's message is garbled; do all ranks run the same Postillion?")
}

impl RecordHead {
    /// The head of a record that belongs to no round.
    pub fn new(kind: RecordKind, number: u32, start: u64, length: usize) -> Self {
        Self { kind, round: 0, start, number, length: length as u32 }
    }

    #[inline]
    pub fn encode(self) -> [u8; HEAD_BYTES] {
        let low = self.start << 16 | u64::from(self.round) << 8 | self.kind as u64;
        let high = u64::from(self.length) << 32 | u64::from(self.number);
        (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
    }

    /// The first record of `bytes`, with its body.
    #[inline]
    pub fn decode(bytes: &[u8]) -> Result<(Self, &[u8])> {
        let (head, rest) = bytes.split_first_chunk().ok_or_else(garbled)?;
        let both = u128::from_le_bytes(*head);
        let (low, high) = (both as u64, (both >> 64) as u64);
        let kind = *RecordKind::ALL.get(usize::from(low as u8)).ok_or_else(garbled)?;
        let (number, length) = (high as u32, (high >> 32) as u32);
        let body = rest.get(..if kind.has_body() { length as usize } else { 0 });
        let head = Self { kind, round: (low >> 8) as u8, start: low >> 16, number, length };
        Ok((head, body.ok_or_else(garbled)?))
    }
}

pub fn encode_words<const N: usize>(words: [u64; N]) -> [[u8; 8]; N] {
    words.map(u64::to_le_bytes)
}

pub fn decode_words<const N: usize>(body: &[u8]) -> Result<[u64; N]> {
    let words = bytemuck::try_cast_slice::<_, [u8; 8]>(body).map_err(|_| garbled())?;
    Ok(<[[u8; 8]; N]>::try_from(words).map_err(|_| garbled())?.map(u64::from_le_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_give_an_error_or_the_record_that_encodes_to_them() {
        let mut decoded = 0;
        for seed in 0..20_000 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let byte = |at| match at {
                0 | 12 => dice.u8(0..12),
                13..16 => u8::from(dice.u8(..) < 9),
                _ => dice.u8(..),
            };
            let bytes: Vec<u8> = (0..12 + seed % 20).map(byte).collect();
            if let Ok((head, body)) = RecordHead::decode(&bytes) {
                assert!(bytes.starts_with(&[&head.encode(), body].concat()), "seed {seed}");
                decoded += 1;
            }
        }
        assert!((5_000..15_000).contains(&decoded));
    }
}
