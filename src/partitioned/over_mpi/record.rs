//! What packets hold: records, each a head and perhaps a body. Numbers are little-endian.

use crate::error::{Error, Result, error};

/// Under every common MPI's eager limit, so that a packet never waits for its receiver.
pub const PACKET_BYTES: usize = 3968;
pub const HEAD_BYTES: usize = 16;
/// A run of up to this size travels in a packet. A longer one is a message of its own.
pub const INLINE_BYTES: usize = PACKET_BYTES - HEAD_BYTES;

/// Stands for the kind in a head of 8 bytes, whose data runs to the packet's end. Most packets have
/// just that, and on a fast network each cache line of a message shows.
const BRIEF: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// The body is the channel's bytes from `start` on.
    Data,
    /// `length` partitions from `start` on are ready, in a channel that has no bytes.
    Ready,
    /// `length` bytes from `start` on follow as a message, under the channel's first tag.
    Announce,
    /// The receiver has started round `start`, and the sender may end `length` rounds beyond it.
    /// `round` is 1 if it is going to tell of every start.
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

    /// The short form of the head of a packet's last record, if it has one.
    #[inline]
    pub fn encode_briefly(self) -> Option<[u8; 8]> {
        let (start, number) = (u32::try_from(self.start).ok()?, u16::try_from(self.number).ok()?);
        let word = u64::from(start) << 32 | u64::from(number) << 16 | u64::from(self.round) << 8;
        (self.kind == RecordKind::Data).then(|| (word | u64::from(BRIEF)).to_le_bytes())
    }

    /// The first record of `bytes`: its head, its body, and what follows.
    #[inline(always)]
    pub fn decode(bytes: &[u8]) -> Result<(Self, &[u8], &[u8])> {
        let (low, rest) = bytes.split_first_chunk().ok_or_else(garbled)?;
        let low = u64::from_le_bytes(*low);
        let round = (low >> 8) as u8;
        if low as u8 == BRIEF {
            let head =
                Self::new(RecordKind::Data, (low >> 16) as u16 as u32, low >> 32, rest.len());
            return Ok((Self { round, ..head }, rest, &[]));
        }
        let (high, rest) = rest.split_first_chunk().ok_or_else(garbled)?;
        let high = u64::from_le_bytes(*high);
        let kind = *RecordKind::ALL.get(usize::from(low as u8)).ok_or_else(garbled)?;
        let (number, length) = (high as u32, (high >> 32) as u32);
        let size = if kind.has_body() { length as usize } else { 0 };
        let (body, rest) = rest.split_at_checked(size).ok_or_else(garbled)?;
        Ok((Self { kind, round, start: low >> 16, number, length }, body, rest))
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
                0 | 12 => dice.u8(0..12).wrapping_sub(u8::from(at == 0)),
                13..16 => u8::from(dice.u8(..) < 9),
                _ => dice.u8(..),
            };
            let bytes: Vec<u8> = (0..12 + seed % 20).map(byte).collect();
            if let Ok((head, body, rest)) = RecordHead::decode(&bytes) {
                let (long, brief) = (head.encode(), head.encode_briefly().unwrap_or_default());
                let head: &[u8] = if bytes[0] == BRIEF { &brief } else { &long };
                assert_eq!([head, body, rest].concat(), bytes, "seed {seed}");
                decoded += 1;
            }
        }
        assert!((5_000..15_000).contains(&decoded));
    }
}
