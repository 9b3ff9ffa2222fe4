//! A simulated network: thousands of ranks in one thread, with seeded delays and virtual time.
//!
//! Each rank is a coroutine that runs the library's real, blocking calls, and gives way wherever
//! those would yield the core. A run depends on nothing but its seed.

mod heap;
mod link;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::{Head, Transport};
use crate::buffer::Pool;
use crate::ids::Rank;
use crate::sys::clock::Clock;

/// What a message takes in fair weather.
pub const LATENCY: Duration = Duration::from_micros(1);
/// A rank that waits is run this often even if nothing happens, so that its timers work.
const NAP: Duration = Duration::from_millis(20);

/// Changes a message's frames on their way, to plant a fault.
pub type Tamper = fn(&mut Vec<(Head, Vec<u8>)>);

#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub seed: u64,
    /// Delays vary widely, flushes are put off, and many messages move only as a rendezvous: once
    /// the receiver has polled, and the sender after that.
    pub rough: bool,
    pub tamper: Option<Tamper>,
    /// A planted fault: senders are told at once that their messages have left.
    pub false_receipts: bool,
}

struct World {
    weather: Weather,
    random: fastrand::Rng,
    now: Duration,
    /// When each rank is to run. An entry that is not in `due` as well is stale.
    agenda: BinaryHeap<Reverse<(Duration, Rank)>>,
    due: Vec<Duration>,
    /// Whether a rank would notice the network before it is due.
    attentive: Vec<bool>,
    links: link::Links,
}

impl World {
    /// Runs `rank` by `time`, if it is waiting for the network.
    fn alert(&mut self, rank: Rank, time: Duration) {
        if self.attentive[rank.index()] && time < self.due[rank.index()] {
            self.plan(rank, time);
        }
    }

    fn plan(&mut self, rank: Rank, time: Duration) {
        self.due[rank.index()] = time;
        self.agenda.push(Reverse((time, rank)));
    }
}

/// One rank's access to the simulation.
#[derive(Clone)]
pub struct Endpoint {
    pub rank: Rank,
    world: Rc<RefCell<World>>,
    yielder: *const Yielder<(), ()>,
}

impl Endpoint {
    pub fn transport(&self, pool: &Arc<Pool>) -> Box<dyn Transport> {
        Box::new(link::SimTransport::new(self.clone(), pool))
    }

    /// The messages that this rank has sent: one for all frames to a rank between two flushes.
    pub fn messages_sent(&self) -> u64 {
        self.world.borrow().links.sent[self.rank.index()]
    }

    /// The most that this rank has had on the heap.
    pub fn peak_heap(&self) -> usize {
        heap::peak()
    }

    fn pause(&self, time: Duration, attentive: bool) {
        let account = heap::switch(heap::Account::default());
        let mut world = self.world.borrow_mut();
        let due = world.now + time;
        world.attentive[self.rank.index()] = attentive;
        world.plan(self.rank, due);
        if let Some(next) = world.links.next_event(self.rank, world.now) {
            world.alert(self.rank, next);
        }
        drop(world);
        // SAFETY: an endpoint is used only inside its coroutine, where the yielder lives.
        unsafe { &*self.yielder }.suspend(());
        heap::switch(account);
    }
}

impl Clock for Endpoint {
    fn now(&self) -> Duration {
        self.world.borrow().now
    }

    fn yield_now(&self) {
        self.pause(NAP, true);
    }

    /// Stands for the host computing, or blocking in a call of its own.
    fn sleep(&self, time: Duration) {
        self.pause(time, false);
    }
}

/// Runs `body` on each of `size` ranks, and returns their results.
pub fn run<T: 'static>(
    size: usize,
    weather: Weather,
    body: impl Fn(Endpoint) -> T + 'static,
) -> Vec<T> {
    let world = Rc::new(RefCell::new(World {
        weather,
        random: fastrand::Rng::with_seed(weather.seed),
        now: Duration::ZERO,
        agenda: Rank::all(size).map(|rank| Reverse((Duration::ZERO, rank))).collect(),
        due: vec![Duration::ZERO; size],
        attentive: vec![false; size],
        links: link::Links::new(size),
    }));
    let body = Rc::new(body);
    let start = |rank| {
        let (world, body) = (Rc::clone(&world), Rc::clone(&body));
        let stack = DefaultStack::new(if size > 64 { 256 << 10 } else { 8 << 20 }).unwrap();
        Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| {
            heap::switch(heap::Account::default());
            body(Endpoint { rank, world, yielder })
        })
    };
    let mut ranks: Vec<_> = Rank::all(size).map(start).collect();
    let mut results: Vec<Option<T>> = Rank::all(size).map(|_| None).collect();
    loop {
        let mut state = world.borrow_mut();
        let Some(Reverse((time, rank))) = state.agenda.pop() else { break };
        if state.due[rank.index()] == time {
            assert!(time < Duration::from_secs(600), "the simulated job hangs");
            (state.now, state.due[rank.index()]) = (time, Duration::MAX);
            state.attentive[rank.index()] = false;
            drop(state);
            results[rank.index()] = ranks[rank.index()].resume(()).as_return();
        }
    }
    results.into_iter().map(Option::unwrap).collect()
}
