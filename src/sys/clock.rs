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
