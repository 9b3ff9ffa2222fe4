//! Waiting: spin, then yield, then report, then give up.

use std::time::Duration;

use super::collective::Tag;
use super::{Context, Serving};
use crate::error::{Result, bail};
use crate::ids::{Rank, RankList, Step};
use crate::settings::Settings;
use crate::sys::stderr;
use crate::transport::Port;

/// Idle rounds before a wait first reads the clock, so that short waits never do.
const UNTIMED_ROUNDS: u32 = 128;
/// How long a wait keeps the core to itself when nothing shows that another process wants it.
const SPIN_TIME: Duration = Duration::from_micros(30);
/// A yield that takes this long ran another process, so the next idle rounds yield at once.
const SLOW_YIELD: Duration = Duration::from_micros(5);
const COURTESY_ROUNDS: u32 = 32;
/// How often a lasting wait looks around, and when it starts asking its peers what they are doing.
const TICK: Duration = Duration::from_millis(10);
const PROBE_AFTER: Duration = Duration::from_millis(250);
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
}

impl<'a> Wait<'a> {
    /// A wait that serves every request and is part of no collective.
    #[inline(always)]
    pub fn new(call: &'a str, far: bool) -> Self {
        Self { call, step: None, serving: Serving::All, far, collective: None }
    }
}

/// How long a wait lasted, and whose frame ended it.
#[derive(Clone, Copy)]
pub struct Waited {
    pub time: Duration,
    pub rank: Rank,
}

/// Decides when a wait is reported and when it is given up.
pub(super) struct Patience {
    stall_report: Option<Duration>,
    timeout: Option<Duration>,
    reports: u32,
}

impl Patience {
    pub fn new(settings: &Settings) -> Self {
        Self { stall_report: settings.stall_report, timeout: settings.timeout, reports: 0 }
    }

    /// Early enough that what the peers answer can be in the first report.
    fn probe_after(&self) -> Duration {
        [self.stall_report, self.timeout]
            .into_iter()
            .flatten()
            .fold(PROBE_AFTER, |soonest, limit| soonest.min(limit / 4))
    }

    /// Reports or fails if that is due after `waited`. `whom` says where and for whom.
    pub fn check(&mut self, own: Rank, waited: Duration, whom: impl Fn() -> String) -> Result<()> {
        let seconds = |time: Duration| (time.as_secs_f64() * 1e3).round() / 1e3;
        if let Some(period) = self.stall_report {
            // Each report comes twice as late as the last, so that a long stall fills no disk.
            let due = period.saturating_mul(1 << self.reports.min(31));
            if waited >= due {
                self.reports += 1;
                stderr::note(&format!(
                    "postillion: rank {own} has waited {} s {}\n",
                    seconds(due),
                    whom()
                ));
            }
        }
        match self.timeout {
            Some(limit) if waited >= limit => {
                bail!(Timeout, "rank {own} has waited {} s {}", seconds(limit), whom())
            }
            _ => Ok(()),
        }
    }
}

/// The state of a wait that has lasted.
struct Vigil {
    start: Duration,
    next_tick: Duration,
    /// Rounds since the clock was last read.
    unwatched: u32,
    patience: Patience,
    probed: Vec<Rank>,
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
    fn may_spin(&self) -> bool {
        !self.topology.crowded && self.progress.courtesy.get() == 0
    }

    /// The untimed start of a wait, made as quick as can be, for one that frames of the `expected` port
    /// and kind will end. `take` takes a burst of those. If this gives up, `wait_long` goes on.
    #[inline(always)]
    pub fn spin(
        &self,
        far: bool,
        serving: Serving,
        expected: (Port, u8),
        take: impl Fn() -> Result<()>,
        done: impl Fn() -> Result<bool>,
    ) -> Result<bool> {
        let mut rounds = if self.may_spin() { UNTIMED_ROUNDS } else { 0 };
        while !done()? {
            loop {
                if rounds == 0 {
                    return Ok(false);
                }
                rounds -= 1;
                if self.take_frames_expecting(far, serving, Some(expected), &take)?
                    | self.serve(serving)?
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
        if done()? {
            return Ok(None);
        }
        let (start, patience) = (self.clock.now(), Patience::new(&self.settings));
        let mut vigil =
            Vigil { start, next_tick: Duration::ZERO, unwatched: 0, patience, probed: Vec::new() };
        // What the clock said when this rank last had something to do.
        let mut active = start;
        loop {
            let moved = self.advance_on(wait.far, wait.serving)? | self.serve(wait.serving)?;
            if done()? {
                let time = self.clock.now() - vigil.start;
                return Ok(Some(Waited { time, rank: self.progress.last_source.get() }));
            }
            let polite = self.topology.crowded || self.progress.courtesy.get() > 0;
            vigil.unwatched += 1;
            if vigil.unwatched < 16 && (moved || !polite) && active != Duration::MAX {
                continue;
            }
            vigil.unwatched = 0;
            let now = self.clock.now();
            if moved {
                active = now;
            } else if polite || active == Duration::MAX || now - active > SPIN_TIME {
                active = Duration::MAX;
                self.give_way(now);
            }
            self.look_around(wait, &mut vigil, now, awaited)?;
        }
    }

    fn give_way(&self, now: Duration) {
        self.clock.yield_now();
        if !self.topology.crowded {
            let wanted = self.clock.now() - now > SLOW_YIELD;
            self.progress
                .courtesy
                .update(|left| if wanted { COURTESY_ROUNDS } else { left.saturating_sub(1) });
        }
    }

    fn look_around(
        &self,
        wait: &Wait<'_>,
        vigil: &mut Vigil,
        now: Duration,
        awaited: &dyn Fn() -> Vec<Rank>,
    ) -> Result<()> {
        let waited = now - vigil.start;
        if waited < vigil.next_tick {
            return Ok(());
        }
        let probe_after = vigil.patience.probe_after();
        vigil.next_tick = waited + TICK.min(probe_after / 4);
        self.check_open()?;
        if let Some(tag) = wait.collective {
            if waited >= probe_after {
                self.probe(tag, &awaited(), &mut vigil.probed)?;
            }
            self.collectives.check(tag.number)?;
        } else if waited >= TICK {
            self.check_present(awaited)?;
        }
        vigil.patience.check(self.rank, waited, || self.describe(wait, awaited()))
    }

    /// For example `in pst_exchange (step 1041) for ranks 5, 9`.
    fn describe(&self, wait: &Wait<'_>, mut awaited: Vec<Rank>) -> String {
        awaited.sort_unstable();
        awaited.dedup();
        let mut text = format!("in {}", wait.call);
        if let Some(Step(step)) = wait.step {
            text += &format!(" (step {step})");
        }
        if !awaited.is_empty() {
            text += &format!(" for {}", RankList(&awaited));
        }
        let causes = wait.collective.map(|tag| self.root_causes(tag, &awaited)).unwrap_or_default();
        if !causes.is_empty() && causes != awaited {
            text += &format!(", and in the end for {}", RankList(&causes));
        }
        text
    }

    /// Serves requests until some have been served or `limit` has passed, and counts them.
    pub fn serve_for(&self, limit: Duration) -> Result<usize> {
        let start = self.clock.now();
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
