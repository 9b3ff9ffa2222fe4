//! Small parcels, packed together.
//!
//! An *entry* is a parcel's label, with its size in place of the flags, and then its bytes, padded.
//! One of no bytes is a *notice*: its receiver has a last frame coming straight from its source.

use crate::buffer::{self, Need, Piece, Place, padded};
use crate::context::Context;
use crate::error::Result;
use crate::postmaster::parcel::Label;

const HEAD: usize = size_of::<Label>();

#[derive(Clone, Copy)]
pub struct BundleEntry<'a> {
    pub label: Label,
    pub bytes: &'a [u8],
}

impl BundleEntry<'_> {
    pub fn packed_size(&self) -> usize {
        HEAD + padded(self.bytes.len())
    }
}

pub fn entries(mut bundle: &[u8]) -> impl Iterator<Item = BundleEntry<'_>> + Clone {
    std::iter::from_fn(move || {
        let label = Label(*buffer::as_words(bundle).first_chunk()?);
        let entry = BundleEntry { label, bytes: &bundle[HEAD..][..label.flags().into()] };
        bundle = &bundle[entry.packed_size()..];
        Some(entry)
    })
}

/// Fills a new piece of `size` bytes.
pub fn make(
    context: &Context,
    size: usize,
    place: Place,
    fill: impl FnOnce(&mut [u8]),
) -> Result<Piece> {
    if size == 0 {
        return Ok(Piece::default());
    }
    let mut draft = context.pool().draft(size, place, Need::Essential)?;
    fill(&mut draft);
    Ok(draft.finish())
}

/// Each entry has under 64 KiB.
pub fn pack<'a>(
    context: &Context,
    place: Place,
    entries: impl Iterator<Item = BundleEntry<'a>> + Clone,
) -> Result<Piece> {
    let size = entries.clone().map(|entry| entry.packed_size()).sum();
    make(context, size, place, |mut room| {
        for entry in entries {
            let head = entry.label.with_flags(entry.bytes.len() as u16);
            room[..HEAD].copy_from_slice(buffer::as_bytes(&head));
            buffer::copy(&mut room[HEAD..], entry.bytes);
            room = &mut room[entry.packed_size()..];
        }
    })
}
