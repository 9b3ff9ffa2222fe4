//! The shared memory of partitioned channels.
