//! Tells how far a long run has come, in whole lines, since a launcher gives no terminal.

use std::time::{Duration, Instant};

use crate::output;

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

    /// `pace` is the time of one circuit.
    pub fn show(&mut self, done: u64, tests: u64, pace: Duration) {
        if self.due.is_some_and(|due| Instant::now() >= due) {
            self.due = Some(Instant::now() + INTERVAL);
            let (task, left) = (&self.task, (pace.as_secs_f64() * (tests - done) as f64).ceil());
            output::note(&format!(
                "postillion: {task}: {done} of {tests} circuits, {left} s to go\n"
            ));
        }
    }
}
