//! The memory of channels on one node.
//!
//! A channel's two ends meet at a [`Board`], which has room for two rounds. The board
//! lies in the sender's shared heap, and the receiver finds it through the [`Node`].

mod board;
mod express;
mod floorplan;
mod geometry;
mod heap;
mod label;
mod node;
mod signals;
mod stores;

pub use board::Board;
pub use express::Express;
pub use geometry::Geometry;
pub use label::ChannelLabel;
pub use node::Node;
pub use signals::{BELL_SPAN, RoundReceipt, Signals, Verdict, are_all, set_all};
pub use stores::Stores;

/// The atomics of the flag protocols, which are loom's when it checks them.
pub mod atomic {
    #[cfg(not(all(loom, test)))]
    pub use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering};

    #[cfg(all(loom, test))]
    pub use loom::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering};
}

/// Locks past a poisoning, since the panic has already been reported as an internal error.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
