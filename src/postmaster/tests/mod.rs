//! The postmaster in the simulated network.

mod cache_lines;
mod model;
mod programs;
mod properties;
mod scale;
mod trouble;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::{Host, Message, Postmaster, Reply};
use crate::buffer::Pool;
use crate::context::{Context, Topology};
use crate::settings::Settings;
use crate::sys::clock::Clock;
use crate::transport::Router;
use crate::transport::shm::Shm;
use crate::transport::sim::{self, Station, Weather};

const ALGORITHMS: [&str; 4] = ["direct", "sparse", "neighbors", "by_node"];

enum Closures {}

impl Host for Closures {
    type Handler = &'static dyn Fn(&Message) -> i32;
    type Getter = &'static dyn Fn(&Message, &mut Reply) -> i32;

    fn handle(handler: Self::Handler, message: &Message) -> i32 {
        handler(message)
    }

    fn get(getter: Self::Getter, message: &Message, reply: &mut Reply) -> i32 {
        getter(message, reply)
    }
}

fn payload(message: &Message) -> &[u8] {
    // SAFETY: a message's data lasts as long as it does.
    unsafe { std::slice::from_raw_parts(message.data.cast(), message.size) }
}

/// One simulated rank.
struct Member {
    endpoint: Station,
    context: Rc<Context>,
    postmaster: Rc<Postmaster<Closures>>,
    /// How many ranks have come to the host's own barriers.
    arrivals: Rc<Cell<usize>>,
}

impl Member {
    /// Stands for `MPI_Barrier` in the host, during which the library does nothing.
    fn block_until_all_do(&self) {
        let all = (self.arrivals.get() / self.context.size() + 1) * self.context.size();
        self.arrivals.update(|count| count + 1);
        let mut nap = Duration::from_micros(20);
        while self.arrivals.get() < all {
            self.endpoint.sleep(nap);
            nap += nap / 2;
        }
    }
}

/// Runs `body` on each rank of a job, which has a host for each of `hosts`.
fn job<T: 'static>(
    hosts: Vec<u64>,
    settings: &str,
    weather: Weather,
    body: impl Fn(Member) -> T + 'static,
) -> Vec<T> {
    let settings =
        Settings::parse(Some(&format!("stall_report=0 timeout=100 {settings}")), []).unwrap();
    let arrivals = Rc::default();
    sim::run(hosts.len(), weather, move |endpoint| {
        let (rank, pool) = (endpoint.rank, Pool::new());
        let mut topology = Topology::new(rank, hosts.iter().copied(), None);
        topology.crowded = true;
        let mut near = Shm::default();
        if weather.shared_memory && topology.members().len() > 1 {
            near = endpoint.share_memory(topology.members(), settings.shm_size, &pool);
            topology.shared = true;
        }
        let router = Router::new(rank, &pool, near, endpoint.transport(&pool));
        let clock = Box::new(endpoint.clone());
        let context = Rc::new(Context::new(rank, settings.clone(), topology, pool, router, clock));
        let postmaster = Postmaster::create(&context, Ok(())).unwrap();
        body(Member { endpoint, context, postmaster, arrivals: Rc::clone(&arrivals) })
    })
}
