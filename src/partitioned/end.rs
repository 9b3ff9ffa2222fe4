//! One end of a channel: its rounds, and what may be called when.
//!
//! Any thread may mark or ask about partitions at any time. The other calls on one end come from
//! one thread at a time.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use super::engine::{Caller, Engine};
use super::receiver::Receiver;
use super::sender::Sender;
use super::watch::Watch;
use super::{Endpoint, Key};
use crate::error::{Error, Result, bail, error};
use crate::ids::Rank;

#[expect(clippy::large_enum_variant, reason = "a box would add a load to every ready")]
enum Side {
    Send(Sender),
    /// `None` if the peer is `MPI_PROC_NULL`.
    Receive(Option<Arc<Receiver>>),
}

pub struct End {
    /// The latest round, counted from 1.
    round: AtomicU64,
    side: Side,
    engine: Arc<Engine>,
    is_active: AtomicBool,
    /// Set from the moment that a start has checked it, until its round ends.
    is_listed: AtomicBool,
    /// Whether this round is among the engine's `relayed_rounds`.
    is_counted: AtomicBool,
    /// Whether a wait, which may run handlers, is waiting for it.
    is_watched: AtomicBool,
    failure: OnceLock<Error>,
    partitions: usize,
    peer: Option<Rank>,
    key: Key,
    watch: Watch,
}

impl End {
    pub(super) fn sender(engine: &Arc<Engine>, endpoint: Endpoint) -> Result<Self> {
        Self::new(engine, endpoint, |endpoint| Sender::new(engine, endpoint).map(Side::Send))
    }

    pub(super) fn receiver(engine: &Arc<Engine>, endpoint: Endpoint) -> Result<Self> {
        Self::new(engine, endpoint, |endpoint| {
            Ok(Side::Receive(endpoint.peer.map(|peer| Receiver::new(engine, endpoint, peer))))
        })
    }

    fn new(
        engine: &Arc<Engine>,
        endpoint: Endpoint,
        make: impl FnOnce(Endpoint) -> Result<Side>,
    ) -> Result<Self> {
        engine.check_open()?;
        let Endpoint { partitions, peer, key, .. } = endpoint;
        let side = make(endpoint)?;
        engine.flush(Caller::Host);
        Ok(Self {
            round: AtomicU64::new(0),
            side,
            engine: engine.clone(),
            is_active: AtomicBool::new(false),
            is_listed: AtomicBool::new(false),
            is_counted: AtomicBool::new(false),
            is_watched: AtomicBool::new(false),
            failure: OnceLock::new(),
            partitions,
            peer,
            key,
            watch: Watch::default(),
        })
    }

    pub fn is_active(&self) -> bool {
        self.is_active.load(Acquire)
    }

    /// Fails if the host may not destroy it now.
    pub fn check_idle(&self) -> Result<()> {
        if self.is_active() && self.failure.get().is_none() {
            bail!(State, "the channel is active; finish its round with pst_wait or pst_test first");
        }
        Ok(())
    }

    pub(super) fn set_watched(&self, is_watched: bool) {
        self.is_watched.store(is_watched, Relaxed);
    }

    pub(super) fn check_unwatched(&self) -> Result<()> {
        if self.is_watched.load(Relaxed) {
            bail!(State, "another call is waiting for this channel; leave the channel to it");
        }
        Ok(())
    }

    fn check_sound(&self) -> Result<()> {
        self.engine.check_open()?;
        self.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    #[inline]
    fn is_relayed(&self) -> bool {
        match &self.side {
            Side::Send(sender) => sender.is_relayed(),
            Side::Receive(receiver) => receiver.as_ref().is_some_and(|side| side.is_relayed()),
        }
    }

    pub fn start(&self) -> Result<()> {
        Self::start_all(std::iter::once(self))
    }

    /// Starts all or none.
    pub fn start_all<'a>(ends: impl Iterator<Item = &'a Self> + Clone) -> Result<()> {
        for (index, end) in ends.clone().enumerate() {
            // Noting each as it goes finds a channel that is listed twice.
            if let Err(refusal) = end.check_startable() {
                ends.take(index).for_each(|end| end.is_listed.store(false, Relaxed));
                return Err(refusal);
            }
            end.is_listed.store(true, Relaxed);
        }
        ends.for_each(Self::begin_round);
        Ok(())
    }

    fn check_startable(&self) -> Result<()> {
        self.check_sound()?;
        self.check_unwatched()?;
        self.check_idle()?;
        if self.is_listed.load(Relaxed) {
            bail!(Argument, "a channel is in the list twice");
        }
        Ok(())
    }

    fn begin_round(&self) {
        let round = self.round.load(Relaxed) + 1;
        self.round.store(round, Relaxed);
        self.watch.reset();
        if self.is_relayed() {
            self.is_counted.store(true, Relaxed);
            self.engine.relayed_rounds.fetch_add(1, Relaxed);
        }
        let mut receiver = None;
        match &self.side {
            Side::Send(sender) => sender.start(round),
            Side::Receive(side) => receiver = side.as_ref(),
        }
        self.is_active.store(true, Release);
        if let Some(assistant) = self.engine.assistant.get() {
            assistant.wake(receiver, round);
        }
        self.engine.flush(Caller::Host);
    }

    /// `ready` for a short partition. It cannot fail or panic, and in any other case does nothing
    /// and says so.
    #[inline(always)]
    pub fn try_ready(&self, partition: i32) -> bool {
        self.is_active()
            && !self.engine.is_closed()
            && matches!(&self.side, Side::Send(sender)
                if sender.send_short(self.round.load(Relaxed), partition as usize))
    }

    pub fn ready(&self, partition: i32) -> Result<()> {
        let (sender, index) = (self.marking()?, self.index(partition)?);
        let round = self.claim(sender, std::iter::once(index..index + 1))?;
        sender.send_one(&self.engine, round, index);
        Ok(())
    }

    pub fn ready_range(&self, range: RangeInclusive<i32>) -> Result<()> {
        let (first, last) = (self.index(*range.start())?, self.index(*range.end())?);
        if first > last {
            bail!(Argument, "the range runs backwards, from {first} to {last}");
        }
        let (sender, runs) = (self.marking()?, std::iter::once(first..last + 1));
        sender.send(&self.engine, self.claim(sender, runs.clone())?, runs, true);
        Ok(())
    }

    pub fn ready_list(&self, list: &[i32]) -> Result<()> {
        let sender = self.marking()?;
        list.iter().try_for_each(|&partition| self.index(partition).map(drop))?;
        let runs = list.chunk_by(|one, next| one + 1 == *next);
        let runs = runs.map(|run| run[0] as usize..run[0] as usize + run.len());
        sender.send(&self.engine, self.claim(sender, runs.clone())?, runs, true);
        Ok(())
    }

    #[inline(always)]
    fn index(&self, partition: i32) -> Result<usize> {
        let last = self.partitions - 1;
        usize::try_from(partition).ok().filter(|&index| index <= last).ok_or_else(|| {
            error!(Argument, "partition {partition} is not in this channel, which has 0 to {last}")
        })
    }

    #[inline(always)]
    fn marking(&self) -> Result<&Sender> {
        self.check_sound()?;
        let Side::Send(sender) = &self.side else {
            bail!(Argument, "this is a receiving channel; only a sender marks partitions ready");
        };
        Ok(sender)
    }

    /// Claims all the `runs` of partitions or none, and returns the round.
    #[inline(always)]
    fn claim(
        &self,
        sender: &Sender,
        runs: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Result<u64> {
        if !self.is_active() {
            bail!(State, "the channel is not started; call pst_start before each round");
        }
        let round = self.round.load(Relaxed);
        for (before, run) in runs.clone().enumerate() {
            if let Err(index) = sender.marks.claim(round, run) {
                runs.take(before).for_each(|mine| sender.marks.give_back(mine));
                bail!(State, "partition {index} has already been marked ready in this round");
            }
        }
        Ok(round)
    }

    /// As in MPI, a channel that is not started has all its partitions.
    #[inline]
    pub fn arrived(&self, partition: i32) -> Result<bool> {
        self.check_sound()?;
        let Side::Receive(receiver) = &self.side else {
            bail!(Argument, "this is a sending channel; partitions arrive at the receiver");
        };
        let index = self.index(partition)?;
        let Some(receiver) = receiver.as_ref().filter(|_| self.is_active()) else {
            return Ok(true);
        };
        let round = self.round.load(Relaxed);
        let look =
            || receiver.has_arrived(&self.engine, round, index).map_err(|why| self.fail(why));
        if look()? {
            return Ok(true);
        }
        if self.serve(Caller::Worker) && look()? {
            return Ok(true);
        }
        self.miss("pst_parrived", Caller::Worker);
        Ok(false)
    }

    #[cold]
    fn fail(&self, why: Error) -> Error {
        // A refusal may be waiting to go to the sender.
        self.engine.flush(Caller::Worker);
        self.failure.get_or_init(|| Error::new(why.kind(), format!("{why} ({})", self.key))).clone()
    }

    /// Polls the relay if any channel needs it, and says whether this one does. A thread that spins
    /// on one channel must keep the others moving, since its peer may be waiting for them.
    #[inline]
    pub(super) fn serve(&self, caller: Caller) -> bool {
        if self.engine.needs_polling() {
            self.engine.poll(caller);
        }
        self.is_counted.load(Relaxed)
    }

    /// Polls once for each run of ends that share an engine.
    pub(super) fn serve_all<'a>(ends: impl Iterator<Item = &'a Self>) {
        let mut last = std::ptr::null();
        for end in ends {
            if std::mem::replace(&mut last, Arc::as_ptr(&end.engine)) != last {
                end.serve(Caller::Host);
            }
        }
    }

    pub(super) fn miss(&self, call: &str, caller: Caller) {
        if let Some(waited) = self.watch.miss() {
            self.engine.poll(caller);
            self.engine.stalls.note(waited, || (self.awaited(), format!("{call} ({self})")));
            std::thread::yield_now();
        }
    }

    /// The rank that a round waits for. A sender with partitions still to mark waits for itself.
    pub(super) fn awaited(&self) -> Rank {
        let is_own_turn = matches!(&self.side, Side::Send(sender)
            if sender.marks.first_unfinished(self.round.load(Relaxed), 0) < self.partitions);
        self.peer.filter(|_| !is_own_turn).unwrap_or(self.engine.rules.rank)
    }

    /// Whether `finish` may be called: there is no round, or it is complete or has failed.
    #[inline]
    pub(super) fn is_over(&self) -> bool {
        if !self.is_active() || self.failure.get().is_some() || self.engine.is_closed() {
            return true;
        }
        let round = self.round.load(Relaxed);
        match &self.side {
            Side::Send(sender) => sender.is_complete(&self.engine, round),
            Side::Receive(Some(receiver)) => receiver.is_complete(&self.engine, round),
            Side::Receive(None) => Ok(true),
        }
        .unwrap_or_else(|why| {
            self.fail(why);
            true
        })
    }

    #[inline]
    pub(super) fn finish(&self) -> Result<()> {
        let outcome = self.check_sound();
        if self.is_active() && !self.engine.is_closed() {
            self.end_round(outcome.is_ok());
            self.engine.flush(Caller::Host);
        }
        outcome
    }

    fn end_round(&self, is_whole: bool) {
        self.is_active.store(false, Release);
        self.is_listed.store(false, Relaxed);
        if self.is_counted.load(Relaxed) {
            self.is_counted.store(false, Relaxed);
            self.engine.relayed_rounds.fetch_sub(1, Relaxed);
        }
        match &self.side {
            Side::Receive(Some(receiver)) if is_whole => receiver.finish(self.round.load(Relaxed)),
            Side::Receive(Some(receiver)) => receiver.give_up(),
            _ => {}
        }
    }

    pub fn test(&self) -> Result<bool> {
        Self::test_all(std::iter::once(self), "pst_test")
    }

    /// Finishes all the rounds or none, and returns the first failure.
    pub fn test_all<'a>(ends: impl Iterator<Item = &'a Self> + Clone, call: &str) -> Result<bool> {
        ends.clone().try_for_each(Self::check_unwatched)?;
        Self::serve_all(ends.clone());
        // Every one is asked, since asking is what copies its data.
        let unfinished = ends.clone().filter(|end| !end.is_over()).last();
        match unfinished {
            Some(end) => end.miss(call, Caller::Host),
            None => Self::finish_all(ends)?,
        }
        Ok(unfinished.is_none())
    }

    pub(super) fn finish_all<'a>(ends: impl Iterator<Item = &'a Self>) -> Result<()> {
        ends.map(Self::finish).reduce(Result::and).unwrap_or(Ok(()))
    }
}

impl std::fmt::Display for End {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let round = self.round.load(Relaxed);
        let Side::Send(sender) = &self.side else {
            return write!(formatter, "receiving round {round}, {}", self.key);
        };
        write!(formatter, "sending round {round}, {}", self.key)?;
        match sender.marks.first_unfinished(round, 0) {
            first if first < self.partitions => write!(formatter, ", partition {first} not ready"),
            _ => Ok(()),
        }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let round = self.round.load(Relaxed);
        if self.is_active() {
            self.end_round(false);
        }
        // The receiver's link goes with the side, and leaves its last word for the flush.
        match std::mem::replace(&mut self.side, Side::Receive(None)) {
            Side::Send(sender) => {
                sender.close(&self.engine, round + u64::from(sender.is_marked(round)));
            }
            Side::Receive(receiver) => {
                if let Some(peer) = receiver.and_then(|receiver| receiver.unlinked_peer()) {
                    self.engine.desert(peer);
                }
            }
        }
        self.engine.flush(Caller::Host);
    }
}
