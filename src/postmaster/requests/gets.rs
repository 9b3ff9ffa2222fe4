//! Making gets, and collecting their replies.

use super::reply::Answer;
use super::tickets::Slot;
use super::{CHAINED_GET, GET, REPLY, SMALL, TOUCHED, Ticket, URGE, Values};
use crate::buffer::{self, Need, Piece};
use crate::context::{Chain, Scope, Serving, Wait};
use crate::error::{Lossy, Result, format_what_fits};
use crate::ids::Rank;
use crate::postmaster::handlers::Failures;
use crate::postmaster::{Address, Host, Postmaster, Recipient};
use crate::trace::Activity;
use crate::transport::Body;

/// What a get in flight takes for each target, here and there, besides its arguments and replies.
const GET_COST: usize = 128;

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

    /// Takes a burst of replies, as far as any are missing.
    #[inline(always)]
    pub(super) fn take_replies(&self) -> Result<()> {
        let (context, gets) = (&*self.context, &mut self.requests.borrow_mut().gets);
        context.receive_burst(
            self.port,
            REPLY,
            #[inline(always)]
            |frame| {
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
        let is_done = || self.requests.borrow_mut().gets.slot(ticket).map(|slot| slot.missing == 0);
        if is_done()? || self.context.advance().and_then(|_| is_done())? {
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
    fn end<T>(&self, ticket: Ticket, read: impl FnOnce(&[Answer]) -> Result<T>) -> Result<T> {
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
        let (far, serving) = (
            self.is_far(from),
            if context.scope() == Scope::Host {
                Serving::All
            } else {
                Serving::ForGets(links.min(context.chain().links))
            },
        );
        // A handler may spend the ticket meanwhile.
        let mut done = || Ok(self.requests.borrow_mut().gets.slot(ticket)?.missing == 0);
        let awaited = || self.missing_ranks(ticket);
        let _span = context.tracer().enter(Activity::Request);
        self.in_use(
            #[inline(always)]
            || {
                if !context.spin(
                    far,
                    serving,
                    (self.port, REPLY),
                    false,
                    #[inline(always)]
                    || self.take_replies(),
                    done,
                )? {
                    let wait =
                        Wait { step: Some(self.step.get()), serving, ..Wait::new(call, far) };
                    self.note_wait(context.wait_long(&wait, &mut done, &awaited)?);
                }
                Ok(())
            },
        )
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
        if self.requests.borrow_mut().gets.slot(ticket)?.missing == 0 {
            return self.context.dispatch_joined();
        }
        self.context.nest(|| self.await_replies(call, ticket))
    }

    /// `get_begin` and `get_end` in one. Whatever goes wrong, the get is over.
    #[inline(always)]
    pub fn get<T>(
        &self,
        from: Recipient,
        address: Address,
        arguments: &[u8],
        read: impl FnOnce(Joined<'_>) -> Result<T>,
    ) -> Result<T> {
        self.get_now("pst_get", from, address, arguments, |answers| read(Joined(answers)))
    }

    pub fn get_vec(
        &self,
        from: Recipient,
        address: Address,
        arguments: &[u8],
    ) -> Result<Box<Values>> {
        self.get_now("pst_get_vec", from, address, arguments, Values::new)
    }

    #[inline(always)]
    fn get_now<T>(
        &self,
        call: &str,
        from: Recipient,
        address: Address,
        arguments: &[u8],
        read: impl FnOnce(&[Answer]) -> Result<T>,
    ) -> Result<T> {
        let own = self.context.rank();
        if from.includes(own, own) {
            self.requests.borrow().check_released()?;
        }
        self.context.nest(
            #[inline(always)]
            || {
                let begun = self.try_send_get(from.code() as i32, address, arguments);
                let ticket =
                    begun.map_or_else(|| self.send_get(from, address, arguments, false), Ok)?;
                self.await_replies(call, ticket)
                    .and_then(
                        #[inline(always)]
                        |()| self.end(ticket, read),
                    )
                    .inspect_err(|_| self.requests.borrow_mut().gets.spend(ticket))
            },
        )
    }
}

/// A get's items, as one run of bytes.
pub struct Joined<'a>(&'a [Answer]);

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
fn failure<T>(answers: &[Answer]) -> Result<T> {
    let mut failures = Failures::default();
    for answer in answers.iter().filter(|answer| answer.failed) {
        failures.add(|| format_what_fits(format_args!("{}", Lossy(answer.bytes()))));
    }
    Err(failures.into_error())
}
