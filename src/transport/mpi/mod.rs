//! Frames over MPI's point-to-point calls.
//!
//! Frames to one rank are packed into *batches*, each one MPI message that lands in a receive which
//! is always posted. A large body follows its batch as a message of its own, straight from where it
//! lies into memory of the right size. Two tags are all it uses.

pub(super) mod batch;
mod inbound;
mod outbound;

use std::collections::VecDeque;
use std::ffi::c_int;
use std::rc::Rc;
use std::sync::Arc;

use super::{Body, Frame, Head, Receipt, Transport};
use crate::buffer::Pool;
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::Comm;
use inbound::Inbound;
use outbound::Outbound;

const BATCH_TAG: c_int = 0;
const BODY_TAG: c_int = 1;

pub struct MpiTransport {
    outbound: Outbound,
    inbound: Inbound,
}

impl MpiTransport {
    pub fn new(comm: &Rc<Comm>, pool: &Arc<Pool>) -> Result<Self> {
        Ok(Self { outbound: Outbound::new(comm, pool), inbound: Inbound::new(comm, pool)? })
    }
}

impl Transport for MpiTransport {
    fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        self.outbound.send(to, head, body)
    }

    fn flush(&mut self) -> Result<()> {
        self.outbound.flush()
    }

    fn flush_all(&mut self) -> Result<()> {
        self.outbound.flush_all()
    }

    fn poll(&mut self, arrived: &mut VecDeque<Frame>) -> Result<bool> {
        let moved = self.outbound.poll()? | self.inbound.poll(arrived)?;
        if let Some(frame) = arrived.back() {
            self.outbound.note_answer(frame.source);
        }
        Ok(moved)
    }

    fn has_sent(&self, to: Rank, receipt: Receipt) -> bool {
        self.outbound.has_sent(to, receipt)
    }

    fn is_busy(&self) -> bool {
        self.outbound.is_busy() || self.inbound.is_busy()
    }

    fn balance(&self) -> i64 {
        self.outbound.messages.wrapping_sub(self.inbound.messages) as i64
    }
}
