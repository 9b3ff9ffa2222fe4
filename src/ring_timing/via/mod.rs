//! What can carry the message.

mod channels;
mod plain;
mod sets;

use std::rc::Rc;

use crate::context::Context;
use crate::error::{Result, bail};
use crate::ids::Rank;
use crate::partitioned::Hub;
use crate::settings::value::show_size;
use crate::sys::memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Mpi,
    Postmaster,
    Partitioned,
}

/// Whom a rank gets the message from, and whom it passes it to. Both may be the rank itself.
#[derive(Clone, Copy)]
pub struct Passage {
    pub from: Rank,
    pub to: Rank,
}

/// A way to carry messages, set up on every rank.
pub trait Medium {
    /// Local. The ranks at both ends of a link open it in the same order, with buffers of one size.
    fn open(&self, route: Passage, buffer: Vec<u8>) -> Result<Box<dyn Carrier + '_>>;

    /// Collective.
    fn stop(self: Box<Self>) -> Result<()>;
}

/// Passes a buffer along one route.
pub trait Carrier {
    fn buffer(&mut self) -> &mut [u8];

    /// Returns once the buffer may be changed.
    fn send(&mut self) -> Result<()>;

    /// Returns once the next message is in the buffer.
    fn receive(&mut self) -> Result<()>;
}

impl Via {
    /// In the order of the `PST_VIA_` numbers.
    pub const ALL: [Self; 3] = [Self::Mpi, Self::Postmaster, Self::Partitioned];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mpi => "mpi",
            Self::Postmaster => "postmaster",
            Self::Partitioned => "partitioned",
        }
    }

    /// Collective.
    pub(super) fn start<'a>(
        self,
        context: &'a Rc<Context>,
        hub: &'a Hub,
    ) -> Result<Box<dyn Medium + 'a>> {
        Ok(match self {
            Self::Mpi => Box::new(plain::Plain::start(context)?),
            Self::Postmaster => Box::new(sets::BySets::start(context)?),
            Self::Partitioned => Box::new(channels::ByChannels { hub, own: context.rank() }),
        })
    }

    /// Refuses a size before the run, rather than have the kernel end the job in the middle of it.
    pub(super) fn check_room(self, context: &Context, bytes: usize) -> Result<()> {
        let topology = context.topology();
        let host = topology.host_of(context.rank());
        let ranks =
            Rank::all(context.size()).filter(|&rank| topology.host_of(rank) == host).count();
        let copies = if self == Self::Mpi { ranks.max(2) } else { 3 * ranks };
        let free = memory::available().unwrap_or(isize::MAX as usize);
        if bytes > free / copies {
            let (bytes, free) = (show_size(bytes), free >> 20);
            bail!(
                Limit,
                "{copies} copies of {bytes} bytes exceed this host's {free} MiB of free memory"
            );
        }
        // A set may be queued whole while the last one is still on its way.
        let needed = 2 * bytes + 4096;
        match context.settings().max_buffer {
            Some(cap) if self == Self::Postmaster && cap < needed => {
                bail!(Limit, "sets of {bytes} bytes need a max_buffer of {needed}, not {cap}")
            }
            _ => Ok(()),
        }
    }
}
