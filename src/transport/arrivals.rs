//! What has come from the network, or from this rank itself. A batch's frames are read where they lie.

use std::collections::VecDeque;

use super::batch::{self, Base, FrameCursor};
use super::{Frame, Head, Port, View};
use crate::buffer::{Piece, Region};
use crate::error::{Result, error};
use crate::ids::Rank;

/// The frames of a batch, or the body of one frame.
struct Arrival {
    source: Rank,
    is_batch: bool,
    memory: Piece,
    next: FrameCursor,
}

#[derive(Default)]
pub struct Arrivals {
    queue: VecDeque<Arrival>,
    damaged: bool,
}

impl Arrivals {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Makes sure that `count` more can be added.
    #[inline(always)]
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        if self.queue.capacity() - self.queue.len() >= count {
            return Ok(());
        }
        self.queue.try_reserve(count).map_err(|_| error!(Limit, "there is no memory to queue this"))
    }

    pub fn add_frame(&mut self, Frame { source, head, body }: Frame) {
        let next = FrameCursor { head, start: 0, end: body.len() };
        self.queue.push_back(Arrival { source, is_batch: false, memory: body, next });
    }

    /// Adds a batch's `frames`, and notes the first one's head in `base`.
    #[inline(always)]
    pub(super) fn add_batch(&mut self, source: Rank, frames: Piece, base: &mut Base) -> Result<()> {
        let mut next = FrameCursor::before(base);
        next.advance(&frames).ok_or_else(batch::damaged)?;
        base.push(&next.head);
        self.queue.push_back(Arrival { source, is_batch: true, memory: frames, next });
        Ok(())
    }

    /// Adds a bare batch of `size` bytes. Its `memory` is not empty, so its address tells it from others.
    #[inline(always)]
    pub(super) fn add_bare(&mut self, source: Rank, memory: Piece, size: usize, base: &mut Base) {
        let next = FrameCursor { end: size, ..FrameCursor::before(base) };
        base.repeat();
        self.queue.push_back(Arrival { source, is_batch: true, memory, next });
    }

    /// Fails once a batch has turned out to be damaged.
    #[inline(always)]
    pub(super) fn check(&self) -> Result<()> {
        if self.damaged { Err(batch::damaged()) } else { Ok(()) }
    }

    /// The next frame's source.
    #[inline(always)]
    pub(super) fn source(&self) -> Option<Rank> {
        self.queue.front().map(|arrival| arrival.source)
    }

    /// The next frame's source and head and its batch, if it is in one.
    #[inline(always)]
    pub(super) fn peek(&self) -> Option<(Rank, &Head, &Piece)> {
        let arrival = self.queue.front().filter(|arrival| arrival.is_batch)?;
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
        let Arrival { source, memory, next, .. } = self.queue.front()?;
        let bytes =
            memory.held_by(batch).filter(|_| (next.head.port, next.head.kind) == (port, kind))?;
        let (head, body) = (next.head.rebuilt(), &bytes[next.start..next.end]);
        let frame = View { source: *source, head, body, memory: batch };
        self.move_on();
        Some(frame)
    }

    pub(super) fn take(&mut self) -> Option<Frame> {
        let Arrival { source, memory, next, .. } = self.queue.front()?;
        let body = memory.slice(next.start..next.end);
        let frame = Frame { source: *source, head: next.head, body };
        self.move_on();
        Some(frame)
    }

    #[inline(always)]
    fn move_on(&mut self) {
        let Some(Arrival { memory, next, .. }) = self.queue.front_mut() else { return };
        if !next.is_last(memory) {
            if next.advance(memory).is_some() {
                return;
            }
            self.damaged = true;
        }
        self.queue.pop_front();
    }

    /// Lets go of what a burst left.
    pub(super) fn trim(&mut self) {
        self.queue.shrink_to(1024.max(2 * self.queue.len()));
    }
}
