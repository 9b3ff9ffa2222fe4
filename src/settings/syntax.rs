//! Cuts a settings string, or the environment, into names and values.

use super::Origin;
use crate::error::{Error, Result, bail, error};

/// One `name=value`, in lower case and without quotes.
#[derive(Debug)]
pub struct Pair {
    pub name: String,
    pub value: String,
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

/// Lower case, no quotes (nor those that a word processor makes), and single blanks.
fn plain(text: &str) -> String {
    let unquoted = text.replace(['"', '\'', '`', '‘', '’', '“', '”'], " ").to_lowercase();
    unquoted.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The pairs of a settings string, in order.
///
/// A blank may stand between pairs or inside a value (`shm, mpi`, `64 KiB`), so the pairs are found
/// from their equals signs: the word before each is a name, and the rest belongs to the last value.
pub fn pairs(text: &str) -> Result<Vec<Pair>> {
    const BETWEEN: [char; 2] = [' ', ','];
    let mut pairs = Vec::new();
    for clause in text.split(';').map(plain) {
        let mut name = None;
        let mut pieces = clause.split('=').peekable();
        while let Some(piece) = pieces.next() {
            let piece = piece.trim();
            let (value, next) = match pieces.peek() {
                Some(_) => piece.rsplit_once(BETWEEN).unwrap_or(("", piece)),
                None => (piece, ""),
            };
            let value = value.trim_end_matches(BETWEEN);
            match name.replace(next) {
                Some("") => bail!(Setting, "{clause:?} has an = with no name; write name=value"),
                Some(name) => pairs.push(Pair {
                    name: name.into(),
                    value: value.into(),
                    origin: Origin::Text,
                }),
                None if value.is_empty() => {}
                None => bail!(Setting, "{value:?} has no value; write name=value"),
            }
        }
    }
    Ok(pairs)
}

/// The `PST_` variables, named without that prefix. An empty one counts as not set.
pub fn variables(environment: impl IntoIterator<Item = (String, String)>) -> Vec<Pair> {
    let pair = |(variable, value): (String, String)| {
        let name = variable.to_lowercase().strip_prefix("pst_")?.to_owned();
        let value = plain(&value);
        (!value.is_empty()).then_some(Pair { name, value, origin: Origin::Variable(variable) })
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
