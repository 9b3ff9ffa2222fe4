//! Turns the frames for one rank into MPI messages.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Arc;

use super::room::{History, Room};
use super::{FRAGMENT, LISTENER_TAG, STANDING_TAG};
use crate::buffer::{self, Need, Piece, Place, Pool, Writer, padded};
use crate::error::{Result, error};
use crate::mpi::Request;
use crate::transport::batch::{self, ALIGNMENT, BLANK, Base, Coded, LARGEST_HEAD, NOT_BARE, NOTE};
use crate::transport::{Body, Head};

/// A piece up to this size is always copied, which costs less than holding on to it.
const SMALL: usize = batch::LARGEST_BARE;
/// One up to this size is copied if that saves a message.
const MEDIUM: usize = 32 << 10;
/// A batch takes no more frames once it has this many bytes.
const FULL: usize = 256 << 10;
/// What closing a batch may add to its block, so that closing cannot fail.
const CLOSING: usize = 2 * (BLANK.len() + padded(NOT_BARE)) + NOTE;
/// The smallest block for batches, and the largest that stays for the next one.
const SMALLEST: usize = 512;
const KEPT: usize = 8 << 10;

/// A message that has not left yet.
pub struct Outgoing {
    pub bytes: Piece,
    pub tag: c_int,
    pub request: Request,
    /// The first frame that needs it.
    pub frame: u64,
}

/// A large body at the end of the open batch. How it travels depends on what follows.
struct Tail {
    head: Head,
    body: Piece,
    frame: u64,
}

/// What all of a rank's packers share.
pub struct Supplies {
    pub pool: Arc<Pool>,
    /// How many more bytes of medium pieces may be copied before the next flush, so that a broadcast
    /// is not copied for each of many ranks.
    pub budget: usize,
    /// The frames so far, which is the latest one's number.
    pub frames: u64,
}

#[derive(Default)]
pub struct Packer {
    /// The closed batches, in order.
    pub queue: VecDeque<Outgoing>,
    open: Writer,
    tail: Option<Tail>,
    /// The number of the open batch's first frame, or 0 if there is none.
    opened: u64,
    base: Base,
    /// The words of the latest frame's head.
    latest: [u64; 3],
    /// Whether the open batch is one frame, with the head that the receiver expects.
    repeats: bool,
    /// Where the next batch will go.
    room: Room,
    history: History,
}

impl Packer {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.opened != 0
    }

    /// The first frame that has not left.
    #[inline(always)]
    pub fn oldest(&self) -> Option<u64> {
        let open = self.is_open().then_some(self.opened);
        self.queue.front().map(|message| message.frame).or(open)
    }

    /// Adds a frame. On failure it is not added.
    #[inline(always)]
    pub fn add(&mut self, supplies: &mut Supplies, head: &Head, body: Body<'_>) -> Result<()> {
        let size = body.bytes().len();
        if self.tail.is_some() || self.open.run().len() >= FULL {
            self.make_way(supplies);
        }
        if !self.is_open() {
            self.open.rewind();
        }
        if size > SMALL && (size > MEDIUM || matches!(body, Body::Piece(_))) {
            self.add_tail(supplies, head, body)?;
        } else {
            self.reserve(&supplies.pool, LARGEST_HEAD + padded(size), 0)?;
            self.append(head, body.bytes());
        }
        supplies.frames += 1;
        self.history.forwards |= head.is_forwarded();
        if !self.is_open() {
            self.opened = supplies.frames;
        }
        Ok(())
    }

    #[inline(never)]
    fn add_tail(&mut self, supplies: &mut Supplies, head: &Head, body: Body<'_>) -> Result<()> {
        self.reserve(&supplies.pool, 0, body.bytes().len().div_ceil(FRAGMENT))?;
        let body = match body {
            Body::Piece(piece) => piece.clone(),
            Body::Bytes(bytes) => {
                let mut draft =
                    supplies.pool.draft(bytes.len(), Place::Private, Need::Essential)?;
                draft.copy_from_slice(bytes);
                draft.finish()
            }
        };
        self.tail = Some(Tail { head: *head, body, frame: supplies.frames + 1 });
        Ok(())
    }

    /// Makes room for `size` more bytes and `fragments` more messages, and for closing the batch.
    #[inline(always)]
    fn reserve(&mut self, pool: &Arc<Pool>, size: usize, fragments: usize) -> Result<()> {
        let (size, messages) = (size + CLOSING, 2 + fragments);
        if self.open.spare() < size || self.queue.capacity() - self.queue.len() < messages {
            self.grow(pool, size, messages)?;
        }
        self.open.allow(size);
        Ok(())
    }

    #[inline(never)]
    fn grow(&mut self, pool: &Arc<Pool>, size: usize, messages: usize) -> Result<()> {
        let room = self.queue.try_reserve(messages);
        room.map_err(|_| error!(Limit, "there is no memory to queue this"))?;
        self.open.grow(
            pool,
            if size > self.open.spare() { size.max(SMALLEST) } else { 0 },
            Place::Private,
            Need::Essential,
        )
    }

    #[inline(always)]
    fn compared_with(&self) -> &[u64; 3] {
        if self.open.run().is_empty() { &self.base.get().words } else { &self.latest }
    }

    #[inline(always)]
    fn claim(&mut self, size: usize) -> &mut [u8] {
        self.open.claim(size).expect("room was reserved")
    }

    #[inline(always)]
    fn append(&mut self, head: &Head, body: &[u8]) {
        let coded = Coded::new(head, body.len(), self.compared_with());
        self.latest = head.rebuilt().words;
        self.repeats = false;
        if self.open.run().is_empty() {
            self.repeats = coded.size() == 8
                && head.label() == self.base.get().label()
                && batch::is_bare(body.len());
            self.base.push(head);
        }
        buffer::copy(coded.write(self.claim(coded.size() + padded(body.len()))), body);
    }

    /// Lets another frame follow a tail or a full batch.
    #[inline(never)]
    fn make_way(&mut self, supplies: &mut Supplies) {
        if self.open.run().len() >= FULL || !self.copy_tail(supplies) {
            self.close(supplies);
        }
    }

    /// Copies the tail into the batch, if that is worth it and there is memory.
    fn copy_tail(&mut self, supplies: &mut Supplies) -> bool {
        let size = self.tail.as_ref().map_or(usize::MAX, |tail| tail.body.len());
        let copied = size <= MEDIUM.min(supplies.budget)
            && self.reserve(&supplies.pool, LARGEST_HEAD + padded(size), 0).is_ok();
        if let Some(Tail { head, body, .. }) = self.tail.take_if(|_| copied) {
            supplies.budget -= size;
            self.append(&head, &body);
        }
        copied
    }

    /// Ends the open batch, and queues its messages.
    #[inline(always)]
    pub fn close(&mut self, supplies: &mut Supplies) {
        if self.tail.is_some() {
            self.close_with_tail(supplies);
        } else {
            self.seal(self.open.run().len(), false);
        }
        self.opened = 0;
        if self.open.capacity() > KEPT {
            self.open.clear();
        }
    }

    #[inline(never)]
    fn close_with_tail(&mut self, supplies: &mut Supplies) {
        let front = (self.open.run().len() + LARGEST_HEAD).next_multiple_of(ALIGNMENT);
        let size = front + self.tail.as_ref().map_or(0, |tail| tail.body.len());
        if size <= self.room.size() {
            if self.send_in_place(front, size) {
                return;
            }
            if self.copy_tail(supplies) {
                return self.seal(self.open.run().len(), false);
            }
        }
        let Some(Tail { head, body, frame }) = self.tail.take() else { return };
        if self.open.run().is_empty() {
            self.claim(BLANK.len()).copy_from_slice(&BLANK);
        }
        self.claim(NOTE).copy_from_slice(buffer::as_bytes(&batch::note(&head, body.len())));
        // No room is worth setting aside for a body that can never use it.
        let could_join = body.len() <= MEDIUM || (front <= Piece::FRONT && body.has_front());
        self.seal(if could_join { size } else { self.open.run().len() }, true);
        for start in (0..body.len()).step_by(FRAGMENT) {
            self.push(body.slice(start..body.len().min(start + FRAGMENT)), STANDING_TAG, frame);
        }
    }

    /// Writes the batch so far in `front` of the tail, if that can be done, for `size` bytes in all.
    fn send_in_place(&mut self, front: usize, size: usize) -> bool {
        let Some(Tail { head, body, .. }) = &self.tail else { return false };
        let (mut words, run, next) =
            ([0_u64; Piece::FRONT / 8], self.open.run(), self.history.after(size));
        let Some(bytes) = bytemuck::bytes_of_mut(&mut words).get_mut(..front) else { return false };
        let coded = Coded::new(head, body.len(), self.compared_with()).aligned();
        // The receiver finds the body at the first aligned place behind the head as it is sent.
        let bytes = &mut bytes[..(run.len() + coded.size()).next_multiple_of(ALIGNMENT)];
        bytes[..run.len()].copy_from_slice(run);
        coded.write(&mut bytes[run.len()..]);
        batch::stamp(bytes, next.0, false);
        let Some(message) = body.with_front(bytes) else { return false };
        if run.is_empty() {
            self.base.push(head);
        }
        self.open.undo();
        (self.tail, self.repeats) = (None, false);
        self.history.note(size);
        self.chain(message, next);
        true
    }

    /// Queues the open batch, and reckons with `size` bytes in those to come.
    #[inline(always)]
    fn seal(&mut self, size: usize, has_note: bool) {
        let next = self.history.after(size);
        self.history.note(size);
        let stays = next == self.room && next != Room::NONE && size <= next.size();
        if std::mem::take(&mut self.repeats) && stays && !has_note {
            let frame = self.open.seal();
            return self.push(frame.slice(8..size), STANDING_TAG, self.opened);
        }
        self.claim(NOT_BARE);
        let mut batch = self.open.seal_draft();
        batch::stamp(&mut batch, next.0, has_note);
        if batch.len() > self.room.size() {
            self.ask_for(self.history.placed(Room::fitting(batch.len())));
        }
        self.chain(batch.finish(), next);
    }

    /// Queues a blank batch that changes the receiver's room.
    #[inline(never)]
    fn ask_for(&mut self, room: Room) {
        self.claim(BLANK.len() + NOT_BARE)[..BLANK.len()].copy_from_slice(&BLANK);
        let mut blank = self.open.seal_draft();
        batch::stamp(&mut blank, room.0, false);
        self.chain(blank.finish(), room);
    }

    #[inline(always)]
    fn chain(&mut self, batch: Piece, next: Room) {
        let tag = if self.room == Room::NONE { LISTENER_TAG } else { STANDING_TAG };
        self.push(batch, tag, self.opened);
        self.room = next;
        if next == Room::NONE {
            // The receiver forgets this rank.
            self.base = Base::default();
        }
    }

    #[inline(always)]
    fn push(&mut self, bytes: Piece, tag: c_int, frame: u64) {
        self.queue.push_back(Outgoing { bytes, tag, request: Request::default(), frame });
    }

    /// Lets go of what has been idle since the last trim. Says whether the packer is as good as new.
    pub fn trim(&mut self, supplies: &mut Supplies) -> bool {
        let idle = self.history.trim() && self.oldest().is_none();
        self.queue.shrink_to(16.max(2 * self.queue.len() + 4));
        if idle && self.room == Room::NONE {
            *self = Self::default();
            return true;
        }
        if idle && self.reserve(&supplies.pool, 0, 0).is_ok() {
            supplies.frames += 1;
            self.opened = supplies.frames;
            self.ask_for(Room::NONE);
            self.opened = 0;
        }
        false
    }
}
