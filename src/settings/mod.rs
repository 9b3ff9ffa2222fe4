//! Settings, from the host's text and from `PST_` environment variables.

mod filter;
pub mod syntax;
mod table;
#[cfg(test)]
mod tests;
pub mod value;

use std::fmt;
use std::sync::Once;
use std::time::Duration;

pub use filter::{Filter, Names};
pub use table::{Definition, EXCHANGES, TABLE, TRANSPORTS};

use crate::error::{Error, Result, error};
use crate::sys::{process, stderr};
use syntax::Pair;

/// After `PST_`, this keeps a host's frameworks apart from the settings of a context.
pub const SELECTOR_PREFIX: &str = "select_";

/// Every setting of a context. [`TABLE`] says what each means.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub transport: Filter,
    pub exchange: Filter,
    pub verbose: u32,
    pub buffer_size: usize,
    pub max_buffer: Option<usize>,
    pub shm_size: usize,
    pub stall_report: Option<Duration>,
    pub timeout: Option<Duration>,
    pub ranks_per_node: Option<usize>,
    pub io_rank: usize,
    pub progress_thread: bool,
    pub join: bool,
    pub report: bool,
    pub trace: Option<String>,
    /// One for each row of [`TABLE`].
    origins: Vec<Origin>,
    /// `PST_` variables that resemble no setting.
    strangers: Vec<String>,
}

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    Text,
    Variable(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => formatter.write_str("default"),
            Self::Text => formatter.write_str("settings string"),
            Self::Variable(name) => write!(formatter, "environment ({name})"),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            transport: Filter::default(),
            exchange: Filter::default(),
            verbose: 0,
            buffer_size: 4 << 10,
            max_buffer: None,
            shm_size: 256 << 20,
            stall_report: Some(Duration::from_secs(60)),
            timeout: None,
            ranks_per_node: None,
            io_rank: 0,
            progress_thread: false,
            join: false,
            report: false,
            trace: None,
            origins: vec![Origin::Default; TABLE.len()],
            strangers: Vec::new(),
        }
    }
}

impl Settings {
    /// The settings in `text`, overridden by this process's environment.
    pub fn read(text: Option<&str>) -> Result<Self> {
        Self::parse(text, process::environment()?)
    }

    /// The settings in `text`, overridden by the `PST_` variables among `environment`.
    pub fn parse(
        text: Option<&str>,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self> {
        let mut settings = Self::default();
        for pair in syntax::pairs(text.unwrap_or_default())? {
            settings.apply(pair)?;
        }
        for pair in syntax::variables(environment) {
            if pair.name.starts_with(SELECTOR_PREFIX) {
                continue;
            }
            // Another program may use the prefix too, and must not be able to stop a job.
            if is_ours(&pair.name) {
                settings.apply(pair)?;
            } else {
                settings.strangers.push(pair.label().to_owned());
            }
        }
        Ok(settings)
    }

    fn apply(&mut self, pair: Pair) -> Result<()> {
        let row = TABLE.iter().position(|row| row.name == pair.name);
        let row = row.ok_or_else(|| unknown(&pair))?;
        (TABLE[row].set)(self, &pair)?;
        self.origins[row] = pair.origin;
        Ok(())
    }

    /// Every setting, with its value as one would type it and where that came from.
    pub fn list(&self) -> impl Iterator<Item = (&'static Definition, String, &Origin)> {
        TABLE.iter().zip(&self.origins).map(|(row, origin)| (row, (row.show)(self), origin))
    }

    /// Whether the user set `name`, if only to its default.
    pub fn is_given(&self, name: &str) -> bool {
        let mut rows = TABLE.iter().zip(&self.origins);
        rows.any(|(row, origin)| row.name == name && *origin != Origin::Default)
    }

    /// The settings that must agree across ranks, always the same names in the same order.
    /// Values that mean the same are spelled the same.
    pub fn agreed(&self) -> Vec<(&'static str, String)> {
        self.list()
            .filter(|(row, ..)| row.agreed)
            .map(|(row, value, _)| (row.name, value))
            .collect()
    }

    /// What to tell the user about `PST_` variables that were ignored.
    pub fn warning(&self) -> Option<String> {
        (!self.strangers.is_empty()).then(|| {
            format!(
                "postillion: warning: ignoring {}, as there is no such setting; the choices are {}",
                self.strangers.join(", "),
                choices()
            )
        })
    }

    /// Prints [`Self::warning`] on stderr, at most once in a process.
    pub fn warn(&self) {
        static WARNED: Once = Once::new();
        if let Some(warning) = self.warning() {
            WARNED.call_once(|| stderr::note(&format!("{warning}\n")));
        }
    }
}

/// Whether a variable of this name is a setting, or is plainly meant to be one.
fn is_ours(name: &str) -> bool {
    nearest(name).is_some() || priority_of(name).is_some()
}

/// The setting that `name` is, or is a slip of the fingers away from.
fn nearest(name: &str) -> Option<&'static str> {
    let distances = TABLE.iter().map(|row| (strsim::osa_distance(name, row.name), row.name));
    let (distance, nearest) = distances.min()?;
    (distance <= if nearest.len() < 8 { 1 } else { 2 }).then_some(nearest)
}

/// For a name shaped like a priority, the component that it names and those that exist.
fn priority_of(name: &str) -> Option<(&str, &'static [&'static str])> {
    [("transport", TRANSPORTS), ("exchange", EXCHANGES)]
        .into_iter()
        .find_map(|(framework, known)| Some((syntax::component_in(name, framework)?, known)))
}

fn choices() -> String {
    let plain = TABLE.iter().map(|row| row.name).filter(|name| priority_of(name).is_none());
    plain.chain(["<setting>_<component>_priority"]).collect::<Vec<_>>().join(", ")
}

fn unknown(pair: &Pair) -> Error {
    let label = pair.label();
    if let Some((component, known)) = priority_of(&pair.name) {
        return error!(
            Setting,
            "{label} names {component:?}; the choices are {}",
            known.join(", ")
        );
    }
    let hint = nearest(&pair.name).map(|name| format!(" (did you mean {name}?)"));
    let hint = hint.unwrap_or_default();
    error!(Setting, "{label:?} is not a setting{hint}; the choices are {}", choices())
}
