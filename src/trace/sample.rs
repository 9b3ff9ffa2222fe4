//! Keeps a bounded part of an endless series: an even sample, the slowest, and the last.

use crate::error::Result;

/// Neighbours in the series are kept or dropped together, so that a timeline shows some in a row.
const RUN: u64 = 4;

/// Why an item was kept. One that is in the sample counts as that, whatever else it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kept {
    Sample,
    Slowest,
    Last,
}

pub trait Timed: Copy {
    fn duration(&self) -> u64;
}

/// Which numbers are in the sample depends only on how many items there have been, so all ranks
/// keep the same steps without a word to each other.
pub struct Sampler<T> {
    count: u64,
    /// How often the sample has been halved.
    halvings: u32,
    room: usize,
    sample: Vec<(u64, T)>,
    /// From the slowest down.
    slowest: Vec<(u64, T)>,
    last: Vec<(u64, T)>,
}

impl<T: Timed> Sampler<T> {
    /// Keeps every item up to `room`, and from then on at least about half as many, with the
    /// `room / 16` slowest and the `RUN` last.
    pub fn new(room: usize) -> Result<Self> {
        let [mut sample, mut slowest, mut last] = [const { Vec::new() }; 3];
        sample.try_reserve_exact(room + 1)?;
        slowest.try_reserve_exact(Self::slowest_room(room) + 1)?;
        last.try_reserve_exact(RUN as usize)?;
        Ok(Self { count: 0, halvings: 0, room, sample, slowest, last })
    }

    fn slowest_room(room: usize) -> usize {
        (room / 16).max(4)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn clear(&mut self) {
        (self.count, self.halvings) = (0, 0);
        [&mut self.sample, &mut self.slowest, &mut self.last].into_iter().for_each(Vec::clear);
    }

    /// Multiples of the golden ratio lie evenly, and fall in with no period of the host's.
    fn is_sampled(number: u64, halvings: u32) -> bool {
        (number / RUN).wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= halvings
    }

    pub fn add(&mut self, item: T) {
        let entry = (self.count, item);
        self.count += 1;
        if Self::is_sampled(entry.0, self.halvings) {
            self.sample.push(entry);
            while self.sample.len() > self.room {
                self.halvings += 1;
                self.sample.retain(|&(number, _)| Self::is_sampled(number, self.halvings));
            }
        }
        let room = Self::slowest_room(self.room);
        if self.slowest.get(room - 1).is_none_or(|(_, least)| least.duration() < item.duration()) {
            let place = self.slowest.partition_point(|(_, it)| it.duration() >= item.duration());
            self.slowest.insert(place, entry);
            self.slowest.truncate(room);
        }
        match self.last.get_mut((entry.0 % RUN) as usize) {
            Some(oldest) => *oldest = entry,
            None => self.last.push(entry),
        }
    }

    /// Each item that is kept, once, with its number.
    pub fn kept(&self) -> impl Iterator<Item = (u64, Kept, T)> {
        let unsampled = |entry: &&(u64, T)| !Self::is_sampled(entry.0, self.halvings);
        let not_slow = |entry: &&(u64, T)| self.slowest.iter().all(|slow| slow.0 != entry.0);
        let marked = |kept| move |&(number, item): &(u64, T)| (number, kept, item);
        (self.sample.iter().map(marked(Kept::Sample)))
            .chain(self.slowest.iter().filter(unsampled).map(marked(Kept::Slowest)))
            .chain(self.last.iter().filter(unsampled).filter(not_slow).map(marked(Kept::Last)))
    }
}
