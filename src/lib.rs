//! Postillion: the communication layer for time-stepped parallel simulators.
//!
//! The product is the C API in `include/postillion.h`. [`capi`] holds its wrappers, and `tool`
//! what the `postillion` command needs. `docs/architecture.md` is the map.

// cbindgen makes the header from these two, and sees no other module.
mod abi;
pub mod capi;

/// cbindgen:ignore
mod buffer;
/// cbindgen:ignore
mod context;
/// cbindgen:ignore
mod error;
/// cbindgen:ignore
mod ids;
/// cbindgen:ignore
mod memory;
/// cbindgen:ignore
mod mpi;
/// cbindgen:ignore
mod output;
/// cbindgen:ignore
mod partitioned;
/// cbindgen:ignore
mod postmaster;
/// cbindgen:ignore
mod rank_map;
/// cbindgen:ignore
mod reduce;
/// cbindgen:ignore
mod ring_timing;
/// cbindgen:ignore
mod select;
/// cbindgen:ignore
mod settings;
/// cbindgen:ignore
mod sys;
/// cbindgen:ignore
pub mod tool;
/// cbindgen:ignore
mod trace;
/// cbindgen:ignore
mod transport;

// Without MPI, `mpi_sys::NAME` is a stand-in that build.rs has written.
#[cfg(not(feature = "mpi"))]
extern crate self as mpi_sys;
#[cfg(not(feature = "mpi"))]
#[doc(hidden)]
pub use absent::*;
/// cbindgen:ignore
#[cfg(not(feature = "mpi"))]
#[allow(nonstandard_style, clippy::all)]
mod absent {
    include!(concat!(env!("OUT_DIR"), "/absent.rs"));
}
