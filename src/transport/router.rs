//! Picks the way to each rank.

use std::collections::VecDeque;
use std::sync::Arc;

use super::shm::Shm;
use super::{Body, Frame, Head, Receipt, Transport};
use crate::buffer::{Pool, Scratch};
use crate::error::{Result, error};
use crate::ids::Rank;

pub struct Router {
    own: Rank,
    to_self: VecDeque<Frame>,
    near: Shm,
    /// Gone once MPI may no longer be called.
    far: Option<Box<dyn Transport>>,
    /// A frame from `far` that must wait for earlier ones from the same rank in shared memory.
    held: Option<Frame>,
    /// Whether `far` has frames to start, frames to hand over, and transfers under way. They are
    /// kept here so that a job on one node pays no call for them.
    unflushed: bool,
    arrived: bool,
    busy: bool,
    scratch: Scratch,
}

impl Router {
    pub fn new(own: Rank, pool: &Arc<Pool>, near: Shm, far: Box<dyn Transport>) -> Self {
        Self {
            own,
            to_self: VecDeque::new(),
            near,
            far: Some(far),
            held: None,
            unflushed: false,
            arrived: false,
            busy: false,
            scratch: Scratch::new(pool),
        }
    }

    /// Queues a frame. It may wait for `flush`. On failure nothing is queued.
    #[inline(always)]
    pub fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        match self.near.send(to, head, body) {
            Some(receipt) => Ok(receipt),
            None => self.send_otherwise(to, head, body),
        }
    }

    #[inline(never)]
    fn send_otherwise(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        if to == self.own {
            let body = body.keep(&mut self.scratch)?;
            self.to_self
                .try_reserve(1)
                .map_err(|_| error!(Limit, "there is no memory to queue this"))?;
            self.to_self.push_back(Frame { source: to, head: *head, body });
            return Ok(Receipt::SENT);
        }
        let far = self.far.as_mut().ok_or_else(|| error!(State, "the context is closed"))?;
        let receipt = far.send(to, head, body)?;
        self.near.note_detour(to, receipt);
        (self.unflushed, self.busy) = (true, true);
        Ok(receipt)
    }

    #[inline(always)]
    pub fn flush(&mut self) -> Result<()> {
        if !self.unflushed {
            return Ok(());
        }
        self.unflushed = false;
        self.far.as_mut().map_or(Ok(()), |far| far.flush())
    }

    /// Whether the network needs polling whatever the caller waits for.
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.busy
    }

    /// Moves the network along, and says whether anything happened.
    pub fn poll(&mut self) -> Result<bool> {
        self.flush()?;
        let Some(far) = &mut self.far else { return Ok(false) };
        self.arrived = true;
        let moved = far.poll();
        self.busy = far.is_busy();
        moved
    }

    /// The next frame that has arrived. On failure it stays where it is.
    #[inline(always)]
    pub fn receive(&mut self) -> Result<Option<Frame>> {
        // The rare sources come first, so that a flood in shared memory cannot starve them.
        if (self.arrived || !self.to_self.is_empty())
            && let Some(frame) = self.receive_otherwise()?
        {
            return Ok(Some(frame));
        }
        self.near.receive(&mut self.scratch)
    }

    #[inline(never)]
    fn receive_otherwise(&mut self) -> Result<Option<Frame>> {
        if self.held.is_none() {
            self.held = self.far.as_mut().and_then(|far| far.receive());
        }
        let Some(held) = &self.held else {
            self.arrived = false;
            return Ok(self.to_self.pop_front());
        };
        let earlier = self.near.receive_before_detour(held.source, &mut self.scratch)?;
        Ok(earlier.or_else(|| self.held.take()))
    }

    pub fn has_sent(&mut self, to: Rank, receipt: Receipt) -> bool {
        let sent = self.far.as_ref().is_none_or(|far| far.has_sent(to, receipt));
        if sent {
            self.near.note_sent(to, receipt);
        }
        sent
    }

    /// See [`Transport::balance`].
    pub fn balance(&self) -> i64 {
        self.far.as_ref().map_or(0, |far| far.balance())
    }

    /// Lets go of what a burst left.
    pub fn trim(&mut self) {
        self.to_self.shrink_to(1024.max(2 * self.to_self.len()));
    }

    /// Stops using the network, without waiting for anything.
    pub fn close(&mut self) {
        self.far = None;
        self.busy = false;
    }
}
