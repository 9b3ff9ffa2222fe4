//! Channels as a part of a context: set-up, waiting and closing.

use std::cell::Cell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::end::End;
use super::endpoint::Endpoint;
use super::engine::Engine;
use super::over_mpi::{Access, Caller, RelaySetup};
use super::progress::Assistant;
use super::staging::Node;
use crate::context::{Child, Context, Part, Wait};
use crate::error::{Result, error};
use crate::mpi::datatype::HostBuffer;
use crate::mpi::runtime::ThreadLevel;
use crate::mpi::{Comm, Network};
use crate::trace::Activity;

/// Long enough for a receiver that is polling to answer, even from behind a scheduler's slice.
const LINGER: Duration = Duration::from_millis(5);

/// How many polls of a wait lie between two looks for a peer that has left.
pub(super) const POLLS_BETWEEN_LOOKS: u32 = 256;

/// How many channels behind the first unfinished one a wait for many asks about.
const ASKED_AHEAD: usize = 256;

/// A context's channels.
#[derive(Clone)]
pub struct Hub {
    driver: Rc<Driver>,
    comm: Rc<Cell<Option<Arc<Comm>>>>,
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
        self.engine.desk.tidy();
    }

    /// What it sends is none of the context's frames.
    fn dispatch(&self) -> Result<bool> {
        self.engine.relay.flush(Caller::Host);
        Ok(false)
    }

    fn suspend(&self) {
        self.engine.may_be_closed.store(true, Relaxed);
        self.engine.assistant.get().map(Assistant::stop);
        // SAFETY: no other thread is in a call during `MPI_Finalize`.
        unsafe { self.engine.relay.suspend() };
    }

    fn close(&self) {
        let why = self.context.check_open().err();
        let why = why.unwrap_or_else(|| error!(State, "the context has been closed"));
        // SAFETY: a context closes only in a call on all of it.
        unsafe { self.engine.close(why, self.context.farewell().as_ref()) };
    }
}

impl Hub {
    /// Collective. If it fails on one rank, it fails on all.
    pub fn create(context: &Rc<Context>) -> Result<Self> {
        const CALL: &str = "pst_context_create";
        let (settings, idle) = (context.settings(), &mut context.idle(CALL));
        let comm = Arc::new(context.comm()?.sibling(idle)?);
        let level = comm.thread_level()?;
        let setup = RelaySetup {
            network: comm.clone(),
            largest_tag: comm.largest_tag(),
            own: context.rank(),
            ranks: context.size(),
            access: Access::new(level),
            linger: LINGER,
            is_holding: context.joined_flag(),
        };
        let node = context.node_memory().map(|it| Node::new(it, context.topology().members()));
        let engine = Arc::new(Engine::new(settings, node, setup));
        let driver = Rc::new(Driver { engine, context: context.clone() });
        context.attach(Rc::<Driver>::downgrade(&driver));
        let hub = Self { driver, comm: Rc::new(Some(comm).into()) };
        let started = if settings.progress_thread { hub.start_thread(level) } else { Ok(()) };
        if let Err(failure) = context.collective(CALL, |all| all.agree(context, started, "", "")) {
            // The error at hand says more than one from closing would.
            let _ = context.destroy(|| hub.close());
            return Err(failure);
        }
        Ok(hub)
    }

    fn start_thread(&self, level: ThreadLevel) -> Result<()> {
        if level < ThreadLevel::Multiple {
            let way_out = "ask MPI_Init_thread for it, or leave the setting off";
            return Err(error!(Setting, "progress_thread=on needs MPI_THREAD_MULTIPLE; {way_out}"));
        }
        let engine = self.driver.engine.clone();
        let assistant = Assistant::spawn(move || {
            if engine.needs_polling() {
                engine.poll(Caller::Worker);
            }
            engine.needs_polling()
        })?;
        let _ = self.driver.engine.assistant.set(assistant);
        Ok(())
    }

    /// Receives all that is still on its way, as MPI demands before a communicator is freed.
    /// Collective, once no rank has a channel.
    pub fn close(&self) -> Result<()> {
        let Driver { engine, context } = &*self.driver;
        let Some(comm) = self.comm.take() else { return Ok(()) };
        let (relay, mut pause) = (&engine.relay, context.idle("pst_context_destroy"));
        engine.assistant.get().map(Assistant::stop);
        engine.desk.forget_deserted();
        // SAFETY: this is a call on the whole context, which has no channel.
        comm.drain(&mut pause, &mut || Ok((unsafe { relay.drain() }?, relay.has_work())))?;
        self.driver.close();
        // SAFETY: the relay is closed, and has no request left, so it makes no more calls.
        unsafe { comm.free_shared() }
    }

    pub fn send(&self, endpoint: Endpoint) -> Result<Channel> {
        self.make(End::sender, endpoint)
    }

    pub fn receive(&self, endpoint: Endpoint) -> Result<Channel> {
        self.make(End::receiver, endpoint)
    }

    fn make(
        &self,
        make: fn(&Arc<Engine>, Endpoint) -> Result<End>,
        endpoint: Endpoint,
    ) -> Result<Channel> {
        let Driver { engine, context } = &*self.driver;
        // A packed end's user traces what it means by the rounds.
        let traced = endpoint.buffer.as_ref().map(HostBuffer::size);
        let mut end = make(engine, endpoint)?;
        traced.inspect(|&bytes| end.trace(context.tracer(), bytes));
        Ok(Channel { end, context: context.adopt() })
    }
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

    pub fn test(&self) -> Result<bool> {
        Self::test_all(std::iter::once(self), "pst_test")
    }

    /// Finishes all the rounds or none, and returns the first failure.
    pub fn test_all<'a>(
        channels: impl Iterator<Item = &'a Self> + Clone,
        call: &str,
    ) -> Result<bool> {
        // At `MPI_THREAD_MULTIPLE` another thread may have the context meanwhile.
        if let Some(first) = channels.clone().next().filter(|first| first.end.is_tested_alone()) {
            first.context.dispatch_joined()?;
        }
        End::test_all(channels.map(|channel| &channel.end), call)
    }

    pub fn wait(&self) -> Result<()> {
        let unfinished = || {
            let is_over = self.is_over() || {
                self.serve(Caller::Host);
                false
            };
            (!is_over).then_some(&self.end)
        };
        Self::wait_until(std::iter::once(self), "pst_wait", unfinished)
    }

    /// Waits for all the rounds, finishes them, and returns the first failure.
    pub fn wait_all<'a>(channels: impl Iterator<Item = &'a Self> + Clone) -> Result<()> {
        let mut pending = channels.clone().map(|channel| &channel.end);
        let unfinished = || {
            End::serve_all(pending.clone().take(ASKED_AHEAD));
            while pending.clone().next()?.is_over() {
                pending.next();
            }
            // Those behind it on a node are asked too, since asking is what copies their data.
            let first = pending.clone().next()?;
            let behind = pending.clone().skip(1).take(ASKED_AHEAD);
            behind.filter(|end| !end.has_line()).for_each(|end| _ = end.is_over());
            Some(first)
        };
        Self::wait_until(channels.clone(), "pst_wait_all", unfinished)
    }

    /// `unfinished` moves the rounds along, and names one that is not over.
    #[inline(always)]
    fn wait_until<'a>(
        channels: impl Iterator<Item = &'a Self> + Clone,
        call: &str,
        mut unfinished: impl FnMut() -> Option<&'a End>,
    ) -> Result<()> {
        let Some(Self { context, .. }) = channels.clone().next() else { return Ok(()) };
        context.check_open()?;
        context.check_outside_handlers()?;
        let _span = context.tracer().enter(Activity::Channel);
        context.dispatch_joined()?;
        if unfinished().is_some() {
            let mut polls = 0_u32;
            let is_over = || {
                let Some(end) = unfinished() else { return Ok(true) };
                polls = polls.wrapping_add(1);
                if polls.is_multiple_of(POLLS_BETWEEN_LOOKS) {
                    end.look_out();
                }
                end.check_memory().map(|()| false)
            };
            let pending = channels.clone().filter(|channel| !channel.is_over());
            let awaited = || pending.clone().map(|channel| channel.awaited()).collect();
            // Handlers run meanwhile, and must not finish, restart or destroy these channels.
            channels.clone().for_each(|channel| channel.set_watched(true));
            let wait = Wait { minds_departures: false, ..Wait::new(call, false) };
            let waited = context.wait(&wait, is_over, awaited);
            channels.clone().for_each(|channel| channel.set_watched(false));
            waited?;
        }
        End::finish_all(channels.map(|channel| &channel.end))
    }
}
