//! Starts the messages to each rank, a window of them at a time, and sees them finish.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::STANDING_TAG;
use super::packer::{OutMessage, Packer, Supplies};
use crate::buffer::{Piece, Pool};
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::memory;
use crate::mpi::{Network, Request};
use crate::rank_map::RankMap;
use crate::transport::{Body, Head, Receipt};

/// Sends in flight to one rank. Behind them frames pile up in batches, which MPIs bear far better
/// than a long list of requests.
const WINDOW: usize = 64;
/// A send up to this size is usually over when its call returns.
const INLINE: usize = 256;
const COPY_BUDGET: usize = 1 << 20;

/// What is on its way to one rank.
#[derive(Default)]
struct OutLink {
    packer: Packer,
    /// The only message in flight, unless this is null, with its place in the packer's block and its first
    /// frame. It is queued before anything is added.
    alone: (Request, Range<usize>, u64),
    /// How many of the queued messages are in flight.
    started: usize,
    /// Messages since the rank last sent one itself. MPI finishes small sends at once, and keeps them
    /// for a receiver that does not poll, so in a long run some are synchronous and close the window.
    unanswered: usize,
    /// Whether the rank is in the lists of these names.
    unflushed: bool,
    busy: bool,
}

pub struct Outbound<N: Network> {
    network: Rc<N>,
    supplies: Supplies,
    /// The ranks that were sent something lately.
    senders: RankMap<OutLink>,
    /// Both have room for all of those.
    unflushed: Vec<Rank>,
    busy: Vec<Rank>,
    turn: usize,
    finished: u64,
    /// What `try_send` could not report.
    failure: Option<Error>,
}

impl<N: Network> Outbound<N> {
    pub fn new(network: Rc<N>, pool: &Arc<Pool>) -> Self {
        let size = network.ranks();
        let supplies = Supplies { pool: Arc::clone(pool), budget: COPY_BUDGET, frames: 0 };
        let (senders, unflushed, busy) = (RankMap::new(size), Vec::new(), Vec::new());
        Self { network, supplies, senders, unflushed, busy, turn: 0, finished: 0, failure: None }
    }

    #[inline(always)]
    pub fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        let sender = match self.senders.get_mut(to) {
            Some(sender) => sender,
            None => self.add_sender(to).map(|()| self.senders.entry(to))?,
        };
        sender.queue_alone();
        if !std::mem::replace(&mut sender.unflushed, true) {
            self.unflushed.push(to);
        }
        if !sender.packer.try_add(&mut self.supplies, head, body.bytes()) {
            sender.packer.add(&mut self.supplies, head, body)?;
        }
        Ok(Receipt(self.supplies.frames))
    }

    /// The fast way to `send` and `flush`, for a small frame when nothing has yet to leave for `to`.
    /// An error from MPI is left for the next poll to report.
    #[inline(always)]
    pub fn try_send(&mut self, to: Rank, head: &Head, body: &[u8]) -> Option<Receipt> {
        let sender = self.senders.get_mut(to).filter(|sender| !(sender.busy | sender.unflushed))?;
        let (message, frame) = (sender.packer.try_alone(head, body)?, self.supplies.frames + 1);
        match sender.send_alone(&*self.network, to, message, frame) {
            Ok(true) => {
                self.finished += 1;
                return Some(Receipt::SENT);
            }
            Ok(false) => {}
            Err(error) => self.failure = Some(error),
        }
        (self.supplies.frames, sender.busy) = (frame, true);
        memory::push_reserved(&mut self.busy, to);
        Some(Receipt(frame))
    }

    /// As `try_send`, for a large body.
    #[inline(always)]
    pub fn try_send_in_place(&mut self, to: Rank, head: &Head, body: &Piece) -> Option<Receipt> {
        let sender = self.senders.get_mut(to).filter(|sender| !(sender.busy | sender.unflushed))?;
        let (bytes, frame) = (sender.packer.try_in_place(head, body)?, self.supplies.frames + 1);
        let synchronous = count_unanswered(&mut sender.unanswered);
        // SAFETY: the queue keeps the piece until the request is null, and `drop` leaks it.
        let sent = unsafe {
            self.network.send(to, STANDING_TAG, bytes.as_ptr(), bytes.len(), synchronous)
        };
        sender.started = usize::from(sent.is_ok());
        let request = sent.map_err(|error| self.failure = Some(error)).unwrap_or_default();
        sender.packer.queue.push_back(OutMessage { bytes, tag: STANDING_TAG, request, frame });
        (self.supplies.frames, sender.busy) = (frame, true);
        memory::push_reserved(&mut self.busy, to);
        Some(Receipt(frame))
    }

    #[cold]
    fn add_sender(&mut self, to: Rank) -> Result<()> {
        let all = self.senders.len() + 1;
        self.unflushed.try_reserve(all - self.unflushed.len())?;
        self.busy.try_reserve(all - self.busy.len())?;
        self.senders.try_entry(to).map(drop)
    }

    #[inline(always)]
    pub fn flush(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for &to in &self.unflushed {
            let Some(sender) = self.senders.get_mut(to) else { continue };
            let left = sender.launch(&*self.network, &mut self.supplies, to, &mut self.finished);
            if !matches!(left, Ok(true)) {
                sender.list(to, &mut self.busy);
            }
            sender.unflushed = false;
            outcome = outcome.and(left.map(drop));
        }
        self.unflushed.clear();
        self.supplies.budget = COPY_BUDGET;
        outcome
    }

    pub fn flush_all(&mut self) -> Result<()> {
        self.flush()?;
        for &to in &self.busy {
            let Some(sender) = self.senders.get_mut(to) else { continue };
            sender.start(&*self.network, &mut self.supplies, to, usize::MAX)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn poll(&mut self) -> Result<bool> {
        self.failure.take().map_or(Ok(()), Err)?;
        // Each test of an unfinished send runs MPI's whole progress engine, so a few are enough.
        let (before, mut stuck) = (self.finished, 0);
        while stuck < self.busy.len().min(2) {
            self.turn = if self.turn + 1 < self.busy.len() { self.turn + 1 } else { 0 };
            let to = self.busy[self.turn];
            let sender = self.senders.entry(to);
            self.finished += sender.reap(&*self.network)?;
            if sender.oldest().is_none() {
                sender.busy = false;
                self.busy.swap_remove(self.turn);
            } else {
                if sender.started < sender.packer.queue.len() || sender.packer.is_open() {
                    sender.start(&*self.network, &mut self.supplies, to, WINDOW)?;
                }
                stuck += 1;
            }
        }
        Ok(self.finished != before)
    }

    #[inline(always)]
    pub fn note_answer(&mut self, from: Rank) {
        if let Some(sender) = self.senders.get_mut(from) {
            sender.unanswered = 0;
        }
    }

    #[inline(always)]
    pub fn has_sent(&self, to: Rank, receipt: Receipt) -> bool {
        let oldest = self.senders.get(to).and_then(OutLink::oldest);
        oldest.is_none_or(|oldest| oldest > receipt.0)
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        !self.busy.is_empty()
    }

    /// The messages so far. An open batch counts as one, though it may become several.
    pub fn messages(&self) -> u64 {
        let unfinished = self.senders.iter().map(|(_, OutLink { packer, alone, .. })| {
            packer.queue.len() + usize::from(packer.is_open()) + usize::from(!alone.0.is_null())
        });
        self.finished + unfinished.sum::<usize>() as u64
    }

    pub fn trim(&mut self) {
        // Backwards, since a sender that is removed gives its place to the last one.
        for place in (0..self.senders.len()).rev() {
            let (to, sender) = self.senders.at(place);
            sender.queue_alone();
            if sender.packer.trim(&mut self.supplies) && !sender.busy && !sender.unflushed {
                sender.unanswered = 0;
                self.senders.remove(to);
            } else if sender.started < sender.packer.queue.len() {
                sender.list(to, &mut self.busy);
            }
        }
    }
}

impl OutLink {
    /// The first frame that has not left.
    #[inline(always)]
    fn oldest(&self) -> Option<u64> {
        if self.alone.0.is_null() { self.packer.oldest() } else { Some(self.alone.2) }
    }

    #[inline(always)]
    fn queue_alone(&mut self) {
        if !self.alone.0.is_null() {
            let (request, message, frame) = std::mem::take(&mut self.alone);
            self.packer.keep(message, frame, request);
            self.started = 1;
        }
    }

    #[inline(always)]
    fn list(&mut self, rank: Rank, busy: &mut Vec<Rank>) {
        if !std::mem::replace(&mut self.busy, true) {
            busy.push(rank);
        }
    }

    /// Starts what the window allows, and says whether nothing is left to wait for.
    #[inline(always)]
    fn launch(
        &mut self,
        network: &impl Network,
        supplies: &mut Supplies,
        to: Rank,
        finished: &mut u64,
    ) -> Result<bool> {
        let Some((message, frame)) = self.packer.try_close() else {
            if self.started >= WINDOW {
                *finished += self.reap(network)?;
            }
            return self.start(network, supplies, to, WINDOW).map(|()| self.started == 0);
        };
        self.send_alone(network, to, message, frame).inspect(|&left| *finished += u64::from(left))
    }

    /// Starts a `message` that is not queued, and says whether it has left. If not, it is alone in flight.
    #[inline(always)]
    fn send_alone(
        &mut self,
        network: &impl Network,
        to: Rank,
        message: Range<usize>,
        frame: u64,
    ) -> Result<bool> {
        let synchronous = count_unanswered(&mut self.unanswered);
        let bytes = self.packer.message(message.clone());
        // SAFETY: the message is found to have left, or else is queued, before its block changes.
        let sent =
            unsafe { network.send(to, STANDING_TAG, bytes.as_ptr(), bytes.len(), synchronous) };
        let mut request =
            sent.inspect_err(|_| self.packer.keep(message.clone(), frame, Request::default()))?;
        let left = if message.len() <= INLINE { network.test(&mut request) } else { Ok(false) };
        if !matches!(left, Ok(true)) {
            self.alone = (request, message, frame);
        }
        left
    }

    #[inline(never)]
    fn start(
        &mut self,
        network: &impl Network,
        supplies: &mut Supplies,
        to: Rank,
        window: usize,
    ) -> Result<()> {
        while self.started < window {
            if self.started == self.packer.queue.len() && self.packer.is_open() {
                self.packer.close(supplies);
            }
            // It stays queued if MPI fails, or the receiver would wait at the gap for ever.
            let Some(message) = self.packer.queue.get_mut(self.started) else { break };
            let OutMessage { bytes, tag, request, .. } = message;
            let synchronous = count_unanswered(&mut self.unanswered);
            // SAFETY: the queue keeps the piece until the request is null, and `drop` leaks it.
            *request = unsafe { network.send(to, *tag, bytes.as_ptr(), bytes.len(), synchronous) }?;
            self.started += 1;
        }
        Ok(())
    }

    /// Forgets the sends that have finished, in order, and counts them.
    #[inline(always)]
    fn reap(&mut self, network: &impl Network) -> Result<u64> {
        if !self.alone.0.is_null() {
            return network.test(&mut self.alone.0).map(u64::from);
        }
        let mut finished = 0;
        while self.started > 0
            && let Some(oldest) = self.packer.queue.front_mut()
            && network.test(&mut oldest.request)?
        {
            self.packer.queue.pop_front();
            (self.started, finished) = (self.started - 1, finished + 1);
        }
        Ok(finished)
    }
}

/// Counts one more message, and says whether it should be synchronous.
#[inline(always)]
fn count_unanswered(count: &mut usize) -> bool {
    *count = count.wrapping_add(1);
    count.is_multiple_of(WINDOW)
}

impl<N: Network> Drop for Outbound<N> {
    fn drop(&mut self) {
        for place in 0..self.senders.len() {
            self.senders.at(place).1.queue_alone();
            for mut message in self.senders.at(place).1.packer.queue.drain(..) {
                if self.network.detach(&mut message.request) {
                    message.bytes.leak();
                }
            }
        }
    }
}
