//! `MPI_Send` and `MPI_Recv`, as a program without Postillion would call them.

use super::{Carrier, Medium, Passage};
use crate::context::{Context, Wait};
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::Comm;
use crate::mpi::baton::{Baton, Waiter};
use crate::ring_timing::{CALL, payload};
use crate::settings::Settings;

pub struct Plain<'a> {
    context: &'a Context,
    /// One of its own: the context's has receives posted, which every message would have to pass.
    comm: Comm,
}

impl<'a> Plain<'a> {
    pub fn start(context: &'a Context) -> Result<Self> {
        Ok(Self { context, comm: context.comm()?.sibling(&mut context.idle(CALL))? })
    }
}

impl Waiter for Context {
    fn wait_for(&self, peer: Rank, done: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        self.wait(&Wait::new(CALL, false), done, || vec![peer]).map(drop)
    }
}

impl Medium for Plain<'_> {
    fn open(&self, route: Passage, buffer: Vec<u8>) -> Result<Box<dyn Carrier + '_>> {
        let context = self.context;
        let alone = route.to == context.rank();
        let echo = alone.then(|| payload::allocate(buffer.len())).transpose()?;
        // A blocking call spins on a core that its peer may need, and cannot report or time out.
        // Polling costs a few percent, so it takes a setting to say that stalls matter more.
        let Settings { timeout, stall_report, .. } = *context.settings();
        let watched = stall_report.is_some() && context.settings().is_given("stall_report");
        let patient = context.topology().crowded || timeout.is_some() || watched;
        let baton = Baton::new(&self.comm, buffer, patient.then_some(context));
        Ok(Box::new(PlainLink { baton, route, echo }))
    }

    fn stop(self: Box<Self>) -> Result<()> {
        self.context.check_open().and_then(|()| self.comm.free())
    }
}

struct PlainLink<'a> {
    baton: Baton<'a>,
    route: Passage,
    /// Where a rank that is alone receives, since its blocking send would wait for itself.
    echo: Option<Vec<u8>>,
}

impl Carrier for PlainLink<'_> {
    fn buffer(&mut self) -> &mut [u8] {
        &mut self.baton.buffer
    }

    fn send(&mut self) -> Result<()> {
        match &mut self.echo {
            None => self.baton.send(self.route.to),
            Some(echo) => self.baton.loop_back(echo),
        }
    }

    fn receive(&mut self) -> Result<()> {
        let Some(echo) = &mut self.echo else { return self.baton.receive(self.route.from) };
        std::mem::swap(echo, &mut self.baton.buffer);
        Ok(())
    }
}
