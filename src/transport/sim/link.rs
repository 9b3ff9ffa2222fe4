//! Messages in flight between simulated ranks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::heap::off_the_books;
use super::{Endpoint, LATENCY, World};
use crate::buffer::{Need, Pool, Scratch};
use crate::error::Result;
use crate::ids::Rank;
use crate::transport::{Body, Frame, Head, Receipt, Transport};

type Frames = Vec<(Head, Vec<u8>)>;

struct Message {
    frames: Frames,
    arrives: Duration,
    /// The sender's receipt for its first frame.
    receipt: u64,
    rendezvous: bool,
}

pub struct Links {
    /// What is on its way to each rank, by sender.
    inbound: Vec<BTreeMap<Rank, VecDeque<Message>>>,
    /// Each rank's rendezvous that still need its help, by receiver and receipt; and those among them
    /// that their receivers have asked for.
    held: Vec<BTreeSet<(Rank, u64)>>,
    asked: Vec<BTreeSet<(Rank, u64)>>,
    pub sent: Vec<u64>,
}

impl Links {
    pub fn new(size: usize) -> Self {
        let inbound = Rank::all(size).map(|_| BTreeMap::new()).collect();
        let (held, asked) = (vec![BTreeSet::new(); size], vec![BTreeSet::new(); size]);
        Self { inbound, held, asked, sent: vec![0; size] }
    }

    /// When a poll by `rank` will next find something to do.
    pub fn next_event(&self, rank: Rank, now: Duration) -> Option<Duration> {
        let fronts = self.inbound[rank.index()].iter().filter_map(|(source, queue)| {
            let message = queue.front()?;
            let asked = self.asked[source.index()].contains(&(rank, message.receipt));
            (!asked).then_some(message.arrives.max(now))
        });
        fronts.chain((!self.asked[rank.index()].is_empty()).then_some(now)).min()
    }
}

impl World {
    fn post(&mut self, from: Rank, to: Rank, receipt: u64, mut frames: Frames) {
        self.weather.tamper.inspect(|tamper| tamper(&mut frames));
        let rough = self.weather.rough;
        let delay = if rough { LATENCY * (1 << self.random.u32(..10)) / 3 } else { LATENCY };
        let (arrives, rendezvous) = (self.now + delay, rough && self.random.u8(..4) == 0);
        if rendezvous {
            self.links.held[from.index()].insert((to, receipt));
        }
        let message = Message { frames, arrives, receipt, rendezvous };
        self.links.inbound[to.index()].entry(from).or_default().push_back(message);
        self.links.sent[from.index()] += 1;
        self.alert(to, arrives);
    }

    /// Does what `rank`'s MPI would in one call, and says whether that was anything.
    fn poll(&mut self, rank: Rank, ready: &mut VecDeque<(Rank, Head, Vec<u8>)>) -> bool {
        let mut woken = Vec::new();
        let Links { inbound, held, asked, .. } = &mut self.links;
        for key in std::mem::take(&mut asked[rank.index()]) {
            held[rank.index()].remove(&key);
            woken.push(key.0);
        }
        inbound[rank.index()].retain(|&source, queue| {
            while let Some(message) = queue.front().filter(|message| message.arrives <= self.now) {
                let key = (rank, message.receipt);
                if message.rendezvous && held[source.index()].contains(&key) {
                    woken.extend(asked[source.index()].insert(key).then_some(source));
                    break;
                }
                let frames = queue.pop_front().into_iter().flat_map(|message| message.frames);
                ready.extend(frames.map(|(head, body)| (source, head, body)));
            }
            !queue.is_empty()
        });
        woken.iter().for_each(|&peer| self.alert(peer, self.now + LATENCY));
        !woken.is_empty() || !ready.is_empty()
    }
}

pub struct SimTransport {
    endpoint: Endpoint,
    /// The frames for each rank that have not been flushed, and the receipt for the first.
    open: BTreeMap<Rank, (u64, Frames)>,
    receipts: u64,
    scratch: Scratch,
}

impl SimTransport {
    pub fn new(endpoint: Endpoint, pool: &Arc<Pool>) -> Self {
        Self { endpoint, open: BTreeMap::new(), receipts: 0, scratch: Scratch::new(pool) }
    }

    fn post_all(&mut self) -> bool {
        let (mut world, any) = (self.endpoint.world.borrow_mut(), !self.open.is_empty());
        for (to, (receipt, frames)) in std::mem::take(&mut self.open) {
            world.post(self.endpoint.rank, to, receipt, frames);
        }
        any
    }
}

impl Transport for SimTransport {
    fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        self.receipts += 1;
        off_the_books(|| {
            let (_, frames) = self.open.entry(to).or_insert((self.receipts, Vec::new()));
            frames.push((*head, body.bytes().to_vec()));
        });
        Ok(Receipt(self.receipts))
    }

    fn flush(&mut self) -> Result<()> {
        let mut world = self.endpoint.world.borrow_mut();
        let put_off = world.weather.rough && world.random.u8(..8) == 0 && self.open.len() == 1;
        drop(world);
        if !put_off {
            off_the_books(|| self.post_all());
        }
        Ok(())
    }

    fn poll(&mut self, arrived: &mut VecDeque<Frame>) -> Result<bool> {
        let mut ready = VecDeque::new();
        let moved = off_the_books(|| {
            self.post_all() | self.endpoint.world.borrow_mut().poll(self.endpoint.rank, &mut ready)
        });
        for (source, head, bytes) in &ready {
            let body = self.scratch.copy(bytes, Need::Essential)?;
            arrived.push_back(Frame { source: *source, head: *head, body });
        }
        off_the_books(|| drop(ready));
        Ok(moved)
    }

    fn has_sent(&self, to: Rank, Receipt(receipt): Receipt) -> bool {
        let world = self.endpoint.world.borrow();
        let held =
            world.links.held[self.endpoint.rank.index()].range((to, 0)..=(to, receipt)).next();
        let open = self.open.get(&to).filter(|(first, _)| *first <= receipt);
        world.weather.false_receipts || (held.is_none() && open.is_none())
    }

    fn is_busy(&self) -> bool {
        !self.open.is_empty()
            || !self.endpoint.world.borrow().links.held[self.endpoint.rank.index()].is_empty()
    }

    /// Only a context on MPI drains.
    fn balance(&self) -> i64 {
        0
    }
}
