//! An exchange in two calls, between which the host computes, or blocks in MPI.

use std::time::Duration;

use super::{Phase, Steps};
use crate::context::{Context, Wait};
use crate::error::{Result, bail};
use crate::postmaster::{Host, Postmaster};

/// How long an exchange that has all it needs waits for its own sends, and how much longer for each
/// MiB of buffers, so that a slow network is not taken for a blocked peer.
const GRACE: Duration = Duration::from_secs(1);
const GRACE_PER_MIB: Duration = Duration::from_millis(10);
const MOST_HALVINGS: u32 = 7;
/// Sends that take this long, and then finish, show that a peer was only slow.
const SLOW: Duration = Duration::from_millis(2);

/// A peer that has begun the step and blocks in MPI cannot post a receive that it did not expect to
/// need. If it waits for this rank there, waiting for it here would be a deadlock. So the exchange
/// ends without those sends, which any later MPI call of this rank's moves.
#[derive(Default)]
pub struct Grace {
    /// The exchange that last had nothing else to wait for, and since when.
    since: Option<(u64, Duration)>,
    is_over: bool,
    /// A program that does so in one step will do so in others, and must not crawl.
    halvings: u32,
}

impl Steps {
    /// As `advance`, for a wait that has lasted.
    pub(super) fn may_end(&mut self, context: &Context) -> Result<bool> {
        let (done, number) = (self.advance(context)?, self.round.collective.tag.number);
        let since = self.grace.since.filter(|&(of, _)| of == number);
        if !self.has_all() || (done && since.is_none()) {
            return Ok(done);
        }
        let (grace, now) = (&mut self.grace, context.now());
        let Some((_, since)) = since else {
            (grace.since, grace.is_over) = (Some((number, now)), false);
            return Ok(false);
        };
        if grace.is_over || now - since < SLOW {
            return Ok(grace.is_over || done);
        }
        let mib = u32::try_from(context.pool().memory().0 >> 20).unwrap_or(u32::MAX);
        let limit = GRACE / (1 << grace.halvings) + GRACE_PER_MIB * mib;
        if done {
            (grace.since, grace.halvings) = (None, 0);
        } else if now - since > context.settings().timeout.map_or(limit, |it| limit.min(it / 2)) {
            context.dispatch_all()?;
            (grace.is_over, grace.halvings) = (true, MOST_HALVINGS.min(grace.halvings + 1));
        }
        Ok(grace.is_over || done)
    }
}

impl<H: Host> Postmaster<H> {
    /// Starts an exchange. Collective.
    pub fn exchange_begin(&self) -> Result<()> {
        self.begin(Phase::Begun)?;
        let (context, steps) = (&self.context, &mut *self.steps.borrow_mut());
        if context.topology().has_far_ranks() || !steps.round.collective.is_settled(context) {
            // From here on MPI's own progress must be enough, with all sends and receives started.
            context.dispatch_all()?;
        } else if !steps.running {
            return Ok(());
        }
        steps.overlap = Some(context.overlap());
        Ok(())
    }

    /// Says whether `exchange_end` could deliver without waiting for a peer.
    pub fn exchange_test(&self) -> Result<bool> {
        self.check_begun()?;
        self.context.advance()?;
        let context = &*self.context;
        let mut steps = self.steps.borrow_mut();
        context.check_can_finish(&steps.round.collective)?;
        if steps.may_end(context)? {
            return Ok(true);
        }
        if context.topology().has_far_ranks() {
            // What has just been received has left its receive to be posted again.
            context.dispatch_all()?;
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

    fn check_begun(&self) -> Result<()> {
        self.context.check_open()?;
        let steps = self.steps.borrow();
        match steps.phase {
            Phase::Begun | Phase::Awaited => Ok(()),
            Phase::Idle => bail!(State, "no exchange has begun; call pst_exchange_begin first"),
            Phase::Quiescing(_) => steps.check_idle(),
        }
    }
}
