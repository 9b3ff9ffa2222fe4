//! The parts that a context drives, and the ports by which frames find them.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use super::{Context, control};
use crate::error::{Result, bail};
use crate::transport::{Port, View};

/// Which requests may start now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serving {
    None,
    /// A handler waits in a get: the gets of chains with at least this many links, and what such a get is
    /// queued behind.
    ForGets(u32),
    All,
}

/// Something that the context drives. Handlers may run only as far as a `Serving` allows.
pub trait Part {
    /// Takes a frame for this part's port. After an error the same frame comes again.
    fn accept(&self, _frame: &View<'_>) -> Result<()> {
        Ok(())
    }

    /// Takes the frames of `kind` that `Context::receive_burst` gives, and counts the requests that it served
    /// on the spot.
    fn accept_burst(&self, _kind: u8, _serving: Serving) -> Result<usize> {
        Ok(0)
    }

    /// Moves the part's protocols along without blocking, and says whether anything happened.
    fn advance(&self) -> Result<bool>;

    /// Serves some of the requests announced with `Context::count_requests`, and counts them.
    fn serve(&self, _serving: Serving) -> Result<usize> {
        Ok(0)
    }

    /// Sends what it has announced with `Context::note_joined`, and says whether any was left.
    fn dispatch(&self) -> Result<bool> {
        Ok(false)
    }

    /// Lets go of memory that a burst left.
    fn trim(&self) {}

    /// The context is closing. MPI still works during this call, and not afterwards.
    fn close(&self) {}
}

/// A part, and its port if it takes frames.
type Attached = (Option<Port>, Weak<dyn Part>);

#[derive(Default)]
pub(super) struct Parts {
    attached: RefCell<Vec<Attached>>,
    last_port: Cell<u16>,
}

impl Context {
    /// Drives `part` for as long as it lives.
    pub fn attach(&self, part: Weak<dyn Part>) {
        self.attach_at(None, part);
    }

    /// A port that no live part has. Ranks that ask in the same order get the same ones.
    pub fn next_port(&self) -> Result<Port> {
        let parts = self.parts.attached.borrow();
        let taken =
            |port| parts.iter().any(|(at, part)| *at == Some(port) && part.strong_count() > 0);
        for _ in 0..=u16::MAX {
            // Counting on keeps a frame for a part that is gone from reaching its successor.
            self.parts.last_port.update(|port| port.wrapping_add(1));
            let port = Port(self.parts.last_port.get());
            if port != control::PORT && !taken(port) {
                return Ok(port);
            }
        }
        bail!(Limit, "a context can have {} postmasters at once; destroy one", u16::MAX)
    }

    /// Drives `part`, and gives it the frames for `port`.
    pub fn attach_at(&self, port: Option<Port>, part: Weak<dyn Part>) {
        let mut parts = self.parts.attached.borrow_mut();
        parts.retain(|(_, part)| part.strong_count() > 0);
        parts.push((port, part));
    }

    #[inline(always)]
    pub(super) fn part_at(&self, port: Port) -> Option<Rc<dyn Part>> {
        self.parts.attached.borrow().iter().find(|(at, _)| *at == Some(port))?.1.upgrade()
    }

    /// The next live part. The list is not borrowed in between, as a handler may change it.
    #[inline(always)]
    pub(super) fn part_from(&self, place: &mut usize) -> Option<Rc<dyn Part>> {
        let parts = self.parts.attached.borrow();
        loop {
            let part = parts.get(*place)?.1.upgrade();
            *place += 1;
            if part.is_some() {
                return part;
            }
        }
    }

    pub(super) fn each_part(&self, visit: impl Fn(&dyn Part)) {
        let mut place = 0;
        while let Some(part) = self.part_from(&mut place) {
            visit(&*part);
        }
    }
}
