//! Turns the frames for one rank into MPI messages.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

use super::room::{History, Room};
use super::{FRAGMENT, LISTENER_TAG, STANDING_TAG};
use crate::buffer::{self, Need, Piece, Place, Pool, padded};
use crate::error::Result;
use crate::mpi::Request;
use crate::transport::batch::{self, ALIGNMENT, BLANK, Base, LARGEST_HEAD, NOT_BARE, NOTE};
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
pub struct OutMessage {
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
    pub queue: VecDeque<OutMessage>,
    /// The open batch is the first `len` bytes of this, which nothing else refers to meanwhile.
    block: Piece,
    len: usize,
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
    /// A batch up to this size fits there, and changes neither the room nor the history.
    usual: usize,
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

    /// The fast way to `add`, for a small frame when there is room at hand.
    #[inline(always)]
    pub fn try_add(&mut self, supplies: &mut Supplies, head: &Head, body: &[u8]) -> bool {
        let plain = body.len() <= SMALL && self.tail.is_none() && self.len < FULL;
        let added =
            plain && !head.is_forwarded() && self.has_room(LARGEST_HEAD + padded(body.len()), 0);
        if added {
            self.append(head, body);
            self.count(supplies);
        }
        added
    }

    /// Adds a frame. On failure it is not added.
    #[inline(never)]
    pub fn add(&mut self, supplies: &mut Supplies, head: &Head, body: Body<'_>) -> Result<()> {
        let (size, pool) = (body.bytes().len(), &supplies.pool);
        if size > SMALL && (size > MEDIUM || matches!(body, Body::Piece(_))) {
            let body = match body {
                Body::Piece(piece) => piece.clone(),
                Body::Bytes(bytes) => {
                    let mut draft = pool.draft(size, Place::Private, Need::Essential)?;
                    draft.copy_from_slice(bytes);
                    draft.finish()
                }
            };
            self.make_way(supplies);
            self.reserve(&supplies.pool, 0, size.div_ceil(FRAGMENT))?;
            self.tail = Some(Tail { head: *head, body, frame: supplies.frames + 1 });
        } else {
            self.make_way(supplies);
            self.reserve(&supplies.pool, LARGEST_HEAD + padded(size), 0)?;
            self.append(head, body.bytes());
        }
        if head.is_forwarded() && !self.history.forwards {
            (self.history.forwards, self.usual) = (true, 0);
        }
        self.count(supplies);
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self, supplies: &mut Supplies) {
        supplies.frames += 1;
        if !self.is_open() {
            self.opened = supplies.frames;
        }
    }

    /// Whether `size` more bytes and `fragments` more messages can be added, and the batch closed.
    #[inline(always)]
    fn has_room(&mut self, size: usize, fragments: usize) -> bool {
        self.block.get_mut().is_some_and(|block| block.len() >= self.len + size + CLOSING)
            && self.queue.capacity() - self.queue.len() >= 2 + fragments
    }

    fn reserve(&mut self, pool: &Arc<Pool>, size: usize, fragments: usize) -> Result<()> {
        self.queue.try_reserve(2 + fragments)?;
        if !self.has_room(size, fragments) {
            let size = (self.len + size + CLOSING).max(SMALLEST).next_power_of_two();
            let mut block = pool.draft(size, Place::Private, Need::Essential)?;
            block[..self.len].copy_from_slice(&self.block[..self.len]);
            self.block = block.finish();
        }
        Ok(())
    }

    #[inline(always)]
    fn bytes(&mut self) -> &mut [u8] {
        self.block.get_mut().expect("room was reserved")
    }

    fn put(&mut self, bytes: &[u8]) {
        let (start, end) = (self.len, self.len + bytes.len());
        self.bytes()[start..end].copy_from_slice(bytes);
        self.len = end;
    }

    #[inline(always)]
    fn append(&mut self, head: &Head, body: &[u8]) {
        let (start, expected) = (self.len, self.base.get());
        let to = &mut self.block.get_mut().expect("room was reserved")[start..];
        let before = if start == 0 { &expected.words } else { &self.latest };
        let size = batch::write_head(to, head, body.len(), before);
        buffer::copy(&mut to[size..], body);
        self.repeats = start + size == 8
            && (head.port, head.kind) == (expected.port, expected.kind)
            && batch::is_bare(body.len());
        if start == 0 {
            self.base.push(head);
        }
        (self.latest, self.len) = (head.rebuilt().words, start + size + padded(body.len()));
    }

    /// Lets another frame follow a tail or a full batch.
    fn make_way(&mut self, supplies: &mut Supplies) {
        if self.len >= FULL || (self.tail.is_some() && !self.copy_tail(supplies)) {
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

    /// The fast way to `close`, for a usual batch with none before it. It is not queued: the result is
    /// the message, for `STANDING_TAG`. Unless that leaves at once, `keep` must follow.
    #[inline(always)]
    pub fn try_close(&mut self) -> Option<(Range<usize>, u64)> {
        if self.len > self.usual || !self.is_open() || self.tail.is_some() || !self.queue.is_empty()
        {
            return None;
        }
        Some((self.finish(self.room, false), std::mem::take(&mut self.opened)))
    }

    /// `try_add` and `try_close` in one, for a frame that is a batch by itself, when the queue is empty.
    #[inline(always)]
    pub fn try_alone(&mut self, head: &Head, body: &[u8]) -> Option<Range<usize>> {
        let (most, expected) = (LARGEST_HEAD + padded(body.len()), self.base.get());
        if body.len() > SMALL || most > self.usual || self.is_open() || head.is_forwarded() {
            return None;
        }
        debug_assert!(self.queue.is_empty() && self.queue.capacity() > 0);
        let block = self.block.get_mut()?.get_mut(..most + NOT_BARE)?;
        if head.is(expected) && batch::is_bare(body.len()) {
            buffer::copy(block, body);
            self.base.repeat();
            return Some(0..body.len());
        }
        let size = batch::write_head(block, head, body.len(), &expected.words);
        buffer::copy(&mut block[size..], body);
        batch::stamp(block, self.room.0, false);
        self.base.push(head);
        Some(0..size + padded(body.len()) + NOT_BARE)
    }

    /// As `try_alone`, for a large body, which is not copied. The result is the whole message.
    #[inline(always)]
    pub fn try_in_place(&mut self, head: &Head, body: &Piece) -> Option<Piece> {
        let is_usual = body.len() > SMALL && ALIGNMENT + body.len() <= self.usual;
        if !is_usual || self.is_open() || (head.is_forwarded() && !self.history.forwards) {
            return None;
        }
        let mut front = [0; ALIGNMENT];
        batch::write_aligned_head(&mut front, 0, head, body.len(), &self.base.get().words);
        batch::stamp(&mut front, self.room.0, false);
        body.with_front(&front).inspect(|_| self.base.push(head))
    }

    #[inline(always)]
    pub fn message(&self, range: Range<usize>) -> &[u8] {
        &self.block[range]
    }

    /// Queues the message that `try_close` or `try_alone` gave.
    #[inline(never)]
    pub fn keep(&mut self, range: Range<usize>, frame: u64, request: Request) {
        let bytes = self.block.slice(range);
        self.queue.push_back(OutMessage { bytes, tag: STANDING_TAG, request, frame });
    }

    /// Makes the open batch ready to go where the room says, and gives its place in the block.
    #[inline(always)]
    fn finish(&mut self, next: Room, has_note: bool) -> Range<usize> {
        let len = std::mem::take(&mut self.len);
        let stays = next == self.room && next != Room::NONE;
        if std::mem::take(&mut self.repeats) && stays && !has_note {
            return 8..len;
        }
        batch::stamp(self.bytes(), next.0, has_note);
        0..len + NOT_BARE
    }

    /// Ends the open batch, and queues its messages.
    #[inline(never)]
    pub fn close(&mut self, supplies: &mut Supplies) {
        match &self.tail {
            Some(tail) => self.close_with_tail(supplies, tail.body.len()),
            None => self.seal(self.len, false),
        }
        self.opened = 0;
        if self.block.len() > KEPT {
            self.block = Piece::default();
        }
    }

    fn close_with_tail(&mut self, supplies: &mut Supplies, size: usize) {
        let front = (self.len + LARGEST_HEAD).next_multiple_of(ALIGNMENT);
        let whole = front + size;
        if whole <= self.room.size() {
            if front <= Piece::FRONT && self.send_in_place(whole) {
                return;
            }
            if self.copy_tail(supplies) {
                return self.seal(self.len, false);
            }
        }
        let Some(Tail { head, body, frame }) = self.tail.take() else { return };
        if self.len == 0 {
            self.put(&BLANK);
        }
        self.put(buffer::as_bytes(&batch::note(&head, size)));
        // No room is worth setting aside for a body that can never use it.
        let could_join = size <= MEDIUM || (front <= Piece::FRONT && body.has_front());
        self.seal(if could_join { whole } else { self.len }, true);
        for start in (0..size).step_by(FRAGMENT) {
            self.push(body.slice(start..size.min(start + FRAGMENT)), STANDING_TAG, frame);
        }
    }

    /// Writes the batch so far in front of the tail, if that can be done, for `size` bytes in all.
    fn send_in_place(&mut self, size: usize) -> bool {
        let Some(Tail { head, body, .. }) = &self.tail else { return false };
        let (mut words, next) = ([0_u64; Piece::FRONT / 8], self.history.after(size));
        let front = bytemuck::bytes_of_mut(&mut words);
        front[..self.len].copy_from_slice(&self.block[..self.len]);
        let before = if self.len == 0 { &self.base.get().words } else { &self.latest };
        let end = batch::write_aligned_head(front, self.len, head, body.len(), before);
        batch::stamp(front, next.0, false);
        let Some(message) = body.with_front(&front[..end]) else { return false };
        if self.len == 0 {
            self.base.push(head);
        }
        (self.len, self.tail, self.repeats) = (0, None, false);
        self.history.note(size);
        self.chain(message, next);
        true
    }

    /// Queues the open batch, and reckons with `size` bytes in those to come.
    fn seal(&mut self, size: usize, has_note: bool) {
        let (next, len) = (self.history.after(size), self.len);
        self.history.note(size);
        let outgrown = len + NOT_BARE > self.room.size();
        self.repeats &= !outgrown;
        let batch = self.finish(next, has_note);
        if outgrown {
            self.ask_for(self.history.placed(Room::fitting(batch.len())), padded(batch.end));
        }
        self.chain(self.block.slice(batch), next);
    }

    /// Queues a blank batch that changes the receiver's room. It is written at `start` in the block.
    fn ask_for(&mut self, room: Room, start: usize) {
        let blank = &mut self.bytes()[start..];
        blank[..BLANK.len()].copy_from_slice(&BLANK);
        batch::stamp(blank, room.0, false);
        self.chain(self.block.slice(start..start + BLANK.len() + NOT_BARE), room);
    }

    fn chain(&mut self, batch: Piece, next: Room) {
        let tag = if self.room == Room::NONE { LISTENER_TAG } else { STANDING_TAG };
        self.push(batch, tag, self.opened);
        (self.room, self.usual) = (next, self.history.usual_in(next));
        if next == Room::NONE {
            // The receiver forgets this rank.
            self.base = Base::default();
        }
    }

    fn push(&mut self, bytes: Piece, tag: c_int, frame: u64) {
        self.queue.push_back(OutMessage { bytes, tag, request: Request::default(), frame });
    }

    /// Lets go of what has been idle since the last trim. Says whether the packer is as good as new.
    pub fn trim(&mut self, supplies: &mut Supplies) -> bool {
        let idle = self.history.trim() && self.oldest().is_none();
        self.usual = 0;
        if self.queue.capacity() > 64 && !self.is_open() {
            self.queue.shrink_to(16.max(2 * self.queue.len()));
        }
        if idle && self.room == Room::NONE {
            *self = Self::default();
            return true;
        }
        if idle && self.reserve(&supplies.pool, 0, 0).is_ok() {
            self.count(supplies);
            self.ask_for(Room::NONE, 0);
            self.opened = 0;
        }
        false
    }
}
