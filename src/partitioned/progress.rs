//! The optional thread that moves channels' data while the host computes.

use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::engine::{Caller, Engine};
use super::receiver::Receiver;
use crate::error::{Result, error};
use crate::partitioned::staging::lock;

/// It naps between polls, since it usually shares a core with the host's threads.
const NAP: Duration = Duration::from_micros(20);
/// With no round started, only what a finished one left to MPI can need it.
const SLEEP: Duration = Duration::from_millis(50);

enum News {
    Started(Option<(Weak<Receiver>, u64)>),
    Stop,
}

pub struct Assistant {
    news: mpsc::Sender<News>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Assistant {
    /// The thread keeps `engine` alive until `stop`.
    pub fn spawn(engine: Arc<Engine>) -> Result<Self> {
        let (news, inbox) = mpsc::channel();
        let builder = thread::Builder::new().name("postillion".into());
        let thread = builder.spawn(move || run(&engine, &inbox)).map_err(|why| {
            error!(Limit, "the thread for progress_thread=on could not start: {why}")
        })?;
        Ok(Self { news, thread: Mutex::new(Some(thread)) })
    }

    /// Says that a round has started, at `receiver` or else at a sender.
    pub fn wake(&self, receiver: Option<&Arc<Receiver>>, round: u64) {
        let _ = self.news.send(News::Started(receiver.map(|side| (Arc::downgrade(side), round))));
    }

    pub fn stop(&self) {
        let _ = self.news.send(News::Stop);
        if let Some(thread) = lock(&self.thread).take() {
            // A panic there has been printed, and the host's own calls do the thread's work.
            let _ = thread.join();
        }
    }
}

fn run(engine: &Engine, inbox: &mpsc::Receiver<News>) {
    let mut receiving: Vec<(Weak<Receiver>, u64)> = Vec::new();
    loop {
        if engine.needs_polling() {
            engine.poll(Caller::Worker);
        }
        receiving
            .retain(|(side, round)| side.upgrade().is_some_and(|it| !it.drain(engine, *round)));
        let first = if engine.needs_polling() || !receiving.is_empty() {
            thread::sleep(NAP);
            None
        } else {
            inbox.recv_timeout(SLEEP).ok()
        };
        for news in first.into_iter().chain(inbox.try_iter()) {
            match news {
                News::Started(round) => receiving.extend(round),
                News::Stop => return,
            }
        }
    }
}
