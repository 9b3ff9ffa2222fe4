//! A sum of products to about 100 bits, with a proven bound on its error, at the speed of a plain one.
//!
//! If all values within the bound round to the same double, that double is the exact sum, rounded
//! once. It takes a cancellation of some thirty bits, or a tie, for them not to.
//!
//! Each of several running sums starts at an *anchor*, far above the terms. Adding a product to it
//! with a fused multiply-add rounds the product to the anchor's last place. While the sum keeps the
//! anchor's exponent, the part that went in is known exactly, and a second multiply-add gives the part
//! that did not, which is summed plainly. All here needs the standard floating-point mode.

use crate::sys::quad::{Processor, Quad};

/// Running sums side by side: four vectors, which hides the latency of an addition.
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
    // Without a vector unit, summing exactly is quicker than emulating the multiply-add.
    Processor::run(
        #[inline(always)]
        |processor| sum_runs(processor, runs),
    )
    .unwrap_or(Estimate::UNKNOWN)
}

#[inline(always)]
fn sum_runs<'a>(
    processor: Processor,
    runs: impl Iterator<Item = (&'a [f64], Option<&'a [f64]>)>,
) -> Estimate {
    let (mut total, mut sums) = (Estimate::default(), Anchored::new(processor, 0));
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
    processor: Processor,
    sums: [Quad; 4],
    /// What rounding has kept out of each.
    rests: [Quad; 4],
    /// The anchor's exponent field, or 0 before the first term.
    exponent: u64,
    /// The most terms in any of the sums.
    depth: usize,
}

impl Anchored {
    #[inline(always)]
    fn new(processor: Processor, exponent: u64) -> Self {
        let sums = [processor.quad([f64::from_bits(Self::anchor(exponent)); 4]); 4];
        Self { processor, sums, rests: [processor.quad([0.0; 4]); 4], exponent, depth: 0 }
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
            *self = Self::new(
                self.processor,
                exponent_for::<PRODUCTS>(x, y, (x.len() / 8) | 1).min(HIGHEST),
            );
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
            *self = Self::new(self.processor, exponent);
        }
        true
    }

    /// Adds the terms, unless a sum would leave the anchor's exponent on the way.
    #[inline(always)]
    fn try_add<const PRODUCTS: bool>(&mut self, x: &[f64], y: &[f64]) -> bool {
        let Self { processor, mut sums, mut rests, exponent, .. } = *self;
        let anchor = processor.quad([f64::from_bits(Self::anchor(exponent)); 4]);
        let mut changed = processor.quad([0.0; 4]);
        let ((x_rows, x_tail), (y_rows, y_tail)) = (x.as_chunks::<WIDTH>(), y.as_chunks::<WIDTH>());
        for (x, y) in x_rows.iter().zip(y_rows) {
            for i in 0..4 {
                let (x, y) =
                    (processor.quad(x.as_chunks().0[i]), processor.quad(y.as_chunks().0[i]));
                add::<PRODUCTS>(x, y, &mut sums[i], &mut rests[i]);
            }
            changed = changed.or(differences(sums, anchor));
        }
        if !x_tail.is_empty() {
            for i in 0..4 {
                let (x, y) = (processor.padded(x_tail, 4 * i), processor.padded(y_tail, 4 * i));
                add::<PRODUCTS>(x, y, &mut sums[i], &mut rests[i]);
            }
            changed = changed.or(differences(sums, anchor));
        }
        let stayed = changed.values().iter().fold(0, |all, bits| all | bits.to_bits()) >> 52 == 0;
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
        let mut units = 0_i64;
        for sums in self.sums {
            for sum in sums.values() {
                units += sum.to_bits().wrapping_sub(anchor) as i64;
            }
        }
        let rests =
            self.rests[0].plus(self.rests[1]).plus(self.rests[2].plus(self.rests[3])).values();
        let low = (rests[0] + rests[2]) + (rests[1] + rests[3]) + (units & 7) as f64 * unit;
        // Each rest is at most half a unit, and has been rounded at most this many times.
        let (terms, roundings) = (self.depth * WIDTH, self.depth + 6);
        let bound = (terms * roundings) as f64 * (SLIP * unit);
        Estimate { high: (units & !7) as f64 * unit, low, bound }
    }
}

#[inline(always)]
fn add<const PRODUCTS: bool>(x: Quad, y: Quad, sum: &mut Quad, rest: &mut Quad) {
    let new = if PRODUCTS { x.times_plus(y, *sum) } else { x.plus(*sum) };
    let taken = new.minus(std::mem::replace(sum, new));
    *rest = rest.plus(if PRODUCTS { x.times_minus(y, taken) } else { x.minus(taken) });
}

/// The bits in which any of the sums differs from the anchor.
#[inline(always)]
fn differences([a, b, c, d]: [Quad; 4], anchor: Quad) -> Quad {
    a.xor(anchor).or(b.xor(anchor)).or(c.xor(anchor).or(d.xor(anchor)))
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
