//! The layout of a batch: its sequence number, then for each frame five words (label, body size, the
//! head's three) and the body, padded to a word. A body that travels apart ends the batch.

use crate::buffer::{self, Piece, padded};
use crate::error::{Result, error};
use crate::transport::Head;

/// The largest batch, which is the size of each posted receive.
pub const LIMIT: usize = 33 << 10;
pub const PREFIX: usize = 8;
const HEAD: usize = 40;
/// The largest body that fits in a batch.
pub const LARGEST_BODY: usize = LIMIT - PREFIX - HEAD;
const APART: u64 = 1 << 24;

/// A frame's body, as its batch has it.
pub enum Carried<T> {
    Within(T),
    /// A message of this size follows.
    Apart(usize),
}

pub fn size(body: &Carried<&[u8]>) -> usize {
    match body {
        Carried::Within(bytes) => HEAD + padded(bytes.len()),
        Carried::Apart(_) => HEAD,
    }
}

/// Writes a frame to `to`, which has `size(body)` bytes.
pub fn encode(to: &mut [u8], head: &Head, body: &Carried<&[u8]>) {
    let (label, size, bytes) = match *body {
        Carried::Within(bytes) => (head.label(), bytes.len(), bytes),
        Carried::Apart(size) => (head.label() | APART, size, &[][..]),
    };
    let [first, second, third] = head.words;
    to[..HEAD].copy_from_slice(buffer::as_bytes(&[label, size as u64, first, second, third]));
    buffer::copy(&mut to[HEAD..], bytes);
}

pub fn sequence(batch: &Piece) -> Result<u64> {
    batch.words().first().copied().ok_or_else(damaged)
}

/// The frames of a batch. Damage is an error, and ends them.
pub fn decode(batch: &Piece) -> impl Iterator<Item = Result<(Head, Carried<Piece>)>> {
    let mut offset = PREFIX;
    std::iter::from_fn(move || {
        if offset >= batch.len() {
            return None;
        }
        let (start, rest) = (offset + HEAD, &batch.words()[offset / 8..]);
        offset = usize::MAX;
        let Some(&[label, size, first, second, third]) = rest.first_chunk() else {
            return Some(Err(damaged()));
        };
        let (head, size) = (Head::from_label(label, [first, second, third]), size as usize);
        Some(match label & APART != 0 {
            true if start == batch.len() => Ok((head, Carried::Apart(size))),
            false if size <= batch.len() - start => {
                offset = start + padded(size);
                Ok((head, Carried::Within(batch.slice(start..start + size))))
            }
            _ => Err(damaged()),
        })
    })
}

#[cold]
fn damaged() -> crate::error::Error {
    error!(Internal, "a damaged message arrived; do all ranks run the same Postillion?")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buffer::{Need, Pool, Scratch};
    use crate::transport::Port;

    #[test]
    fn fuzz_batches_decode_whole_and_damaged_ones_never_panic() {
        let mut scratch = Scratch::new(&Pool::new());
        let mut refused = 0;
        for seed in 0..5000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut bytes, mut frames) = (vec![0; PREFIX], Vec::new());
            for _ in 0..random.usize(1..6) {
                let words = [(); 3].map(|()| random.u64(..));
                let head = Head { port: Port(random.u16(..)), kind: random.u8(..), words };
                let body = vec![random.u8(..); random.usize(..40)];
                let (start, carried) = (bytes.len(), Carried::Within(&body[..]));
                bytes.resize(start + size(&carried), 0);
                encode(&mut bytes[start..], &head, &carried);
                frames.push((head, body));
            }
            let batch = scratch.copy(&bytes, Need::Essential).unwrap();
            let decoded = decode(&batch).map(|frame| match frame.unwrap() {
                (head, Carried::Within(body)) => (head, body.to_vec()),
                (_, Carried::Apart(_)) => panic!("seed {seed}: a body went apart"),
            });
            assert_eq!(decoded.collect::<Vec<_>>(), frames, "seed {seed}");

            for _ in 0..3 {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            bytes.truncate(bytes.len() - random.usize(..20));
            let batch = scratch.copy(&bytes, Need::Essential).unwrap();
            refused += decode(&batch).filter(Result::is_err).count();
        }
        assert!(refused > 2500);
    }
}
