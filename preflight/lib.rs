//! Empty: the work is in `build.rs`.
//!
//! It is a crate of its own because cargo runs Postillion's build script only after mpi-sys's has
//! succeeded, while this one runs as bindgen is still compiling.
