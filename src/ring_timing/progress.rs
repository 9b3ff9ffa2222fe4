//! Tells how far a long run has come, in whole lines, since a launcher gives no terminal.

use std::time::{Duration, Instant};

use crate::sys::stderr;

const INTERVAL: Duration = Duration::from_secs(2);

pub struct Progress {
    /// When the next line is due, if this rank shows any.
    due: Option<Instant>,
    task: String,
}

impl Progress {
    pub fn new(shown: bool) -> Self {
        Self { due: shown.then(|| Instant::now() + INTERVAL), task: String::new() }
    }

    pub fn begin(&mut self, task: String) {
        self.task = task;
    }

    /// Names the task, if a line is due.
    pub fn show(&mut self) {
        self.show_with(String::new);
    }

    /// As `show`, for a task of `tests` circuits, each of which takes `pace`.
    pub fn show_count(&mut self, done: u64, tests: u64, pace: Duration) {
        let left = (pace.as_secs_f64() * (tests - done) as f64).ceil();
        self.show_with(|| format!(": {done} of {tests} circuits, {left} s to go"));
    }

    fn show_with(&mut self, detail: impl FnOnce() -> String) {
        if self.due.is_some_and(|due| Instant::now() >= due) {
            self.due = Some(Instant::now() + INTERVAL);
            stderr::note(&format!("postillion: {}{}\n", self.task, detail()));
        }
    }
}
