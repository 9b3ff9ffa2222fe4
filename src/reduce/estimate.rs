//! A sum of products to about 100 bits, with a proven bound on its error, at the speed of a plain one.
//!
//! If all values within the bound round to the same double, that double is the exact sum, rounded
//! once. It takes a cancellation of some thirty bits, or a tie, for them not to.
//!
//! Each of several running sums starts at an *anchor*, far above the terms. Adding a product to it
//! with a fused multiply-add rounds the product to the anchor's last place. While the sum keeps the
//! anchor's exponent, the part that went in is known exactly, and a second multiply-add gives the part
//! that did not, which is summed plainly. All here needs [`with_standard_arithmetic`].
//!
//! [`with_standard_arithmetic`]: super::arithmetic::with_standard_arithmetic

/// Running sums side by side: four vectors of AVX2, which hides the latency of an addition.
const WIDTH: usize = 16;
/// The terms that each takes before it is emptied, and how far its anchor is above the largest, in bits.
const DEPTH: usize = 128;
const HEADROOM: u64 = 12;
/// The anchors' exponent fields. Below, errors could underflow; above, sums could overflow.
const LOWEST: u64 = 128;
const HIGHEST: u64 = 2030;
/// Twice the most that rounding changes a double by, relative to its size.
const SLIP: f64 = f64::EPSILON;

/// The rounded sum, and exactly what it is off by.
#[inline(always)]
pub fn two_sum(x: f64, y: f64) -> (f64, f64) {
    let sum = x + y;
    let from_y = sum - x;
    (sum, (x - (sum - from_y)) + (y - from_y))
}

/// The true value is within `bound` of `high + low`. One that is not finite says nothing.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    high: f64,
    low: f64,
    bound: f64,
}

impl Estimate {
    pub const WORDS: usize = 3;
    const UNKNOWN: Self = Self { high: 0.0, low: 0.0, bound: f64::INFINITY };

    #[inline(always)]
    pub fn read(words: &[u64]) -> Self {
        let [high, low, bound] = [words[0], words[1], words[2]].map(f64::from_bits);
        Self { high, low, bound }
    }

    /// Adds itself to the estimate in `words`. The order of the two does not matter.
    #[inline(always)]
    pub fn add_to(self, words: &mut [u64]) {
        let Self { high, low, bound } = self.plus(Self::read(words));
        (words[0], words[1], words[2]) = (high.to_bits(), low.to_bits(), bound.to_bits());
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let ((high, lost), lows) = (two_sum(self.high, other.high), self.low + other.low);
        let low = lows + lost;
        Self { high, low, bound: (self.bound + other.bound) + SLIP * (lows.abs() + low.abs()) }
    }

    /// The true value rounded to nearest, if the estimate tells it.
    #[inline(always)]
    pub fn rounded(self) -> Option<f64> {
        let (sum, rest) = two_sum(self.high, self.low);
        // The factors cover the rounding of the bound itself, and of the two ends.
        let reach = 2.0 * (self.bound + SLIP * rest.abs());
        (sum + (rest + reach) == sum && sum + (rest - reach) == sum).then_some(sum)
    }
}

/// Sums runs of terms: the products of two slices of one length, or the values of one.
#[inline(always)]
pub fn of<'a>(runs: impl Iterator<Item = (&'a [f64], Option<&'a [f64]>)>) -> Estimate {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<'a>(runs: impl Iterator<Item = (&'a [f64], Option<&'a [f64]>)>) -> Estimate {
            sum_runs(runs)
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the processor has both features.
            unsafe { with_avx2(runs) }
        } else {
            // Summing exactly is quicker than emulating the multiply-add.
            Estimate::UNKNOWN
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    sum_runs(runs)
}

#[inline(always)]
fn sum_runs<'a>(runs: impl Iterator<Item = (&'a [f64], Option<&'a [f64]>)>) -> Estimate {
    let (mut total, mut sums) = (Estimate::default(), Anchored::new(0));
    for (x, y) in runs {
        let known = match y {
            Some(y) => sums.add_run::<true>(x, y, &mut total),
            None => sums.add_run::<false>(x, x, &mut total),
        };
        if !known {
            return Estimate::UNKNOWN;
        }
    }
    total.plus(sums.estimate())
}

/// The exponent field of an anchor for every `stride`th term.
#[inline(always)]
fn exponent_for<const PRODUCTS: bool>(x: &[f64], y: &[f64], stride: usize) -> u64 {
    let (mut place, mut largest) = (stride / 2, 0);
    while place < x.len().min(y.len()) {
        let term = if PRODUCTS { x[place] * y[place] } else { x[place] };
        (place, largest) = (place + stride, largest.max(term.to_bits() << 1));
    }
    ((largest >> 53) + HEADROOM).max(LOWEST)
}

#[derive(Clone, Copy)]
struct Anchored {
    sums: [f64; WIDTH],
    /// What rounding has kept out of each.
    rests: [f64; WIDTH],
    /// The anchor's exponent field, or 0 before the first term.
    exponent: u64,
    /// The most terms in any of the sums.
    depth: usize,
}

impl Anchored {
    #[inline(always)]
    fn new(exponent: u64) -> Self {
        let sums = [f64::from_bits(Self::anchor(exponent)); WIDTH];
        Self { sums, rests: [0.0; WIDTH], exponent, depth: 0 }
    }

    /// One and a half times a power of two, so that a sum has room in both directions.
    #[inline(always)]
    fn anchor(exponent: u64) -> u64 {
        exponent << 52 | 1 << 51
    }

    /// Empties itself into `total` as needed. Gives up on terms that are huge or not finite.
    #[inline(always)]
    fn add_run<const PRODUCTS: bool>(
        &mut self,
        mut x: &[f64],
        mut y: &[f64],
        total: &mut Estimate,
    ) -> bool {
        if self.exponent == 0 && !x.is_empty() {
            // A guess from a few terms saves a pass over all.
            *self = Self::new(exponent_for::<PRODUCTS>(x, y, x.len() / 8 | 1).min(HIGHEST));
        }
        while !x.is_empty() {
            let mut exponent = self.exponent;
            if self.depth < DEPTH {
                let len = x.len().min((DEPTH - self.depth) * WIDTH);
                if self.try_add::<PRODUCTS>(&x[..len], &y[..len]) {
                    (x, y) = (&x[len..], &y[len..]);
                    continue;
                }
                exponent = exponent.max(exponent_for::<PRODUCTS>(&x[..len], &y[..len], 1));
                if exponent > HIGHEST {
                    return false;
                }
            }
            *total = total.plus(self.estimate());
            *self = Self::new(exponent);
        }
        true
    }

    /// Adds the terms, unless a sum would leave the anchor's exponent on the way.
    #[inline(always)]
    fn try_add<const PRODUCTS: bool>(&mut self, x: &[f64], y: &[f64]) -> bool {
        let (mut sums, mut rests) = (self.sums, self.rests);
        let (anchor, mut changed) = (Self::anchor(self.exponent), [0; WIDTH / 4]);
        let mut add = |x: &[f64; WIDTH], y: &[f64; WIDTH]| {
            for i in 0..WIDTH {
                let sum = if PRODUCTS { x[i].mul_add(y[i], sums[i]) } else { x[i] + sums[i] };
                let taken = sum - sums[i];
                rests[i] += if PRODUCTS { x[i].mul_add(y[i], -taken) } else { x[i] - taken };
                sums[i] = sum;
                changed[i % 4] |= sum.to_bits() ^ anchor;
            }
        };
        let ((x_rows, x_tail), (y_rows, y_tail)) = (x.as_chunks(), y.as_chunks());
        for (x, y) in x_rows.iter().zip(y_rows) {
            add(x, y);
        }
        if !x_tail.is_empty() {
            add(&padded(x_tail), &padded(y_tail));
        }
        let stayed = changed.iter().fold(0, |all, bits| all | bits) >> 52 == 0;
        if stayed {
            (self.sums, self.rests, self.depth) =
                (sums, rests, self.depth + x.len().div_ceil(WIDTH));
        }
        stayed
    }

    #[inline(always)]
    fn estimate(&self) -> Estimate {
        if self.depth == 0 {
            return Estimate::default();
        }
        // The sums count whole units of the anchor's last place, which 55 bits hold.
        let (anchor, unit) =
            (Self::anchor(self.exponent), f64::from_bits((self.exponent - 52) << 52));
        let units: i64 =
            self.sums.iter().map(|sum| sum.to_bits().wrapping_sub(anchor) as i64).sum();
        let rests: [f64; 4] = std::array::from_fn(|i| {
            (self.rests[i] + self.rests[i + 4]) + (self.rests[i + 8] + self.rests[i + 12])
        });
        let low = (rests[0] + rests[2]) + (rests[1] + rests[3]) + (units & 7) as f64 * unit;
        // Each rest is at most half a unit, and has been rounded at most this many times.
        let (terms, roundings) = (self.depth * WIDTH, self.depth + 6);
        let bound = (terms * roundings) as f64 * (SLIP * unit);
        Estimate { high: (units & !7) as f64 * unit, low, bound }
    }
}

#[inline(always)]
fn padded(tail: &[f64]) -> [f64; WIDTH] {
    let mut row = [0.0; WIDTH];
    for (i, value) in row.iter_mut().enumerate() {
        *value = tail.get(i).copied().unwrap_or(0.0);
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reduce::{ExactSum, Rounding};

    #[test]
    fn the_bound_holds_and_is_tight_enough_to_use() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut undecided = 0;
        for case in 0..3000 {
            let (spread, middle) = (1 << random.u32(..9), random.i32(-520..500));
            let mut value = |_| {
                (random.f64() - 0.5) * 2_f64.powi(middle - random.i32(..spread).rem_euclid(spread))
            };
            let len = 1 + case * case % 5000 / (1 + case % 7 * 40);
            let x: Vec<f64> = (0..len).map(&mut value).collect();
            let y: Vec<f64> = (0..len).map(&mut value).collect();
            let (products, row) = (case % 3 != 0, random.usize(1..=len));
            let runs = x.chunks(row).zip(y.chunks(row)).map(|(x, y)| (x, products.then_some(y)));
            let (estimate, mut exact) = (of(runs), ExactSum::default());
            (0..len).for_each(|i| exact.add_product(x[i], if products { y[i] } else { 1.0 }));
            match estimate.rounded() {
                Some(sum) => assert_eq!(sum, exact.round(Rounding::Nearest), "case {case}"),
                None => undecided += usize::from(middle > -300 && len > 100 && products),
            }
            exact.add(-estimate.high);
            exact.add(-estimate.low);
            assert!(exact.round(Rounding::Odd).abs() <= estimate.bound, "case {case}");
        }
        assert!(undecided == 0 || of([].into_iter()).bound > 0.0, "{undecided} were undecided");
    }

    #[test]
    fn what_is_huge_or_not_finite_or_a_tie_is_left_undecided() {
        for terms in [[f64::MAX, 1.0], [f64::NAN, 1.0], [1.0, f64::INFINITY], [1.0, SLIP / 2.0]] {
            assert!(of([(&terms[..], None)].into_iter()).rounded().is_none(), "{terms:?}");
        }
    }
}
