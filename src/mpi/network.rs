//! MPI's point-to-point calls as a trait. Steps and channels run their protocols on it, so the
//! simulated network, which is another implementation, drives the code that ships.

use std::ffi::c_int;

use mpi_sys as sys;

use super::comm::Comm;
use super::request::{Envelope, Fate, Finished, Repeated, Request, blank_status};
use super::runtime::check;
use crate::error::{Result, error};
use crate::ids::Rank;

/// One rank's end of a communicator. No call waits. A request goes only to the network that made it.
///
/// As in MPI, one rank's messages with one tag match receives in the order of sending and of
/// posting, but may finish in any order. A message that exceeds its receive is an error.
pub trait Network: Send + Sync {
    fn ranks(&self) -> usize;

    /// Starts a send of under 2 GiB. A `synchronous` one finishes only once it has been matched.
    ///
    /// # Safety
    /// The memory stays as it is until the request is null, and for ever if `detach` says so.
    unsafe fn send(
        &self,
        to: Rank,
        tag: c_int,
        data: *const u8,
        size: usize,
        synchronous: bool,
    ) -> Result<Request>;

    /// Posts a receive of under 2 GiB, for any rank if `from` is `None`.
    ///
    /// # Safety
    /// Nothing else uses the memory until the request is null, or ever if `detach` says so.
    unsafe fn receive(
        &self,
        from: Option<Rank>,
        tag: c_int,
        data: *mut u8,
        room: usize,
    ) -> Result<Request>;

    /// As `receive`, for one that is often just like the last, which `repeated` remembers.
    ///
    /// # Safety
    /// As for `receive`. `repeated` serves one rank and tag, and one request at a time. It lives until that
    /// is null, and for ever if `detach` says so.
    #[inline(always)]
    unsafe fn receive_again(
        &self,
        _repeated: &mut Repeated,
        from: Rank,
        tag: c_int,
        data: *mut u8,
        room: usize,
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        unsafe { self.receive(Some(from), tag, data, room) }
    }

    /// Says whether a send or receive is over. A null one is.
    fn test(&self, request: &mut Request) -> Result<bool>;

    /// The message of a receive that is not null, if it is all here.
    fn test_receive(&self, request: &mut Request) -> Result<Option<Envelope>>;

    /// Finds one of `receives` that has finished. Null ones are skipped.
    fn test_any(&self, receives: &mut [Request]) -> Result<Option<(usize, Envelope)>>;

    /// Finds all that have. One that finishes during the call may be left for the next.
    fn test_some(&self, receives: &mut [Request], finished: &mut Finished) -> Result<()>;

    /// The message that a receive posted now would match.
    fn probe(&self, from: Option<Rank>, tag: c_int) -> Result<Option<Envelope>>;

    /// Takes back a receive, unless it has matched. `test_cancel` tells which.
    fn cancel(&self, request: &mut Request) -> Result<()>;

    fn test_cancel(&self, request: &mut Request) -> Result<Option<Fate>>;

    /// Makes a request null, also after `MPI_Finalize`. Says whether its memory is still in use.
    #[must_use]
    fn detach(&self, request: &mut Request) -> bool;

    /// Cancels a receive, and says how it ended. It may not have, since one that has matched waits
    /// for its sender, which may be gone.
    fn take_back(&self, request: &mut Request) -> Result<Option<Fate>> {
        self.cancel(request)?;
        (0..100).find_map(|_| self.test_cancel(request).transpose()).transpose()
    }

    /// As `detach` for a receive, which is cancelled if it can be.
    #[must_use]
    fn withdraw(&self, request: &mut Request) -> bool {
        let _ = self.take_back(request);
        self.detach(request)
    }

    fn largest_tag(&self) -> c_int;
}

/// The least bound on tags that MPI allows.
const LEAST_TAG_BOUND: c_int = 32767;

#[inline(always)]
fn count(size: usize) -> Result<c_int> {
    c_int::try_from(size).map_err(|_| error!(Internal, "MPI cannot move {size} bytes at once"))
}

#[inline(always)]
fn source(from: Option<Rank>) -> c_int {
    // SAFETY: a constant.
    from.map_or(unsafe { sys::RSMPI_ANY_SOURCE }, |rank| rank.0 as c_int)
}

/// Leaves the call to the loopback of a serial communicator.
macro_rules! unless_serial {
    ($comm:ident.$method:ident($($argument:expr),*)) => {
        if let Some(loopback) = $comm.loopback() {
            return loopback.$method($($argument),*);
        }
    };
}

impl Comm {
    /// # Safety
    /// As for `receive_again`.
    #[inline(never)]
    unsafe fn receive_anew(
        &self,
        repeated: &mut Repeated,
        from: Rank,
        tag: c_int,
        data: *mut u8,
        room: usize,
    ) -> Result<Request> {
        // SAFETY: the caller's promise. A persistent request touches its memory only once it is started.
        unsafe {
            if self.loopback().is_none() && repeated.is_due(data, room) {
                let (room, from) = (count(room)?, from.0 as c_int);
                repeated.keep(Request::start("MPI_Recv_init", |request| {
                    sys::MPI_Recv_init(
                        data.cast(),
                        room,
                        sys::RSMPI_BYTE,
                        from,
                        tag,
                        self.raw(),
                        request,
                    )
                })?);
            }
            self.receive(Some(from), tag, data, room)
        }
    }
}

impl Network for Comm {
    fn ranks(&self) -> usize {
        self.size()
    }

    #[inline(always)]
    unsafe fn send(
        &self,
        to: Rank,
        tag: c_int,
        data: *const u8,
        size: usize,
        synchronous: bool,
    ) -> Result<Request> {
        if let Some(loopback) = self.loopback() {
            // SAFETY: the caller's promise.
            return unsafe { loopback.send(to, tag, data, size, synchronous) };
        }
        let (size, send) =
            (count(size)?, if synchronous { sys::MPI_Issend } else { sys::MPI_Isend });
        // SAFETY: the caller answers for the memory.
        unsafe {
            Request::start("MPI_Isend", |request| {
                send(data.cast(), size, sys::RSMPI_BYTE, to.0 as c_int, tag, self.raw(), request)
            })
        }
    }

    #[inline(always)]
    unsafe fn receive(
        &self,
        from: Option<Rank>,
        tag: c_int,
        data: *mut u8,
        room: usize,
    ) -> Result<Request> {
        if let Some(loopback) = self.loopback() {
            // SAFETY: the caller's promise.
            return unsafe { loopback.receive(from, tag, data, room) };
        }
        let (room, from) = (count(room)?, source(from));
        // SAFETY: the caller answers for the memory.
        unsafe {
            Request::start("MPI_Irecv", |request| {
                sys::MPI_Irecv(data.cast(), room, sys::RSMPI_BYTE, from, tag, self.raw(), request)
            })
        }
    }

    #[inline(always)]
    unsafe fn receive_again(
        &self,
        repeated: &mut Repeated,
        from: Rank,
        tag: c_int,
        data: *mut u8,
        room: usize,
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        unsafe {
            match repeated.start(data, room) {
                Some(started) => started,
                None => self.receive_anew(repeated, from, tag, data, room),
            }
        }
    }

    #[inline(always)]
    fn test(&self, request: &mut Request) -> Result<bool> {
        unless_serial!(self.test(request));
        request.test("MPI_Test", None)
    }

    #[inline(always)]
    fn test_receive(&self, request: &mut Request) -> Result<Option<Envelope>> {
        unless_serial!(self.test_receive(request));
        let mut status = blank_status();
        let done = request.test("MPI_Test of a receive", Some(&mut status))?;
        done.then(|| Envelope::of(&status)).transpose()
    }

    fn test_any(&self, receives: &mut [Request]) -> Result<Option<(usize, Envelope)>> {
        unless_serial!(self.test_any(receives));
        Request::test_any(receives)
    }

    fn test_some(&self, receives: &mut [Request], finished: &mut Finished) -> Result<()> {
        unless_serial!(self.test_some(receives, finished));
        Request::test_some(receives, finished)
    }

    fn probe(&self, from: Option<Rank>, tag: c_int) -> Result<Option<Envelope>> {
        unless_serial!(self.probe(from, tag));
        let (mut found, mut status) = (0, blank_status());
        // SAFETY: the communicator is live, and the call writes only the flag and the status.
        let code =
            unsafe { sys::MPI_Iprobe(source(from), tag, self.raw(), &mut found, &mut status) };
        check(code, "MPI_Iprobe")?;
        (found != 0).then(|| Envelope::of(&status)).transpose()
    }

    fn cancel(&self, request: &mut Request) -> Result<()> {
        unless_serial!(self.cancel(request));
        request.cancel()
    }

    fn test_cancel(&self, request: &mut Request) -> Result<Option<Fate>> {
        unless_serial!(self.test_cancel(request));
        request.test_cancel()
    }

    fn detach(&self, request: &mut Request) -> bool {
        unless_serial!(self.detach(request));
        request.detach()
    }

    fn largest_tag(&self) -> c_int {
        unless_serial!(self.largest_tag());
        let (mut bound, mut found) = (std::ptr::null::<c_int>(), 0);
        // SAFETY: the communicator is live, and this attribute is the address of an integer.
        unsafe {
            let place = (&raw mut bound).cast();
            let code = sys::MPI_Comm_get_attr(self.raw(), sys::RSMPI_TAG_UB, place, &mut found);
            if code == 0 && found != 0 { *bound } else { LEAST_TAG_BOUND }
        }
    }
}
