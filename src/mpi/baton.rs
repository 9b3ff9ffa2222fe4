//! Passes one buffer from rank to rank with plain MPI calls, for ring timing.

use std::ffi::{c_int, c_void};

use mpi_sys::{self as sys, MPI_Datatype};

use super::shim::postillion_mpi_byte as byte;
use super::{Comm, Network, Request, check};
use crate::error::Result;
use crate::ids::Rank;

/// MPI counts in `int`s, so longer data goes as several messages of at most this size.
const FRAGMENT: usize = 1 << 30;

/// Waits in MPI's place.
pub trait Waiter {
    fn wait_for(&self, peer: Rank, done: &mut dyn FnMut() -> Result<bool>) -> Result<()>;
}

/// A buffer that is received into and sent from, on a communicator that carries nothing else.
pub struct Baton<'a> {
    comm: &'a Comm,
    byte: MPI_Datatype,
    /// Without one, the baton blocks in MPI.
    waiter: Option<&'a dyn Waiter>,
    pub buffer: Vec<u8>,
}

impl<'a> Baton<'a> {
    pub fn new(comm: &'a Comm, buffer: Vec<u8>, waiter: Option<&'a dyn Waiter>) -> Self {
        Self { comm, byte: byte(), waiter, buffer }
    }

    #[inline]
    pub fn send(&mut self, to: Rank) -> Result<()> {
        let (byte, comm) = (self.byte, self.comm);
        // SAFETY: `transfer` passes a part of the buffer, and keeps it until MPI is done with it.
        unsafe {
            self.transfer(
                (to, "MPI_Send"),
                |data, len| sys::MPI_Send(data, len, byte, to.0 as c_int, 0, comm.raw()),
                |data, len| comm.send(to, 0, data, len, false),
            )
        }
    }

    #[inline]
    pub fn receive(&mut self, from: Rank) -> Result<()> {
        let (byte, peer, comm) = (self.byte, from.0 as c_int, self.comm);
        // SAFETY: as in `send`.
        unsafe {
            let ignore = sys::RSMPI_STATUS_IGNORE;
            self.transfer(
                (from, "MPI_Recv"),
                |data, len| sys::MPI_Recv(data, len, byte, peer, 0, comm.raw(), ignore),
                |data, len| comm.receive(Some(from), 0, data, len),
            )
        }
    }

    /// # Safety
    /// `block` does an operation on the given memory alone, and `start` begins one.
    #[inline(always)]
    unsafe fn transfer(
        &mut self,
        (peer, call): (Rank, &str),
        block: impl Fn(*mut c_void, c_int) -> c_int,
        start: impl Fn(*mut u8, usize) -> Result<Request>,
    ) -> Result<()> {
        // What is timed against a bare loop, where even a few nanoseconds show.
        if self.waiter.is_none() && self.buffer.len() <= FRAGMENT {
            return check(block(self.buffer.as_mut_ptr().cast(), self.buffer.len() as c_int), call);
        }
        self.fragments().try_for_each(|(data, len)| match self.waiter {
            None => check(block(data, len), call),
            Some(waiter) => self.finish(waiter, peer, start(data.cast(), len as usize)?),
        })
    }

    /// Sends the buffer to this rank itself, which receives it in `copy`.
    pub fn loop_back(&mut self, copy: &mut [u8]) -> Result<()> {
        assert_eq!(copy.len(), self.buffer.len());
        if self.comm.loopback().is_some() {
            copy.copy_from_slice(&self.buffer);
            return Ok(());
        }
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

    /// Waits for an operation on the buffer. One that is given up and goes on keeps the buffer for ever.
    #[inline(never)]
    fn finish(&mut self, waiter: &dyn Waiter, peer: Rank, mut request: Request) -> Result<()> {
        let outcome = waiter.wait_for(peer, &mut || self.comm.test(&mut request));
        if self.comm.detach(&mut request) {
            std::mem::take(&mut self.buffer).leak();
        }
        outcome
    }
}
