//! Where senders make their offers and receivers find them. Any thread may use it.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};

use rustc_hash::FxHashMap;

use super::endpoint::Key;
use super::matching::Matching;
use super::over_mpi::{ReceiveLine, Reception};
use super::staging::{Board, ChannelLabel, Geometry, Node, RoundReceipt, Verdict, lock};
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::memory;

/// A sender's channel, as the receiving rank sees it.
pub enum Offer {
    Board(Arc<Board>),
    Line(Arc<ReceiveLine>),
}

impl Offer {
    pub fn geometry(&self) -> &Geometry {
        match self {
            Self::Board(board) => board.geometry(),
            Self::Line(line) => &line.label.geometry,
        }
    }

    /// Tells the sender that no round will be taken. Over MPI that leaves an errand.
    pub fn refuse(self, verdict: Verdict) {
        match self {
            Self::Board(board) => board.signals(0).give_receipt(RoundReceipt { taken: 0, verdict }),
            Self::Line(line) => line.refuse(verdict),
        }
    }
}

/// A receiver that waits for its offer.
pub trait Taker: Send + Sync {
    fn take(&self, offer: Offer);
}

pub struct Desk {
    own: Rank,
    node: Option<Node>,
    /// How many channels this rank has made to each peer.
    serials: Mutex<FxHashMap<Rank, u64>>,
    /// A receiver that was destroyed unpaired keeps its turn.
    matching: Mutex<Matching<Weak<dyn Taker>, Offer>>,
    /// The peers for which that has happened. Nothing else would look for their offers, and the
    /// senders wait for an answer.
    deserted: Mutex<BTreeSet<Rank>>,
    has_deserted: AtomicBool,
    /// The ranks that have given up their contexts, and why.
    departed: Mutex<FxHashMap<Rank, Error>>,
    has_departed: AtomicBool,
    is_short: AtomicBool,
}

fn pair(taker: Weak<dyn Taker>, offer: Offer) {
    match taker.upgrade() {
        Some(taker) => taker.take(offer),
        None => offer.refuse(Verdict::Destroyed),
    }
}

impl Desk {
    pub fn new(own: Rank, node: Option<Node>) -> Self {
        let (serials, matching, deserted, has_deserted, departed, has_departed) =
            Default::default();
        let is_short = AtomicBool::new(false);
        Self {
            own,
            node,
            serials,
            matching,
            deserted,
            has_deserted,
            departed,
            has_departed,
            is_short,
        }
    }

    /// Has `make` make and offer this rank's next channel to `peer`. One that fails takes no turn.
    pub fn offer_next<T>(
        &self,
        (peer, Key { scope, tag }): (Rank, Key),
        geometry: Geometry,
        make: impl FnOnce(ChannelLabel) -> Result<T>,
    ) -> Result<T> {
        let mut serials = lock(&self.serials);
        serials.try_reserve(1)?;
        let serial = serials.entry(peer).or_default();
        make(ChannelLabel { serial: *serial, scope, tag, geometry }).inspect(|_| *serial += 1)
    }

    /// Makes a board and offers it, unless `peer` is to be reached through MPI.
    pub fn offer_board(&self, peer: Rank, label: ChannelLabel) -> Result<Option<Arc<Board>>> {
        let shared = self.node.as_ref().and_then(|node| node.offer(peer, label));
        if shared.is_some() || peer != self.own {
            return Ok(shared.map(Arc::new));
        }
        let board = Arc::new(Board::private(label.geometry)?);
        self.add(peer, &label, Offer::Board(board.clone())).map(|()| Some(board))
    }

    fn add(&self, from: Rank, label: &ChannelLabel, offer: Offer) -> Result<()> {
        let mut matching = lock(&self.matching);
        matching.make_room(from)?;
        matching.add_offer(from, label, offer);
        matching.pair_up(from, pair);
        Ok(())
    }

    /// Queues `taker` for the next offer from `peer` with `key`.
    pub fn expect(&self, name: (Rank, Key), taker: Weak<dyn Taker>) -> Result<()> {
        lock(&self.matching).add_receiver(name, taker, pair)
    }

    /// Pairs the offers that `peer` has made on this node. Those over MPI are paired as they come.
    pub fn collect(&self, peer: Rank) -> Result<()> {
        let mut matching = lock(&self.matching);
        let collected = self.node.as_ref().map_or(Ok(()), |node| {
            let add = |matching: &mut Matching<_, _>, label, board| {
                matching.add_offer(peer, &label, Offer::Board(Arc::new(board)));
            };
            let make_room =
                |it: &mut Matching<_, _>| memory::check().and_then(|()| it.make_room(peer));
            node.collect(peer, &mut *matching, make_room, add)
        });
        matching.pair_up(peer, pair);
        self.is_short.store(collected.is_err(), Relaxed);
        collected
    }

    /// Whether the last look for offers found no memory for one. It says so once.
    #[inline(always)]
    pub fn was_short(&self) -> bool {
        self.is_short.load(Relaxed) && self.is_short.swap(false, Relaxed)
    }

    /// Notes that a receiver from `peer` has been destroyed, whose offer may be yet to come.
    pub fn desert(&self, peer: Rank) {
        if lock(&self.matching).awaits(peer) {
            let mut deserted = lock(&self.deserted);
            deserted.insert(peer);
            self.has_deserted.store(true, Relaxed);
        }
    }

    #[inline(always)]
    pub fn has_deserted(&self) -> bool {
        self.has_deserted.load(Relaxed)
    }

    #[cold]
    pub fn answer_deserted(&self) {
        let mut deserted = lock(&self.deserted);
        // An offer that finds no memory now is answered at a later poll.
        deserted.retain(|&peer| self.collect(peer).is_err() || lock(&self.matching).awaits(peer));
        self.has_deserted.store(!deserted.is_empty(), Relaxed);
    }

    /// For when no sender is left to wait for an answer.
    pub fn forget_deserted(&self) {
        lock(&self.deserted).clear();
        self.has_deserted.store(false, Relaxed);
    }

    /// Why `peer` has given up its context, if it has. All that it offered or staged came before.
    pub fn departure(&self, peer: Rank) -> Option<Error> {
        self.heard_of(peer).or_else(|| self.node.as_ref()?.farewell_of(peer))
    }

    /// The same, if MPI has brought the news, which then came after all else that it carried.
    fn heard_of(&self, peer: Rank) -> Option<Error> {
        self.has_departed.load(Acquire).then(|| lock(&self.departed).get(&peer).cloned())?
    }

    /// Tells the ranks of this node why this one has given up its context.
    pub fn leave(&self, why: &Error) {
        self.node.iter().for_each(|node| node.leave(why));
    }

    /// Gives back the memory of some channels that both ends have destroyed.
    pub fn tidy(&self) {
        self.node.iter().for_each(Node::tidy);
    }
}

impl Reception for Desk {
    fn offered(&self, line: &Arc<ReceiveLine>) -> Result<()> {
        self.add(line.peer, &line.label, Offer::Line(line.clone()))
    }

    fn departed(&self, rank: Rank, why: Error) -> Result<()> {
        let mut departed = lock(&self.departed);
        departed.try_reserve(1)?;
        departed.insert(rank, why);
        self.has_departed.store(true, Release);
        Ok(())
    }

    fn has_departed(&self, rank: Rank) -> bool {
        self.heard_of(rank).is_some()
    }
}
