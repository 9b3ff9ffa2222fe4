//! Waiting for a step's parcels: first for each peer in turn, then for whatever comes, and then with a clock.

use crate::context::{Serving, Wait, Waited};
use crate::error::Result;
use crate::postmaster::exchange::{PARCEL, Round};
use crate::postmaster::{Host, Postmaster};

/// The most last frames that are searched for each peer's.
const FEW_EARLY: usize = 32;

impl<H: Host> Postmaster<H> {
    #[inline(always)]
    pub(super) fn await_all(&self, call: &'static str) -> Result<()> {
        if self.hear_peers()? { Ok(()) } else { self.await_parcels(call) }
    }

    /// Takes the peers' last frames one after the other, while each comes soon and alone. That spares
    /// the search for what has come, and they are then in order. Says whether the wait is over.
    #[inline(always)]
    fn hear_peers(&self) -> Result<bool> {
        let context = &*self.context;
        let mut steps = self.steps.borrow_mut();
        if steps.chosen.peers.is_empty() || !context.may_listen_to_one() {
            return Ok(false);
        }
        if steps.chosen.peers.len() + 1 < context.size() {
            // The other ranks are not heard meanwhile.
            drop(steps);
            if !context.take_one_round()? {
                return Ok(false);
            }
            steps = self.steps.borrow_mut();
        }
        let steps = &mut *steps;
        let (early, round) = (steps.round.intake().ended.len(), &mut steps.round);
        if early > FEW_EARLY {
            return Ok(false);
        }
        for &peer in &steps.chosen.peers {
            let was_early =
                early > 0 && round.intake().ended[..early].iter().any(|it| it.0 == peer);
            if !was_early && !round.hear(context, peer)? {
                return Ok(false);
            }
        }
        round.collective.settle_soon(context)?;
        steps.advance(context)
    }

    #[inline(always)]
    fn await_parcels(&self, call: &'static str) -> Result<()> {
        let context = &*self.context;
        let (far, on_barrier) = {
            let Round { node, is_self_paced, .. } = &self.steps.borrow().round;
            // No frame announces that a barrier is passed.
            (context.topology().has_far_ranks() && !is_self_paced, node.is_some() || *is_self_paced)
        };
        let arrived = context.spin(
            far,
            Serving::All,
            (self.port, PARCEL),
            on_barrier,
            #[inline(always)]
            || self.take_parcels(),
            #[inline(always)]
            || self.steps.borrow_mut().advance(context),
        );
        if arrived? { Ok(()) } else { self.await_step(call, far) }
    }

    #[inline(never)]
    fn await_step(&self, call: &'static str, far: bool) -> Result<()> {
        let context = &*self.context;
        let mut done = || self.steps.borrow_mut().may_end(context);
        let (is_over, mut waited) =
            context.take_turns(far, Some((self.port, PARCEL)), || self.take_parcels(), done)?;
        if !is_over {
            let wait = Wait { call, far, ..self.steps.borrow().round.collective.waiting(context) };
            let rest =
                context.wait_long(&wait, &mut done, &|| self.steps.borrow().awaited(context))?;
            let before = waited.map(|waited| waited.time).unwrap_or_default();
            waited = rest.map(|rest| Waited { time: before + rest.time, ..rest }).or(waited);
        }
        // The very last frame may be a punctual rank's next one.
        let last = self.steps.borrow().round.intake().ended.last().map(|&(rank, _)| rank);
        self.note_wait(waited.map(|waited| Waited { rank: last.unwrap_or(waited.rank), ..waited }));
        Ok(())
    }

    /// Takes a burst of parcels, up to their sender's last.
    #[inline(always)]
    pub(in crate::postmaster) fn take_parcels(&self) -> Result<()> {
        let (context, round) = (&*self.context, &mut self.steps.borrow_mut().round);
        context.receive_burst(
            self.port,
            PARCEL,
            #[inline(always)]
            |frame| {
                round.accept(context, frame).map_err(|error| context.refuse(frame, error))?;
                Ok(!Round::is_last(frame))
            },
        )
    }
}
