//! Times circuits of one size, in batches. All bookkeeping happens between the batches.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use super::progress::Progress;
use super::via::{Carrier, Medium, Passage};
use super::{CALL, payload, statistics};
use crate::context::{Allreduce, Context};
use crate::error::{Error, Result, error};

/// Long enough that the pauses do not count, and short enough to show progress.
const BATCH: Duration = Duration::from_millis(250);
/// A warm-up, and a hop at one size, each take this long or `BRIEF_TESTS` circuits.
const BRIEF: Duration = Duration::from_millis(20);
const BRIEF_TESTS: u64 = 100;
/// The fewest circuits that are worth a batch, and that give a median.
const FEWEST: u64 = 3;
const DOZE: Duration = Duration::from_micros(500);

/// What a rank does while circuits are timed.
#[derive(Clone, Copy)]
pub enum Role {
    /// Starts each circuit, and times it.
    Lead(Passage),
    Follow(Passage),
    Watch,
}

/// How many circuits to time.
#[derive(Clone, Copy)]
pub enum Extent {
    Exactly(u64),
    Briefly,
}

pub struct Stopwatch<'a> {
    pub context: &'a Context,
    pub progress: Progress,
    medium: &'a dyn Medium,
    /// The seconds that one reading of the clock adds to a sample.
    clock_cost: f64,
    /// Batches so far. Each has a payload of its own.
    batches: u64,
}

/// One rank's part in timing one size.
struct Timing<'a> {
    carrier: Option<Box<dyn Carrier + 'a>>,
    leads: bool,
    samples: Vec<f64>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(context: &'a Context, medium: &'a dyn Medium, progress: Progress) -> Self {
        let mut readings = [0.0; 255];
        // Timing nothing gives what the loop and the clock cost by themselves.
        let _ = time_each(&mut readings, || Ok(()));
        Self {
            context,
            progress,
            medium,
            clock_cost: statistics::median(&mut readings),
            batches: 0,
        }
    }

    /// Collective. Gives each rank that leads the seconds of its circuits, after a warm-up.
    pub fn measure(&mut self, role: Role, bytes: usize, extent: Extent) -> Result<Vec<f64>> {
        let mut run = self.prepare(role, bytes, extent)?;
        // The first circuits, which open connections and touch pages, only give a rough pace.
        let mut pace = self.batch(&mut run, 0)?;
        let circuits_in =
            |time: Duration, pace: Duration| (time.as_nanos() / pace.as_nanos().max(1)) as u64;
        if pace < BRIEF {
            pace = self.batch(&mut run, FEWEST)?;
            pace = self.batch(&mut run, circuits_in(BRIEF, pace).min(BRIEF_TESTS))?;
        }
        run.samples.clear();

        let tests = match extent {
            Extent::Exactly(tests) => tests,
            Extent::Briefly => circuits_in(BRIEF, pace).clamp(FEWEST, BRIEF_TESTS),
        };
        let mut done = 0;
        while done < tests {
            match extent {
                Extent::Exactly(_) => self.progress.show_count(done, tests, pace),
                Extent::Briefly => self.progress.show(),
            }
            // At least eight, so that the untimed circuit of each batch costs little.
            let count = circuits_in(BATCH, pace).max(8).min(tests - done);
            pace = self.batch(&mut run, count)?;
            done += count;
        }
        Ok(run.samples)
    }

    fn prepare(&self, role: Role, bytes: usize, extent: Extent) -> Result<Timing<'a>> {
        let (context, leads) = (self.context, matches!(role, Role::Lead(_)));
        let route = match role {
            Role::Lead(route) | Role::Follow(route) => Some(route),
            Role::Watch => None,
        };
        let tests = match extent {
            Extent::Exactly(tests) if leads => tests as usize,
            _ => 0,
        };
        let mut samples = Vec::new();
        let buffer = match samples.try_reserve_exact(tests) {
            Ok(()) => payload::allocate(if route.is_some() { bytes } else { 0 }),
            Err(_) => Err(error!(Limit, "there is no memory for {tests} samples; ask for fewer")),
        };
        self.agree(buffer.as_ref().map(drop).map_err(Error::clone))?;
        let carrier = route.zip(buffer.ok()).map(|(route, buffer)| self.medium.open(route, buffer));
        Ok(Timing {
            carrier: carrier.transpose().map_err(|error| context.fail(error))?,
            leads,
            samples,
        })
    }

    /// Runs one untimed circuit and `count` timed ones, and checks the payload. Returns the time
    /// of an average circuit, for the slowest rank that leads.
    fn batch(&mut self, run: &mut Timing<'_>, count: u64) -> Result<Duration> {
        let context = self.context;
        self.batches += 1;
        let pace = match run.carrier.as_deref_mut() {
            Some(carrier) if run.leads => self.lead(carrier, count, &mut run.samples),
            Some(carrier) => follow(carrier, count, self.batches).map(|()| Duration::ZERO),
            None => Ok(Duration::ZERO),
        };
        // A message is lost in the ring, and its ranks would wait for ever if they were not told.
        let pace = pace.map_err(|error| context.fail(error))?;
        // This is also the barrier that keeps the checks out of the last circuit.
        let slowest = self.slowest(pace, run.carrier.is_none() && context.topology().crowded)?;
        let check = |carrier: &mut Box<dyn Carrier>| payload::check(carrier.buffer(), self.batches);
        self.agree(run.carrier.as_mut().map_or(Ok(()), check))?;
        Ok(slowest)
    }

    /// Every circuit sends on what the last one brought, so damage in any is there at the end.
    fn lead(
        &self,
        carrier: &mut dyn Carrier,
        count: u64,
        samples: &mut Vec<f64>,
    ) -> Result<Duration> {
        let first = samples.len();
        samples.resize(first + count as usize, 0.0);
        let samples = &mut samples[first..];
        payload::fill(carrier.buffer(), self.batches);

        // The untimed circuit waits for every rank, and shows that the payload does come back.
        let mut start = Instant::now();
        carrier.send()?;
        payload::spoil(carrier.buffer(), self.batches);
        carrier.receive()?;

        if count > 0 {
            start = Instant::now();
        }
        time_each(samples, || carrier.send().and_then(|()| carrier.receive()))?;
        let pace = start.elapsed().div_f64(count.max(1) as f64);
        samples.iter_mut().for_each(|sample| *sample = (*sample - self.clock_cost).max(0.0));
        Ok(pace)
    }

    /// The longest of all ranks' `pace`. Collective. A rank that `dozes` sleeps while it waits,
    /// since one that only yields still takes turns on the cores of those that are being timed.
    fn slowest(&self, pace: Duration, dozes: bool) -> Result<Duration> {
        let context = self.context;
        let most = RefCell::new(Allreduce::from(vec![pace.as_nanos() as u64]));
        context.collective(CALL, |all| {
            most.borrow_mut().start(all);
            let done = || {
                if dozes {
                    std::thread::sleep(DOZE);
                    context.advance()?;
                }
                most.borrow_mut()
                    .advance(context, all, |most, other| most[0] = most[0].max(other[0]))
            };
            all.wait(context, done, || most.borrow().awaited().into_iter().collect())
        })?;
        Ok(Duration::from_nanos(most.into_inner().words[0]))
    }

    fn agree(&self, outcome: Result<()>) -> Result<()> {
        self.context.collective(CALL, |all| all.agree(self.context, outcome, "", ""))
    }
}

fn follow(carrier: &mut dyn Carrier, count: u64, batch: u64) -> Result<()> {
    payload::spoil(carrier.buffer(), batch);
    (0..=count).try_for_each(|_| carrier.receive().and_then(|()| carrier.send()))
}

/// Does `work` once for each sample. One reading of the clock ends a sample and starts the next.
fn time_each(samples: &mut [f64], mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let mut last = Instant::now();
    for sample in samples {
        work()?;
        let now = Instant::now();
        *sample = (now - last).as_secs_f64();
        last = now;
    }
    Ok(())
}
