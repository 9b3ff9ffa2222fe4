//! Under `join=on`, small sets wait at their maker as records, and leave as one frame for each target.
//!
//! They leave before a collective call begins or returns, so those in one frame share its stamp and step.

use super::{Petition, Requests, SETS, UNSENT};
use crate::abi::InlineQueue;
use crate::buffer::{self, Need, Writer};
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;
use crate::postmaster::{Address, Host, Postmaster, Recipient, record};
use crate::transport::Body;

/// The most that gathers for a rank on this node, which serves one frame while the next is made; and for
/// one that MPI reaches, where each message has a price.
const NEAR_BYTES: usize = (4 << 10) - 256;
const FAR_BYTES: usize = 32 << 10;
const FIRST_BYTES: usize = 256;
/// The inline calls count records in the high half of a writer's note.
const ONE_SET: usize = 1 << 32;

/// The sets for one target. The header's inline `pst_set` sees it as a queue, and appends to it.
#[derive(Default)]
#[repr(C, align(64))]
struct Gathering {
    writer: Writer,
    credit: u32,
    /// The size of the last frame, and its target's place in `Unsent::targets`.
    last_size: u32,
    place: u32,
}

const _: () = assert!(size_of::<Gathering>() == size_of::<InlineQueue>());

#[derive(Default)]
pub struct Unsent {
    /// One for each rank, from the first joined set on.
    all: Vec<Gathering>,
    targets: Vec<Rank>,
}

impl Unsent {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.targets.iter().map(|to| (self.all[to.index()].writer.note / ONE_SET) as u64).sum()
    }
}

impl<H: Host> Postmaster<H> {
    /// What the inline `pst_set` does: adds a set to those that are gathering for `rank`, if there are
    /// any, and room. It cannot panic.
    #[inline(always)]
    pub fn try_join_set(&self, rank: i32, address: Address, payload: &[u8]) -> bool {
        let Some(queue) = self.lanes.joined_sets.queue(rank) else { return false };
        // SAFETY: the table shows `Unsent::all`, which never moves. References to that are made only
        // while no handler runs.
        let writer = unsafe { &mut (*queue.cast::<Gathering>()).writer };
        let room = record::append(writer, address, payload.len(), ONE_SET);
        room.map(|room| buffer::copy(room, payload)).is_some()
    }

    /// Adds a set to those that gather for `to`. If that fails, nothing is lost.
    pub(super) fn join_set(
        &self,
        requests: &mut Requests,
        to: Rank,
        address: Address,
        credit: u32,
        payload: &[u8],
    ) -> Result<()> {
        let (context, size) = (&*self.context, record::size(address, payload.len()));
        let most = if context.topology().is_far(to) { FAR_BYTES } else { NEAR_BYTES };
        let unsent = &mut requests.unsent;
        if unsent.all.is_empty() {
            unsent.targets.try_reserve_exact(context.size())?;
            unsent.all = memory::filled(context.size(), Gathering::default)?;
            self.lanes.joined_sets.show(unsent.all.as_mut_ptr().cast(), context.size());
        }
        if unsent.all[to.index()].writer.run().len() + size > most {
            self.send_joined(requests, to)?;
            context.flush()?;
        }
        let Unsent { all, targets } = &mut requests.unsent;
        let Gathering { writer, credit: credits, last_size, place } = &mut all[to.index()];
        let gathered = writer.run().len();
        if writer.spare() < size {
            let wanted = (4 * gathered).max(*last_size as usize).clamp(FIRST_BYTES, most);
            // A burst's last frame is short, and must not make the next burst's first one grow again.
            let wanted = if wanted > most / 16 { most } else { wanted };
            let place = self.lanes.rules().place(Recipient::One(to));
            writer.move_to(context.pool(), wanted.max(gathered + size), place, Need::Refusable)?;
            writer.warm_up();
        }
        if gathered == 0 {
            *place = targets.len() as u32;
            targets.push(to);
            requests.noted[to.index()] |= UNSENT;
            self.wake();
            context.note_joined();
        }
        // Under `max_buffer` no set may take the fast way.
        writer.allow(if credit == 0 { size.max(most.saturating_sub(gathered)) } else { size });
        if let Some(room) = record::append(writer, address, payload.len(), ONE_SET) {
            buffer::copy(room, payload);
        }
        *credits += credit;
        Ok(())
    }

    /// Sends the sets that have gathered for `to`. They may wait for a flush.
    #[inline(never)]
    pub(super) fn send_joined(&self, requests: &mut Requests, to: Rank) -> Result<()> {
        if requests.noted[to.index()] & UNSENT == 0 {
            return Ok(());
        }
        requests.noted[to.index()] &= !UNSENT;
        let Unsent { all, targets } = &mut requests.unsent;
        let Gathering { mut writer, credit, place, .. } = std::mem::take(&mut all[to.index()]);
        targets.swap_remove(place as usize);
        if let Some(moved) = targets.get(place as usize) {
            all[moved.index()].place = place;
        }
        let (count, sets) = ((writer.note / ONE_SET) as u64, writer.seal());
        all[to.index()].last_size = sets.len() as u32;
        // Their maker has been told that they are on their way.
        self.send_counted(requests, to, count, |requests| {
            let (stamp, step) = (self.context.collectives_returned(), self.step.get());
            let head = Petition::new(Address::new(0, count), stamp, step, credit);
            self.post(requests, to, SETS, head.0, Body::Piece(&sets))
        })
        .map_err(|error| self.context.fail(error))
    }

    /// Says whether there were any. They may wait for a flush.
    #[inline(always)]
    pub(in crate::postmaster) fn send_all_joined(&self, requests: &mut Requests) -> Result<bool> {
        let any = !requests.unsent.is_empty();
        while let Some(&to) = requests.unsent.targets.last() {
            self.send_joined(requests, to)?;
        }
        Ok(any)
    }
}
