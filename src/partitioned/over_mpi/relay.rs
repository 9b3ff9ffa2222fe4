//! The way from any thread to MPI.
//!
//! A thread that may call MPI, and finds no other doing so, does its own work at once. Any other
//! leaves an errand, which the next thread to come by runs. None waits for another.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::access::{Access, Caller};
use super::errands::Errands;
use super::post::Post;
use super::receive_line::ReceiveLine;
use super::send_line::SendLine;
use super::switchboard::{Reception, Switchboard};
use crate::error::{Error, ErrorKind, Result, error};
use crate::ids::Rank;
use crate::mpi::{Network, runtime};
use crate::partitioned::flags::Turnstile;
use crate::partitioned::staging::Verdict;

/// One in this many polls for a channel is a poll of everything. Its peer may be waiting for that.
const WIDE_POLLS: u32 = 16;

pub struct RelaySetup {
    pub network: Arc<dyn Network>,
    pub largest_tag: c_int,
    pub own: Rank,
    pub ranks: usize,
    pub access: Access,
    /// How long a sender's round stays open for sends that get nowhere.
    pub linger: Duration,
    /// Set whenever partitions are left for a later `flush`.
    pub is_holding: Arc<AtomicBool>,
}

pub struct Relay {
    pub access: Access,
    own: Rank,
    ranks: usize,
    senders: Errands<SendLine>,
    receivers: Arc<Errands<ReceiveLine>>,
    is_holding: Arc<AtomicBool>,
    is_busy: AtomicBool,
    /// Whether the last thing that it tried failed for lack of memory.
    is_short: AtomicBool,
    is_closed: AtomicBool,
    broken: OnceLock<Error>,
    gate: Turnstile,
    switchboard: UnsafeCell<Switchboard>,
}

// SAFETY: the switchboard is reached only by `run`, whose callers see to it that one thread is there.
unsafe impl Sync for Relay {}

impl Relay {
    pub fn new(setup: RelaySetup, reception: Arc<dyn Reception>) -> Self {
        let RelaySetup { network, largest_tag, own, ranks, access, linger, is_holding } = setup;
        let receivers = Arc::<Errands<_>>::default();
        let switchboard =
            Switchboard::new(Post::new(network, largest_tag, linger), reception, receivers.clone());
        Self {
            access,
            own,
            ranks,
            senders: Errands::default(),
            receivers,
            is_holding,
            is_busy: AtomicBool::new(false),
            is_short: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            broken: OnceLock::new(),
            gate: Turnstile::default(),
            switchboard: UnsafeCell::new(switchboard),
        }
    }

    /// Has receivers tell of every start from this size of a round, whatever the clock says.
    #[cfg(all(test, not(loom)))]
    pub fn fix_price(&mut self, bytes: usize) {
        self.switchboard.get_mut().post.price = super::terms::MessagePrice::fixed(bytes);
    }

    /// Runs the errands and `job`, unless this thread may not or another is inside. Says whether it has.
    #[inline(always)]
    fn enter(&self, caller: Caller, job: impl FnOnce(&mut Switchboard) -> Result<()>) -> bool {
        // SAFETY: this thread may call MPI.
        self.access.allows(caller) && unsafe { self.enter_as_allowed(job) }
    }

    /// # Safety
    /// Where only one thread calls MPI, no other is in the relay.
    #[inline(always)]
    unsafe fn enter_as_allowed(&self, job: impl FnOnce(&mut Switchboard) -> Result<()>) -> bool {
        if self.access.is_funneled() {
            // SAFETY: the caller's promise.
            unsafe { self.run(job) };
            return true;
        }
        let mut job = Some(job);
        // SAFETY: the gate keeps other threads out.
        self.gate.offer(|| unsafe { self.run(|all| job.take().map_or(Ok(()), |job| job(all))) });
        job.is_none()
    }

    /// # Safety
    /// No other thread is in here.
    #[inline(always)]
    unsafe fn run(&self, job: impl FnOnce(&mut Switchboard) -> Result<()>) {
        // SAFETY: the caller's promise. Nothing that the switchboard calls comes back to the relay.
        unsafe {
            let all = &mut *self.switchboard.get();
            if self.has_errands() {
                self.catch_up(all, Ok(()));
            }
            let outcome = job(all);
            if outcome.is_err() || self.has_errands() || self.is_short() {
                self.catch_up(all, outcome);
            }
            // Other threads poll this, so it is written only to change it.
            if self.is_busy.load(Relaxed) != all.is_busy() {
                self.is_busy.store(all.is_busy(), Relaxed);
            }
        }
    }

    /// Runs the errands unless `so_far` is a failure, and notes the outcome.
    ///
    /// # Safety
    /// As for `run`.
    #[inline(never)]
    unsafe fn catch_up(&self, all: &mut Switchboard, so_far: Result<()>) {
        // SAFETY: the caller's promise.
        let outcome = so_far.and_then(|()| unsafe { self.run_errands(all) });
        self.is_short.store(outcome.or_else(|failure| self.note(all, failure)).is_err(), Relaxed);
    }

    /// # Safety
    /// As for `run`.
    unsafe fn run_errands(&self, all: &mut Switchboard) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            while let Some(line) = self.receivers.pop() {
                all.attend_receiver(&line).inspect_err(|_| self.receivers.push(&line))?;
            }
            while let Some(line) = self.senders.pop() {
                self.attend_sender(all, &line)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn attend_sender(&self, all: &mut Switchboard, line: &Arc<SendLine>) -> Result<()> {
        all.attend_sender(line).inspect_err(|_| self.senders.push(line))
    }

    /// A lack of memory passes, and is returned. After any other failure nobody knows which messages
    /// went, so it ends every channel of the relay.
    #[cold]
    fn note(&self, all: &mut Switchboard, failure: Error) -> Result<()> {
        if failure.kind() == ErrorKind::Limit {
            return Err(failure);
        }
        let why = error!(State, "the channels of rank {} have failed ({failure})", self.own);
        if self.broken.set(failure).is_ok() {
            all.leave(Some((&why, self.own, self.ranks)));
        }
        all.detach();
        Ok(())
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.broken.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Whether it is held up for lack of memory. It tries again at each call.
    #[inline]
    pub fn is_short(&self) -> bool {
        self.is_short.load(Relaxed)
    }

    #[inline(always)]
    pub fn has_errands(&self) -> bool {
        !(self.senders.is_empty() && self.receivers.is_empty())
    }

    #[inline(always)]
    pub fn has_work(&self) -> bool {
        self.has_errands() || self.is_busy.load(Relaxed)
    }

    /// If this thread may call MPI, the errands left so far are run before all have left the relay.
    #[inline(always)]
    pub fn flush(&self, caller: Caller) {
        if self.has_errands() {
            self.insist(caller);
        }
    }

    #[inline(never)]
    fn insist(&self, caller: Caller) {
        if self.access.allows(caller) {
            // SAFETY: only this thread ever calls MPI, or else the gate keeps the others out.
            let errands = || unsafe { self.run(|_| Ok(())) };
            if self.access.is_funneled() { errands() } else { self.gate.insist(errands) }
        }
    }

    /// Gets on with whatever there is, if this thread may and no other is doing so.
    #[inline(never)]
    pub fn poll(&self, caller: Caller) {
        if self.ranks > 1 {
            self.enter(caller, Switchboard::poll_all);
        }
    }

    /// Offers a new line to its peer.
    pub fn open(&self, line: &Arc<SendLine>) -> Result<()> {
        self.check()?;
        let mut shortage = Ok(());
        let is_tried = self.enter(Caller::Host, |all| match all.attend_sender(line) {
            Err(failure) if failure.kind() == ErrorKind::Limit => {
                shortage = Err(failure);
                Ok(())
            }
            outcome => outcome.and_then(|()| all.poll_all()),
        });
        if !is_tried {
            self.senders.push(line);
            self.insist(Caller::Host);
        }
        shortage
    }

    /// With `join=on`, whether `extend_streak` may follow a claim of `partition`.
    #[inline(always)]
    pub fn streak_takes(&self, line: &SendLine, partition: usize) -> bool {
        line.streak.takes(partition) && self.access.is_main_thread()
    }

    /// Sends runs of partitions that this thread has claimed, or with `join=on` perhaps holds them.
    ///
    /// # Safety
    /// The runs lie in the channel, `round` is open, and none of them has been given here in it.
    #[inline(always)]
    pub unsafe fn send(
        &self,
        line: &Arc<SendLine>,
        round: u64,
        runs: impl Iterator<Item = Range<usize>> + Clone,
    ) {
        if line.is_packed_early {
            // SAFETY: the caller's promise.
            runs.clone().for_each(|run| unsafe { line.copy_aside(round, line.bytes_of(run)) });
        }
        if line.batch == 1 {
            let mut first_two = runs.clone();
            if let (Some(run), None) = (first_two.next(), first_two.next())
                && self.send_at_once(line, run)
            {
                return;
            }
        }
        self.gather(line, runs);
    }

    /// Sends `run` unless another thread has to, and says whether it has.
    #[inline(always)]
    fn send_at_once(&self, line: &Arc<SendLine>, run: Range<usize>) -> bool {
        let mut is_taken = false;
        self.enter(Caller::Worker, |all| {
            is_taken = all.send_alone(line, run.clone())?;
            if is_taken { Ok(()) } else { self.ship(all, line, run, &mut is_taken) }
        });
        is_taken
    }

    #[inline(never)]
    fn ship(
        &self,
        all: &mut Switchboard,
        line: &Arc<SendLine>,
        run: Range<usize>,
        is_taken: &mut bool,
    ) -> Result<()> {
        *is_taken = all.accept(line, run);
        self.attend_sender(all, line)
    }

    /// Puts runs in the backlog, and has that sent if it is due.
    #[inline(never)]
    fn gather(&self, line: &Arc<SendLine>, runs: impl Iterator<Item = Range<usize>>) {
        let has_streak = self.access.is_funneled() && self.access.is_main_thread();
        let mut is_news = has_streak && line.streak.finish(&line.backlog);
        let (partitions, mut is_due, mut next) = (line.label.geometry.partitions(), false, (0, 0));
        for run in runs {
            let (so_far, was_empty) = line.backlog.push(run.clone());
            let beyond_batch = so_far & (line.batch - 1);
            is_due |= beyond_batch < run.len() || so_far == partitions;
            is_news |= was_empty;
            let to_go = (line.batch - beyond_batch).min(partitions - so_far);
            next = (run.end, to_go.saturating_sub(1).min(partitions - run.end));
        }
        if is_due && self.access.allows(Caller::Worker) {
            self.senders.push(line);
            return self.insist(Caller::Worker);
        }
        if is_news {
            self.senders.push(line);
            self.is_holding.store(true, Release);
        }
        if has_streak && !line.is_packed_early {
            line.streak.begin(next.0, next.1);
        }
    }

    /// Gets on with a line's round, and now and then with everything.
    #[inline]
    pub fn poll_sender(&self, line: &SendLine, caller: Caller) {
        self.enter(caller, |all| all.poll_sender(line).and_then(|()| Self::widen(all)));
    }

    /// As `poll_sender`.
    #[inline]
    pub fn poll_receiver(&self, line: &ReceiveLine, round: u64, caller: Caller) {
        self.enter(caller, |all| {
            all.poll_receiver(line)?;
            if line.whole_rounds() < round { Self::widen(all) } else { Ok(()) }
        });
    }

    #[inline(always)]
    fn widen(all: &mut Switchboard) -> Result<()> {
        all.narrow_polls = all.narrow_polls.wrapping_add(1);
        if all.narrow_polls.is_multiple_of(WIDE_POLLS) { all.poll_all() } else { Ok(()) }
    }

    /// Posts the receives of `round`, or has the next thread that may call MPI do so.
    #[inline]
    pub fn start_receiving(&self, line: &Arc<ReceiveLine>, round: u64) {
        line.started.store(round, Release);
        let attend = |all: &mut Switchboard| {
            all.attend_receiver(line).inspect_err(|_| self.receivers.push(line))
        };
        if !self.enter(Caller::Host, attend) {
            self.receivers.push(line);
            self.insist(Caller::Host);
        }
    }

    /// Ends a line. If its round is unfinished, it calls `pause` until MPI has let go of the buffer.
    pub fn close_sender(&self, line: &Arc<SendLine>, pause: impl FnMut()) {
        line.is_destroyed.store(true, Release);
        self.senders.push(line);
        let is_between_rounds = line.has_completed(line.started.load(Relaxed));
        self.await_release(|| is_between_rounds || line.is_released.load(Acquire), pause);
    }

    /// As `close_sender`.
    pub fn close_receiver(&self, line: &Arc<ReceiveLine>, pause: impl FnMut()) {
        line.refuse(Verdict::Destroyed);
        let is_between_rounds = line.whole_rounds() >= line.started.load(Relaxed);
        self.await_release(|| is_between_rounds || line.is_released.load(Acquire), pause);
    }

    /// A receive that has matched cannot be taken back, nor can a send. Either finishes as soon as the
    /// peer is in any MPI call.
    fn await_release(&self, is_released: impl Fn() -> bool, mut pause: impl FnMut()) {
        let is_closed = self.is_closed.load(Relaxed);
        if is_closed && runtime::is_finalized() {
            return;
        }
        self.insist(Caller::Host);
        self.poll(Caller::Host);
        while !is_released() {
            pause();
            if is_closed {
                // SAFETY: once the context is closed only destroy comes here, one thread at a time.
                unsafe { self.enter_as_allowed(Switchboard::poll_all) };
            } else {
                self.poll(Caller::Host);
            }
        }
    }

    /// Runs `job` even if it has to wait for other threads to leave.
    ///
    /// # Safety
    /// This thread is in a call on the whole context, which the host makes only where MPI allows.
    unsafe fn enter_for_context(&self, mut job: impl FnMut(&mut Switchboard) -> Result<()>) {
        // SAFETY: where only one thread calls MPI, this is the one.
        while !unsafe { self.enter_as_allowed(&mut job) } {
            std::thread::yield_now();
        }
    }

    /// Sends no more packets, takes in those that have come, and gives the count of those sent less
    /// those received. Over all ranks that sums to the packets on their way.
    ///
    /// # Safety
    /// As for `enter_for_context`. This rank has no channel.
    pub unsafe fn drain(&self) -> Result<i64> {
        let mut balance = 0;
        // SAFETY: the caller's promise.
        unsafe {
            self.enter_for_context(|all| {
                let hushed = if all.post.hush() { all.refuse_all() } else { Ok(()) };
                let polled = hushed.and_then(|()| all.poll_all());
                balance = all.post.balance;
                polled
            });
        }
        self.check()?;
        if self.is_short() { Err(Error::no_memory()) } else { Ok(balance) }
    }

    /// Leaves MPI no receive that is posted ahead, since it is about to end. A later poll posts them again.
    ///
    /// # Safety
    /// As for `enter_for_context`.
    pub unsafe fn suspend(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.enter_for_context(Switchboard::suspend) };
    }

    /// Hands MPI what is ready and ends every line. With a `farewell`, it tells all ranks that.
    ///
    /// # Safety
    /// As for `enter_for_context`.
    pub unsafe fn close(&self, farewell: Option<&Error>) {
        if !self.is_closed.swap(true, Relaxed) && self.check().is_ok() && !runtime::is_finalized() {
            // SAFETY: the caller's promise.
            unsafe {
                self.enter_for_context(|all| {
                    all.leave(farewell.map(|why| (why, self.own, self.ranks)));
                    Ok(())
                });
            }
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.switchboard.get_mut().detach();
        // SAFETY: nobody else has the relay. A line that stayed listed would keep the list alive.
        while unsafe { self.receivers.pop() }.is_some() {}
    }
}
