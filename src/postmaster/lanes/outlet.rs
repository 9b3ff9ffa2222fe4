//! Where one lane's items of one stream gather for one recipient: `pst_writer`.

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

use super::joiner::{JOINED, Joiner};
use super::queue::{Queue, QueueRoute};
use super::{Lane, Rules};
use crate::error::{Result, bail, error};
use crate::ids::LaneId;
use crate::postmaster::pack::PackEntry;
use crate::postmaster::parcel::Parcel;
use crate::postmaster::{Recipient, Stream};
use crate::sys::cpu::prefetch_to_write;

/// The bytes of items that an outlet holds itself, which make it 192 in all.
const OWN_ROOM: usize = 104;
/// The steps without items after which it falls asleep. Waking costs about as much as so many visits.
const SLEEP_AFTER: u8 = 4;

/// It starts with its queue's writer, whose note is the item size, as the header's `pst_push` expects.
/// A step's items stay in one array: in `room` while they fit, and else in a block.
#[repr(C)]
pub struct Outlet {
    queue: UnsafeCell<Queue>,
    lane: NonNull<Lane>,
    to: Recipient,
    stream: u32,
    /// How many more steps without items it stays awake for. 0 while it is asleep.
    wakeful: Cell<u8>,
    room: UnsafeCell<[u64; OWN_ROOM / 8]>,
}

impl Outlet {
    /// # Safety
    /// `lane` stays where it is for as long as the outlet lives, and the outlet once it is used.
    pub(super) unsafe fn new(lane: &Lane, stream: &Stream, to: Recipient) -> Self {
        let mut queue = Queue::default();
        queue.writer.note = stream.item_size();
        let (wakeful, room) = Default::default();
        Self { queue: queue.into(), lane: lane.into(), to, stream: stream.id(), wakeful, room }
    }

    #[inline(always)]
    fn lane(&self) -> &Lane {
        // SAFETY: the promise made to `new`.
        unsafe { self.lane.as_ref() }
    }

    fn rules(&self) -> &Rules {
        &self.lane().rules
    }

    /// # Safety
    /// No other reference to the queue is in use. Each of an outlet's calls makes one, and none runs
    /// another meanwhile.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the queue is in a cell")]
    unsafe fn queue(&self) -> &mut Queue {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.queue.get() }
    }

    fn route(&self) -> QueueRoute {
        QueueRoute { to: self.to, is_joined: true }
    }

    #[inline(always)]
    pub(super) fn prefetch(outlet: NonNull<Self>) {
        prefetch_to_write(outlet.as_ptr());
        prefetch_to_write(outlet.as_ptr().wrapping_byte_add(size_of::<Queue>()));
    }

    #[inline(always)]
    pub fn item_size(&self) -> usize {
        // SAFETY: this call's only reference.
        unsafe { self.queue() }.writer.note
    }

    /// The bytes that `count` items of `item_size` take, if that is this stream's size.
    #[inline(always)]
    pub fn measure(&self, item_size: usize, count: usize) -> Result<usize> {
        if item_size != self.item_size() {
            bail!(
                Argument,
                "stream {} has items of {} bytes, not {item_size}",
                self.stream,
                self.item_size()
            );
        }
        count
            .checked_mul(item_size)
            .ok_or_else(|| error!(Limit, "no memory can hold {count} items"))
    }

    /// Appends `size` bytes from `measure`, to fill before the lane's next call.
    #[inline(always)]
    pub fn reserve(&self, size: usize) -> Result<NonNull<[u8]>> {
        // SAFETY: this call's only reference.
        let queue = unsafe { self.queue() };
        if queue.writer.allowed() < size.max(1) {
            if self.wakeful.replace(SLEEP_AFTER) == 0 {
                self.lane().wake_outlet(self);
            }
            if self.to == Recipient::Nobody {
                return queue.scrap(self.rules(), size).map(NonNull::from);
            }
            self.make_room(queue, size)?;
        }
        let room = queue.writer.claim(size).map(NonNull::from);
        room.ok_or_else(|| error!(Internal, "a stream has no room"))
    }

    #[inline(never)]
    fn make_room(&self, queue: &mut Queue, size: usize) -> Result<()> {
        let (rules, used) = (self.rules(), queue.writer.run().len());
        rules.check_may_send(self.to)?;
        if queue.writer.has_block() || size > OWN_ROOM - used {
            return queue.make_room(rules, self.route(), size, |_| ());
        }
        let allowed = if rules.is_capped() { queue.charge(rules, size)? } else { OWN_ROOM - used };
        // SAFETY: the room is aligned, holds the run so far, and is written only through this writer.
        // It stays where it is, and a run that lies in it is only ever copied.
        unsafe { queue.writer.write_to(self.room.get().cast(), used, allowed) };
        Ok(())
    }

    /// The fast way to `seal`, for a few items to one rank. The outlet then stays awake.
    #[inline(always)]
    pub(super) fn try_seal(&self, lane: LaneId, joiner: &mut Joiner) -> bool {
        // SAFETY: this call's only references, and the writer is not writing meanwhile.
        let (queue, room) = unsafe { (self.queue(), &*self.room.get()) };
        let (size, item_size, [a, b, c, d, ..]) =
            (queue.writer.run().len(), queue.writer.note, *room);
        let (Recipient::One(rank), 1..=32, true) = (self.to, size, queue.is_plain()) else {
            return false;
        };
        let count = if size == item_size { 1 } else { size as u16 / item_size as u16 };
        let entry = PackEntry { stream: self.stream, lane: lane.0 as u16, count };
        let is_added = joiner.try_add_items(rank, entry, item_size, [a, b, c, d], size);
        if is_added {
            self.wakeful.set(SLEEP_AFTER);
            queue.writer.undo();
        }
        is_added
    }

    /// Ends the outlet's step, and says whether it stays awake.
    #[inline(never)]
    pub(super) fn seal(
        &self,
        lane: LaneId,
        joiner: &mut Joiner,
        outbox: &mut Vec<Parcel>,
    ) -> Result<bool> {
        // SAFETY: this call's only reference.
        let queue = unsafe { self.queue() };
        if queue.writer.has_block() {
            return self.seal_block(queue, lane, joiner, outbox).map(|()| true);
        }
        let run = queue.writer.run();
        if run.is_empty() {
            self.wakeful.update(|steps| steps - 1);
            if self.wakeful.get() == 0 {
                queue.disarm(self.rules());
            }
            return Ok(self.wakeful.get() > 0);
        }
        self.wakeful.set(SLEEP_AFTER);
        joiner.add_items(self.to, lane, self.stream, queue.writer.note, run)?;
        queue.writer.undo();
        queue.refund(joiner.rules());
        Ok(true)
    }

    #[inline(never)]
    fn seal_block(
        &self,
        queue: &mut Queue,
        lane: LaneId,
        joiner: &mut Joiner,
        outbox: &mut Vec<Parcel>,
    ) -> Result<()> {
        if self.to == Recipient::Nobody {
            queue.tidy_scrap();
            return Ok(());
        }
        joiner.recycle_outlet_later(self)?;
        let (item_size, size) = (queue.writer.note, queue.writer.run().len());
        match queue.seal() {
            Some(piece) if size <= JOINED => {
                joiner.add_items(self.to, lane, self.stream, item_size, &piece)
            }
            Some(piece) => joiner.pass_items(self.to, lane, self.stream, item_size, piece, outbox),
            None => Ok(()),
        }
    }

    /// Readies an outlet that has a block for the next step.
    #[inline(always)]
    pub(super) fn recycle(&self) {
        let rules = self.rules();
        // SAFETY: this call's only reference.
        unsafe { self.queue() }.recycle(rules, self.route(), rules.check_may_send(self.to).is_ok());
    }

    pub(super) fn reset(&self) {
        let item_size = self.item_size();
        // SAFETY: this call's only reference.
        unsafe { self.queue() }.reset(self.rules(), item_size);
    }

    pub(super) fn disarm(&self) {
        // SAFETY: this call's only reference.
        unsafe { self.queue() }.disarm(self.rules());
    }

    pub(super) fn is_empty(&self) -> bool {
        // SAFETY: this call's only reference.
        self.to == Recipient::Nobody || unsafe { self.queue() }.writer.run().is_empty()
    }
}
