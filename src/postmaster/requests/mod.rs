//! Sets and gets, which the target serves whenever it waits or polls.
//!
//! A request is one frame, or a record in a frame of joined sets. It carries the number of collective calls that had returned at its maker,
//! and does not start before as many have at its target. That does the work of a barrier.

mod fence;
mod gets;
mod inbox;
mod joined;
mod reply;
mod serve;
mod sets;
mod tickets;
mod values;

pub use crate::abi::Ticket;
pub use gets::Joined;
pub(super) use inbox::Cursor;
pub use reply::Reply;
pub use values::Values;

use std::collections::BTreeMap;

use super::handlers::Failures;
use super::lanes::Rules;
use super::{Address, Host, Postmaster, Recipient};
use crate::buffer::{Need, Piece, Scratch};
use crate::context::{Chain, Context};
use crate::error::{Lossy, Result, bail, format_what_fits};
use crate::ids::{Rank, Step};
use crate::memory;
use crate::rank_map::RankMap;
use crate::transport::{Body, Frame, Head, View};

/// The kinds of frame. Sets, gets and flushes are served in order.
pub const FIRST_KIND: u8 = SET;
const SET: u8 = 16;
const GET: u8 = 17;
/// Asks for `FLUSHED`, with the same first word, once the sets before it have run.
const FLUSH: u8 = 18;
const REPLY: u8 = 19;
const FLUSHED: u8 = 20;
/// A set has failed. The body says how.
const FAILED: u8 = 21;
/// A set has left its target's queue, and the first word no longer counts against `max_buffer`.
const CREDIT: u8 = 22;
/// A reply has reached its get's maker, and the first word no longer counts against `max_buffer`.
const TAKEN: u8 = 23;
/// Joined sets. The head has their number for a target, and the body their records.
const SETS: u8 = 24;
/// A get that a getter made. The body starts with two words: its chain's links and origin.
const CHAINED_GET: u8 = 25;
/// A set that a getter made, whose chain lags: it began before a collective call that has returned at the
/// set's maker.
const LAGGING_SET: u8 = 26;
/// A handler or getter waits for the get whose id is the first word. It says so at once if its chain lags,
/// and otherwise when the wait has lasted.
const URGE: u8 = 27;

/// The rank is in `touched`; and it is known to have sets that no flush has asked about; and
/// joined sets may be waiting for it, which nothing may overtake.
const TOUCHED: u8 = 1;
const UNFLUSHED: u8 = 2;
const UNSENT: u8 = 4;

/// A payload up to this size goes straight to the transport, which copies it.
const SMALL: usize = 2048;

/// A request's head: the target; the handler and the stamp; the step and an id. For a get the id
/// finds its place at the maker, and for a set it is the credit to return.
#[derive(Clone, Copy)]
struct Petition([u64; 3]);

impl Petition {
    #[inline(always)]
    fn new(address: Address, stamp: u64, step: Step, id: u32) -> Self {
        let handler = u64::from(address.handler.0);
        Self([address.target, handler | stamp << 32, u64::from(id) | step.0 << 32])
    }

    #[inline(always)]
    fn of(frame: &View<'_>) -> Self {
        let [first, second, third] = frame.head.words;
        Self([first, second, third])
    }

    #[inline(always)]
    fn address(&self) -> Address {
        Address::new(self.0[1] as u32, self.0[0])
    }

    #[inline(always)]
    fn id(&self) -> u32 {
        self.0[2] as u32
    }

    /// How many sets a frame of joined ones has.
    fn count(&self) -> usize {
        self.0[0] as usize
    }

    /// The chain that a get begins, at a rank where about `returned` collective calls have returned.
    #[inline(always)]
    fn chain(&self, returned: u64) -> Chain {
        Chain { links: 0, origin: widen((self.0[1] >> 32) as u32, returned) }
    }

    /// Whether it may start at a rank where `returned` collective calls have returned.
    #[inline(always)]
    fn is_due(&self, returned: u64) -> bool {
        self.chain(returned).origin <= returned
    }

    #[inline(always)]
    fn step(&self, near: Step) -> Step {
        Step(widen((self.0[2] >> 32) as u32, near.0))
    }
}

/// The count with these `low` bits that is closest to `near`. Ranks are never 2³¹ calls apart.
#[inline(always)]
fn widen(low: u32, near: u64) -> u64 {
    near.wrapping_add_signed(low.wrapping_sub(near as u32).cast_signed().into())
}

pub(super) struct Requests {
    inbox: inbox::Inbox,
    running: serve::Running,
    untaken: reply::Untaken,
    gets: tickets::Gets,
    sets: sets::Sets,
    unsent: joined::Unsent,
    fence: fence::Fence,
    /// Other ranks that were sent requests since the last exchange began.
    touched: RankMap<()>,
    /// For each rank, the notes about it that decide whether a request can take the fast way.
    noted: Box<[u8]>,
    /// Failed sets that have not been reported, by their targets.
    failures: BTreeMap<Rank, Failures>,
    holds: u32,
    scratch: Scratch,
}

impl Requests {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            inbox: inbox::Inbox::new(context.size()),
            running: serve::Running::default(),
            untaken: reply::Untaken::new(context),
            unsent: joined::Unsent::default(),
            gets: tickets::Gets::new(context.settings().max_buffer),
            sets: sets::Sets::new(context),
            fence: fence::Fence::default(),
            touched: RankMap::new(context.size()),
            noted: memory::filled(context.size(), || 0)?.into(),
            failures: BTreeMap::new(),
            holds: 0,
            scratch: Scratch::new(context.pool()),
        })
    }

    #[inline(always)]
    pub fn accept(&mut self, context: &Context, rules: &Rules, frame: &View<'_>) -> Result<()> {
        match frame.head.kind {
            SET | GET | FLUSH | SETS | CHAINED_GET | LAGGING_SET => {
                return self.inbox.push(context, frame);
            }
            URGE => {
                self.inbox.urge(frame.source, frame.head.words[0] as u32);
                return Ok(());
            }
            REPLY => {
                context.tracer().received(frame.source, 1, frame.body.len());
                return self.gets.accept(context, frame);
            }
            TAKEN => {
                self.untaken.remove(frame.source, frame.head.words[0] as usize);
                return Ok(());
            }
            FLUSHED => {
                self.sets.confirm(frame.source, frame.head.words[0]);
                return Ok(());
            }
            FAILED => self.note_failure(frame.source, frame.body),
            _ => rules.refund(frame.head.words[0] as usize),
        }
        self.fence.also_finished += 1;
        Ok(())
    }

    #[cold]
    fn note_failure(&mut self, target: Rank, text: &[u8]) {
        self.failures
            .entry(target)
            .or_default()
            .add(|| format_what_fits(format_args!("{}", Lossy(text))));
    }

    /// Refuses a collective that promises to serve requests, if it could not.
    #[inline(always)]
    pub fn check_may_serve(&self) -> Result<()> {
        self.check_released()?;
        self.fence.check_idle()
    }

    #[inline(always)]
    fn check_released(&self) -> Result<()> {
        if self.holds > 0 {
            bail!(State, "this call must serve requests, which are held; call pst_release first");
        }
        Ok(())
    }

    /// Moves the ranks that were sent requests to `touched`.
    #[inline(always)]
    pub fn hand_over_touched(&mut self, touched: &mut RankMap<()>) {
        while let Some(rank) = self.touched.pop() {
            self.noted[rank.index()] = 0;
            touched.entry(rank);
        }
    }

    /// All sets and gets ever made.
    #[inline(always)]
    pub fn made(&self) -> u64 {
        self.sets.made + self.unsent.count() + self.gets.made
    }

    /// The requests that have finished here: sets that have run, and gets that have been answered.
    fn finished(&self) -> u64 {
        self.running.sets_run + self.inbox.sets_run + self.gets.answered
    }

    /// Sets made, gets made, and requests served.
    pub fn counts(&self) -> [u64; 3] {
        let served = self.running.sets_run + self.inbox.sets_run + self.running.gets_run;
        [self.sets.made + self.unsent.count(), self.gets.made, served]
    }

    pub fn unserved(&self) -> usize {
        self.inbox.len()
    }

    /// Whether nothing waits to be served or dispatched.
    pub fn is_idle(&self) -> bool {
        self.unserved() == 0 && self.unsent.is_empty()
    }

    pub fn trim(&mut self) {
        self.inbox.trim();
        self.gets.trim();
    }
}

impl<H: Host> Postmaster<H> {
    /// Sends a frame, which may wait for a flush. One to this rank is accepted at once, so that an
    /// exchange finds it.
    fn post(
        &self,
        requests: &mut Requests,
        to: Rank,
        kind: u8,
        words: [u64; 3],
        body: Body<'_>,
    ) -> Result<()> {
        let head = Head { port: self.port, kind, words };
        if to != self.context.rank() {
            return self.context.send(to, &head, body).map(drop);
        }
        self.wake();
        let frame = Frame { source: to, head, body: body.keep(&mut requests.scratch)? };
        requests.accept(&self.context, self.lanes.rules(), &frame.view())
    }

    /// Sends an answer that a peer counts on. If that fails, nothing can make up for it.
    #[inline(never)]
    fn answer(
        &self,
        requests: &mut Requests,
        to: Rank,
        kind: u8,
        word: u64,
        body: Body<'_>,
    ) -> Result<()> {
        self.post(requests, to, kind, [word, 0, 0], body)
            .map_err(|error| self.context.fail(error))?;
        self.context.flush()
    }

    /// The fast way to `request`, if it needs none of the `notes` about `rank`, and goes through shared
    /// memory at once. It checks `rank` itself.
    #[inline(always)]
    fn try_request(
        &self,
        requests: &Requests,
        (rank, notes): (i32, u8),
        kind: u8,
        address: Address,
        id: u32,
        body: &[u8],
    ) -> bool {
        let Petition(words) =
            Petition::new(address, self.context.collectives_returned(), self.step.get(), id);
        requests
            .noted
            .get(rank as u32 as usize)
            .is_some_and(|noted| noted & (notes | UNSENT) == notes)
            && self.context.try_send(
                Rank(rank as u32),
                &Head { port: self.port, kind, words },
                body,
            )
    }

    /// Sends a set, a get or a flush, behind the joined sets that are waiting.
    #[inline(always)]
    fn request(
        &self,
        requests: &mut Requests,
        to: Rank,
        kind: u8,
        address: Address,
        id: u32,
        body: Body<'_>,
    ) -> Result<()> {
        if requests.noted[to.index()] & UNSENT != 0 {
            self.send_joined(requests, to)?;
        }
        let request =
            Petition::new(address, self.context.collectives_returned(), self.step.get(), id);
        self.post(requests, to, kind, request.0, body)
    }

    /// Notes for the step that `to` is about to be sent a set or a get.
    #[inline(always)]
    fn touch(&self, requests: &mut Requests, to: Rank) -> Result<()> {
        if requests.noted[to.index()] & TOUCHED == 0 && to != self.context.rank() {
            requests.touched.try_entry(to)?;
            requests.noted[to.index()] |= TOUCHED;
        }
        Ok(())
    }

    /// Calls `send` for each rank of a list. The first may be refused, but after it there is no way
    /// back.
    fn to_each<T>(
        &self,
        list: impl Iterator<Item = T>,
        mut send: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        for (place, item) in list.enumerate() {
            send(item)
                .map_err(|error| if place == 0 { error } else { self.context.fail(error) })?;
        }
        self.context.flush()
    }

    /// A copy of `payload` where `to` can best read it.
    fn copy_for(&self, to: Recipient, payload: &[u8]) -> Result<Piece> {
        let mut draft = self.context.pool().draft(
            payload.len(),
            self.lanes.rules().place(to),
            Need::Refusable,
        )?;
        draft.copy_from_slice(payload);
        Ok(draft.finish())
    }

    /// Refuses a new request if the context is closed, or memory is nearly gone.
    #[inline(always)]
    fn check_may_request(&self) -> Result<()> {
        self.context.check_open()?;
        self.context.pool().check_headroom()
    }

    /// Keeps requests from being served until as many `release`s have followed.
    pub fn hold(&self) -> Result<()> {
        self.context.check_open()?;
        let mut requests = self.requests.borrow_mut();
        let Some(holds) = requests.holds.checked_add(1) else {
            bail!(Limit, "holds nest too deeply")
        };
        requests.holds = holds;
        requests.inbox.drop_started(&self.context, &self.cursor);
        Ok(())
    }

    pub fn release(&self) -> Result<()> {
        self.context.check_open()?;
        let mut requests = self.requests.borrow_mut();
        let Some(holds) = requests.holds.checked_sub(1) else {
            bail!(State, "requests are not held")
        };
        requests.holds = holds;
        Ok(())
    }

    /// Reports the failed sets to `targets` that have not been reported yet.
    pub(super) fn take_failures(&self, targets: Recipient) -> Result<()> {
        let mut taken = Failures::default();
        self.requests.borrow_mut().failures.retain(|&rank, failures| {
            let wanted = targets.includes(rank, self.context.rank());
            if wanted {
                taken.absorb(std::mem::take(failures));
            }
            !wanted
        });
        taken.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_and_steps_hold_across_their_wrap_around() {
        for here in [5, (1 << 32) - 1, 1 << 32, (3 << 32) + 1] {
            for there in here - 5..here + 5 {
                let request =
                    Petition::new(Address::new(u32::MAX, u64::MAX), there, Step(there), 7);
                assert_eq!(request.is_due(here), there <= here);
                assert_eq!(request.step(Step(here)), Step(there));
                assert_eq!(
                    (request.address(), request.id()),
                    (Address::new(u32::MAX, u64::MAX), 7)
                );
            }
        }
    }
}
