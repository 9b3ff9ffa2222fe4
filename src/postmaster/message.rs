//! What a handler is given, and where a message goes.

pub use crate::abi::Message;
use crate::error::Result;
use crate::ids::{HandlerId, Rank, Step};
use crate::mpi;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Send,
    Set,
    Get,
}

impl Message {
    #[inline(always)]
    pub(super) fn new(kind: Kind, source: Rank, step: Step, address: Address, data: &[u8]) -> Self {
        Self {
            data: data.as_ptr().cast(),
            size: data.len(),
            target: address.target,
            handler: address.handler.0,
            source: source.0 as i32,
            step: step.0,
            lane: 0,
            kind: kind as u32,
        }
    }
}

/// What a message is for, on the rank that gets it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub handler: HandlerId,
    pub target: u64,
}

impl Address {
    #[inline(always)]
    pub fn new(handler: u32, target: u64) -> Self {
        Self { handler: HandlerId(handler), target }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recipient {
    One(Rank),
    #[default]
    All,
    Others,
    /// `MPI_PROC_NULL`.
    Nobody,
}

impl Recipient {
    const ALL: u32 = i32::MAX as u32;
    const OTHERS: u32 = Self::ALL - 1;
    const NOBODY: u32 = u32::MAX;

    /// A rank, `PST_ALL_RANKS`, `PST_OTHER_RANKS` or `MPI_PROC_NULL`, in a context of `size` ranks.
    #[inline(always)]
    pub fn checked(rank: i32, size: usize) -> Result<Self> {
        match Self::from_code(rank as u32) {
            Self::One(_) => Ok(mpi::rank_or_null(rank, size)?.map_or(Self::Nobody, Self::One)),
            many => Ok(many),
        }
    }

    #[inline(always)]
    pub(super) fn from_code(code: u32) -> Self {
        match code {
            Self::ALL => Self::All,
            Self::OTHERS => Self::Others,
            rank => Self::One(Rank(rank)),
        }
    }

    #[inline(always)]
    pub(super) fn code(self) -> u32 {
        match self {
            Self::One(rank) => rank.0,
            Self::All => Self::ALL,
            Self::Others => Self::OTHERS,
            Self::Nobody => Self::NOBODY,
        }
    }

    /// Whether `rank` is meant, when `source` says it.
    #[inline(always)]
    pub(super) fn includes(self, rank: Rank, source: Rank) -> bool {
        match self {
            Self::One(one) => one == rank,
            Self::All => true,
            Self::Others => rank != source,
            Self::Nobody => false,
        }
    }

    #[inline(always)]
    pub(super) fn count(self, size: usize) -> usize {
        match self {
            Self::One(_) => 1,
            Self::All => size,
            Self::Others => size - 1,
            Self::Nobody => 0,
        }
    }

    /// The ranks that are meant, in order.
    pub(super) fn ranks(self, source: Rank, size: usize) -> impl Iterator<Item = Rank> {
        let range = match self {
            Self::One(rank) => rank.0..rank.0 + 1,
            Self::Nobody => 0..0,
            _ => 0..size as u32,
        };
        range.map(Rank).filter(move |&rank| self.includes(rank, source))
    }
}
