//! Declaring the ranks that this one sends to.

use std::cell::RefCell;

use super::{Host, Postmaster};
use crate::context::{Allreduce, Collective, Context, Purpose};
use crate::error::{Result, bail};
use crate::ids::Rank;
use crate::{memory, mpi};

const DECLARED: u32 = 0;
const NOTED: u32 = 1;

impl<H: Host> Postmaster<H> {
    /// Allows sends only to `ranks` and this rank, and chooses the algorithm again. Collective.
    pub fn declare_neighbors(&self, ranks: Result<&[i32]>) -> Result<()> {
        let (context, rules) = (&*self.context, self.lanes.rules());
        let collective =
            Collective::new(Purpose { call: "pst_declare_neighbors", port: self.port });
        let declare = |collective: &Collective| {
            let declared = ranks.and_then(|ranks| self.check_declaration(ranks));
            let wanted =
                |rank| declared.as_ref().map_or(true, |ranks| ranks.binary_search(&rank).is_ok());
            // Handlers may send while this call waits, and it may yet fail. So for now they get
            // what both the old list and the new one allow.
            let before: Vec<bool> =
                Rank::all(context.size()).map(|rank| rules.allows(rank)).collect();
            rules.restrict(|rank| before[rank.index()] && wanted(rank));
            if declared.is_ok() {
                self.lanes.disarm();
            }
            let outcome = declared.as_ref().map(drop).map_err(Clone::clone);
            let chosen = collective.agree(context, outcome, "", "").and_then(|()| {
                let peers = add_senders(context, collective, declared.clone()?)?;
                let steps = &mut *self.steps.borrow_mut();
                steps.chosen.declare(context, &mut steps.round, peers)
            });
            rules.restrict(|rank| if chosen.is_ok() { wanted(rank) } else { before[rank.index()] });
            chosen
        };
        self.in_use(|| context.run(collective, declare)).map(|()| self.announce_exchange())
    }

    /// The other ranks in the list, sorted.
    fn check_declaration(&self, ranks: &[i32]) -> Result<Vec<Rank>> {
        self.steps.borrow().check_idle()?;
        if !self.lanes.is_empty() {
            bail!(State, "messages are queued for this step; exchange them first");
        }
        ranks
            .iter()
            .try_for_each(|&rank| mpi::rank_or_null(rank, self.context.size()).map(drop))?;
        let mut ranks =
            memory::collect(ranks.iter().filter_map(|&rank| rank.try_into().ok()).map(Rank))?;
        ranks.retain(|&rank| rank != self.context.rank());
        ranks.sort_unstable();
        ranks.dedup();
        // For the copies of the list, and the ranks that declare this one.
        memory::check_room(32 * self.context.size())?;
        Ok(ranks)
    }
}

/// Adds to `peers` the ranks that have declared this one. Each declaration is acknowledged, and a
/// barrier that ranks join once theirs are shows that none is still on its way.
fn add_senders(
    context: &Context,
    collective: &Collective,
    mut peers: Vec<Rank>,
) -> Result<Vec<Rank>> {
    peers.iter().try_for_each(|&peer| collective.send(context, peer, DECLARED, &[]))?;
    let state = RefCell::new((peers.clone(), Allreduce::default()));
    state.borrow_mut().1.start(collective);
    let done = || {
        let (unnoted, barrier) = &mut *state.borrow_mut();
        while let Some(letter) = collective.try_receive(context, None, DECLARED) {
            collective.send(context, letter.source, NOTED, &[])?;
            peers.push(letter.source);
        }
        while let Some(letter) = collective.try_receive(context, None, NOTED) {
            unnoted.retain(|&peer| peer != letter.source);
        }
        Ok(unnoted.is_empty() && barrier.advance(context, collective, |_, _| ())?)
    };
    let awaited = || {
        let (unnoted, barrier) = &*state.borrow();
        unnoted.iter().copied().chain(barrier.awaited()).collect()
    };
    collective.wait(context, done, awaited)?;
    Ok(peers)
}
