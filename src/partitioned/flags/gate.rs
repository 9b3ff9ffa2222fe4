//! Lets one thread at a time do a job, and makes none wait.

use crate::partitioned::staging::atomic::AtomicU8;
use crate::partitioned::staging::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const BUSY: u8 = 1;
const AGAIN: u8 = 2;

#[derive(Default)]
pub struct Turnstile(AtomicU8);

impl Turnstile {
    /// Does `job`, or has the thread that is inside do its own once more.
    pub fn insist(&self, job: impl FnMut()) {
        // Release: that thread must see whatever this one has left for the job.
        if self.0.fetch_or(BUSY | AGAIN, AcqRel) & BUSY == 0 {
            self.0.swap(BUSY, Acquire);
            self.hold(job);
        }
    }

    /// Does `job`, unless another thread is inside. Threads that poll use this, so that they cannot
    /// keep that one from leaving.
    #[inline]
    pub fn offer(&self, job: impl FnMut()) {
        if self.0.load(Relaxed) == 0 && self.0.compare_exchange(0, BUSY, Acquire, Relaxed).is_ok() {
            self.hold(job);
        }
    }

    #[inline]
    fn hold(&self, mut job: impl FnMut()) {
        loop {
            job();
            if self.0.compare_exchange(BUSY, 0, Release, Relaxed).is_ok() {
                return;
            }
            self.0.swap(BUSY, Acquire);
        }
    }
}
