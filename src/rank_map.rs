//! State for the few ranks that have traffic, at four bytes for each rank that has none.

use crate::error::Result;
use crate::ids::Rank;

/// A map from ranks that keeps removed values for reuse, so steady traffic allocates nothing.
pub struct RankMap<T> {
    /// One more than each rank's place in `entries`, or 0.
    places: Vec<u32>,
    /// The first `len` are in use. The rest are as they were left, which must be as good as new.
    entries: Vec<(Rank, T)>,
    len: usize,
}

impl<T: Default> RankMap<T> {
    pub fn new(size: usize) -> Self {
        Self { places: vec![0; size], entries: Vec::with_capacity(size.min(16)), len: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn get(&self, rank: Rank) -> Option<&T> {
        Some(&self.entries.get((self.places[rank.index()] as usize).wrapping_sub(1))?.1)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, rank: Rank) -> Option<&mut T> {
        Some(&mut self.entries.get_mut((self.places[rank.index()] as usize).wrapping_sub(1))?.1)
    }

    /// As `entry`, unless there is no memory to add one.
    #[inline(always)]
    pub fn try_entry(&mut self, rank: Rank) -> Result<&mut T> {
        if self.len == self.entries.capacity() && self.places[rank.index()] == 0 {
            self.entries.try_reserve(1)?;
        }
        Ok(self.entry(rank))
    }

    /// The value for `rank`, added if there is none.
    #[inline(always)]
    pub fn entry(&mut self, rank: Rank) -> &mut T {
        let place = &mut self.places[rank.index()];
        if *place == 0 {
            match self.entries.get_mut(self.len) {
                Some(spare) => spare.0 = rank,
                None => self.entries.push((rank, T::default())),
            }
            self.len += 1;
            *place = self.len as u32;
        }
        &mut self.entries[*place as usize - 1].1
    }

    /// The entry at `place`, which is below `len`.
    #[inline(always)]
    pub fn at(&mut self, place: usize) -> (Rank, &mut T) {
        let (rank, value) = &mut self.entries[place];
        (*rank, value)
    }

    /// Removes `rank`'s entry, if any. The last one takes its place.
    #[inline(always)]
    pub fn remove(&mut self, rank: Rank) {
        let place = std::mem::take(&mut self.places[rank.index()]) as usize;
        if place == 0 {
            return;
        }
        if place < self.len {
            self.entries.swap(place - 1, self.len - 1);
            self.places[self.entries[place - 1].0.index()] = place as u32;
        }
        self.len -= 1;
    }

    /// Removes some entry, and says whose it was.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<Rank> {
        self.len = self.len.checked_sub(1)?;
        let rank = self.entries[self.len].0;
        self.places[rank.index()] = 0;
        Some(rank)
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        while self.pop().is_some() {}
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, &T)> {
        self.entries[..self.len].iter().map(|(rank, value)| (*rank, value))
    }

    /// The values kept for reuse.
    pub fn spares(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries[self.len..].iter_mut().map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_as_a_map() {
        let mut map = RankMap::<u32>::new(9);
        let mut model = std::collections::BTreeMap::new();
        let mut random = fastrand::Rng::with_seed(1);
        for value in 0..5000 {
            let rank = Rank(random.u32(..9));
            if random.bool() {
                *map.entry(rank) = value;
                model.insert(rank, value);
            } else {
                map.remove(rank);
                model.remove(&rank);
            }
            assert_eq!(map.len(), model.len());
            assert!(Rank::all(9).all(|rank| map.get(rank) == model.get(&rank)));
        }
    }
}
