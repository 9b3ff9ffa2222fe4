//! The types that can be reduced, and how their values become words and come back.

use std::cell::Cell;
use std::ops::Range;

use super::partial::Rule;
use super::{Operation, Rounding};
use crate::sys::arithmetic::with_standard_arithmetic;

pub trait Number: Copy {
    /// As C has it.
    const NAME: &'static str;
    /// Tells the types apart, in four bits.
    const CODE: u64;
    const SUM: Rule;

    /// A word that sorts as the value does. A NaN has none.
    fn key(self) -> Option<u64>;
    fn from_key(key: u64) -> Self;
    /// The operand of a sum or an or.
    fn widen(self) -> u64;
    fn narrow(word: u64) -> Self;
}

macro_rules! integer {
    ($type:ty, $name:literal, $code:literal, $sum:expr) => {
        impl Number for $type {
            const NAME: &'static str = $name;
            const CODE: u64 = $code;
            const SUM: Rule = $sum;

            fn key(self) -> Option<u64> {
                Some(self.abs_diff(Self::MIN).into())
            }

            fn from_key(key: u64) -> Self {
                (key as Self).wrapping_add(Self::MIN)
            }

            fn widen(self) -> u64 {
                self as u64
            }

            fn narrow(word: u64) -> Self {
                word as Self
            }
        }
    };
}

macro_rules! floating {
    ($type:ty, $bits:ty, $name:literal, $code:literal, $rounding:expr) => {
        impl Number for $type {
            const NAME: &'static str = $name;
            const CODE: u64 = $code;
            const SUM: Rule = Rule::ExactSum($rounding);

            fn key(self) -> Option<u64> {
                let (bits, sign) = (self.to_bits(), Self::to_bits(-0.0));
                let key = if bits & sign == 0 { bits | sign } else { !bits };
                (bits & !sign <= Self::INFINITY.to_bits()).then_some(key.into())
            }

            fn from_key(key: u64) -> Self {
                let (key, sign) = (key as $bits, Self::to_bits(-0.0));
                match key {
                    0 | <$bits>::MAX => Self::NAN,
                    _ => Self::from_bits(if key & sign == 0 { !key } else { key & !sign }),
                }
            }

            fn widen(self) -> u64 {
                f64::from(self).to_bits()
            }

            fn narrow(word: u64) -> Self {
                f64::from_bits(word) as Self
            }
        }
    };
}

floating!(f64, u64, "double", 1, Rounding::Nearest);
floating!(f32, u32, "float", 2, Rounding::Odd);
integer!(i32, "int32_t", 3, Rule::SignedSum(32));
integer!(i64, "int64_t", 4, Rule::SignedSum(64));
integer!(u32, "uint32_t", 5, Rule::WrappingSum);
integer!(u64, "uint64_t", 6, Rule::WrappingSum);

/// The word of which the least wins a minimum or a maximum. A NaN wins both.
#[inline(always)]
pub fn to_least<T: Number>(value: T, operation: Operation) -> u64 {
    value.key().map_or(0, |key| if operation == Operation::Min { key } else { !key })
}

#[inline(always)]
pub fn from_least<T: Number>(word: u64, operation: Operation) -> T {
    T::from_key(if operation == Operation::Min { word } else { !word })
}

/// A rank's operands, and the place for the results, which may be the same.
#[derive(Clone, Copy)]
pub struct Arrays<'a, T> {
    pub operands: &'a [Cell<T>],
    pub results: &'a [Cell<T>],
    pub operation: Operation,
}

impl<T: Number> Arrays<'_, T> {
    #[inline(always)]
    pub fn rule(&self) -> Rule {
        match self.operation {
            Operation::Min | Operation::Max => Rule::Least,
            Operation::Sum => T::SUM,
            Operation::Or => Rule::Or,
        }
    }

    /// Converts between float and double, if that is what `T` needs, in the mode that it takes.
    #[inline(always)]
    fn converting<R>(work: impl FnOnce() -> R) -> R {
        if T::CODE == f32::CODE { with_standard_arithmetic(work) } else { work() }
    }

    /// Appends the words for `range` of the operands. `words` has room.
    #[inline(always)]
    pub fn load(&self, range: Range<usize>, words: &mut Vec<u64>) {
        let (values, operation) = (self.operands[range].iter().map(Cell::get), self.operation);
        match self.rule() {
            Rule::Least => words.extend(values.map(|value| to_least(value, operation))),
            _ => Self::converting(|| words.extend(values.map(T::widen))),
        }
    }

    /// The word for the first operand.
    #[inline(always)]
    pub fn first(&self) -> u64 {
        let value = self.operands[0].get();
        match self.rule() {
            Rule::Least => to_least(value, self.operation),
            _ => Self::converting(|| value.widen()),
        }
    }

    /// Stores finished words as the results from `start` on.
    #[inline(always)]
    pub fn store(&self, start: usize, words: &[u64]) {
        let (pairs, operation) = (self.results[start..].iter().zip(words), self.operation);
        match self.rule() {
            Rule::Least => pairs.for_each(|(to, &word)| to.set(from_least(word, operation))),
            _ => Self::converting(|| pairs.for_each(|(to, &word)| to.set(T::narrow(word)))),
        }
    }
}
