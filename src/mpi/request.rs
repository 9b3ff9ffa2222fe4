//! The one wrapper for MPI's requests.

use std::ffi::c_int;
use std::{mem, ptr};

use mpi_sys::{self as sys, MPI_Request, MPI_Status};

use super::runtime::{check, failures, is_finalized};
use crate::error::{Result, error};
use crate::ids::Rank;

/// An operation in progress, or null once it is over. It owns no memory: whoever starts one keeps
/// the memory until the request is null, and for ever if it is detached.
#[repr(transparent)]
pub struct Request(MPI_Request);

// SAFETY: the handle is only a name; the host's thread level governs who may call MPI with it.
unsafe impl Send for Request {}

/// The memory of the last receive from one rank. Once that has been the same for a while, this has a
/// persistent request for it, which MPI starts sooner than a new one.
#[derive(Default)]
pub struct Repeated {
    memory: (usize, usize),
    repeats: u32,
    persistent: Request,
    /// `failures()` when that was made. Open MPI frees a persistent request that fails, so after any
    /// failure the handle may be the host's, and is neither started nor freed.
    failures: u32,
}

impl Repeated {
    const WORTH_IT: u32 = 8;

    #[inline(always)]
    fn is_for(&self, data: *mut u8, room: usize) -> bool {
        self.memory == (data.addr(), room) && self.failures == failures()
    }

    /// Starts the persistent request, if there is one for this memory. The result is a second name for it.
    ///
    /// # Safety
    /// As for `Network::receive_again`.
    #[inline(always)]
    pub(super) unsafe fn start(&mut self, data: *mut u8, room: usize) -> Option<Result<Request>> {
        if !self.is_for(data, room) || self.repeats <= Self::WORTH_IT {
            return None;
        }
        // SAFETY: the request is persistent, and by the caller's promise not active.
        let code = unsafe { sys::MPI_Start(&mut self.persistent.0) };
        Some(check(code, "MPI_Start").map(|()| Request(self.persistent.0)))
    }

    /// Notes a receive that `start` has declined, and says whether `keep` should follow.
    pub(super) fn is_due(&mut self, data: *mut u8, room: usize) -> bool {
        if !self.is_for(data, room) {
            let (memory, persistent) = ((data.addr(), room), Request::default());
            *self = Self { memory, repeats: 0, persistent, failures: failures() };
        }
        self.repeats = Self::WORTH_IT.min(self.repeats + 1);
        self.repeats == Self::WORTH_IT
    }

    pub(super) fn keep(&mut self, persistent: Request) {
        (self.persistent, self.repeats) = (persistent, Self::WORTH_IT + 1);
    }
}

impl Drop for Repeated {
    fn drop(&mut self) {
        if !self.persistent.is_null() && self.failures == failures() && !is_finalized() {
            // SAFETY: MPI is running, and the request is no longer active.
            unsafe { sys::MPI_Request_free(&mut self.persistent.0) };
        }
    }
}

/// The source and size of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub source: Rank,
    pub size: usize,
}

/// How a receive ended after a cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Cancelled,
    Arrived(Envelope),
}

/// What one test of many receives found, and the room that MPI needs to say so.
#[derive(Default)]
pub struct Finished {
    /// Each receive's place in the list, and its message.
    pub receives: Vec<(usize, Envelope)>,
    places: Vec<c_int>,
    statuses: Vec<MPI_Status>,
}

impl Finished {
    /// Empties it, and makes room for the outcome of `count` receives.
    #[inline(always)]
    pub fn prepare(&mut self, count: usize) -> Result<()> {
        self.receives.clear();
        if count > self.places.len() { self.grow(count) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, count: usize) -> Result<()> {
        let more = count - self.places.len();
        let room = self.places.try_reserve(more).and(self.statuses.try_reserve(more));
        room.and(self.receives.try_reserve(count))
            .map_err(|_| error!(Limit, "there is no memory to test {count} receives"))?;
        self.places.resize(count, 0);
        self.statuses.resize_with(count, blank_status);
        Ok(())
    }
}

#[inline(always)]
pub(super) fn blank_status() -> MPI_Status {
    // SAFETY: a status holds only integers.
    unsafe { mem::zeroed() }
}

impl Envelope {
    /// Reads the status of a receive or probe of bytes.
    #[inline(always)]
    pub(super) fn of(status: &MPI_Status) -> Result<Self> {
        let mut size = 0;
        // SAFETY: the call only reads the status, and writes the count.
        check(unsafe { sys::MPI_Get_count(status, sys::RSMPI_BYTE, &mut size) }, "MPI_Get_count")?;
        match (u32::try_from(status.MPI_SOURCE), usize::try_from(size)) {
            (Ok(source), Ok(size)) => Ok(Self { source: Rank(source), size }),
            _ => Err(error!(Mpi, "MPI gave a status that describes no message")),
        }
    }
}

impl Default for Request {
    #[inline(always)]
    fn default() -> Self {
        // SAFETY: a constant.
        Self(unsafe { sys::RSMPI_REQUEST_NULL })
    }
}

impl Request {
    #[inline(always)]
    pub fn is_null(&self) -> bool {
        self.0 == Self::default().0
    }

    /// # Safety
    /// `start` calls MPI to store a new request where it is told, and returns MPI's code.
    #[inline(always)]
    pub(super) unsafe fn start(
        call: &str,
        start: impl FnOnce(*mut MPI_Request) -> c_int,
    ) -> Result<Self> {
        let mut request = Self::default();
        check(start(&mut request.0), call).map(|()| request)
    }

    /// Where MPI is to store a new request, for an operation that starts several.
    pub(super) fn place(&mut self) -> *mut MPI_Request {
        &mut self.0
    }

    /// Says whether the operation is over.
    #[inline(always)]
    pub(super) fn test(&mut self, call: &str, status: Option<&mut MPI_Status>) -> Result<bool> {
        let mut done = 0;
        // SAFETY: the request is active or null, and the status is writable or to be ignored.
        let code = unsafe {
            let status = status.map_or(sys::RSMPI_STATUS_IGNORE, ptr::from_mut);
            sys::MPI_Test(&mut self.0, &mut done, status)
        };
        if done != 0 {
            // MPI leaves the handle of a persistent request as it is.
            *self = Self::default();
        }
        check(code, call).map(|()| done != 0)
    }

    pub(super) fn test_any(requests: &mut [Self]) -> Result<Option<(usize, Envelope)>> {
        let (count, handles) = (requests.len() as c_int, requests.as_mut_ptr().cast());
        let (mut place, mut done, mut status) = (0, 0, blank_status());
        // SAFETY: a request is its handle, and each is active or null.
        let code = unsafe { sys::MPI_Testany(count, handles, &mut place, &mut done, &mut status) };
        check(code, "MPI_Testany")?;
        // If all are null, the place is MPI_UNDEFINED.
        let found = done != 0 && (0..count).contains(&place);
        if found {
            requests[place as usize] = Self::default();
        }
        found.then(|| Ok((place as usize, Envelope::of(&status)?))).transpose()
    }

    pub(super) fn test_some(requests: &mut [Self], finished: &mut Finished) -> Result<()> {
        finished.prepare(requests.len())?;
        let Finished { receives, places, statuses } = finished;
        let (count, handles, mut done) = (requests.len() as c_int, requests.as_mut_ptr().cast(), 0);
        // SAFETY: as in `test_any`, and both lists have a place for each request.
        let code = unsafe {
            sys::MPI_Testsome(count, handles, &mut done, places.as_mut_ptr(), statuses.as_mut_ptr())
        };
        check(code, "MPI_Testsome")?;
        let done = if (0..=count).contains(&done) { done as usize } else { 0 };
        for (&place, status) in places[..done].iter().zip(statuses) {
            requests[place as usize] = Self::default();
            receives.push((place as usize, Envelope::of(status)?));
        }
        Ok(())
    }

    pub(super) fn cancel(&mut self) -> Result<()> {
        if self.is_null() || is_finalized() {
            return Ok(());
        }
        // SAFETY: MPI is running, and the request is active.
        check(unsafe { sys::MPI_Cancel(&mut self.0) }, "MPI_Cancel")
    }

    pub(super) fn test_cancel(&mut self) -> Result<Option<Fate>> {
        let (mut status, mut cancelled) = (blank_status(), 0);
        if self.is_null() {
            return Ok(Some(Fate::Cancelled));
        }
        if is_finalized() || !self.test("MPI_Test of a cancelled receive", Some(&mut status))? {
            return Ok(None);
        }
        // SAFETY: MPI has just filled the status.
        check(unsafe { sys::MPI_Test_cancelled(&status, &mut cancelled) }, "MPI_Test_cancelled")?;
        let fate =
            if cancelled != 0 { Fate::Cancelled } else { Fate::Arrived(Envelope::of(&status)?) };
        Ok(Some(fate))
    }

    /// Makes the request null, and says whether its operation goes on by itself.
    pub(super) fn detach(&mut self) -> bool {
        if !self.is_null() && !is_finalized() && !self.test("MPI_Test", None).unwrap_or(true) {
            // SAFETY: MPI is running, and the request is active.
            unsafe { sys::MPI_Request_free(&mut self.0) };
            return true;
        }
        !mem::take(self).is_null()
    }

    /// A request of the loopback or the simulated network, which MPI must never see.
    pub fn numbered(number: u32) -> Self {
        // SAFETY: a handle is an integer or a pointer, so it has four bytes, and any bits are valid.
        unsafe {
            let mut request = Self(mem::zeroed());
            ptr::from_mut(&mut request).cast::<u32>().write(number);
            request
        }
    }

    pub fn number(&self) -> u32 {
        // SAFETY: as in `numbered`.
        unsafe { ptr::from_ref(self).cast::<u32>().read() }
    }
}
