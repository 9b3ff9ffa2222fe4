//! `MPI_PROC_NULL`, which is negative in every MPI, but not the same in all.

use std::ffi::c_int;

use crate::error::Result;
use crate::ids::Rank;

/// A rank that the host named in a context of `size` ranks, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
pub fn rank_or_null(rank: c_int, size: usize) -> Result<Option<Rank>> {
    // SAFETY: a constant.
    if rank < 0 && rank == unsafe { mpi_sys::RSMPI_PROC_NULL } {
        return Ok(None);
    }
    Rank::checked(rank, size).map(Some)
}
