//! Records where a rank's time goes and who sends it what, for `postillion report` and Perfetto.
//!
//! The other parts mark what they do with [`Tracer::enter`], which is one test when tracing is off.
//! Nothing here communicates: `context::tracing` aligns the clocks and gathers the file.

mod events;
mod file;
mod journal;
mod sample;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use events::{Alignment, FORMAT, Setup, VERSION};
pub use file::TraceFile;
pub use journal::Activity;

use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::sys::{clock, stderr};
use events::Trouble;
use journal::{Entered, Journal};

struct Recording {
    journal: Journal,
    setup: Setup,
    /// Absent once the whole job's file has been written.
    file: Option<TraceFile>,
}

/// A context's recorder, or nothing. Any thread may use it, and clones made after its
/// start share one record.
#[derive(Clone, Default)]
pub struct Tracer(OnceLock<Arc<Mutex<Recording>>>);

/// An activity in progress. Dropping it goes back to the one before.
#[must_use]
pub struct Span<'a>(Option<&'a Mutex<Recording>>, Entered);

impl<'a> Span<'a> {
    #[inline(always)]
    fn new(tracer: &'a Tracer, enter: impl FnOnce(&mut Recording) -> Entered) -> Self {
        let recording = tracer.0.get().map(|recording| &**recording);
        Self(recording, recording.map(|it| locked(it, enter)).unwrap_or_default())
    }

    /// In a program that makes no exchange, a step ends with this span.
    #[inline(always)]
    pub fn ending_step(mut self) -> Self {
        self.1 = self.1.ending_step();
        self
    }
}

impl Drop for Span<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Self(Some(recording), entered) = *self {
            locked(recording, move |it| it.journal.leave(entered, clock::host_time()));
        }
    }
}

/// Out of line, so that a hot path holds nothing of it but a test.
#[cold]
#[inline(never)]
fn locked<T>(recording: &Mutex<Recording>, work: impl FnOnce(&mut Recording) -> T) -> T {
    work(&mut recording.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Tracer {
    /// Takes now all the memory that recording will need.
    pub fn start(&self, setup: Setup, file: TraceFile) -> Result<()> {
        let journal = Journal::new(setup.ranks, clock::host_time())?;
        self.0.get_or_init(|| Arc::new(Mutex::new(Recording { journal, setup, file: Some(file) })));
        Ok(())
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.0.get().is_some()
    }

    #[inline(always)]
    fn with<T: Default>(&self, work: impl FnOnce(&mut Recording) -> T) -> T {
        self.0.get().map(|recording| locked(recording, work)).unwrap_or_default()
    }

    /// Charges the time until the span is dropped to `activity`, less that of spans within it.
    /// Only for the thread that drives the context.
    #[inline(always)]
    pub fn enter(&self, activity: Activity) -> Span<'_> {
        Span::new(self, move |it| it.journal.enter(activity, clock::host_time()))
    }

    /// Notes that a test call has found its thing unfinished.
    pub fn missed(&self) {
        self.with(|it| it.journal.missed(clock::host_time()));
    }

    /// Counts what has come from `source`, once the host can have it.
    #[inline(always)]
    pub fn received(&self, source: Rank, messages: usize, bytes: usize) {
        self.with(move |it| it.journal.received(source, messages, bytes));
    }

    /// `enter` for serving a set or a get from `source`, which it counts.
    #[inline(always)]
    pub fn serve(&self, source: Rank, is_set: bool, bytes: usize) -> Span<'_> {
        Span::new(self, move |it| {
            it.journal.received(source, 1, bytes);
            it.journal.pieces(source, usize::from(is_set), bytes);
            it.journal.enter(Activity::Serve, clock::host_time())
        })
    }

    /// The moment that a channel's round starts, for `round_sent` or `round_received`.
    #[inline(always)]
    pub fn now(&self) -> u64 {
        if self.is_on() { clock::host_time() } else { 0 }
    }

    #[inline(always)]
    pub fn round_sent(&self, started: u64, peer: Rank) {
        self.with(move |it| it.journal.round(started, clock::host_time(), peer));
    }

    #[inline(always)]
    pub fn round_received(&self, started: u64, peer: Rank, partitions: usize, bytes: usize) {
        self.with(move |it| {
            it.journal.round(started, clock::host_time(), peer);
            it.journal.received(peer, partitions, bytes);
            it.journal.pieces(peer, partitions - 1, bytes);
        });
    }

    /// Notes the algorithm that ends steps.
    pub fn exchanges_by(&self, algorithm: &str) {
        self.with(move |it| algorithm.clone_into(&mut it.setup.exchange));
    }

    /// Adds this rank's record to the file without the other ranks' help, since the job may be
    /// about to die. `trouble` says why, if something has gone wrong.
    pub fn salvage(&self, trouble: Option<&Error>) {
        self.with(|Recording { journal, setup, file }| {
            let Some(file) = file else { return };
            // The first trouble is the cause of the rest, unless the job has moved on since.
            let (step, at) = (journal.steps.count(), clock::host_time());
            setup.trouble.take_if(|earlier| earlier.step != step);
            if let (None, Some(error)) = (&setup.trouble, trouble) {
                let waiting = journal.current.is_waiting();
                setup.trouble = Some(Trouble { text: error.to_string(), step, at, waiting });
            }
            let text = events::of_rank(journal, setup, at);
            if let Err(error) = text.and_then(|text| file.add_alone(&text)) {
                stderr::note(&format!("postillion: rank {}: {error}\n", setup.rank));
            }
        });
    }

    /// Stops the clock, before the ranks meet to write the file.
    pub fn stop(&self) {
        self.with(move |it| it.journal.stop(clock::host_time()));
    }

    /// This rank's events for the whole job's file, given a second `alignment` of its clock.
    pub fn conclude(&self, alignment: Alignment) -> Option<(Result<String>, TraceFile)> {
        self.with(|Recording { journal, setup, file }| {
            (setup.alignments[1], setup.trouble) = (alignment, None);
            Some((events::of_rank(journal, setup, clock::host_time()), file.clone()?))
        })
    }

    /// After this the rank writes nothing more.
    pub fn close(&self) {
        self.with(move |it| it.file = None);
    }
}
