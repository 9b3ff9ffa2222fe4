//! One growing buffer for one recipient, which sizes itself by the steps before.

use super::Rules;
use crate::buffer::{Need, Piece, Place, Writer};
use crate::error::Result;
use crate::postmaster::Recipient;

/// The most that a queue takes ahead of need, unless `buffer_size` asks for more.
const LARGEST_GUESS: usize = 16 << 20;
/// When memory is short, smaller blocks than this would cost more to send than they could hold.
const SMALLEST_RETRY: usize = 256 << 10;
/// What a shared block spends on itself. Asking for this much less keeps blocks at powers of two.
const SLACK: usize = 64;
/// The steps that use little of a block before it is halved, and those that use none before it goes.
const SHRINK_AFTER: u8 = 4;
const RELEASE_AFTER: u8 = 16;

/// One cache line, so that no two threads' cursors share one.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Queue {
    pub writer: Writer,
    /// The bytes sealed in this step, and those counted against `max_buffer`.
    pub sealed: usize,
    charged: usize,
    /// The size of the block that the next step is expected to need.
    guess: u32,
    small_steps: u8,
    /// Flags for the lane that owns it.
    pub listed: bool,
    pub open: bool,
    pub marked: bool,
}

impl Queue {
    /// Lets the writer take `size` more bytes. If its block is full, `seal` may end the run there;
    /// otherwise the run moves to the new block.
    pub fn make_room(
        &mut self,
        rules: &Rules,
        to: Recipient,
        size: usize,
        seal: impl FnOnce(&mut Self),
    ) -> Result<()> {
        self.disarm(rules);
        let used = self.sealed + self.writer.run().len();
        // What is granted and not used is lost to other queues, so it stays a small share.
        let granted = rules.charge(size, (used / 8).min(LARGEST_GUESS))?;
        self.charged += granted;
        if size > self.writer.spare() {
            seal(self);
            let least = self.writer.run().len().saturating_add(size);
            let roomy = self
                .block_size(rules)
                .max(used.min(LARGEST_GUESS))
                .max(2 * self.writer.run().len());
            let mut take =
                |size| self.writer.move_to(&rules.pool, size, rules.place(to), Need::Refusable);
            if let Err(error) =
                take(roomy.max(least)).or_else(|_| take(least.max(roomy.min(SMALLEST_RETRY))))
            {
                self.charged -= granted;
                rules.refund(granted);
                return Err(error);
            }
        }
        self.writer.allow(if rules.is_capped() { granted } else { size.max(LARGEST_GUESS) });
        if rules.is_capped() {
            // The block may end before the grant does.
            let allowed = granted.min(self.writer.spare());
            self.charged -= granted - allowed;
            rules.refund(granted - allowed);
        }
        Ok(())
    }

    /// `size` bytes for the host to fill, which nobody will read. Each call takes back the last one's.
    #[cold]
    pub fn scrap(&mut self, rules: &Rules, size: usize) -> Result<&mut [u8]> {
        rules.check_open()?;
        self.writer.undo();
        self.writer.grow(&rules.pool, size, Place::Private, Need::Refusable)?;
        self.writer.allow(size);
        Ok(self.writer.claim(size).unwrap_or_default())
    }

    /// Ends the step of a queue that only gives `scrap`.
    #[inline(always)]
    pub fn tidy_scrap(&mut self) {
        if self.writer.capacity() > 0 {
            self.writer.clear();
        }
    }

    /// Makes it as good as new, with `note` as its writer's.
    pub fn reset(&mut self, rules: &Rules, note: usize) {
        rules.refund(self.charged);
        *self = Self::default();
        self.writer.note = note;
    }

    /// Makes the next write ask for room.
    #[inline]
    pub fn disarm(&mut self, rules: &Rules) {
        let unused = self.writer.forbid().min(self.charged);
        self.charged -= unused;
        rules.refund(unused);
    }

    #[inline(always)]
    pub fn seal(&mut self) -> Option<Piece> {
        let size = self.writer.run().len();
        self.sealed += size;
        (size > 0).then(|| self.writer.seal())
    }

    #[inline(always)]
    fn block_size(&self, rules: &Rules) -> usize {
        let start = rules.buffer_size();
        (self.guess as usize).max(start.saturating_sub(if start > 16 * SLACK { SLACK } else { 0 }))
    }

    /// Readies the queue for the next step, once this one's pieces have been handed on. Afterwards it
    /// shares no block with them. Returns whether it still has one.
    #[inline(always)]
    pub fn recycle(&mut self, rules: &Rules, to: Recipient, arm: bool) -> bool {
        let used = std::mem::take(&mut self.sealed);
        rules.refund(std::mem::take(&mut self.charged));
        let guess = self.guess as usize;
        let usual = used <= guess && used > guess / 8;
        if usual && self.writer.rewind() {
            self.small_steps = 0;
        } else if !self.renew(rules, to, used) {
            return false;
        }
        if arm && !rules.is_capped() {
            self.writer.allow(LARGEST_GUESS);
        }
        true
    }

    #[inline(never)]
    fn renew(&mut self, rules: &Rules, to: Recipient, used: usize) -> bool {
        let guess = self.guess as usize;
        self.small_steps = if used <= guess / 8 { self.small_steps.saturating_add(1) } else { 0 };
        let resize = used > guess || self.small_steps == SHRINK_AFTER;
        if resize {
            self.guess =
                ((used.min(LARGEST_GUESS - SLACK) + SLACK).next_power_of_two() - SLACK) as u32;
            self.small_steps *= u8::from(used == 0);
        }
        let (wanted, capacity) = (self.block_size(rules), self.writer.capacity());
        if self.small_steps < RELEASE_AFTER && capacity > 0 {
            let fits = capacity >= wanted && capacity / 2 <= wanted.max(4 << 10);
            if fits && self.writer.rewind() {
                return true;
            }
            // The new block is taken now, so that the lane's own thread needs no lock.
            self.writer.clear();
            if self.writer.move_to(&rules.pool, wanted, rules.place(to), Need::Refusable).is_ok() {
                self.writer.warm_up();
                return true;
            }
        }
        self.writer.clear();
        self.small_steps = 0;
        false
    }
}
