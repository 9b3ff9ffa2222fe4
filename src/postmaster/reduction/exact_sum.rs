//! Sums doubles without rounding, as one fixed-point number wide enough for all of them.

/// Digits of 32 bits, in units of 2⁻¹⁰⁷⁴. Doubles span 2,098 bits, and the rest takes carries.
const DIGITS: usize = 69;
const NAN: u64 = 1;
const POSITIVE_INFINITY: u64 = 2;
const NEGATIVE_INFINITY: u64 = 4;

#[derive(Clone)]
pub struct ExactSum {
    /// Signed, and held in 64 bits so that carries can wait.
    digits: [i64; DIGITS],
    specials: u64,
    uncarried: u32,
}

impl Default for ExactSum {
    fn default() -> Self {
        Self { digits: [0; DIGITS], specials: 0, uncarried: 0 }
    }
}

impl ExactSum {
    pub fn add(&mut self, value: f64) {
        if !value.is_finite() {
            self.specials |= match value {
                f64::INFINITY => POSITIVE_INFINITY,
                f64::NEG_INFINITY => NEGATIVE_INFINITY,
                _ => NAN,
            };
            return;
        }
        let (exponent, fraction) =
            (value.to_bits() >> 52 & 0x7ff, value.to_bits() & ((1 << 52) - 1));
        let (mantissa, shift) =
            if exponent == 0 { (fraction, 0) } else { (fraction | 1 << 52, exponent - 1) };
        let spread = u128::from(mantissa) << (shift % 32);
        let sign = if value < 0.0 { -1 } else { 1 };
        for (place, digit) in self.digits[shift as usize / 32..][..3].iter_mut().enumerate() {
            *digit += sign * i64::from((spread >> (32 * place)) as u32);
        }
        self.count_addition();
    }

    fn count_addition(&mut self) {
        self.uncarried += 1;
        if self.uncarried == 1 << 30 {
            self.carry(|digit| (digit as i32).into());
        }
    }

    /// Leaves in each digit what `keep` picks from it. Returns the carry out of the last.
    fn carry(&mut self, keep: impl Fn(i64) -> i64) -> i64 {
        self.uncarried = 0;
        self.digits.iter_mut().fold(0, |carry, digit| {
            let total = *digit + carry;
            *digit = keep(total);
            (total - *digit) >> 32
        })
    }

    /// Appends the digits from the first to the last that is not 0: usually two or three.
    pub fn encode(&mut self, words: &mut Vec<u64>) {
        // Digits of either sign, or a negative sum would have ones all the way up.
        self.carry(|digit| (digit as i32).into());
        let start = self.digits.iter().position(|&digit| digit != 0).unwrap_or(0);
        let end = self.digits.iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1);
        words.push(start as u64 | ((end - start) as u64) << 8 | self.specials << 16);
        words.extend(self.digits[start..end].iter().map(|&digit| digit as u64));
    }

    /// Adds what `encode` wrote, and returns the words after it.
    pub fn merge<'a>(&mut self, words: &'a [u64]) -> &'a [u64] {
        let Some((&header, words)) = words.split_first() else { return &[] };
        let (theirs, rest) = words.split_at(words.len().min(usize::from((header >> 8) as u8)));
        for (digit, &their) in self.digits.iter_mut().skip(usize::from(header as u8)).zip(theirs) {
            *digit += their as i64;
        }
        self.specials |= header >> 16;
        self.count_addition();
        rest
    }

    /// The nearest double, with ties to even.
    pub fn round(&self) -> f64 {
        match self.specials {
            0 => {}
            POSITIVE_INFINITY => return f64::INFINITY,
            NEGATIVE_INFINITY => return f64::NEG_INFINITY,
            _ => return f64::NAN,
        }
        let unsigned = |digit: i64| i64::from(digit as u32);
        let mut size = self.clone();
        let negative = size.carry(unsigned) < 0;
        if negative {
            size.digits = self.digits.map(|digit| -digit);
            size.carry(unsigned);
        }
        let Some(top) = size.digits.iter().rposition(|&digit| digit != 0) else { return 0.0 };
        // The top three digits hold all 53 bits, and the rest only breaks a tie.
        let bottom = top.saturating_sub(2);
        let window = size.digits[bottom..=top]
            .iter()
            .rev()
            .fold(0, |window, &digit| window << 32 | digit as u128);
        let dropped = (window.ilog2() + 1).saturating_sub(53);
        let (mut mantissa, twice_rest) =
            ((window >> dropped) as u64, (window & ((1 << dropped) - 1)) << 1);
        let inexact = size.digits[..bottom].iter().any(|&digit| digit != 0);
        if twice_rest > 1 << dropped
            || (twice_rest == 1 << dropped && (inexact || mantissa & 1 == 1))
        {
            mantissa += 1;
        }
        // The mantissa's leading one adds to the exponent, and so does a carry from rounding.
        let bits = ((32 * bottom as u64 + u64::from(dropped)) << 52) + mantissa;
        let size = f64::from_bits(bits.min(f64::INFINITY.to_bits()));
        if negative { -size } else { size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sums each value in an accumulator of its own, and merges those.
    fn sum(values: &[f64]) -> f64 {
        let (mut total, mut words) = (ExactSum::default(), Vec::new());
        for &value in values {
            let mut one = ExactSum::default();
            one.add(value);
            one.encode(&mut words);
        }
        let mut rest = &words[..];
        values.iter().for_each(|_| rest = total.merge(rest));
        assert!(rest.is_empty());
        total.round()
    }

    #[test]
    fn two_doubles_sum_as_the_processor_sums_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let x = f64::from_bits(random.u64(..) >> random.choice([0, 0, 0, 9, 30]).unwrap());
            let y = f64::from_bits(
                x.to_bits() ^ random.u64(..) >> random.u32(..64) ^ random.u64(..2) << 63,
            );
            let (exact, hardware) = (sum(&[x, y]), x + y);
            assert!(exact == hardware || (exact.is_nan() && hardware.is_nan()), "{x:e} + {y:e}");
        }
    }

    #[test]
    fn nothing_is_rounded_before_the_end() {
        assert_eq!(sum(&[1e308, 1e308, 1e-308, -1e308, -1e308]), 1e-308);
        assert_eq!(sum(&[1.0, 0.5_f64.powi(53), 1e-300]), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[0.1; 10]), 1.0);
        assert_eq!(sum(&[-f64::MAX, -f64::MAX]), f64::NEG_INFINITY);
        assert!(sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).is_nan());
    }
}
