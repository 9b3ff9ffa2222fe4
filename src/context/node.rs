//! What the ranks of one node do together in the memory that they share.

use std::sync::Arc;
use std::time::Duration;

use super::{Collective, Context, Serving, Waited};
use crate::error::Result;
use crate::ids::Rank;
use crate::transport::shm::{Barrier, NodeMemory, QueueSweep, SharedWords};
use crate::transport::{Next, Port};

/// After so many yields a wait goes on in the usual way, which drives every part and looks for stalls.
const QUICK_TURNS: u32 = 3;

/// Tells a rank that all of its node have arrived, and that it has the frames which they sent it
/// before. Nobody needs a rank's help once it has arrived and its collective is settled.
pub struct NodeBarrier {
    barrier: Barrier,
    /// Once all have arrived: the seat of the last, and how far this rank is with their frames.
    passing: Option<(usize, QueueSweep)>,
    result: Vec<u64>,
}

impl NodeBarrier {
    /// A barrier that can combine `capacity` words, unless the node has no shared memory for one, which
    /// all its ranks then find. It never waits. The ranks call it alike, at most four times in a
    /// collective, and before they agree on that collective's outcome.
    pub fn open(context: &Context, capacity: usize) -> Result<Option<Self>> {
        let made =
            context.router.borrow_mut().near().barrier(context.collectives_begun(), capacity);
        let Some(mut barrier) = made? else { return Ok(None) };
        let mut result = Vec::new();
        result.try_reserve_exact(barrier.parts().0.capacity())?;
        Ok(Some(Self { barrier, passing: None, result }))
    }

    /// Arrives, which a rank may do again once it knows that all have. `combine` must be commutative
    /// and associative, and never gets an empty side. Words beyond the capacity, which may stand for
    /// several ranks, go to `spill` and not into the result.
    #[inline]
    pub fn arrive(
        &mut self,
        context: &Context,
        collective: &Collective,
        words: &mut Vec<u64>,
        combine: impl FnMut(&mut Vec<u64>, &[u64]),
        spill: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<()> {
        context
            .router
            .borrow_mut()
            .near()
            .before_barrier(|to, receipt| collective.owe(to, receipt));
        self.passing = None;
        self.result.clear();
        let (tree, memory) = self.barrier.parts();
        tree.arrive(memory, [words, &mut self.result], combine, spill)
    }

    /// Whether all have arrived, and the frames that they sent before have been given to their parts.
    /// No frame announces it.
    #[inline(always)]
    pub fn is_passed(&mut self, context: &Context) -> bool {
        if self.passing.is_none() {
            let (tree, memory) = self.barrier.parts();
            self.passing =
                tree.outcome(memory, &mut self.result).map(|last| (last, QueueSweep::default()));
        }
        self.passing.as_mut().is_some_and(|(_, sweep)| context.router.borrow_mut().sweep(sweep))
    }

    /// All ranks' words combined, once it is passed.
    pub fn result(&self) -> &[u64] {
        &self.result
    }

    /// The rank that came last, once all have.
    pub fn last(&self, context: &Context) -> Option<Rank> {
        self.passing.as_ref().map(|&(seat, _)| context.topology.members()[seat])
    }

    /// The ranks that keep it from being passed.
    pub fn missing(&self, context: &Context) -> Vec<Rank> {
        let seats = match &self.passing {
            None => self.barrier.absent(),
            Some((_, sweep)) => sweep.awaited().into_iter().collect(),
        };
        seats.into_iter().map(|seat| context.topology.members()[seat]).collect()
    }
}

impl Context {
    /// The start of a wait on one node with more ranks than cores, which as a rule is over once each has had a
    /// turn. Each turn finds the caches cold, so it touches as little as it can. The arguments are those
    /// of `spin`. Says whether the wait is over, and how long it has been.
    #[inline(always)]
    pub fn take_turns(
        &self,
        far: bool,
        expected: Option<(Port, u8)>,
        take: impl Fn() -> Result<()>,
        done: impl Fn() -> Result<bool>,
    ) -> Result<(bool, Option<Waited>)> {
        if far || !self.topology.crowded || !self.topology.shared {
            return Ok((false, None));
        }
        let now = || self.progress.tick_clock.read(&*self.clock);
        let (start, mut is_over) = (now(), false);
        let (mut turns, mut bursts) = (QUICK_TURNS, 4 * self.topology.members().len());
        while !is_over && turns > 0 && bursts > 0 {
            let mut router = self.router.borrow_mut();
            let (next, is_busy) = (router.peek(), router.is_busy());
            drop(router);
            match next {
                Some(Next::Small(port, kind)) if Some((port, kind)) == expected => take()?,
                None if !is_busy && self.progress.requests.get() == 0 => {
                    self.clock.yield_now();
                    turns -= 1;
                }
                Some(_) => _ = self.take_frames(false, Serving::All)?,
                None => break,
            }
            bursts -= usize::from(next.is_some());
            is_over = done()?;
        }
        let time = Duration::from_nanos(now().saturating_sub(start));
        let rank = self.progress.last_source.get();
        Ok((is_over, Some(Waited { time, rank })))
    }

    /// Words for all ranks of the node, on the terms of [`NodeBarrier::open`].
    pub fn shared_words(&self, size: usize) -> Result<Option<SharedWords>> {
        self.router.borrow_mut().near().shared_words(self.collectives_begun(), size)
    }

    /// The memory that this rank shares with others, if it does.
    pub fn node_memory(&self) -> Option<Arc<NodeMemory>> {
        self.router.borrow_mut().near().memory().cloned()
    }
}
