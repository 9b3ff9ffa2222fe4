//! Making gets, and collecting their replies.

use std::cell::Cell;
use std::time::Duration;

use super::reply::Response;
use super::tickets::{Gets, Slot};
use super::{CHAINED_GET, GET, REPLY, SMALL, TOUCHED, Ticket, URGE, Values};
use crate::buffer::{self, Need, Piece};
use crate::context::{Chain, Scope, Serving, Wait};
use crate::error::{Lossy, Result, bail, format_what_fits};
use crate::ids::Rank;
use crate::postmaster::handlers::Failures;
use crate::postmaster::{Address, Host, Postmaster, Recipient};
use crate::trace::Activity;
use crate::transport::{Body, View};

/// What a get in flight takes for each target, here and there, besides its arguments and replies.
const GET_COST: usize = 128;
const URGE_AFTER: Duration = Duration::from_millis(20);

impl<H: Host> Postmaster<H> {
    /// Begins a get, which counts against `max_buffer` until it is ended.
    #[inline(always)]
    pub fn get_begin(&self, rank: i32, address: Address, arguments: &[u8]) -> Result<Ticket> {
        let is_capped = self.requests.borrow().gets.cap.is_some();
        if !is_capped && let Some(ticket) = self.try_send_get(rank, address, arguments) {
            return Ok(ticket);
        }
        self.send_get(self.recipient(rank)?, address, arguments, true)
    }

    /// The fast way to `send_get`, which does nothing unless all is well. It checks `rank` itself.
    #[inline(always)]
    fn try_send_get(&self, rank: i32, address: Address, arguments: &[u8]) -> Option<Ticket> {
        let requests = &mut *self.requests.borrow_mut();
        let index = requests.gets.next_index().filter(|_| self.context.chain().links == 0)?;
        self.try_request(requests, (rank, TOUCHED), GET, address, index, arguments).then(
            #[inline(always)]
            || {
                requests.gets.made += 1;
                requests.gets.occupy(index, Recipient::One(Rank(rank as u32)), 1, 0)
            },
        )
    }

    /// The fast way to `get_end`, which does nothing unless one good reply is here and `read` takes it.
    #[inline(always)]
    pub fn try_get_end(&self, ticket: Ticket, read: impl FnOnce(&[u8]) -> bool) -> bool {
        self.context.is_open() && self.requests.borrow_mut().gets.try_end(ticket, read)
    }

    /// Takes a burst of replies, as far as any are missing, but first offers each to `intercept`.
    #[inline(always)]
    pub(super) fn take_replies(
        &self,
        intercept: impl Fn(&mut Gets, &View<'_>) -> bool,
    ) -> Result<()> {
        let (context, gets) = (&*self.context, &mut self.requests.borrow_mut().gets);
        context.receive_burst(
            self.port,
            REPLY,
            #[inline(always)]
            |frame| {
                context.tracer().received(frame.source, 1, frame.body.len());
                if intercept(gets, frame) {
                    return Ok(false);
                }
                gets.accept(context, frame).map_err(|error| context.refuse(frame, error))?;
                Ok(gets.answered != gets.made)
            },
        )
    }

    #[inline(never)]
    fn send_get(
        &self,
        from: Recipient,
        address: Address,
        arguments: &[u8],
        is_counted: bool,
    ) -> Result<Ticket> {
        self.check_may_request()?;
        let (context, requests) = (&*self.context, &mut *self.requests.borrow_mut());
        let (count, chain) = (from.count(context.size()), context.chain());
        let cost = if is_counted { arguments.len() + GET_COST * count } else { 0 };
        let copy = match chain.links {
            0 if arguments.len() <= SMALL => None,
            0 => Some(self.copy_for(from, arguments)?),
            _ => Some(self.copy_behind(chain, from, arguments)?),
        };
        let body = copy.as_ref().map_or(Body::Bytes(arguments), Body::Piece);
        let kind = if chain.links == 0 { GET } else { CHAINED_GET };
        let ticket = requests.gets.open(from, count, chain.links, cost)?;
        let sent = self.to_each(from.ranks(context.rank(), context.size()), |rank| {
            self.touch(requests, rank)?;
            self.request(requests, rank, kind, address, ticket as u32, body)
        });
        match sent {
            Ok(()) => requests.gets.made += count as u64,
            // Nothing was sent, or else the context has failed and no reply will be read.
            Err(_) => {
                requests.gets.slot(ticket)?.missing = 0;
                requests.gets.spend(ticket);
            }
        }
        sent.map(|()| ticket)
    }

    /// The body of a chained get.
    #[inline(never)]
    fn copy_behind(&self, chain: Chain, from: Recipient, arguments: &[u8]) -> Result<Piece> {
        let (words, place) = ([chain.links.into(), chain.origin], self.lanes.rules().place(from));
        let mut draft = self.context.pool().draft(16 + arguments.len(), place, Need::Refusable)?;
        draft[..16].copy_from_slice(buffer::as_bytes(&words));
        draft[16..].copy_from_slice(arguments);
        Ok(draft.finish())
    }

    /// Makes progress, without serving, and says whether the get's replies are all here.
    pub fn get_test(&self, ticket: Ticket) -> Result<bool> {
        self.context.check_open()?;
        self.context.dispatch_joined()?;
        if self.is_answered(ticket)?
            || self.context.advance().and_then(|_| self.is_answered(ticket))?
        {
            return Ok(true);
        }
        let wait = Wait { step: Some(self.step.get()), ..Wait::new("pst_get_test", true) };
        let awaited = || self.missing_ranks(ticket);
        self.context.check_present(&awaited)?;
        self.context.keep_watch(&wait, [self.port.0.into(), ticket], &awaited).map(|()| false)
    }

    fn missing_ranks(&self, ticket: Ticket) -> Vec<Rank> {
        let (own, size) = (self.context.rank(), self.context.size());
        let missing = |slot: &mut Slot| {
            Rank::absent(
                slot.from.ranks(own, size),
                slot.answers.iter().map(|answer| answer.source),
            )
        };
        self.requests.borrow_mut().gets.slot(ticket).map(missing).unwrap_or_default()
    }

    pub fn get_cancel(&self, ticket: Ticket) -> Result<()> {
        self.context.check_open()?;
        let gets = &mut self.requests.borrow_mut().gets;
        gets.slot(ticket)?;
        gets.spend(ticket);
        Ok(())
    }

    /// Has `read` take the answers of a get that is done, in rank order. The ticket is spent if the
    /// getter failed, or `read` did not.
    #[inline(always)]
    fn end<T>(&self, ticket: Ticket, read: impl FnOnce(&[Response]) -> Result<T>) -> Result<T> {
        let gets = &mut self.requests.borrow_mut().gets;
        let answers = &mut gets.slot(ticket)?.answers;
        if answers.len() > 1 {
            answers.sort_unstable_by_key(|answer| answer.source);
        }
        let result = match answers.iter().any(|answer| answer.failed) {
            true => failure(answers),
            false => Ok(read(answers)?),
        };
        gets.spend(ticket);
        result
    }

    #[inline(never)]
    fn await_replies(&self, call: &str, ticket: Ticket) -> Result<()> {
        let (context, own) = (&*self.context, self.context.rank());
        let Slot { from, links, .. } = *self.requests.borrow_mut().gets.slot(ticket)?;
        if from.includes(own, own) {
            self.requests.borrow().check_released()?;
        }
        if context.chain_lags() {
            self.urge(from, ticket)?;
        }
        let serving = match context.scope() {
            Scope::Host => Serving::All,
            _ => Serving::ForGets(links.min(context.chain().links)),
        };
        self.await_with(call, ticket, from, serving, |_, _| false).map(drop)
    }

    /// Waits for the replies `from` some ranks, and says whether `intercept` ended the get.
    #[inline(always)]
    fn await_with(
        &self,
        call: &str,
        ticket: Ticket,
        from: Recipient,
        serving: Serving,
        intercept: impl Fn(&mut Gets, &View<'_>) -> bool,
    ) -> Result<bool> {
        let (context, is_over) = (&*self.context, Cell::new(false));
        let _span = context.tracer().enter(Activity::Request);
        self.in_use(
            #[inline(always)]
            || {
                let is_done = context.spin(
                    self.is_far(from),
                    serving,
                    (self.port, REPLY),
                    false,
                    #[inline(always)]
                    || {
                        self.take_replies(
                            #[inline(always)]
                            |gets, frame| {
                                is_over.set(intercept(gets, frame));
                                is_over.get()
                            },
                        )
                    },
                    #[inline(always)]
                    || if is_over.get() { Ok(true) } else { self.is_answered(ticket) },
                )?;
                if !is_done {
                    self.await_long(call, ticket, from, serving)?;
                }
                Ok(is_over.get())
            },
        )
    }

    /// It fails if a handler has spent the ticket meanwhile.
    #[inline(always)]
    fn is_answered(&self, ticket: Ticket) -> Result<bool> {
        Ok(self.requests.borrow_mut().gets.slot(ticket)?.missing == 0)
    }

    #[inline(never)]
    fn await_long(
        &self,
        call: &str,
        ticket: Ticket,
        from: Recipient,
        serving: Serving,
    ) -> Result<()> {
        let context = &*self.context;
        let wait =
            Wait { step: Some(self.step.get()), serving, ..Wait::new(call, self.is_far(from)) };
        let mut urge_at = (serving != Serving::All).then(|| context.now() + URGE_AFTER);
        let done = &mut || {
            let is_done = self.is_answered(ticket)?;
            if !is_done && urge_at.take_if(|at| context.now() > *at).is_some() {
                self.urge(from, ticket)?;
            }
            Ok(is_done)
        };
        self.note_wait(context.wait_long(&wait, done, &|| self.missing_ranks(ticket))?);
        Ok(())
    }

    #[cold]
    fn urge(&self, from: Recipient, ticket: Ticket) -> Result<()> {
        let requests = &mut *self.requests.borrow_mut();
        for rank in from.ranks(self.context.rank(), self.context.size()) {
            self.post(requests, rank, URGE, [ticket, 0, 0], Body::EMPTY)?;
        }
        self.context.flush()
    }

    /// Waits for a get, and shows `read` its items. If `read` fails, the ticket stays good.
    #[inline(never)]
    pub fn get_end<T>(
        &self,
        ticket: Ticket,
        read: impl FnOnce(Joined<'_>) -> Result<T>,
    ) -> Result<T> {
        self.await_unless_done("pst_get_end", ticket)?;
        self.end(ticket, |answers| read(Joined(answers)))
    }

    pub fn get_end_vec(&self, ticket: Ticket) -> Result<Box<Values>> {
        self.await_unless_done("pst_get_end_vec", ticket)?;
        self.end(ticket, Values::new)
    }

    #[inline(always)]
    fn await_unless_done(&self, call: &str, ticket: Ticket) -> Result<()> {
        self.context.check_open()?;
        if self.is_answered(ticket)? {
            return self.context.dispatch_joined();
        }
        self.context.nest(|| self.await_replies(call, ticket))
    }

    /// `get_begin` and `get_end` in one, for one rank. Whatever goes wrong, the get is over. A plain reply
    /// is offered to `try_read` where it lies, and otherwise `read` gets it.
    #[inline(always)]
    pub fn get(
        &self,
        rank: i32,
        address: Address,
        arguments: &[u8],
        try_read: impl Fn(&[u8]) -> bool,
        read: impl FnOnce(Joined<'_>) -> Result<()>,
    ) -> Result<()> {
        let read = |answers: &[Response]| read(Joined(answers));
        if self.context.scope() == Scope::Host
            && let Some(ticket) = self.try_send_get(rank, address, arguments)
        {
            let from = Recipient::One(Rank(rank as u32));
            let outcome = self.await_with(
                "pst_get",
                ticket,
                from,
                Serving::All,
                #[inline(always)]
                |gets, frame| gets.try_end_by(ticket, frame, &try_read),
            );
            return match outcome {
                Ok(true) => Ok(()),
                outcome => self.conclude(ticket, outcome.map(drop), read),
            };
        }
        match self.recipient(rank)? {
            Recipient::All | Recipient::Others => {
                bail!(Argument, "a get is from one rank; use pst_get_vec for several")
            }
            from => self.get_now("pst_get", from, address, arguments, read),
        }
    }

    /// Ends a get after the wait for it, and spends its ticket in any case.
    #[inline(never)]
    fn conclude<T>(
        &self,
        ticket: Ticket,
        waited: Result<()>,
        read: impl FnOnce(&[Response]) -> Result<T>,
    ) -> Result<T> {
        let outcome = waited.and_then(|()| self.end(ticket, read));
        outcome.inspect_err(|_| self.requests.borrow_mut().gets.spend(ticket))
    }

    pub fn get_vec(
        &self,
        from: Recipient,
        address: Address,
        arguments: &[u8],
    ) -> Result<Box<Values>> {
        self.get_now("pst_get_vec", from, address, arguments, Values::new)
    }

    #[inline(never)]
    fn get_now<T>(
        &self,
        call: &str,
        from: Recipient,
        address: Address,
        arguments: &[u8],
        read: impl FnOnce(&[Response]) -> Result<T>,
    ) -> Result<T> {
        let own = self.context.rank();
        if from.includes(own, own) {
            self.requests.borrow().check_released()?;
        }
        self.context.nest(|| {
            let begun = self.try_send_get(from.code() as i32, address, arguments);
            let ticket =
                begun.map_or_else(|| self.send_get(from, address, arguments, false), Ok)?;
            self.conclude(ticket, self.await_replies(call, ticket), read)
        })
    }
}

/// A get's items, as one run of bytes.
pub struct Joined<'a>(&'a [Response]);

impl Joined<'_> {
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.0.iter().map(|answer| answer.bytes().len()).sum()
    }

    #[inline(always)]
    pub fn copy_to(&self, mut value: &mut [u8]) {
        for answer in self.0 {
            buffer::copy(value, answer.bytes());
            value = &mut value[answer.bytes().len()..];
        }
    }
}

#[cold]
fn failure<T>(answers: &[Response]) -> Result<T> {
    let mut failures = Failures::default();
    for answer in answers.iter().filter(|answer| answer.failed) {
        failures.add(|| format_what_fits(format_args!("{}", Lossy(answer.bytes()))));
    }
    Err(failures.into_error())
}
