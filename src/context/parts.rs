//! The parts that a context drives, and the ports by which frames find them.
//!
//! A part with a port may fall asleep. It then costs nothing until it calls `wake_part`.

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

    /// Asked after each trim. Says whether it has nothing to advance, serve, dispatch or trim until it
    /// calls `Context::wake_part`.
    fn falls_asleep(&self) -> bool {
        false
    }

    /// `MPI_Finalize` has begun. The part stops its threads, takes back the receives that it can post
    /// again, and makes its calls pass `Context::notice_finalize`. It may still be used.
    fn suspend(&self) {}

    /// The context is closing, perhaps after `MPI_Finalize`.
    fn close(&self) {}
}

#[derive(Default)]
pub(super) struct Parts {
    /// In order.
    ports: RefCell<Vec<(Port, Weak<dyn Part>)>>,
    /// It has room for all.
    awake: RefCell<Vec<Weak<dyn Part>>>,
    last_port: Cell<u16>,
}

impl Parts {
    #[inline(always)]
    fn find(&self, port: Port) -> Result<usize, usize> {
        self.ports.borrow().binary_search_by_key(&port.0, |(port, _)| port.0)
    }
}

impl Context {
    /// Drives `part` for as long as it lives.
    pub fn attach(&self, part: Weak<dyn Part>) {
        self.parts.awake.borrow_mut().push(part);
    }

    /// A port that no live part has. Ranks that ask in the same order get the same ones.
    pub fn next_port(&self) -> Result<Port> {
        for _ in 0..=u16::MAX {
            // Counting on keeps a frame for a part that is gone from reaching its successor.
            self.parts.last_port.update(|port| port.wrapping_add(1));
            let port = Port(self.parts.last_port.get());
            if port != control::PORT && self.parts.find(port).is_err() {
                return Ok(port);
            }
        }
        bail!(Limit, "a context can have {} postmasters at once; destroy one", u16::MAX)
    }

    /// Gives `part`, which is asleep, the frames for `port` until `detach`.
    pub fn attach_at(&self, port: Port, part: Weak<dyn Part>) -> Result<()> {
        let place = self.parts.find(port).unwrap_or_else(|place| place);
        let (mut ports, mut awake) = (self.parts.ports.borrow_mut(), self.parts.awake.borrow_mut());
        ports.try_reserve(1)?;
        awake.try_reserve(ports.len() + 1)?;
        ports.insert(place, (port, part));
        Ok(())
    }

    pub fn detach(&self, port: Port) {
        if let Ok(place) = self.parts.find(port) {
            let (_, part) = self.parts.ports.borrow_mut().remove(place);
            self.parts.awake.borrow_mut().retain(|other| !other.ptr_eq(&part));
        }
    }

    /// Drives the part at `port`, which was asleep.
    #[inline(never)]
    pub fn wake_part(&self, port: Port) {
        if let Ok(place) = self.parts.find(port) {
            self.parts.awake.borrow_mut().push(self.parts.ports.borrow()[place].1.clone());
        }
    }

    #[inline(always)]
    pub(super) fn part_at(&self, port: Port) -> Option<Rc<dyn Part>> {
        self.parts.ports.borrow()[self.parts.find(port).ok()?].1.upgrade()
    }

    /// Trims the parts that are awake, and lets go of those that then fall asleep.
    pub(super) fn trim_parts(&self) {
        let mut place = 0;
        while let Some(part) = self.part_from(&mut place) {
            part.trim();
        }
        let is_awake =
            |part: &Weak<dyn Part>| part.upgrade().is_some_and(|part| !part.falls_asleep());
        self.parts.awake.borrow_mut().retain(is_awake);
    }

    /// The next part that is awake. The list is not borrowed in between, as a handler may change it.
    #[inline(always)]
    pub(super) fn part_from(&self, place: &mut usize) -> Option<Rc<dyn Part>> {
        let parts = self.parts.awake.borrow();
        loop {
            let part = parts.get(*place)?.upgrade();
            *place += 1;
            if part.is_some() {
                return part;
            }
        }
    }

    /// Visits every part, asleep or not, at least once.
    pub(super) fn each_part(&self, visit: impl Fn(&dyn Part)) {
        let ports = self.parts.ports.borrow();
        ports.iter().filter_map(|(_, part)| part.upgrade()).for_each(|part| visit(&*part));
        drop(ports);
        let mut place = 0;
        while let Some(part) = self.part_from(&mut place) {
            visit(&*part);
        }
    }
}
