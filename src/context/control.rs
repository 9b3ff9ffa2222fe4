//! The context's own frames: letters within a collective, and what ranks tell one another when
//! something is wrong.
//!
//! A rank that has waited a while in a collective *probes* those it waits for. One that is in a
//! different collective of that number tells all ranks. One that is in the same collective answers
//! with the ranks that it waits for in the end, so that every report can name the real cause.
//! Nothing of this costs a healthy job anything.

use std::collections::VecDeque;

use super::Context;
use super::collective::Tag;
use crate::buffer::{self, Piece};
use crate::error::{Error, ErrorKind, Result, error};
use crate::ids::Rank;
use crate::transport::{Body, Frame, Head, Port};

pub const PORT: Port = Port(0);

/// The words are the letter's key.
const LETTER: u8 = 0;
/// The collective's number and port; the body is its call.
const PROBE: u8 = 1;
/// The collective's number; the body is ranks.
const CAUSES: u8 = 2;
/// The first collective that cannot finish, an error's kind, and whether the sender has left for
/// good; the body is the error's text.
const BROKEN: u8 = 3;

/// Following any few of the awaited ranks leads to the fault, if there is one.
const MOST_PROBES: usize = 16;

pub struct Letter {
    key: [u64; 3],
    pub source: Rank,
    pub body: Piece,
}

struct Probe {
    source: Rank,
    number: u64,
    port: Port,
    call: String,
    /// The causes that the source was last told.
    told: Vec<Rank>,
}

#[derive(Default)]
pub(super) struct State {
    letters: VecDeque<Letter>,
    probes: Vec<Probe>,
    /// What awaited ranks have answered: who, in which collective, and its causes.
    causes: Vec<(Rank, u64, Vec<Rank>)>,
    gone: Vec<(Rank, Error)>,
    /// Whether this rank has left.
    pub departed: bool,
    farewell: Option<Error>,
}

pub(super) fn letter(key: [u64; 3]) -> Head {
    head(LETTER, key)
}

fn head(kind: u8, words: [u64; 3]) -> Head {
    Head { port: PORT, kind, words }
}

impl Context {
    pub(super) fn accept_control(&self, frame: Frame) {
        let (source, [number, second, third]) = (frame.source, frame.head.words);
        let text = || String::from_utf8_lossy(&frame.body).into_owned();
        let mut state = self.control.borrow_mut();
        match frame.head.kind {
            LETTER => {
                state.letters.push_back(Letter { key: frame.head.words, source, body: frame.body });
            }
            PROBE => {
                let port = Port(second as u16);
                state.probes.retain(|probe| probe.source != source);
                state.probes.push(Probe { source, number, port, call: text(), told: Vec::new() });
                drop(state);
                self.check_probes();
            }
            CAUSES => {
                let causes = frame.body.words().iter().map(|&rank| Rank(rank as u32)).collect();
                state
                    .causes
                    .retain(|&(rank, of, _)| rank != source && !self.collectives.is_over(of));
                state.causes.push((source, number, causes));
            }
            _ => {
                let error = Error::new(ErrorKind::from_number(second), text());
                state.gone.extend((third != 0).then(|| (source, error.clone())));
                self.collectives.break_from(number, error);
            }
        }
    }

    pub(super) fn take_letter(&self, key: [u64; 3], from: Option<Rank>) -> Option<Letter> {
        let letters = &mut self.control.borrow_mut().letters;
        let wanted =
            |letter: &Letter| letter.key == key && from.is_none_or(|from| from == letter.source);
        letters.remove(letters.iter().position(wanted)?)
    }

    /// Asks `awaited` ranks not yet `probed` what they are doing, and answers those who asked.
    pub(super) fn probe(&self, tag: Tag, awaited: &[Rank], probed: &mut Vec<Rank>) -> Result<()> {
        let probe = head(PROBE, [tag.number, tag.purpose.port.0.into(), 0]);
        for &rank in awaited.iter().take(MOST_PROBES) {
            if !probed.contains(&rank) {
                self.send(rank, &probe, Body::Bytes(tag.purpose.call.as_bytes()))?;
                probed.push(rank);
            }
        }
        self.check_probes();
        let mut causes = self.root_causes(tag, awaited);
        causes.truncate(MOST_PROBES);
        let words: Vec<u64> = causes.iter().map(|rank| rank.0.into()).collect();
        for probe in &mut self.control.borrow_mut().probes {
            if probe.number == tag.number && probe.told != causes {
                let answer = head(CAUSES, [tag.number, 0, 0]);
                self.send(probe.source, &answer, Body::Bytes(buffer::as_bytes(&words)))?;
                probe.told.clone_from(&causes);
            }
        }
        self.flush()
    }

    /// `awaited`, with each rank that is waiting itself replaced by those it waits for.
    pub(super) fn root_causes(&self, tag: Tag, awaited: &[Rank]) -> Vec<Rank> {
        let state = self.control.borrow();
        let mut causes = Vec::new();
        for rank in awaited {
            match state
                .causes
                .iter()
                .find(|(source, number, _)| (source, *number) == (rank, tag.number))
            {
                Some((.., theirs)) => causes.extend(theirs),
                None => causes.push(*rank),
            }
        }
        causes.sort_unstable();
        causes.dedup();
        causes
    }

    /// Compares the probes that have come with the collectives that this rank is in.
    fn check_probes(&self) {
        let mut state = self.control.borrow_mut();
        state.probes.retain(|probe| !self.collectives.is_over(probe.number));
        let mismatch = state.probes.iter().find_map(|probe| {
            let own = self.collectives.find(probe.number)?.purpose;
            let same_call = own.call == probe.call;
            (!same_call || own.port != probe.port).then(|| {
                let (rank, other) = (self.rank, if same_call { " of another postmaster" } else { "" });
                let error = error!(
                    Mismatch,
                    "ranks are in different collectives: rank {rank} is in {}, and rank {} is in {}{other}",
                    own.call, probe.source, probe.call
                );
                (probe.number, error)
            })
        });
        drop(state);
        if let Some((number, error)) = mismatch {
            self.break_collectives(number, error);
        }
    }

    /// Makes collective `number` and all later ones fail with `error`, on every rank.
    pub fn break_collectives(&self, number: u64, error: Error) {
        if self.collectives.check(number).is_ok() {
            self.tell_all(number, &error, false);
            self.collectives.break_from(number, error);
        }
    }

    /// Tells every rank that this one will not answer again, and `why`.
    pub(super) fn depart(&self, why: &str) {
        if !std::mem::replace(&mut self.control.borrow_mut().departed, true) {
            // If a mismatch made it leave, that is what the others need to hear.
            let number = self.collectives.first_unfinished();
            let cause = self
                .collectives
                .check(number)
                .err()
                .filter(|error| error.kind() == ErrorKind::Mismatch);
            let farewell = cause.unwrap_or_else(|| error!(State, "rank {} {why}", self.rank));
            self.tell_all(number, &farewell, true);
            self.control.borrow_mut().farewell = Some(farewell);
        }
    }

    /// What the other ranks have been told, if this one has left.
    pub fn farewell(&self) -> Option<Error> {
        self.control.borrow().farewell.clone()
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
        if self.control.borrow().gone.is_empty() {
            return Ok(());
        }
        let (awaited, state) = (awaited(), self.control.borrow());
        let gone = state.gone.iter().find(|(rank, _)| awaited.contains(rank));
        gone.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }
}
