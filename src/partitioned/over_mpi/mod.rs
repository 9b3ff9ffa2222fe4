//! Channels between ranks that share no memory.
//!
//! A run of ready partitions leaves as one MPI message, in one of three ways:
//!
//! - A short run is copied into a [packet](record), which always finds a receive posted.
//! - A long run that the round before had too is part of the [`pattern`]. The receiver's start posts a
//!   receive for it, straight into the host's buffer. The sender sends straight from its own once it
//!   has heard of that start, and otherwise from a copy, so that its wait needs no receiver.
//! - Any other long run is copied, and announced in a packet.
//!
//! No round is acknowledged. The receiver's start gives credit for many at a time, as the [`terms`] say.
//!
//! An end and the [`relay`] share a *line*, whose words any thread may use. Behind the relay one
//! thread at a time works the [`switchboard`].

mod access;
mod arrivals;
mod early;
mod errands;
mod linger;
mod pattern;
mod post;
mod receive_flow;
mod receive_line;
mod record;
mod relay;
mod roster;
mod send_flow;
mod send_line;
mod slots;
mod streams;
mod switchboard;
mod terms;

pub use access::{Access, Caller};
pub use receive_line::ReceiveLine;
pub use relay::{Relay, RelaySetup};
pub use send_line::SendLine;
pub use switchboard::Reception;
