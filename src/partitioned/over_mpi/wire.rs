//! What the relay needs of a network, and how MPI gives it.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;
use std::sync::Arc;

use super::frame::FRAME_BYTES;
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::Comm;
use crate::mpi::datatype::transfer::{Pinned, Transfer};
use crate::partitioned::staging::Stretch;

/// Between two ranks frames keep their order, and so do payloads. No call waits.
pub trait Wire: Send {
    fn send_frame(&mut self, to: Rank, frame: Vec<u8>) -> Result<Box<dyn Flight>>;
    fn send_payload(&mut self, to: Rank, payload: Stretch) -> Result<Box<dyn Flight>>;
    fn receive_payload(&mut self, from: Rank, place: Stretch) -> Result<Box<dyn Flight>>;
    /// Replaces `frame` with the next one from any rank, and returns that rank.
    fn receive_frame(&mut self, frame: &mut Vec<u8>) -> Result<Option<Rank>>;
}

/// A send or receive in progress.
pub trait Flight: Send {
    fn has_landed(&mut self) -> Result<bool>;
}

/// Flights, each with a note. Only each peer's oldest is asked, so a long queue costs nothing.
pub struct Flights<T>(BTreeMap<Rank, Queue<T>>);

type Queue<T> = VecDeque<(Box<dyn Flight>, T)>;

impl<T> Default for Flights<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Flights<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, peer: Rank, flight: Box<dyn Flight>, note: T) {
        self.0.entry(peer).or_default().push_back((flight, note));
    }

    /// Hands over the notes of those that have landed.
    pub fn reap(&mut self, mut landed: impl FnMut(T)) -> Result<()> {
        for queue in self.0.values_mut() {
            while let Some((oldest, _)) = queue.front_mut()
                && oldest.has_landed()?
                && let Some((_, note)) = queue.pop_front()
            {
                landed(note);
            }
        }
        self.0.retain(|_, queue| !queue.is_empty());
        Ok(())
    }
}

/// The host's tags travel inside frames, so MPI's bound on tags does not limit them.
const FRAME_TAG: c_int = 0;
const PAYLOAD_TAG: c_int = 1;

pub struct MpiWire {
    comm: Arc<Comm>,
    listening: Option<Transfer<Vec<u8>>>,
}

impl MpiWire {
    pub fn new(comm: Arc<Comm>) -> Self {
        Self { comm, listening: None }
    }
}

impl<M: Pinned> Flight for Transfer<M> {
    fn has_landed(&mut self) -> Result<bool> {
        self.is_done()
    }
}

impl Wire for MpiWire {
    fn send_frame(&mut self, to: Rank, frame: Vec<u8>) -> Result<Box<dyn Flight>> {
        Ok(Box::new(Transfer::send(&self.comm, to, FRAME_TAG, frame)?))
    }

    fn send_payload(&mut self, to: Rank, payload: Stretch) -> Result<Box<dyn Flight>> {
        Ok(Box::new(Transfer::send(&self.comm, to, PAYLOAD_TAG, payload)?))
    }

    fn receive_payload(&mut self, from: Rank, place: Stretch) -> Result<Box<dyn Flight>> {
        Ok(Box::new(Transfer::receive(&self.comm, Some(from), PAYLOAD_TAG, place)?))
    }

    fn receive_frame(&mut self, frame: &mut Vec<u8>) -> Result<Option<Rank>> {
        let listening = match &mut self.listening {
            Some(listening) => listening,
            none => {
                let mut room = std::mem::take(frame);
                room.resize(FRAME_BYTES, 0);
                none.insert(Transfer::receive(&self.comm, None, FRAME_TAG, room)?)
            }
        };
        let Some((from, length, room)) = listening.received()? else { return Ok(None) };
        self.listening = None;
        *frame = room;
        frame.truncate(length);
        Ok(Some(from))
    }
}

impl Drop for MpiWire {
    fn drop(&mut self) {
        self.listening.iter_mut().for_each(Transfer::cancel);
    }
}
