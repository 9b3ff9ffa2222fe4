//! Halos in place: fixed places in the host's arrays, exchanged with fixed neighbours.
//!
//! A [`plan`] joins all that goes to one rank into one message, which a channel carries. The data is
//! packed straight into the channel's own memory, which on one node is the receiver's too.

mod manifest;
mod neighbor;
mod packing;
mod plan;
mod region;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use packing::Summand;
pub use plan::{Face, HaloAction, HaloArray, Places};

use self::neighbor::Neighbor;
use self::packing::Motion;
use self::plan::HaloPlan;
use super::hub::{Hub, POLLS_BETWEEN_LOOKS};
use super::over_mpi::Caller;
use crate::context::{Child, Context, Wait};
use crate::error::{Error, Result, bail};
use crate::ids::Rank;
use crate::memory;
use crate::trace::Activity;

#[derive(Clone, Copy, PartialEq, Eq)]
enum HaloPhase {
    /// No exchange has begun, so the host may add arrays and regions.
    Declaring,
    Idle,
    Begun,
    /// In `end`, whose wait may run handlers.
    Ending,
}

pub struct Halo {
    tag: u32,
    phase: Cell<HaloPhase>,
    /// The exchanges begun.
    round: Cell<u64>,
    traffic: RefCell<HaloTraffic>,
    hub: Hub,
    context: Child,
}

#[derive(Default)]
struct HaloTraffic {
    plan: HaloPlan,
    /// By rank.
    neighbors: Vec<Neighbor>,
    /// Whether every neighbour has its channels.
    is_connected: bool,
    /// The arrays of the exchange in progress.
    arrays: Vec<*mut u8>,
    /// The neighbours before this one need no more waiting for.
    settled: usize,
    failure: Option<Error>,
}

impl Halo {
    pub fn new(context: &Rc<Context>, hub: Hub, tag: u32) -> Result<Self> {
        context.check_open()?;
        let (phase, round, traffic) = (HaloPhase::Declaring.into(), 0.into(), RefCell::default());
        Ok(Self { tag, phase, round, traffic, hub, context: context.adopt() })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    fn check_declaring(&self) -> Result<()> {
        self.context.check_open()?;
        if self.phase.get() != HaloPhase::Declaring {
            bail!(State, "the halo is fixed once it has begun; make another for other places");
        }
        Ok(())
    }

    pub fn add_array(&self, array: HaloArray) -> Result<()> {
        self.check_declaring()?;
        let traffic = &mut *self.traffic.borrow_mut();
        traffic.arrays.try_reserve(traffic.plan.arrays().len() + 1)?;
        traffic.plan.add_array(array)
    }

    pub fn declare(&self, face: Face, places: &Places<'_>) -> Result<()> {
        self.check_declaring()?;
        self.traffic.borrow_mut().plan.declare(face, places)
    }

    /// Packs and sends. It waits for nobody, and has finished reading the arrays when it returns.
    ///
    /// # Safety
    /// Each of `arrays` is NULL or as it was declared, until the exchange has ended.
    pub unsafe fn begin(&self, arrays: &[*mut u8]) -> Result<()> {
        self.context.check_open()?;
        if matches!(self.phase.get(), HaloPhase::Begun | HaloPhase::Ending) {
            bail!(State, "the halo's last exchange has not ended; call pst_halo_end first");
        }
        let _span = self.context.tracer().enter(Activity::Halo);
        let traffic = &mut *self.traffic.borrow_mut();
        traffic.take_arrays(arrays)?;
        if !traffic.is_connected {
            self.connect(traffic)?;
        }
        // SAFETY: the caller's promise.
        unsafe { traffic.send() }.map_err(|why| self.fail(traffic, why))?;
        self.phase.set(HaloPhase::Begun);
        self.round.update(|round| round + 1);
        Ok(())
    }

    /// Channels match in order, so after a lack of memory the next call goes on where this one stopped.
    #[cold]
    fn connect(&self, traffic: &mut HaloTraffic) -> Result<()> {
        memory::check()?;
        if self.phase.get() == HaloPhase::Declaring {
            let manifests = traffic.plan.arrange()?.into_iter();
            traffic.neighbors =
                memory::collect(manifests.map(|(rank, manifest)| Neighbor::new(rank, manifest)))?;
            self.phase.set(HaloPhase::Idle);
        }
        for neighbor in &mut traffic.neighbors {
            neighbor.connect(&self.hub, self.context.rank(), self.tag)?;
        }
        traffic.is_connected = true;
        Ok(())
    }

    #[cold]
    fn fail(&self, traffic: &mut HaloTraffic, why: Error) -> Error {
        let why = Error::new(why.kind(), format!("{why} (halo {})", self.tag));
        // Without its channels, no neighbour waits for this rank in vain.
        traffic.neighbors.clear();
        traffic.failure.insert(why).clone()
    }

    fn check_begun(&self) -> Result<()> {
        self.context.check_open()?;
        match self.phase.get() {
            HaloPhase::Begun => Ok(()),
            HaloPhase::Ending => bail!(State, "another call is waiting for this halo"),
            _ => {
                self.traffic.borrow().check_sound()?;
                bail!(State, "no exchange of this halo has begun; call pst_halo_begin first")
            }
        }
    }

    /// Moves the exchange along, and says whether `end` would have to wait no more.
    pub fn test(&self) -> Result<bool> {
        self.check_begun()?;
        self.context.dispatch_joined()?;
        let is_over = self.is_over(true)?;
        if !is_over {
            let subject = [std::ptr::from_ref(self).addr() as u64, self.round.get()];
            self.context.keep_watch(&wait_in("pst_halo_test"), subject, &|| self.awaited())?;
        }
        Ok(is_over)
    }

    /// Waits for every neighbour, and only then writes to the arrays.
    pub fn end(&self) -> Result<()> {
        self.check_begun()?;
        self.context.check_may_meet()?;
        let _span = self.context.tracer().enter(Activity::Halo).ending_step();
        self.context.dispatch_joined()?;
        if !self.is_over(false)? {
            self.phase.set(HaloPhase::Ending);
            let mut polls = 0_u32;
            let is_over = || {
                polls = polls.wrapping_add(1);
                self.is_over(polls.is_multiple_of(POLLS_BETWEEN_LOOKS))
            };
            let waited = self.context.wait(&wait_in("pst_halo_end"), is_over, || self.awaited());
            self.phase.set(HaloPhase::Begun);
            waited?;
        }
        self.phase.set(HaloPhase::Idle);
        let traffic = &mut *self.traffic.borrow_mut();
        // SAFETY: the promise made to `begin`.
        unsafe { traffic.receive(&self.context) }.map_err(|why| self.fail(traffic, why))
    }

    /// With `looks_out` it also finds a neighbour that has given up its context.
    #[inline]
    fn is_over(&self, looks_out: bool) -> Result<bool> {
        let HaloTraffic { neighbors, settled, .. } = &mut *self.traffic.borrow_mut();
        while let Some(neighbor) = neighbors.get(*settled) {
            if let Some(end) = neighbor.unfinished() {
                if looks_out {
                    end.look_out()
                } else {
                    end.serve(Caller::Host)
                }
                return end.check_memory().map(|()| false);
            }
            *settled += 1;
        }
        Ok(true)
    }

    fn awaited(&self) -> Vec<Rank> {
        let traffic = self.traffic.borrow();
        traffic.neighbors.iter().filter(|it| it.unfinished().is_some()).map(|it| it.rank).collect()
    }

    /// Fails if the host may not destroy it now.
    pub fn check_destroyable(&self) -> Result<()> {
        match self.phase.get() {
            HaloPhase::Ending => bail!(State, "another call is waiting for this halo"),
            _ if self.context.frees_locally() => Ok(()),
            HaloPhase::Begun => {
                self.context.check_open()?;
                bail!(State, "the halo's exchange has not ended; call pst_halo_end first")
            }
            _ => self.context.check_open(),
        }
    }
}

/// What a neighbour sent before it left may still be on its way, so its channels judge that.
fn wait_in(call: &str) -> Wait<'_> {
    Wait { minds_departures: false, ..Wait::new(call, false) }
}

impl HaloTraffic {
    fn check_sound(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn take_arrays(&mut self, arrays: &[*mut u8]) -> Result<()> {
        self.check_sound()?;
        let (given, declared) = (arrays.len(), self.plan.arrays());
        if given != declared.len() {
            bail!(Argument, "{given} arrays were given, but the halo has {}", declared.len());
        }
        let is_missing = |&index: &usize| arrays[index].is_null() && declared[index].items > 0;
        if let Some(index) = (0..given).find(is_missing) {
            bail!(Argument, "array {index} is NULL, but has {} items", declared[index].items);
        }
        self.arrays.clear();
        self.arrays.extend_from_slice(arrays);
        Ok(())
    }

    /// # Safety
    /// The arrays are as declared.
    unsafe fn send(&mut self) -> Result<()> {
        self.settled = 0;
        self.neighbors.iter_mut().try_for_each(Neighbor::start)?;
        for legs in self.plan.packs.chunk_by(|one, next| one.neighbor == next.neighbor) {
            self.neighbors[legs[0].neighbor].send(|message, stores| {
                let pack = Motion::Pack(stores);
                // SAFETY: the caller's promise, and `send` gives the whole message, and fences.
                legs.iter()
                    .for_each(|leg| unsafe { self.plan.run(leg, pack, &self.arrays, message) });
            })?;
        }
        Ok(())
    }

    /// Unpacks every message, or none. No neighbour needs waiting for.
    ///
    /// # Safety
    /// The arrays are as declared.
    unsafe fn receive(&mut self, context: &Context) -> Result<()> {
        let own = context.rank();
        // First, since a difference between the halos explains whatever else went wrong.
        self.neighbors.iter_mut().try_for_each(|neighbor| neighbor.check_manifest(own))?;
        self.neighbors.iter_mut().try_for_each(Neighbor::collect)?;
        for leg in &self.plan.unpacks {
            let message = self.neighbors[leg.neighbor].message();
            // SAFETY: the caller's promise, and the message is whole until `release`.
            unsafe { self.plan.run(leg, leg.motion, &self.arrays, message) };
        }
        for neighbor in self.neighbors.iter().filter(|neighbor| neighbor.expected > 0) {
            context.tracer().received(neighbor.rank, 1, neighbor.expected);
            neighbor.release()?;
        }
        Ok(())
    }
}
