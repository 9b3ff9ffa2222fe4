//! The network of a serial context: one rank's messages to itself, with no MPI.
//!
//! Nothing is buffered. A send lasts until a receive matches it, as MPI allows any send to.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use rustc_hash::FxHashMap;

use crate::error::{Result, error};
use crate::ids::Rank;
use crate::mpi::{Envelope, Fate, Finished, Network, Request};

#[derive(Default)]
pub struct Loopback(Mutex<Exchange>);

#[derive(Default)]
struct Exchange {
    last_number: u32,
    /// By the numbers of their requests.
    operations: FxHashMap<u32, Posted>,
    /// For each tag, the sends or else the receives that have no match yet, oldest first.
    unmatched: FxHashMap<c_int, VecDeque<Posting>>,
}

#[derive(Clone, Copy)]
enum Posted {
    Unmatched { tag: c_int },
    Moved { size: usize },
    Truncated { size: usize, room: usize },
    Cancelled,
}

#[derive(Clone, Copy)]
struct Posting {
    /// `None` once the request has been detached.
    number: Option<u32>,
    is_send: bool,
    data: *mut u8,
    size: usize,
}

// SAFETY: whoever posts memory leaves it to the network, on whichever thread that runs.
unsafe impl Send for Posting {}

impl Exchange {
    /// # Safety
    /// As for `Network::send` or `Network::receive`.
    unsafe fn post(
        &mut self,
        tag: c_int,
        is_send: bool,
        data: *mut u8,
        size: usize,
    ) -> Result<Request> {
        self.operations.try_reserve(1)?;
        self.unmatched.try_reserve(1)?;
        let number = self.free_number();
        let own = Posting { number: Some(number), is_send, data, size };
        let queue = self.unmatched.entry(tag).or_default();
        let Some(&other) = queue.front().filter(|other| other.is_send != is_send) else {
            queue.try_reserve(1)?;
            queue.push_back(own);
            self.operations.insert(number, Posted::Unmatched { tag });
            return Ok(Request::numbered(number));
        };
        self.unpost(tag, 0);
        let (send, receive) = if is_send { (own, other) } else { (other, own) };
        let (size, room) = (send.size, receive.size);
        if size.min(room) > 0 {
            // SAFETY: both postings' memory is the network's until now, and this much lies in both.
            unsafe { ptr::copy(send.data, receive.data, size.min(room)) };
        }
        let moved = Posted::Moved { size };
        let received = if size <= room { moved } else { Posted::Truncated { size, room } };
        self.operations.extend(send.number.map(|number| (number, moved)));
        self.operations.extend(receive.number.map(|number| (number, received)));
        Ok(Request::numbered(number))
    }

    fn free_number(&mut self) -> u32 {
        loop {
            self.last_number = self.last_number.wrapping_add(1);
            let number = self.last_number;
            if !Request::numbered(number).is_null() && !self.operations.contains_key(&number) {
                return number;
            }
        }
    }

    /// The tag and the place in its queue of a request that has no match yet.
    fn find_unmatched(&self, request: &Request) -> Option<(c_int, usize)> {
        let number = (!request.is_null()).then(|| request.number())?;
        let &Posted::Unmatched { tag } = self.operations.get(&number)? else { return None };
        let place = self.unmatched[&tag].iter().position(|each| each.number == Some(number))?;
        Some((tag, place))
    }

    fn unpost(&mut self, tag: c_int, place: usize) {
        let queue = self.unmatched.get_mut(&tag).expect("the posting is in its tag's queue");
        queue.remove(place);
        if queue.is_empty() {
            self.unmatched.remove(&tag);
        }
    }

    /// Makes the request null if its operation is over, and says how that ended.
    fn finish(&mut self, request: &mut Request) -> Result<Option<Fate>> {
        if request.is_null() {
            return Ok(Some(Fate::Cancelled));
        }
        let fate = match self.operations[&request.number()] {
            Posted::Unmatched { .. } => return Ok(None),
            Posted::Moved { size } => Ok(Fate::Arrived(Envelope { source: Rank(0), size })),
            Posted::Truncated { size, room } => {
                Err(error!(Internal, "a message of {size} bytes met a receive of {room}"))
            }
            Posted::Cancelled => Ok(Fate::Cancelled),
        };
        self.operations.remove(&mem::take(request).number());
        fate.map(Some)
    }

    fn arrival(&mut self, request: &mut Request) -> Result<Option<Envelope>> {
        Ok(match self.finish(request)? {
            Some(Fate::Arrived(envelope)) => Some(envelope),
            _ => None,
        })
    }
}

impl Loopback {
    fn lock(&self) -> MutexGuard<'_, Exchange> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Network for Loopback {
    fn ranks(&self) -> usize {
        1
    }

    unsafe fn send(
        &self,
        _: Rank,
        tag: c_int,
        data: *const u8,
        size: usize,
        _: bool,
    ) -> Result<Request> {
        // SAFETY: the caller's promise. A send's memory is only read.
        unsafe { self.lock().post(tag, true, data.cast_mut(), size) }
    }

    unsafe fn receive(
        &self,
        _: Option<Rank>,
        tag: c_int,
        data: *mut u8,
        room: usize,
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        unsafe { self.lock().post(tag, false, data, room) }
    }

    fn test(&self, request: &mut Request) -> Result<bool> {
        Ok(self.lock().finish(request)?.is_some())
    }

    fn test_receive(&self, request: &mut Request) -> Result<Option<Envelope>> {
        self.lock().arrival(request)
    }

    fn test_any(&self, receives: &mut [Request]) -> Result<Option<(usize, Envelope)>> {
        let mut exchange = self.lock();
        for (place, request) in receives.iter_mut().enumerate() {
            if let Some(envelope) = exchange.arrival(request)? {
                return Ok(Some((place, envelope)));
            }
        }
        Ok(None)
    }

    fn test_some(&self, receives: &mut [Request], finished: &mut Finished) -> Result<()> {
        finished.prepare(receives.len())?;
        let mut exchange = self.lock();
        for (place, request) in receives.iter_mut().enumerate() {
            finished.receives.extend(exchange.arrival(request)?.map(|envelope| (place, envelope)));
        }
        Ok(())
    }

    fn probe(&self, _: Option<Rank>, tag: c_int) -> Result<Option<Envelope>> {
        let oldest = self.lock().unmatched.get(&tag).and_then(VecDeque::front).copied();
        let send = oldest.filter(|posting| posting.is_send);
        Ok(send.map(|send| Envelope { source: Rank(0), size: send.size }))
    }

    fn cancel(&self, request: &mut Request) -> Result<()> {
        let mut exchange = self.lock();
        if let Some((tag, place)) = exchange.find_unmatched(request) {
            exchange.unpost(tag, place);
            exchange.operations.insert(request.number(), Posted::Cancelled);
        }
        Ok(())
    }

    fn test_cancel(&self, request: &mut Request) -> Result<Option<Fate>> {
        self.lock().finish(request)
    }

    fn detach(&self, request: &mut Request) -> bool {
        let mut exchange = self.lock();
        let unmatched = exchange.find_unmatched(request);
        if let Some((tag, place)) = unmatched {
            exchange.unmatched.entry(tag).or_default()[place].number = None;
        }
        if !request.is_null() {
            exchange.operations.remove(&mem::take(request).number());
        }
        unmatched.is_some()
    }

    fn largest_tag(&self) -> c_int {
        c_int::MAX
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(network: &Loopback, tag: c_int, data: &'static [u8]) -> Request {
        // SAFETY: the data lasts for ever.
        unsafe { network.send(Rank(0), tag, data.as_ptr(), data.len(), false) }.unwrap()
    }

    /// # Safety
    /// `room` outlives the request.
    unsafe fn receive(network: &Loopback, tag: c_int, room: *mut [u8]) -> Request {
        // SAFETY: the caller's promise.
        unsafe { network.receive(None, tag, room.cast(), room.len()) }.unwrap()
    }

    #[test]
    fn messages_match_by_tag_and_in_order_even_if_their_senders_have_left() {
        let (network, mut room) = (Loopback::default(), [0_u8; 4]);
        let mut sends =
            [send(&network, 1, b"a"), send(&network, 2, b"bb"), send(&network, 2, b"ccc")];
        assert!(!network.test(&mut sends[0]).unwrap() && network.detach(&mut sends[1]));
        for (tag, text) in [(2, &b"bb"[..]), (2, b"ccc"), (1, b"a")] {
            let envelope = Some(Envelope { source: Rank(0), size: text.len() });
            assert_eq!(network.probe(None, tag).unwrap(), envelope);
            // SAFETY: the receive ends on the next line.
            let mut request = unsafe { receive(&network, tag, &raw mut room) };
            assert_eq!(network.test_receive(&mut request).unwrap(), envelope);
            assert_eq!(&room[..text.len()], text);
        }
        assert!(sends.iter_mut().all(|send| network.test(send).unwrap()));
        let exchange = network.lock();
        assert!(exchange.operations.is_empty() && exchange.unmatched.is_empty());
    }

    #[test]
    fn a_cancelled_receive_gets_nothing_and_a_short_one_is_not_overrun() {
        let (network, mut first, mut second) = (Loopback::default(), [0_u8; 4], [0_u8; 4]);
        // SAFETY: both receives end in this function.
        let (mut cancelled, mut short) = unsafe {
            (receive(&network, 0, &raw mut first), receive(&network, 0, &raw mut second[..2]))
        };
        network.cancel(&mut cancelled).unwrap();
        assert!(network.test(&mut send(&network, 0, b"abc")).unwrap());
        assert_eq!(network.test_cancel(&mut cancelled).unwrap(), Some(Fate::Cancelled));
        assert!(network.test_receive(&mut short).is_err());
        assert_eq!((first, &second), ([0; 4], b"ab\0\0"));
    }
}
