//! The relay's channels of one direction, by number, and which of them need polling.

use std::collections::VecDeque;

use crate::error::Result;

struct RosterEntry<T> {
    value: Option<T>,
    is_busy: bool,
}

pub struct Roster<T> {
    places: Vec<RosterEntry<T>>,
    vacant: Vec<u32>,
    busy: VecDeque<u32>,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self { places: Vec::new(), vacant: Vec::new(), busy: VecDeque::new() }
    }
}

impl<T> Roster<T> {
    /// A number that is not in use, for `fill`. Nothing else here allocates.
    pub fn vacancy(&mut self) -> Result<u32> {
        if let Some(&number) = self.vacant.last() {
            return Ok(number);
        }
        let number = self.places.len();
        self.places.try_reserve(1)?;
        self.vacant.try_reserve(number + 1)?;
        self.busy.try_reserve(number + 1 - self.busy.len())?;
        self.places.push(RosterEntry { value: None, is_busy: false });
        self.vacant.push(number as u32);
        Ok(number as u32)
    }

    /// Takes the number that `vacancy` has just given.
    pub fn fill(&mut self, number: u32, value: T) {
        assert_eq!(self.vacant.pop(), Some(number));
        self.places[number as usize].value = Some(value);
    }

    pub fn remove(&mut self, number: u32) {
        if self.places[number as usize].value.take().is_some() {
            self.vacant.push(number);
        }
    }

    #[inline(always)]
    pub fn get(&mut self, number: u32) -> Option<&mut T> {
        self.places.get_mut(number as usize)?.value.as_mut()
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.places.into_iter().filter_map(|place| place.value)
    }

    /// Every number that may be in use.
    pub fn numbers(&self) -> std::ops::Range<u32> {
        0..self.places.len() as u32
    }

    #[inline(always)]
    pub fn busy_count(&self) -> usize {
        self.busy.len()
    }

    /// Has `next_busy` give `number` once, in its turn.
    #[inline(always)]
    pub fn mark_busy(&mut self, number: u32) {
        if !std::mem::replace(&mut self.places[number as usize].is_busy, true) {
            self.busy.push_back(number);
        }
    }

    pub fn next_busy(&mut self) -> Option<u32> {
        let number = self.busy.pop_front()?;
        self.places[number as usize].is_busy = false;
        Some(number)
    }
}
