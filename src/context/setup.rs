//! Brings a context up over MPI, with every rank reaching the same outcome, and drains it at the end.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::{Arc, Once};
use std::time::Instant;

use super::stall::Patience;
use super::{Context, Topology};
use crate::buffer::Pool;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::ids::Rank;
use crate::mpi::{Comm, HostComm, Idle, launcher, runtime};
use crate::select::{Answer, Component, Selection};
use crate::settings::Settings;
use crate::sys::clock::SystemClock;
use crate::sys::segment::{Segment, SegmentKey};
use crate::sys::stderr;
use crate::sys::{limits, process};
use crate::transport::Router;
use crate::transport::mpi::MpiTransport;
use crate::transport::shm::Shm;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Shm,
    Mpi,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What to do while one of MPI's collectives waits: yield, report a stall, and give up in time.
fn idle(settings: &Settings, own: Rank, call: &'static str) -> impl FnMut() -> Result<()> + use<> {
    let (start, mut patience) = (Instant::now(), Patience::new(settings));
    move || {
        std::thread::yield_now();
        patience.check(own, start.elapsed(), || format!("in {call} for other ranks"))
    }
}

impl Context {
    /// Collective. If `settings` is a failure on any rank, it fails on all.
    pub fn create(host: HostComm, settings: Result<Settings>) -> Result<Rc<Self>> {
        let (own, size) = (host.rank(), host.size());
        warn_of_launcher();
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
        made.map(Rc::new)
    }

    fn connect(comm: &Rc<Comm>, settings: Result<Settings>, idle: Idle<'_>) -> Result<Self> {
        let pool = Pool::new();
        let local = settings.and_then(|settings| Ok((settings, MpiTransport::new(comm, &pool)?)));
        let (settings, far) = agree(comm, local, idle)?;
        let mut topology = survey(comm, &settings, idle)?;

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
            agree(comm, unreached.map_or(Ok(()), Err), idle)?;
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
        let mut pause = self.idle("pst_context_destroy");
        let mut idle = || {
            let mut router = self.router.borrow_mut();
            router.poll()?;
            while router.receive().is_some() {}
            pause()
        };
        loop {
            idle()?;
            let balance = self.router.borrow().balance();
            if comm.sum(balance, &mut idle)? == 0 {
                break;
            }
        }
        while self.router.borrow().is_busy() {
            idle()?;
        }
        Ok(())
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

/// Gives every rank the lowest rank's failure, if there is any.
fn agree<T>(comm: &Comm, outcome: Result<T>, idle: Idle<'_>) -> Result<T> {
    let failure = outcome.as_ref().err();
    let kinds = comm.gather_all([failure.map_or(u64::MAX, |error| error.kind() as u64)], idle)?;
    let Some(first) = kinds.iter().position(|&[kind]| kind != u64::MAX) else { return outcome };
    let text = failure.map(Error::to_string).unwrap_or_default();
    let text = comm.broadcast(Rank(first as u32), &text, idle)?;
    outcome?;
    Err(Error::new(ErrorKind::from_number(kinds[first][0]), format!("on rank {first}: {text}")))
}

/// Finds which ranks share a host, and checks that all have the same settings where they must.
fn survey(comm: &Comm, settings: &Settings, idle: Idle<'_>) -> Result<Topology> {
    let mut agreed = settings.agreed();
    agreed.push(("Postillion's version", env!("CARGO_PKG_VERSION").into()));
    // Containers on one kernel are different hosts, but compete for the same cores.
    let kernel = process::kernel_id();
    let (first_core, cores) = limits::processors();
    let own =
        [hash(&agreed), hash((runtime::processor_name()?, &kernel)), hash((&kernel, first_core))];
    let all = comm.gather_all(own, idle)?;

    if let Some(other) = all.iter().position(|record| record[0] != all[0][0]) {
        let values = agreed.iter().map(|(_, value)| value.as_str()).collect::<Vec<_>>().join("\n");
        let first = comm.broadcast(Rank(0), &values, idle)?;
        let second = comm.broadcast(Rank(other as u32), &values, idle)?;
        let mut rows = agreed.iter().zip(first.split('\n').zip(second.split('\n')));
        let difference = rows.find(|(_, (first, second))| first != second);
        let (name, (first, second)) = difference
            .map_or(("the settings", ("one", "another")), |(row, values)| (row.0, values));
        bail!(
            Mismatch,
            "all ranks must agree on {name}, but rank 0 has \"{first}\" and rank {other} has \"{second}\""
        );
    }
    let hosts = all.iter().map(|record| record[1]);
    let mut topology = Topology::new(comm.rank(), hosts, settings.ranks_per_node);
    topology.crowded = all.iter().filter(|record| record[2] == own[2]).count() > cores;
    Ok(topology)
}

/// Connects this node's ranks, or says why not. All ranks of a node get the same answer.
fn start_shm(
    comm: &Comm,
    settings: &Settings,
    topology: &Topology,
    pool: &Arc<Pool>,
    idle: Idle<'_>,
) -> Result<Result<Shm, String>> {
    if topology.leaders().len() == comm.size() {
        return Ok(Ok(Shm::default()));
    }
    let members = topology.members();
    let own = Shm::make_segment(members.len(), settings.shm_size);
    let key = own.as_ref().ok().and_then(|segment| segment.key().ok()).unwrap_or_default();
    let keys = comm.gather_all(key.0, idle)?;
    let node = own
        .map_err(|error| format!("/dev/shm has no room for a segment: {error}"))
        .and_then(|own| {
            let mut own = Some(own);
            let open = |&rank: &Rank| {
                let segment = own.take_if(|_| rank == comm.rank());
                let segment =
                    segment.map_or_else(|| Segment::open(SegmentKey(keys[rank.index()])), Ok);
                Ok((
                    rank,
                    segment.map_err(|error| {
                        format!("rank {rank}'s segment cannot be opened: {error}")
                    })?,
                ))
            };
            members.iter().map(open).collect::<Result<Vec<_>, String>>()
        });
    let connected = comm.gather_all([node.is_ok().into()], idle)?;
    Ok(node.and_then(|node| match members.iter().find(|rank| connected[rank.index()] == [0]) {
        Some(rank) => Err(format!("rank {rank} cannot map this node's segments")),
        None if node.len() == 1 => Ok(Shm::default()),
        None => Ok(Shm::new(comm.rank(), comm.size(), node, pool)),
    }))
}
