//! Whether a board is filled through the cache or past it.
//!
//! Where the two ranks' cores share a cache, ordinary stores are the quicker. Where they do not, each
//! line must be taken from the receiver and later fetched back, and the way through memory can be
//! twice as quick. No topology tells which holds in a virtual machine, or when memory is busy. So a
//! sender times both now and then, on rounds that it has to fill anyway.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::sys::{clock, uncached};

/// Rounds from one trial to the next.
const PERIOD: u64 = 128;
/// The first round of a trial, which comes after both slots have been touched. It times two rounds in
/// the usual way and two in the other, and takes the better of each pair.
const TRIAL: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    Cached,
    Uncached,
}

/// One thread starts each round, before any thread fills it.
#[derive(Default)]
pub struct StoreTrial {
    is_uncached: AtomicBool,
    is_timed: AtomicBool,
    /// The nanoseconds of this round's fills.
    spent: AtomicU64,
    /// Those of the trial's rounds.
    times: [AtomicU64; 4],
}

impl StoreTrial {
    #[inline]
    pub fn start(&self, round: u64) {
        let turn = (round % PERIOD).wrapping_sub(TRIAL) as usize;
        if turn <= self.times.len() {
            self.take_turn(turn);
        }
    }

    #[cold]
    fn take_turn(&self, turn: usize) {
        let spent = self.spent.swap(0, Relaxed);
        turn.checked_sub(1).inspect(|&last| self.times[last].store(spent, Relaxed));
        self.is_timed.store(turn < self.times.len(), Relaxed);
        let is_uncached = self.is_uncached.load(Relaxed);
        if turn == 2 {
            self.is_uncached.store(!is_uncached, Relaxed);
        } else if turn == 4 {
            let [a, b, c, d] = self.times.each_ref().map(|time| time.load(Relaxed));
            let (usual, other) = (a.min(b), c.min(d));
            let (cached, uncached) = if is_uncached { (usual, other) } else { (other, usual) };
            // The receiver's share is not timed, and grows if a cache that it shares is left out.
            // Where none is shared, the sender's time falls by more than this margin.
            self.is_uncached.store(7 * uncached < 5 * cached, Relaxed);
        }
    }

    #[inline(always)]
    pub fn stores(&self) -> Stores {
        if self.is_uncached.load(Relaxed) { Stores::Uncached } else { Stores::Cached }
    }

    /// Runs `fill` with this round's kind of stores. What it wrote may then be released.
    #[inline(always)]
    pub fn fill(&self, fill: impl FnOnce(Stores)) {
        let (stores, start) = (self.stores(), self.is_timed.load(Relaxed).then(clock::host_time));
        fill(stores);
        if stores == Stores::Uncached {
            uncached::fence();
        }
        if let Some(start) = start {
            // Ordinary stores count until they have landed.
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            self.spent.fetch_add(clock::host_time() - start, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quicker_stores_are_taken_up_and_the_others_seldom_tried() {
        let (trial, mut rounds) = (StoreTrial::default(), 1..);
        for quicker in [Stores::Uncached, Stores::Uncached, Stores::Cached, Stores::Cached] {
            let mut slow = 0;
            for round in rounds.by_ref().take(PERIOD as usize) {
                trial.start(round);
                let is_slow = trial.stores() != quicker;
                slow += u64::from(is_slow);
                // One round in each trial is held up.
                let time =
                    if round % PERIOD == TRIAL + 2 { 9000 } else { 100 << u8::from(is_slow) };
                trial.spent.store(time, Relaxed);
            }
            assert_eq!(trial.stores(), quicker);
            assert!((2..=TRIAL + 1).contains(&slow));
        }
    }
}
