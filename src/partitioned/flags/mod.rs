//! The lock-free protocols between a channel's threads. They know no data, no MPI and no clock, so
//! that loom can check them, together with a board's `Signals`.

mod backlog;
mod gate;
#[cfg(all(loom, test))]
mod loom_tests;
mod marks;
mod takes;

pub use backlog::Backlog;
pub use gate::Gate;
pub use marks::Marks;
pub use takes::Takes;

use crate::error::{Result, bail};

/// `count` words, or an error if there is no memory for them.
fn words<T>(count: usize, make: impl FnMut() -> T) -> Result<Box<[T]>> {
    let mut words = Vec::new();
    if words.try_reserve_exact(count).is_err() {
        bail!(Limit, "there is no memory to keep track of so many partitions");
    }
    words.resize_with(count, make);
    Ok(words.into())
}
