//! Makes one rank's failure, or a difference between ranks, the same error on all.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::Collective;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, error};
use crate::ids::Rank;

/// What some ranks say: the lowest that failed, then the least and the greatest hash of their terms,
/// each with the lowest rank that has it.
#[derive(Clone, Copy)]
pub struct Ballot(pub [u64; 5]);

impl Ballot {
    pub fn merged(mut self, other: Self) -> Self {
        for range in [0..1, 1..3, 3..5] {
            if other.0[range.clone()] < self.0[range.clone()] {
                self.0[range.clone()].copy_from_slice(&other.0[range]);
            }
        }
        self
    }
}

/// A way to reach all ranks: a context's letters, or MPI itself while there is no context yet.
pub trait Quorum {
    fn own(&self) -> Rank;
    /// All ranks' ballots, merged.
    fn count(&mut self, own: Ballot) -> Result<Ballot>;
    /// The `text` of `root`.
    fn broadcast(&mut self, root: Rank, text: &str) -> Result<String>;
}

/// Fails on every rank if `terms` is a failure on any, or if ranks differ in them. `what` names them.
pub fn agree(all: &mut dyn Quorum, what: &str, terms: Result<&str>) -> Result<()> {
    let own = u64::from(all.own().0);
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(terms.as_deref().unwrap_or(""));
    let failed = if terms.is_err() { own } else { u64::MAX };
    let Ballot([failed, least, one, not_greatest, other]) =
        all.count(Ballot([failed, hash, own, !hash, own]))?;
    if failed != u64::MAX {
        let text = terms.as_ref().err().map(|error| format!("{} {error}", error.kind() as u8));
        let text = all.broadcast(Rank(failed as u32), &text.unwrap_or_default())?;
        terms?;
        let (kind, text) = text.split_once(' ').unwrap_or_default();
        let kind = ErrorKind::from_number(kind.parse().unwrap_or(u64::MAX));
        return Err(Error::new(kind, format!("on rank {failed}: {text}")));
    }
    if least == !not_greatest {
        return Ok(());
    }
    let ([one, other], terms) =
        ([one.min(other), one.max(other)].map(|at| Rank(at as u32)), terms?);
    let (ones, others) = (all.broadcast(one, terms)?, all.broadcast(other, terms)?);
    Err(error!(
        Mismatch,
        "all ranks must agree on {what}, but rank {one} has {ones} and rank {other} has {others}"
    ))
}

struct ByLetters<'a>(&'a Context, &'a Collective);

impl Quorum for ByLetters<'_> {
    fn own(&self) -> Rank {
        self.0.rank
    }

    fn count(&mut self, own: Ballot) -> Result<Ballot> {
        let read = |words: &[u64]| Ballot(std::array::from_fn(|place| words[place]));
        let merge = |words: &mut Vec<u64>, other: &[u64]| {
            let merged = read(words).merged(read(other));
            words.copy_from_slice(&merged.0);
        };
        Ok(read(&self.1.allreduce(self.0, own.0.into(), merge)?))
    }

    fn broadcast(&mut self, root: Rank, text: &str) -> Result<String> {
        /// A text that quotes the host's input can be of any length.
        const MOST_CHARACTERS: usize = 4096;
        let len = if self.own() == root { MOST_CHARACTERS } else { 0 };
        let words = text.chars().take(len).map(u64::from).collect();
        let words = self.1.allreduce(self.0, words, |words, other| words.extend(other))?;
        Ok(words.into_iter().filter_map(|word| char::from_u32(word as u32)).collect())
    }
}

impl Collective {
    /// Fails on every rank if `outcome` is a failure on any, or if ranks differ in `value`, which
    /// `what` names. The error names the ranks.
    pub fn agree(
        &self,
        context: &Context,
        outcome: Result<()>,
        what: &str,
        value: &str,
    ) -> Result<()> {
        agree(&mut ByLetters(context, self), what, outcome.map(|()| value))
    }

    /// As `agree`, for `terms` that are a value or a failure.
    pub fn agree_on(&self, context: &Context, what: &str, terms: Result<String>) -> Result<()> {
        agree(&mut ByLetters(context, self), what, terms.as_deref().map_err(Clone::clone))
    }
}
