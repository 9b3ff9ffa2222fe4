//! The layout of a *batch*: the frames to one rank that travel as one MPI message.
//!
//! | a frame's first word, from the lowest bit | then |
//! |---|---|
//! | port and kind (24), changed words (3), body size (27), aligned (1) | those words; the body, padded to a word |
//!
//! A head's words are sent only where they differ from the frame before. A batch's first frame is
//! compared with the first of the last batch but one, since odd and even steps take turns.
//!
//! The top nine bits of a batch's first word are its own: whether a body travels apart, and the
//! room of the receive for the next batch. Such a body's whole head and its size end the batch.
//!
//! A *bare* batch is only a small body: its one frame has that same head, and the room stays. So a
//! steady step sends not a byte more than hand-written code, and stays within the same limits for
//! inline sends. Its length is whole words, which no other small batch's is.

use super::Head;
use crate::buffer;
use crate::error::{Error, Result, error};

/// The most that a head takes in front of its body, and the note about a body that travels apart.
pub const LARGEST_HEAD: usize = 32;
pub const NOTE: usize = 40;
/// An aligned body starts at a multiple of this, so that MPI copies between addresses that agree.
pub const ALIGNMENT: usize = 64;

pub const LARGEST_BARE: usize = 4 << 10;
/// What follows the last word of a batch that must not look bare.
pub const NOT_BARE: usize = 1;

const CHANGED_SHIFT: u32 = 24;
const SIZE_SHIFT: u32 = 27;
/// In place of a size: the batch has this word and no frame.
const NO_FRAME: u64 = (1 << 27) - 1;
const ALIGNED: u64 = 1 << 54;
const APART: u64 = 1 << 55;
const ROOM_SHIFT: u32 = 56;

pub const BLANK: [u8; 8] = (NO_FRAME << SIZE_SHIFT).to_ne_bytes();

/// The heads of the first frames of the last two batches.
#[derive(Clone, Copy, Default)]
pub struct Base {
    heads: [Head; 2],
    turn: bool,
}

impl Base {
    /// What the next batch's first head is compared with.
    #[inline(always)]
    pub fn get(&self) -> &Head {
        &self.heads[usize::from(self.turn)]
    }

    #[inline(always)]
    pub fn push(&mut self, head: &Head) {
        self.heads[usize::from(self.turn)] = head.rebuilt();
        self.repeat();
    }

    /// As `push`, for the head that `get` gives.
    #[inline(always)]
    pub fn repeat(&mut self) {
        self.turn = !self.turn;
    }
}

#[inline(always)]
pub fn is_bare(size: usize) -> bool {
    size <= LARGEST_BARE && size.is_multiple_of(8)
}

/// Writes the head of a frame with a body of `size` bytes, and says how long it is. It may touch
/// `LARGEST_HEAD` bytes.
#[inline(always)]
pub fn write_head(to: &mut [u8], head: &Head, size: usize, before: &[u64; 3]) -> usize {
    debug_assert!((size as u64) < NO_FRAME);
    let to = &mut to[..LARGEST_HEAD];
    let (mut first, mut len) = (head.label() | (size as u64) << SIZE_SHIFT, 8);
    for (place, (&word, &old)) in (0..).zip(head.words.iter().zip(before)) {
        if word != old {
            put(&mut to[len..], word);
            (first, len) = (first | 1 << (CHANGED_SHIFT + place), len + 8);
        }
    }
    put(to, first);
    len
}

/// As `write_head`, at `start` in `batch`, for a body that is aligned. Says where that starts.
#[inline(always)]
pub fn write_aligned_head(
    batch: &mut [u8],
    start: usize,
    head: &Head,
    size: usize,
    before: &[u64; 3],
) -> usize {
    let len = write_head(&mut batch[start..], head, size, before);
    add_bits(&mut batch[start..], ALIGNED);
    (start + len).next_multiple_of(ALIGNMENT)
}

#[inline(always)]
fn put(to: &mut [u8], word: u64) {
    to[..8].copy_from_slice(&word.to_ne_bytes());
}

#[inline(always)]
fn add_bits(to: &mut [u8], bits: u64) {
    put(to, bytemuck::pod_read_unaligned::<u64>(&to[..8]) | bits);
}

/// The end of a batch whose last frame has a body of `size` bytes that travels apart.
pub fn note(head: &Head, size: usize) -> [u64; NOTE / 8] {
    [head.label(), head.words[0], head.words[1], head.words[2], size as u64]
}

/// Finishes `batch`.
#[inline(always)]
pub fn stamp(batch: &mut [u8], next_room: u8, has_note: bool) {
    add_bits(batch, u64::from(next_room) << ROOM_SHIFT | if has_note { APART } else { 0 });
}

/// What a batch says of itself.
pub struct Preamble {
    pub next_room: u8,
    /// The bytes at its start that are frames.
    pub frames: usize,
    /// The head and size of the body that follows.
    pub apart: Option<(Head, usize)>,
}

#[inline(always)]
pub fn contents(batch: &[u8]) -> Result<Preamble> {
    let words = buffer::as_words(batch);
    let &first = words.first().ok_or_else(damaged)?;
    let (mut frames, mut apart) = (batch.len(), None);
    if first & APART != 0 {
        let &[label, words @ .., size] = words[1..].last_chunk::<5>().ok_or_else(damaged)?;
        (frames, apart) =
            ((frames & !7) - NOTE, Some((Head::from_label(label, words), size as usize)));
    }
    let frames = if first >> SIZE_SHIFT & NO_FRAME == NO_FRAME { 0 } else { frames };
    Ok(Preamble { next_room: (first >> ROOM_SHIFT) as u8, frames, apart })
}

/// A frame in a batch.
#[derive(Clone, Copy, Default)]
pub struct FrameCursor {
    pub head: Head,
    /// Where its body starts and ends.
    pub start: usize,
    pub end: usize,
}

impl FrameCursor {
    /// Stands before a batch's first frame.
    #[inline(always)]
    pub fn before(base: &Base) -> Self {
        Self { head: base.get().rebuilt(), start: 0, end: 0 }
    }

    #[inline(always)]
    pub fn is_last(&self, frames: &[u8]) -> bool {
        self.end + 8 > frames.len() & !7
    }

    /// Moves on to the next frame. `None` is damage.
    #[inline(always)]
    pub fn advance(&mut self, frames: &[u8]) -> Option<()> {
        let (words, mut at) = (buffer::as_words(frames), self.end.div_ceil(8) + 1);
        let first = *words.get(at - 1)?;
        for (place, word) in (0..).zip(&mut self.head.words) {
            if first >> (CHANGED_SHIFT + place) & 1 != 0 {
                *word = *words.get(at)?;
                at += 1;
            }
        }
        (self.head.port.0, self.head.kind) = (first as u16, (first >> 16) as u8);
        self.start =
            if first & ALIGNED != 0 { (8 * at).next_multiple_of(ALIGNMENT) } else { 8 * at };
        self.end = self.start + (first >> SIZE_SHIFT & NO_FRAME) as usize;
        (self.end <= frames.len()).then_some(())
    }
}

#[cold]
pub fn damaged() -> Error {
    error!(Internal, "a damaged message arrived; do all ranks run the same Postillion?")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buffer::{Need, Pool, Scratch, padded};
    use crate::transport::Port;

    fn decode(batch: &[u8], words: [u64; 3]) -> Option<Vec<(Head, Vec<u8>)>> {
        let base = Base { heads: [Head { words, ..Head::default() }; 2], turn: false };
        let frames = &batch[..contents(batch).ok()?.frames];
        let (mut cursor, mut found) = (FrameCursor::before(&base), Vec::new());
        while !cursor.is_last(frames) {
            cursor.advance(frames)?;
            found.push((cursor.head, frames[cursor.start..cursor.end].to_vec()));
        }
        Some(found)
    }

    #[test]
    fn fuzz_batches_decode_whole_and_damaged_ones_never_panic() {
        let mut scratch = Scratch::new(&Pool::new());
        let mut refused = 0;
        for seed in 0..5000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut bytes, mut frames, mut base) = (Vec::new(), Vec::new(), [seed; 3]);
            for _ in 0..random.usize(1..6) {
                let words = base.map(|word| if random.bool() { word } else { random.u64(..) });
                let head = Head { port: Port(random.u16(..)), kind: random.u8(..), words };
                let body = vec![random.u8(..); random.usize(..40)];
                let start = bytes.len();
                bytes.resize(start + LARGEST_HEAD, 0);
                let len = write_head(&mut bytes[start..], &head, body.len(), &base);
                bytes.truncate(start + len);
                bytes.extend(&body);
                bytes.resize(padded(bytes.len()), 0);
                frames.push((head, body));
                base = words;
            }
            let batch = scratch.copy(&bytes, Need::Essential).unwrap();
            assert_eq!(decode(&batch, [seed; 3]), Some(frames), "seed {seed}");

            for _ in 0..3 {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            bytes.truncate(bytes.len().saturating_sub(random.usize(..20)));
            let batch = scratch.copy(&bytes, Need::Essential).unwrap();
            refused += usize::from(decode(&batch, [seed; 3]).is_none());
        }
        assert!(refused > 2500);
    }
}
