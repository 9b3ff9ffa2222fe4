//! What a postmaster has done.

mod report;

use std::time::Duration;

use super::lanes::Sent;
use super::{Host, Postmaster};
pub use crate::abi::Counters;
use crate::context::Waited;
use crate::ids::Rank;
use crate::rank_map::RankMap;

pub(super) struct Counts {
    totals: Counters,
    waited_for: RankMap<Duration>,
}

impl Counts {
    pub fn new(size: usize) -> Self {
        Self { totals: Counters::default(), waited_for: RankMap::new(size) }
    }

    #[inline(always)]
    pub fn add_sent(&mut self, sent: Sent) {
        self.totals.messages_sent += sent.messages;
        self.totals.items_sent += sent.items;
        self.totals.bytes_sent += sent.bytes;
    }

    #[inline(always)]
    pub fn add_messages(&mut self, count: usize, bytes: usize) {
        self.totals.messages_received += count as u64;
        self.totals.bytes_received += bytes as u64;
    }

    pub fn add_items(&mut self, count: usize, bytes: usize) {
        self.totals.items_received += count as u64;
        self.totals.bytes_received += bytes as u64;
    }
}

impl<H: Host> Postmaster<H> {
    pub fn counters(&self) -> Counters {
        let (counts, (memory, peak)) = (self.counts.borrow(), self.context.pool().memory());
        let [sets_made, gets_made, requests_served] = self.requests.borrow().counts();
        Counters {
            steps: self.step.get().0,
            sets_made,
            gets_made,
            requests_served,
            memory: memory as u64,
            peak_memory: peak as u64,
            wait_seconds: counts
                .waited_for
                .iter()
                .map(|(_, time)| time)
                .sum::<Duration>()
                .as_secs_f64(),
            ..counts.totals
        }
    }

    /// The time in waits that a frame from `rank` ended.
    pub fn waited_for(&self, rank: Rank) -> Duration {
        self.counts.borrow().waited_for.get(rank).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn note_wait(&self, waited: Option<Waited>) {
        if let Some(Waited { time, rank }) = waited {
            *self.counts.borrow_mut().waited_for.entry(rank) += time;
        }
    }
}
