//! Cuts a settings string, or the environment, into names and values.

use super::Origin;
use crate::error::{Error, Result, bail, error};

/// One `name=value`, in lower case and without quotes.
#[derive(Debug)]
pub struct Pair {
    pub name: String,
    pub value: String,
    /// The value with its capitals and blanks, as a path needs it.
    pub verbatim: String,
    pub origin: Origin,
}

impl Pair {
    /// The name under which the user will find it.
    pub fn label(&self) -> &str {
        match &self.origin {
            Origin::Variable(name) => name,
            _ => &self.name,
        }
    }

    /// The error for a value that is not `expected`.
    pub fn refuse(&self, expected: &str) -> Error {
        error!(Setting, "{} is {:?}; it takes {expected}", self.label(), self.value)
    }
}

/// With those that a word processor makes.
const QUOTES: [char; 7] = ['"', '\'', '`', '‘', '’', '“', '”'];

/// Lower case, no quotes, and single blanks.
fn plain(text: &str) -> String {
    text.replace(QUOTES, " ").to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_padding(letter: char) -> bool {
    letter.is_whitespace() || QUOTES.contains(&letter)
}

/// What stands within the quotes that `text` starts with, and what follows them.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let mut letters = text.trim_start().chars();
    let close = match letters.next().filter(|open| QUOTES.contains(open))? {
        '‘' => '’',
        '“' => '”',
        open => open,
    };
    letters.as_str().split_once(close)
}

/// The pairs of a settings string, in order.
///
/// A blank may stand between pairs or inside a value (`shm, mpi`, `64 KiB`), so the pairs are found
/// from their equals signs: the word before each is a name, and the rest belongs to the last value.
/// Within a value's own quotes, `=` and `;` mean nothing.
pub fn pairs(mut text: &str) -> Result<Vec<Pair>> {
    let is_gap = |letter: char| letter == ',' || is_padding(letter);
    let (mut pairs, mut name) = (Vec::new(), None::<&str>);
    loop {
        let literal = quoted(text).filter(|_| name.is_some());
        let skipped = literal.map_or(0, |(_, rest)| text.len() - rest.len());
        let end = text[skipped..].find(['=', ';']).map_or(text.len(), |at| skipped + at);
        let (mut value, mut next) = (&text[..end], None);
        if text[end..].starts_with('=') {
            let before = text[skipped..end].trim_end_matches(is_padding);
            let start = before.trim_end_matches(|letter| !is_gap(letter)).len();
            (value, next) = (&text[..skipped + start], Some(&before[start..]));
        }
        let bare = value.trim_start_matches(is_padding).trim_end_matches(is_gap);
        match name {
            Some(name) => pairs.push(Pair {
                name: plain(name),
                value: plain(bare),
                verbatim: literal.map_or(bare, |(within, _)| within).into(),
                origin: Origin::Text,
            }),
            None if bare.is_empty() => {}
            None => bail!(Setting, "{:?} has no value; write name=value", plain(bare)),
        }
        if next == Some("") {
            bail!(Setting, "{:?} has an = with no name; write name=value", plain(text));
        }
        let Some(rest) = text.get(end + 1..) else { return Ok(pairs) };
        (text, name) = (rest, next);
    }
}

/// The `PST_` variables, named without that prefix. An empty one counts as not set.
pub fn variables(environment: impl IntoIterator<Item = (String, String)>) -> Vec<Pair> {
    let pair = |(variable, value): (String, String)| {
        let name = variable.to_lowercase().strip_prefix("pst_")?.to_owned();
        let whole = quoted(&value).filter(|(_, rest)| rest.trim().is_empty());
        let (verbatim, value) =
            (whole.map_or(value.trim(), |(within, _)| within).into(), plain(&value));
        (!value.is_empty()).then_some(Pair {
            name,
            value,
            verbatim,
            origin: Origin::Variable(variable),
        })
    };
    let mut pairs: Vec<_> = environment.into_iter().filter_map(pair).collect();
    // Of two spellings the capitals come last and win, whatever the environment's order.
    pairs.sort_by(|one, other| other.label().cmp(one.label()));
    pairs
}

/// The component in a name of the form `<framework>_<component>_priority`.
pub fn component_in<'a>(name: &'a str, framework: &str) -> Option<&'a str> {
    name.strip_prefix(framework)?.strip_prefix('_')?.strip_suffix("_priority")
}
