//! The C API. Its functions check arguments, call the core and turn errors into a status.
//! Their doc comments become `include/postillion.h`.

// The header's conventions state once what every function's caller answers for.
#![allow(clippy::missing_safety_doc)]

pub mod context;
pub mod guard;
pub mod halo;
pub mod lanes;
pub mod output;
pub mod partitioned;
pub mod postmaster;
pub mod reduce;
pub mod requests;
pub mod ring_timing;
pub mod select;
pub mod steps;
pub mod streams;
mod thread_text;
pub mod values;
pub mod version;
