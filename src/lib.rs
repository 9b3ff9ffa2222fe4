//! Postillion: the communication layer for time-stepped parallel simulators.
//!
//! The product is the C API in `include/postillion.h`. These modules are public for the
//! `postillion` command alone. `docs/architecture.md` is the map.

pub mod buffer;
pub mod capi;
pub mod context;
pub mod error;
pub mod host_selection;
pub mod ids;
pub mod mpi;
pub mod output;
pub mod partitioned;
pub mod postmaster;
pub mod rank_map;
pub mod ring_timing;
pub mod select;
pub mod settings;
pub mod stderr;
pub mod transport;
