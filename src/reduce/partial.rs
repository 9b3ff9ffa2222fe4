//! What some ranks' arrays reduce to, element by element, as words. No operation here rounds, so the
//! order in which partial results meet does not matter.
//!
//! After a first word that is not ours comes a *plane* with a word for each element. Sums add a second
//! plane when they need it: how often a signed sum has wrapped around, or the low parts of doubles.
//! What two doubles cannot hold follows as *strays*: an element's index, and an encoded [`ExactSum`].

use super::estimate::two_sum;
use super::{ExactSum, Rounding};
use crate::error::Result;
use crate::sys::arithmetic::with_standard_arithmetic;

/// Elements that are added side by side, in the hope that none strays.
const WIDTH: usize = 8;

/// How two words combine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Least,
    Or,
    WrappingSum,
    /// Of `i64`s, for a type of this many bits.
    SignedSum(u32),
    /// Of doubles.
    ExactSum(Rounding),
}

impl Rule {
    /// Folds `other` into `words`. Both are partial results of `len` elements.
    #[inline(always)]
    pub fn combine(self, words: &mut Vec<u64>, other: &[u64], len: usize) -> Result<()> {
        let pairs = words[1..=len].iter_mut().zip(&other[1..=len]);
        match self {
            Self::Least => pairs.for_each(|(own, &other)| *own = other.min(*own)),
            Self::Or => pairs.for_each(|(own, other)| *own |= other),
            Self::WrappingSum => pairs.for_each(|(own, &other)| *own = own.wrapping_add(other)),
            Self::SignedSum(_) => add_signed(words, &other[1..], len)?,
            Self::ExactSum(_) => with_standard_arithmetic(|| add_exactly(words, &other[1..], len))?,
        }
        Ok(())
    }

    /// The finished result of one element, unless it needs more than registers or does not fit.
    #[inline(always)]
    pub fn fold(self, own: u64, others: &[u64]) -> Option<u64> {
        let mut others = others.iter().copied();
        match self {
            Self::Least => Some(others.fold(own, u64::min)),
            Self::Or => Some(others.fold(own, |all, one| all | one)),
            Self::WrappingSum => Some(others.fold(own, u64::wrapping_add)),
            Self::SignedSum(bits) => {
                let sum = others.try_fold(own as i64, |sum, one| sum.checked_add(one as i64))?;
                fits(sum as u64, bits).then_some(sum as u64)
            }
            Self::ExactSum(rounding) => with_standard_arithmetic(|| {
                let (high, low) = others.try_fold((own, 0), |(high, low), one| {
                    let (high, low, is_exact) = add_one(high, low, one);
                    is_exact.then_some((high, low))
                })?;
                Some(round_one(high, low, rounding))
            }),
        }
    }

    /// Turns the partial result of all ranks into one word for each element, or gives the first
    /// element whose sum does not fit.
    #[inline(always)]
    pub fn finish(self, words: &mut Vec<u64>, len: usize) -> Result<Option<usize>> {
        let mut unfit = None;
        match self {
            Self::SignedSum(bits) => {
                let (sums, wraps) = words[1..].split_at(len);
                unfit = (0..len)
                    .find(|&i| !fits(sums[i], bits) || wraps.get(i).is_some_and(|&n| n != 0));
            }
            Self::ExactSum(rounding) => with_standard_arithmetic(|| round(words, len, rounding))?,
            _ => {}
        }
        words.truncate(1 + len);
        Ok(unfit)
    }
}

#[inline(always)]
fn fits(sum: u64, bits: u32) -> bool {
    matches!(sum as i64 >> (bits - 1), 0 | -1)
}

#[inline(always)]
fn add_second_plane(words: &mut Vec<u64>, len: usize) -> Result<()> {
    if words.len() == 1 + len {
        words.try_reserve(len)?;
        words.resize(1 + 2 * len, 0);
    }
    Ok(())
}

fn add_signed(words: &mut Vec<u64>, other: &[u64], len: usize) -> Result<()> {
    let wraps = |own: u64, other: u64| (own as i64).checked_add(other as i64).is_none();
    let any = words[1..].iter().zip(&other[..len]).fold(false, |any, (&x, &y)| any | wraps(x, y));
    if any || other.len() > len {
        add_second_plane(words, len)?;
        let (sums, counts) = words[1..].split_at_mut(len);
        for (i, count) in counts.iter_mut().enumerate() {
            let now = if wraps(sums[i], other[i]) { (other[i] as i64).signum() } else { 0 };
            *count = count.wrapping_add_signed(now).wrapping_add(*other.get(len + i).unwrap_or(&0));
        }
    }
    let pairs = words[1..].iter_mut().zip(&other[..len]);
    pairs.for_each(|(own, &other)| *own = own.wrapping_add(other));
    Ok(())
}

/// The new high and low parts, and whether they are exact. A NaN on the way makes them not.
#[inline(always)]
fn add_one(high: u64, low: u64, addend: u64) -> (u64, u64, bool) {
    let (high, lost) = two_sum(f64::from_bits(high), f64::from_bits(addend));
    let (low, lost) = two_sum(f64::from_bits(low), lost);
    (high.to_bits(), low.to_bits(), lost == 0.0)
}

#[inline(always)]
fn add_exactly(words: &mut Vec<u64>, other: &[u64], len: usize) -> Result<()> {
    add_second_plane(words, len)?;
    let (planes, strays) = other.split_at(other.len().min(2 * len));
    for plane in planes.chunks(len.max(1)) {
        let mut i = 0;
        while i < len {
            let (highs, lows) = words[1..].split_at_mut(len);
            i += add_rows(&mut highs[i..], &mut lows[i..len], &plane[i..]);
            for _ in 0..WIDTH.min(len - i) {
                match add_one(words[1 + i], words[1 + len + i], plane[i]) {
                    (high, low, true) => (words[1 + i], words[1 + len + i]) = (high, low),
                    _ => add_stray(words, i, plane[i])?,
                }
                i += 1;
            }
        }
    }
    if !strays.is_empty() {
        words.try_reserve(strays.len())?;
        words.extend(strays);
    }
    if words.len() > 1 + len * ExactSum::MOST_WORDS { merge_strays(words, len) } else { Ok(()) }
}

/// Adds whole rows up to the first in which an element strays, and counts their elements.
#[inline(always)]
fn add_rows(highs: &mut [u64], lows: &mut [u64], addends: &[u64]) -> usize {
    let own = highs.as_chunks_mut::<WIDTH>().0.iter_mut().zip(lows.as_chunks_mut::<WIDTH>().0);
    let mut done = 0;
    for ((highs, lows), addends) in own.zip(addends.as_chunks::<WIDTH>().0) {
        let (mut new_highs, mut new_lows, mut all_exact) = (*highs, *lows, true);
        for i in 0..WIDTH {
            let (high, low, exact) = add_one(highs[i], lows[i], addends[i]);
            (new_highs[i], new_lows[i], all_exact) = (high, low, all_exact & exact);
        }
        if !all_exact {
            break;
        }
        (*highs, *lows, done) = (new_highs, new_lows, done + WIDTH);
    }
    done
}

fn push_stray(words: &mut Vec<u64>, index: usize, sum: &mut ExactSum) -> Result<()> {
    words.try_reserve(1 + ExactSum::MOST_WORDS)?;
    words.push(index as u64);
    sum.encode(words);
    Ok(())
}

#[cold]
fn add_stray(words: &mut Vec<u64>, index: usize, bits: u64) -> Result<()> {
    let mut sum = ExactSum::default();
    sum.add(f64::from_bits(bits));
    push_stray(words, index, &mut sum)
}

/// Shows `visit` each element that has strays, with their sum.
fn each_strayed(
    mut strays: &[u64],
    mut visit: impl FnMut(usize, &mut ExactSum) -> Result<()>,
) -> Result<()> {
    let (mut entries, mut sum) = (Vec::new(), ExactSum::default());
    while let [index, rest @ ..] = strays {
        let (encoded, rest) = rest.split_at(ExactSum::encoded_len(rest[0]));
        entries.try_reserve(1)?;
        entries.push((*index as usize, encoded));
        strays = rest;
    }
    entries.sort_unstable_by_key(|&(index, _)| index);
    for group in entries.chunk_by(|one, other| one.0 == other.0) {
        sum.clear();
        for (_, encoded) in group {
            sum.merge(encoded);
        }
        visit(group[0].0, &mut sum)?;
    }
    Ok(())
}

/// Leaves each element one stray at most, so that their number does not grow with the ranks.
#[cold]
fn merge_strays(words: &mut Vec<u64>, len: usize) -> Result<()> {
    let mut merged = Vec::new();
    each_strayed(&words[1 + 2 * len..], |index, sum| push_stray(&mut merged, index, sum))?;
    words.truncate(1 + 2 * len);
    words.try_reserve(merged.len())?;
    words.extend(merged);
    Ok(())
}

#[inline(always)]
fn round(words: &mut Vec<u64>, len: usize, rounding: Rounding) -> Result<()> {
    add_second_plane(words, len)?;
    let (highs, rest) = words[1..].split_at_mut(len);
    let (lows, strays) = rest.split_at_mut(len);
    if !strays.is_empty() {
        each_strayed(strays, |i, sum| {
            [highs[i], lows[i]].into_iter().for_each(|part| sum.add(f64::from_bits(part)));
            (highs[i], lows[i]) = (sum.round(rounding).to_bits(), 0);
            Ok(())
        })?;
    }
    let pairs = highs.iter_mut().zip(&*lows);
    match rounding {
        // Apart, so that the usual loop is one of vectors.
        Rounding::Nearest => {
            pairs.for_each(|(high, &low)| *high = round_one(*high, low, Rounding::Nearest))
        }
        Rounding::Odd => {
            pairs.for_each(|(high, &low)| *high = round_one(*high, low, Rounding::Odd))
        }
    }
    Ok(())
}

#[inline(always)]
fn round_one(high: u64, low: u64, rounding: Rounding) -> u64 {
    let (sum, lost) = two_sum(f64::from_bits(high), f64::from_bits(low));
    match rounding {
        _ if sum.is_nan() => f64::NAN.to_bits(),
        Rounding::Odd if lost.abs() > 0.0 => {
            (sum.to_bits() - u64::from((lost < 0.0) != (sum < 0.0))) | 1
        }
        _ => sum.to_bits(),
    }
}
