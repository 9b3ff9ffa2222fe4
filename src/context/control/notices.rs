//! Tells all ranks that the collectives cannot go on, or that this rank has left.

use super::{BROKEN, head, text};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, error};
use crate::ids::Rank;
use crate::memory;
use crate::transport::{Body, View};

#[derive(Default)]
pub struct Departures {
    gone: Vec<(Rank, Error)>,
    /// Whether this rank has left.
    departed: bool,
    farewell: Option<Error>,
}

impl Context {
    #[cold]
    pub(super) fn accept_notice(&self, frame: &View<'_>) -> Result<()> {
        let [number, kind, leaving] = frame.head.words;
        let error = Error::new(ErrorKind::from_number(kind), text(frame));
        if leaving != 0 {
            let gone = &mut self.control.departures.borrow_mut().gone;
            memory::push(gone, (frame.source, error.clone()))?;
        }
        self.collectives.break_from(number, error);
        Ok(())
    }

    pub(in crate::context) fn has_departed(&self) -> bool {
        self.control.departures.borrow().departed
    }

    /// Makes collective `number` and all later ones fail with `error`, on every rank.
    pub fn break_collectives(&self, number: u64, error: Error) {
        if self.collectives.check(number).is_ok() {
            self.tell_all(number, &error, false);
            self.collectives.break_from(number, error);
        }
    }

    /// Tells every rank that this one will not answer again, and `why`.
    pub(in crate::context) fn depart(&self, why: &str) {
        if !std::mem::replace(&mut self.control.departures.borrow_mut().departed, true) {
            // If a mismatch made it leave, that is what the others need to hear.
            let number = self.collectives.first_unfinished();
            let cause = self
                .collectives
                .check(number)
                .err()
                .filter(|error| error.kind() == ErrorKind::Mismatch);
            let farewell = cause.unwrap_or_else(|| error!(State, "rank {} {why}", self.rank));
            self.tell_all(number, &farewell, true);
            self.control.departures.borrow_mut().farewell = Some(farewell);
        }
    }

    /// What the other ranks have been told, if this one has left.
    pub fn farewell(&self) -> Option<Error> {
        self.control.departures.borrow().farewell.clone()
    }

    /// Failures are ignored: the caller is reporting one already, and peers still have their stall
    /// reports.
    fn tell_all(&self, number: u64, error: &Error, leaving: bool) {
        let (notice, text) =
            (head(BROKEN, [number, error.kind() as u64, leaving.into()]), error.to_string());
        let mut router = self.router.borrow_mut();
        for rank in Rank::all(self.size()).filter(|&rank| rank != self.rank) {
            let _ = router.send(rank, &notice, Body::Bytes(text.as_bytes()));
        }
        let _ = router.flush_all();
    }

    /// Fails if one of the `awaited` ranks has left.
    pub fn check_present(&self, awaited: &dyn Fn() -> Vec<Rank>) -> Result<()> {
        if self.control.departures.borrow().gone.is_empty() {
            return Ok(());
        }
        let (awaited, state) = (awaited(), self.control.departures.borrow());
        let gone = state.gone.iter().find(|(rank, _)| awaited.contains(rank));
        gone.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }
}
