//! The only user of mpi-sys.

pub mod datatype;
pub mod launcher;
