//! Making sets, and waiting until they have run.

use std::time::Duration;

use super::{FLUSH, LAGGING_SET, Requests, SET, SMALL, TOUCHED, UNFLUSHED};
use crate::buffer::{Draft, Need, Piece, padded};
use crate::context::{Context, Wait};
use crate::error::{Result, bail, error};
use crate::ids::Rank;
use crate::postmaster::{Address, Host, Postmaster, Recipient};
use crate::rank_map::RankMap;
use crate::trace::Activity;
use crate::transport::Body;

/// Under `max_buffer`, a set counts in whole units of this size, with one more for its head.
pub const CREDIT_UNIT: usize = 64;

/// How long a flush goes on waiting while this rank's exchange keeps a handler of some other rank waiting.
const BLOCKED_GRACE: Duration = Duration::from_secs(1);
/// Under `join=on`, a payload up to this size waits for others.
const LARGEST_JOINED: usize = 512;

/// This rank's sets to one target. A set is known by the count of all sets when it was made, and stands
/// for those that follow it by the fast way.
#[derive(Clone, Copy, Default)]
struct Unconfirmed {
    latest: u64,
    /// The latest when a flush was last sent, and when one was last answered.
    asked: u64,
    confirmed: u64,
}

struct Reserved {
    to: Recipient,
    address: Address,
    credit: u32,
    draft: Draft,
}

pub struct Sets {
    pub made: u64,
    join: bool,
    unconfirmed: RankMap<Unconfirmed>,
    /// The targets that the flush in progress waits for.
    flushing: Vec<Rank>,
    reserved: Option<Reserved>,
}

impl Sets {
    pub fn new(context: &Context) -> Self {
        Self {
            made: 0,
            join: context.settings().join,
            unconfirmed: RankMap::new(context.size()),
            flushing: Vec::new(),
            reserved: None,
        }
    }

    fn joins(&self, payload: &[u8]) -> bool {
        self.join && payload.len() <= LARGEST_JOINED
    }

    #[inline(always)]
    fn make_room(&mut self, target: Rank) -> Result<()> {
        if self.unconfirmed.get(target).is_none() {
            *self.unconfirmed.try_entry(target)? = Unconfirmed::default();
        }
        Ok(())
    }

    pub fn confirm(&mut self, target: Rank, up_to: u64) {
        match self.unconfirmed.get_mut(target) {
            Some(sets) if sets.latest > up_to => sets.confirmed = up_to,
            _ => self.unconfirmed.remove(target),
        }
    }

    fn is_flushed(&self, target: Rank) -> bool {
        self.unconfirmed.get(target).is_none_or(|sets| sets.confirmed >= sets.asked)
    }
}

impl Requests {
    pub(super) fn confirm_all_sets(&mut self) {
        while let Some(target) = self.sets.unconfirmed.pop() {
            self.noted[target.index()] &= !UNFLUSHED;
        }
    }
}

impl<H: Host> Postmaster<H> {
    /// The fast way to `set`, which does nothing unless all is well. It checks `rank` itself.
    #[inline(always)]
    pub fn try_set(&self, rank: i32, address: Address, payload: &[u8]) -> bool {
        let requests = &mut *self.requests.borrow_mut();
        let sent = !requests.sets.join
            && !self.context.chain_lags()
            && self.try_request(requests, (rank, TOUCHED | UNFLUSHED), SET, address, 0, payload);
        requests.sets.made += u64::from(sent);
        sent
    }

    #[inline(never)]
    pub fn set(&self, to: Recipient, address: Address, payload: &[u8]) -> Result<()> {
        self.check_may_request()?;
        let count = to.count(self.context.size());
        let credit = self.credit_for(payload.len(), count);
        self.charged(credit as usize * count, || {
            let joins = self.requests.borrow().sets.joins(payload);
            if joins || payload.len().saturating_mul(count) <= SMALL {
                return self.send_sets(to, address, credit, Body::Bytes(payload));
            }
            self.send_sets(to, address, credit, Body::Piece(&self.copy_for(to, payload)?))
        })
    }

    /// As `set`, for one that other ranks already wait for. It may use up the headroom.
    #[cold]
    pub fn set_essential(&self, to: Rank, address: Address, payload: &[u8]) -> Result<()> {
        self.context.check_open()?;
        self.context.dispatch_joined()?;
        let credit = self.credit_for(payload.len(), 1);
        self.charged(credit as usize, || {
            self.to_each(std::iter::once(to), |to| {
                let requests = &mut *self.requests.borrow_mut();
                self.send_unjoined(requests, to, address, credit, Body::Bytes(payload))
            })
        })
    }

    /// Begins a set whose payload the caller fills in place. `set_commit` sends it.
    pub fn set_reserve(
        &self,
        to: Recipient,
        address: Address,
        size: usize,
    ) -> Result<std::ptr::NonNull<u8>> {
        self.check_may_request()?;
        if self.requests.borrow().sets.reserved.is_some() {
            bail!(State, "a set is already reserved; send it with pst_set_commit first");
        }
        let count = to.count(self.context.size());
        let credit = self.credit_for(size, count);
        let place = self.lanes.rules().place(to);
        let draft = self.charged(credit as usize * count, || {
            self.context.pool().draft(size, place, Need::Refusable)
        })?;
        let start = draft.address();
        self.requests.borrow_mut().sets.reserved = Some(Reserved { to, address, credit, draft });
        Ok(start)
    }

    pub fn set_commit(&self) -> Result<()> {
        self.context.check_open()?;
        let reserved = self.requests.borrow_mut().sets.reserved.take();
        let Reserved { to, address, credit, draft } = reserved
            .ok_or_else(|| error!(State, "no set is reserved; call pst_set_reserve first"))?;
        self.send_sets(to, address, credit, Body::Piece(&draft.finish()))
            .map_err(|error| self.context.fail(error))
    }

    /// Gives each rank with a size above 0 the prefix and its slice of `data`, as one set.
    pub fn set_vec(
        &self,
        address: Address,
        prefix: &[u8],
        mut data: &[u8],
        sizes: &[usize],
    ) -> Result<()> {
        self.check_may_request()?;
        let slices = || {
            Rank::all(sizes.len())
                .zip(sizes)
                .filter(|&(_, &size)| size > 0)
                .map(|(rank, size)| (rank, prefix.len() + size))
        };
        let total = slices().fold(0, |total: usize, (_, size)| total.saturating_add(padded(size)));
        let credits = slices().map(|(_, size)| self.credit_for(size, 1) as usize).sum();
        self.charged(credits, || {
            let place = self.lanes.rules().place(Recipient::All);
            let mut draft = self.context.pool().draft(total, place, Need::Refusable)?;
            let mut room = &mut draft[..];
            for (_, size) in slices() {
                let slice;
                (slice, data) = data.split_at(size - prefix.len());
                room[..prefix.len()].copy_from_slice(prefix);
                room[prefix.len()..size].copy_from_slice(slice);
                room = &mut room[padded(size)..];
            }
            let (all, mut start) = (draft.finish(), 0);
            self.to_each(slices(), |(rank, size)| {
                let piece: Piece = all.slice(start..start + size);
                start += padded(size);
                self.send_set(
                    &mut self.requests.borrow_mut(),
                    rank,
                    address,
                    self.credit_for(size, 1),
                    Body::Piece(&piece),
                )
            })
        })
    }

    /// What each of `count` targets of one payload counts against `max_buffer`, in units.
    fn credit_for(&self, size: usize, count: usize) -> u32 {
        let units = || size.div_ceil(count.max(1)).div_ceil(CREDIT_UNIT) + 1;
        if self.lanes.rules().is_capped() { units().try_into().unwrap_or(u32::MAX) } else { 0 }
    }

    /// Counts `credits` against `max_buffer`, unless `make` fails.
    fn charged<T>(&self, credits: usize, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let (rules, size) = (self.lanes.rules(), credits * CREDIT_UNIT);
        // Credit may be waiting to be picked up.
        while let Err(error) = rules.charge(size, 0) {
            if !self.context.advance()? {
                return Err(error);
            }
        }
        make().inspect_err(|_| rules.refund(size))
    }

    fn send_sets(
        &self,
        to: Recipient,
        address: Address,
        credit: u32,
        body: Body<'_>,
    ) -> Result<()> {
        self.to_each(to.ranks(self.context.rank(), self.context.size()), |rank| {
            self.send_set(&mut self.requests.borrow_mut(), rank, address, credit, body)
        })
    }

    fn send_set(
        &self,
        requests: &mut Requests,
        to: Rank,
        address: Address,
        credit: u32,
        body: Body<'_>,
    ) -> Result<()> {
        if requests.sets.joins(body.bytes()) && !self.context.chain_lags() {
            requests.sets.make_room(to)?;
            self.touch(requests, to)?;
            return self.join_set(requests, to, address, credit, body.bytes());
        }
        self.send_unjoined(requests, to, address, credit, body)
    }

    #[inline(always)]
    fn send_unjoined(
        &self,
        requests: &mut Requests,
        to: Rank,
        address: Address,
        credit: u32,
        body: Body<'_>,
    ) -> Result<()> {
        let kind = if self.context.chain_lags() { LAGGING_SET } else { SET };
        self.send_counted(requests, to, 1, |requests| {
            self.request(requests, to, kind, address, credit, body)
        })?;
        // Under `max_buffer` no set may take the fast way.
        requests.noted[to.index()] |= if credit == 0 { UNFLUSHED } else { 0 };
        Ok(())
    }

    /// Has `send` send `count` sets to `to`, and notes them for the step and for flushes.
    #[inline(always)]
    pub(super) fn send_counted(
        &self,
        requests: &mut Requests,
        to: Rank,
        count: u64,
        send: impl FnOnce(&mut Requests) -> Result<()>,
    ) -> Result<()> {
        requests.sets.make_room(to)?;
        self.touch(requests, to)?;
        send(requests)?;
        requests.sets.made += count;
        requests.sets.unconfirmed.entry(to).latest = requests.sets.made;
        Ok(())
    }

    /// Hands all sets and gets to the transport, without waiting.
    pub fn dispatch(&self) -> Result<()> {
        self.context.dispatch_all()
    }

    /// Waits until this rank's sets to `targets` have run, and reports those that failed.
    pub fn flush(&self, targets: Recipient) -> Result<()> {
        let context = &*self.context;
        context.check_open()?;
        context.check_outside_handlers()?;
        self.ask_for_flush(targets)?;
        let mut blocked_since = None;
        let done = || {
            if context.any_collective_in_progress() {
                self.check_flush_can_end(&mut blocked_since)?;
            }
            let sets = &mut self.requests.borrow_mut().sets;
            while sets.flushing.last().is_some_and(|&target| sets.is_flushed(target)) {
                sets.flushing.pop();
            }
            Ok(sets.flushing.is_empty())
        };
        let awaited = || {
            let sets = &self.requests.borrow().sets;
            sets.flushing.iter().copied().filter(|&target| !sets.is_flushed(target)).collect()
        };
        let wait =
            Wait { step: Some(self.step.get()), ..Wait::new("pst_flush", self.is_far(targets)) };
        let _span = context.tracer().enter(Activity::Request);
        self.note_wait(self.in_use(|| context.wait(&wait, done, awaited))?);
        self.take_failures(targets)
    }

    /// Between the begin and end of an exchange, a handler elsewhere may wait in a get that is not due
    /// here before the end. A flush that is behind that handler, or behind another such, never returns.
    #[cold]
    fn check_flush_can_end(&self, blocked_since: &mut Option<Duration>) -> Result<()> {
        let (context, requests) = (&*self.context, self.requests.borrow());
        let is_awaited = |&rank: &Rank| !requests.sets.is_flushed(rank);
        let stuck = requests.inbox.makers_stuck(context.due_stamp()).max_by_key(is_awaited);
        let Some(maker) = stuck.filter(|_| requests.sets.flushing.iter().any(is_awaited)) else {
            *blocked_since = None;
            return Ok(());
        };
        let grace = if is_awaited(&maker) { BLOCKED_GRACE / 4 } else { BLOCKED_GRACE };
        let grace = context.settings().timeout.map_or(grace, |timeout| grace.min(timeout / 2));
        if context.now() > *blocked_since.get_or_insert(context.now()) + grace {
            bail!(
                State,
                "a handler on rank {maker} waits in a get that this rank can serve only once its exchange has returned; call pst_exchange_end, then flush again"
            );
        }
        Ok(())
    }

    fn ask_for_flush(&self, targets: Recipient) -> Result<()> {
        let (requests, own) = (&mut *self.requests.borrow_mut(), self.context.rank());
        if targets.includes(own, own) {
            requests.check_released()?;
        }
        self.send_all_joined(requests)?;
        let Sets { flushing, unconfirmed, .. } = &mut requests.sets;
        flushing.clear();
        flushing.try_reserve(unconfirmed.len())?;
        match targets {
            Recipient::One(rank) => flushing.extend(unconfirmed.get(rank).map(|_| rank)),
            _ => flushing.extend(
                unconfirmed
                    .iter()
                    .map(|(rank, _)| rank)
                    .filter(|&rank| targets.includes(rank, own)),
            ),
        }
        for place in 0..flushing.len() {
            let target = requests.sets.flushing[place];
            let sets = *requests.sets.unconfirmed.entry(target);
            // After a timeout, the question is already on its way.
            if sets.asked < sets.latest {
                let address = Address { target: sets.latest, ..Address::default() };
                self.request(requests, target, FLUSH, address, 0, Body::EMPTY)?;
                requests.sets.unconfirmed.entry(target).asked = sets.latest;
                requests.noted[target.index()] &= !UNFLUSHED;
            }
        }
        self.context.flush()
    }

    #[inline(always)]
    pub(super) fn is_far(&self, to: Recipient) -> bool {
        match to {
            Recipient::One(rank) => self.context.topology().is_far(rank),
            _ => self.context.topology().has_far_ranks(),
        }
    }
}
