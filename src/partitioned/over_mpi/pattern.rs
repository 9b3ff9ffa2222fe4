//! The messages that a round is expected to have: those of the round before.
//!
//! Each end works the pattern out from what has travelled, so they agree without a word. The
//! receiver posts a receive for each of its runs, and the sender answers each with exactly one
//! message: the run, or an empty one if the round is cut differently.

use std::ops::Range;

use crate::error::Result;

struct Expected {
    bytes: Range<usize>,
    /// Once it has been answered in this round: whether with its bytes.
    came: Option<bool>,
}

pub struct Pattern {
    /// In order, and disjoint.
    runs: Vec<Expected>,
    /// The first runs of this round that were not expected.
    newcomers: Vec<Range<usize>>,
    most: usize,
}

impl Pattern {
    /// An empty one, which will have at most `most` runs and never allocates again.
    pub fn new(most: usize) -> Result<Self> {
        let (mut runs, mut newcomers) = (Vec::new(), Vec::new());
        runs.try_reserve_exact(most)?;
        newcomers.try_reserve_exact(most)?;
        Ok(Self { runs, newcomers, most })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.runs.len()
    }

    #[inline]
    pub fn run(&self, index: usize) -> Range<usize> {
        self.runs[index].bytes.clone()
    }

    /// The indices of the runs that share a byte with `bytes`.
    #[inline]
    pub fn overlapping(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.runs.partition_point(|run| run.bytes.end <= bytes.start);
        let count = self.runs[first..].iter().take_while(|run| run.bytes.start < bytes.end).count();
        first..first + count
    }

    pub fn is_answered(&self, index: usize) -> bool {
        self.runs[index].came.is_some()
    }

    #[inline]
    pub fn answer(&mut self, index: usize, with_bytes: bool) {
        self.runs[index].came = Some(with_bytes);
    }

    pub fn add_newcomer(&mut self, bytes: Range<usize>) {
        if self.newcomers.len() < self.most {
            self.newcomers.push(bytes);
        }
    }

    /// Turns to the next round, once every run has been answered.
    #[inline(always)]
    pub fn turn(&mut self) {
        match (&mut self.runs[..], self.newcomers.is_empty()) {
            ([], true) => {}
            ([Expected { came: came @ Some(true), .. }], true) => *came = None,
            _ => self.renew(),
        }
    }

    fn renew(&mut self) {
        self.runs.retain_mut(|run| run.came.take() == Some(true));
        if !self.newcomers.is_empty() {
            let fitting = self.newcomers.drain(..).take(self.most - self.runs.len());
            self.runs.extend(fitting.map(|bytes| Expected { bytes, came: None }));
            self.runs.sort_unstable_by_key(|run| run.bytes.start);
        }
    }
}
