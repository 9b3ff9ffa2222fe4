//! Time and the scheduler, behind a trait so that the simulated network can supply its own.

use std::time::{Duration, Instant};

pub trait Clock {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// Lets another process have the core.
    fn yield_now(&self);

    fn sleep(&self, time: Duration);
}

pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn yield_now(&self) {
        std::thread::yield_now();
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

/// Nanoseconds, above 0, on a clock that never jumps and that all processes of this host share.
pub fn host_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is ours to write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64 + 1
}
