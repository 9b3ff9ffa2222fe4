//! The library's own communicators.

mod collectives;
mod loopback;

pub use collectives::Idle;

use std::mem::MaybeUninit;

use mpi_sys::{self as sys, MPI_Comm, RSMPI_Fint};

use self::collectives::collective;
use self::loopback::Loopback;
use super::runtime::{self, ThreadLevel, check, check_running};
use crate::error::{Result, bail};
use crate::ids::Rank;

/// A duplicate of one of the host's communicators, whose errors are returned.
///
/// Freeing is collective, so dropping one leaves it to `MPI_Finalize`.
pub struct Comm {
    raw: MPI_Comm,
    rank: Rank,
    size: usize,
    /// What a serial one has in MPI's place. Its `raw` is `MPI_COMM_NULL`.
    loopback: Option<Loopback>,
}

// SAFETY: the handle is only a name; the host's thread level governs who may call MPI with it.
unsafe impl Send for Comm {}
// SAFETY: as for `Send`.
unsafe impl Sync for Comm {}

/// An intracommunicator of the host's, or the one rank of a serial context.
#[derive(Clone, Copy)]
pub struct HostComm {
    raw: MPI_Comm,
    rank: Rank,
    size: usize,
}

impl HostComm {
    /// One rank, and no MPI.
    pub fn serial() -> Self {
        // SAFETY: a constant.
        Self { raw: unsafe { sys::RSMPI_COMM_NULL }, rank: Rank(0), size: 1 }
    }

    pub fn is_serial(&self) -> bool {
        self.raw == Self::serial().raw
    }

    pub fn world() -> Result<Self> {
        // SAFETY: this communicator lives as long as MPI runs.
        unsafe { Self::new(sys::RSMPI_COMM_WORLD) }
    }

    /// # Safety
    /// As for `new`, with a Fortran handle.
    pub unsafe fn from_fortran(handle: RSMPI_Fint) -> Result<Self> {
        // These are Open MPI's predefined handles, which it cannot convert until it runs.
        if (0..=2).contains(&handle) || runtime::is_finalized() {
            runtime::check_initialized()?;
        }
        // SAFETY: MPI is running, or has given the handle to a session. The caller answers for it.
        unsafe { Self::new(sys::RSMPI_Comm_f2c(handle)) }
    }

    /// # Safety
    /// `raw` is `MPI_COMM_NULL`, zero, or a communicator that lives as long as the result is used.
    pub unsafe fn new(raw: MPI_Comm) -> Result<Self> {
        // SAFETY: constants, and zeros are a valid value for a handle, which is a pointer or an integer.
        let (world, own, null, zero) = unsafe {
            (sys::RSMPI_COMM_WORLD, sys::RSMPI_COMM_SELF, sys::RSMPI_COMM_NULL, std::mem::zeroed())
        };
        if [world, own, null, zero].contains(&raw) {
            runtime::check_initialized()?;
        } else {
            runtime::note_communicator()?;
        }
        if raw == null || raw == zero {
            bail!(Argument, "the communicator is MPI_COMM_NULL, or not a communicator");
        }
        let (mut inter, mut rank, mut size) = (0, 0, 0);
        // SAFETY: MPI is running, and is asked only about a live communicator.
        unsafe {
            check(sys::MPI_Comm_test_inter(raw, &mut inter), "MPI_Comm_test_inter")?;
            check(sys::MPI_Comm_rank(raw, &mut rank), "MPI_Comm_rank")?;
            check(sys::MPI_Comm_size(raw, &mut size), "MPI_Comm_size")?;
        }
        if inter != 0 {
            bail!(Argument, "this is an intercommunicator; merge it with MPI_Intercomm_merge");
        }
        Ok(Self { raw, rank: Rank(rank as u32), size: size as usize })
    }

    pub fn rank(&self) -> Rank {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

/// Has a communicator of the host's return its errors, for as long as this lives.
struct ReturningErrors(MPI_Comm, sys::MPI_Errhandler);

impl ReturningErrors {
    /// # Safety
    /// MPI runs and `host` is live, until the result is dropped.
    unsafe fn on(host: MPI_Comm) -> Result<Self> {
        let mut handler = MaybeUninit::uninit();
        // SAFETY: the caller's promise, and `handler` is read only once MPI has written it.
        unsafe {
            let code = sys::MPI_Comm_get_errhandler(host, handler.as_mut_ptr());
            check(code, "MPI_Comm_get_errhandler")?;
            sys::MPI_Comm_set_errhandler(host, sys::RSMPI_ERRORS_RETURN);
            Ok(Self(host, handler.assume_init()))
        }
    }
}

impl Drop for ReturningErrors {
    fn drop(&mut self) {
        // SAFETY: the promise made to `on`, and the reference to the handler is ours.
        unsafe {
            sys::MPI_Comm_set_errhandler(self.0, self.1);
            sys::MPI_Errhandler_free(&mut self.1);
        }
    }
}

impl Comm {
    /// Collective.
    pub fn duplicate(original: HostComm, idle: Idle<'_>) -> Result<Self> {
        let HostComm { raw: host, rank, size } = original;
        if original.is_serial() {
            return Ok(Self { raw: host, rank, size, loopback: Some(Loopback::default()) });
        }
        // Running out of communicators should be our error, whatever the host's handler does. But
        // where other threads may be in MPI, their errors must reach that handler.
        let is_alone = runtime::thread_level()? < ThreadLevel::Multiple;
        // SAFETY: `host` is live, and `collective` keeps the new handle's place alive for as long as
        // MPI may write there.
        let raw = unsafe {
            let _returning = is_alone.then(|| ReturningErrors::on(host)).transpose()?;
            let raw = collective(vec![host], "MPI_Comm_idup", idle, |new, [request]| {
                sys::MPI_Comm_idup(host, new, request)
            })?[0];
            sys::MPI_Comm_set_errhandler(raw, sys::RSMPI_ERRORS_RETURN);
            raw
        };
        Ok(Self { raw, rank, size, loopback: None })
    }

    /// Another communicator of the same ranks. Collective.
    pub fn sibling(&self, idle: Idle<'_>) -> Result<Self> {
        Self::duplicate(HostComm { raw: self.raw, rank: self.rank, size: self.size }, idle)
    }

    #[inline(always)]
    pub(super) fn loopback(&self) -> Option<&Loopback> {
        self.loopback.as_ref()
    }

    /// Which threads may use it.
    pub fn thread_level(&self) -> Result<ThreadLevel> {
        if self.loopback.is_some() { Ok(ThreadLevel::Multiple) } else { runtime::thread_level() }
    }

    pub fn raw(&self) -> MPI_Comm {
        self.raw
    }

    pub fn rank(&self) -> Rank {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Collective. Later calls with this communicator are errors.
    pub fn free(self) -> Result<()> {
        // SAFETY: nobody else holds it.
        unsafe { self.free_shared() }
    }

    /// `free`, for one that others still hold.
    ///
    /// # Safety
    /// They make no more calls with it.
    pub unsafe fn free_shared(&self) -> Result<()> {
        if self.loopback.is_some() {
            return Ok(());
        }
        check_running()?;
        let mut raw = self.raw;
        // SAFETY: MPI is running, and the communicator is ours.
        check(unsafe { sys::MPI_Comm_free(&mut raw) }, "MPI_Comm_free")
    }
}
