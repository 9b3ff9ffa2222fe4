//! Keeps the listener and the standing receives posted, and follows each rank's chain of batches.

use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use super::LISTENER_TAG;
use super::in_link::{Apart, InLink, no_memory};
use super::room::LISTENER;
use crate::buffer::{Draft, Need, Piece, Place, Pool, Scratch};
use crate::error::{ErrorKind, Result};
use crate::ids::Rank;
use crate::memory;
use crate::mpi::{Envelope, Fate, Finished, Network, Repeated, Request};
use crate::rank_map::RankMap;
use crate::transport::batch;
use crate::transport::{Arrivals, Frame, Hearing};

/// While a lone peer's messages keep coming, only every so many polls look at the listener too.
const LISTEN_EVERY: u32 = 8;
/// The polls after which they count as having stopped.
const QUIET_AFTER: u32 = 64;
/// If every poll finds one, it is after every so many of them.
const FLOOD: u64 = 64;

pub struct Inbound<N: Network> {
    network: Rc<N>,
    pool: Arc<Pool>,
    scratch: Scratch,
    listener: Draft,
    /// The size and source of a batch that the listener holds, if there was no memory to take it.
    heard: Option<Envelope>,
    receivers: RankMap<InLink>,
    /// The listener's receive, and then one for each receiver, in their order.
    requests: Vec<Request>,
    /// The receivers with no receive posted. It has room for all.
    unposted: Vec<Rank>,
    finished: Finished,
    polls: u32,
    /// The polls since one found a message.
    quiet: u32,
    bodies_awaited: usize,
    /// Messages received whole, from all ranks.
    pub messages: u64,
}

impl<N: Network> Inbound<N> {
    /// The first poll posts the listener.
    pub fn new(network: Rc<N>, pool: &Arc<Pool>) -> Result<Self> {
        let size = network.ranks();
        Ok(Self {
            network,
            pool: Arc::clone(pool),
            scratch: Scratch::new(pool),
            listener: pool.draft(LISTENER, Place::Private, Need::Essential)?,
            heard: None,
            receivers: RankMap::new(size),
            requests: vec![Request::default()],
            unposted: Vec::new(),
            finished: Finished::default(),
            polls: 0,
            quiet: 0,
            bodies_awaited: 0,
            messages: 0,
        })
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.bodies_awaited > 0
    }

    /// Whether each standing receive has finished, and the last batch to come is still in use.
    #[inline(always)]
    pub fn are_all_being_read(&mut self) -> bool {
        let all = self.unposted.len() == self.receivers.len();
        let last = self.unposted.last().filter(|_| all).and_then(|&it| self.receivers.get_mut(it));
        last.is_some_and(|receiver| receiver.is_settled && receiver.block.get_mut().is_none())
    }

    /// Posts the receives that have finished anew. That waits until now, when a batch has usually
    /// been read, so that the next lands in the same memory.
    #[inline(always)]
    pub fn post(&mut self) -> Result<()> {
        if self.requests[0].is_null() && self.heard.is_none() {
            let start = self.listener.address().as_ptr();
            // SAFETY: the draft is read only while the request is null, and `drop` may leak it.
            self.requests[0] =
                unsafe { self.network.receive(None, LISTENER_TAG, start, LISTENER) }?;
        }
        for turn in (0..self.unposted.len()).rev() {
            let source = self.unposted[turn];
            let Some(receiver) = self.receivers.get_mut(source) else { continue };
            let request = &mut self.requests[1 + receiver.place];
            *request = receiver.post(source, &self.pool, &*self.network)?;
            if !request.is_null() {
                self.unposted.swap_remove(turn);
            }
        }
        Ok(())
    }

    /// As `post`, but a lack of memory is for `poll` to report.
    #[inline(always)]
    pub fn post_if_possible(&mut self) -> Result<()> {
        self.post()
            .or_else(|error| if error.kind() == ErrorKind::Limit { Ok(()) } else { Err(error) })
    }

    /// Adds what has come to `arrived`, tells `heard_from` the sources, and says whether there were
    /// any. It asks MPI up to `tries` times.
    #[inline(always)]
    pub fn poll(
        &mut self,
        arrived: &mut Arrivals,
        tries: u32,
        mut heard_from: impl FnMut(Rank),
    ) -> Result<bool> {
        // A rank for which there is no memory must not keep the others' messages from arriving.
        let posted = self.post();
        arrived.reserve(self.requests.len())?;
        let (before, last) = (self.messages, self.requests.len() - 1);
        (self.polls, self.quiet) = (self.polls.wrapping_add(1), self.quiet.saturating_add(1));
        // A test of many receives may leave what it brings for the next, and one of a single does not.
        let mut tries_of_all = tries.max(2);
        if last <= 1 && !self.requests[last].is_null() {
            let listens = self.quiet > QUIET_AFTER || self.polls.is_multiple_of(LISTEN_EVERY);
            tries_of_all = u32::from(last == 1 && listens);
            for _ in 0..tries {
                if let Some(envelope) = self.network.test_receive(&mut self.requests[last])? {
                    heard_from(envelope.source);
                    self.take(last, envelope, arrived)?;
                    // Over TCP a test that finds nothing costs system calls, while this message waits.
                    tries_of_all = u32::from(last == 1 && self.messages.is_multiple_of(FLOOD));
                    break;
                }
            }
        }
        if tries_of_all > 0 {
            self.test_all(arrived, tries_of_all, &mut heard_from)?;
        }
        if let Some(envelope) = self.heard {
            self.empty_listener(envelope, arrived)?;
        }
        if self.messages != before {
            self.quiet = 0;
        }
        posted.map(|()| self.quiet == 0)
    }

    /// As `poll`, for the standing receive of `source` alone.
    #[inline(always)]
    pub fn hear(
        &mut self,
        source: Rank,
        hearing: &mut Hearing,
        arrived: &mut Arrivals,
        tries: u32,
    ) -> Result<bool> {
        let Some(mut receiver) = self.receivers.get_mut(source) else { return Ok(false) };
        let place = 1 + receiver.place;
        // While ranks are heard in turn, no receive is posted again before its batch has been read.
        if self.requests[place].is_null() {
            if self.unposted.len() == 1 && receiver.is_settled && receiver.block.get_mut().is_some()
            {
                self.requests[place] = receiver.post(source, &self.pool, &*self.network)?;
                self.unposted.clear();
            } else {
                self.post_all()?;
                receiver = self.receivers.at(place - 1).1;
            }
        }
        let request = &mut self.requests[place];
        if request.is_null() {
            return Ok(false);
        }
        arrived.reserve(1)?;
        for _ in 0..tries {
            let Some(size) = self.network.test_receive(request)?.map(|it| it.size) else {
                continue;
            };
            let head = receiver.base.get();
            if receiver.is_settled
                && batch::is_bare(size)
                && !receiver.is_little(size)
                && hearing.wants(head)
            {
                hearing.hear(head, receiver.block.slice(0..size));
                receiver.base.repeat();
                self.messages += 1;
                memory::push_reserved(&mut self.unposted, source);
                return Ok(true);
            }
            return self.take_otherwise(place, Envelope { source, size }, arrived).map(|()| true);
        }
        Ok(false)
    }

    #[inline(never)]
    fn post_all(&mut self) -> Result<()> {
        self.post_if_possible()
    }

    #[inline(never)]
    fn take_otherwise(
        &mut self,
        place: usize,
        envelope: Envelope,
        arrived: &mut Arrivals,
    ) -> Result<()> {
        self.take(place, envelope, arrived)
    }

    #[inline(never)]
    fn test_all(
        &mut self,
        arrived: &mut Arrivals,
        tries: u32,
        heard_from: &mut impl FnMut(Rank),
    ) -> Result<()> {
        for _ in 0..tries {
            self.network.test_some(&mut self.requests, &mut self.finished)?;
            if !self.finished.receives.is_empty() {
                break;
            }
        }
        while let Some((place, envelope)) = self.finished.receives.pop() {
            heard_from(envelope.source);
            self.take(place, envelope, arrived)?;
        }
        Ok(())
    }

    /// Cancels the receives, and takes the messages of those that it is too late for. The next poll
    /// posts them again.
    pub fn withdraw(&mut self, arrived: &mut Arrivals) -> Result<()> {
        arrived.reserve(self.requests.len())?;
        // Backwards, since a receiver that is removed gives its place to the last one.
        for place in (0..self.requests.len()).rev() {
            if self.requests[place].is_null() {
                continue;
            }
            match self.network.take_back(&mut self.requests[place])? {
                Some(Fate::Arrived(envelope)) => self.take(place, envelope, arrived)?,
                Some(Fate::Cancelled) if place > 0 => {
                    self.unposted.push(self.receivers.at(place - 1).0);
                }
                _ => {}
            }
        }
        for place in (0..self.receivers.len()).filter(|place| self.requests[1 + place].is_null()) {
            self.receivers.at(place).1.repeated = Repeated::default();
        }
        Ok(())
    }

    /// Takes the message of the receive that was at `place`. It fails only for damage.
    #[inline(always)]
    fn take(&mut self, place: usize, envelope: Envelope, arrived: &mut Arrivals) -> Result<()> {
        let Envelope { source, size } = envelope;
        self.messages += 1;
        if place == 0 {
            self.heard = Some(envelope);
            return Ok(());
        }
        // Receivers may have changed places since the test.
        let receiver = self.receivers.get_mut(source).ok_or_else(batch::damaged)?;
        let place = receiver.place;
        if let Some(apart) = &mut receiver.apart {
            apart.received += size;
            if let Some(Apart { head, draft, .. }) =
                receiver.apart.take_if(|it| it.received >= it.size)
            {
                let body = draft.finish();
                arrived.add_frame(Frame { source, head, body });
                self.bodies_awaited -= 1;
            }
        } else if batch::is_bare(size) {
            let memory = receiver.keep(size.max(1), &mut self.scratch);
            arrived.add_bare(source, memory, size, &mut receiver.base);
        } else {
            let batch = receiver.keep(size, &mut self.scratch);
            self.bodies_awaited += receiver.read(source, batch, arrived)?;
        }
        if receiver.is_awaited() {
            self.unposted.push(source);
            return Ok(());
        }
        self.catch_up(place, arrived)
    }

    /// Copies the listener's batch out. On failure it stays, and the next poll tries again.
    #[inline(never)]
    fn empty_listener(&mut self, envelope: Envelope, arrived: &mut Arrivals) -> Result<()> {
        let Envelope { source, size } = envelope;
        let batch = self.scratch.copy(&self.listener[..size], Need::Essential);
        let batch = batch.map_err(|_| no_memory(size, source))?;
        if let Some(receiver) = self.receivers.get_mut(source) {
            receiver.early.try_reserve(1).map_err(|_| no_memory(size, source))?;
            receiver.early.push_back(batch);
            self.heard = None;
            return Ok(());
        }
        let all = self.requests.len();
        self.unposted.try_reserve(all - self.unposted.len())?;
        self.requests.try_reserve(1)?;
        let receiver = self.receivers.try_entry(source)?;
        self.heard = None;
        self.requests.push(Request::default());
        receiver.place = all - 1;
        self.bodies_awaited += receiver.read(source, batch, arrived)?;
        self.catch_up(all - 1, arrived)
    }

    /// Goes on with a rank's early batches while its chain leads to the listener, and forgets the
    /// rank if it still does after those.
    #[inline(never)]
    fn catch_up(&mut self, place: usize, arrived: &mut Arrivals) -> Result<()> {
        let (source, receiver) = self.receivers.at(place);
        while !receiver.is_awaited()
            && let Some(batch) = receiver.early.pop_front()
        {
            self.bodies_awaited += receiver.read(source, batch, arrived)?;
        }
        if receiver.is_awaited() {
            self.unposted.push(source);
        } else {
            *receiver = InLink::default();
            self.receivers.remove(source);
            self.requests.swap_remove(1 + place);
            if place < self.receivers.len() {
                self.receivers.at(place).1.place = place;
            }
        }
        Ok(())
    }

    pub fn trim(&mut self) {
        (0..self.receivers.len())
            .for_each(|place| self.receivers.at(place).1.spare = Piece::default());
    }
}

impl<N: Network> Drop for Inbound<N> {
    fn drop(&mut self) {
        for (place, request) in self.requests.iter_mut().enumerate() {
            match (self.network.withdraw(request), place) {
                (false, _) => {}
                (true, 0) => mem::take(&mut self.listener).finish().leak(),
                (true, _) => {
                    let InLink { apart, block, repeated, .. } =
                        mem::take(self.receivers.at(place - 1).1);
                    apart.map_or(block, |apart| apart.draft.finish()).leak();
                    mem::forget(repeated);
                }
            }
        }
    }
}
