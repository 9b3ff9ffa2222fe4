//! Exact sums and dot products of arrays that are spread over the ranks.
//!
//! The ranks first combine [`Estimate`]s, which nearly always settle the rounded results. Only for
//! those that they do not is every term added exactly, in a second meeting.

use super::estimate::{self, Estimate};
use super::{ExactSum, Meeting, Reducer, Rounding};
use crate::context::Context;
use crate::error::Result;
use crate::sys::arithmetic::with_standard_arithmetic;

/// Terms of the result with the number `result`: the products of `x` and `y`, or `x` itself.
#[derive(Clone, Copy)]
pub struct DotRun<'a> {
    pub x: &'a [f64],
    /// As long as `x`.
    pub y: Option<&'a [f64]>,
    pub result: usize,
}

impl Reducer {
    /// Gives `store` each of `count` results, with its number, once all are known. Collective. If
    /// `runs` is a failure on any rank, it fails on all. Every run's result is below `count`.
    #[inline(always)]
    pub fn dots<'a>(
        &self,
        context: &Context,
        call: &'static str,
        runs: Result<impl Iterator<Item = DotRun<'a>> + Clone>,
        count: usize,
        mut store: impl FnMut(usize, f64),
    ) -> Result<()> {
        self.meet(context, call, |mut meeting| {
            let ready = runs.and_then(|runs| {
                let words = meeting.prepare(count.saturating_mul(Estimate::WORDS))?;
                words.resize(1 + count * Estimate::WORDS, 0);
                with_standard_arithmetic(|| estimate_each(runs.clone(), &mut words[1..]));
                Ok(runs)
            });
            let terms = || format!("{count} results");
            let runs = meeting.open(ready, count as u64, terms, |words, other| {
                let pairs = words[1..].chunks_exact_mut(Estimate::WORDS).zip(each(other));
                with_standard_arithmetic(|| pairs.for_each(|(words, other)| other.add_to(words)));
                Ok(())
            })?;
            // All ranks have the same estimates, bit for bit, and so take the same way.
            let words = meeting.words();
            if with_standard_arithmetic(|| decide(words, count)) {
                words[1..=count].iter().enumerate().for_each(|(i, &w)| store(i, f64::from_bits(w)));
                return Ok(());
            }
            sum_exactly(meeting, &mut runs.clone(), count, &mut store)
        })
    }
}

fn each(words: &[u64]) -> impl Iterator<Item = Estimate> {
    words[1..].chunks_exact(Estimate::WORDS).map(Estimate::read)
}

#[inline(always)]
fn estimate_each<'a>(runs: impl Iterator<Item = DotRun<'a>>, words: &mut [u64]) {
    let mut runs = runs.peekable();
    while let Some(&DotRun { result, .. }) = runs.peek() {
        let alike = std::iter::from_fn(|| runs.next_if(|run| run.result == result));
        estimate::of(alike.map(|run| (run.x, run.y)))
            .add_to(&mut words[Estimate::WORDS * result..]);
    }
}

/// Stands for a result that its estimate does not tell. It is a NaN, which no estimate gives.
const UNDECIDED: u64 = u64::MAX;

/// Replaces the estimates with one word for each result, and says whether all are decided.
#[inline(always)]
fn decide(words: &mut Vec<u64>, count: usize) -> bool {
    for i in 0..count {
        let rounded = Estimate::read(&words[1 + Estimate::WORDS * i..]).rounded();
        words[1 + i] = rounded.map_or(UNDECIDED, f64::to_bits);
    }
    words.truncate(1 + count);
    !words[1..].contains(&UNDECIDED)
}

#[cold]
fn sum_exactly<'a>(
    mut meeting: Meeting<'_>,
    runs: &mut dyn Iterator<Item = DotRun<'a>>,
    count: usize,
    store: &mut dyn FnMut(usize, f64),
) -> Result<()> {
    let (mut results, mut sums) = (std::mem::take(meeting.words()), Vec::new());
    let undecided = results[1..].iter().filter(|&&result| result == UNDECIDED).count();
    let (mut places, mut merged) = (Vec::new(), Vec::new());
    let ready = (|| {
        sums.try_reserve(undecided)?;
        places.try_reserve(undecided)?;
        merged.try_reserve(1 + undecided * ExactSum::MOST_WORDS)?;
        let words = meeting.prepare(undecided * ExactSum::MOST_WORDS)?;
        sums.resize(undecided, ExactSum::default());
        places.extend((0..count).filter(|&i| results[1 + i] == UNDECIDED));
        for DotRun { x, y, result } in runs {
            let Ok(place) = places.binary_search(&result) else { continue };
            let sum = &mut sums[place];
            match y {
                Some(y) => x.iter().zip(y).for_each(|(&x, &y)| sum.add_product(x, y)),
                None => x.iter().for_each(|&x| sum.add(x)),
            }
        }
        sums.iter_mut().for_each(|sum| sum.encode(words));
        Ok(())
    })();
    let mut sum = ExactSum::default();
    meeting.open(ready, 0, String::new, |words, other| {
        let (mut own, mut other) = (&words[1..], &other[1..]);
        merged.clear();
        merged.push(words[0]);
        while !own.is_empty() {
            sum.clear();
            (own, other) = (sum.merge(own), sum.merge(other));
            sum.encode(&mut merged);
        }
        words.clear();
        words.try_reserve(merged.len())?;
        words.extend(&merged);
        Ok(())
    })?;
    let mut rest = &meeting.words()[1..];
    for place in places {
        sum.clear();
        rest = sum.merge(rest);
        results[1 + place] = sum.round(Rounding::Nearest).to_bits();
    }
    results[1..].iter().enumerate().for_each(|(i, &bits)| store(i, f64::from_bits(bits)));
    Ok(())
}
