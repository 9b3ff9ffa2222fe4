//! Sends and receives in flight. Each owns its memory, so MPI never touches what has been freed.

use std::ffi::c_int;
use std::mem::{self, MaybeUninit};

use mpi_sys::{self as sys, MPI_Request};

use super::comm::Comm;
use super::runtime::{check, is_finalized};
use super::shim::postillion_mpi_byte as byte;
use crate::buffer::{Draft, Piece};
use crate::error::{Result, error};
use crate::ids::Rank;

/// MPI counts in `int`s, so longer data goes as several messages of at most this size.
const FRAGMENT: usize = 1 << 30;

struct Request(MPI_Request);

impl Request {
    fn null() -> Self {
        // SAFETY: a constant.
        Self(unsafe { sys::RSMPI_REQUEST_NULL })
    }

    fn is_null(&self) -> bool {
        self.0 == Self::null().0
    }

    fn test(&mut self, call: &str) -> Result<bool> {
        if !self.is_null() {
            // SAFETY: the request is active. MPI sets it to null when it completes.
            check(unsafe { sys::MPI_Test(&mut self.0, &mut 0, sys::RSMPI_STATUS_IGNORE) }, call)?;
        }
        Ok(self.is_null())
    }

    /// Lets an unfinished operation go on by itself, and says whether there was one.
    fn detach(&mut self) -> bool {
        let active = !self.is_null();
        if active && !is_finalized() {
            // SAFETY: MPI is running, and the request is active.
            unsafe { sys::MPI_Request_free(&mut self.0) };
        }
        active
    }
}

/// The requests for one stretch of memory. Only one beyond `FRAGMENT` allocates.
struct Fragments {
    first: Request,
    rest: Vec<Request>,
}

impl Fragments {
    fn new() -> Self {
        Self { first: Request::null(), rest: Vec::new() }
    }

    /// Calls `post` with each fragment's offset and length.
    #[inline(always)]
    fn post(
        &mut self,
        len: usize,
        call: &str,
        mut post: impl FnMut(usize, c_int, &mut MPI_Request) -> c_int,
    ) -> Result<()> {
        check(post(0, FRAGMENT.min(len) as c_int, &mut self.first.0), call)?;
        while let offset = FRAGMENT * (1 + self.rest.len())
            && offset < len
        {
            let mut request = Request::null();
            check(post(offset, FRAGMENT.min(len - offset) as c_int, &mut request.0), call)?;
            self.rest.push(request);
        }
        Ok(())
    }

    fn test(&mut self, call: &str) -> Result<bool> {
        for request in std::iter::once(&mut self.first).chain(&mut self.rest) {
            if !request.test(call)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn detach(&mut self) -> bool {
        self.rest.iter_mut().fold(self.first.detach(), |any, request| request.detach() | any)
    }
}

/// A send of any size. Dropping an unfinished one leaks its piece.
pub struct Sending {
    requests: Fragments,
    piece: Piece,
}

impl Sending {
    /// A `synchronous` one finishes only once the receiver has begun to take it.
    #[inline(always)]
    pub fn start(
        comm: &Comm,
        to: Rank,
        tag: c_int,
        piece: &Piece,
        synchronous: bool,
    ) -> Result<Self> {
        let mut sending = Self { requests: Fragments::new(), piece: piece.clone() };
        let send = if synchronous { sys::MPI_Issend } else { sys::MPI_Isend };
        let bytes = &sending.piece;
        // SAFETY: the range lies in the piece, which stays unchanged until MPI has finished.
        sending.requests.post(bytes.len(), "MPI_Isend", |offset, len, request| unsafe {
            let start = bytes.as_ptr().add(offset).cast();
            send(start, len, byte(), to.0 as c_int, tag, comm.raw(), request)
        })?;
        Ok(sending)
    }

    pub fn test(&mut self) -> Result<bool> {
        self.requests.test("MPI_Test of a send")
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        if self.requests.detach() {
            mem::forget(mem::take(&mut self.piece));
        }
    }
}

/// A receive of a known size, to match a `Sending`. Dropping an unfinished one leaks its draft.
pub struct Receiving {
    requests: Fragments,
    draft: Draft,
}

impl Receiving {
    pub fn start(comm: &Comm, from: Rank, tag: c_int, draft: Draft) -> Result<Self> {
        let (base, size) = (draft.address().as_ptr(), draft.size());
        let mut receiving = Self { requests: Fragments::new(), draft };
        // SAFETY: the range lies in the draft, which nobody sees until MPI has finished.
        receiving.requests.post(size, "MPI_Irecv", |offset, len, request| unsafe {
            let start = base.add(offset).cast();
            sys::MPI_Irecv(start, len, byte(), from.0 as c_int, tag, comm.raw(), request)
        })?;
        Ok(receiving)
    }

    /// The data, once it is all here.
    pub fn test(&mut self) -> Result<Option<Piece>> {
        let done = self.requests.test("MPI_Test of a receive")?;
        Ok(done.then(|| mem::take(&mut self.draft).finish()))
    }
}

impl Drop for Receiving {
    fn drop(&mut self) {
        if self.requests.detach() {
            mem::forget(mem::take(&mut self.draft));
        }
    }
}

/// Receives that stay posted for any source, so that a message lands without a handshake.
///
/// There are several, so that one message that waits for its sender holds up no other.
pub struct Listener {
    requests: [MPI_Request; Self::POSTED],
    buffers: [Draft; Self::POSTED],
    tag: c_int,
    /// The slots in the order of posting, which is the order in which messages match them.
    order: [usize; Self::POSTED],
    polls: u32,
    /// The slot, source and size of the message that `peek` found.
    arrived: Option<(usize, Rank, usize)>,
}

impl Listener {
    pub const POSTED: usize = 4;

    /// The first `peek` posts the receives.
    pub fn new(tag: c_int, buffers: [Draft; Self::POSTED]) -> Self {
        assert!(buffers.iter().all(|buffer| buffer.size() <= FRAGMENT));
        let (requests, order) =
            ([Request::null().0; Self::POSTED], std::array::from_fn(|slot| slot));
        Self { requests, buffers, tag, order, polls: 0, arrived: None }
    }

    /// A message that has arrived: the same one until `consume`. Two from one source may come in
    /// either order.
    pub fn peek(&mut self, comm: &Comm) -> Result<Option<(Rank, &[u8])>> {
        if self.arrived.is_none() {
            self.post(comm)?;
            self.arrived = self.test()?;
        }
        Ok(self.arrived.map(|(slot, source, size)| (source, &self.buffers[slot][..size])))
    }

    pub fn consume(&mut self) {
        if let Some(place) =
            self.arrived.take().and_then(|(slot, ..)| self.order.iter().position(|&at| at == slot))
        {
            for place in place..Self::POSTED - 1 {
                self.order.swap(place, place + 1);
            }
        }
    }

    fn post(&mut self, comm: &Comm) -> Result<()> {
        let null = Request::null().0;
        for (request, buffer) in self.requests.iter_mut().zip(&self.buffers) {
            if *request == null {
                let (start, len) = (buffer.address().as_ptr().cast(), buffer.size() as c_int);
                // SAFETY: nobody looks at the buffer, or frees it, until the request has completed.
                let code = unsafe {
                    let any = sys::RSMPI_ANY_SOURCE;
                    sys::MPI_Irecv(start, len, byte(), any, self.tag, comm.raw(), request)
                };
                check(code, "MPI_Irecv")?;
            }
        }
        Ok(())
    }

    fn test(&mut self) -> Result<Option<(usize, Rank, usize)>> {
        let (mut slot, mut done, mut size) = (0, 0, 0);
        let mut status = MaybeUninit::<sys::MPI_Status>::zeroed();
        let (count, requests) = (Self::POSTED as c_int, self.requests.as_mut_ptr());
        self.polls = self.polls.wrapping_add(1);
        // SAFETY: the requests are active, and zeros are a valid status until MPI fills it.
        let source = unsafe {
            // Testing one request is quicker, and the oldest is nearly always the first to finish.
            let code = if self.polls.is_multiple_of(16) {
                sys::MPI_Testany(count, requests, &mut slot, &mut done, status.as_mut_ptr())
            } else {
                slot = self.order[0] as c_int;
                sys::MPI_Test(requests.add(self.order[0]), &mut done, status.as_mut_ptr())
            };
            check(code, "MPI_Test of a receive")?;
            if done == 0 {
                return Ok(None);
            }
            check(sys::MPI_Get_count(status.as_ptr(), byte(), &mut size), "MPI_Get_count")?;
            status.assume_init_ref().MPI_SOURCE
        };
        match (usize::try_from(slot), u32::try_from(source), usize::try_from(size)) {
            (Ok(slot), Ok(source), Ok(size)) => Ok(Some((slot, Rank(source), size))),
            _ => Err(error!(Mpi, "MPI gave a status that describes no message")),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        for (&request, buffer) in self.requests.iter().zip(&mut self.buffers) {
            let mut request = Request(request);
            if !request.is_null() && !is_finalized() {
                // SAFETY: MPI is running, and the request is an active receive.
                unsafe { sys::MPI_Cancel(&mut request.0) };
                // A receive that has matched waits for its sender, which may be gone.
                let _ = (0..100).find(|_| request.test("MPI_Cancel").unwrap_or(true));
            }
            if request.detach() {
                mem::forget(mem::take(buffer));
            }
        }
    }
}
