//! Shared memory.

pub mod channel;
mod segment;

pub use segment::{Segment, SegmentKey};
