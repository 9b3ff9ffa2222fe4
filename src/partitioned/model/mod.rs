//! Random programs on two engines, over shared memory or the simulated network, against the promises.

mod host;
mod programs;
mod traffic;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::engine::Engine;
use super::over_mpi::{Access, RelaySetup};
use super::staging::Node;
use crate::buffer::Pool;
use crate::error::error;
use crate::ids::Rank;
use crate::mpi::runtime::ThreadLevel;
use crate::settings::Settings;
use crate::sys::shared::SharedFile;
use crate::transport::shm::Shm;
use crate::transport::sim::{Fabric, LATENCY, Weather};

#[derive(Clone, Copy)]
struct PairSetup {
    seed: u64,
    is_rough: bool,
    shares_memory: bool,
    joins: bool,
    level: ThreadLevel,
    largest_tag: i32,
    /// From this size of a round, the receiver tells of every start.
    uncopied_bytes: usize,
}

impl PairSetup {
    const CALM: Self = Self {
        seed: 0,
        is_rough: false,
        shares_memory: false,
        joins: false,
        level: ThreadLevel::Funneled,
        largest_tag: 32767,
        uncopied_bytes: 100_000,
    };
}

/// Two ranks.
struct RankPair {
    setup: PairSetup,
    engines: [Arc<Engine>; 2],
    fabric: Fabric,
}

impl RankPair {
    fn new(setup: PairSetup) -> Self {
        let weather = Weather { seed: setup.seed, rough: setup.is_rough, ..Weather::default() };
        let (fabric, mut settings) = (Fabric::new(2, weather), Settings::default());
        settings.join = setup.joins;
        let mut nodes = setup.shares_memory.then(nodes).into_iter().flatten();
        let engines = [Rank(0), Rank(1)].map(|own| {
            let relay = RelaySetup {
                network: Arc::new(fabric.network(own, 0)),
                largest_tag: setup.largest_tag,
                own,
                ranks: 2,
                access: Access::new(setup.level),
                linger: Duration::ZERO,
                is_holding: Arc::default(),
            };
            let mut engine = Engine::new(&settings, nodes.next(), relay);
            engine.relay.fix_price(setup.uncopied_bytes);
            Arc::new(engine)
        });
        Self { setup, engines, fabric }
    }

    /// Lets time pass while `rank` blocks in an MPI call of its own.
    fn block(&self, rank: usize) {
        self.fabric.advance(20 * LATENCY);
        self.fabric.progress(Rank(rank as u32));
    }

    /// Whether `is_done` comes true while `rank` blocks in MPI, and calls nothing of the library's.
    fn ends_without(&self, rank: usize, mut is_done: impl FnMut() -> bool) -> bool {
        (0..5_000).any(|_| {
            self.block(rank);
            is_done()
        })
    }

    /// Runs `call`, which may wait, while `rank` blocks in MPI.
    fn while_blocked(&self, rank: usize, call: impl FnOnce()) {
        let (is_over, fabric) = (AtomicBool::new(false), &self.fabric);
        std::thread::scope(|scope| {
            let other = scope.spawn(|| {
                // Most calls do not wait, and so a seed mostly repeats its run.
                std::thread::park_timeout(Duration::from_millis(2));
                for tick in (0..).take_while(|_| !is_over.load(Relaxed)) {
                    if tick == 5_000_000 {
                        eprintln!("a call waits for a rank that blocks in MPI");
                        std::process::abort();
                    }
                    fabric.advance(20 * LATENCY);
                    fabric.progress(Rank(rank as u32));
                    std::thread::yield_now();
                }
            });
            call();
            is_over.store(true, Relaxed);
            other.thread().unpark();
        });
    }

    fn abandon(&self, rank: usize) {
        let farewell = error!(State, "rank {rank} has abandoned its context");
        // SAFETY: this is the main thread.
        unsafe { self.engines[rank].close(error!(State, "abandoned"), Some(&farewell)) };
    }

    /// Does what destroying the context does, and checks that MPI is left with nothing.
    fn drain(&self) {
        let is_drained = (0..5_000).any(|_| {
            self.fabric.advance(20 * LATENCY);
            // SAFETY: this is the main thread, and the channels are gone.
            let balances = self.engines.iter().map(|engine| unsafe { engine.relay.drain() });
            balances.map(Result::unwrap).sum::<i64>() == 0
                && !self.engines.iter().any(|engine| engine.relay.has_work())
        });
        assert!(is_drained, "a message is never received");
        for (rank, engine) in Rank::all(2).zip(&self.engines) {
            // SAFETY: as above.
            unsafe { engine.close(error!(State, "closed"), None) };
            assert_eq!(self.fabric.posted(rank), [], "a receive is left posted");
        }
    }
}

fn nodes() -> [Node; 2] {
    let file = Arc::new(SharedFile::create().unwrap());
    let members = [Rank(0), Rank(1)];
    members.map(|own| {
        let shm = Shm::join(file.clone(), own, &members, 2, &Pool::new()).unwrap();
        Node::new(shm.memory().unwrap().clone(), &members)
    })
}
