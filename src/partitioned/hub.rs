//! Channels as a part of a context: set-up, waiting and closing.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::engine::{Caller, Engine, Rules};
use super::over_mpi::MpiWire;
use super::progress::Assistant;
use super::{End, Endpoint};
use crate::context::{Child, Context, Part, Wait};
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::mpi::runtime::{self, ThreadLevel};
use crate::mpi::{Comm, Idle};
use crate::partitioned::staging::{Directory, Node};
use crate::sys::segment::SegmentKey;

/// Long enough for a receiver that is polling to answer, even from behind a scheduler's slice.
const LINGER: Duration = Duration::from_millis(5);

/// A context's channels.
pub struct Hub {
    driver: Rc<Driver>,
    comm: Cell<Option<Arc<Comm>>>,
}

/// What the context drives.
struct Driver {
    engine: Arc<Engine>,
    context: Rc<Context>,
}

impl Part for Driver {
    /// Channels on one node need nothing from here: their own calls do all the work.
    fn advance(&self) -> Result<bool> {
        if self.engine.needs_polling() {
            self.engine.poll(Caller::Host);
        }
        Ok(false)
    }

    fn trim(&self) {
        self.engine.tidy();
    }

    fn close(&self) {
        let why = self.context.check_open().err();
        self.engine.close(why.unwrap_or_else(|| error!(State, "the context has been closed")));
    }
}

impl Hub {
    /// Collective. If it fails on one rank, it fails on all.
    pub fn create(context: &Rc<Context>) -> Result<Self> {
        const CALL: &str = "pst_context_create";
        let (settings, idle) = (context.settings(), &mut context.idle(CALL));
        let comm = Arc::new(context.comm()?.sibling(idle)?);
        let rules = Rules {
            rank: context.rank(),
            level: runtime::thread_level()?,
            progress_thread: settings.progress_thread,
            stall_report: settings.stall_report,
            linger: LINGER,
        };
        let node = join_node(context, &comm, idle)?;
        let engine = Arc::new(Engine::new(rules, node, Box::new(MpiWire::new(comm.clone()))));
        let driver = Rc::new(Driver { engine, context: context.clone() });
        context.attach(Rc::<Driver>::downgrade(&driver));
        let hub = Self { driver, comm: Cell::new(Some(comm)) };
        let started = hub.start_thread();
        if let Err(failure) = context.collective(CALL, |all| all.agree(context, started, "", "")) {
            // The error at hand says more than one from closing would.
            let _ = context.destroy(|| hub.close());
            return Err(failure);
        }
        Ok(hub)
    }

    fn start_thread(&self) -> Result<()> {
        let engine = &self.driver.engine;
        if !engine.rules.progress_thread {
            return Ok(());
        }
        if engine.rules.level < ThreadLevel::Multiple {
            let way_out = "ask MPI_Init_thread for it, or leave the setting off";
            return Err(error!(Setting, "progress_thread=on needs MPI_THREAD_MULTIPLE; {way_out}"));
        }
        let _ = engine.assistant.set(Assistant::spawn(engine.clone())?);
        Ok(())
    }

    /// Receives all that is still on its way, as MPI demands before a communicator is freed.
    /// Collective, once no rank has a channel.
    pub fn close(&self) -> Result<()> {
        let Driver { engine, context } = &*self.driver;
        let Some(comm) = self.comm.take() else { return Ok(()) };
        let (relay, mut pause) = (&engine.relay, context.idle("pst_context_destroy"));
        engine.assistant.get().map(Assistant::stop);
        engine.forget_deserted();
        relay.hush();
        while comm.sum(relay.balance()?, &mut pause)? != 0 {
            relay.flush();
        }
        while relay.has_work() {
            relay.flush();
            relay.check()?;
            pause()?;
        }
        self.driver.close();
        Arc::into_inner(comm).map_or(Ok(()), Comm::free)
    }

    pub fn send(&self, endpoint: Endpoint) -> Result<Channel> {
        End::sender(&self.driver.engine, endpoint).map(|end| self.adopt(end))
    }

    pub fn receive(&self, endpoint: Endpoint) -> Result<Channel> {
        End::receiver(&self.driver.engine, endpoint).map(|end| self.adopt(end))
    }

    fn adopt(&self, end: End) -> Channel {
        Channel { end, context: self.driver.context.adopt() }
    }
}

/// Opens the directories of the ranks that share memory with this one. A rank that cannot make its
/// own, or open one, is left out by all, and reached through MPI.
fn join_node(context: &Context, comm: &Comm, idle: Idle<'_>) -> Result<Option<Node>> {
    let topology = context.topology();
    let seats = || topology.members().iter().copied().enumerate();
    let peers = || seats().filter(|&(_, rank)| rank != comm.rank() && topology.shares_memory(rank));
    let own = peers().next().and_then(|_| Directory::create(topology.members().len()).ok());
    let key = own.as_ref().and_then(|own| own.key().ok());
    let keys = comm.gather_all(key.unwrap_or_default().0, idle)?;
    let open = |(seat, rank): (usize, Rank)| {
        Some((rank, seat, Directory::open(SegmentKey(keys[rank.index()])).ok()?))
    };
    let offered =
        peers().filter(|(_, rank)| SegmentKey(keys[rank.index()]) != SegmentKey::default());
    let opened = key.and_then(|_| offered.map(open).collect::<Option<Vec<_>>>());
    let has_joined = comm.gather_all([opened.is_some().into()], idle)?;
    let seat = seats().find(|&(_, rank)| rank == comm.rank());
    Ok(own.zip(opened).zip(seat).map(|((own, mut opened), (seat, _))| {
        opened.retain(|(rank, ..)| has_joined[rank.index()] != [0]);
        Node::new(seat, own, opened)
    }))
}

/// One end of a channel in a context. Other threads may use the `End`, and nothing else of it.
pub struct Channel {
    end: End,
    context: Child,
}

impl Deref for Channel {
    type Target = End;

    #[inline(always)]
    fn deref(&self) -> &End {
        &self.end
    }
}

impl Channel {
    /// Fails if the host may not destroy it now.
    pub fn check_destroyable(&self) -> Result<()> {
        if self.context.frees_locally() {
            return Ok(());
        }
        self.context.check_open()?;
        self.end.check_unwatched()?;
        self.end.check_idle()
    }

    pub fn wait(&self) -> Result<()> {
        let is_over = || self.is_over() || (self.serve(Caller::Host) && self.is_over());
        Self::wait_until(std::iter::once(self), "pst_wait", is_over, || vec![self.awaited()])
    }

    /// Waits for all the rounds, finishes them, and returns the first failure.
    pub fn wait_all<'a>(channels: impl Iterator<Item = &'a Self> + Clone) -> Result<()> {
        let pending = RefCell::new(channels.clone().collect::<Vec<_>>());
        let is_over = || {
            let mut pending = pending.borrow_mut();
            End::serve_all(pending.iter().map(|channel| &channel.end));
            pending.retain(|channel| !channel.is_over());
            pending.is_empty()
        };
        let awaited = || pending.borrow().iter().map(|channel| channel.awaited()).collect();
        Self::wait_until(channels, "pst_wait_all", is_over, awaited)
    }

    #[inline(always)]
    fn wait_until<'a>(
        channels: impl Iterator<Item = &'a Self> + Clone,
        call: &str,
        is_over: impl Fn() -> bool,
        awaited: impl Fn() -> Vec<Rank>,
    ) -> Result<()> {
        let Some(Self { context, .. }) = channels.clone().next() else { return Ok(()) };
        context.check_open()?;
        context.check_outside_handlers()?;
        if !is_over() {
            // Handlers run meanwhile, and must not finish, restart or destroy these channels.
            channels.clone().for_each(|channel| channel.set_watched(true));
            let waited = context.wait(&Wait::new(call, false), || Ok(is_over()), awaited);
            channels.clone().for_each(|channel| channel.set_watched(false));
            waited?;
        }
        End::finish_all(channels.map(|channel| &channel.end))
    }
}
