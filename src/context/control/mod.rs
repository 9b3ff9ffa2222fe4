//! The context's own frames: the letters of collectives, and what ranks tell one another when
//! something is wrong.

mod letters;
mod notices;
mod probes;

pub use letters::Letter;
pub(super) use letters::letter;

use std::cell::RefCell;

use super::Context;
use crate::error::Result;
use crate::transport::{Head, Port, View};

pub const PORT: Port = Port(0);

/// The words are the letter's key.
pub(super) const LETTER: u8 = 0;
/// The collective's number and port; the body is its call.
const PROBE: u8 = 1;
/// The collective's number; the body is ranks.
const CAUSES: u8 = 2;
/// The first collective that cannot finish, an error's kind, and whether the sender has left for
/// good; the body is the error's text.
const BROKEN: u8 = 3;

#[derive(Default)]
pub(super) struct Control {
    letters: RefCell<std::collections::VecDeque<Letter>>,
    probes: RefCell<probes::Probes>,
    departures: RefCell<notices::Departures>,
}

#[inline(always)]
fn head(kind: u8, words: [u64; 3]) -> Head {
    Head { port: PORT, kind, words }
}

fn text(frame: &View<'_>) -> String {
    String::from_utf8_lossy(frame.body).into_owned()
}

impl Context {
    /// After an error the same frame must come again.
    #[inline(always)]
    pub(super) fn accept_control(&self, frame: &View<'_>) -> Result<()> {
        match frame.head.kind {
            LETTER => self.accept_letter(frame),
            PROBE => self.accept_probe(frame),
            CAUSES => self.accept_causes(frame),
            _ => self.accept_notice(frame),
        }
    }
}
