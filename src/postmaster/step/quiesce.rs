//! Exchanging until nothing is left to deliver.

use super::{Phase, Steps};
use crate::error::{Error, Result};
use crate::postmaster::reduction::Operands;
use crate::postmaster::{Host, Postmaster};

#[derive(Default)]
pub struct Quiesce {
    /// Stands in for the host's operands and results in the later steps.
    pub census: Operands,
    /// Whether any rank was active in the last step.
    pub any_active: bool,
    /// What the quiesce in progress will report, also if a timeout interrupts it.
    first_failure: Option<Error>,
}

impl Steps {
    /// Sets the operands for a step of a quiesce that has `finished` so many. What handlers contribute
    /// during one waits for the next exchange.
    #[inline(never)]
    pub(super) fn take_census(&mut self, finished: u64, requests: u64) {
        let (census, round) = (&mut self.quiesce.census, &mut self.round);
        census.clear();
        let operands = if finished == 0 { &mut self.contributed } else { census };
        // An earlier request that no step has vouched for may run only in this one, and send.
        let has_asked = requests != self.requests_before || !round.touched.is_empty();
        operands.ask_if_active(has_asked || !round.outbox.is_empty());
        operands.encode(&mut round.operands);
        operands.clear();
    }
}

impl<H: Host> Postmaster<H> {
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
            steps.quiesce.first_failure = steps.quiesce.first_failure.take().or(failure);
            if !steps.quiesce.any_active {
                return Ok((finished, steps.quiesce.first_failure.take().map_or(Ok(()), Err)));
            }
            drop(steps);
            self.begin(Phase::Quiescing(finished))?;
        }
    }
}
