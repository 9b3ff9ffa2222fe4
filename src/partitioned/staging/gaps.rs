//! The free parts of a segment.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A best-fit allocator that joins neighbours, in logarithmic time.
#[derive(Default)]
pub struct Gaps {
    /// Each gap's end, by its start.
    by_start: BTreeMap<usize, usize>,
    /// Each gap's size and start.
    by_size: BTreeSet<(usize, usize)>,
}

impl Gaps {
    pub fn take(&mut self, size: usize) -> Option<Range<usize>> {
        let &(found, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start..start + found);
        if found > size {
            self.insert(start + size..start + found);
        }
        Some(start..start + size)
    }

    /// Frees `range`, and returns the gap that it is now part of.
    pub fn give(&mut self, mut range: Range<usize>) -> Range<usize> {
        if let Some((&start, &end)) = self.by_start.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.by_start.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    fn insert(&mut self, gap: Range<usize>) {
        self.by_start.insert(gap.start, gap.end);
        self.by_size.insert((gap.len(), gap.start));
    }

    fn remove(&mut self, gap: Range<usize>) {
        self.by_start.remove(&gap.start);
        self.by_size.remove(&(gap.len(), gap.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_all_come_back() {
        let (mut dice, mut gaps) = (fastrand::Rng::with_seed(1), Gaps::default());
        gaps.give(0..1000);
        let mut blocks = Vec::<Range<usize>>::new();
        for _ in 0..20_000 {
            if dice.bool() && !blocks.is_empty() {
                gaps.give(blocks.swap_remove(dice.usize(..blocks.len())));
            } else if let Some(new) = gaps.take(dice.usize(1..60)) {
                assert!(blocks.iter().all(|old| old.end <= new.start || new.end <= old.start));
                blocks.push(new);
            }
        }
        for block in blocks {
            gaps.give(block);
        }
        assert_eq!(gaps.take(1000), Some(0..1000));
    }
}
