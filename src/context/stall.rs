//! What becomes of a wait that lasts, in a call of the library's or in the host's loop around a test
//! call: it asks what its peers are doing, is reported, and is given up.

use std::time::Duration;

use super::{Context, Wait};
use crate::error::{Result, bail, error};
use crate::ids::{Rank, RankList, Step};
use crate::settings::Settings;
use crate::sys::stderr;

/// How often a lasting wait looks around, and when it starts asking its peers what they are doing.
const TICK: Duration = Duration::from_millis(10);
const PROBE_AFTER: Duration = Duration::from_millis(250);
/// How many of the things that the host tests are watched at once. If several stall, one will do.
const WATCHED: usize = 8;

/// Decides when a wait is reported and when it is given up. Any thread may have one.
#[derive(Clone, Copy)]
pub struct Patience {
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
        let account = |time: Duration| {
            let seconds = (time.as_secs_f64() * 1e3).round() / 1e3;
            format!("rank {own} has waited {seconds} s {}", whom())
        };
        if let Some(period) = self.stall_report {
            // Each report comes twice as late as the last, so that a long stall fills no disk.
            let due = period.saturating_mul(1 << self.reports.min(31));
            if waited >= due {
                self.reports += 1;
                stderr::note(&format!("postillion: {}\n", account(due)));
            }
        }
        match self.timeout {
            Some(limit) if waited >= limit => bail!(Timeout, "{}", account(limit)),
            _ => Ok(()),
        }
    }
}

/// The state of a wait that has lasted.
pub(super) struct Vigil {
    next_tick: Duration,
    patience: Patience,
    probed: Vec<Rank>,
}

impl Vigil {
    pub fn new(settings: &Settings) -> Self {
        Self { next_tick: Duration::ZERO, patience: Patience::new(settings), probed: Vec::new() }
    }
}

/// The host's loop around a test call.
pub(super) struct TestLoop {
    subject: (&'static str, [u64; 2]),
    last_miss: Duration,
    waited: Duration,
    vigil: Vigil,
}

pub(super) type Watches = [Option<TestLoop>; WATCHED];

impl Context {
    /// Notes that the test call of `wait` has found `subject` unfinished, and does for a loop around it
    /// what a wait would do by now. `subject` names one thing of that call's, and never another.
    pub fn keep_watch(
        &self,
        wait: &Wait<'static>,
        subject: [u64; 2],
        awaited: &dyn Fn() -> Vec<Rank>,
    ) -> Result<()> {
        self.drive_others();
        self.tracer.missed();
        let (now, subject) = (self.clock.now(), (wait.call, subject));
        // A longer pause between two tests is the host's own work, and no waiting.
        let pause = Patience::new(&self.settings).probe_after();
        let watches = &mut *self.watches.borrow_mut();
        let Some(place) =
            watches.iter_mut().find(|it| it.as_ref().is_some_and(|it| it.subject == subject))
        else {
            let last_miss = |it: &Option<TestLoop>| it.as_ref().map(|it| it.last_miss);
            let oldest = watches.iter_mut().min_by_key(|it| last_miss(it));
            if let Some(place) = oldest.filter(|it| last_miss(it).is_none_or(|at| now - at > pause))
            {
                let vigil = Vigil::new(&self.settings);
                *place = Some(TestLoop { subject, last_miss: now, waited: Duration::ZERO, vigil });
            }
            return Ok(());
        };
        let Some(watch) = place else { return Ok(()) };
        watch.waited += pause.min(now - std::mem::replace(&mut watch.last_miss, now));
        // After a timeout the loop may go on, with its patience renewed.
        self.look_around(wait, &mut watch.vigil, watch.waited, awaited)
            .inspect_err(|_| *place = None)
    }

    /// Does what is due in a wait that has lasted for `waited`.
    pub(super) fn look_around(
        &self,
        wait: &Wait<'_>,
        vigil: &mut Vigil,
        waited: Duration,
        awaited: &dyn Fn() -> Vec<Rank>,
    ) -> Result<()> {
        if waited < vigil.next_tick {
            return Ok(());
        }
        let probe_after = vigil.patience.probe_after();
        vigil.next_tick = waited + TICK.min(probe_after / 4);
        let reports = vigil.patience.reports;
        let outcome = self.check_on(wait, vigil, waited, awaited);
        // A job that stalls may be killed, and one that gets an error may abort.
        if self.tracer.is_on() && (outcome.is_err() || vigil.patience.reports > reports) {
            let stall = || error!(Timeout, "stalled {}", self.describe(wait, awaited()));
            self.tracer.salvage(Some(&outcome.clone().err().unwrap_or_else(stall)));
        }
        outcome
    }

    fn check_on(
        &self,
        wait: &Wait<'_>,
        vigil: &mut Vigil,
        waited: Duration,
        awaited: &dyn Fn() -> Vec<Rank>,
    ) -> Result<()> {
        self.check_open()?;
        if let Some(tag) = wait.collective {
            if waited >= vigil.patience.probe_after() {
                self.probe(tag, &awaited(), &mut vigil.probed)?;
            }
            self.collectives.check(tag.number)?;
        } else if waited >= TICK && wait.minds_departures {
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
        let causes = wait.collective.map(|tag| self.root_causes(tag, &awaited)).unwrap_or_default();
        let is_indirect = wait.collective.is_some_and(|tag| tag.is_indirect);
        if is_indirect && !causes.is_empty() {
            awaited.clone_from(&causes);
        }
        if !awaited.is_empty() {
            text += &format!(" for {}", RankList(&awaited));
        }
        if !causes.is_empty() && causes != awaited {
            text += &format!(", and in the end for {}", RankList(&causes));
        }
        if is_indirect && matches!(wait.call, "pst_exchange_end" | "pst_exchange_test") {
            text += "; a rank that blocks between pst_exchange_begin and its end holds the step up, \
                     except under exchange=direct or neighbors";
        }
        text
    }
}
