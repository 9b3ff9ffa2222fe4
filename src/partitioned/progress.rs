//! The optional thread that moves channels' data while the host computes.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::staging::lock;
use crate::error::{Result, error};
use crate::memory;

/// It naps between polls, since it usually shares a core with the host's threads.
const NAP: Duration = Duration::from_micros(20);
/// With no round started, only what a finished one left to MPI can need it.
const SLEEP: Duration = Duration::from_millis(50);

/// A round's copying, which the thread comes back to until it says that it has finished.
pub type Chore = Box<dyn FnMut() -> bool + Send>;

#[derive(Default)]
struct Orders {
    chores: Vec<Chore>,
    has_news: bool,
    is_stopped: bool,
}

pub struct Assistant {
    orders: Arc<(Mutex<Orders>, Condvar)>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Assistant {
    /// Until `stop`, the thread calls `poll`, and often for as long as that says there is work.
    pub fn spawn(poll: impl FnMut() -> bool + Send + 'static) -> Result<Self> {
        let orders = Arc::<(Mutex<Orders>, Condvar)>::default();
        let (builder, theirs) = (thread::Builder::new().name("postillion".into()), orders.clone());
        let thread = builder.spawn(move || run(&theirs, poll)).map_err(|why| {
            error!(Limit, "the thread for progress_thread=on could not start: {why}")
        })?;
        Ok(Self { orders, thread: Mutex::new(Some(thread)) })
    }

    /// Says that a round has started. Without memory for its `chore`, the host's own calls do that.
    pub fn wake(&self, chore: Option<impl FnMut() -> bool + Send + 'static>) {
        self.tell(|orders| {
            if let Some(Ok(chore)) = chore.map(memory::boxed) {
                let _ = memory::push(&mut orders.chores, chore as Chore);
            }
        });
    }

    fn tell(&self, change: impl FnOnce(&mut Orders)) {
        let mut orders = lock(&self.orders.0);
        change(&mut orders);
        orders.has_news = true;
        self.orders.1.notify_one();
    }

    pub fn stop(&self) {
        self.tell(|orders| orders.is_stopped = true);
        if let Some(thread) = lock(&self.thread).take() {
            // A panic there has been printed, and the host's own calls do the thread's work.
            let _ = thread.join();
        }
    }
}

fn run((orders, bell): &(Mutex<Orders>, Condvar), mut poll: impl FnMut() -> bool) {
    let mut chores: Vec<Chore> = Vec::new();
    loop {
        let has_work = poll();
        chores.retain_mut(|chore| !chore());
        let mut orders = if has_work || !chores.is_empty() {
            thread::sleep(NAP);
            lock(orders)
        } else {
            let woken = bell.wait_timeout_while(lock(orders), SLEEP, |orders| !orders.has_news);
            woken.unwrap_or_else(PoisonError::into_inner).0
        };
        if orders.is_stopped {
            return;
        }
        orders.has_news = false;
        if chores.try_reserve(orders.chores.len()).is_ok() {
            chores.append(&mut orders.chores);
        }
    }
}
