//! Pairs senders' offers with receivers, by peer and key, in order of init.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::endpoint::Key;
use crate::error::Result;
use crate::ids::Rank;
use crate::partitioned::staging::ChannelLabel;

/// Oldest first, by peer and key.
struct Unpaired<T>(FxHashMap<(Rank, Key), VecDeque<T>>);

impl<T> Unpaired<T> {
    /// The queue for `name`, with room for one more.
    fn with_room(&mut self, name: (Rank, Key)) -> Result<&mut VecDeque<T>> {
        self.0.try_reserve(1)?;
        let queue = self.0.entry(name).or_default();
        queue.try_reserve(1)?;
        Ok(queue)
    }

    fn oldest(&mut self, name: (Rank, Key)) -> Option<T> {
        // An entry for a name that is absent would grow the map.
        let Entry::Occupied(mut queue) = self.0.contains_key(&name).then(|| self.0.entry(name))?
        else {
            return None;
        };
        if queue.get().len() > 1 { queue.get_mut().pop_front() } else { queue.remove().pop_front() }
    }
}

#[derive(Default)]
struct PeerTurn {
    /// The serial of the offer that is to be paired next.
    serial: u64,
    /// How many receivers wait for an offer.
    waiting: usize,
}

/// It keeps only what is unpaired, and two counts for each peer. After an error it is as before.
pub struct Matching<R, O> {
    turns: FxHashMap<Rank, PeerTurn>,
    /// One peer's offers may come by shared memory and by MPI, so they are put back in order.
    early: FxHashMap<(Rank, u64), (Key, O)>,
    offers: Unpaired<O>,
    receivers: Unpaired<R>,
}

impl<R, O> Default for Matching<R, O> {
    fn default() -> Self {
        let (turns, early, offers, receivers) = Default::default();
        Self { turns, early, offers: Unpaired(offers), receivers: Unpaired(receivers) }
    }
}

impl<R, O> Matching<R, O> {
    /// Whether any receiver lacks its offer from `peer`.
    pub fn awaits(&self, peer: Rank) -> bool {
        self.turns.get(&peer).is_some_and(|turn| turn.waiting > 0)
    }

    fn meet(&mut self, peer: Rank) -> Result<()> {
        self.turns.try_reserve(1)?;
        self.turns.entry(peer).or_default();
        Ok(())
    }

    pub fn add_receiver(
        &mut self,
        name @ (from, _): (Rank, Key),
        receiver: R,
        pair: impl FnOnce(R, O),
    ) -> Result<()> {
        self.meet(from)?;
        match self.offers.oldest(name) {
            Some(offer) => pair(receiver, offer),
            None => {
                self.receivers.with_room(name)?.push_back(receiver);
                self.turns.entry(from).and_modify(|turn| turn.waiting += 1);
            }
        }
        Ok(())
    }

    /// Makes sure that the next `add_offer` from `peer` needs no memory.
    pub fn make_room(&mut self, peer: Rank) -> Result<()> {
        self.meet(peer)?;
        Ok(self.early.try_reserve(1)?)
    }

    /// Keeps an offer for `pair_up`.
    pub fn add_offer(&mut self, from: Rank, label: &ChannelLabel, offer: O) {
        let key = Key { scope: label.scope, tag: label.tag };
        self.early.insert((from, label.serial), (key, offer));
    }

    /// Pairs the offers of `from` whose turn has come. Those that find no memory wait for the next call.
    pub fn pair_up(&mut self, from: Rank, mut pair: impl FnMut(R, O)) {
        let Some(turn) = self.turns.get_mut(&from) else { return };
        while let Some(&(key, _)) = self.early.get(&(from, turn.serial)) {
            let mut offer = || self.early.remove(&(from, turn.serial)).map(|(_, offer)| offer);
            if let Some(receiver) = self.receivers.oldest((from, key)) {
                offer().into_iter().zip([receiver]).for_each(|(offer, it)| pair(it, offer));
                turn.waiting -= 1;
            } else if let Ok(queue) = self.offers.with_room((from, key)) {
                queue.extend(offer());
            } else {
                return;
            }
            turn.serial += 1;
        }
    }
}
