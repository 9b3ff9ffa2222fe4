//! The only user of mpi-sys: MPI behind safe calls that return errors.

pub mod baton;
mod comm;
pub mod datatype;
pub mod launcher;
mod network;
mod proc_null;
mod request;
pub mod runtime;

pub use comm::{Comm, HostComm, Idle};
pub use mpi_sys::{MPI_Comm, MPI_Datatype, RSMPI_Fint as MPI_Fint};
pub use network::Network;
pub use proc_null::rank_or_null;
pub use request::{Envelope, Fate, Finished, Repeated, Request};
pub use runtime::check;

/// The functions of `shim.c`.
pub(crate) mod shim {
    use std::ffi::{c_int, c_void};

    use mpi_sys::{MPI_Comm, MPI_Datatype};

    pub type AtFinalize = extern "C" fn(MPI_Comm, c_int, *mut c_void, *mut c_void) -> c_int;

    unsafe extern "C" {
        pub safe fn postillion_mpi_byte() -> MPI_Datatype;
        pub safe fn postillion_mpi_max_error_string() -> c_int;
        pub fn postillion_mpi_at_finalize(callback: AtFinalize) -> c_int;
    }
}

/// `MPI_COMM_WORLD`.
pub fn world() -> MPI_Comm {
    // SAFETY: MPI's constants never change.
    unsafe { mpi_sys::RSMPI_COMM_WORLD }
}
