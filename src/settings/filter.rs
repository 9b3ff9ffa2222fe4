//! What the user has said about a framework's components.

use std::collections::BTreeMap;

use crate::error::{Result, bail};

/// Which components of a framework the user admits, and the priorities that the user overrides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub names: Names,
    pub priorities: BTreeMap<String, i32>,
}

/// The components that a [`Filter`] admits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Names {
    #[default]
    All,
    Only(Vec<String>),
    Except(Vec<String>),
}

impl Names {
    /// The names that the user wrote.
    pub fn listed(&self) -> &[String] {
        match self {
            Self::All => &[],
            Self::Only(names) | Self::Except(names) => names,
        }
    }

    pub fn allows(&self, name: &str) -> bool {
        self.listed().iter().any(|listed| listed == name) == matches!(self, Self::Only(_))
    }
}

impl Filter {
    pub fn allows(&self, name: &str) -> bool {
        self.names.allows(name)
    }

    /// The priority that the user gave this component, if any.
    pub fn priority(&self, name: &str) -> Option<i32> {
        self.priorities.get(name).copied()
    }

    /// Refuses a filter that names a component which is not among `known`.
    pub fn check(&self, framework: &str, known: &[&str]) -> Result<()> {
        check_names(framework, self.names.listed(), known)?;
        let check = |name| check_names(&format!("{framework}_{name}_priority"), [name], known);
        self.priorities.keys().try_for_each(check)
    }
}

/// Refuses a name that is not among `known`. `setting` is where the user wrote it.
pub fn check_names<'a>(
    setting: &str,
    names: impl IntoIterator<Item = &'a String>,
    known: &[&str],
) -> Result<()> {
    match names.into_iter().find(|name| !known.contains(&name.as_str())) {
        None => Ok(()),
        Some(name) if known.is_empty() => {
            bail!(Setting, "{setting} names {name:?}, but no component is registered")
        }
        Some(name) => {
            bail!(Setting, "{setting} names {name:?}; the choices are {}", known.join(", "))
        }
    }
}
