//! What has come from the network, or from this rank itself. A batch's frames are read where they lie.

use super::batch::{self, Base, FrameCursor};
use super::{Frame, Head, Port, View};
use crate::buffer::{Piece, Region};
use crate::error::{Result, error};
use crate::ids::Rank;

/// The frames of a batch, or the body of one frame.
#[derive(Default)]
struct Arrival {
    source: Rank,
    is_batch: bool,
    memory: Piece,
    next: FrameCursor,
}

#[derive(Default)]
pub struct Arrivals {
    /// Those from `first` to `end` are in use. A `VecDeque` would copy each through the stack.
    places: Vec<Arrival>,
    first: usize,
    end: usize,
    damaged: bool,
}

impl Arrivals {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.end == 0
    }

    #[inline(always)]
    pub(super) fn has_one(&self) -> bool {
        self.end == 1
    }

    /// Makes sure that `count` more can be added.
    #[inline(always)]
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        if self.end + count <= self.places.len() { Ok(()) } else { self.make_room(count) }
    }

    #[cold]
    fn make_room(&mut self, count: usize) -> Result<()> {
        let wanted = 2 * (self.end - self.first + count);
        let room = self.places.try_reserve(wanted.saturating_sub(self.places.len()));
        room.map_err(|_| error!(Limit, "there is no memory to queue this"))?;
        self.move_to_front();
        self.places.resize_with(wanted.max(self.places.len()), Arrival::default);
        Ok(())
    }

    fn move_to_front(&mut self) {
        self.places[..self.end].rotate_left(self.first);
        (self.first, self.end) = (0, self.end - self.first);
    }

    #[inline(always)]
    fn push(&mut self, source: Rank, is_batch: bool, memory: Piece, next: FrameCursor) {
        if self.end == self.places.len() {
            self.add_place();
        }
        let place = &mut self.places[self.end];
        (place.source, place.is_batch, place.memory) = (source, is_batch, memory);
        (place.next.head, place.next.start, place.next.end) =
            (next.head.rebuilt(), next.start, next.end);
        self.end += 1;
    }

    #[cold]
    fn add_place(&mut self) {
        self.places.push(Arrival::default());
    }

    #[inline(always)]
    fn front(&self) -> Option<&Arrival> {
        self.places.get(self.first).filter(|_| !self.is_empty())
    }

    /// Removes the first, and gives its memory.
    #[inline(always)]
    fn pop(&mut self) -> Piece {
        let memory = std::mem::take(&mut self.places[self.first].memory);
        self.first += 1;
        if self.first == self.end {
            (self.first, self.end) = (0, 0);
        }
        memory
    }

    pub fn add_frame(&mut self, Frame { source, head, body }: Frame) {
        let next = FrameCursor { head, start: 0, end: body.len() };
        self.push(source, false, body, next);
    }

    /// Adds a batch's `frames`, and notes the first one's head in `base`.
    #[inline(always)]
    pub(super) fn add_batch(&mut self, source: Rank, frames: Piece, base: &mut Base) -> Result<()> {
        let mut next = FrameCursor::before(base);
        next.advance(&frames).ok_or_else(batch::damaged)?;
        base.push(&next.head);
        self.push(source, true, frames, next);
        Ok(())
    }

    /// Adds a bare batch of `size` bytes. Its `memory` is not empty, so its address tells it from others.
    #[inline(always)]
    pub(super) fn add_bare(&mut self, source: Rank, memory: Piece, size: usize, base: &mut Base) {
        let next = FrameCursor { end: size, ..FrameCursor::before(base) };
        base.repeat();
        self.push(source, true, memory, next);
    }

    /// Fails once a batch has turned out to be damaged.
    #[inline(always)]
    pub(super) fn check(&self) -> Result<()> {
        if self.damaged { Err(batch::damaged()) } else { Ok(()) }
    }

    /// The next frame's source.
    #[inline(always)]
    pub(super) fn source(&self) -> Option<Rank> {
        self.front().map(|arrival| arrival.source)
    }

    /// The next frame's source and head and its batch, if it is in one.
    #[inline(always)]
    pub(super) fn peek(&self) -> Option<(Rank, &Head, &Piece)> {
        let arrival = self.front().filter(|arrival| arrival.is_batch)?;
        Some((arrival.source, &arrival.next.head, &arrival.memory))
    }

    /// The next frame, if it is in `batch`, for `port` and of `kind`.
    #[inline(always)]
    pub(super) fn take_from<'a>(
        &mut self,
        batch: &'a Region,
        port: Port,
        kind: u8,
    ) -> Option<View<'a>> {
        let Arrival { source, memory, next, .. } = self.front()?;
        let bytes =
            memory.held_by(batch).filter(|_| (next.head.port, next.head.kind) == (port, kind))?;
        let (head, body) = (next.head.rebuilt(), &bytes[next.start..next.end]);
        let frame = View { source: *source, head, body, memory: batch };
        self.move_on();
        Some(frame)
    }

    /// The next frame, if it is the last of its batch and `is_wanted`.
    #[inline(always)]
    pub(super) fn take_last(&mut self, is_wanted: impl Fn(&Head) -> bool) -> Option<Frame> {
        let Arrival { source, next, .. } =
            self.front().filter(|it| it.next.is_last(&it.memory) && is_wanted(&it.next.head))?;
        let (source, head, range) = (*source, next.head.rebuilt(), next.start..next.end);
        Some(Frame { source, head, body: self.pop().into_slice(range) })
    }

    pub(super) fn take(&mut self) -> Option<Frame> {
        let Arrival { source, memory, next, .. } = self.front()?;
        let body = memory.slice(next.start..next.end);
        let frame = Frame { source: *source, head: next.head, body };
        self.move_on();
        Some(frame)
    }

    #[inline(always)]
    fn move_on(&mut self) {
        let Arrival { memory, next, .. } = &mut self.places[self.first];
        if !next.is_last(memory) {
            if next.advance(memory).is_some() {
                return;
            }
            self.damaged = true;
        }
        self.pop();
    }

    /// Lets go of what a burst left.
    pub(super) fn trim(&mut self) {
        let kept = 1024.max(2 * (self.end - self.first));
        if self.places.len() > 2 * kept {
            self.move_to_front();
            self.places.truncate(kept);
            self.places.shrink_to_fit();
        }
    }
}
