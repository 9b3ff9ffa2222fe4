//! Notices a thread that spins on a channel, outside any wait of the library's.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use crate::ids::Rank;
use crate::partitioned::staging::lock;

/// One miss in this many reads the clock. It is prime, so that a thread that goes round several
/// channels reads it for each in turn.
const SAMPLE: u32 = 17;
/// From here on the peer may be waiting for this core, or for the host's own MPI traffic.
const LASTING: Duration = Duration::from_micros(30);

/// When a round was first seen to keep a thread waiting, in nanoseconds, or 0.
#[derive(Default)]
pub struct Watch(AtomicU64);

impl Watch {
    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }

    /// Notes a poll that found nothing. Now and then, in a wait that lasts, says for how long.
    pub fn miss(&self) -> Option<Duration> {
        thread_local!(static MISSES: Cell<u32> = const { Cell::new(0) });
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        if MISSES.with(|misses| misses.replace((misses.get() + 1) % SAMPLE)) != 0 {
            return None;
        }
        let (now, since) = (EPOCH.elapsed().as_nanos() as u64 + 1, self.0.load(Relaxed));
        if since == 0 {
            self.0.store(now, Relaxed);
            return None;
        }
        Some(Duration::from_nanos(now.saturating_sub(since))).filter(|&waited| waited >= LASTING)
    }
}

/// Reports each peer once a period, however many threads and channels wait for it.
pub struct Stalls {
    rank: Rank,
    period: Option<Duration>,
    reported: Mutex<HashMap<Rank, Instant>>,
}

impl Stalls {
    pub fn new(rank: Rank, period: Option<Duration>) -> Self {
        Self { rank, period, reported: Mutex::default() }
    }

    /// `describe` gives the rank waited for, and the call.
    pub fn note(&self, waited: Duration, describe: impl FnOnce() -> (Rank, String)) {
        let Some(period) = self.period.filter(|&period| waited >= period) else { return };
        let ((peer, call), mut reported) = (describe(), lock(&self.reported));
        if reported.get(&peer).is_none_or(|last| last.elapsed() >= period) {
            reported.insert(peer, Instant::now());
            let (rank, seconds) = (self.rank, (waited.as_secs_f64() * 10.0).round() / 10.0);
            let line = format!(
                "postillion: rank {rank} has waited {seconds} s in {call} for rank {peer}\n"
            );
            // In one piece, so that the lines of several ranks do not mix.
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }
}
