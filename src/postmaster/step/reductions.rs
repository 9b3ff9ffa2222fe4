//! The values that ride on a step.

use super::Steps;
use crate::error::Result;
use crate::postmaster::{Host, Operand, Postmaster};
use crate::reduce::Operation;

impl Steps {
    /// Makes the step's reductions readable, unless it `continues` a quiesce.
    #[inline(always)]
    pub fn finish_reductions(&mut self, continues: bool, size: usize) -> Result<()> {
        let results = if continues { &mut self.quiesce.census } else { &mut self.results };
        results.clear();
        if self.round.operands.is_empty() && self.round.intake().operands.is_empty() {
            return Ok(());
        }
        results.take_from(&mut self.round.intake_mut().operands);
        results.merge(&self.round.operands);
        let complete = results.check_complete(size);
        self.quiesce.any_active = results.any_active();
        complete
    }
}

impl<H: Host> Postmaster<H> {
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
}
