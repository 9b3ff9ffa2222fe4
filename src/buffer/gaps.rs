//! The free parts of a range of offsets.

use std::ops::Range;

/// A first-fit allocator. Its gaps are in order, and neighbours are always joined.
#[derive(Default)]
pub struct Gaps(Vec<Range<usize>>);

impl Gaps {
    /// The start of `size` bytes that were free.
    pub fn take(&mut self, size: usize) -> Option<usize> {
        let place = self.0.iter().position(|gap| gap.len() >= size)?;
        let start = self.0[place].start;
        self.0[place].start += size;
        if self.0[place].is_empty() {
            self.0.remove(place);
        }
        Some(start)
    }

    /// Frees `range`, and returns the gap that it is now part of. If there is no memory to list it,
    /// it is not used again.
    pub fn give(&mut self, mut range: Range<usize>) -> Range<usize> {
        let mut place = self.0.partition_point(|gap| gap.start < range.start);
        if self.0.get(place).is_some_and(|next| next.start == range.end) {
            range.end = self.0.remove(place).end;
        }
        if place > 0 && self.0[place - 1].end == range.start {
            place -= 1;
            range.start = self.0.remove(place).start;
        }
        if self.0.try_reserve(1).is_ok() {
            self.0.insert(place, range.clone());
        }
        range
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
            let size = dice.usize(1..60);
            if dice.bool() && !blocks.is_empty() {
                gaps.give(blocks.swap_remove(dice.usize(..blocks.len())));
            } else if let Some(start) = gaps.take(size) {
                assert!(blocks.iter().all(|old| old.end <= start || start + size <= old.start));
                blocks.push(start..start + size);
            }
        }
        for block in blocks {
            gaps.give(block);
        }
        assert_eq!(gaps.take(1000), Some(0));
    }
}
