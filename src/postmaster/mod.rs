//! The postmaster: messages that wait for the end of a step, and requests that do not.
//!
//! A step's way: [`lanes`] queue messages and stream items as *parcels*; `step` hands those to an
//! [`exchange`] algorithm; `delivery` sorts what arrived and calls the handlers.

mod counters;
mod delivery;
pub mod exchange;
mod handlers;
pub mod lanes;
mod message;
mod neighborhood;
mod pack;
mod parcel;
mod record;
mod reduction;
mod requests;
mod step;
mod stream;
#[cfg(test)]
mod tests;

pub use counters::Counters;
pub use handlers::Host;
pub use message::{Address, Kind, Message, Recipient};
pub use reduction::{Operand, SLOTS};
pub use requests::{Joined, Reply, Ticket, Values};
pub use stream::{Batch, Stream};

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use crate::context::{Child, Context, Part, Serving};
use crate::error::{Result, bail};
use crate::ids::{HandlerId, Step};
use crate::memory;
use crate::transport::{Head, Port, View};
use handlers::Table;
use lanes::Lanes;

/// Two trims free what a burst has left, and the first may come in the middle of it.
const TRIMS_AWAKE: u8 = 3;

/// The lanes come first, since the C header looks for their table at the postmaster's own address.
#[repr(C)]
pub struct Postmaster<H: Host> {
    lanes: Lanes,
    context: Child,
    port: Port,
    /// The step that a send made now belongs to.
    step: Cell<Step>,
    steps: RefCell<step::Steps>,
    /// The parcels whose handlers are running.
    delivering: RefCell<Vec<parcel::Parcel>>,
    /// The address of the last message that a loop over like ones may take. A change of handlers makes it 0.
    last_alike: Cell<usize>,
    streams: RefCell<stream::Streams>,
    requests: RefCell<requests::Requests>,
    cursor: Cell<requests::Cursor>,
    reply: RefCell<Reply>,
    counts: RefCell<counters::Counts>,
    /// The postmaster's waits and handlers that are on the stack.
    users: Cell<u32>,
    /// How many more of the context's trims it stays awake for. 0 while it is asleep.
    wakeful: Cell<u8>,
    handlers: Table<H::Handler>,
    getters: Table<H::Getter>,
}

impl<H: Host> Postmaster<H> {
    /// Collective. If `ready` is a failure on any rank, it fails on all.
    pub fn create(context: &Rc<Context>, ready: Result<()>) -> Result<Rc<Self>> {
        let made = context.collective("pst_postmaster_create", |collective| {
            let port = context.next_port()?;
            // It listens before the ranks agree, since a peer may use it as soon as they have.
            let made = ready.and_then(|()| Self::new(context, port));
            let outcome = made.as_ref().map(drop).map_err(Clone::clone);
            collective.agree(context, outcome, "", "").and(made)
        })?;
        made.announce_exchange();
        Ok(made)
    }

    fn new(context: &Rc<Context>, port: Port) -> Result<Rc<Self>> {
        // For the tables that have a few words for each rank.
        memory::check_room(256 * context.size())?;
        let lanes = Lanes::new(context)?;
        let postmaster = memory::rc(Self {
            reply: RefCell::new(Reply::new(lanes.rules())),
            lanes,
            context: context.adopt(),
            port,
            step: Cell::default(),
            steps: RefCell::new(step::Steps::new(context, port)?),
            delivering: RefCell::default(),
            last_alike: Cell::default(),
            streams: RefCell::default(),
            requests: RefCell::new(requests::Requests::new(context)?),
            counts: RefCell::new(counters::Counts::new(context.size())),
            cursor: Cell::default(),
            users: Cell::default(),
            wakeful: Cell::default(),
            handlers: Table::default(),
            getters: Table::default(),
        })?;
        context.attach_at(port, Rc::downgrade(&postmaster) as Weak<dyn Part>)?;
        Ok(postmaster)
    }

    /// Fences, after which the postmaster may be dropped. Collective.
    ///
    /// The outer error is a refusal, or a wait that may be resumed. The inner one reports failed
    /// sets, and does not keep the postmaster alive.
    pub fn destroy(&self) -> Result<Result<()>> {
        if self.users.get() > 0 {
            bail!(
                State,
                "a postmaster cannot be destroyed from within one of its own calls or handlers"
            );
        }
        if self.context.frees_locally() {
            return Ok(Ok(()));
        }
        self.context.check_open()?;
        self.steps.borrow().check_idle()?;
        self.meet_in_fence("pst_postmaster_destroy")?;
        if self.context.settings().report {
            self.report()?;
        }
        Ok(self.take_failures(Recipient::All))
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    #[inline(always)]
    pub fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    /// To be called before anything that leaves work for the context to drive.
    #[inline(always)]
    fn wake(&self) {
        if self.wakeful.replace(TRIMS_AWAKE) == 0 {
            self.context.wake_part(self.port);
        }
    }

    /// Runs `work`, during which handlers may run but the postmaster may not be destroyed.
    #[inline(always)]
    fn in_use<T>(&self, work: impl FnOnce() -> T) -> T {
        self.wake();
        self.users.update(|users| users + 1);
        let result = work();
        self.users.update(|users| users - 1);
        result
    }

    pub fn step(&self) -> Step {
        self.step.get()
    }

    /// Checks a rank, `PST_ALL_RANKS` or `PST_OTHER_RANKS` that the host named.
    #[inline(always)]
    pub fn recipient(&self, rank: i32) -> Result<Recipient> {
        Recipient::checked(rank, self.context.size())
    }

    /// Puts a frame where it waits to be delivered or served.
    #[inline(never)]
    fn file(&self, frame: &View<'_>) -> Result<()> {
        if frame.head.kind & !Head::FORWARDED < requests::FIRST_KIND {
            self.steps.borrow_mut().round.accept(&self.context, frame)
        } else {
            self.requests.borrow_mut().accept(&self.context, self.lanes.rules(), frame)
        }
    }

    /// Registers the handler for sends and sets to `id`, or with `None` removes it.
    pub fn on_message(&self, id: HandlerId, handler: Option<H::Handler>) -> Result<()> {
        self.last_alike.set(0);
        self.context.check_open().and_then(|()| self.handlers.set(id, handler))
    }

    pub fn on_get(&self, id: HandlerId, getter: Option<H::Getter>) -> Result<()> {
        self.context.check_open().and_then(|()| self.getters.set(id, getter))
    }

    /// Registers the handler for ids that have none of their own.
    pub fn on_default_message(&self, handler: Option<H::Handler>) -> Result<()> {
        self.last_alike.set(0);
        self.context.check_open().map(|()| self.handlers.set_default(handler))
    }

    pub fn on_default_get(&self, getter: Option<H::Getter>) -> Result<()> {
        self.context.check_open().map(|()| self.getters.set_default(getter))
    }
}

impl<H: Host> Part for Postmaster<H> {
    fn accept(&self, frame: &View<'_>) -> Result<()> {
        self.wake();
        self.file(frame)
    }

    fn accept_burst(&self, kind: u8, serving: Serving) -> Result<usize> {
        self.wake();
        match kind {
            exchange::PARCEL => self.take_parcels().map(|()| 0),
            _ => self.take_requests(kind, serving),
        }
    }

    fn advance(&self) -> Result<bool> {
        self.steps.borrow_mut().advance(&self.context).map(|_| false)
    }

    fn serve(&self, serving: Serving) -> Result<usize> {
        self.serve_requests(serving)
    }

    fn dispatch(&self) -> Result<bool> {
        self.send_all_joined(&mut self.requests.borrow_mut())
    }

    fn trim(&self) {
        self.requests.borrow_mut().trim();
        self.steps.borrow_mut().round.trim();
        if let Ok(mut parcels) = self.delivering.try_borrow_mut() {
            parcels.shrink_to(4 * 2048.max(2 * self.context.size()));
        }
    }

    fn falls_asleep(&self) -> bool {
        let is_idle = self.users.get() == 0
            && self.steps.borrow().is_idle()
            && self.requests.borrow().is_idle();
        self.wakeful.set(if is_idle { self.wakeful.get() - 1 } else { TRIMS_AWAKE });
        self.wakeful.get() == 0
    }

    fn suspend(&self) {
        self.lanes.disarm();
    }

    fn close(&self) {
        if let Err(error) = self.context.check_open() {
            self.lanes.close(error);
            self.lanes.joined_sets.hide();
        }
    }
}

impl<H: Host> Drop for Postmaster<H> {
    fn drop(&mut self) {
        self.context.detach(self.port);
        self.context.count_requests(-(self.requests.get_mut().unserved() as isize));
    }
}
