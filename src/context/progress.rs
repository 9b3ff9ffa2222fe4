//! Hands frames to the parts, and lets them advance and serve.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::{Context, control};
use crate::error::{Error, Result, bail};
use crate::ids::Rank;
use crate::sys::cpu::prefetch;
use crate::transport::{Next, Port, View};

/// A round takes at most this many bursts of this many frames, so that a flood cannot keep a wait
/// from seeing that it is over.
const BURSTS: usize = 16;
const BURST: usize = 64;
/// The rounds between calls to MPI when nobody is awaited there. They keep the host's own transfers
/// moving, and find a frame that took a detour.
const RARELY: u32 = 256;
/// The rounds between looks at the clock, and the time between trims when no collective causes one.
const TRIM_ROUNDS: u32 = 16 * RARELY;
const TRIM_TIME: Duration = Duration::from_millis(100);

/// Which requests may start now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serving {
    None,
    /// A handler waits in a get: gets, and the sets that a get is queued behind.
    ForGets,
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

    /// Lets go of memory that a burst left.
    fn trim(&self) {}

    /// The context is closing. MPI still works during this call, and not afterwards.
    fn close(&self) {}
}

/// A part, and its port if it takes frames.
type Attached = (Option<Port>, Weak<dyn Part>);

#[derive(Default)]
pub(super) struct State {
    parts: RefCell<Vec<Attached>>,
    last_port: Cell<u16>,
    requests: Cell<usize>,
    served: Cell<usize>,
    rounds: Cell<u32>,
    trimmed: Cell<Duration>,
    pub last_source: Cell<Rank>,
    /// For how many more idle rounds to yield at once, as another process seems to want the core.
    pub courtesy: Cell<u32>,
}

impl Context {
    /// Drives `part` for as long as it lives.
    pub fn attach(&self, part: Weak<dyn Part>) {
        self.attach_at(None, part);
    }

    /// A port that no live part has. Ranks that ask in the same order get the same ones.
    pub fn next_port(&self) -> Result<Port> {
        let parts = self.progress.parts.borrow();
        let taken =
            |port| parts.iter().any(|(at, part)| *at == Some(port) && part.strong_count() > 0);
        for _ in 0..=u16::MAX {
            // Counting on keeps a frame for a part that is gone from reaching its successor.
            self.progress.last_port.update(|port| port.wrapping_add(1));
            let port = Port(self.progress.last_port.get());
            if port != control::PORT && !taken(port) {
                return Ok(port);
            }
        }
        bail!(Limit, "a context can have {} postmasters at once; destroy one", u16::MAX)
    }

    /// Drives `part`, and gives it the frames for `port`.
    pub fn attach_at(&self, port: Option<Port>, part: Weak<dyn Part>) {
        let mut parts = self.progress.parts.borrow_mut();
        parts.retain(|(_, part)| part.strong_count() > 0);
        parts.push((port, part));
    }

    /// Notes that a part has more or fewer requests waiting to be served.
    #[inline(always)]
    pub fn count_requests(&self, change: isize) {
        self.progress.requests.update(|count| count.wrapping_add_signed(change));
    }

    /// Makes progress and serves what has arrived, without waiting. Counts the requests served.
    pub fn poll(&self) -> Result<usize> {
        self.check_open()?;
        self.check_outside_handlers()?;
        let State { served, requests, .. } = &self.progress;
        served.set(0);
        // Both loops are bounded, since peers and handlers can add work as fast as it is done.
        for _ in 0..256 {
            let moved = self.advance_on(self.topology.has_far_ranks(), Serving::All)?;
            self.serve(Serving::All)?;
            if !moved {
                break;
            }
        }
        let backlog = served.get() + requests.get();
        while served.get() < backlog && self.serve(Serving::All)? {}
        Ok(served.get())
    }

    /// One round of progress on everything. It runs no handler, and says whether anything happened.
    #[inline]
    pub fn advance(&self) -> Result<bool> {
        self.advance_on(self.topology.has_far_ranks(), Serving::None)
    }

    /// One round of progress, which calls MPI only now and then unless `far` ranks are awaited.
    #[inline(always)]
    pub(super) fn advance_on(&self, far: bool, serving: Serving) -> Result<bool> {
        let mut moved = self.take_frames(far, serving)?;
        let mut place = 0;
        while let Some(part) = self.part_from(&mut place) {
            moved |= part.advance()?;
        }
        Ok(moved)
    }

    /// Hands the frames that have arrived to their parts, and says whether there were any.
    #[inline(always)]
    pub(super) fn take_frames(&self, far: bool, serving: Serving) -> Result<bool> {
        self.take_frames_expecting(far, serving, None, &|| Ok(()))
    }

    /// As `take_frames`, but a burst of the `expected` port and kind goes straight to `take`.
    #[inline(always)]
    pub(super) fn take_frames_expecting(
        &self,
        far: bool,
        serving: Serving,
        expected: Option<(Port, u8)>,
        take: &impl Fn() -> Result<()>,
    ) -> Result<bool> {
        self.progress.rounds.update(|rounds| rounds.wrapping_add(1));
        let rare = self.progress.rounds.get().is_multiple_of(RARELY);
        let mut moved = false;
        if far || rare || self.router.borrow().is_busy() {
            moved = self.poll_network()?;
        }
        let next = self.router.borrow_mut().peek();
        match next {
            None => return Ok(moved),
            Some(Next::Small(port, kind)) if expected == Some((port, kind)) => take()?,
            Some(next) => self.hand_over(next, serving)?,
        }
        Ok(true)
    }

    #[inline(never)]
    fn poll_network(&self) -> Result<bool> {
        if self.progress.rounds.get().is_multiple_of(TRIM_ROUNDS) {
            self.trim_when_due();
        }
        self.check_open()?;
        let polled = self.router.borrow_mut().poll();
        polled.map_err(|error| self.note_failure(error))
    }

    #[inline(never)]
    fn hand_over(&self, mut next: Next, serving: Serving) -> Result<()> {
        for burst in 1.. {
            match next {
                Next::Small(port, kind) => match self.part_at(port) {
                    Some(part) => self.note_served(part.accept_burst(kind, serving)?),
                    None => self.route()?,
                },
                Next::Other => self.route()?,
            }
            match (burst < BURSTS).then(|| self.router.borrow_mut().peek()).flatten() {
                Some(more) => next = more,
                None => break,
            }
        }
        // Parts answer some frames at once.
        self.flush()
    }

    /// Shows `accept` the small frames of one port and kind that one rank has sent in a row, where they
    /// lie, for as long as it asks for more. If it cannot take one, it says so with `refuse`. It may
    /// run handlers.
    #[inline(always)]
    pub fn receive_burst(
        &self,
        port: Port,
        kind: u8,
        mut accept: impl FnMut(&View<'_>) -> Result<bool>,
    ) -> Result<()> {
        let memory = self.router.borrow_mut().small_frames();
        for taken in 0..BURST {
            let Some(frame) = self.router.borrow_mut().receive_small(port, kind, &memory) else {
                break;
            };
            if taken >= 2 {
                // The sender is ahead, so these lines are likely written and not still its own.
                prefetch(frame.body.as_ptr().wrapping_add(256));
            }
            self.progress.last_source.set(frame.source);
            if !accept(&frame)? {
                break;
            }
        }
        Ok(())
    }

    /// The rank whose frames `receive_burst` will give.
    #[inline(always)]
    pub fn next_source(&self) -> Rank {
        self.router.borrow().small_source()
    }

    /// Has `frame` come again later, since `error` kept its part from taking it.
    #[inline(always)]
    pub fn refuse(&self, frame: &View<'_>, error: Error) -> Error {
        self.router.borrow_mut().refuse(frame.to_frame());
        error
    }

    #[inline(always)]
    fn part_at(&self, port: Port) -> Option<Rc<dyn Part>> {
        self.progress.parts.borrow().iter().find(|(at, _)| *at == Some(port))?.1.upgrade()
    }

    #[inline(never)]
    fn route(&self) -> Result<()> {
        let Some(frame) = self.router.borrow_mut().receive() else { return Ok(()) };
        self.progress.last_source.set(frame.source);
        match self.part_at(frame.head.port) {
            Some(part) => {
                part.accept(&frame.view()).map_err(|error| self.refuse(&frame.view(), error))?
            }
            None if frame.head.port == control::PORT => self.accept_control(frame),
            None => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn note_served(&self, count: usize) {
        self.progress.served.update(|served| served.wrapping_add(count));
    }

    /// Lets each part serve some of its queued requests, and says whether any did.
    #[inline(always)]
    pub(super) fn serve(&self, serving: Serving) -> Result<bool> {
        if self.progress.requests.get() == 0 || serving == Serving::None {
            return Ok(false);
        }
        let (mut place, mut served) = (0, 0);
        while let Some(part) = self.part_from(&mut place) {
            served += part.serve(serving)?;
        }
        self.note_served(served);
        Ok(served > 0)
    }

    /// The next live part. The list is not borrowed in between, as a handler may change it.
    #[inline(always)]
    fn part_from(&self, place: &mut usize) -> Option<Rc<dyn Part>> {
        let parts = self.progress.parts.borrow();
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

    /// Frees memory that has been idle since before the last trim.
    #[inline(never)]
    pub(super) fn trim(&self) {
        self.each_part(|part| part.trim());
        self.router.borrow_mut().trim();
        self.pool.trim();
    }

    pub(super) fn trim_when_due(&self) {
        let now = self.clock.now();
        // While collectives follow one another they set the pace, however long each takes.
        if now >= self.progress.trimmed.get() + TRIM_TIME && !self.collectives.any_in_progress() {
            self.progress.trimmed.set(now);
            self.trim();
        }
    }
}
