//! Sums doubles and their products without rounding, as one fixed-point number wide enough for all.
//!
//! It computes with integers alone, so the processor's floating-point mode does not matter.

use std::ops::Range;

/// Digits of 32 bits, in units of 2⁻²¹⁴⁸. Products span 4,196 bits, and the rest takes carries.
const DIGITS: usize = 136;
/// The place of 2⁻¹⁰⁷⁴, which is the least double.
const LEAST: usize = 1074;
const FRACTION: u64 = (1 << 52) - 1;
const INFINITY: u64 = f64::INFINITY.to_bits();

const NAN: u64 = 1;
const POSITIVE_INFINITY: u64 = 2;
const NEGATIVE_INFINITY: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// With ties to even.
    Nearest,
    /// To the neighbor whose last bit is 1. Rounding that to a float rounds the sum only once.
    Odd,
}

#[derive(Clone)]
pub struct ExactSum {
    /// Signed, and held in 64 bits so that carries can wait.
    digits: [i64; DIGITS],
    /// All digits outside this range are 0. It usually spans three or four.
    used: Range<usize>,
    specials: u64,
    uncarried: u32,
}

impl Default for ExactSum {
    fn default() -> Self {
        Self { digits: [0; DIGITS], used: 0..0, specials: 0, uncarried: 0 }
    }
}

/// A finite double's size as `mantissa` times 2 to the `shift`, in units of the least double.
fn split(bits: u64) -> Option<(u64, usize)> {
    match (bits >> 52 & 0x7ff) as usize {
        0x7ff => None,
        0 => Some((bits & FRACTION, 0)),
        exponent => Some((bits & FRACTION | 1 << 52, exponent - 1)),
    }
}

impl ExactSum {
    /// The most words that `encode` appends.
    pub const MOST_WORDS: usize = DIGITS + 1;

    pub fn clear(&mut self) {
        self.digits[std::mem::take(&mut self.used)].fill(0);
        (self.specials, self.uncarried) = (0, 0);
    }

    pub fn add(&mut self, value: f64) {
        self.add_product(value, 1.0);
    }

    #[inline]
    pub fn add_product(&mut self, x: f64, y: f64) {
        let (x, y) = (x.to_bits(), y.to_bits());
        let negative = (x ^ y) >> 63 != 0;
        let Some(((x, x_shift), (y, y_shift))) = split(x).zip(split(y)) else {
            let is_invalid = |bits: u64| bits << 1 == 0 || bits << 1 > INFINITY << 1;
            self.specials |= match negative {
                _ if is_invalid(x) || is_invalid(y) => NAN,
                true => NEGATIVE_INFINITY,
                false => POSITIVE_INFINITY,
            };
            return;
        };
        let (product, shift) = (u128::from(x) * u128::from(y), x_shift + y_shift);
        if product == 0 {
            return;
        }
        let (low, top) = (product << (shift % 32), product >> 96 << (shift % 32) >> 32);
        let sign = if negative { -1 } else { 1 };
        let parts = [low, low >> 32, low >> 64, low >> 96, top];
        for (digit, part) in self.touch(shift / 32, parts.len()).iter_mut().zip(parts) {
            *digit += sign * i64::from(part as u32);
        }
    }

    /// The `count` digits from `start`, to each of which the caller adds less than 2³².
    #[inline(always)]
    fn touch(&mut self, start: usize, count: usize) -> &mut [i64] {
        self.uncarried += 1;
        if self.uncarried == 1 << 30 {
            self.balance();
        }
        let (used, end) = (&self.used, start + count);
        self.used =
            if used.is_empty() { start..end } else { used.start.min(start)..used.end.max(end) };
        &mut self.digits[start..end]
    }

    /// Leaves in each digit what `keep` picks from it, and carries the rest.
    fn carry(&mut self, keep: impl Fn(i64) -> i64) {
        let (mut place, mut carry) = (self.used.start, 0);
        while place < self.used.end || carry != 0 {
            let total = self.digits[place] + carry;
            self.digits[place] = keep(total);
            (place, carry) = (place + 1, (total - keep(total)) >> 32);
        }
        let digits = &self.digits[self.used.start..place];
        let zeros = digits.iter().take_while(|&&digit| digit == 0).count();
        let len = digits.iter().rposition(|&digit| digit != 0).map_or(zeros, |last| last + 1);
        (self.used, self.uncarried) = (self.used.start + zeros..self.used.start + len, 0);
    }

    /// Carries into digits of either sign, or a negative sum would have ones all the way up.
    fn balance(&mut self) {
        self.carry(|digit| (digit as i32).into());
    }

    /// Appends the digits from the first to the last that is not 0.
    pub fn encode(&mut self, words: &mut Vec<u64>) {
        self.balance();
        words.push(self.used.start as u64 | (self.used.len() as u64) << 8 | self.specials << 16);
        words.extend(self.digits[self.used.clone()].iter().map(|&digit| digit as u64));
    }

    /// How many words `encode` wrote, given the first.
    pub fn encoded_len(header: u64) -> usize {
        1 + usize::from((header >> 8) as u8)
    }

    /// Adds what `encode` wrote, and returns the words after it.
    pub fn merge<'a>(&mut self, words: &'a [u64]) -> &'a [u64] {
        let Some(&header) = words.first() else { return &[] };
        let (theirs, rest) = words.split_at(Self::encoded_len(header));
        if theirs.len() > 1 {
            let digits = self.touch(usize::from(header as u8), theirs.len() - 1);
            digits.iter_mut().zip(&theirs[1..]).for_each(|(digit, &their)| *digit += their as i64);
        }
        self.specials |= header >> 16;
        rest
    }

    /// The sum as a double. An exact 0 is positive.
    pub fn round(&self, rounding: Rounding) -> f64 {
        match self.specials {
            0 => {}
            POSITIVE_INFINITY => return f64::INFINITY,
            NEGATIVE_INFINITY => return f64::NEG_INFINITY,
            _ => return f64::NAN,
        }
        let mut size = self.clone();
        size.balance();
        let digits = &mut size.digits[size.used.clone()];
        let Some(sign) = digits.last().map(|top| top.signum()) else { return 0.0 };
        digits.iter_mut().for_each(|digit| *digit *= sign);
        size.carry(|digit| (digit as u32).into());
        f64::from_bits(size.round_size(rounding) | u64::from(sign < 0) << 63)
    }

    /// The bits of a positive sum whose digits have all been carried and are not negative.
    fn round_size(&self, rounding: Rounding) -> u64 {
        let (Self { digits, used, .. }, top) = (self, self.used.end - 1);
        let last = (32 * top + digits[top].ilog2() as usize).saturating_sub(52).max(LEAST);
        // The mantissa, and below it the bit that is worth half of its last.
        let (place, below) = ((last - 1) / 32, (last - 1) % 32);
        let window = digits[place..=top.max(place)].iter().rev();
        let window = window.fold(0, |window, &digit| window << 32 | digit as u128);
        let (mantissa, half) = ((window >> below >> 1) as u64, window >> below & 1 != 0);
        let more = window & ((1 << below) - 1) != 0 || used.start < place;
        let mantissa = match rounding {
            Rounding::Nearest => mantissa + u64::from(half && (more || mantissa & 1 != 0)),
            Rounding::Odd => mantissa | u64::from(half || more),
        };
        // The mantissa's leading one adds to the exponent, and so does a carry from rounding.
        ((((last - LEAST) as u64) << 52) + mantissa).min(INFINITY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Puts each product in an accumulator of its own, and merges those.
    fn dot(pairs: impl Iterator<Item = (f64, f64)>) -> ExactSum {
        let (mut total, mut one, mut words) = (ExactSum::default(), ExactSum::default(), vec![]);
        for (x, y) in pairs {
            one.clear();
            one.add_product(x, y);
            one.encode(&mut words);
        }
        let mut rest = &words[..];
        while !rest.is_empty() {
            rest = total.merge(rest);
        }
        total
    }

    fn sum(values: &[f64]) -> f64 {
        dot(values.iter().map(|&value| (value, 1.0))).round(Rounding::Nearest)
    }

    fn same(one: f64, other: f64) -> bool {
        one == other || (one.is_nan() && other.is_nan())
    }

    fn any(random: &mut fastrand::Rng) -> f64 {
        f64::from_bits(random.u64(..) >> random.choice([0, 0, 0, 2, 9, 30]).unwrap())
    }

    fn near(x: f64, random: &mut fastrand::Rng) -> f64 {
        f64::from_bits(x.to_bits() ^ random.u64(..) >> random.u32(..64) ^ random.u64(..2) << 63)
    }

    #[test]
    fn two_doubles_sum_as_the_processor_sums_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let x = any(&mut random);
            let y = near(x, &mut random);
            assert!(same(sum(&[x, y]), x + y), "{x:e} + {y:e}");
        }
    }

    #[test]
    fn a_product_and_a_double_sum_as_a_fused_multiply_add() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..100_000 {
            let (x, y) = (any(&mut random), any(&mut random));
            let z = near(x * y, &mut random);
            let exact = dot([(x, y), (z, 1.0)].into_iter()).round(Rounding::Nearest);
            assert!(same(exact, x.mul_add(y, z)), "{x:e} * {y:e} + {z:e}");
        }
    }

    #[test]
    fn nothing_is_rounded_before_the_end() {
        assert_eq!(sum(&[1e308, 1e308, 1e-308, -1e308, -1e308]), 1e-308);
        assert_eq!(sum(&[1.0, 0.5_f64.powi(53), 1e-300]), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[0.1; 10]), 1.0);
        assert_eq!(sum(&[-f64::MAX, -f64::MAX]), f64::NEG_INFINITY);
        assert!(sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).is_nan());
        let huge = [(f64::MAX, f64::MAX), (3.0, 5.0), (-f64::MAX, f64::MAX)];
        assert_eq!(dot(huge.into_iter()).round(Rounding::Nearest), 15.0);
        assert!(dot([(f64::INFINITY, 0.0)].into_iter()).round(Rounding::Nearest).is_nan());
    }

    #[test]
    fn a_sum_rounded_to_odd_rounds_to_the_right_float() {
        let terms = [1.0, 0.5_f64.powi(24), 1e-30].map(|value| (value, 1.0));
        assert_eq!(dot(terms.into_iter()).round(Rounding::Odd) as f32, 1.0 + f32::EPSILON);
    }
}
