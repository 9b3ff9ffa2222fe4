//! Pairs senders' offers with receivers, by peer and key, in order of init.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::Key;
use crate::error::Result;
use crate::ids::Rank;
use crate::partitioned::staging::{Board, Label};

/// A sender's channel, as the receiving rank sees it.
pub struct Offer {
    pub from: Rank,
    pub label: Label,
    pub board: Result<Arc<Board>>,
    pub is_relayed: bool,
}

/// It keeps only what is unpaired, and two counts for each peer.
pub struct Matching<R> {
    next_serial: HashMap<Rank, u64>,
    /// One peer's offers may come by shared memory and by MPI, so they are put back in order.
    early: HashMap<(Rank, u64), Offer>,
    offers: HashMap<(Rank, Key), VecDeque<Offer>>,
    receivers: HashMap<(Rank, Key), VecDeque<R>>,
    /// How many of `receivers` wait for each peer.
    waiting: HashMap<Rank, usize>,
}

impl<R> Default for Matching<R> {
    fn default() -> Self {
        let (next_serial, early, offers, receivers, waiting) = Default::default();
        Self { next_serial, early, offers, receivers, waiting }
    }
}

fn oldest<T>(queues: &mut HashMap<(Rank, Key), VecDeque<T>>, name: (Rank, Key)) -> Option<T> {
    let Entry::Occupied(mut queue) = queues.entry(name) else { return None };
    if queue.get().len() == 1 { queue.remove().pop_front() } else { queue.get_mut().pop_front() }
}

impl<R> Matching<R> {
    /// Whether any receiver lacks its offer from `peer`.
    pub fn awaits(&self, peer: Rank) -> bool {
        self.waiting.get(&peer).is_some_and(|&count| count > 0)
    }

    pub fn add_receiver(&mut self, from: Rank, key: Key, receiver: R, pair: impl FnOnce(R, Offer)) {
        match oldest(&mut self.offers, (from, key)) {
            Some(offer) => pair(receiver, offer),
            None => {
                self.receivers.entry((from, key)).or_default().push_back(receiver);
                *self.waiting.entry(from).or_default() += 1;
            }
        }
    }

    pub fn add_offer(&mut self, offer: Offer, mut pair: impl FnMut(R, Offer)) {
        let from = offer.from;
        self.early.insert((from, offer.label.serial), offer);
        let next = self.next_serial.entry(from).or_default();
        while let Some(offer) = self.early.remove(&(from, *next)) {
            *next += 1;
            let name = (from, Key { scope: offer.label.scope, tag: offer.label.tag });
            match oldest(&mut self.receivers, name) {
                Some(receiver) => {
                    self.waiting.entry(from).and_modify(|count| *count -= 1);
                    pair(receiver, offer);
                }
                None => self.offers.entry(name).or_default().push_back(offer),
            }
        }
    }
}
