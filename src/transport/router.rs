//! Picks the way to each rank.

use std::sync::Arc;

use super::shm::{QueueSweep, Shm};
use super::{Arrivals, Body, Frame, Head, Hearing, Port, Receipt, Transport, View, batch};
use crate::buffer::{Pool, Region, Scratch};
use crate::error::{Result, error};
use crate::ids::Rank;

/// What has arrived.
pub enum Next {
    /// A frame in shared memory or in a batch, for this port and of this kind. `receive_small` gives
    /// it fastest.
    Small(Port, u8),
    Other,
}

pub struct Router {
    own: Rank,
    near: Shm,
    /// Gone once MPI may no longer be called.
    far: Option<Box<dyn Transport>>,
    /// Frames from `far`, and from this rank itself.
    arrived: Arrivals,
    /// A frame that its part could not take, which comes again before all others.
    refused: Option<Frame>,
    /// Whether `far` has frames to start, and transfers under way. They are kept here so that a job
    /// on one node pays no call for them.
    unflushed: bool,
    busy: bool,
    closed: bool,
    scratch: Scratch,
}

impl Router {
    pub fn new(own: Rank, pool: &Arc<Pool>, near: Shm, far: Box<dyn Transport>) -> Self {
        Self {
            own,
            near,
            far: Some(far),
            arrived: Arrivals::default(),
            refused: None,
            unflushed: false,
            busy: false,
            closed: false,
            scratch: Scratch::new(pool),
        }
    }

    /// Queues a frame. It may wait for `flush`. On failure nothing is queued.
    #[inline(always)]
    pub fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        self.send_as(false, to, head, body)
    }

    /// As `send`. A frame that `is_last` to its rank before the flush may leave at once.
    #[inline(always)]
    pub fn send_as(
        &mut self,
        is_last: bool,
        to: Rank,
        head: &Head,
        body: Body<'_>,
    ) -> Result<Receipt> {
        if let Some(receipt) = self.near.try_copy(to, head, body.bytes()) {
            return Ok(receipt);
        }
        let head = &head.rebuilt();
        match is_last.then(|| self.try_send_far(to, head, body)).flatten() {
            Some(receipt) => Ok(receipt),
            None => self.send_otherwise(to, head, body.rebuilt()),
        }
    }

    /// Sends a frame if it is small and nothing is in the way. It needs no flush, and allocates nothing.
    #[inline(always)]
    pub fn try_send(&mut self, to: Rank, head: &Head, body: &[u8]) -> Option<Receipt> {
        match self.near.try_copy(to, head, body) {
            None => self.try_send_far(to, &head.rebuilt(), Body::Bytes(body)),
            sent => sent,
        }
    }

    #[inline(always)]
    fn try_send_far(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Option<Receipt> {
        let far = self.far.as_mut().filter(|_| !self.closed && !self.near.reaches(to))?;
        let receipt = match body {
            Body::Piece(piece) if piece.len() > batch::LARGEST_BARE => {
                far.try_send_in_place(to, head, piece)
            }
            _ => far.try_send(to, head, body.bytes()),
        }?;
        self.busy |= receipt != Receipt::SENT;
        Some(receipt)
    }

    #[inline(never)]
    fn send_otherwise(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        if let Some(receipt) = self.near.send(to, head, body) {
            return Ok(receipt);
        }
        if to == self.own {
            let body = body.keep(&mut self.scratch)?;
            self.arrived.reserve(1)?;
            self.arrived.add_frame(Frame { source: to, head: *head, body });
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

    /// See [`Transport::flush_all`].
    pub fn flush_all(&mut self) -> Result<()> {
        self.far.as_mut().map_or(Ok(()), |far| far.flush_all())
    }

    /// Whether the network needs polling whatever the caller waits for.
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.busy || self.near.needs_poll()
    }

    /// Moves the network along, and says whether anything happened.
    pub fn poll(&mut self) -> Result<bool> {
        self.poll_as(false)
    }

    /// As `poll`. See [`Transport::poll`] for `patient`.
    #[inline(always)]
    pub fn poll_as(&mut self, patient: bool) -> Result<bool> {
        self.flush()?;
        self.arrived.check()?;
        self.near.check()?;
        let Some(far) = &mut self.far else { return Ok(false) };
        let moved = far.poll(&mut self.arrived, patient);
        let moved = moved.inspect_err(|_| self.busy = true)?;
        self.busy = far.is_busy();
        Ok(moved)
    }

    /// See [`Transport::withdraw`].
    pub fn withdraw(&mut self) -> Result<()> {
        self.far.as_mut().map_or(Ok(()), |far| far.withdraw(&mut self.arrived))
    }

    /// Looks for the next frame. The rare sources come first, so that a flood in shared memory cannot
    /// starve them. A detour must take its turn among the frames there.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<Next> {
        if self.refused.is_some() || !self.arrived.is_empty() {
            return Some(self.peek_arrived());
        }
        self.near.peek()
    }

    #[inline(always)]
    fn peek_arrived(&self) -> Next {
        match self.arrived.peek() {
            Some((source, head, _)) if self.refused.is_none() && !self.near.reaches(source) => {
                Next::Small(head.port, head.kind)
            }
            _ => Next::Other,
        }
    }

    /// The next frame, whatever it is.
    pub fn receive(&mut self) -> Option<Frame> {
        if self.refused.is_some() {
            return self.refused.take();
        }
        match self.arrived.source() {
            Some(source) => self.near.receive_up_to(source, || self.arrived.take()),
            None => self.near.receive(),
        }
    }

    /// The frame that `peek` has just found to be small, if it is the last of a batch.
    #[inline(always)]
    pub fn receive_last(&mut self) -> Option<Frame> {
        self.arrived.take_last(|_| true)
    }

    /// Whether no frame has arrived that another must not overtake, and none waits for a flush.
    #[inline(always)]
    pub fn is_clear(&self) -> bool {
        self.refused.is_none() && self.arrived.is_empty() && !self.unflushed
    }

    /// Gives `hearing` the next frame from `from`, if that comes soon, is wanted, and is
    /// copied into shared memory or a batch by itself. The router must be clear, and stays so if one is heard.
    #[inline(always)]
    pub fn hear(&mut self, from: Rank, hearing: &mut Hearing) -> Result<()> {
        if self.near.hear(from, hearing) {
            return Ok(());
        }
        let Some(far) = &mut self.far else { return Ok(()) };
        let heard = far.hear(from, hearing, &mut self.arrived);
        self.busy = hearing.is_busy;
        if self.arrived.has_one() {
            self.hear_arrived(hearing);
        }
        heard
    }

    #[inline(never)]
    fn hear_arrived(&mut self, hearing: &mut Hearing) {
        if let Some(Frame { head, body, .. }) = self.arrived.take_last(|head| hearing.wants(head)) {
            hearing.hear(&head, body);
        }
    }

    /// See [`Transport::poll_sends`].
    #[inline(always)]
    pub fn poll_sends(&mut self) -> Result<()> {
        let Some(far) = self.far.as_mut().filter(|_| self.busy) else { return Ok(()) };
        far.poll_sends().map(|()| self.busy = far.is_busy())
    }

    /// The memory that holds the frames which `peek` has just found to be small.
    #[inline(always)]
    pub fn small_frames(&mut self) -> Region {
        match self.arrived.peek() {
            Some((.., batch)) => batch.region().clone(),
            None => self.near.chunk(),
        }
    }

    /// The rank that sent them.
    #[inline(always)]
    pub fn small_source(&self) -> Rank {
        self.arrived.source().unwrap_or_else(|| self.near.source())
    }

    /// The same rank's next frame, if it is small, for `port`, of `kind`, and in `memory` too.
    #[inline(always)]
    pub fn receive_small<'a>(
        &mut self,
        port: Port,
        kind: u8,
        memory: &'a Region,
    ) -> Option<View<'a>> {
        if self.refused.is_some() {
            None
        } else if self.arrived.is_empty() {
            self.near.receive_small(port, kind, memory)
        } else {
            self.arrived.take_from(memory, port, kind)
        }
    }

    /// Whether the parts have taken every frame that this node's ranks had sent when `sweep` began.
    #[inline]
    pub fn sweep(&mut self, sweep: &mut QueueSweep) -> bool {
        self.refused.is_none() && self.near.sweep(sweep)
    }

    pub fn near(&mut self) -> &mut Shm {
        &mut self.near
    }

    /// Takes back the frame that was received last.
    #[cold]
    pub fn refuse(&mut self, frame: Frame) {
        self.refused = Some(frame);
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
        self.arrived.trim();
        self.near.trim();
        if let Some(far) = &mut self.far {
            far.trim();
            self.busy = far.is_busy();
        }
    }

    /// Makes `try_send` fail from now on.
    pub fn close_near(&mut self) {
        self.near.close();
        self.closed = true;
    }

    /// Stops using the network, without waiting for anything.
    pub fn close_far(&mut self) {
        self.far = None;
        self.busy = false;
    }
}
