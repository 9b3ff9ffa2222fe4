//! The sending half of the MPI transport.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::rc::Rc;
use std::sync::Arc;

use super::batch::{self, Carried};
use super::{BATCH_TAG, BODY_TAG};
use crate::buffer::{Need, Piece, Place, Pool, Writer};
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::mpi::{Comm, Sending};
use crate::rank_map::RankMap;
use crate::transport::{Body, Head, Receipt};

/// Sends in flight to one rank. Behind them frames pile up in batches, which MPIs bear far better
/// than a long list of requests.
const WINDOW: usize = 64;
/// Once this much has been copied for one flush, pieces go by reference instead, so that a broadcast
/// is not copied for each of many ranks.
const COPY_BUDGET: usize = 1 << 20;
/// A body this small is always copied.
const TINY: usize = 256;
/// A link keeps a block of up to this size for its next batch.
const KEPT: usize = 512;

/// What is on its way to one rank.
#[derive(Default)]
struct Link {
    open: Writer,
    waiting: VecDeque<(Piece, c_int)>,
    in_flight: VecDeque<Sending>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    batches: u64,
    /// Messages that have left, in order. A receipt is a message's place in that order.
    finished: u64,
    /// Messages since the rank last sent one itself. MPI finishes small sends at once, and keeps them
    /// for a receiver that does not poll, so in a long run some are synchronous and close the window.
    unanswered: u64,
}

pub struct Outbound {
    comm: Rc<Comm>,
    pool: Arc<Pool>,
    links: RankMap<Link>,
    counts: Vec<Counts>,
    unflushed: Vec<Rank>,
    copied: usize,
    turn: usize,
    /// Messages begun, to all ranks.
    pub messages: u64,
}

impl Outbound {
    pub fn new(comm: &Rc<Comm>, pool: &Arc<Pool>) -> Self {
        Self {
            comm: Rc::clone(comm),
            pool: Arc::clone(pool),
            links: RankMap::new(comm.size()),
            counts: vec![Counts::default(); comm.size()],
            unflushed: Vec::new(),
            copied: 0,
            turn: 0,
            messages: 0,
        }
    }

    pub fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        let apart = self.keep_apart(body)?;
        let carried = match &apart {
            Some(piece) => Carried::Apart(piece.len()),
            None => Carried::Within(body.bytes()),
        };
        let (link, counts) = (self.links.entry(to), &mut self.counts[to.index()]);
        link.waiting
            .try_reserve(3)
            .map_err(|_| error!(Limit, "there is no memory to queue this"))?;
        let size = batch::size(&carried);
        if link.open.run().len() + size > batch::LIMIT {
            link.close();
        }
        let prefix = if link.open.run().is_empty() { batch::PREFIX } else { 0 };
        if prefix > 0 {
            link.open.rewind();
        }
        link.open.grow(&self.pool, prefix + size, Place::Private, Need::Essential)?;
        link.open.allow(prefix + size);
        let room = link.open.claim(prefix + size).expect("the batch has just grown");
        if prefix > 0 {
            room[..prefix].copy_from_slice(&counts.batches.to_ne_bytes());
            counts.batches += 1;
            self.messages += 1;
        }
        batch::encode(&mut room[prefix..], head, &carried);
        self.copied += size;
        if let Some(piece) = apart {
            link.close();
            link.waiting.push_back((piece, BODY_TAG));
            self.messages += 1;
        }
        if self.unflushed.last() != Some(&to) {
            self.unflushed.push(to);
        }
        Ok(Receipt(counts.finished + link.len() as u64))
    }

    /// The body as a piece, if it should be a message of its own.
    fn keep_apart(&self, body: Body<'_>) -> Result<Option<Piece>> {
        let size = body.bytes().len();
        let too_large = size > batch::LARGEST_BODY;
        Ok(match body {
            Body::Piece(piece) if too_large || (size > TINY && self.copied > COPY_BUDGET) => {
                Some(piece.clone())
            }
            Body::Bytes(bytes) if too_large => {
                let mut draft = self.pool.draft(size, Place::Private, Need::Essential)?;
                draft.copy_from_slice(bytes);
                Some(draft.finish())
            }
            _ => None,
        })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.copied = 0;
        for to in self.unflushed.drain(..) {
            let Some(link) = self.links.get_mut(to) else { continue };
            if link.in_flight.len() >= WINDOW {
                self.counts[to.index()].finished += link.reap()?;
            }
            link.post(&self.comm, to, &mut self.counts[to.index()].unanswered, WINDOW)?;
        }
        Ok(())
    }

    pub fn flush_all(&mut self) -> Result<()> {
        (0..self.links.len()).try_for_each(|place| {
            let (to, link) = self.links.at(place);
            link.post(&self.comm, to, &mut self.counts[to.index()].unanswered, usize::MAX)
        })
    }

    pub fn poll(&mut self) -> Result<bool> {
        // Each test of an unfinished send runs MPI's whole progress engine, so a few are enough.
        let (mut moved, mut stuck) = (false, 0);
        while stuck < self.links.len().min(2) {
            self.turn = if self.turn + 1 < self.links.len() { self.turn + 1 } else { 0 };
            let (to, link) = self.links.at(self.turn);
            let finished = link.reap()?;
            self.counts[to.index()].finished += finished;
            moved |= finished > 0;
            link.post(&self.comm, to, &mut self.counts[to.index()].unanswered, WINDOW)?;
            if link.len() == 0 { self.links.remove(to) } else { stuck += 1 }
        }
        Ok(moved)
    }

    pub fn note_answer(&mut self, from: Rank) {
        self.counts[from.index()].unanswered = 0;
    }

    pub fn has_sent(&self, to: Rank, receipt: Receipt) -> bool {
        self.counts[to.index()].finished >= receipt.0
    }

    pub fn is_busy(&self) -> bool {
        !self.links.is_empty()
    }
}

impl Link {
    /// The messages that have not left yet, counting the open batch.
    fn len(&self) -> usize {
        self.in_flight.len() + self.waiting.len() + usize::from(!self.open.run().is_empty())
    }

    #[inline(always)]
    fn close(&mut self) {
        if !self.open.run().is_empty() {
            self.waiting.push_back((self.open.seal(), BATCH_TAG));
            if self.open.capacity() > KEPT {
                self.open.clear();
            }
        }
    }

    fn post(&mut self, comm: &Comm, to: Rank, unanswered: &mut u64, window: usize) -> Result<()> {
        while self.in_flight.len() < window {
            if self.waiting.is_empty() {
                self.close();
            }
            // It stays queued if MPI fails, or the receiver would wait at the gap for ever.
            let Some((piece, tag)) = self.waiting.front() else { break };
            *unanswered += 1;
            let synchronous = unanswered.is_multiple_of(WINDOW as u64);
            self.in_flight.push_back(Sending::start(comm, to, *tag, piece, synchronous)?);
            self.waiting.pop_front();
        }
        Ok(())
    }

    /// Forgets the sends that have finished, in order, and counts them.
    fn reap(&mut self) -> Result<u64> {
        let mut finished = 0;
        while let Some(oldest) = self.in_flight.front_mut()
            && oldest.test()?
        {
            self.in_flight.pop_front();
            finished += 1;
        }
        Ok(finished)
    }
}
