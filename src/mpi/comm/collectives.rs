//! The few collectives that set a context up and take it down.

use std::ffi::c_int;

use mpi_sys::{self as sys, MPI_Request};

use super::Comm;
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;
use crate::mpi::Request;
use crate::mpi::runtime::{check, check_running};

/// The highest tag that every MPI has. No transport uses it.
const GATHER_TAG: c_int = 32767;

/// Called over and over while a collective waits. An error gives the collective up.
///
/// MPI's own blocking collectives would spin through whole time slices on a crowded host, and
/// could not report a stall.
pub type Idle<'a> = &'a mut dyn FnMut() -> Result<()>;

impl Comm {
    /// Every rank's words, in rank order. Collective.
    pub fn gather_all<const N: usize>(
        &self,
        own: [u64; N],
        idle: Idle<'_>,
    ) -> Result<Vec<[u64; N]>> {
        self.gather(self.size(), self.rank().index(), |place| Rank(place as u32), own, idle)
    }

    /// The words of `ranks`, which are sorted and include this one. Collective among them.
    pub fn gather_among<const N: usize>(
        &self,
        ranks: &[Rank],
        own: [u64; N],
        idle: Idle<'_>,
    ) -> Result<Vec<[u64; N]>> {
        let place = ranks.partition_point(|&rank| rank < self.rank());
        self.gather(ranks.len(), place, |place| ranks[place], own, idle)
    }

    /// By Bruck's algorithm, since `MPI_Iallgather` may have every rank send to every other.
    fn gather<const N: usize>(
        &self,
        size: usize,
        place: usize,
        rank_at: impl Fn(usize) -> Rank,
        own: [u64; N],
        idle: Idle<'_>,
    ) -> Result<Vec<[u64; N]>> {
        // The words of this rank and those after it, of which `known` have come.
        let (mut all, mut known) = (memory::filled(size, || own)?, 1);
        while known < size {
            check_running()?;
            let [to, from] =
                [size - known, known].map(|by| rank_at((place + by) % size).0 as c_int);
            let (count, comm) = ((N * known.min(size - known)) as c_int, self.raw());
            // SAFETY: the words sent and those received lie in the buffer, and do not overlap.
            all = unsafe {
                collective(all, "MPI_Isend or MPI_Irecv", idle, |all, [receive, send]| {
                    let (word, new) = (sys::RSMPI_UINT64_T, all.add(known).cast());
                    match sys::MPI_Irecv(new, count, word, from, GATHER_TAG, comm, receive) {
                        0 => sys::MPI_Isend(all.cast(), count, word, to, GATHER_TAG, comm, send),
                        failure => failure,
                    }
                })
            }?;
            known *= 2;
        }
        all.rotate_right(place);
        Ok(all)
    }

    /// Calls `poll` until nothing is in flight on any rank, as MPI demands before a communicator is
    /// freed. Collective, once no rank starts anything new. `poll` gives the messages that this rank
    /// has sent less those it has received, and whether it has a transfer under way.
    pub fn drain(
        &self,
        pause: Idle<'_>,
        poll: &mut dyn FnMut() -> Result<(i64, bool)>,
    ) -> Result<()> {
        while self.sum(poll()?.0, &mut || poll().and_then(|_| pause()))? != 0 {
            pause()?;
        }
        while poll()?.1 {
            pause()?;
        }
        Ok(())
    }

    /// The sum of every rank's `own`. Collective.
    fn sum(&self, own: i64, idle: Idle<'_>) -> Result<i64> {
        if self.size() == 1 {
            return Ok(own);
        }
        check_running()?;
        // SAFETY: the buffer holds the operand and the result.
        let both = unsafe {
            let (word, sum) = (sys::RSMPI_INT64_T, sys::RSMPI_SUM);
            collective(vec![own, 0], "MPI_Iallreduce", idle, |both, [request]| {
                sys::MPI_Iallreduce(
                    both.cast(),
                    both.add(1).cast(),
                    1,
                    word,
                    sum,
                    self.raw(),
                    request,
                )
            })
        }?;
        Ok(both[1])
    }

    /// `root`'s text, up to its first 4 KiB. Collective.
    pub fn broadcast(&self, root: Rank, text: &str, idle: Idle<'_>) -> Result<String> {
        const SIZE: usize = 4096;
        if self.size() == 1 {
            return Ok(text.to_owned());
        }
        check_running()?;
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(SIZE, 0);
        // SAFETY: the buffer has `SIZE` bytes.
        let bytes = unsafe {
            let (byte, root) = (sys::RSMPI_UINT8_T, root.0 as c_int);
            collective(bytes, "MPI_Ibcast", idle, |bytes, [request]| {
                sys::MPI_Ibcast(bytes.cast(), SIZE as c_int, byte, root, self.raw(), request)
            })
        }?;
        Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
    }
}

/// Starts non-blocking operations on `buffer`, and waits for them.
///
/// # Safety
/// `start` stores requests for operations that touch no memory but the buffer.
pub(super) unsafe fn collective<T, const N: usize>(
    buffer: Vec<T>,
    call: &str,
    idle: Idle<'_>,
    start: impl FnOnce(*mut T, [*mut MPI_Request; N]) -> c_int,
) -> Result<Vec<T>> {
    // A collective cannot be cancelled, so one that is given up keeps its buffer for ever.
    let mut buffer = std::mem::ManuallyDrop::new(buffer);
    let mut requests: [Request; N] = std::array::from_fn(|_| Request::default());
    check(start(buffer.as_mut_ptr(), requests.each_mut().map(Request::place)), call)?;
    for request in &mut requests {
        while !request.test(call, None)? {
            idle()?;
        }
    }
    Ok(std::mem::ManuallyDrop::into_inner(buffer))
}
