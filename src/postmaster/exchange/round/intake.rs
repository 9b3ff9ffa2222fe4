//! What has arrived for one step.

use super::LAST;
use crate::buffer::{self, Piece};
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::memory;
use crate::postmaster::parcel::{Content, Label, Parcel};
use crate::postmaster::reduction::Operands;
use crate::transport::Frame;

#[derive(Default)]
pub struct Intake {
    pub parcels: Vec<Parcel>,
    /// The ranks whose last frame has come, each with its flags.
    pub ended: Vec<(Rank, u16)>,
    pub bundles: Vec<Frame>,
    /// Other ranks' reduction operands, merged as they come.
    pub operands: Operands,
    /// Whether the parcels are out of order, or have anything but messages.
    is_mixed: bool,
}

impl Intake {
    #[inline(always)]
    pub(super) fn reserve(&mut self) -> Result<()> {
        if self.parcels.len() < self.parcels.capacity() {
            return Ok(());
        }
        self.parcels.try_reserve(1).map_err(|_| error!(Limit, "there is no memory for this step"))
    }

    /// Adds a parcel, after `reserve`.
    #[inline(always)]
    pub(super) fn add(&mut self, label: Label, piece: Piece) {
        self.is_mixed |= label.content() != Content::Messages
            || self.parcels.last().is_some_and(|last| last.label.key() > label.key());
        memory::push_reserved(&mut self.parcels, Parcel { label, piece });
    }

    /// Takes in a frame's flags and operands, and says how much of its `body` is a parcel.
    #[inline(always)]
    pub(super) fn note(&mut self, source: Rank, label: Label, body: &[u8]) -> usize {
        if label.flags() & LAST != 0 {
            self.ended.push((source, label.flags()));
        }
        if label.operands() == 0 {
            return body.len();
        }
        let size = body.len().saturating_sub(8 * label.operands());
        self.operands.merge(buffer::as_words(&body[size..]));
        size
    }

    #[inline(always)]
    pub fn try_add(&mut self, label: Label, piece: Piece) -> Result<()> {
        self.reserve().map(|()| self.add(label, piece))
    }

    /// Says whether the parcels can be delivered as they are, and forgets it.
    #[inline(always)]
    pub fn take_plainness(&mut self) -> bool {
        !std::mem::take(&mut self.is_mixed)
    }
}
