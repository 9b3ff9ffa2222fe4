//! Passes one buffer from rank to rank with plain MPI calls, for ring timing.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use mpi_sys::{self as sys, MPI_Datatype, MPI_Request};

use super::shim::postillion_mpi_byte as byte;
use super::{Comm, check};
use crate::error::Result;
use crate::ids::Rank;

/// MPI counts in `int`s, so longer data goes as several messages of at most this size.
const FRAGMENT: usize = 1 << 30;

/// Waits in MPI's place.
pub trait Waiter {
    fn wait_for(&self, peer: Rank, done: &mut dyn FnMut() -> Result<bool>) -> Result<()>;
}

/// A buffer that is received into and sent from, on a communicator that carries nothing else.
pub struct Relay<'a> {
    comm: &'a Comm,
    byte: MPI_Datatype,
    /// Without one, the relay blocks in MPI.
    waiter: Option<&'a dyn Waiter>,
    pub buffer: Vec<u8>,
}

impl<'a> Relay<'a> {
    pub fn new(comm: &'a Comm, buffer: Vec<u8>, waiter: Option<&'a dyn Waiter>) -> Self {
        Self { comm, byte: byte(), waiter, buffer }
    }

    #[inline]
    pub fn send(&mut self, to: Rank) -> Result<()> {
        let (byte, peer, comm) = (self.byte, to.0 as c_int, self.comm.raw());
        // SAFETY: `transfer` passes a part of the buffer, and keeps it until MPI is done with it.
        unsafe {
            self.transfer(
                (to, "MPI_Send"),
                |data, len| sys::MPI_Send(data, len, byte, peer, 0, comm),
                |data, len, request| sys::MPI_Isend(data, len, byte, peer, 0, comm, request),
            )
        }
    }

    #[inline]
    pub fn receive(&mut self, from: Rank) -> Result<()> {
        let (byte, peer, comm) = (self.byte, from.0 as c_int, self.comm.raw());
        // SAFETY: as in `send`.
        unsafe {
            self.transfer(
                (from, "MPI_Recv"),
                |data, len| sys::MPI_Recv(data, len, byte, peer, 0, comm, sys::RSMPI_STATUS_IGNORE),
                |data, len, request| sys::MPI_Irecv(data, len, byte, peer, 0, comm, request),
            )
        }
    }

    /// # Safety
    /// `block` does an operation on the given memory alone, and `start` stores a request for one.
    #[inline(always)]
    unsafe fn transfer(
        &mut self,
        (peer, call): (Rank, &str),
        block: impl Fn(*mut c_void, c_int) -> c_int,
        start: impl Fn(*mut c_void, c_int, *mut MPI_Request) -> c_int,
    ) -> Result<()> {
        // What is timed against a bare loop, where even a few nanoseconds show.
        if self.waiter.is_none() && self.buffer.len() <= FRAGMENT {
            return check(block(self.buffer.as_mut_ptr().cast(), self.buffer.len() as c_int), call);
        }
        self.fragments().try_for_each(|(data, len)| match self.waiter {
            None => check(block(data, len), call),
            // SAFETY: the caller's promise.
            Some(waiter) => unsafe {
                self.finish(waiter, peer, call, |request| start(data, len, request))
            },
        })
    }

    /// Sends the buffer to this rank itself, which receives it in `copy`.
    pub fn loop_back(&mut self, copy: &mut [u8]) -> Result<()> {
        assert_eq!(copy.len(), self.buffer.len());
        let (byte, own, comm) = (self.byte, self.comm.rank().0 as c_int, self.comm.raw());
        self.fragments().enumerate().try_for_each(|(index, (data, len))| {
            let into = copy[index * FRAGMENT..].as_mut_ptr().cast();
            // SAFETY: the fragment lies in both buffers, and the call is over when it returns.
            let code = unsafe {
                let ignore = sys::RSMPI_STATUS_IGNORE;
                sys::MPI_Sendrecv(data, len, byte, own, 0, into, len, byte, own, 0, comm, ignore)
            };
            check(code, "MPI_Sendrecv")
        })
    }

    /// At least one, even for an empty buffer.
    fn fragments(&mut self) -> impl Iterator<Item = (*mut c_void, c_int)> + use<> {
        let (start, len) = (self.buffer.as_mut_ptr(), self.buffer.len());
        (0..len.div_ceil(FRAGMENT).max(1)).map(move |index| {
            let offset = index * FRAGMENT;
            (start.wrapping_add(offset).cast(), FRAGMENT.min(len - offset) as c_int)
        })
    }

    /// # Safety
    /// `start` stores a request for an operation that touches no memory but the buffer.
    #[inline(never)]
    unsafe fn finish(
        &mut self,
        waiter: &dyn Waiter,
        peer: Rank,
        call: &str,
        start: impl FnOnce(*mut MPI_Request) -> c_int,
    ) -> Result<()> {
        let mut request = MaybeUninit::uninit();
        check(start(request.as_mut_ptr()), call)?;
        let outcome = waiter.wait_for(peer, &mut || {
            let mut done = 0;
            // SAFETY: `start` made the request. MPI sets it to null, which may be tested too.
            let code =
                unsafe { sys::MPI_Test(request.as_mut_ptr(), &mut done, sys::RSMPI_STATUS_IGNORE) };
            check(code, call).map(|()| done != 0)
        });
        if outcome.is_err() {
            // The operation may yet go on, so it keeps the buffer for ever.
            std::mem::take(&mut self.buffer).leak();
        }
        outcome
    }
}
