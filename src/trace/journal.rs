//! One rank's record: totals that cover everything, and a timeline of bounded size.
//! Times are nanoseconds on the host's clock.

use super::sample::{Sampler, Timed};
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;

/// The steps that all ranks' timelines keep together, and the least and most that one rank does.
const JOB_STEPS: usize = 1 << 16;
const RANK_STEPS: (usize, usize) = (32, 2048);

/// So many test calls in a row, each this soon after the last, are a loop that only waits.
const SPIN: (u32, u64) = (32, 10_000);

/// What a rank is doing. It does one thing at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Whatever is not one of the others, the host's own MPI calls included.
    Compute,
    /// Handing a step's messages to the transports.
    Send,
    /// Waiting for a step's messages.
    Wait,
    /// Running a step's handlers. The step ends with it.
    Deliver,
    Fence,
    Reduction,
    Halo,
    /// Waiting for a get or a flush.
    Request,
    /// Running the handlers of sets and gets.
    Serve,
    /// Waiting for a channel's round.
    Channel,
    /// Waiting in `pst_serve` for requests to come.
    Idle,
}

impl Activity {
    /// In the order of their numbers, with their names in the file.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Compute, "compute"),
        (Self::Send, "send"),
        (Self::Wait, "wait"),
        (Self::Deliver, "deliver"),
        (Self::Fence, "fence"),
        (Self::Reduction, "reduction"),
        (Self::Halo, "halo"),
        (Self::Request, "request"),
        (Self::Serve, "serve"),
        (Self::Channel, "channel"),
        (Self::Idle, "idle"),
    ];
    /// The activities from this one on are calls, each with a timeline of its own.
    pub const FIRST_CALL: usize = Self::Fence as usize;

    pub fn is_waiting(self) -> bool {
        !matches!(self, Self::Compute | Self::Send | Self::Deliver | Self::Serve)
    }
}

/// What `leave` needs to know of its `enter`. It is two words, so that it stays in registers.
#[derive(Clone, Copy, Default)]
pub struct Entered {
    /// A byte each: the activity, the one before, and whether it ends a step in a program that makes no
    /// exchange.
    codes: u64,
    outer_since: u64,
}

impl Entered {
    #[inline(always)]
    pub fn ending_step(self) -> Self {
        Self { codes: self.codes | 1 << 16, ..self }
    }
}

/// The moments of a step in their order, from the end of the one before.
#[derive(Clone, Copy, Default)]
pub struct StepTimes {
    pub start: u64,
    pub arrival: u64,
    pub sent: u64,
    pub waiting: u64,
    pub delivering: u64,
    pub end: u64,
    /// Computing, serving, and the handlers of the step before: what can make this rank late.
    pub busy: u64,
    /// Without the requests served meanwhile.
    pub waited: u64,
}

#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u64,
    pub end: u64,
    /// Of a channel's round.
    pub peer: Rank,
}

impl Timed for StepTimes {
    fn duration(&self) -> u64 {
        self.end - self.start
    }
}

impl Timed for Interval {
    fn duration(&self) -> u64 {
        self.end - self.start
    }
}

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
    /// The sets and partitions among them that could have travelled with others, and their bytes.
    pub pieces: u64,
    pub piece_bytes: u64,
}

pub struct Journal {
    pub start: u64,
    stopped: Option<u64>,
    pub current: Activity,
    /// When `current` began, and up to when the totals are right.
    pub since: u64,
    charged: u64,
    pub totals: [u64; Activity::ALL.len()],
    /// The step in progress. Moments that it has not reached are 0.
    pub step: StepTimes,
    /// Until there is an exchange, fences, reductions and halos end steps.
    has_exchanged: bool,
    delivered: u64,
    /// When a test call last found its thing unfinished, and how many had in quick succession.
    last_miss: u64,
    quick_misses: u32,
    pub steps: Sampler<StepTimes>,
    pub calls: Vec<Sampler<Interval>>,
    pub rounds: Sampler<Interval>,
    /// From each rank.
    pub traffic: Vec<Traffic>,
}

impl Journal {
    pub fn new(ranks: usize, now: u64) -> Result<Self> {
        let room = (JOB_STEPS / ranks).clamp(RANK_STEPS.0, RANK_STEPS.1);
        let calls = Activity::ALL[Activity::FIRST_CALL..].iter().map(|_| Sampler::new(room / 4));
        Ok(Self {
            start: now,
            stopped: None,
            current: Activity::Compute,
            since: now,
            charged: now,
            totals: Default::default(),
            step: StepTimes { start: now, ..StepTimes::default() },
            has_exchanged: false,
            delivered: 0,
            last_miss: 0,
            quick_misses: 0,
            steps: Sampler::new(room)?,
            calls: calls.collect::<Result<_>>()?,
            rounds: Sampler::new(room / 4)?,
            traffic: memory::filled(ranks, Traffic::default)?,
        })
    }

    /// Brings the totals up to `now`, or to the stop, and returns that moment.
    pub fn charge(&mut self, now: u64) -> u64 {
        let now = self.stopped.unwrap_or(now).max(self.charged);
        let time = now - std::mem::replace(&mut self.charged, now);
        self.totals[self.current as usize] += time;
        match self.current {
            Activity::Compute | Activity::Serve => self.step.busy += time,
            Activity::Deliver => self.delivered += time,
            Activity::Wait => self.step.waited += time,
            _ => {}
        }
        now
    }

    /// Counts a host's loop around a test call as waiting. One long gap in it is the scheduler's.
    pub fn missed(&mut self, now: u64) {
        let is_same_loop = self.charged <= self.last_miss && self.current == Activity::Compute;
        let is_spinning = is_same_loop && self.quick_misses >= SPIN.0;
        let is_quick = is_same_loop && now.saturating_sub(self.last_miss) < SPIN.1;
        self.quick_misses = if is_quick { self.quick_misses.saturating_add(1) } else { 0 };
        let current = self.current;
        self.current = if is_spinning { Activity::Wait } else { current };
        (self.last_miss, self.current) = (self.charge(now), current);
    }

    pub fn stop(&mut self, now: u64) {
        self.stopped = Some(self.charge(now));
    }

    pub fn enter(&mut self, activity: Activity, now: u64) -> Entered {
        use Activity::{Compute, Deliver, Fence, Halo, Reduction, Send, Serve, Wait};
        if self.current == Serve && matches!(activity, Send | Fence | Reduction | Halo) {
            // A set's handler that calls collectives is running the simulation.
            self.current = Compute;
        }
        let now = self.charge(now);
        match activity {
            Send => {
                if !std::mem::replace(&mut self.has_exchanged, true) {
                    self.steps.clear();
                }
                self.step.arrival = now;
            }
            // A wait that is resumed after a timeout began the first time.
            Wait if self.step.waiting == 0 => self.step.waiting = now,
            Deliver => self.step.delivering = now,
            _ => {}
        }
        let outer_since = std::mem::replace(&mut self.since, now);
        let outer = std::mem::replace(&mut self.current, activity);
        let entered = Entered { codes: activity as u64 | (outer as u64) << 8, outer_since };
        if matches!(activity, Fence | Reduction) { entered.ending_step() } else { entered }
    }

    pub fn leave(&mut self, entered: Entered, now: u64) {
        let ([own, outer, ends_step, ..], outer_since) =
            (entered.codes.to_le_bytes(), entered.outer_since);
        let [activity, outer] = [own, outer].map(|code| Activity::ALL[usize::from(code)].0);
        let now = self.charge(now);
        let start = std::mem::replace(&mut self.since, outer_since);
        self.current = outer;
        if let Some(call) = (activity as usize).checked_sub(Activity::FIRST_CALL) {
            self.calls[call].add(Interval { start, end: now, peer: Rank(0) });
        }
        match activity {
            Activity::Send => self.step.sent = now,
            Activity::Deliver => self.end_step(now),
            _ if ends_step != 0 && !self.has_exchanged => {
                (self.step.arrival, self.step.delivering) = (start, now);
                self.step.waited += now - start;
                self.end_step(now);
            }
            _ => {}
        }
    }

    fn end_step(&mut self, now: u64) {
        let busy = std::mem::take(&mut self.delivered);
        let next = StepTimes { start: now, busy, ..StepTimes::default() };
        let step = std::mem::replace(&mut self.step, next);
        self.steps.add(step.until(now));
    }

    pub fn round(&mut self, start: u64, end: u64, peer: Rank) {
        self.rounds.add(Interval { start: start.clamp(self.start, end), end, peer });
    }

    pub fn received(&mut self, source: Rank, messages: usize, bytes: usize) {
        let traffic = &mut self.traffic[source.index()];
        traffic.messages += messages as u64;
        traffic.bytes += bytes as u64;
    }

    pub fn pieces(&mut self, source: Rank, pieces: usize, bytes: usize) {
        if pieces > 0 {
            let traffic = &mut self.traffic[source.index()];
            traffic.pieces += pieces as u64;
            traffic.piece_bytes += bytes as u64;
        }
    }
}

impl StepTimes {
    /// The step as if it ended at `end`, with every moment in order. Exchanges of several
    /// postmasters can overlap, and then a step lacks some moments.
    pub fn until(mut self, end: u64) -> Self {
        let mut latest = self.start;
        let reached = [self.arrival, self.sent, self.waiting, self.delivering]
            .iter()
            .rposition(|&moment| moment > 0);
        let moments = [&mut self.arrival, &mut self.sent, &mut self.waiting, &mut self.delivering];
        for (index, moment) in moments.into_iter().enumerate() {
            latest = if Some(index) > reached { end } else { latest.max(*moment) };
            *moment = latest;
        }
        Self { end, ..self }
    }
}
