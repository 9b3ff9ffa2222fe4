//! Brings a context up over MPI, with every rank reaching the same outcome, and drains it at the end.
//!
//! MPIs connect ranks when they first talk. So no rank here talks to more than a few others.

mod finalize;
mod shared_memory;
mod survey;

use std::rc::Rc;
use std::sync::Once;
use std::time::Instant;

use super::Context;
use super::collective::{Ballot, Quorum, agree};
use super::stall::Patience;
use crate::buffer::Pool;
use crate::error::{ErrorKind, Result, bail, error};
use crate::ids::Rank;
use crate::mpi::{Comm, HostComm, Idle, launcher};
use crate::select::{Answer, Component, Selection};
use crate::settings::Settings;
use crate::sys::clock::SystemClock;
use crate::sys::stderr;
use crate::transport::Router;
use crate::transport::mpi::MpiTransport;
use crate::transport::shm::Shm;
use shared_memory::start_shm;
use survey::survey;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Shm,
    Mpi,
}

/// What to do while one of MPI's collectives waits: yield, report a stall, and give up in time.
fn idle(settings: &Settings, own: Rank, call: &'static str) -> impl FnMut() -> Result<()> + use<> {
    let (start, mut patience) = (Instant::now(), Patience::new(settings));
    move || {
        super::overlap::drive_all();
        std::thread::yield_now();
        patience.check(own, start.elapsed(), || format!("in {call} for other ranks"))
    }
}

/// Reaches all ranks before there is a context.
struct ByMpi<'a>(&'a Comm, Idle<'a>);

impl Quorum for ByMpi<'_> {
    fn own(&self) -> Rank {
        self.0.rank()
    }

    fn count(&mut self, own: Ballot) -> Result<Ballot> {
        Ok(self.0.gather_all(own.0, self.1)?.into_iter().map(Ballot).fold(own, Ballot::merged))
    }

    fn broadcast(&mut self, root: Rank, text: &str) -> Result<String> {
        self.0.broadcast(root, text, self.1)
    }
}

impl Context {
    /// Collective. If `settings` is a failure on any rank, it fails on all.
    pub fn create(host: HostComm, settings: Result<Settings>) -> Result<Rc<Self>> {
        let (own, size) = (host.rank(), host.size());
        if !host.is_serial() {
            finalize::attach()?;
            warn_of_launcher();
        }
        let settings = settings.and_then(|settings| check_settings(settings, size));
        let lenient = settings.clone().unwrap_or_default();
        let idle = &mut idle(&lenient, own, "pst_context_create");
        let comm = Rc::new(Comm::duplicate(host, idle)?);
        let made = Self::connect(&comm, settings, idle);
        if made
            .as_ref()
            .is_err_and(|error| !matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Mpi))
        {
            // The error at hand says more than one from freeing would.
            let _ = Rc::into_inner(comm).map(Comm::free);
        }
        made.map(Rc::new).inspect(|context| {
            if !host.is_serial() {
                finalize::register(context)
            }
        })
    }

    fn connect(comm: &Rc<Comm>, settings: Result<Settings>, idle: Idle<'_>) -> Result<Self> {
        let pool = Pool::new();
        let local = settings.and_then(|settings| Ok((settings, MpiTransport::new(comm, &pool)?)));
        let settings = local.as_ref().map(|(settings, _)| settings).map_err(Clone::clone);
        let mut topology = survey(comm, settings, idle)?;
        let (settings, far) = local?;

        let offer = |priority, module, reason: &str| Answer::Offer {
            priority,
            module,
            reason: reason.into(),
        };
        let components = [
            Component::new("shm", || offer(50, Way::Shm, "for the ranks of a node")),
            Component::new("mpi", || offer(10, Way::Mpi, "for any rank")),
        ];
        let mut selection = Selection::new("transport", &settings.transport, components)?;
        let mut near = Shm::default();
        let mut problem = String::from("they are on different nodes");
        if selection.best()?.module == Way::Shm {
            match start_shm(comm, &settings, &topology, &pool, idle)? {
                Ok(shm) => (near, topology.shared) = (shm, topology.members().len() > 1),
                Err(why) => {
                    selection.could_not_start("shm", &why);
                    problem = why;
                }
            }
        }
        if !selection.ranked().iter().any(|choice| choice.module == Way::Mpi) {
            let unreached = Rank::all(comm.size()).find(|&rank| topology.is_far(rank)).map(|rank| {
                error!(Setting, "transport allows only shm, which cannot reach rank {rank} ({problem}); allow mpi too")
            });
            agree(&mut ByMpi(comm, idle), "", unreached.map_or(Ok(""), Err))?;
        }

        let router = Router::new(comm.rank(), &pool, near, Box::new(far));
        let clock = Box::new(SystemClock::default());
        let mut context = Self::new(comm.rank(), settings, topology, pool, router, clock);
        context.comm = Some(Rc::clone(comm)).into();
        context.transport_account = selection.account();
        if context.is_io_rank() {
            context.settings.warn();
            if context.settings.verbose >= 5 {
                stderr::note(&context.transport_account);
            }
        }
        Ok(context)
    }

    /// The `Idle` for a part's own MPI collectives during `call`.
    pub fn idle(&self, call: &'static str) -> impl FnMut() -> Result<()> + use<> {
        idle(&self.settings, self.rank, call)
    }

    /// Receives whatever is still in flight, as MPI demands before a communicator is freed.
    pub(super) fn drain(&self) -> Result<()> {
        let Some(comm) = self.comm.borrow().clone() else { return Ok(()) };
        comm.drain(&mut self.idle("pst_context_destroy"), &mut || {
            let mut router = self.router.borrow_mut();
            router.poll()?;
            while router.receive().is_some() {}
            Ok((router.balance(), router.is_busy()))
        })
    }
}

fn warn_of_launcher() {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        if let Some(warning) =
            HostComm::world().ok().and_then(|world| launcher::warning(world.size()))
        {
            stderr::note(&format!("{warning}\n"));
        }
    });
}

fn check_settings(settings: Settings, size: usize) -> Result<Settings> {
    if settings.io_rank >= size {
        bail!(
            Setting,
            "io_rank is {}, but the context has ranks 0 to {}",
            settings.io_rank,
            size - 1
        );
    }
    Ok(settings)
}
