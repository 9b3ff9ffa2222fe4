//! What an exchange carries: runs of messages, arrays of stream items, and reduction operands.

use super::Recipient;
use crate::buffer::Piece;
use crate::ids::{LaneId, Rank};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Messages,
    Items {
        stream: u32,
        item_size: u32,
    },
    /// The small runs of several lanes or outlets, as `pack.rs` describes.
    PackOfMessages,
    PackOfItems,
}

/// These stand in a label for an item size that no stream can have.
const PACK_OF_MESSAGES: u32 = u32::MAX - 2;
const PACK_OF_ITEMS: u32 = u32::MAX - 1;

/// A parcel's label, packed as a frame's head carries it. The top 16 bits are the exchange's flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Label(pub [u64; 3]);

impl Label {
    #[inline(always)]
    pub fn new(source: Rank, to: Recipient, lane: LaneId, content: Content) -> Self {
        let (stream, item_size) = match content {
            Content::Messages => (0, 0),
            Content::Items { stream, item_size } => (stream, item_size),
            Content::PackOfMessages => (0, PACK_OF_MESSAGES),
            Content::PackOfItems => (0, PACK_OF_ITEMS),
        };
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        Self([pair(0, source.0), pair(to.code(), stream), pair(item_size, lane.0)])
    }

    /// The label of messages that `words` of reduction operands follow. Those take a stream's place.
    #[inline(always)]
    pub fn with_operands(&self, words: usize) -> Self {
        Self([self.0[0], self.0[1] | (words as u64) << 32, self.0[2]])
    }

    #[inline(always)]
    pub fn operands(&self) -> usize {
        if self.content() == Content::Messages { (self.0[1] >> 32) as usize } else { 0 }
    }

    /// Gives the parcel its place among those that its source sends in this step.
    #[inline(always)]
    pub fn number(&mut self, order: usize) {
        self.0[0] |= order as u64;
    }

    /// Sorts parcels into the order of delivery, whichever way each came.
    #[inline(always)]
    pub fn key(&self) -> u64 {
        self.0[0]
    }

    #[inline(always)]
    pub fn source(&self) -> Rank {
        Rank((self.0[0] >> 32) as u32)
    }

    #[inline(always)]
    pub fn to(&self) -> Recipient {
        Recipient::from_code(self.0[1] as u32)
    }

    #[inline(always)]
    pub fn is_for(&self, rank: Rank) -> bool {
        self.to().includes(rank, self.source())
    }

    #[inline(always)]
    pub fn lane(&self) -> LaneId {
        LaneId(u32::from((self.0[2] >> 32) as u16))
    }

    #[inline(always)]
    pub fn content(&self) -> Content {
        match self.0[2] as u32 {
            0 => Content::Messages,
            PACK_OF_MESSAGES => Content::PackOfMessages,
            PACK_OF_ITEMS => Content::PackOfItems,
            item_size => Content::Items { stream: (self.0[1] >> 32) as u32, item_size },
        }
    }

    #[inline(always)]
    pub fn flags(&self) -> u16 {
        (self.0[2] >> 48) as u16
    }

    #[inline(always)]
    pub fn with_flags(&self, flags: u16) -> [u64; 3] {
        [self.0[0], self.0[1], self.0[2] << 16 >> 16 | u64::from(flags) << 48]
    }
}

#[derive(Clone)]
pub struct Parcel {
    pub label: Label,
    pub piece: Piece,
}
