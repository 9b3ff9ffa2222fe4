//! Notices a thread that spins on a channel, outside any wait of the library's.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::staging::lock;
use crate::context::stall::Patience;
use crate::error::Result;
use crate::ids::Rank;
use crate::settings::Settings;

/// One miss in this many reads the clock. It is prime, so that a thread that goes round several
/// channels reads it for each in turn.
const SAMPLE: u32 = 17;
/// From here on the peer may be waiting for this core, or for the host's own MPI traffic.
const LASTING: Duration = Duration::from_micros(30);
/// A longer pause between two readings is the host's own work, and no waiting.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// How long a round has kept threads asking, and when one last did, in nanoseconds.
#[derive(Default)]
pub struct Watch {
    waited: AtomicU64,
    last_miss: AtomicU64,
}

impl Watch {
    #[inline]
    pub fn reset(&self) {
        self.waited.store(0, Relaxed);
        self.last_miss.store(0, Relaxed);
    }

    /// Notes a poll that found nothing. Now and then, in a wait that lasts, says for how long.
    pub fn miss(&self) -> Option<Duration> {
        thread_local!(static MISSES: Cell<u32> = const { Cell::new(0) });
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        if MISSES.with(|misses| misses.replace((misses.get() + 1) % SAMPLE)) != 0 {
            return None;
        }
        let now = EPOCH.elapsed().as_nanos() as u64 + 1;
        let pause = match self.last_miss.fetch_max(now, Relaxed) {
            0 => 0,
            last => now.saturating_sub(last).min(LONGEST_PAUSE.as_nanos() as u64),
        };
        let waited = Duration::from_nanos(self.waited.fetch_add(pause, Relaxed) + pause);
        (waited >= LASTING).then_some(waited)
    }
}

/// Reports a stall once for each peer, however many threads and channels wait for it.
pub struct Stalls {
    own: Rank,
    fresh: Patience,
    /// Nothing is due before this.
    soonest: Option<Duration>,
    /// When each peer was last found to be stalled.
    peers: Mutex<FxHashMap<Rank, (Instant, Patience)>>,
}

impl Stalls {
    pub fn new(own: Rank, settings: &Settings) -> Self {
        let soonest = settings.stall_report.into_iter().chain(settings.timeout).min();
        Self { own, fresh: Patience::new(settings), soonest, peers: Mutex::default() }
    }

    /// Reports or fails as a wait would after `waited`. `describe` gives the rank waited for, and the call.
    pub fn check(&self, waited: Duration, describe: impl FnOnce() -> (Rank, String)) -> Result<()> {
        let Some(soonest) = self.soonest.filter(|&soonest| waited >= soonest) else {
            return Ok(());
        };
        let ((peer, call), mut peers, now) = (describe(), lock(&self.peers), Instant::now());
        peers.try_reserve(1)?;
        let (last, patience) = peers.entry(peer).or_insert((now, self.fresh));
        if now - std::mem::replace(last, now) >= soonest.max(LONGEST_PAUSE) {
            *patience = self.fresh;
        }
        patience.check(self.own, waited, || format!("in {call} for rank {peer}"))
    }
}
