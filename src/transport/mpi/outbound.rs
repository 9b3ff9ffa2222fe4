//! Starts the messages to each rank, a window of them at a time, and sees them finish.

use std::rc::Rc;
use std::sync::Arc;

use super::packer::{Outgoing, Packer, Supplies};
use crate::buffer::Pool;
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::mpi::Network;
use crate::rank_map::RankMap;
use crate::transport::{Body, Head, Receipt};

/// Sends in flight to one rank. Behind them frames pile up in batches, which MPIs bear far better
/// than a long list of requests.
const WINDOW: usize = 64;
const COPY_BUDGET: usize = 1 << 20;

/// What is on its way to one rank.
#[derive(Default)]
struct Sender {
    packer: Packer,
    /// How many of the queued messages are in flight.
    started: usize,
    /// Messages since the rank last sent one itself. MPI finishes small sends at once, and keeps them
    /// for a receiver that does not poll, so in a long run some are synchronous and close the window.
    unanswered: usize,
    /// Whether the rank is in the lists of these names.
    unflushed: bool,
    busy: bool,
}

pub struct Outbound {
    network: Rc<dyn Network>,
    supplies: Supplies,
    /// The ranks that were sent something lately.
    senders: RankMap<Sender>,
    /// Both have room for all of those.
    unflushed: Vec<Rank>,
    busy: Vec<Rank>,
    turn: usize,
    finished: u64,
}

impl Outbound {
    pub fn new(network: Rc<dyn Network>, pool: &Arc<Pool>) -> Self {
        let size = network.ranks();
        let supplies = Supplies { pool: Arc::clone(pool), budget: COPY_BUDGET, frames: 0 };
        let (senders, unflushed, busy) = (RankMap::new(size), Vec::new(), Vec::new());
        Self { network, supplies, senders, unflushed, busy, turn: 0, finished: 0 }
    }

    #[inline(always)]
    pub fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        let sender = match self.senders.get_mut(to) {
            Some(sender) => sender,
            None => {
                self.make_room()?;
                self.senders.entry(to)
            }
        };
        sender.list(to, &mut self.unflushed, &mut self.busy);
        sender.packer.add(&mut self.supplies, head, body)?;
        Ok(Receipt(self.supplies.frames))
    }

    #[cold]
    fn make_room(&mut self) -> Result<()> {
        let all = self.senders.len() + 1;
        let lists = [&mut self.unflushed, &mut self.busy];
        let room = lists.into_iter().try_for_each(|list| list.try_reserve(all - list.len()));
        room.map_err(|_| error!(Limit, "there is no memory to send to another rank"))
    }

    #[inline(always)]
    pub fn flush(&mut self) -> Result<()> {
        for place in 0..self.unflushed.len() {
            let to = self.unflushed[place];
            let Some(sender) = self.senders.get_mut(to) else { continue };
            sender.unflushed = false;
            if sender.started >= WINDOW {
                self.finished += sender.reap(&*self.network)?;
            }
            sender.start(&*self.network, &mut self.supplies, to, WINDOW)?;
        }
        self.unflushed.clear();
        self.supplies.budget = COPY_BUDGET;
        Ok(())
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
        // Each test of an unfinished send runs MPI's whole progress engine, so a few are enough.
        let (before, mut stuck) = (self.finished, 0);
        while stuck < self.busy.len().min(2) {
            self.turn = if self.turn + 1 < self.busy.len() { self.turn + 1 } else { 0 };
            let to = self.busy[self.turn];
            let sender = self.senders.entry(to);
            self.finished += sender.reap(&*self.network)?;
            if sender.packer.oldest().is_none() {
                sender.busy = false;
                self.busy.swap_remove(self.turn);
            } else {
                sender.start(&*self.network, &mut self.supplies, to, WINDOW)?;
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
        let oldest = self.senders.get(to).and_then(|sender| sender.packer.oldest());
        oldest.is_none_or(|oldest| oldest > receipt.0)
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        !self.busy.is_empty()
    }

    /// The messages so far. An open batch counts as one, though it may become several.
    pub fn messages(&self) -> u64 {
        let packers = self.senders.iter().map(|(_, sender)| &sender.packer);
        let unfinished = packers.map(|packer| packer.queue.len() + usize::from(packer.is_open()));
        self.finished + unfinished.sum::<usize>() as u64
    }

    pub fn trim(&mut self) {
        // Backwards, since a sender that is removed gives its place to the last one.
        for place in (0..self.senders.len()).rev() {
            let (to, sender) = self.senders.at(place);
            if sender.packer.trim(&mut self.supplies) && !sender.busy && !sender.unflushed {
                sender.unanswered = 0;
                self.senders.remove(to);
            } else if sender.started < sender.packer.queue.len() {
                sender.list(to, &mut self.unflushed, &mut self.busy);
            }
        }
    }
}

impl Sender {
    #[inline(always)]
    fn list(&mut self, rank: Rank, unflushed: &mut Vec<Rank>, busy: &mut Vec<Rank>) {
        if !std::mem::replace(&mut self.unflushed, true) {
            unflushed.push(rank);
        }
        if !std::mem::replace(&mut self.busy, true) {
            busy.push(rank);
        }
    }

    #[inline(always)]
    fn start(
        &mut self,
        network: &dyn Network,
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
            let Outgoing { bytes, tag, request, .. } = message;
            self.unanswered = self.unanswered.wrapping_add(1);
            let synchronous = self.unanswered.is_multiple_of(WINDOW);
            // SAFETY: the queue keeps the piece until the request is null, and `drop` leaks it.
            *request = unsafe { network.send(to, *tag, bytes.as_ptr(), bytes.len(), synchronous) }?;
            self.started += 1;
        }
        Ok(())
    }

    /// Forgets the sends that have finished, in order, and counts them.
    #[inline(always)]
    fn reap(&mut self, network: &dyn Network) -> Result<u64> {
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

impl Drop for Outbound {
    fn drop(&mut self) {
        for place in 0..self.senders.len() {
            for mut message in self.senders.at(place).1.packer.queue.drain(..) {
                if self.network.detach(&mut message.request) {
                    std::mem::forget(message.bytes);
                }
            }
        }
    }
}
