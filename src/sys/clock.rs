//! Time and the scheduler, behind a trait so that the simulated network can supply its own.

use std::cell::Cell;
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

/// A clock for statistics, which makes no call once it has learnt the rate of the processor's counter.
/// After a switch of processes, reading the system's clock costs several misses in the TLB.
#[derive(Default)]
pub struct TickClock {
    /// The first reading, in nanoseconds and in ticks.
    origin: Cell<Option<(u64, u64)>>,
    /// Nanoseconds in 2³² ticks, or 0.
    rate: Cell<u64>,
}

impl TickClock {
    /// Nanoseconds since some fixed moment.
    #[inline(always)]
    pub fn read(&self, clock: &dyn Clock) -> u64 {
        match (self.origin.get(), self.rate.get()) {
            (Some((time, ticks)), rate @ 1..) => {
                let since = super::cpu::ticks().saturating_sub(ticks);
                time.wrapping_add(((u128::from(since) * u128::from(rate)) >> 32) as u64)
            }
            _ => self.learn(clock),
        }
    }

    #[cold]
    fn learn(&self, clock: &dyn Clock) -> u64 {
        const LONG_ENOUGH: u64 = 20_000_000;
        let (before, now, ticks) =
            (super::cpu::ticks(), clock.now().as_nanos() as u64, super::cpu::ticks());
        // A simulated clock has no rate, and a reading that was interrupted says nothing of it.
        if !cfg!(test) && ticks.wrapping_sub(before) < 20_000 {
            let origin = self.origin.get().unwrap_or((now, ticks));
            self.origin.set(Some(origin));
            if now - origin.0 >= LONG_ENOUGH && ticks > origin.1 {
                self.rate.set(
                    ((u128::from(now - origin.0) << 32) / u128::from(ticks - origin.1)) as u64,
                );
            }
        }
        now
    }
}

/// Nanoseconds, above 0, on a clock that never jumps and that all processes of this host share.
pub fn host_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is ours to write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64 + 1
}
