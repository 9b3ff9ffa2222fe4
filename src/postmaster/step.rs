//! The life of an exchange: begin, wait, deliver.

use std::ffi::CStr;

use super::exchange::{self, Chosen, Round};
use super::lanes::Lane;
use super::reduction::Operands;
use super::{Host, Operand, Operation, Postmaster};
use crate::context::{Context, Wait};
use crate::error::{Result, bail, error};
use crate::ids::{Rank, Step};
use crate::output;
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
    pub results: Operands,
    /// Stands in for both in the later steps of a quiesce.
    pub census: Operands,
    /// Whether any rank was active in the last step of a quiesce.
    pub any_active: bool,
    /// How many requests this rank had made when the last exchange began.
    requests_before: u64,
}

impl Steps {
    pub fn new(context: &Context, port: Port) -> Result<Self> {
        Ok(Self {
            phase: Phase::Idle,
            running: false,
            round: Round::new(context, port),
            chosen: exchange::choose(context, None)?,
            contributed: Operands::default(),
            results: Operands::default(),
            census: Operands::default(),
            any_active: false,
            requests_before: 0,
        })
    }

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
        Ok(!self.running && self.round.collective.is_settled(context))
    }

    fn awaited(&self, context: &Context) -> Vec<Rank> {
        match self.running {
            true => self.chosen.algorithm.awaited(context, &self.round),
            false => self.round.collective.creditors(context),
        }
    }
}

impl<H: Host> Postmaster<H> {
    /// Ends the step, and delivers it. Collective.
    pub fn exchange(&self) -> Result<()> {
        let phase = self.steps.borrow().phase;
        if phase == Phase::Awaited {
            self.check_may_resume()?;
        } else {
            self.begin(Phase::Awaited)?;
        }
        self.finish("pst_exchange", false)?
    }

    /// Starts an exchange. Collective.
    pub fn exchange_begin(&self) -> Result<()> {
        self.begin(Phase::Begun)
    }

    /// Says whether `exchange_end` could deliver without waiting for a peer.
    pub fn exchange_test(&self) -> Result<bool> {
        self.check_begun()?;
        self.context.advance()?;
        let mut steps = self.steps.borrow_mut();
        self.context.check_can_finish(&steps.round.collective)?;
        steps.advance(&self.context)
    }

    pub fn exchange_end(&self) -> Result<()> {
        self.check_may_resume()?;
        self.check_begun()?;
        self.steps.borrow_mut().phase = Phase::Awaited;
        self.finish("pst_exchange_end", false)?
    }

    /// Exchanges until a step in which no rank sent or requested anything. Collective. Returns the
    /// number of steps, and the first failure of a handler.
    pub fn quiesce(&self) -> Result<(u64, Result<()>)> {
        let phase = self.steps.borrow().phase;
        let mut finished = match phase {
            Phase::Quiescing(finished) => self.check_may_resume().map(|()| finished)?,
            _ => self.begin(Phase::Quiescing(0)).map(|()| 0)?,
        };
        let mut outcome = Ok(());
        loop {
            outcome = outcome.and(self.finish("pst_quiesce", finished > 0)?);
            finished += 1;
            if !self.steps.borrow().any_active {
                return Ok((finished, outcome));
            }
            self.begin(Phase::Quiescing(finished))?;
        }
    }

    fn check_begun(&self) -> Result<()> {
        self.context.check_open()?;
        let steps = self.steps.borrow();
        match steps.phase {
            Phase::Begun | Phase::Awaited => Ok(()),
            Phase::Idle => bail!(State, "no exchange has begun; call pst_exchange_begin first"),
            Phase::Quiescing(_) => steps.check_idle(),
        }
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
        let requests = &mut *self.requests.borrow_mut();
        if steps.phase != Phase::Idle {
            context.check_open()?;
            context.check_may_meet()?;
            return steps.check_idle();
        }
        requests.check_may_serve()?;
        context.begin(&mut steps.round.collective)?;
        let Step(step) = self.step.replace(Step(self.step.get().0 + 1));
        (steps.phase, steps.running) = (phase, true);
        let round = &mut steps.round;
        (round.odd, round.collective.step) = (step % 2 == 1, Some(Step(step)));

        let (mut counts, mut gathered) = (self.counts.borrow_mut(), true);
        self.lanes.each(
            #[inline(always)]
            |lane| {
                let (parcels, sent) = lane.seal();
                counts.add_sent(sent);
                if round.outbox.is_empty() {
                    std::mem::swap(&mut round.outbox, parcels);
                } else if round.outbox.try_reserve(parcels.len()).is_ok() {
                    round.outbox.append(parcels);
                } else {
                    gathered = false;
                }
            },
        );
        let made = requests.hand_over_touched(&mut round.touched);
        let requested = std::mem::replace(&mut steps.requests_before, made) != made;
        // What handlers contribute during a quiesce waits for the next exchange.
        let operands = if matches!(phase, Phase::Quiescing(1..)) {
            &mut steps.census
        } else {
            &mut steps.contributed
        };
        if let Phase::Quiescing(finished) = phase {
            if finished > 0 {
                operands.clear();
            }
            operands.ask_if_active(requested || !round.outbox.is_empty());
        }
        operands.encode(&mut round.operands);
        operands.clear();

        let started = match gathered {
            true => steps.chosen.algorithm.start(context, round).and_then(|()| context.flush()),
            false => Err(error!(Limit, "there is no memory to exchange this step")),
        };
        round.outbox.clear();
        self.lanes.each(Lane::recycle);
        // Half an exchange cannot be taken back.
        started.map_err(|error| context.fail(error))
    }

    /// Waits and delivers. The outer error leaves the exchange unfinished.
    #[inline(always)]
    fn finish(&self, call: &'static str, continues: bool) -> Result<Result<()>> {
        let context = &*self.context;
        let wait = Wait { call, ..self.steps.borrow().round.collective.waiting(context) };
        let step = Step(self.step.get().0 - 1);
        self.in_use(
            #[inline(always)]
            || {
                let done = || self.steps.borrow_mut().advance(context);
                self.note_wait(context.wait(&wait, done, || self.steps.borrow().awaited(context))?);
                self.start_requests_up_to(step)?;
                let outcome = self.deliver(step, continues);
                self.steps.borrow_mut().phase = Phase::Idle;
                let number = self.steps.borrow().round.collective.tag.number;
                context.end(number);
                Ok(outcome)
            },
        )
    }

    /// Folds `operand` into what this rank gives the next exchange in `slot`.
    pub fn reduce(&self, slot: u32, operation: Operation, operand: Operand) -> Result<()> {
        self.context.check_open()?;
        self.steps.borrow_mut().contributed.contribute(slot, operation, operand)
    }

    pub fn reduced_double(&self, slot: u32) -> Result<f64> {
        self.steps.borrow().results.result(slot, true).map(f64::from_bits)
    }

    pub fn reduced_integer(&self, slot: u32) -> Result<i64> {
        self.steps.borrow().results.result(slot, false).map(|bits| bits as i64)
    }

    pub fn exchange_name(&self) -> &'static CStr {
        self.steps.borrow().chosen.name
    }

    /// How the algorithm was chosen, as `verbose=5` prints it.
    pub fn exchange_account(&self) -> String {
        self.steps.borrow().chosen.account.clone()
    }

    pub(super) fn announce_exchange(&self) {
        if self.context.is_io_rank() && self.context.settings().verbose >= 5 {
            output::note(&self.exchange_account());
        }
    }
}
