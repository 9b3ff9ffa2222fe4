//! The life of an exchange: begin, wait, deliver.

use std::ffi::CStr;

use super::exchange::{self, Chosen, PARCEL, Round};

use super::reduction::Operands;
use super::{Host, Operand, Operation, Postmaster};
use crate::context::{Context, Serving, Wait, Waited};
use crate::error::{Error, Result, bail, error};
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
    /// Stands in for both in the later steps of a quiesce.
    census: Operands,
    /// Whether any rank was active in the last step of a quiesce.
    any_active: bool,
    /// What the quiesce in progress will report, also if a timeout interrupts it.
    first_failure: Option<Error>,
    /// How many requests this rank had made when the last exchange began.
    requests_before: u64,
}

impl Steps {
    pub fn new(context: &Context, port: Port) -> Result<Self> {
        Ok(Self {
            phase: Phase::Idle,
            running: false,
            round: Round::new(context, port)?,
            chosen: exchange::choose(context, None)?,
            contributed: Operands::default(),
            results: Operands::default(),
            census: Operands::default(),
            any_active: false,
            first_failure: None,
            requests_before: 0,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.phase == Phase::Idle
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
        Ok(self.has_all() && self.round.collective.is_settled(context))
    }

    #[inline(always)]
    fn has_all(&self) -> bool {
        !self.running && self.round.intake().ended.len() >= self.round.ends
    }

    /// Sets the operands for a step of a quiesce that has `finished` so many. What handlers contribute
    /// during one waits for the next exchange.
    #[inline(never)]
    fn take_census(&mut self, finished: u64, requests: u64) {
        self.census.clear();
        let operands = if finished == 0 { &mut self.contributed } else { &mut self.census };
        operands.ask_if_active(requests != self.requests_before || !self.round.outbox.is_empty());
        operands.encode(&mut self.round.operands);
        operands.clear();
    }

    /// Makes the step's reductions readable, unless it `continues` a quiesce.
    #[inline(always)]
    pub fn finish_reductions(&mut self, continues: bool, size: usize) -> Result<()> {
        let results = if continues { &mut self.census } else { &mut self.results };
        results.clear();
        if self.round.operands.is_empty() && self.round.intake().operands.is_empty() {
            return Ok(());
        }
        results.take_from(&mut self.round.intake_mut().operands);
        results.merge(&self.round.operands);
        let complete = results.check_complete(size);
        self.any_active = results.any_active();
        complete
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
        let context = &*self.context;
        let mut steps = self.steps.borrow_mut();
        context.check_can_finish(&steps.round.collective)?;
        if steps.advance(context)? {
            return Ok(true);
        }
        let collective = &steps.round.collective;
        let wait = Wait { call: "pst_exchange_test", ..collective.waiting(context) };
        context.keep_watch(&wait, [collective.tag.number, 0], &|| steps.awaited(context))?;
        Ok(false)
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
        loop {
            let failure = self.finish("pst_quiesce", finished > 0)?.err();
            finished += 1;
            let mut steps = self.steps.borrow_mut();
            steps.first_failure = steps.first_failure.take().or(failure);
            if !steps.any_active {
                return Ok((finished, steps.first_failure.take().map_or(Ok(()), Err)));
            }
            drop(steps);
            self.begin(Phase::Quiescing(finished))?;
        }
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
        context.check_may_begin()?;
        if steps.phase != Phase::Idle {
            return steps.check_idle();
        }
        let requests = &mut *self.requests.borrow_mut();
        requests.check_may_serve()?;
        self.send_all_joined(requests)?;

        let _span = context.tracer().enter(Activity::Send);
        let (step, round) = (self.step.get(), &mut steps.round);
        round.odd = step.0 % 2 == 1;
        self.wake();
        let gathered = self.lanes.seal_into(&mut round.outbox);
        requests.hand_over_touched(&mut round.touched);
        if let Phase::Quiescing(finished) = phase {
            steps.take_census(finished, requests.made());
        } else {
            steps.contributed.encode(&mut round.operands);
            steps.contributed.clear();
        }
        let started = match gathered {
            Ok(()) => steps.chosen.algorithm.start(context, &mut steps.round),
            Err(_) => Err(error!(Limit, "there is no memory to exchange this step")),
        };
        let started =
            started.and_then(|settled| context.flush().map(|()| steps.running = !settled));

        // The rest is done while the frames are on their way.
        context.begin(&mut steps.round.collective);
        self.step.set(Step(step.0 + 1));
        (steps.phase, steps.round.collective.step, steps.requests_before) =
            (phase, Some(step), requests.made());
        steps.round.outbox.clear();
        self.counts.borrow_mut().add_sent(self.lanes.recycle());
        // Half an exchange cannot be taken back.
        started.map_err(|error| context.fail(error))
    }

    /// Waits and delivers. The outer error leaves the exchange unfinished.
    #[inline(always)]
    fn finish(&self, call: &'static str, continues: bool) -> Result<Result<()>> {
        let (context, step) = (&*self.context, Step(self.step.get().0 - 1));
        self.in_use(
            #[inline(always)]
            || {
                let waiting = context.tracer().enter(Activity::Wait);
                let (far, on_barrier) = {
                    let Round { node, is_self_paced, .. } = &self.steps.borrow().round;
                    // No frame announces that a barrier is passed.
                    (
                        context.topology().has_far_ranks() && !is_self_paced,
                        node.is_some() || *is_self_paced,
                    )
                };
                let arrived = context.spin(
                    far,
                    Serving::All,
                    (self.port, PARCEL),
                    on_barrier,
                    #[inline(always)]
                    || self.take_parcels(),
                    #[inline(always)]
                    || self.steps.borrow_mut().advance(context),
                );
                if !arrived? {
                    self.await_step(call, far)?;
                }
                self.start_requests_up_to(step)?;
                drop(waiting);
                let _span = context.tracer().enter(Activity::Deliver);
                let outcome = self.deliver(step, continues);
                let mut steps = self.steps.borrow_mut();
                steps.phase = Phase::Idle;
                let number = steps.round.collective.tag.number;
                drop(steps);
                context.end(number);
                Ok(outcome)
            },
        )
    }

    #[inline(never)]
    fn await_step(&self, call: &'static str, far: bool) -> Result<()> {
        let context = &*self.context;
        let wait = Wait { call, far, ..self.steps.borrow().round.collective.waiting(context) };
        let done = &mut || self.steps.borrow_mut().advance(context);
        let waited = context.wait_long(&wait, done, &|| self.steps.borrow().awaited(context))?;
        // The very last frame may be a punctual rank's next one.
        let last = self.steps.borrow().round.intake().ended.last().map(|&(rank, _)| rank);
        self.note_wait(waited.map(|waited| Waited { rank: last.unwrap_or(waited.rank), ..waited }));
        Ok(())
    }

    /// Takes a burst of parcels, up to their sender's last.
    #[inline(always)]
    pub(super) fn take_parcels(&self) -> Result<()> {
        let (context, round) = (&*self.context, &mut self.steps.borrow_mut().round);
        context.receive_burst(
            self.port,
            PARCEL,
            #[inline(always)]
            |frame| {
                round.accept(context, frame).map_err(|error| context.refuse(frame, error))?;
                Ok(!Round::is_last(frame))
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
        self.context.tracer().exchanges_by(&self.exchange_name().to_string_lossy());
        if self.context.is_io_rank() && self.context.settings().verbose >= 5 {
            stderr::note(&self.exchange_account());
        }
    }
}
