//! Packed bytes on their way through MPI, in memory that several threads share.

use std::ffi::c_int;
use std::mem::{self, MaybeUninit};

use mpi_sys::{self as sys, MPI_Request};

use crate::error::{Result, error};
use crate::ids::Rank;
use crate::mpi::Comm;
use crate::mpi::runtime::{check, is_finalized};
use crate::mpi::shim::postillion_mpi_byte as byte;

/// Memory that MPI can be given.
///
/// # Safety
/// The span stays valid, and at one address, for as long as the value lives, even if that moves.
pub unsafe trait Pinned: Send {
    fn span(&mut self) -> (*mut u8, usize);
}

// SAFETY: a vector's contents stay put until it is changed, and a transfer owns it meanwhile.
unsafe impl Pinned for Vec<u8> {
    fn span(&mut self) -> (*mut u8, usize) {
        (self.as_mut_ptr(), self.len())
    }
}

/// One send or receive, of under 2 GiB. Dropping an unfinished one leaks its memory.
pub struct Transfer<M: Pinned> {
    /// `None` once complete.
    request: Option<MPI_Request>,
    memory: Option<M>,
}

// SAFETY: the request is only a name; the host's thread level governs who may call MPI with it.
unsafe impl<M: Pinned> Send for Transfer<M> {}

impl<M: Pinned> Transfer<M> {
    pub fn send(comm: &Comm, to: Rank, tag: c_int, memory: M) -> Result<Self> {
        // SAFETY: `start` keeps the span alive for as long as MPI may read it.
        Self::start(memory, "MPI_Isend", |start, len, request| unsafe {
            sys::MPI_Isend(start.cast(), len, byte(), to.0 as c_int, tag, comm.raw(), request)
        })
    }

    /// From any rank if `from` is `None`.
    pub fn receive(comm: &Comm, from: Option<Rank>, tag: c_int, memory: M) -> Result<Self> {
        // SAFETY: `start` keeps the span alive for as long as MPI may write it.
        Self::start(memory, "MPI_Irecv", |start, len, request| unsafe {
            let from = from.map_or(sys::RSMPI_ANY_SOURCE, |rank| rank.0 as c_int);
            sys::MPI_Irecv(start.cast(), len, byte(), from, tag, comm.raw(), request)
        })
    }

    fn start(
        mut memory: M,
        call: &str,
        post: impl FnOnce(*mut u8, c_int, *mut MPI_Request) -> c_int,
    ) -> Result<Self> {
        let (start, len) = memory.span();
        let len = c_int::try_from(len).map_err(|_| error!(Internal, "{call} of {len} bytes"))?;
        let mut request = MaybeUninit::uninit();
        check(post(start, len, request.as_mut_ptr()), call)?;
        // SAFETY: the call succeeded, so it stored a request.
        Ok(Self { request: Some(unsafe { request.assume_init() }), memory: Some(memory) })
    }

    pub fn is_done(&mut self) -> Result<bool> {
        // SAFETY: a constant.
        self.test(unsafe { sys::RSMPI_STATUS_IGNORE })
    }

    /// A receive's source, length and memory, the one time that it is found complete.
    pub fn received(&mut self) -> Result<Option<(Rank, usize, M)>> {
        let mut status = MaybeUninit::<sys::MPI_Status>::zeroed();
        if self.request.is_none() || !self.test(status.as_mut_ptr())? {
            return Ok(None);
        }
        let mut len = 0;
        // SAFETY: MPI has just filled the status.
        let source = unsafe {
            check(sys::MPI_Get_count(status.as_ptr(), byte(), &mut len), "MPI_Get_count")?;
            status.assume_init_ref().MPI_SOURCE
        };
        Ok(self.memory.take().map(|memory| (Rank(source as u32), len as usize, memory)))
    }

    /// Takes back a receive that nothing has matched.
    pub fn cancel(&mut self) {
        if let Some(request) = self.request.as_mut().filter(|_| !is_finalized()) {
            // SAFETY: MPI is running, and the request is active.
            unsafe { sys::MPI_Cancel(request) };
            // One that has matched waits for its sender, which may be gone.
            let _ = (0..100).find(|_| self.is_done().unwrap_or(true));
        }
    }

    fn test(&mut self, status: *mut sys::MPI_Status) -> Result<bool> {
        let Some(mut request) = self.request.take() else { return Ok(true) };
        let mut done = 0;
        // SAFETY: the request is active, and the status is writable or MPI_STATUS_IGNORE.
        let code = unsafe { sys::MPI_Test(&mut request, &mut done, status) };
        if code != 0 {
            // Nothing says whether MPI has finished with it.
            mem::forget(self.memory.take());
        } else if done == 0 {
            self.request = Some(request);
        }
        check(code, "MPI_Test").map(|()| done != 0)
    }
}

impl<M: Pinned> Drop for Transfer<M> {
    fn drop(&mut self) {
        if let Some(request) = &mut self.request {
            if !is_finalized() {
                // SAFETY: MPI is running, and the request is active. It goes on by itself.
                unsafe { sys::MPI_Request_free(request) };
            }
            mem::forget(self.memory.take());
        }
    }
}
