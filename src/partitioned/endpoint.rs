//! What one end of a channel is made from.

use std::fmt;

use super::staging::Geometry;
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;

/// Channels between two ranks match by this, in order of init.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub scope: u64,
    pub tag: u32,
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tag.checked_sub(1 << 31) {
            Some(_) => formatter.write_str("a halo's channel"),
            None => write!(formatter, "tag {}", self.tag),
        }
    }
}

pub struct Endpoint {
    /// At most `partitions * partition_bytes` bytes; what is missing is missing at the end. Without
    /// one the end is *packed*: its user writes or reads each round in the channel's own memory.
    pub buffer: Option<HostBuffer>,
    /// From 1 to `i32::MAX`.
    pub partitions: usize,
    pub partition_bytes: usize,
    /// `None` for `MPI_PROC_NULL`.
    pub peer: Option<Rank>,
    pub key: Key,
    /// Whether a sender's user learns of each of its receiver's starts by other means, and calls `pace`
    /// before it waits. The receiver then sends no credit.
    pub is_paced: bool,
}

impl Endpoint {
    /// A packed end of one partition.
    pub fn packed(peer: Rank, key: Key, bytes: usize, is_paced: bool) -> Self {
        Self {
            buffer: None,
            partitions: 1,
            partition_bytes: bytes,
            peer: Some(peer),
            key,
            is_paced,
        }
    }

    pub(super) fn geometry(&self) -> Geometry {
        let room = || self.partitions * self.partition_bytes;
        let total = self.buffer.as_ref().map_or_else(room, HostBuffer::size);
        Geometry::new(self.partitions, self.partition_bytes, total)
    }
}
