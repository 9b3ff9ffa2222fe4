//! The life of an exchange: begin, wait, deliver.

mod overlap;
mod quiesce;
mod reductions;
mod wait;

use std::ffi::CStr;

use self::overlap::Grace;
use self::quiesce::Quiesce;
use super::exchange::{self, Chosen, Round};
use super::reduction::Operands;
use super::{Host, Postmaster};
use crate::context::{Context, Overlap};
use crate::error::{Result, bail, error};
use crate::ids::{Rank, Step};
use crate::sys::stderr;
use crate::trace::Activity;
use crate::transport::Port;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    /// `begin` has returned, and `end` is due.
    Begun,
    /// A call waits for the exchange, or did until a timeout.
    Awaited,
    /// As `Awaited`, within a quiesce that has finished this many steps.
    Quiescing(u64),
}

pub(super) struct Steps {
    phase: Phase,
    /// Whether the algorithm has more to do.
    running: bool,
    pub round: Round,
    pub chosen: Chosen,
    /// What this rank has contributed for the next exchange, and what the last one gave.
    contributed: Operands,
    results: Operands,
    quiesce: Quiesce,
    /// How many requests this rank had made when the last exchange began.
    requests_before: u64,
    /// Set between `begin` and `end`, if peers may need this rank meanwhile.
    overlap: Option<Overlap>,
    grace: Grace,
}

impl Steps {
    pub fn new(context: &Context, port: Port) -> Result<Self> {
        let round = Round::new(context, port)?;
        Ok(Self {
            phase: Phase::Idle,
            running: false,
            chosen: exchange::choose(context, &round, None)?,
            round,
            contributed: Operands::default(),
            results: Operands::default(),
            quiesce: Quiesce::default(),
            requests_before: 0,
            overlap: None,
            grace: Grace::default(),
        })
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle)
    }

    #[inline(never)]
    pub fn check_idle(&self) -> Result<()> {
        match self.phase {
            Phase::Idle => Ok(()),
            Phase::Begun => {
                bail!(State, "an exchange has begun; finish it with pst_exchange_end first")
            }
            Phase::Awaited => {
                bail!(State, "an exchange is unfinished; call pst_exchange again first")
            }
            Phase::Quiescing(_) => {
                bail!(State, "a quiesce is unfinished; call pst_quiesce again first")
            }
        }
    }

    /// Says whether this rank has its whole step, and no peer needs its help.
    #[inline(always)]
    pub fn advance(&mut self, context: &Context) -> Result<bool> {
        if self.running {
            self.running = !self.chosen.algorithm.advance(context, &mut self.round)?;
        }
        Ok(self.has_all() && self.round.collective.is_settled(context))
    }

    #[inline(always)]
    fn has_all(&self) -> bool {
        !self.running && self.round.intake().ended.len() >= self.round.ends
    }

    fn awaited(&self, context: &Context) -> Vec<Rank> {
        match self.has_all() {
            true => self.round.collective.creditors(context),
            false => self.chosen.algorithm.awaited(context, &self.round),
        }
    }
}

impl<H: Host> Postmaster<H> {
    /// Ends the step, and delivers it. Collective.
    #[inline(always)]
    pub fn exchange(&self) -> Result<()> {
        let phase = self.steps.borrow().phase;
        if phase == Phase::Awaited {
            self.check_may_resume()?;
        } else {
            self.begin(Phase::Awaited)?;
        }
        self.finish("pst_exchange", false)?
    }

    /// Drops what this rank has queued for the step, and the last step's batches, and frees their memory.
    pub fn reset_step(&self) -> Result<()> {
        self.context.check_open()?;
        self.steps.borrow().check_idle()?;
        self.steps.borrow_mut().contributed.clear();
        self.lanes.reset();
        self.streams.borrow_mut().reset();
        self.context.free_idle();
        Ok(())
    }

    fn check_may_resume(&self) -> Result<()> {
        self.context.check_open()?;
        self.context.check_may_meet()?;
        self.requests.borrow().check_may_serve()
    }

    #[inline(always)]
    fn begin(&self, phase: Phase) -> Result<()> {
        let context = &*self.context;
        let steps = &mut *self.steps.borrow_mut();
        context.check_may_begin()?;
        if !steps.is_idle() {
            return steps.check_idle();
        }
        let requests = &mut *self.requests.borrow_mut();
        requests.check_may_serve()?;
        self.send_all_joined(requests)?;

        let _span = context.tracer().enter(Activity::Send);
        let (step, round) = (self.step.get(), &mut steps.round);
        round.odd = step.0 % 2 == 1;
        self.wake();
        requests.hand_over_touched(&mut round.touched);
        let (mut started, mut is_plain) = (Ok(()), false);
        if !matches!(phase, Phase::Quiescing(_)) {
            steps.contributed.encode(&mut round.operands);
            steps.contributed.clear();
            is_plain = self.lanes.send_plainly(
                #[inline(always)]
                |queues| {
                    let Some(settled) = steps.chosen.algorithm.start_plainly(round) else {
                        return false;
                    };
                    steps.running = !settled;
                    started = round.post_from(context, &steps.chosen.peers, queues);
                    true
                },
            );
        }
        let started = match is_plain {
            true => started.and_then(|()| context.flush()),
            false => self.start_with_outbox(steps, phase, requests.made()),
        };

        // The rest is done while the frames are on their way.
        context.begin(&mut steps.round.collective);
        self.step.set(Step(step.0 + 1));
        (steps.phase, steps.round.collective.step, steps.requests_before) =
            (phase, Some(step), requests.made());
        let will_wait =
            phase != Phase::Begun && started.is_ok() && context.topology().has_far_ranks();
        self.counts.borrow_mut().add_sent(self.lanes.recycle(will_wait));
        // Half an exchange cannot be taken back.
        started.map_err(|error| context.fail(error))
    }

    #[inline(never)]
    fn start_with_outbox(&self, steps: &mut Steps, phase: Phase, requests: u64) -> Result<()> {
        let gathered = self.lanes.seal_into(&mut steps.round.outbox);
        if let Phase::Quiescing(finished) = phase {
            steps.take_census(finished, requests);
        }
        let started = match gathered {
            Ok(()) => steps.chosen.algorithm.start(&self.context, &mut steps.round),
            Err(_) => Err(error!(Limit, "there is no memory to exchange this step")),
        };
        let flushed =
            started.and_then(|settled| self.context.flush().map(|()| steps.running = !settled));
        steps.round.outbox.clear();
        flushed
    }

    /// Waits and delivers. The outer error leaves the exchange unfinished.
    #[inline(always)]
    fn finish(&self, call: &'static str, continues: bool) -> Result<Result<()>> {
        let (context, step) = (&*self.context, Step(self.step.get().0 - 1));
        self.in_use(
            #[inline(always)]
            || {
                let waiting = context.tracer().enter(Activity::Wait);
                let served = context.requests_served();
                let waited = self.await_all(call);
                // A request's handler may have given lane 0 to another thread.
                self.lanes.take_back(|| waited.is_ok() && context.requests_served() == served);
                waited?;
                self.start_requests_up_to(step)?;
                drop(waiting);
                let _span = context.tracer().enter(Activity::Deliver);
                let outcome = self.deliver(step, continues);
                let mut steps = self.steps.borrow_mut();
                (steps.phase, steps.overlap) = (Phase::Idle, None);
                let number = steps.round.collective.tag.number;
                drop(steps);
                context.end(number);
                Ok(outcome)
            },
        )
    }

    pub fn exchange_name(&self) -> &'static CStr {
        self.steps.borrow().chosen.name
    }

    /// How the algorithm was chosen, as `verbose=5` prints it.
    pub fn exchange_account(&self) -> String {
        self.steps.borrow().chosen.account.clone()
    }

    pub(super) fn announce_exchange(&self) {
        self.context.tracer().exchanges_by(&self.exchange_name().to_string_lossy());
        if self.context.is_io_rank() && self.context.settings().verbose >= 5 {
            stderr::note(&self.exchange_account());
        }
    }
}
