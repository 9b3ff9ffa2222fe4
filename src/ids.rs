//! Numbers that must not be mixed up.

use std::fmt;

use crate::error::{Result, bail};

/// A process's place in its context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank(pub u32);

impl Rank {
    /// A rank that the host named, in a context of `size` ranks.
    #[inline(always)]
    pub fn checked(rank: i32, size: usize) -> Result<Self> {
        if rank < 0 || rank as usize >= size {
            bail!(
                Argument,
                "rank {rank} is not in this context, which has ranks 0 to {}",
                size - 1
            );
        }
        Ok(Self(rank as u32))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Those of `expected` that are not `present`.
    pub fn absent(
        expected: impl Iterator<Item = Self>,
        present: impl Iterator<Item = Self>,
    ) -> Vec<Self> {
        let present: std::collections::HashSet<Self> = present.collect();
        expected.filter(|rank| !present.contains(rank)).collect()
    }

    /// Ranks 0 to `size - 1`.
    pub fn all(size: usize) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..size as u32).map(Self)
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Shows ranks for a person: `rank 5`, `ranks 5, 9`, or the first few and a count.
pub struct RankList<'a>(pub &'a [Rank]);

impl fmt::Display for RankList<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        formatter.write_str(if self.0.len() == 1 { "rank" } else { "ranks" })?;
        for (index, rank) in self.0.iter().take(SHOWN).enumerate() {
            write!(formatter, "{} {rank}", if index == 0 { "" } else { "," })?;
        }
        if self.0.len() > SHOWN {
            write!(formatter, " and {} more", self.0.len() - SHOWN)?;
        }
        Ok(())
    }
}

/// How many exchanges a postmaster has begun.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step(pub u64);

/// The index that the host gave a lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LaneId(pub u32);

/// The number under which the host registered a handler or getter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HandlerId(pub u32);
