//! The receiving half of the MPI transport.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use super::batch::{self, Carried};
use super::{BATCH_TAG, BODY_TAG};
use crate::buffer::{Draft, Need, Piece, Place, Pool, Scratch};
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::mpi::{Comm, Listener, Receiving};
use crate::rank_map::RankMap;
use crate::transport::{Frame, Head};

enum Arrival {
    Here(Piece),
    /// A body of this size, for which no receive is posted yet.
    Announced(usize),
    Coming(Receiving),
}

/// What has come from one rank and cannot be handed over yet.
#[derive(Default)]
struct Link {
    /// Batches that overtook an earlier one.
    early: Vec<(u64, Piece)>,
    /// Frames whose first waits for its body.
    frames: VecDeque<(Head, Arrival)>,
    /// How many frames at the back have not been checked for an announced body.
    unposted: usize,
}

pub struct Inbound {
    listener: Listener,
    comm: Rc<Comm>,
    pool: Arc<Pool>,
    scratch: Scratch,
    /// The sequence number of each rank's next batch.
    expected: Vec<u64>,
    links: RankMap<Link>,

    /// Messages received whole, from all ranks.
    pub messages: u64,
}

impl Inbound {
    pub fn new(comm: &Rc<Comm>, pool: &Arc<Pool>) -> Result<Self> {
        let mut buffers: [Draft; Listener::POSTED] = Default::default();
        for buffer in &mut buffers {
            *buffer = pool.draft(batch::LIMIT, Place::Private, Need::Essential)?;
        }
        Ok(Self {
            listener: Listener::new(BATCH_TAG, buffers),
            comm: Rc::clone(comm),
            pool: Arc::clone(pool),
            scratch: Scratch::new(pool),
            expected: vec![0; comm.size()],
            links: RankMap::new(comm.size()),

            messages: 0,
        })
    }

    pub fn poll(&mut self, ready: &mut VecDeque<Frame>) -> Result<bool> {
        if ready.is_empty() {
            self.listen(ready)?;
        }
        // Backwards, since a link that is removed gives its place to the last one.
        for place in (0..self.links.len()).rev() {
            self.advance(place, ready)?;
        }
        Ok(!ready.is_empty())
    }

    pub fn is_busy(&self) -> bool {
        !self.links.is_empty()
    }

    fn listen(&mut self, ready: &mut VecDeque<Frame>) -> Result<()> {
        let Some((source, bytes)) = self.listener.peek(&self.comm)? else { return Ok(()) };
        let batch = self.scratch.copy(bytes, Need::Essential)?;
        self.listener.consume();
        self.messages += 1;
        let sequence = batch::sequence(&batch)?;
        if sequence != self.expected[source.index()] {
            self.links.entry(source).early.push((sequence, batch));
            return Ok(());
        }
        let mut next = Some(batch);
        while let Some(batch) = next {
            self.unpack(source, &batch, ready)?;
            let expected = &mut self.expected[source.index()];
            *expected += 1;
            next = self.links.get_mut(source).and_then(|link| {
                let place = link.early.iter().position(|(sequence, _)| sequence == expected)?;
                Some(link.early.swap_remove(place).1)
            });
        }
        Ok(())
    }

    fn unpack(&mut self, source: Rank, batch: &Piece, ready: &mut VecDeque<Frame>) -> Result<()> {
        let behind = self.links.get(source).is_some();
        for frame in batch::decode(batch) {
            let (head, arrival) = match frame? {
                (head, Carried::Within(body)) if !behind => {
                    ready.push_back(Frame { source, head, body });
                    continue;
                }
                (head, Carried::Within(body)) => (head, Arrival::Here(body)),
                (head, Carried::Apart(size)) => (head, Arrival::Announced(size)),
            };
            let link = self.links.entry(source);
            link.frames.push_back((head, arrival));
            link.unposted += 1;
        }
        Ok(())
    }

    /// Posts a link's receives in order, and hands over the frames that are whole. A body for which
    /// there is no memory stays with its sender, and the next poll tries again.
    fn advance(&mut self, place: usize, ready: &mut VecDeque<Frame>) -> Result<()> {
        let (source, link) = self.links.at(place);
        while link.unposted > 0 {
            let first = link.frames.len() - link.unposted;
            let arrival = &mut link.frames[first].1;
            if let Arrival::Announced(size) = *arrival {
                let draft = self.pool.draft(size, Place::Private, Need::Essential).map_err(|_| {
                    error!(Limit, "there is no memory to receive {size} bytes from rank {source}; free some and call again")
                })?;
                *arrival = Arrival::Coming(Receiving::start(&self.comm, source, BODY_TAG, draft)?);
            }
            link.unposted -= 1;
        }
        while let Some((head, arrival)) = link.frames.front_mut() {
            let body = match arrival {
                Arrival::Here(body) => std::mem::take(body),
                Arrival::Coming(receiving) => {
                    let Some(body) = receiving.test()? else { break };
                    self.messages += 1;
                    body
                }
                Arrival::Announced(_) => break,
            };
            ready.push_back(Frame { source, head: *head, body });
            link.frames.pop_front();
        }
        if link.frames.is_empty() && link.early.is_empty() {
            self.links.remove(source);
        }
        Ok(())
    }
}
