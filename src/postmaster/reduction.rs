//! Reductions that ride on a step. Every operation here is exact, commutative and associative, so
//! the result has the same bits on every rank, in whatever order an algorithm combines operands.
//!
//! As words, operands are: the number of contributors with the flags above it, the signature (four
//! bits a slot), and each used slot's value. For a minimum or maximum that is a word of which the
//! least wins.

use crate::error::{Result, bail};
use crate::reduce::{ExactSum, Operation, Rounding, from_least, to_least};

pub const SLOTS: usize = 16;

/// Some rank did something in this step; and all ranks are asking that, in a quiesce.
const ACTIVE: u64 = 1 << 32;
const QUIESCING: u64 = 1 << 33;
/// Contributors disagree on what is reduced.
const CONFLICT: u64 = 1 << 34;
const CONTRIBUTORS: u64 = u32::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Integer(i64),
    Double(f64),
}

/// A slot's four bits: the operation, and this one for doubles.
const DOUBLE: u64 = 8;
const EXACT_SUM: u64 = DOUBLE | Operation::Sum as u64;

#[inline(always)]
fn combine(code: u64, one: u64, other: u64) -> u64 {
    match code {
        code if code == Operation::Sum as u64 => one.wrapping_add(other),
        code if code == Operation::Or as u64 => one | other,
        _ => one.min(other),
    }
}

/// The slots in use, with their codes.
fn slots(mut signature: u64) -> impl Iterator<Item = (usize, u64)> {
    std::iter::from_fn(move || {
        let slot = (signature != 0).then(|| signature.trailing_zeros() as usize / 4)?;
        let code = signature >> (4 * slot) & 15;
        signature &= !(15 << (4 * slot));
        Some((slot % SLOTS, code))
    })
}

/// What some ranks have contributed.
#[derive(Default)]
pub struct Operands {
    header: u64,
    signature: u64,
    values: [u64; SLOTS],
    sums: [Option<Box<ExactSum>>; SLOTS],
}

impl Operands {
    /// The most that `encode` writes. A sum of doubles spans at most 72 digits.
    pub const MOST_WORDS: usize = 2 + SLOTS * 73;

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.header == 0
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        (self.header, self.signature) = (0, 0);
    }

    fn code(&self, slot: u32) -> Result<u64> {
        if slot as usize >= SLOTS {
            bail!(Argument, "there is no slot {slot}; slots go from 0 to {}", SLOTS - 1);
        }
        Ok(self.signature >> (4 * slot) & 15)
    }

    fn sum(&mut self, slot: usize, fresh: bool) -> &mut ExactSum {
        let sum = self.sums[slot].get_or_insert_default();
        if fresh {
            sum.clear();
        }
        sum
    }

    /// Folds one of this rank's own values into `slot`.
    pub fn contribute(&mut self, slot: u32, operation: Operation, operand: Operand) -> Result<()> {
        let (code, bits) = match (operand, operation) {
            (Operand::Double(_), Operation::Or) => return Err(Operation::or_is_for_integers()),
            (Operand::Double(value), Operation::Sum) => (DOUBLE, value.to_bits()),
            (Operand::Double(value), _) => (DOUBLE, to_least(value, operation)),
            (Operand::Integer(value), Operation::Sum | Operation::Or) => (0, value as u64),
            (Operand::Integer(value), _) => (0, to_least(value, operation)),
        };
        let code = code | operation as u64;
        let (before, index) = (self.code(slot)?, slot as usize);
        if before != 0 && before != code {
            bail!(Argument, "slot {slot} already has another type or operation in this step");
        }
        if code == EXACT_SUM {
            self.sum(index, before == 0).add(f64::from_bits(bits));
        } else {
            self.values[index] =
                if before == 0 { bits } else { combine(code, self.values[index], bits) };
        }
        self.header |= 1;
        self.signature |= code << (4 * slot);
        Ok(())
    }

    /// Asks whether any rank is `active`.
    pub fn ask_if_active(&mut self, active: bool) {
        self.header |= 1 | QUIESCING | if active { ACTIVE } else { 0 };
    }

    pub fn any_active(&self) -> bool {
        self.header & ACTIVE != 0
    }

    /// Replaces `words`. Without operands there are none.
    #[inline(always)]
    pub fn encode(&mut self, words: &mut Vec<u64>) {
        words.clear();
        if !self.is_empty() {
            self.append_to(words);
        }
    }

    fn append_to(&mut self, words: &mut Vec<u64>) {
        words.push(self.header);
        words.push(self.signature);
        for (slot, code) in slots(self.signature) {
            match code {
                EXACT_SUM => self.sum(slot, false).encode(words),
                _ => words.push(self.values[slot]),
            }
        }
    }

    /// Moves `other`'s contents here.
    #[inline]
    pub fn take_from(&mut self, other: &mut Self) {
        (self.header, self.signature) = (other.header, other.signature);
        for (slot, code) in slots(other.signature) {
            match code {
                EXACT_SUM => std::mem::swap(&mut self.sums[slot], &mut other.sums[slot]),
                _ => self.values[slot] = other.values[slot],
            }
        }
        other.clear();
    }

    /// Takes in what `encode` wrote.
    pub fn merge(&mut self, words: &[u64]) {
        let [header, signature, values @ ..] = words else { return };
        let (fresh, mut values) = (self.is_empty(), values);
        let differs = *signature != self.signature || (header ^ self.header) & QUIESCING != 0;
        self.header = (self.header + (header & CONTRIBUTORS)) | header & !CONTRIBUTORS;
        if fresh {
            self.signature = *signature;
        } else if differs {
            self.header |= CONFLICT;
            return;
        }
        for (slot, code) in slots(*signature) {
            if code == EXACT_SUM {
                values = self.sum(slot, fresh).merge(values);
            } else if let [value, rest @ ..] = values {
                self.values[slot] =
                    if fresh { *value } else { combine(code, self.values[slot], *value) };
                values = rest;
            }
        }
    }

    /// Replaces `words` with their combination with `other`, using this as scratch space.
    pub fn combine(&mut self, words: &mut Vec<u64>, other: &[u64]) {
        if !other.is_empty() {
            self.clear();
            self.merge(words);
            self.merge(other);
            self.encode(words);
        }
    }

    /// Fails, and drops the results, unless all `size` ranks or none contributed the same things.
    #[inline(always)]
    pub fn check_complete(&mut self, size: usize) -> Result<()> {
        let contributors = self.header & CONTRIBUTORS;
        if self.is_empty() || (self.header & CONFLICT == 0 && contributors == size as u64) {
            return Ok(());
        }
        self.clear();
        if contributors < size as u64 {
            bail!(
                Mismatch,
                "only {contributors} of {size} ranks had reductions or a quiesce in this step; all or none must"
            );
        }
        bail!(
            Mismatch,
            "ranks used different slots, types or operations for this step's reductions, or only some called pst_quiesce"
        )
    }

    /// The result in `slot`, which must be of the type that `double` says.
    pub fn result(&self, slot: u32, double: bool) -> Result<u64> {
        let code = self.code(slot)?;
        if code == 0 {
            bail!(State, "the last exchange reduced nothing in slot {slot}");
        }
        if (code & DOUBLE != 0) != double {
            bail!(Argument, "slot {slot} holds {}", if double { "an integer" } else { "a double" });
        }
        let word = self.values[slot as usize];
        let is_named = |&operation: &Operation| operation as u64 == code & !DOUBLE;
        let extreme = [Operation::Min, Operation::Max].into_iter().find(is_named);
        Ok(match (extreme, &self.sums[slot as usize]) {
            (Some(extreme), _) if double => from_least::<f64>(word, extreme).to_bits(),
            (Some(extreme), _) => from_least::<i64>(word, extreme) as u64,
            (None, Some(sum)) if double => sum.round(Rounding::Nearest).to_bits(),
            (None, _) => word,
        })
    }
}
