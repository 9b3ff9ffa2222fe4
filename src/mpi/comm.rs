//! The library's own communicators, and the few collectives that set a context up and take it down.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi_sys::{self as sys, MPI_Comm, MPI_Request, RSMPI_Fint};

use super::runtime::{check, check_running};
use crate::error::{Result, bail};
use crate::ids::Rank;

/// Called over and over while a collective waits. An error gives the collective up.
///
/// MPI's own blocking collectives would spin through whole time slices on a crowded host, and
/// could not report a stall.
pub type Idle<'a> = &'a mut dyn FnMut() -> Result<()>;

/// A duplicate of one of the host's communicators, whose errors are returned.
///
/// Freeing is collective, so dropping one leaves it to `MPI_Finalize`.
pub struct Comm {
    raw: MPI_Comm,
    rank: Rank,
    size: usize,
}

// SAFETY: the handle is only a name; the host's thread level governs who may call MPI with it.
unsafe impl Send for Comm {}
// SAFETY: as for `Send`.
unsafe impl Sync for Comm {}

/// An intracommunicator of the host's.
#[derive(Clone, Copy)]
pub struct HostComm {
    raw: MPI_Comm,
    rank: Rank,
    size: usize,
}

impl HostComm {
    pub fn world() -> Result<Self> {
        // SAFETY: this communicator lives as long as MPI runs.
        unsafe { Self::new(sys::RSMPI_COMM_WORLD) }
    }

    /// # Safety
    /// As for `new`, with a Fortran handle.
    pub unsafe fn from_fortran(handle: RSMPI_Fint) -> Result<Self> {
        check_running()?;
        // SAFETY: MPI is running, and the caller answers for the handle.
        unsafe { Self::new(sys::RSMPI_Comm_f2c(handle)) }
    }

    /// # Safety
    /// `raw` is `MPI_COMM_NULL`, zero, or a communicator that lives as long as the result is used.
    pub unsafe fn new(raw: MPI_Comm) -> Result<Self> {
        check_running()?;
        let (mut inter, mut rank, mut size) = (0, 0, 0);
        // SAFETY: MPI is running, and is asked only about a live communicator. Zeros are a valid
        // value for a handle, which is a pointer or an integer.
        unsafe {
            if raw == sys::RSMPI_COMM_NULL || raw == std::mem::zeroed() {
                bail!(Argument, "the communicator is MPI_COMM_NULL, or not a communicator");
            }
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

impl Comm {
    /// Collective.
    pub fn duplicate(HostComm { raw: host, rank, size }: HostComm, idle: Idle<'_>) -> Result<Self> {
        check_running()?;
        let mut handler = MaybeUninit::uninit();
        // SAFETY: `host` is live, `handler` is read only once MPI has written it, and `collective`
        // keeps the new handle's place alive for as long as MPI may write there.
        let raw = unsafe {
            // Running out of communicators must be an error, whatever the host's own handler does.
            // The duplicate inherits this one.
            check(
                sys::MPI_Comm_get_errhandler(host, handler.as_mut_ptr()),
                "MPI_Comm_get_errhandler",
            )?;
            sys::MPI_Comm_set_errhandler(host, sys::RSMPI_ERRORS_RETURN);
            let made = collective(vec![host], "MPI_Comm_idup", idle, |new, request| {
                sys::MPI_Comm_idup(host, new, request)
            });
            sys::MPI_Comm_set_errhandler(host, handler.assume_init());
            sys::MPI_Errhandler_free(handler.as_mut_ptr());
            let raw = made?[0];
            sys::MPI_Comm_set_errhandler(raw, sys::RSMPI_ERRORS_RETURN);
            raw
        };
        Ok(Self { raw, rank, size })
    }

    /// Another communicator of the same ranks. Collective.
    pub fn sibling(&self, idle: Idle<'_>) -> Result<Self> {
        Self::duplicate(HostComm { raw: self.raw, rank: self.rank, size: self.size }, idle)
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

    /// Every rank's words, in rank order. Collective.
    pub fn gather_all<const N: usize>(
        &self,
        own: [u64; N],
        idle: Idle<'_>,
    ) -> Result<Vec<[u64; N]>> {
        check_running()?;
        // SAFETY: the buffer has an entry for each rank, and this rank's own behind them.
        let mut all = unsafe {
            let (word, count) = (sys::RSMPI_UINT64_T, N as c_int);
            collective(vec![own; self.size + 1], "MPI_Iallgather", idle, |all, request| {
                let own = all.add(self.size).cast();
                sys::MPI_Iallgather(own, count, word, all.cast(), count, word, self.raw, request)
            })
        }?;
        all.pop();
        Ok(all)
    }

    /// The sum of every rank's `own`. Collective.
    pub fn sum(&self, own: i64, idle: Idle<'_>) -> Result<i64> {
        check_running()?;
        // SAFETY: the buffer holds the operand and the result.
        let both = unsafe {
            let (word, sum) = (sys::RSMPI_INT64_T, sys::RSMPI_SUM);
            collective(vec![own, 0], "MPI_Iallreduce", idle, |both, request| {
                sys::MPI_Iallreduce(
                    both.cast(),
                    both.add(1).cast(),
                    1,
                    word,
                    sum,
                    self.raw,
                    request,
                )
            })
        }?;
        Ok(both[1])
    }

    /// `root`'s text, up to its first 4 KiB. Collective.
    pub fn broadcast(&self, root: Rank, text: &str, idle: Idle<'_>) -> Result<String> {
        const SIZE: usize = 4096;
        check_running()?;
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(SIZE, 0);
        // SAFETY: the buffer has `SIZE` bytes.
        let bytes = unsafe {
            let (byte, root) = (sys::RSMPI_UINT8_T, root.0 as c_int);
            collective(bytes, "MPI_Ibcast", idle, |bytes, request| {
                sys::MPI_Ibcast(bytes.cast(), SIZE as c_int, byte, root, self.raw, request)
            })
        }?;
        Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
    }

    /// `free`, for one that others still hold.
    ///
    /// # Safety
    /// They make no more calls with it.
    #[allow(dead_code)]
    pub unsafe fn free_shared(&self) -> Result<()> {
        Self { ..*self }.free()
    }

    /// Collective. Later calls with this communicator are errors.
    pub fn free(mut self) -> Result<()> {
        check_running()?;
        // SAFETY: MPI is running, and the communicator is ours.
        check(unsafe { sys::MPI_Comm_free(&mut self.raw) }, "MPI_Comm_free")
    }
}

/// Starts a non-blocking collective on `buffer`, and waits for it.
///
/// # Safety
/// `start` stores a request for an operation that touches no memory but the buffer.
unsafe fn collective<T>(
    buffer: Vec<T>,
    call: &str,
    idle: Idle<'_>,
    start: impl FnOnce(*mut T, *mut MPI_Request) -> c_int,
) -> Result<Vec<T>> {
    // A collective cannot be cancelled, so one that is given up keeps its buffer for ever.
    let mut buffer = std::mem::ManuallyDrop::new(buffer);
    let (mut request, mut done) = (MaybeUninit::uninit(), 0);
    check(start(buffer.as_mut_ptr(), request.as_mut_ptr()), call)?;
    loop {
        // SAFETY: `start` made the request, which has not completed yet.
        let code =
            unsafe { sys::MPI_Test(request.as_mut_ptr(), &mut done, sys::RSMPI_STATUS_IGNORE) };
        check(code, call)?;
        if done != 0 {
            return Ok(std::mem::ManuallyDrop::into_inner(buffer));
        }
        idle()?;
    }
}
