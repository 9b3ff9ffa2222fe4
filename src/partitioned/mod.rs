//! Partitioned transfer: many threads fill one buffer, and each part leaves when it is ready.
//!
//! A [`sender`]'s threads copy partitions onto a board, and a [`receiver`]'s threads copy them off.
//! On one node both see the same board, in shared memory. Otherwise each has its own, and the
//! [`over_mpi`] module carries one's contents to the other through MPI. All of that is thread-safe and knows
//! no context; the [`hub`] ties it to one.

mod end;
mod engine;
mod flags;
mod hub;
mod matching;
mod over_mpi;
mod progress;
mod receiver;
mod sender;
#[cfg(all(test, not(loom)))]
mod simulation;
mod staging;
mod watch;

use std::fmt;

pub use end::End;
pub use hub::{Channel, Hub};

use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;
use crate::partitioned::staging::Geometry;

/// Channels between two ranks match by this, in order of init.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub scope: u64,
    pub tag: u32,
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "tag {}", self.tag)
    }
}

/// What one end of a channel is made from.
pub struct Endpoint {
    /// At most `partitions * partition_bytes` bytes; what is missing is missing at the end.
    pub buffer: HostBuffer,
    /// From 1 to `i32::MAX`.
    pub partitions: usize,
    pub partition_bytes: usize,
    /// `None` for `MPI_PROC_NULL`.
    pub peer: Option<Rank>,
    pub key: Key,
}

impl Endpoint {
    fn geometry(&self) -> Geometry {
        Geometry::new(self.partitions, self.partition_bytes, self.buffer.size())
    }
}
