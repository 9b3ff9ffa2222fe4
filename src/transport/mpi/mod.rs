//! Frames over MPI's point-to-point calls.
//!
//! The frames to one rank between two flushes are one message, a [batch](super::batch). Each batch
//! says where the next will go: to a *standing receive* for this sender alone, of a size that it
//! names, or to the *listener*, the one receive for any source. So both ends agree without an
//! answer, a pair's batches form one chain in MPI's own order, and ranks that do not talk share
//! nothing.
//!
//! - A large body is not copied: its batch's other bytes are written in front of it.
//! - A batch that outgrows its receive follows a blank one that asks for more room.
//! - A large body that fits no receive travels *apart*, behind its batch, into memory of its size.
//! - A standing receive that has been idle for a while is released by a blank batch.

mod in_link;
mod inbound;
mod outbound;
mod packer;
mod room;
#[cfg(test)]
mod tests;

use std::ffi::c_int;
use std::rc::Rc;
use std::sync::Arc;

use super::{Arrivals, Body, Head, Hearing, Receipt, Transport};
use crate::buffer::{Piece, Pool};
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::Network;
use inbound::Inbound;
use outbound::Outbound;

const LISTENER_TAG: c_int = 0;
const STANDING_TAG: c_int = 1;
/// MPI counts in `int`s, so a longer body goes as several messages. Tests have it happen sooner.
const FRAGMENT: usize = if cfg!(test) { 96 << 10 } else { 1 << 30 };

/// How often a patient poll asks MPI. A test takes far less time than the way to it and back.
const TRIES: u32 = 8;
/// How often it asks when it looks for one thing alone.
const LONE_TRIES: u32 = 32;

pub struct MpiTransport<N: Network> {
    outbound: Outbound<N>,
    inbound: Inbound<N>,
}

impl<N: Network> MpiTransport<N> {
    pub fn new(network: &Rc<N>, pool: &Arc<Pool>) -> Result<Self> {
        let outbound = Outbound::new(network.clone(), pool);
        Ok(Self { outbound, inbound: Inbound::new(network.clone(), pool)? })
    }

    #[inline(always)]
    fn poll_inbound(&mut self, tries: u32, arrived: &mut Arrivals) -> Result<bool> {
        // What has come is taken before more is, so a flood waits in MPI, which holds its sender up.
        if !arrived.is_empty() {
            return Ok(true);
        }
        self.inbound.poll(arrived, tries, |source| self.outbound.note_answer(source))
    }

    #[inline(never)]
    fn poll_both(&mut self, tries: u32, arrived: &mut Arrivals) -> Result<bool> {
        // A step that has all its batches waits only for its sends. Receives that were posted now
        // would delay its end, and need a second block each.
        if tries > 1 && arrived.is_empty() && self.inbound.are_all_being_read() {
            for _ in 0..LONE_TRIES {
                if self.outbound.poll()? {
                    return Ok(true);
                }
            }
        }
        for _ in 0..tries {
            // Sends go on even if a receive fails for lack of memory, since they may free some.
            let received = self.poll_inbound(1, arrived);
            if self.outbound.poll()? | received? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<N: Network> Transport for MpiTransport<N> {
    fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        self.outbound.send(to, head, body)
    }

    fn try_send(&mut self, to: Rank, head: &Head, body: &[u8]) -> Option<Receipt> {
        self.outbound.try_send(to, head, body)
    }

    fn try_send_in_place(&mut self, to: Rank, head: &Head, body: &Piece) -> Option<Receipt> {
        self.outbound.try_send_in_place(to, head, body)
    }

    fn flush(&mut self) -> Result<()> {
        self.outbound.flush()?;
        self.inbound.post_if_possible()
    }

    fn flush_all(&mut self) -> Result<()> {
        self.outbound.flush_all()?;
        self.inbound.post_if_possible()
    }

    fn poll(&mut self, arrived: &mut Arrivals, is_patient: bool) -> Result<bool> {
        let tries = if is_patient { TRIES } else { 1 };
        if self.outbound.is_busy() {
            return self.poll_both(tries, arrived);
        }
        self.poll_inbound(tries, arrived)
    }

    fn hear(&mut self, from: Rank, hearing: &mut Hearing, arrived: &mut Arrivals) -> Result<()> {
        if self.inbound.hear(from, hearing, arrived, LONE_TRIES)? {
            self.outbound.note_answer(from);
            hearing.is_busy = self.is_busy();
        }
        Ok(())
    }

    fn poll_sends(&mut self) -> Result<()> {
        for _ in 0..LONE_TRIES {
            self.outbound.poll()?;
            if !self.outbound.is_busy() {
                break;
            }
        }
        Ok(())
    }

    fn withdraw(&mut self, arrived: &mut Arrivals) -> Result<()> {
        self.inbound.withdraw(arrived)
    }

    fn has_sent(&self, to: Rank, receipt: Receipt) -> bool {
        self.outbound.has_sent(to, receipt)
    }

    fn is_busy(&self) -> bool {
        self.outbound.is_busy() || self.inbound.is_busy()
    }

    fn balance(&self) -> i64 {
        self.outbound.messages().wrapping_sub(self.inbound.messages) as i64
    }

    fn trim(&mut self) {
        self.outbound.trim();
        self.inbound.trim();
    }
}
