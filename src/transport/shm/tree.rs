//! A barrier among the ranks of a node, which can combine words on the way: a shallow tree of counters.
//!
//! Ranks arrive at their group's counter. The last of a group combines what the others left, and goes
//! on to the next level for all of them; the last at the root publishes the result. So no line is
//! written by more than a group, and nobody needs a rank's help once it has arrived.
//!
//! A counter has a bit for each member that has come, and one for each that left words in its slot.
//! Nothing is kept twice, since nobody arrives again before all have arrived and it has the result.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::word::{AtomicWord, ones};
use crate::sys::cpu::APART;

const LARGEST_GROUP: usize = 16;
const SPACING: usize = APART / 8;

/// One seat's view of a tree. Its memory starts as zeros, and holds a slot for the result, a slot for
/// each seat, and the counters from the lowest level up. A slot's first word counts the others, and
/// the result's also has the last seat and the number of the pass.
pub struct Tree {
    seat: usize,
    seats: usize,
    radix: usize,
    slot_size: usize,
    /// How often this seat has arrived.
    passes: u32,
}

/// The counters that are equally far from the root.
#[derive(Clone, Copy)]
struct Level {
    first_counter: usize,
    /// How many arrive here, and for how many seats each stands.
    members: usize,
    span: usize,
}

impl Tree {
    /// A tree whose slots hold at least `capacity` words, and fewer than 2¹⁶.
    pub fn new(seat: usize, seats: usize, capacity: usize) -> Self {
        let depth = (seats.max(2) - 1).ilog(LARGEST_GROUP) + 1;
        let radix = (2..LARGEST_GROUP).find(|radix| radix.pow(depth) >= seats);
        let slot_size = (1 + capacity).next_multiple_of(SPACING).min(1 << 16);
        Self { seat, seats, radix: radix.unwrap_or(LARGEST_GROUP), slot_size, passes: 0 }
    }

    /// The words of memory that it takes.
    pub fn size(&self) -> usize {
        self.levels().last().map_or(0, |root| root.first_counter) + SPACING
    }

    pub fn capacity(&self) -> usize {
        self.slot_size - 1
    }

    #[inline(always)]
    fn levels(&self) -> impl Iterator<Item = Level> + use<> {
        let (first_counter, radix) = ((1 + self.seats) * self.slot_size, self.radix);
        let lowest = Level { first_counter, members: self.seats, span: 1 };
        std::iter::successors(Some(lowest), move |below| {
            let members = below.members.div_ceil(radix);
            let first_counter = below.first_counter + members * SPACING;
            (members > 1).then_some(Level { first_counter, members, span: below.span * radix })
        })
    }

    #[inline(always)]
    fn everyone(&self, level: Level, group: usize) -> u64 {
        (1 << self.radix.min(level.members - group * self.radix)) - 1
    }

    /// Arrives with `words`. What does not fit a slot, here or further up, goes to `spill` instead.
    /// `scratch` has room for a slot's words.
    #[inline]
    pub fn arrive<E>(
        &mut self,
        memory: &[impl AtomicWord],
        [words, scratch]: [&mut Vec<u64>; 2],
        mut combine: impl FnMut(&mut Vec<u64>, &[u64]),
        mut spill: impl FnMut(&[u64]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.passes = self.passes.wrapping_add(1);
        let mut fit = |words: &mut Vec<u64>| match words.len() > self.capacity() {
            true => spill(words).map(|()| words.clear()),
            false => Ok(()),
        };
        let mut member = self.seat;
        for level in self.levels() {
            fit(words)?;
            let (group, place) = (member / self.radix, member % self.radix);
            // A group uses its first seat's slot, which has been read by then.
            let slot =
                |place| &memory[(1 + (group * self.radix + place) * level.span) * self.slot_size..];
            let mut own = 1 << place;
            if !words.is_empty() {
                write(slot(place), words, 0);
                own |= own << 32;
            }
            let counter = &memory[level.first_counter + group * SPACING];
            // The last to come must see all that the others did before, and hands that on.
            let others = counter.add(own, AcqRel);
            if u64::from((others | own) as u32) != self.everyone(level, group) {
                return Ok(());
            }
            counter.set(0, Relaxed);
            for place in ones(others >> 32) {
                read(slot(place), if words.is_empty() { words } else { scratch });
                if !scratch.is_empty() {
                    combine(words, scratch);
                    scratch.clear();
                }
            }
            member = group;
        }
        fit(words)?;
        write(memory, words, u64::from(self.passes) << 32 | (self.seat as u64) << 16);
        Ok(())
    }

    /// Once all have arrived, the seat that came last. `result` then holds the combined words.
    #[inline(always)]
    pub fn outcome(&self, memory: &[impl AtomicWord], result: &mut Vec<u64>) -> Option<usize> {
        let head = memory[0].get(Acquire);
        ((head >> 32) as u32 == self.passes).then(|| {
            read(memory, result);
            usize::from((head >> 16) as u16)
        })
    }

    /// The seats that have not arrived, as far as a look at moving counters can tell.
    pub fn absent(&self, memory: &[impl AtomicWord]) -> Vec<usize> {
        let mut absent = vec![0];
        for level in self.levels().collect::<Vec<_>>().into_iter().rev() {
            let members_of = |group: usize| {
                let came = memory[level.first_counter + group * SPACING].get(Relaxed);
                ones(self.everyone(level, group) & !came)
                    .map(move |place| group * self.radix + place)
            };
            absent = absent.into_iter().flat_map(members_of).collect();
        }
        let is_over = (memory[0].get(Relaxed) >> 32) as u32 == self.passes;
        absent.retain(|&seat| !is_over && seat != self.seat);
        absent
    }
}

#[inline(always)]
fn write(slot: &[impl AtomicWord], words: &[u64], head: u64) {
    slot[1..].iter().zip(words).for_each(|(word, &value)| word.set(value, Relaxed));
    slot[0].set(head | words.len() as u64, Release);
}

#[inline(always)]
fn read(slot: &[impl AtomicWord], words: &mut Vec<u64>) {
    words.clear();
    words.extend(
        slot[1..=usize::from(slot[0].get(Relaxed) as u16)].iter().map(|word| word.get(Relaxed)),
    );
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use super::*;

    #[cfg(loom)]
    impl Tree {
        pub fn with_pairs(self) -> Self {
            Self { radix: 2, ..self }
        }
    }

    #[test]
    fn in_any_order_of_arrival_all_get_every_word_and_the_absent_are_named() {
        let mut random = fastrand::Rng::with_seed(1);
        for seats in [2, 3, 16, 17, 37, 128, 257] {
            let mut trees: Vec<Tree> = (0..seats).map(|seat| Tree::new(seat, seats, 9)).collect();
            let memory: Vec<AtomicU64> = (0..trees[0].size()).map(|_| 0.into()).collect();
            for share in [0, 1, 5, 60, 100] {
                let (mut order, mut given, mut found) =
                    (Vec::from_iter(0..seats), Vec::<u64>::new(), vec![]);
                random.shuffle(&mut order);
                for (turn, &seat) in order.iter().enumerate() {
                    let mut late = order[turn..].to_vec();
                    late.sort_unstable();
                    if turn > 0 {
                        assert_eq!(trees[order[0]].absent(&memory), late);
                        assert_eq!(trees[order[0]].outcome(&memory, &mut vec![]), None);
                    }
                    let mut words =
                        Vec::from_iter((random.u8(..100) < share).then(|| random.u64(..)));
                    given.extend(&words);
                    let join = |words: &mut Vec<u64>, other: &[u64]| words.extend(other);
                    let spill = |words: &[u64]| {
                        found.extend(words);
                        Ok::<_, ()>(())
                    };
                    trees[seat].arrive(&memory, [&mut words, &mut vec![]], join, spill).unwrap();
                }
                let mut result = Vec::new();
                for tree in &trees {
                    assert_eq!(tree.outcome(&memory, &mut result), order.last().copied());
                }
                found.extend(result);
                given.sort_unstable();
                found.sort_unstable();
                assert_eq!(found, given);
            }
        }
    }
}
