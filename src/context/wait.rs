//! Waiting: spin, then yield, and have [`stall`](super::stall) look into a wait that lasts.

use std::time::Duration;

use super::collective::Tag;
use super::stall::Vigil;
use super::{Context, Serving};
use crate::error::Result;
use crate::ids::{Rank, Step};
use crate::trace::Activity;
use crate::transport::Port;

/// Idle rounds before a wait first reads the clock, so that short waits never do.
const UNTIMED_ROUNDS: u32 = 128;
/// How long a wait keeps the core to itself when nothing shows that another process wants it.
const SPIN_TIME: Duration = Duration::from_micros(30);
/// A yield that takes this long ran another process, so the next idle rounds yield at once.
const SLOW_YIELD: Duration = Duration::from_micros(5);
/// The rounds that a get takes to follow the last one, in shared memory and through MPI.
const LINGER_NEAR: u32 = 192;
const LINGER_FAR: u32 = 24;
const COURTESY_ROUNDS: u32 = 32;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// What a wait is for.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    /// The C function, for reports.
    pub call: &'a str,
    pub step: Option<Step>,
    pub serving: Serving,
    /// Whether a rank that is reached through the network may be awaited.
    pub far: bool,
    pub collective: Option<Tag>,
    /// Whether it fails once an awaited rank has left. A channel learns that behind its data.
    pub minds_departures: bool,
}

impl<'a> Wait<'a> {
    /// A wait that serves every request and is part of no collective.
    #[inline(always)]
    pub fn new(call: &'a str, far: bool) -> Self {
        Self {
            call,
            step: None,
            serving: Serving::All,
            far,
            collective: None,
            minds_departures: true,
        }
    }
}

/// How long a wait lasted, and whose frame ended it.
#[derive(Clone, Copy)]
pub struct Waited {
    pub time: Duration,
    pub rank: Rank,
}

impl Context {
    /// Makes progress on the whole context until `done`. `awaited` lists the ranks waited for.
    ///
    /// The caller has checked that it may wait here. After an error it may wait again.
    #[inline(always)]
    pub fn wait(
        &self,
        wait: &Wait<'_>,
        mut done: impl FnMut() -> Result<bool>,
        awaited: impl Fn() -> Vec<Rank>,
    ) -> Result<Option<Waited>> {
        self.dispatch_joined()?;
        if self.may_spin() {
            for _ in 0..UNTIMED_ROUNDS {
                if done()? {
                    return Ok(None);
                }
                self.take_frames(wait.far, wait.serving)?;
                self.serve(wait.serving)?;
            }
        }
        self.wait_long(wait, &mut done, &awaited)
    }

    #[inline(always)]
    pub(super) fn may_spin(&self) -> bool {
        !self.topology.crowded && self.progress.courtesy.get() == 0
    }

    /// The untimed start of a wait, made as quick as can be, for one that frames of the `expected` port
    /// and kind will end. `take` takes a burst of those. It may also end `unannounced`, by no
    /// frame. If this gives up, `wait_long` goes on.
    #[inline(always)]
    pub fn spin(
        &self,
        far: bool,
        serving: Serving,
        expected: (Port, u8),
        unannounced: bool,
        take: impl Fn() -> Result<()>,
        done: impl Fn() -> Result<bool>,
    ) -> Result<bool> {
        self.dispatch_joined()?;
        let mut rounds = if self.may_spin() { UNTIMED_ROUNDS } else { 0 };
        while !done()? {
            loop {
                if rounds == 0 {
                    return Ok(false);
                }
                rounds -= 1;
                if self.take_frames_expecting(far, serving, Some(expected), &take)?
                    | self.serve(serving)?
                    | unannounced
                {
                    break;
                }
            }
        }
        Ok(true)
    }

    /// As `wait`, timed from the start.
    #[inline(never)]
    pub fn wait_long(
        &self,
        wait: &Wait<'_>,
        done: &mut dyn FnMut() -> Result<bool>,
        awaited: &dyn Fn() -> Vec<Rank>,
    ) -> Result<Option<Waited>> {
        self.dispatch_joined()?;
        if done()? {
            return Ok(None);
        }
        let (start, mut vigil) = (self.clock.now(), Vigil::new(&self.settings));
        // Rounds since the clock was last read.
        let mut unwatched = 0;
        let (mut serving, mut served) = (wait.serving, self.progress.served.get());
        // What the clock said when this rank last had something to do.
        let mut active = start;
        loop {
            let mut moved = self.linger(wait.far, serving, &mut served)?;
            moved |= self.advance_on(wait.far, serving)? | self.serve(serving)?;
            if done()? {
                let time = self.clock.now() - start;
                return Ok(Some(Waited { time, rank: self.progress.last_source.get() }));
            }
            let polite = self.topology.crowded || self.progress.courtesy.get() > 0;
            unwatched += 1;
            if unwatched < 16 && (moved || !polite) && active != Duration::MAX {
                continue;
            }
            unwatched = 0;
            let now = self.clock.now();
            if moved {
                active = now;
            } else if polite || active == Duration::MAX || now - active > SPIN_TIME {
                active = Duration::MAX;
                self.give_way(now);
            }
            serving = self.widen(serving, now - start);
            self.look_around(wait, &mut vigil, now - start, awaited)?;
        }
    }

    /// If a request has been served since the count was `served`, the next is likely on its way. So this
    /// looks for frames alone for a moment, and says whether any came.
    #[inline(always)]
    fn linger(&self, far: bool, serving: Serving, served: &mut usize) -> Result<bool> {
        if std::mem::replace(served, self.progress.served.get()) == *served
            || !self.may_spin()
            || self.progress.requests.get() > 0
        {
            return Ok(false);
        }
        for _ in 0..if far { LINGER_FAR } else { LINGER_NEAR } {
            if self.take_frames(far, serving)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn give_way(&self, now: Duration) {
        self.drive_others();
        self.clock.yield_now();
        if !self.topology.crowded {
            let wanted = self.clock.now() - now > SLOW_YIELD;
            self.progress
                .courtesy
                .update(|left| if wanted { COURTESY_ROUNDS } else { left.saturating_sub(1) });
        }
    }

    /// Serves requests until some have been served or `limit` has passed, and counts them.
    pub fn serve_for(&self, limit: Duration) -> Result<usize> {
        let (start, _span) = (self.clock.now(), self.tracer.enter(Activity::Idle));
        loop {
            let served = self.poll()?;
            let now = self.clock.now();
            let idle = now - start;
            if served > 0 {
                return Ok(served);
            }
            // The rank that has left may be the one that would have ended the host's loop.
            self.check_present(&|| Rank::all(self.size()).collect())?;
            if idle >= limit {
                return Ok(0);
            }
            if idle > 4 * SPIN_TIME && !self.router.borrow().is_busy() {
                // A request waits at most an eighth of the time that this rank has been idle.
                self.clock.sleep((idle / 8).min(LONGEST_SLEEP).min(limit - idle));
                self.wake()?;
            } else if self.topology.crowded || idle > SPIN_TIME {
                self.give_way(now);
            }
        }
    }

    /// Rounds are rare for a sleeper, so it does at once what others do every so many.
    fn wake(&self) -> Result<()> {
        self.trim_when_due();
        self.take_frames(true, Serving::None).map(drop)
    }
}
