//! Under `join=on`, small sets wait at their maker as records, and leave as one frame for each target.

use super::{Request, Requests, SETS, UNSENT};
use crate::buffer::{self, Need, Writer};
use crate::error::Result;
use crate::ids::Rank;
use crate::postmaster::{Address, Host, Postmaster, Recipient, record};
use crate::rank_map::RankMap;
use crate::transport::Body;

/// The most that gathers for a rank on this node, which serves one frame while the next is made; and for
/// one that MPI reaches, where each message has a price.
const NEAR_BYTES: usize = (2 << 10) - 64;
const FAR_BYTES: usize = 32 << 10;
const FIRST_BYTES: usize = 448;

/// The sets for one target. The writer's note counts them.
#[derive(Default)]
struct Gathering {
    writer: Writer,
    credit: u32,
}

pub struct Unsent {
    targets: RankMap<Gathering>,
    /// The stamp of them all.
    stamp: u64,
}

impl Unsent {
    pub fn new(size: usize) -> Self {
        Self { targets: RankMap::new(size), stamp: 0 }
    }

    /// Adds a set to those that are gathering for `rank`, if there are any, and room.
    #[inline(always)]
    pub fn try_add(&mut self, rank: i32, stamp: u64, address: Address, payload: &[u8]) -> bool {
        let Some(it) = self.targets.get_named(rank).filter(|_| stamp == self.stamp) else {
            return false;
        };
        let room = record::append(&mut it.writer, address, payload.len(), 1);
        room.map(|room| buffer::copy(room, payload)).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    pub fn trim(&mut self) {
        self.targets.spares().skip(16).for_each(|spare| spare.writer.clear());
    }
}

impl<H: Host> Postmaster<H> {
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
        if requests.unsent.stamp != context.collectives_returned() {
            self.send_all_joined(requests)?;
            requests.unsent.stamp = context.collectives_returned();
        }
        if requests.unsent.targets.get(to).is_some_and(|it| it.writer.run().len() + size > most) {
            self.send_joined(requests, to)?;
            context.flush()?;
        }
        let Gathering { writer, credit: credits } = requests.unsent.targets.try_entry(to)?;
        requests.noted[to.index()] |= UNSENT;
        self.wake();
        context.note_joined();
        let (gathered, capacity) = (writer.run().len(), writer.capacity());
        if gathered == 0 {
            writer.rewind();
        }
        if writer.spare() < size {
            let wanted = if gathered == 0 { capacity } else { 4 * capacity };
            let wanted = wanted.clamp(FIRST_BYTES, most).max(gathered + size);
            let place = self.lanes.rules().place(Recipient::One(to));
            writer.move_to(context.pool(), wanted, place, Need::Refusable)?;
            writer.warm_up();
        }
        // Under `max_buffer` no set may take the fast way.
        writer.allow(if credit == 0 { size.max(most.saturating_sub(gathered)) } else { size });
        record::append(writer, address, payload.len(), 1)
            .into_iter()
            .for_each(|room| buffer::copy(room, payload));
        *credits += credit;
        Ok(())
    }

    /// Sends the sets that have gathered for `to`. They may wait for a flush.
    #[inline(never)]
    pub(super) fn send_joined(&self, requests: &mut Requests, to: Rank) -> Result<()> {
        let unsent = &mut requests.unsent;
        let Some(Gathering { writer, credit }) = unsent.targets.get_mut(to) else { return Ok(()) };
        let count =
            Address { target: std::mem::take(&mut writer.note) as u64, ..Address::default() };
        let request = Request::new(count, unsent.stamp, self.step.get(), std::mem::take(credit));
        let sets = writer.seal();
        writer.forbid();
        unsent.targets.remove(to);
        requests.noted[to.index()] &= !UNSENT;
        if sets.is_empty() {
            return Ok(());
        }
        // Their maker has been told that they are on their way.
        self.post(requests, to, SETS, request.0, Body::Piece(&sets))
            .map_err(|error| self.context.fail(error))
    }

    /// Says whether there were any. They may wait for a flush.
    #[inline(always)]
    pub(in crate::postmaster) fn send_all_joined(&self, requests: &mut Requests) -> Result<bool> {
        let any = !requests.unsent.targets.is_empty();
        while let Some(last) = requests.unsent.targets.len().checked_sub(1) {
            let (to, _) = requests.unsent.targets.at(last);
            self.send_joined(requests, to)?;
        }
        Ok(any)
    }
}
