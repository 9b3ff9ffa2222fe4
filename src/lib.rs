//! Postillion: the communication layer for time-stepped parallel simulators.
//!
//! The product is the C API in `include/postillion.h`. [`capi`] holds its wrappers, and `tool`
//! what the `postillion` command needs. `docs/architecture.md` is the map.

mod buffer;
pub mod capi;
mod context;
mod error;
mod ids;
mod mpi;
mod output;
mod partitioned;
mod postmaster;
mod rank_map;
mod ring_timing;
mod select;
mod settings;
mod sys;
pub mod tool;
mod transport;
