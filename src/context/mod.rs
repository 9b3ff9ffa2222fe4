//! A rank's share of a job: its transports, its parts, and the loop that drives them.
//!
//! One thread at a time uses a context. Its parts keep their state in cells and hold no borrow
//! while a handler runs, since a handler may call back in.

mod allreduce;
mod collective;
mod control;
mod frames;
mod node;
mod overlap;
mod parts;
mod progress;
mod scope;
mod setup;
pub mod stall;
mod topology;
mod tracing;
mod voting;
mod wait;

pub use allreduce::Allreduce;
pub use collective::{Collective, Purpose};
pub use node::NodeBarrier;
pub use overlap::Overlap;
pub use parts::{Part, Serving};
pub use scope::{Chain, MAX_DEPTH, Scope};
pub use topology::Topology;
pub use wait::{Wait, Waited};

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use crate::buffer::Pool;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::ids::Rank;
use crate::mpi::{Comm, runtime};
use crate::settings::Settings;
use crate::sys::clock::Clock;
use crate::trace::Tracer;
use crate::transport::{Body, Head, Receipt, Router};

/// Why a context no longer works.
#[derive(Clone)]
enum Closed {
    Finalized,
    Abandoned,
    Failed(Error),
}

pub struct Context {
    rank: Rank,
    settings: Settings,
    topology: Topology,
    moves: Vec<allreduce::Move>,
    router: RefCell<Router>,
    pool: Arc<Pool>,
    clock: Box<dyn Clock>,
    /// Absent in the simulated network.
    comm: RefCell<Option<Rc<Comm>>>,
    transport_account: String,
    parts: parts::Parts,
    progress: progress::Driver,
    watches: RefCell<stall::Watches>,
    overlaps: overlap::Overlaps,
    nesting: scope::Nesting,
    collectives: collective::Ledger,
    control: control::Control,
    tracer: Tracer,
    children: Cell<usize>,
    closed: std::cell::OnceCell<Closed>,
}

/// A part's hold on its context, which cannot be destroyed while one exists.
pub struct Child(Rc<Context>);

impl Deref for Child {
    type Target = Context;

    #[inline(always)]
    fn deref(&self) -> &Context {
        &self.0
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.0.children.update(|count| count - 1);
    }
}

impl Context {
    /// A context over a network that is ready. `create` makes one over MPI.
    pub fn new(
        rank: Rank,
        settings: Settings,
        topology: Topology,
        pool: Arc<Pool>,
        router: Router,
        clock: Box<dyn Clock>,
    ) -> Self {
        Self {
            rank,
            settings,
            moves: allreduce::moves(rank, &topology),
            topology,
            router: RefCell::new(router),
            pool,
            clock,
            comm: RefCell::default(),
            transport_account: String::new(),
            parts: parts::Parts::default(),
            progress: progress::Driver::default(),
            watches: RefCell::default(),
            overlaps: overlap::Overlaps::default(),
            nesting: scope::Nesting::default(),
            collectives: collective::Ledger::default(),
            control: control::Control::default(),
            tracer: Tracer::default(),
            children: Cell::default(),
            closed: Default::default(),
        }
    }

    #[inline(always)]
    pub fn rank(&self) -> Rank {
        self.rank
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.topology.size()
    }

    pub fn now(&self) -> std::time::Duration {
        self.clock.now()
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline(always)]
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    #[inline(always)]
    pub fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    #[inline(always)]
    pub fn tracer(&self) -> &Tracer {
        &self.tracer
    }

    /// The context's own communicator, to duplicate or to run set-up collectives on.
    pub fn comm(&self) -> Result<Rc<Comm>> {
        self.check_open()?;
        self.comm.borrow().clone().ok_or_else(|| error!(State, "this context does not run on MPI"))
    }

    /// How the transports were chosen, as `verbose=5` prints it.
    pub fn transport_account(&self) -> &str {
        &self.transport_account
    }

    /// Whether this rank prints for the job.
    pub fn is_io_rank(&self) -> bool {
        self.rank.index() == self.settings.io_rank
    }

    /// Checks a rank that the host named.
    #[inline(always)]
    pub fn check_rank(&self, rank: i32) -> Result<Rank> {
        Rank::checked(rank, self.size())
    }

    pub fn adopt(self: &Rc<Self>) -> Child {
        self.children.update(|count| count + 1);
        Child(Rc::clone(self))
    }

    /// Queues a frame. It may wait for `flush`. On failure nothing is queued.
    #[inline(always)]
    pub fn send(&self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        self.router.borrow_mut().send(to, head, body)
    }

    /// See [`Router::try_send`]. It also fails once the context is closed.
    #[inline(always)]
    pub fn try_send(&self, to: Rank, head: &Head, body: &[u8]) -> bool {
        self.router.borrow_mut().try_send(to, head, body).is_some()
    }

    #[inline(always)]
    pub fn flush(&self) -> Result<()> {
        let flushed = self.router.borrow_mut().flush();
        flushed.map_err(|error| self.note_failure(error))
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.closed.get().is_none()
    }

    /// Fails after `MPI_Finalize`, an abandon, or an error that left the context unusable.
    #[inline(always)]
    pub fn check_open(&self) -> Result<()> {
        self.enter();
        match self.closed.get() {
            None => Ok(()),
            Some(closed) => Err(closed.error()),
        }
    }

    /// Whether the ranks can no longer meet, so that destroying frees things without them.
    pub fn is_broken(&self) -> bool {
        match self.closed.get() {
            Some(Closed::Finalized) => false,
            Some(_) => true,
            None => self.collectives.is_broken(),
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.closed.get(), Some(Closed::Failed(_)))
    }

    fn finalize(&self) {
        self.close(Closed::Finalized);
    }

    /// Gives the context up without waiting. Peers that would wait for this rank get an error.
    pub fn abandon(&self) {
        self.depart("has abandoned its context");
        self.close(Closed::Abandoned);
    }

    /// After an abandon, even one that follows `MPI_Finalize`, children are freed without a word.
    pub fn frees_locally(&self) -> bool {
        self.is_broken() || self.has_departed()
    }

    /// Ends a context that has no children. Collective. `close_parts` runs once all ranks are here.
    pub fn destroy(&self, close_parts: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.children.get() > 0 {
            let count = self.children.get();
            bail!(
                State,
                "{count} of this context's postmasters, channels and halos still exist; destroy them first"
            );
        }
        if self.is_broken() {
            self.abandon();
            return Ok(());
        }
        self.collective("pst_context_destroy", |all| {
            self.tracer.stop();
            all.barrier(self).and_then(|()| self.finish_trace(all))
        })?;
        close_parts().and_then(|()| self.drain()).map_err(|error| self.fail(error))?;
        self.close(Closed::Abandoned);
        self.comm.take().and_then(Rc::into_inner).map_or(Ok(()), Comm::free)
    }

    /// Closes the context over `error`, which then is the answer to every call.
    #[cold]
    pub fn fail(&self, error: Error) -> Error {
        self.depart(&format!("has failed ({error})"));
        self.close(Closed::Failed(error.clone()));
        error
    }

    /// After an error from MPI, its state is undefined. Other errors can be retried.
    #[cold]
    fn note_failure(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Mpi | ErrorKind::Internal => self.fail(error),
            _ => error,
        }
    }

    fn close(&self, why: Closed) {
        let failed = matches!(why, Closed::Failed(_));
        let trouble = (!matches!(why, Closed::Finalized)).then(|| why.error());
        if self.closed.set(why).is_ok() {
            trouble.inspect(|trouble| self.tracer.salvage(Some(trouble)));
            self.each_part(|part| part.close());
            self.router.borrow_mut().close_near();
        }
        // After a failure the network stays, since the notice to the peers may need another try.
        if !failed {
            let mut router = self.router.borrow_mut();
            if self.has_failed() {
                let _ = router.flush_all();
            }
            router.close_far();
        }
    }
}

impl Closed {
    #[cold]
    fn error(&self) -> Error {
        match self {
            Self::Finalized => runtime::finalized(),
            Self::Abandoned => error!(State, "the context has been abandoned"),
            Self::Failed(error) => error.clone(),
        }
    }
}
