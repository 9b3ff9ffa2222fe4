//! The gets in flight, at their maker.

use super::Ticket;
use super::reply::Response;
use crate::context::Context;
use crate::error::{Result, bail, error};
use crate::postmaster::Recipient;
use crate::transport::View;

#[derive(Default)]
pub struct Slot {
    /// 0 once the host has no more claim on it.
    ticket: Ticket,
    pub from: Recipient,
    /// The links of the chain that it was made in.
    pub links: u32,
    pub missing: usize,
    pub answers: Vec<Response>,
    /// What it counts against `max_buffer`, with its replies. 0 if it does not count.
    held: usize,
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
    pub cap: Option<usize>,
    held: usize,
}

impl Gets {
    pub fn new(cap: Option<usize>) -> Self {
        Self { cap, ..Self::default() }
    }

    /// A ticket for `count` replies. Under `max_buffer` it counts as `cost` bytes, until they come.
    #[inline(always)]
    pub fn open(
        &mut self,
        from: Recipient,
        count: usize,
        links: u32,
        cost: usize,
    ) -> Result<Ticket> {
        let cost = self.cap.map_or(Ok(0), |cap| self.check_room(cap, cost))?;
        let index = match self.next_index() {
            Some(index) => index,
            None => self.add_slot()?,
        };
        let slot = &mut self.slots[index as usize];
        slot.answers.try_reserve_exact(count)?;
        (slot.held, self.held) = (cost, self.held + cost);
        Ok(self.occupy(index, from, count, links))
    }

    fn check_room(&self, cap: usize, cost: usize) -> Result<usize> {
        let held = self.held;
        if cost > 0 && held > 0 && held.saturating_add(cost) > cap {
            bail!(
                Limit,
                "gets in flight and their replies hold {held} bytes, and max_buffer is {cap}; end some first, or raise it"
            );
        }
        Ok(cost)
    }

    #[inline(always)]
    pub fn next_index(&self) -> Option<u32> {
        self.free.last().copied()
    }

    /// Takes the slot that `next_index` named.
    #[inline(always)]
    pub fn occupy(&mut self, index: u32, from: Recipient, count: usize, links: u32) -> Ticket {
        self.free.pop();
        self.serial = self.serial.wrapping_add(1).max(1);
        let slot = &mut self.slots[index as usize];
        (slot.ticket, slot.from, slot.missing, slot.links) =
            (u64::from(self.serial) << 32 | u64::from(index), from, count, links);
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
        self.free.push(index as u32);
        Ok(index as u32)
    }

    #[inline(always)]
    pub fn slot(&mut self, ticket: Ticket) -> Result<&mut Slot> {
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
    pub fn spend(&mut self, ticket: Ticket) {
        if let Some(slot) =
            self.slots.get_mut(ticket as u32 as usize).filter(|slot| slot.ticket == ticket)
        {
            slot.ticket = 0;
            slot.answers.clear();
            if slot.missing == 0 {
                self.held -= std::mem::take(&mut slot.held);
                self.free.push(ticket as u32);
            }
        }
    }

    /// Spends `ticket` if its one reply is here and good, and `read` takes it.
    #[inline(always)]
    pub fn try_end(&mut self, ticket: Ticket, read: impl FnOnce(&[u8]) -> bool) -> bool {
        let Some(slot) = self.slots.get_mut(ticket as u32 as usize) else { return false };
        let [answer] = &slot.answers[..] else { return false };
        let is_plain = slot.ticket == ticket && slot.missing | slot.held == 0 && !answer.failed;
        let taken = is_plain && read(answer.bytes());
        if taken {
            slot.ticket = 0;
            slot.answers.pop();
            self.free.push(ticket as u32);
        }
        taken
    }

    /// Spends `ticket`, of a get from one rank that does not count against `max_buffer`, if `frame` is a
    /// plain reply to it and `read` takes that.
    #[inline(always)]
    pub fn try_end_by(
        &mut self,
        ticket: Ticket,
        frame: &View<'_>,
        read: impl FnOnce(&[u8]) -> bool,
    ) -> bool {
        let taken = Response::plain(frame, ticket as u32).is_some_and(read);
        if taken {
            let slot = &mut self.slots[ticket as u32 as usize];
            (slot.ticket, slot.missing, self.answered) = (0, 0, self.answered + 1);
            self.free.push(ticket as u32);
        }
        taken
    }

    /// Takes a reply. If that fails, nothing has changed.
    #[inline(always)]
    pub fn accept(&mut self, context: &Context, frame: &View<'_>) -> Result<()> {
        let (index, answer) = (frame.head.words[0] as u32, Response::read(context, frame)?);
        let slot = &mut self.slots[index as usize];
        slot.missing -= 1;
        self.answered += 1;
        if slot.ticket != 0 {
            if slot.held != 0 {
                slot.held += frame.body.len();
                self.held += frame.body.len();
            }
            slot.answers.push(answer);
        } else if slot.missing == 0 {
            self.held -= std::mem::take(&mut slot.held);
            self.free.push(index);
        }
        Ok(())
    }

    pub fn trim(&mut self) {
        if self.slots.len() > 4096 && self.free.len() == self.slots.len() {
            (self.slots, self.free) = Default::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_never_zero_nor_an_old_one_across_the_wrap_around() {
        let mut gets = Gets { serial: u32::MAX - 2, ..Gets::default() };
        let mut spent = vec![0];
        for _ in 0..5 {
            let ticket = gets.open(Recipient::All, 0, 0, 0).unwrap();
            assert!(gets.slot(ticket).is_ok());
            assert!(spent.iter().all(|&old| gets.slot(old).is_err()));
            gets.spend(ticket);
            spent.push(ticket);
        }
        assert_eq!(gets.slots.len(), 1);
    }
}
