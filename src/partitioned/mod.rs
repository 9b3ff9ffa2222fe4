//! Partitioned transfer: many threads fill one buffer, and each part leaves when it is ready.
//!
//! On one node a [`sender`]'s threads copy partitions into [`staging`] memory that both ranks see, and
//! a [`receiver`]'s threads copy them out. Otherwise they travel [`over_mpi`]. The [`desk`] pairs the
//! two. All of that is thread-safe and knows no context; the [`hub`] ties it to one.

mod desk;
mod end;
mod endpoint;
mod engine;
mod flags;
pub mod halo;
mod hub;
mod matching;
#[cfg(all(test, not(loom)))]
mod model;
mod over_mpi;
mod progress;
mod receiver;
mod sender;
mod staging;
mod watch;

pub use end::End;
pub use endpoint::{Endpoint, Key};
pub use hub::{Channel, Hub};
