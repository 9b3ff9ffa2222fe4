//! One growing buffer for one recipient, which sizes itself by the steps before.

use super::Rules;
use super::joiner::JOINED;
use crate::abi::InlineQueue;
use crate::buffer::{self, Need, Piece, Place, Writer};
use crate::error::Result;
use crate::postmaster::Recipient;

/// The most that a queue takes ahead of need, unless `buffer_size` asks for more.
const LARGEST_GUESS: usize = 16 << 20;
/// When memory is short, smaller blocks than this would cost more to send than they could hold.
const SMALLEST_RETRY: usize = 256 << 10;
/// What a shared block spends on itself. Asking for this much less keeps blocks at powers of two.
const SLACK: usize = buffer::SHARED_PREFIX;
/// The steps that use little of a block before it is halved, and those that use none before it goes.
const SHRINK_AFTER: u8 = 4;
const RELEASE_AFTER: u8 = 16;

/// The first block of a queue whose small runs are joined.
const SMALLEST: usize = 192;

/// Where a queue's runs go.
#[derive(Clone, Copy)]
pub struct QueueRoute {
    pub to: Recipient,
    /// Whether small runs are copied before they leave. The queue then starts small, in private memory.
    pub is_joined: bool,
}

impl QueueRoute {
    /// The size of the block to take for `wanted` bytes, and its place.
    #[inline(always)]
    fn block(self, rules: &Rules, wanted: usize) -> (usize, Place) {
        if self.is_joined && wanted <= JOINED {
            return (wanted.max(SMALLEST), Place::Private);
        }
        let start = rules.buffer_size();
        let start = start.saturating_sub(if start > 16 * SLACK { SLACK } else { 0 });
        (wanted.max(start), rules.place(self.to))
    }
}

const _: () = assert!(
    size_of::<Queue>() == size_of::<InlineQueue>() && std::mem::offset_of!(Queue, writer) == 0
);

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
        route: QueueRoute,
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
            let expected = (self.guess as usize).max(used.min(LARGEST_GUESS));
            let (roomy, place) =
                route.block(rules, expected.max(2 * self.writer.run().len()).max(least));
            let mut take = |size| self.writer.move_to(&rules.pool, size, place, Need::Refusable);
            if let Err(error) = take(roomy).or_else(|_| take(least.max(roomy.min(SMALLEST_RETRY))))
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

    /// Lets the writer take `size` more bytes that have been accepted already, in one piece with its run.
    pub fn grow(&mut self, rules: &Rules, route: QueueRoute, size: usize) -> Result<()> {
        if size > self.writer.spare() {
            let used = self.writer.run().len();
            let (roomy, place) =
                route.block(rules, (self.guess as usize).max(used + used.max(size)));
            self.writer.move_to(&rules.pool, roomy, place, Need::Essential)?;
        }
        self.writer.allow(usize::MAX);
        Ok(())
    }

    /// Counts `size` bytes in memory of the owner's against `max_buffer`, and returns their number.
    pub fn charge(&mut self, rules: &Rules, size: usize) -> Result<usize> {
        self.disarm(rules);
        self.charged += rules.charge(size, 0)?;
        Ok(size)
    }

    /// Whether it has no block, and nothing counted against `max_buffer`.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        !self.writer.has_block() && self.charged == 0
    }

    /// Takes back what `charge` has counted. The next write must then ask for room again.
    #[inline(always)]
    pub fn refund(&mut self, rules: &Rules) {
        if self.charged > 0 {
            rules.refund(std::mem::take(&mut self.charged));
            self.writer.forbid();
        }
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
        if self.writer.has_block() {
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

    /// Adds bytes that are no message to the run, if there is room.
    #[inline(never)]
    pub fn append(&mut self, bytes: &[u8]) -> bool {
        self.writer.claim(bytes.len()).map(|room| buffer::copy(room, bytes)).is_some()
    }

    /// In place of `seal`, for a run that has been copied.
    #[inline(always)]
    pub fn forget_run(&mut self) {
        self.sealed += self.writer.run().len();
        self.writer.undo();
    }

    /// The fast way to `recycle`, after a usual step whose only run was copied.
    #[inline(always)]
    pub fn is_ready_again(&mut self) -> bool {
        let (used, guess) = (self.sealed, self.guess as usize);
        let is_ready =
            used <= guess && used > guess / 8 && self.charged == 0 && self.writer.is_at_start();
        if is_ready {
            (self.sealed, self.small_steps) = (0, 0);
        }
        is_ready
    }

    /// In place of `recycle`, after a usual step whose block the network still reads: gives that block.
    pub fn send_away(&mut self, rules: &Rules, to: Recipient) -> Option<Writer> {
        let (used, guess) = (self.sealed, self.guess as usize);
        let suits = (guess..=2 * guess).contains(&self.writer.capacity());
        let is_far = to != Recipient::One(rules.own) && rules.place(to) == Place::Private;
        if !(used <= guess && used > guess / 8 && suits && is_far) || self.writer.rewind() {
            return None;
        }
        rules.refund(std::mem::take(&mut self.charged));
        (self.sealed, self.small_steps) = (0, 0);
        Some(std::mem::take(&mut self.writer))
    }

    /// Takes back what `send_away` gave, if that has been read.
    #[inline(never)]
    pub fn take_back(&mut self, rules: &Rules, mut writer: Writer) {
        if !self.writer.has_block() && writer.rewind() {
            writer.allow(if self.open && !rules.is_capped() { LARGEST_GUESS } else { 0 });
            self.writer = writer;
        }
    }

    /// Readies the queue for the next step, once this one's pieces have been handed on. Afterwards it
    /// shares no block with them. Returns whether it still has one.
    #[inline(always)]
    pub fn recycle(&mut self, rules: &Rules, route: QueueRoute, arm: bool) -> bool {
        let used = std::mem::take(&mut self.sealed);
        rules.refund(std::mem::take(&mut self.charged));
        let guess = self.guess as usize;
        let usual = used <= guess && used > guess / 8;
        if usual && self.writer.rewind() {
            self.small_steps = 0;
        } else if !self.renew(rules, route, used) {
            return false;
        }
        if arm && !rules.is_capped() {
            self.writer.allow(LARGEST_GUESS);
        }
        true
    }

    #[inline(never)]
    fn renew(&mut self, rules: &Rules, route: QueueRoute, used: usize) -> bool {
        let guess = self.guess as usize;
        self.small_steps = if used <= guess / 8 { self.small_steps.saturating_add(1) } else { 0 };
        let resize = used > guess || self.small_steps == SHRINK_AFTER;
        if resize {
            self.guess =
                ((used.min(LARGEST_GUESS - SLACK) + SLACK).next_power_of_two() - SLACK) as u32;
            self.small_steps *= u8::from(used == 0);
        }
        let ((wanted, place), capacity) =
            (route.block(rules, self.guess as usize), self.writer.capacity());
        if self.small_steps < RELEASE_AFTER && capacity > 0 {
            let fits = capacity >= wanted
                && capacity / 2 <= wanted.max(if route.is_joined { 0 } else { 4 << 10 });
            if fits && self.writer.rewind() {
                return true;
            }
            // The new block is taken now, so that the lane's own thread needs no lock.
            self.writer.clear();
            if self.writer.move_to(&rules.pool, wanted, place, Need::Refusable).is_ok() {
                if wanted > JOINED || !route.is_joined {
                    self.writer.warm_up();
                }
                return true;
            }
        }
        self.writer.clear();
        self.small_steps = 0;
        false
    }
}
