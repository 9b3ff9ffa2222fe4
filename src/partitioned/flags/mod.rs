//! The lock-free protocols between a channel's threads. They know no data, no MPI and no clock, so
//! that loom can check them, together with a board's `Signals`.

mod backlog;
mod gate;
#[cfg(all(loom, test))]
mod loom_tests;
mod marks;
mod takes;

pub use backlog::{Backlog, RunChain};
pub use gate::Turnstile;
pub use marks::Marks;
pub use takes::Takes;

use crate::error::{Result, bail};

/// The partitions or pieces that one word claims. The word's other half holds the round.
const WIDTH: usize = 32;

/// The bits of `range`, which is not empty.
#[inline(always)]
fn bits(range: std::ops::Range<usize>) -> u32 {
    (u32::MAX >> (WIDTH - range.len())) << range.start
}

/// `count` words, or an error if there is no memory for them.
fn words<T>(count: usize, make: impl FnMut() -> T) -> Result<Box<[T]>> {
    let mut words = Vec::new();
    if words.try_reserve_exact(count).is_err() {
        bail!(Limit, "there is no memory to keep track of so many partitions");
    }
    words.resize_with(count, make);
    Ok(words.into())
}
