//! One end of a channel: its rounds, and what may be called when.
//!
//! Any thread may mark or ask about partitions at any time. The other calls on one end come from
//! one thread at a time.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use super::endpoint::{Endpoint, Key};
use super::engine::Engine;
use super::over_mpi::Caller;
use super::receiver::Receiver;
use super::sender::Sender;
use super::staging::{Stores, Verdict};
use super::watch::Watch;
use crate::error::{Error, Result, bail, error};
use crate::ids::Rank;
use crate::memory;
use crate::trace::Tracer;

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
    /// Whether this round is among the engine's `unpaired_rounds`.
    is_counted: AtomicBool,
    /// Whether a wait, which may run handlers, is waiting for it.
    is_watched: AtomicBool,
    failure: OnceLock<Error>,
    partitions: usize,
    peer: Option<Rank>,
    key: Key,
    watch: Watch,
    /// If its rounds are traced: by whom, their bytes, and when this one started.
    trace: Option<(Tracer, usize, AtomicU64)>,
}

impl End {
    pub(super) fn sender(engine: &Arc<Engine>, endpoint: Endpoint) -> Result<Self> {
        Self::new(engine, endpoint, |endpoint| Sender::new(engine, endpoint).map(Side::Send))
    }

    pub(super) fn receiver(engine: &Arc<Engine>, endpoint: Endpoint) -> Result<Self> {
        Self::new(engine, endpoint, |endpoint| {
            let receiver = endpoint.peer.map(|peer| Receiver::new(engine, endpoint, peer));
            receiver.transpose().map(Side::Receive)
        })
    }

    fn new(
        engine: &Arc<Engine>,
        endpoint: Endpoint,
        make: impl FnOnce(Endpoint) -> Result<Side>,
    ) -> Result<Self> {
        engine.check_open()?;
        memory::check()?;
        let Endpoint { partitions, peer, key, .. } = endpoint;
        let side = make(endpoint)?;
        engine.relay.flush(Caller::Host);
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
            trace: None,
        })
    }

    /// Has `tracer` record each round, which has so many `bytes`.
    pub(super) fn trace(&mut self, tracer: &Tracer, bytes: usize) {
        self.trace = tracer.is_on().then(|| (tracer.clone(), bytes, AtomicU64::new(0)));
    }

    #[cold]
    fn trace_round(&self, (tracer, bytes, started): &(Tracer, usize, AtomicU64)) {
        match (self.peer, &self.side, started.load(Relaxed)) {
            (Some(peer), Side::Send(_), started) => tracer.round_sent(started, peer),
            (Some(peer), _, started) => {
                tracer.round_received(started, peer, self.partitions, *bytes)
            }
            (None, ..) => {}
        }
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

    #[inline(always)]
    fn check_sound(&self) -> Result<()> {
        self.engine.check_open()?;
        self.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Whether its rounds are known to travel over MPI.
    #[inline(always)]
    pub(super) fn has_line(&self) -> bool {
        match &self.side {
            Side::Send(sender) => sender.line().is_some(),
            Side::Receive(receiver) => receiver.as_ref().is_some_and(|side| side.line().is_some()),
        }
    }

    pub fn start(&self) -> Result<()> {
        self.check_startable()?;
        self.is_listed.store(true, Relaxed);
        self.begin_round();
        Ok(())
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

    #[inline(always)]
    fn check_startable(&self) -> Result<()> {
        self.check_sound()?;
        self.check_unwatched()?;
        self.check_idle()?;
        if self.is_listed.load(Relaxed) {
            bail!(Argument, "a channel is in the list twice");
        }
        Ok(())
    }

    #[inline(always)]
    fn begin_round(&self) {
        let round = self.round.load(Relaxed) + 1;
        self.round.store(round, Relaxed);
        self.watch.reset();
        if let Some((tracer, _, started)) = &self.trace {
            started.store(tracer.now(), Relaxed);
        }
        match &self.side {
            Side::Send(sender) => sender.start(round),
            Side::Receive(Some(receiver)) if !receiver.start(&self.engine, round) => {
                self.is_counted.store(true, Relaxed);
                self.engine.unpaired_rounds.fetch_add(1, Relaxed);
            }
            Side::Receive(_) => {}
        }
        self.is_active.store(true, Release);
        if let Some(assistant) = self.engine.assistant.get() {
            assistant.wake(self.chore(round));
        }
        self.engine.relay.flush(Caller::Host);
    }

    /// What the progress thread is to copy in `round`.
    #[cold]
    fn chore(&self, round: u64) -> Option<impl FnMut() -> bool + Send + use<>> {
        let Side::Receive(Some(receiver)) = &self.side else { return None };
        let (receiver, engine) = (Arc::downgrade(receiver), Arc::downgrade(&self.engine));
        (!self.has_line()).then_some(move || {
            let both = receiver.upgrade().zip(engine.upgrade());
            both.is_none_or(|(receiver, engine)| receiver.drain(&engine, round))
        })
    }

    /// `ready` for a short partition, on a line or else on a board. It cannot fail or panic, and in any
    /// other case does nothing and says so.
    #[inline(always)]
    pub fn try_ready(&self, on_line: bool, partition: i32) -> bool {
        let Side::Send(sender) = &self.side else { return false };
        self.is_active() && !self.engine.may_be_closed.load(Relaxed) && {
            let (round, partition) = (self.round.load(Relaxed), partition as usize);
            match on_line {
                true => sender.join_short(&self.engine, round, partition),
                false => sender.send_short(round, partition),
            }
        }
    }

    #[inline(always)]
    pub fn sends_on_line(&self) -> bool {
        matches!(&self.side, Side::Send(sender) if sender.line().is_some())
    }

    #[inline(always)]
    pub fn ready(&self, partition: i32) -> Result<()> {
        let (sender, index) = (self.marking()?, self.index(partition)?);
        if self.is_active() && sender.send_on_line(&self.engine, self.round.load(Relaxed), index) {
            return Ok(());
        }
        let round = self.claim(sender, std::iter::once(index..index + 1))?;
        // SAFETY: that was the claim.
        unsafe { sender.send_one(&self.engine, round, index) };
        Ok(())
    }

    /// Has `fill` write a packed end's whole round, at an 8-byte aligned address, and sends it.
    #[inline]
    pub(super) fn ready_packed(&self, fill: impl FnOnce(*mut u8, Stores)) -> Result<()> {
        let (sender, round) = (self.marking()?, self.round.load(Relaxed));
        if !self.is_active() || !sender.is_packed() || sender.is_filled() {
            bail!(Internal, "this channel has no packed round to fill");
        }
        // SAFETY: the round is open and not yet sent, and one thread has a packed end.
        unsafe { sender.send_packed(&self.engine, round, fill) };
        Ok(())
    }

    /// A packed receiver's round, which `is_over`. It stays there until `finish`.
    #[inline]
    pub(super) fn packed(&self) -> Result<Option<*const u8>> {
        self.check_sound()?;
        let Side::Receive(Some(receiver)) = &self.side else { return Ok(None) };
        Ok(receiver.slot(self.round.load(Relaxed)).filter(|_| self.is_active()))
    }

    /// Tells a paced sender that its peer has started this round.
    #[inline(always)]
    pub(super) fn pace(&self) {
        if let Side::Send(sender) = &self.side {
            sender.line().inspect(|line| line.pace(self.round.load(Relaxed)));
        }
    }

    pub fn ready_range(&self, range: RangeInclusive<i32>) -> Result<()> {
        let (first, last) = (self.index(*range.start())?, self.index(*range.end())?);
        if first > last {
            bail!(Argument, "the range runs backwards, from {first} to {last}");
        }
        self.ready_runs(self.marking()?, std::iter::once(first..last + 1))
    }

    pub fn ready_list(&self, list: &[i32]) -> Result<()> {
        let sender = self.marking()?;
        list.iter().try_for_each(|&partition| self.index(partition).map(drop))?;
        let mut rest = list;
        let runs = std::iter::from_fn(move || {
            let run = rest.chunk_by(|one, next| one + 1 == *next).next()?;
            rest = &rest[run.len()..];
            Some(run[0] as usize..run[0] as usize + run.len())
        });
        self.ready_runs(sender, runs)
    }

    #[inline(always)]
    fn ready_runs(
        &self,
        sender: &Sender,
        runs: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Result<()> {
        let round = self.claim(sender, runs.clone())?;
        // SAFETY: that was the claim.
        unsafe { sender.send(&self.engine, round, runs) };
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
        self.serve(Caller::Worker);
        if self.poll_line(Caller::Worker) && look()? {
            return Ok(true);
        }
        if self.miss("pst_parrived", Caller::Worker)? {
            return look()?.then_some(true).ok_or_else(|| self.fail_for_departure());
        }
        Ok(false)
    }

    #[cold]
    fn fail(&self, why: Error) -> Error {
        // A refusal may be waiting to go to the sender.
        self.engine.relay.flush(Caller::Worker);
        self.failure.get_or_init(|| Error::new(why.kind(), format!("{why} ({})", self.key))).clone()
    }

    /// Gets on with its round over MPI, and says whether it has such a one.
    #[inline(always)]
    fn poll_line(&self, caller: Caller) -> bool {
        let (relay, round) = (&self.engine.relay, self.round.load(Relaxed));
        match &self.side {
            Side::Send(sender) => sender.line().map(|line| relay.poll_sender(line, caller)),
            Side::Receive(receiver) => {
                let line = receiver.as_ref().and_then(|receiver| receiver.line());
                line.map(|line| relay.poll_receiver(line, round, caller))
            }
        }
        .is_some()
    }

    /// A thread that spins on one channel must keep the others moving, since its peer may be waiting
    /// for them. Asking about a round over MPI does that by itself.
    #[inline(always)]
    pub(super) fn serve(&self, caller: Caller) {
        if self.engine.needs_polling() && !self.has_line() {
            self.engine.poll(caller);
        }
    }

    /// Polls once for each run of ends that share an engine.
    pub(super) fn serve_all<'a>(ends: impl Iterator<Item = &'a Self>) {
        let mut last = std::ptr::null();
        for end in ends.filter(|end| !end.has_line()) {
            if std::mem::replace(&mut last, Arc::as_ptr(&end.engine)) != last {
                end.serve(Caller::Host);
            }
        }
    }

    /// Notes that `call` found the round unfinished, and does what a wait would do by now. Says whether
    /// the peer has left, so that what has not come by the next look never will.
    fn miss(&self, call: &str, caller: Caller) -> Result<bool> {
        self.check_memory()?;
        let Some(waited) = self.watch.miss() else { return Ok(false) };
        std::thread::yield_now();
        let describe = || (self.awaited(), format!("{call} ({self})"));
        self.engine.stalls.check(waited, describe).inspect_err(|timeout| {
            self.trace.iter().for_each(|(tracer, ..)| tracer.salvage(Some(timeout)));
            // The loop may go on, with its patience renewed.
            self.watch.reset();
        })?;
        Ok(self.is_forsaken(caller))
    }

    /// Fails while MPI's traffic or an offer is held up for lack of memory. The round goes on once there is some.
    #[inline(always)]
    pub(super) fn check_memory(&self) -> Result<()> {
        // Both are asked, so that one shortage is not told by this call and again by the next.
        let is_short = self.engine.relay.is_short() | self.engine.desk.was_short();
        if is_short { Err(Error::no_memory()) } else { Ok(()) }
    }

    /// Whether the peer has given up its context. A line hears of that in order with its rounds.
    fn is_forsaken(&self, caller: Caller) -> bool {
        self.engine.poll(caller);
        self.peer.is_some_and(|peer| self.engine.desk.departure(peer).is_some()) && !self.has_line()
    }

    #[cold]
    fn fail_for_departure(&self) -> Error {
        let why = self.peer.and_then(|peer| self.engine.desk.departure(peer));
        self.fail(why.unwrap_or_else(|| error!(Internal, "a rank that had left has come back")))
    }

    /// Fails a round that cannot end since the peer has left. A wait that lasts calls it now and then.
    pub(super) fn look_out(&self) {
        if self.is_forsaken(Caller::Host) {
            self.give_up_on_peer();
        }
    }

    fn give_up_on_peer(&self) {
        if !self.is_over() && !self.has_line() {
            self.fail_for_departure();
        }
    }

    /// The rank that a round waits for. A sender with partitions still to mark waits for itself.
    pub(super) fn awaited(&self) -> Rank {
        let is_own_turn = matches!(&self.side, Side::Send(sender)
            if sender.first_unmarked(self.round.load(Relaxed)) < self.partitions);
        self.peer.filter(|_| !is_own_turn).unwrap_or(self.engine.rank)
    }

    /// Moves the round along, and says whether `finish` may be called.
    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.seems_over() || (self.poll_line(Caller::Host) && self.seems_over())
    }

    /// As `is_over`, for a packed end, which has no marks to look through.
    #[inline(always)]
    pub(super) fn is_packed_over(&self) -> bool {
        let round = self.round.load(Relaxed);
        let is_whole = || match &self.side {
            Side::Send(sender) => sender.line().is_some_and(|line| {
                line.has_completed(round) && line.receipt().verdict == Verdict::Open
            }),
            Side::Receive(receiver) => receiver
                .as_ref()
                .and_then(|it| it.line())
                .is_some_and(|it| it.whole_rounds() >= round),
        };
        is_whole() || (self.poll_line(Caller::Host) && is_whole()) || self.seems_over()
    }

    /// As `is_over`, for one of many ends. MPI moves all rounds when it is asked about one, so lines are
    /// left alone once one `has_missed`.
    #[inline]
    pub(super) fn is_over_among_many(&self, has_missed: &mut bool) -> bool {
        let is_over = if *has_missed { self.seems_over() } else { self.is_over() };
        *has_missed |= !is_over && self.has_line();
        is_over
    }

    /// Whether there is no round, or it is complete or has failed. It copies data, but calls no MPI.
    #[inline]
    fn seems_over(&self) -> bool {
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
            self.engine.relay.flush(Caller::Host);
        }
        outcome
    }

    #[inline(always)]
    fn end_round(&self, is_whole: bool) {
        self.is_active.store(false, Release);
        self.is_listed.store(false, Relaxed);
        if let Some(trace) = self.trace.as_ref().filter(|_| is_whole) {
            self.trace_round(trace);
        }
        if self.is_counted.load(Relaxed) {
            self.is_counted.store(false, Relaxed);
            self.engine.unpaired_rounds.fetch_sub(1, Relaxed);
        }
        match &self.side {
            Side::Receive(Some(receiver)) if is_whole => receiver.finish(self.round.load(Relaxed)),
            Side::Receive(Some(receiver)) => receiver.give_up(),
            _ => {}
        }
    }

    /// Whether no other thread may be in the library during a test, but to mark or ask.
    pub(super) fn is_tested_alone(&self) -> bool {
        !self.engine.relay.access.is_multiple() && !self.engine.is_closed()
    }

    /// Finishes all the rounds or none, and returns the first failure.
    pub(super) fn test_all<'a>(
        ends: impl Iterator<Item = &'a Self> + Clone,
        call: &str,
    ) -> Result<bool> {
        ends.clone().try_for_each(Self::check_unwatched)?;
        Self::serve_all(ends.clone());
        // Every one is asked, since asking is what copies its data.
        let has_missed = &mut false;
        let unfinished = ends.clone().filter(|end| !end.is_over_among_many(has_missed)).last();
        match unfinished {
            Some(end) if end.miss(call, Caller::Host)? => end.give_up_on_peer(),
            Some(_) => {}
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
        match sender.first_unmarked(round) {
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
        let pause = || {
            // Destroy has no way to give up, so a timeout only starts the count again.
            let _ = self.miss("pst_channel_destroy", Caller::Host);
        };
        match &self.side {
            Side::Send(sender) => sender.close(&self.engine, round, pause),
            Side::Receive(Some(receiver)) => receiver.close(&self.engine, pause),
            Side::Receive(None) => {}
        }
        if !self.engine.is_closed() {
            self.serve(Caller::Host);
        }
    }
}
