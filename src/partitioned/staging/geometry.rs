//! How a sender's buffer is cut.

use std::ops::Range;

/// A larger partition has several flags, so that the receiver copies one piece out while the sender
/// copies the next in.
const PIECE: usize = 16 << 10;

/// Partitions, and within them pieces, which are what a flag stands for. Every partition has as
/// many pieces; those past the total are empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    partitions: usize,
    partition_bytes: usize,
    total: usize,
    /// Pieces in a partition.
    split: usize,
}

impl Geometry {
    /// `total` is at most `partitions * partition_bytes`.
    pub fn new(partitions: usize, partition_bytes: usize, total: usize) -> Self {
        Self { partitions, partition_bytes, total, split: partition_bytes.div_ceil(PIECE).max(1) }
    }

    pub fn partitions(&self) -> usize {
        self.partitions
    }

    pub fn partition_bytes(&self) -> usize {
        self.partition_bytes
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn pieces(&self) -> usize {
        self.partitions * self.split
    }

    /// Whether each partition is one piece.
    #[inline(always)]
    pub fn is_fine(&self) -> bool {
        self.split == 1
    }

    pub fn pieces_of(&self, partitions: Range<usize>) -> Range<usize> {
        partitions.start * self.split..partitions.end * self.split
    }

    #[inline(always)]
    pub fn bytes_of(&self, pieces: Range<usize>) -> Range<usize> {
        self.start_of(pieces.start)..self.start_of(pieces.end)
    }

    #[inline(always)]
    fn start_of(&self, piece: usize) -> usize {
        let (partition, within) =
            if self.is_fine() { (piece, 0) } else { (piece / self.split, piece % self.split) };
        (partition * self.partition_bytes + within * PIECE).min(self.total)
    }

    /// `pieces`, in runs that each hold at most `bytes`, or else one piece.
    pub fn runs(&self, pieces: Range<usize>, bytes: usize) -> impl Iterator<Item = Range<usize>> {
        let step = (bytes / self.partition_bytes.clamp(1, PIECE)).max(1);
        pieces.clone().step_by(step).map(move |first| first..pieces.end.min(first + step))
    }

    /// The pieces that hold `partition` of the same total cut as `other`.
    #[inline]
    pub fn pieces_under(&self, other: &Self, partition: usize) -> Range<usize> {
        if self == other {
            return self.pieces_of(partition..partition + 1);
        }
        let bytes = other.bytes_of(other.pieces_of(partition..partition + 1));
        if bytes.is_empty() {
            // With no bytes to go by, it arrives with the same share of the sender's pieces.
            let (pieces, cuts) = (self.pieces(), other.partitions);
            return partition * pieces / cuts..((partition + 1) * pieces).div_ceil(cuts);
        }
        self.piece_at(bytes.start)..self.piece_at(bytes.end - 1) + 1
    }

    fn piece_at(&self, byte: usize) -> usize {
        byte / self.partition_bytes * self.split + byte % self.partition_bytes / PIECE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_under_a_partition_are_the_fewest_that_hold_it() {
        for seed in 0..5_000 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let scale = 1 << dice.u32(0..20);
            let total = dice.usize(1..=scale);
            let [sent, received] = [(); 2].map(|()| {
                let each = total.div_ceil(dice.usize(1..40));
                Geometry::new(total.div_ceil(each), each, total)
            });
            assert_eq!(sent.bytes_of(0..sent.pieces()), 0..total);
            for partition in 0..received.partitions() {
                let wanted = received.bytes_of(received.pieces_of(partition..partition + 1));
                let pieces = sent.pieces_under(&received, partition);
                let first = sent.bytes_of(pieces.start..pieces.start + 1);
                let last = sent.bytes_of(pieces.end - 1..pieces.end);
                assert!(first.contains(&wanted.start), "seed {seed}");
                assert!(last.contains(&(wanted.end - 1)) || sent == received, "seed {seed}");
            }
        }
    }

    #[test]
    fn an_empty_partition_still_waits_for_a_flag() {
        let (three, five) = (Geometry::new(3, 0, 0), Geometry::new(5, 0, 0));
        let under: Vec<_> = (0..5).map(|index| three.pieces_under(&five, index)).collect();
        assert_eq!(under, [0..1, 0..2, 1..2, 1..3, 2..3]);
    }
}
