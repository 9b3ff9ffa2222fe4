//! Letters: the messages of a collective, which wait here until it asks for them.

use super::{LETTER, head};
use crate::buffer::Piece;
use crate::context::Context;
use crate::error::Result;
use crate::ids::Rank;
use crate::transport::{Head, View};

pub struct Letter {
    key: [u64; 3],
    pub source: Rank,
    pub body: Piece,
}

#[inline(always)]
pub fn letter(key: [u64; 3]) -> Head {
    head(LETTER, key)
}

impl Context {
    #[inline(always)]
    pub(super) fn accept_letter(&self, frame: &View<'_>) -> Result<()> {
        let letters = &mut self.control.letters.borrow_mut();
        letters.try_reserve(1)?;
        letters.push_back(Letter {
            key: frame.head.words,
            source: frame.source,
            body: frame.keep(),
        });
        Ok(())
    }

    #[inline(always)]
    pub(in crate::context) fn take_letter(
        &self,
        key: [u64; 3],
        from: Option<Rank>,
    ) -> Option<Letter> {
        let letters = &mut self.control.letters.borrow_mut();
        let wanted =
            |letter: &Letter| letter.key == key && from.is_none_or(|from| from == letter.source);
        match letters.iter().position(wanted)? {
            0 => letters.pop_front(),
            place => letters.remove(place),
        }
    }
}
