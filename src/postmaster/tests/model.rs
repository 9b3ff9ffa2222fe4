//! The promises, as a ledger that sees every rank and panics when one is broken.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::ids::Rank;
use crate::postmaster::{Kind, Message};

/// A message or request. Its number is its `target`, and decides its bytes.
#[derive(Clone, Copy)]
pub struct Item {
    pub kind: Kind,
    pub source: Rank,
    pub lane: u32,
    pub size: usize,
    /// How many more generations of handlers it may cause.
    pub life: u32,
    pub fails: bool,
    pub step: u64,
    /// The collectives that had returned at its maker.
    pub returned: u64,
    /// For what a getter makes, the least `returned` among the gets of its chain.
    pub origin: Option<u64>,
}

pub fn bytes(id: u64, size: usize) -> Vec<u8> {
    (0..size as u64).map(|index| (id * 31 + index * 7 + index / 251) as u8).collect()
}

#[derive(Default)]
pub struct RankState {
    /// Exchanges begun, and collectives returned.
    pub step: u64,
    pub returned: u64,
    /// Whether the innermost call may run handlers, and whether it is a handler's get.
    pub may_serve: bool,
    pub in_nested_get: bool,
    pub held: bool,
    /// The ranks it may send to, once it has declared them.
    pub neighbors: Option<Vec<Rank>>,
    pub failures_reported: u64,
    /// The messages still to come, in order of step, source, lane and sending.
    expected: BTreeSet<(u64, Rank, u32, u64)>,
    /// The stream items to come: for each step, source, lane and kind of recipient.
    pub items: BTreeMap<(u64, Rank, u32, u32), Vec<u8>>,
    /// Each maker's requests that have not started.
    queued: BTreeMap<Rank, VecDeque<u64>>,
    running: Vec<u64>,
}

#[derive(Default)]
pub struct Model {
    pub items: Vec<Item>,
    pub ranks: Vec<RankState>,
    /// Failed sets, once for each target.
    failed: Vec<u64>,
    /// Whether steps vouch only for the requests of declared peers.
    pub peers_only: bool,
}

impl Model {
    pub fn make(&mut self, mut item: Item, to: impl Iterator<Item = Rank>) -> u64 {
        let (id, maker) = (self.items.len() as u64, &self.ranks[item.source.index()]);
        (item.step, item.returned) = (maker.step, maker.returned);
        item.origin = self.origin_on(item.source);
        for rank in to {
            let target = &mut self.ranks[rank.index()];
            match item.kind {
                Kind::Send => {
                    assert!(target.expected.insert((item.step, item.source, item.lane, id)))
                }
                _ => target.queued.entry(item.source).or_default().push_back(id),
            }
        }
        self.items.push(item);
        id
    }

    /// The origin of the chain that `rank`'s running getters are in.
    fn origin_on(&self, rank: Rank) -> Option<u64> {
        let running = self.ranks[rank.index()].running.iter().map(|&id| self.items[id as usize]);
        running
            .filter(|it| it.kind == Kind::Get)
            .map(|it| it.origin.unwrap_or(u64::MAX).min(it.returned))
            .min()
    }

    /// A handler or getter starts on `rank`.
    pub fn start(&mut self, rank: Rank, message: &Message) -> Item {
        let (id, item) = (message.target, self.items[message.target as usize]);
        assert_eq!(
            (message.kind, message.source, message.size),
            (item.kind as u32, item.source.0 as i32, item.size)
        );
        assert_eq!((message.step, message.lane), (item.step, item.lane), "the wrong step or lane");
        assert_eq!(message.data.addr() % 8, 0, "a payload is not aligned");
        let origin_here = self.origin_on(rank).unwrap_or(u64::MAX);
        let state = &mut self.ranks[rank.index()];
        assert!(state.may_serve, "a handler ran in a call that does not wait");
        if item.kind == Kind::Send {
            let next = state.expected.pop_first().map(|key| key.3);
            assert_eq!(next, Some(id), "a message is out of order, early or doubled");
            self.check_sets_started(rank, item.step);
            return item;
        }
        assert!(!state.held, "a request was served during a hold");
        let (queue, due) =
            (state.queued.entry(item.source).or_default(), state.returned.min(origin_here));
        let is_stuck =
            queue.front().is_some_and(|&first| self.items[first as usize].returned > due);
        if is_stuck && item.origin.is_some_and(|origin| origin <= due || item.kind == Kind::Set) {
            let place = queue.iter().position(|&other| other == id).expect("a request is doubled");
            let is_own_set =
                |it: Item| it.kind == Kind::Set && it.origin.is_some_and(|at| at < it.returned);
            assert!(
                !queue.iter().take(place).any(|&id| is_own_set(self.items[id as usize])),
                "a chain passed its own set"
            );
            queue.remove(place);
        } else {
            assert!(item.returned <= state.returned, "a request overtook a collective");
            assert_eq!(queue.pop_front(), Some(id), "a request is out of order or doubled");
        }
        if item.kind == Kind::Set && state.in_nested_get {
            let is_get = |id: &u64| self.items[*id as usize].kind == Kind::Get;
            assert!(queue.iter().any(is_get), "a set nested with no get behind it");
        }
        state.running.push(id);
        item
    }

    /// The request that started last on `rank` ends.
    pub fn finish(&mut self, rank: Rank) {
        let id = self.ranks[rank.index()].running.pop().unwrap();
        let item = self.items[id as usize];
        self.failed.extend((item.kind == Kind::Set && item.fails).then_some(id));
    }

    fn declares(&self, one: Rank, other: Rank) -> bool {
        self.ranks[one.index()].neighbors.as_ref().is_none_or(|ranks| ranks.contains(&other))
    }

    fn check_sets_started(&self, rank: Rank, step: u64) {
        for (&source, queue) in &self.ranks[rank.index()].queued {
            let bound =
                !self.peers_only || self.declares(rank, source) || self.declares(source, rank);
            let late = queue
                .iter()
                .map(|&id| self.items[id as usize])
                .any(|item| item.kind == Kind::Set && item.step <= step);
            assert!(!(bound && late), "a step was delivered before a set that was made in it");
        }
    }

    /// The exchange of `step` has returned on `rank`.
    pub fn check_exchange(&self, rank: Rank, step: u64) {
        let next = self.ranks[rank.index()].expected.first();
        assert!(next.is_none_or(|key| key.0 > step), "a message was not delivered");
        self.check_sets_started(rank, step);
    }

    /// Whether a request that is `wanted` has not finished, on a rank that is `among` those meant.
    fn any_unfinished(
        &self,
        among: impl Fn(Rank) -> bool,
        wanted: impl Fn(u64, &Item) -> bool,
    ) -> bool {
        let ranks = Rank::all(self.ranks.len()).zip(&self.ranks).filter(|(rank, _)| among(*rank));
        let mut ids =
            ranks.flat_map(|(_, state)| state.queued.values().flatten().chain(&state.running));
        ids.any(|&id| wanted(id, &self.items[id as usize]))
    }

    fn count_failed(&self, wanted: impl Fn(u64, &Item) -> bool) -> u64 {
        self.failed.iter().filter(|&&id| wanted(id, &self.items[id as usize])).count() as u64
    }

    /// A flush has returned on `rank`. It began when `made` items had been made.
    pub fn check_flush(&self, rank: Rank, target: Option<Rank>, made: usize) {
        let earlier =
            |id, item: &Item| item.kind == Kind::Set && item.source == rank && id < made as u64;
        let among = |rank| target.is_none_or(|target| target == rank);
        assert!(!self.any_unfinished(among, earlier), "a flush returned before a set had run");
        let reported = self.ranks[rank.index()].failures_reported;
        assert!(
            target.is_some() || reported >= self.count_failed(earlier),
            "a flush hid a failure"
        );
    }

    /// A fence has returned on `rank`, but is not counted yet. The set `inside` may call it.
    pub fn check_fence(&self, rank: Rank, inside: Option<u64>) {
        let state = &self.ranks[rank.index()];
        let earlier = |id, item: &Item| item.returned <= state.returned && Some(id) != inside;
        assert!(
            !self.any_unfinished(|_| true, earlier),
            "a fence returned before a request was served"
        );
        let failed = self.count_failed(|id, item| item.source == rank && earlier(id, item));
        assert_eq!(state.failures_reported, failed, "failed sets were not each reported once");
    }

    /// A quiesce has returned on `rank`.
    pub fn check_quiet(&self, rank: Rank) {
        let state = &self.ranks[rank.index()];
        let earlier = |item: &Item| item.returned < state.returned;
        let mut messages = self.ranks.iter().flat_map(|state| &state.expected);
        assert!(
            !messages.any(|key| earlier(&self.items[key.3 as usize])),
            "a quiesce left a message"
        );
        assert!(
            !self.any_unfinished(|_| true, |_, item| earlier(item)),
            "a quiesce left a request"
        );
    }
}
