//! Moves frames between ranks.

pub mod shm;
