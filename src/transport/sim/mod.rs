//! A simulated network: thousands of ranks in one thread, with seeded delays and virtual time.
//!
//! Each rank is a coroutine that runs the library's real, blocking calls, and gives way wherever
//! those would yield the core. A run depends on nothing but its seed.

mod fabric;
mod heap;
mod nodes;
mod tamper;

pub use fabric::{Fabric, WireCounts};
pub use tamper::Tamper;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::Transport;
use super::mpi::MpiTransport;
use crate::buffer::Pool;
use crate::ids::Rank;
use crate::sys::clock::Clock;

/// What a message takes in fair weather.
pub const LATENCY: Duration = Duration::from_micros(1);
/// A rank that waits is run this often even if nothing happens, so that its timers work.
const NAP: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub seed: u64,
    /// Delays vary widely, sends are held back, and large messages move only as a rendezvous.
    pub rough: bool,
    /// The ranks of a host talk through real shared memory.
    pub shared_memory: bool,
    pub tamper: Option<Tamper>,
    /// A planted fault: senders are told at once that their messages have left.
    pub false_receipts: bool,
}

struct World {
    weather: Weather,
    /// When each rank is to run. An entry that is not in `due` as well is stale.
    agenda: BinaryHeap<Reverse<(Duration, Rank)>>,
    due: Vec<Duration>,
    /// Whether a rank would notice the network before it is due.
    attentive: Vec<bool>,
    fabric: Fabric,
    nodes: nodes::Nodes,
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
pub struct Station {
    pub rank: Rank,
    world: Rc<RefCell<World>>,
    yielder: *const Yielder<(), ()>,
}

impl Station {
    pub fn transport(&self, pool: &Arc<Pool>) -> Box<dyn Transport> {
        let network = Rc::new(self.fabric().network(self.rank, 0));
        let transport = MpiTransport::new(&network, pool).unwrap();
        match self.world.borrow().weather.tamper {
            Some(tamper) => Box::new(tamper::Tampered { transport, tamper }),
            None => Box::new(transport),
        }
    }

    pub fn fabric(&self) -> Fabric {
        self.world.borrow().fabric.clone()
    }

    pub fn traffic(&self) -> WireCounts {
        self.fabric().traffic(self.rank)
    }

    /// The most that this rank has had on the heap.
    pub fn peak_heap(&self) -> usize {
        heap::peak()
    }

    fn pause(&self, time: Duration, attentive: bool) {
        let account = heap::switch(heap::Account::default());
        let mut world = self.world.borrow_mut();
        let due = world.fabric.now() + time;
        world.attentive[self.rank.index()] = attentive;
        world.plan(self.rank, due);
        if let Some(next) = world.fabric.next_event(self.rank) {
            world.alert(self.rank, next);
        }
        drop(world);
        // SAFETY: an endpoint is used only inside its coroutine, where the yielder lives.
        unsafe { &*self.yielder }.suspend(());
        heap::switch(account);
    }
}

impl Clock for Station {
    fn now(&self) -> Duration {
        self.world.borrow().fabric.now()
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
    body: impl Fn(Station) -> T + 'static,
) -> Vec<T> {
    let world = Rc::new(RefCell::new(World {
        weather,
        agenda: Rank::all(size).map(|rank| Reverse((Duration::ZERO, rank))).collect(),
        due: vec![Duration::ZERO; size],
        attentive: vec![false; size],
        fabric: Fabric::new(size, weather),
        nodes: nodes::Nodes::default(),
    }));
    let body = Rc::new(body);
    let start = |rank| {
        let (world, body) = (Rc::clone(&world), Rc::clone(&body));
        let stack = DefaultStack::new(if size > 64 { 256 << 10 } else { 8 << 20 }).unwrap();
        Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| {
            heap::switch(heap::Account::default());
            body(Station { rank, world, yielder })
        })
    };
    let mut ranks: Vec<_> = Rank::all(size).map(start).collect();
    let mut results: Vec<Option<T>> = Rank::all(size).map(|_| None).collect();
    loop {
        let mut state = world.borrow_mut();
        state.fabric.clone().take_alerts(|rank, time| state.alert(rank, time));
        let Some(Reverse((time, rank))) = state.agenda.pop() else { break };
        if state.due[rank.index()] == time {
            assert!(time < Duration::from_secs(600), "the simulated job hangs");
            state.fabric.advance(time - state.fabric.now());
            state.due[rank.index()] = Duration::MAX;
            state.attentive[rank.index()] = false;
            drop(state);
            crate::buffer::witness::RUNNING.set(rank);
            results[rank.index()] = ranks[rank.index()].resume(()).as_return();
            world.borrow_mut().alert_node(rank);
        }
    }
    results.into_iter().map(Option::unwrap).collect()
}
