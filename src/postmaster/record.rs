//! How a message lies in a queue: a header, then the payload, padded to a word.
//!
//! | form | first word, from the lowest bit | then |
//! |---|---|---|
//! | short | 0, size (15), handler (16), target (32) | |
//! | wide | 1, size (31), handler (32) | the target; the size, if its field is all ones |
//!
//! The C header's inline sends write the short form too.

use super::Address;
use crate::buffer::{self, Writer, padded};

const WIDE: u64 = 1;
const HUGE: usize = (1 << 31) - 1;

#[inline(always)]
fn is_short(address: Address, size: usize) -> bool {
    (size as u64 >> 15 | u64::from(address.handler.0) >> 16 | address.target >> 32) == 0
}

#[inline(always)]
fn short_header(address: Address, size: usize) -> u64 {
    (size as u64) << 1 | u64::from(address.handler.0) << 16 | address.target << 32
}

/// The bytes that a message takes.
pub fn size(address: Address, payload: usize) -> usize {
    let header = if is_short(address, payload) { 8 } else { 16 + 8 * usize::from(payload >= HUGE) };
    padded(payload).saturating_add(header)
}

/// Appends a header, if `writer` allows the whole message, and returns the place for the payload.
/// It then adds `note` to the writer's.
#[inline(always)]
pub fn append(
    writer: &mut Writer,
    address: Address,
    size: usize,
    note: usize,
) -> Option<&mut [u8]> {
    #[inline(always)]
    fn with<const N: usize>(
        writer: &mut Writer,
        header: [u64; N],
        size: usize,
        note: usize,
    ) -> Option<&mut [u8]> {
        let (front, payload) =
            writer.claim_noting(padded(size).saturating_add(8 * N), note)?.split_at_mut(8 * N);
        front.copy_from_slice(buffer::as_bytes(&header));
        payload.get_mut(..size)
    }
    let (handler, target) = (u64::from(address.handler.0), address.target);
    let wide = WIDE | (size.min(HUGE) as u64) << 1 | handler << 32;
    if is_short(address, size) {
        with(writer, [short_header(address, size)], size, note)
    } else if size < HUGE {
        with(writer, [wide, target], size, note)
    } else {
        with(writer, [wide, target, size as u64], size, note)
    }
}

/// The first message in `words`, and the words after it. `None` at the end, and for damage.
#[inline(always)]
pub fn split_first(words: &[u64]) -> Option<(Address, &[u8], &[u64])> {
    let (&first, rest) = words.split_first()?;
    let short = Address::new(u32::from((first >> 16) as u16), first >> 32);

    let (address, size, rest) = if first & WIDE == 0 {
        (short, usize::from(first as u16 >> 1), rest)
    } else {
        let (&target, rest) = rest.split_first()?;
        let address = Address::new((first >> 32) as u32, target);
        match (first as u32 >> 1) as usize {
            HUGE => rest.split_first().map(|(&size, rest)| (address, size as usize, rest))?,
            size => (address, size, rest),
        }
    };
    let (payload, rest) = rest.split_at_checked(size.div_ceil(8))?;
    Some((address, buffer::as_bytes(payload).get(..size)?, rest))
}

/// The target of the message that starts with `header`, if it has the same form, size and handler as
/// the short one that starts with `model`.
#[inline(always)]
pub fn target_if_alike(header: u64, model: u64) -> Option<u64> {
    (header as u32 == model as u32).then_some(header >> 32)
}

/// Whether `model` starts a short message, and `header` one with the same size and handler.
#[inline(always)]
pub fn is_alike(header: u64, model: u64) -> bool {
    has_short_form(model) && target_if_alike(header, model).is_some()
}

pub fn has_short_form(header: u64) -> bool {
    header & WIDE == 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buffer::{Need, Place, Pool};

    #[test]
    fn fuzz_records_come_back_as_written_and_damaged_ones_never_panic() {
        let pool = Pool::new();
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut writer, mut written) = (Writer::default(), Vec::new());
            for _ in 0..8 {
                let handler = random.u32(..) >> random.u32(..32);
                let address = Address::new(handler, random.u64(..) >> random.u32(..64));
                let payload = vec![random.u8(..); random.usize(..1 << 16) >> random.u32(..17)];
                let size = size(address, payload.len());
                writer.grow(&pool, size, Place::Private, Need::Refusable).unwrap();
                writer.allow(size);
                append(&mut writer, address, payload.len(), 0).unwrap().copy_from_slice(&payload);
                assert_eq!(writer.forbid(), 0, "seed {seed}");
                written.push((address, payload));
            }
            let piece = writer.seal();
            let mut words = piece.words();
            for (address, payload) in written {
                let (found, bytes, rest) = split_first(words).unwrap();
                assert_eq!((found, bytes), (address, &payload[..]), "seed {seed}");
                words = rest;
            }
            assert!(words.is_empty());

            let noise: Vec<u64> =
                (0..6).map(|_| random.u64(..) >> random.u32(..64) | seed & 1).collect();
            let huge = [u64::from(u32::MAX), 0, random.u64(..), 0];
            for damaged in [&noise[..], &huge] {
                assert!(split_first(damaged).is_none_or(|(.., rest)| rest.len() < damaged.len()));
            }
        }
    }
}
