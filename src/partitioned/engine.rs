//! What all of a rank's channels share. Any thread may use it.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, Weak, mpsc};
use std::time::Duration;

use super::Key;
use super::matching::{Matching, Offer};
use super::over_mpi::{Errand, Outlet, Relay, Wire};
use super::progress::Assistant;
use super::receiver::{Link, Receiver};
use super::watch::Stalls;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::mpi::runtime::ThreadLevel;
use crate::partitioned::staging::{Board, Geometry, Label, Node, lock};
use crate::sys::cpu;

#[derive(Clone, Copy)]
pub struct Rules {
    pub rank: Rank,
    pub level: ThreadLevel,
    pub progress_thread: bool,
    pub stall_report: Option<Duration>,
    /// How long a sender's round stays open for sends that get nowhere.
    pub linger: Duration,
}

/// The kind of call that a thread is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Ready or arrived, which any thread may call at any time.
    Worker,
    /// Any other, which the host treats as it would a call to MPI.
    Host,
}

pub struct Engine {
    is_closed: AtomicBool,
    closed_by: OnceLock<Error>,
    pub rules: Rules,
    main_thread: usize,
    node: Option<Node>,
    pub relay: Arc<Relay>,
    /// How many started channels depend on the relay, or may turn out to.
    pub relayed_rounds: AtomicUsize,
    /// `Relay::payloads_landed` when a sender last lingered in vain.
    pub lingered_at: AtomicU64,
    pub stalls: Stalls,
    pub assistant: OnceLock<Assistant>,
    /// How many channels this rank has made to each peer.
    serials: Mutex<HashMap<Rank, u64>>,
    /// For offers from this rank itself. The relay has its own handle.
    offers: mpsc::Sender<Offer>,
    desk: Mutex<Desk>,
    /// The peers for which a receiver was destroyed unpaired. Nothing else would look for their
    /// offers, and the senders wait for an answer.
    deserted: Mutex<BTreeSet<Rank>>,
    has_deserted: AtomicBool,
}

struct Desk {
    offers: mpsc::Receiver<Offer>,
    /// A receiver that was destroyed unpaired keeps its turn.
    matching: Matching<Weak<Receiver>>,
}

impl Engine {
    /// The calling thread is the main one from here on.
    pub fn new(rules: Rules, node: Option<Node>, wire: Box<dyn Wire>) -> Self {
        let (sender, offers) = mpsc::channel();
        Self {
            is_closed: AtomicBool::new(false),
            closed_by: OnceLock::new(),
            rules,
            main_thread: cpu::thread_id(),
            node,
            relay: Arc::new(Relay::new(wire, sender.clone())),
            relayed_rounds: AtomicUsize::new(0),
            lingered_at: AtomicU64::new(u64::MAX),
            stalls: Stalls::new(rules.rank, rules.stall_report),
            assistant: OnceLock::new(),
            serials: Mutex::default(),
            offers: sender,
            desk: Mutex::new(Desk { offers, matching: Matching::default() }),
            deserted: Mutex::default(),
            has_deserted: AtomicBool::new(false),
        }
    }

    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    #[inline(always)]
    pub fn check_open(&self) -> Result<()> {
        self.closed_by.get().map_or(Ok(()), |why| Err(why.clone()))
    }

    /// Hands MPI what is left, lets go of it, and has later calls fail with `why`.
    pub fn close(&self, why: Error) {
        self.assistant.get().map(Assistant::stop);
        self.forget_deserted();
        self.flush(Caller::Host);
        self.relay.stop();
        let _ = self.closed_by.set(why);
        self.is_closed.store(true, Relaxed);
    }

    pub fn may_call_mpi(&self, caller: Caller) -> bool {
        match self.rules.level {
            ThreadLevel::Multiple => true,
            ThreadLevel::Serialized if caller == Caller::Host => true,
            _ => cpu::thread_id() == self.main_thread,
        }
    }

    /// Has the relay's errands run, if this thread may.
    #[inline]
    pub fn flush(&self, caller: Caller) {
        if self.relay.has_errands() && self.may_call_mpi(caller) {
            self.relay.flush();
        }
    }

    /// Moves the relay's data, and with it the host's own MPI traffic, if this thread may.
    pub fn poll(&self, caller: Caller) {
        if self.may_call_mpi(caller) {
            self.relay.poll();
            if self.has_deserted.load(Relaxed) {
                self.answer_deserted();
                self.flush(caller);
            }
        }
    }

    /// Notes that a receiver from `peer` has been destroyed, whose offer may be yet to come.
    pub fn desert(&self, peer: Rank) {
        if self.is_closed() || !lock(&self.desk).matching.awaits(peer) {
            return;
        }
        {
            let mut deserted = lock(&self.deserted);
            deserted.insert(peer);
            self.has_deserted.store(true, Relaxed);
        }
        self.poll(Caller::Host);
    }

    #[cold]
    fn answer_deserted(&self) {
        let mut deserted = lock(&self.deserted);
        // After a failure that peer's offers are out of reach, and its live receivers say so.
        deserted
            .retain(|&peer| self.collect(peer).is_ok() && lock(&self.desk).matching.awaits(peer));
        self.has_deserted.store(!deserted.is_empty(), Relaxed);
    }

    /// For when no sender is left to wait for an answer.
    pub fn forget_deserted(&self) {
        lock(&self.deserted).clear();
        self.has_deserted.store(false, Relaxed);
    }

    #[inline]
    pub fn needs_polling(&self) -> bool {
        self.relayed_rounds.load(Relaxed) > 0
            || self.relay.has_work()
            || self.has_deserted.load(Relaxed)
    }

    pub fn tidy(&self) {
        self.node.iter().for_each(Node::tidy);
    }

    /// Makes a sender's board and offers it to `peer`. If it needs the relay, it has an outlet.
    pub fn offer(
        &self,
        peer: Rank,
        Key { scope, tag }: Key,
        geometry: Geometry,
    ) -> Result<(Arc<Board>, Option<Arc<Outlet>>)> {
        let mut serials = lock(&self.serials);
        let serial = serials.entry(peer).or_default();
        let label = Label { serial: *serial, scope, tag, geometry };
        let made = match self.node.as_ref().and_then(|node| node.offer(peer, label)) {
            Some(board) => (Arc::new(board), None),
            None if peer == self.rules.rank => {
                let board = Arc::new(Board::private(geometry)?);
                let offer =
                    Offer { from: peer, label, board: Ok(board.clone()), is_relayed: false };
                let _ = self.offers.send(offer);
                (board, None)
            }
            None => {
                self.relay.check()?;
                let board = Arc::new(Board::private(geometry)?);
                let outlet = Arc::new(Outlet::new(peer, label, board.clone())?);
                self.relay.leave(Errand::Open(outlet.clone()));
                (board, Some(outlet))
            }
        };
        *serial += 1;
        Ok(made)
    }

    /// Queues `receiver` for the next offer from `peer` with `key`.
    pub fn expect(&self, peer: Rank, key: Key, receiver: &Arc<Receiver>) {
        let pair = |receiver, offer| self.pair(receiver, offer);
        lock(&self.desk).matching.add_receiver(peer, key, Arc::downgrade(receiver), pair);
    }

    /// Pairs the offers that have come from `peer` on this node, or from anybody by the relay.
    pub fn collect(&self, peer: Rank) -> Result<()> {
        let Desk { offers, matching } = &mut *lock(&self.desk);
        let mut add = |offer| matching.add_offer(offer, |one, other| self.pair(one, other));
        offers.try_iter().for_each(&mut add);
        let Some(node) = &self.node else { return Ok(()) };
        node.collect(peer, |label, board| {
            add(Offer { from: peer, label, board: Ok(Arc::new(board)), is_relayed: false });
        })
    }

    fn pair(&self, receiver: Weak<Receiver>, offer: Offer) {
        // A link that nobody takes tells the sender so, as it is dropped.
        let link = Link::new(offer, &self.relay);
        if let Some(receiver) = receiver.upgrade() {
            receiver.connect(link);
        }
    }
}
