//! What a rank keeps for one that sends to it: the memory of the next message, and the place in its chain.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::room::Room;
use super::{FRAGMENT, STANDING_TAG};
use crate::buffer::{Draft, Need, Piece, Place, Pool, Scratch};
use crate::error::{Error, Result, error};
use crate::ids::Rank;
use crate::mpi::{Envelope, Network, Repeated, Request};
use crate::transport::batch::{self, Base};
use crate::transport::{Arrivals, Head};

/// A batch up to this size is copied out of a room that is far too large for it.
const COPIED: usize = 4 << 10;
/// No room up to this size is.
const SMALL_ROOM: usize = 512;

/// A body that travels apart.
pub struct Apart {
    pub head: Head,
    pub size: usize,
    pub received: usize,
    pub draft: Draft,
}

/// A rank whose next message does not go to the listener.
#[derive(Default)]
pub struct InLink {
    /// Its place among the receivers.
    pub place: usize,
    pub room: Room,
    pub apart: Option<Apart>,
    pub base: Base,
    /// What batches land in, and what they did before, if that was still being read.
    pub block: Piece,
    pub spare: Piece,
    pub repeated: Repeated,
    /// Whether the next message is a batch, and `block` suits the room.
    pub is_settled: bool,
    /// Batches that the listener has taken, and that come after those awaited here.
    pub early: VecDeque<Piece>,
}

#[cold]
pub fn no_memory(size: usize, source: Rank) -> Error {
    error!(
        Limit,
        "there is no memory to receive {size} bytes from rank {source}; free some and call again"
    )
}

impl InLink {
    #[inline(always)]
    pub fn is_awaited(&self) -> bool {
        self.room != Room::NONE || self.apart.is_some()
    }

    /// Posts the receive for the next message. It is null if the memory is to be found only once that has come.
    #[inline(always)]
    pub fn post(
        &mut self,
        source: Rank,
        pool: &Arc<Pool>,
        network: &impl Network,
    ) -> Result<Request> {
        let (start, room) = match self.block.get_mut() {
            Some(block) if self.is_settled => (block.as_mut_ptr(), block.len()),
            _ => match self.prepare(source, pool, network)? {
                Some(memory) => memory,
                None => return Ok(Request::default()),
            },
        };
        // SAFETY: the memory is read only while the request is null, and `Inbound::drop` may leak the link.
        unsafe { network.receive_again(&mut self.repeated, source, STANDING_TAG, start, room) }
    }

    #[inline(never)]
    fn prepare(
        &mut self,
        source: Rank,
        pool: &Arc<Pool>,
        network: &impl Network,
    ) -> Result<Option<(*mut u8, usize)>> {
        if let Some(Apart { head, size, received, draft }) = &mut self.apart {
            if draft.size() == 0 {
                let place = if head.is_forwarded() { Place::PreferShared } else { Place::Private };
                let made = pool.draft(*size, place, Need::Essential);
                *draft = made.map_err(|_| no_memory(*size, source))?;
            }
            let start = draft.address().as_ptr().wrapping_add(*received);
            return Ok(Some((start, FRAGMENT.min(*size - *received))));
        }
        let (size, place) = (self.room.size(), self.room.place());
        for block in [&mut self.block, &mut self.spare] {
            if !(size..=2 * size.max(COPIED)).contains(&block.len()) {
                *block = Piece::default();
            }
        }
        if self.block.get_mut().is_none() {
            mem::swap(&mut self.block, &mut self.spare);
        }
        if self.block.get_mut().is_none() {
            self.block = pool.draft(size, place, Need::Refusable).unwrap_or_default().finish();
        }
        self.is_settled = !self.block.is_empty();
        // The room is only a guess, so it is no error to lack it.
        if !self.is_settled
            && let Some(Envelope { size, .. }) = network.probe(Some(source), STANDING_TAG)?
        {
            let exact = pool.draft(size.max(1), place, Need::Essential);
            self.block = exact.map_err(|_| no_memory(size, source))?.finish();
        }
        Ok(self.block.get_mut().map(|block| (block.as_mut_ptr(), block.len())))
    }

    #[inline(always)]
    pub fn is_little(&self, size: usize) -> bool {
        self.block.len() > SMALL_ROOM && size < self.block.len() / 4
    }

    /// The batch of `size` bytes that has landed. One that would hold on to far more memory than it
    /// needs is copied, unless it is large and the only such.
    #[inline(always)]
    pub fn keep(&mut self, size: usize, scratch: &mut Scratch) -> Piece {
        if self.is_little(size) {
            return self.keep_little(size, scratch);
        }
        self.block.slice(0..size)
    }

    #[inline(never)]
    fn keep_little(&mut self, size: usize, scratch: &mut Scratch) -> Piece {
        let copied = size <= COPIED || (!self.spare.is_empty() && self.spare.get_mut().is_none());
        let copy = copied.then(|| scratch.copy(&self.block[..size], Need::Refusable).ok());
        copy.flatten().unwrap_or_else(|| self.block.slice(0..size))
    }

    /// Passes on a batch's frames, and counts the bodies that it announces.
    #[inline(always)]
    pub fn read(&mut self, source: Rank, batch: Piece, arrived: &mut Arrivals) -> Result<usize> {
        let contents = batch::contents(&batch)?;
        if contents.frames > 0 {
            let frames =
                if contents.apart.is_none() { batch } else { batch.slice(0..contents.frames) };
            arrived.add_batch(source, frames, &mut self.base)?;
        }
        self.is_settled &= self.room == Room(contents.next_room) && contents.apart.is_none();
        self.room = Room(contents.next_room);
        if self.room == Room::NONE {
            self.base = Base::default();
        }
        let Some((head, size)) = contents.apart else { return Ok(0) };
        self.apart = Some(Apart { head, size, received: 0, draft: Draft::default() });
        Ok(1)
    }
}
