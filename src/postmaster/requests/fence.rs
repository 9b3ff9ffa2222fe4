//! Waiting until no request is left anywhere, by Mattern's four-counter method.
//!
//! Each rank counts the requests that it made and those that it saw finish, and *waves* sum both over
//! all ranks. When one wave's count of those made equals the previous wave's count of those finished,
//! nothing was in flight between the two, and nothing can start again. The previous wave may be the
//! last fence's, so a fence with no requests before it takes one wave.

use crate::context::{Allreduce, Collective, Context, Purpose, Wait};
use crate::error::{Result, bail};
use crate::postmaster::{Host, Postmaster, Recipient};
use crate::trace::Activity;

#[derive(Default)]
pub struct Fence {
    /// What counts as made and finished besides requests: answers to sets, and sets whose handlers
    /// are in a fence.
    pub also_made: u64,
    pub also_finished: u64,
    /// What all ranks had finished in the last wave.
    finished_before: u64,
    /// This rank's sets whose handlers are in the fence.
    running: u64,
    /// The requests that this rank had made when it joined the last wave.
    vouched_for: u64,
    /// Set while a fence is in progress, or was until a timeout.
    collective: Option<Collective>,
    wave: Allreduce,
    quiet: bool,
}

impl Fence {
    #[inline(always)]
    pub fn check_idle(&self) -> Result<()> {
        match &self.collective {
            None => Ok(()),
            Some(collective) => bail!(
                State,
                "{0} is in progress or has timed out; finish {0} first",
                collective.call
            ),
        }
    }

    fn start_wave(&mut self, [made, finished]: [u64; 2]) {
        self.vouched_for = made;
        self.wave.words.clear();
        self.wave.words.extend([
            made + self.also_made,
            finished + self.also_finished,
            self.running,
        ]);
        self.collective.iter().for_each(|collective| self.wave.start(collective));
    }

    fn advance(&mut self, context: &Context, counts: [u64; 2]) -> Result<bool> {
        let add = |sums: &mut Vec<u64>, other: &[u64]| {
            sums.iter_mut().zip(other).for_each(|(sum, word)| *sum += word)
        };
        // A wave's last letters travel with the next one's first.
        while let Some(collective) = self.collective.as_ref().filter(|_| !self.quiet)
            && self.wave.advance_unflushed(context, collective, add)?
        {
            let finished_before = std::mem::replace(&mut self.finished_before, self.wave.words[1]);
            self.quiet = self.wave.words[0] == finished_before;
            if !self.quiet {
                self.start_wave(counts);
                // With nobody to wait for, waves would follow one another and nothing be served.
                if context.size() == 1 {
                    break;
                }
            }
        }
        context.flush()?;
        Ok(self.quiet && self.collective.as_ref().is_none_or(|it| it.is_settled(context)))
    }
}

impl<H: Host> Postmaster<H> {
    /// Returns once every request has been served, and reports this rank's failed sets. Collective.
    pub fn fence(&self) -> Result<()> {
        self.meet_in_fence("pst_fence")?;
        self.take_failures(Recipient::All)
    }

    pub(in crate::postmaster) fn meet_in_fence(&self, call: &'static str) -> Result<()> {
        let context = &*self.context;
        let wait = self.enter_fence(call)?;
        let _span = context.tracer().enter(Activity::Fence);
        let done = || {
            let requests = &mut *self.requests.borrow_mut();
            requests.fence.advance(context, [requests.made(), requests.finished()])
        };
        let awaited = || match &self.requests.borrow().fence {
            Fence { quiet: true, collective: Some(collective), .. } => {
                collective.creditors(context)
            }
            Fence { wave, .. } => wave.awaited().into_iter().collect(),
        };
        self.note_wait(self.in_use(|| context.wait(&wait, done, awaited))?);

        let mut requests = self.requests.borrow_mut();
        if requests.fence.wave.words[2] == 0 && requests.fence.vouched_for == requests.made() {
            requests.confirm_all_sets();
        }
        let number = requests.fence.collective.take().map(|collective| collective.tag.number);
        drop(requests);
        number.into_iter().for_each(|number| context.end(number));
        Ok(())
    }

    /// Begins a fence, or takes up the one that timed out.
    fn enter_fence(&self, call: &'static str) -> Result<Wait<'static>> {
        let (context, requests) = (&*self.context, &mut *self.requests.borrow_mut());
        context.check_open()?;
        context.check_may_meet()?;
        requests.check_released()?;
        self.send_all_joined(requests)?;
        requests.inbox.drop_started(context, &self.cursor);
        let (counts, fence) = ([requests.made(), requests.finished()], &mut requests.fence);
        if let Some(collective) =
            fence.collective.as_ref().filter(|collective| collective.call == call)
        {
            return Ok(collective.waiting(context));
        }
        fence.check_idle()?;
        let mut collective = Collective::new(Purpose { call, port: self.port });
        collective.step = Some(self.step.get());
        context.check_may_begin()?;
        context.begin(&mut collective);
        let wait = collective.waiting(context);
        let (newly_excused, running) = requests.running.excuse();
        fence.also_finished += newly_excused as u64;
        (fence.running, fence.quiet, fence.collective) = (running as u64, false, Some(collective));
        fence.start_wave(counts);
        Ok(wait)
    }
}
