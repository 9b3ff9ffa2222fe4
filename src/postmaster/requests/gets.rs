//! Making gets, and collecting their replies.

use super::reply::Answer;
use super::{GET, REPLY, SMALL, TOUCHED, Values};
pub use crate::abi::Ticket;
use crate::buffer;
use crate::context::{Scope, Serving, Wait};
use crate::error::{Result, bail, error};
use crate::ids::Rank;
use crate::postmaster::handlers::Failures;
use crate::postmaster::{Address, Host, Postmaster, Recipient};
use crate::trace::Activity;
use crate::transport::{Body, View};

#[derive(Default)]
struct Slot {
    /// 0 once the host has no more claim on it.
    ticket: Ticket,
    from: Recipient,
    missing: usize,
    answers: Vec<Answer>,
}

/// A ticket is a serial number above a slot's index. A slot is reused only when its ticket is spent
/// and all its replies have come, so the index alone finds a reply's place.
#[derive(Default)]
pub struct Gets {
    slots: Vec<Slot>,
    free: Vec<u32>,
    serial: u32,
    pub made: u64,
    pub answered: u64,
}

impl Gets {
    #[inline(always)]
    fn open(&mut self, from: Recipient, count: usize) -> Result<Ticket> {
        let index = match self.free.pop() {
            Some(index) => index,
            None => self.add_slot()?,
        };
        Ok(self.occupy(index, from, count))
    }

    #[inline(always)]
    fn occupy(&mut self, index: u32, from: Recipient, count: usize) -> Ticket {
        self.serial = self.serial.wrapping_add(1).max(1);
        let slot = &mut self.slots[index as usize];
        (slot.ticket, slot.from, slot.missing) =
            (u64::from(self.serial) << 32 | u64::from(index), from, count);
        slot.ticket
    }

    #[inline(never)]
    fn add_slot(&mut self) -> Result<u32> {
        let index = self.slots.len();
        let mut slot = Slot::default();
        let room = self
            .slots
            .try_reserve(1)
            .and(self.free.try_reserve(index + 1))
            .and(slot.answers.try_reserve_exact(1));
        if room.is_err() || index >= u32::MAX as usize {
            bail!(Limit, "there is no memory for more than {index} gets in flight; end some first");
        }
        self.slots.push(slot);
        Ok(index as u32)
    }

    #[inline(always)]
    fn slot(&mut self, ticket: Ticket) -> Result<&mut Slot> {
        let slot = self
            .slots
            .get_mut(ticket as u32 as usize)
            .filter(|slot| slot.ticket == ticket && ticket != 0);
        slot.ok_or_else(|| {
            error!(
                Argument,
                "ticket {ticket} names no get in flight; it is spent, or not this postmaster's"
            )
        })
    }

    #[inline(always)]
    fn spend(&mut self, ticket: Ticket) {
        if let Some(slot) =
            self.slots.get_mut(ticket as u32 as usize).filter(|slot| slot.ticket == ticket)
        {
            slot.ticket = 0;
            slot.answers.clear();
            if slot.missing == 0 {
                self.free.push(ticket as u32);
            }
        }
    }

    #[inline(always)]
    pub fn accept(&mut self, frame: &View<'_>) {
        let index = frame.head.words[0] as u32;
        let slot = &mut self.slots[index as usize];
        slot.missing -= 1;
        self.answered += 1;
        if slot.ticket != 0 {
            slot.answers.push(Answer::read(frame));
        } else if slot.missing == 0 {
            self.free.push(index);
        }
    }

    pub fn trim(&mut self) {
        if self.slots.len() > 4096 && self.free.len() == self.slots.len() {
            (self.slots, self.free) = Default::default();
        }
    }
}

impl<H: Host> Postmaster<H> {
    /// The fast way to `get_begin`, which does nothing unless all is well. It checks `rank` itself.
    #[inline(always)]
    pub fn try_get_begin(&self, rank: i32, address: Address, arguments: &[u8]) -> Option<Ticket> {
        let requests = &mut *self.requests.borrow_mut();
        let &index = requests.gets.free.last()?;
        self.try_request(requests, (rank, TOUCHED), GET, address, index, arguments).then(
            #[inline(always)]
            || {
                requests.gets.free.pop();
                requests.gets.made += 1;
                requests.gets.occupy(index, Recipient::One(Rank(rank as u32)), 1)
            },
        )
    }

    /// The fast way to `get_end`, which does nothing unless one good reply is here and `read` takes it.
    #[inline(always)]
    pub fn try_get_end(&self, ticket: Ticket, read: impl FnOnce(&[u8]) -> bool) -> bool {
        let gets = &mut self.requests.borrow_mut().gets;
        let Some(slot) = gets.slots.get_mut(ticket as u32 as usize) else { return false };
        let allowed = self.context.scope() == Scope::Host && self.context.is_open();
        let taken = match &slot.answers[..] {
            [answer] => {
                allowed
                    && slot.ticket == ticket
                    && slot.missing == 0
                    && !answer.failed
                    && read(answer.bytes())
            }
            _ => false,
        };
        if taken {
            slot.ticket = 0;
            slot.answers.pop();
            gets.free.push(ticket as u32);
        }
        taken
    }

    /// Takes a burst of replies, as far as any are missing.
    #[inline(always)]
    pub(super) fn take_replies(&self) -> Result<()> {
        let requests = &mut *self.requests.borrow_mut();
        self.context.receive_burst(
            self.port,
            REPLY,
            #[inline(always)]
            |frame| {
                self.context.tracer().received(frame.source, 1, frame.body.len());
                requests.gets.accept(frame);
                Ok(requests.gets.answered != requests.gets.made)
            },
        )
    }

    #[inline(never)]
    pub fn get_begin(&self, from: Recipient, address: Address, arguments: &[u8]) -> Result<Ticket> {
        self.check_may_request()?;
        let requests = &mut *self.requests.borrow_mut();
        let count = from.count(self.context.size());
        let ticket = requests.gets.open(from, count)?;
        let sent = match from {
            Recipient::One(rank) if arguments.len() <= SMALL => self
                .request(requests, rank, GET, address, ticket as u32, Body::Bytes(arguments))
                .and_then(|()| self.context.flush()),
            _ => self.send_gets(requests, from, address, ticket, arguments),
        };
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

    #[inline(never)]
    fn send_gets(
        &self,
        requests: &mut super::Requests,
        from: Recipient,
        address: Address,
        ticket: Ticket,
        arguments: &[u8],
    ) -> Result<()> {
        let copy = (arguments.len() > SMALL).then(|| self.copy_for(from, arguments)).transpose()?;
        let body = copy.as_ref().map_or(Body::Bytes(arguments), Body::Piece);
        self.to_each(from.ranks(self.context.rank(), self.context.size()), |rank| {
            self.request(requests, rank, GET, address, ticket as u32, body)
        })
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

    /// Waits for a get, and has `read` take its answers, in rank order. The ticket is spent if the
    /// getter failed, or `read` did not.
    #[inline(always)]
    fn end<T>(
        &self,
        call: &str,
        ticket: Ticket,
        read: impl FnOnce(&[Answer]) -> Result<T>,
    ) -> Result<T> {
        if self.requests.borrow_mut().gets.slot(ticket)?.missing > 0 {
            self.await_replies(call, ticket)?;
        }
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
        let from = self.requests.borrow_mut().gets.slot(ticket)?.from;
        if from.includes(own, own) {
            self.requests.borrow().check_released()?;
        }
        let (far, serving) = (
            self.is_far(from),
            if context.scope() == Scope::Host { Serving::All } else { Serving::ForGets },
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

    /// Waits for a get, and shows `read` its items. If `read` fails, the ticket stays good.
    #[inline(never)]
    pub fn get_end<T>(
        &self,
        ticket: Ticket,
        read: impl FnOnce(Joined<'_>) -> Result<T>,
    ) -> Result<T> {
        self.context.check_open()?;
        self.context.nest(
            #[inline(always)]
            || self.end("pst_get_end", ticket, |answers| read(Joined(answers))),
        )
    }

    pub fn get_end_vec(&self, ticket: Ticket) -> Result<Box<Values>> {
        self.context.check_open()?;
        self.context.nest(|| self.end("pst_get_end_vec", ticket, Values::new))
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
                let begun = self.try_get_begin(from.code() as i32, address, arguments);
                let ticket = begun.map_or_else(|| self.get_begin(from, address, arguments), Ok)?;
                self.end(call, ticket, read)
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
        failures.add(|| String::from_utf8_lossy(answer.bytes()).into_owned());
    }
    Err(failures.into_error())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_never_zero_nor_an_old_one_across_the_wrap_around() {
        let mut gets = Gets { serial: u32::MAX - 2, ..Gets::default() };
        let mut spent = vec![0];
        for _ in 0..5 {
            let ticket = gets.open(Recipient::All, 0).unwrap();
            assert!(gets.slot(ticket).is_ok());
            assert!(spent.iter().all(|&old| gets.slot(old).is_err()));
            gets.spend(ticket);
            spent.push(ticket);
        }
        assert_eq!(gets.slots.len(), 1);
    }
}
