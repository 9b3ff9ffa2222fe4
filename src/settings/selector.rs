//! The settings of a selector that the host makes for its own components.

use super::syntax::{self, Pair};
use super::value;
use crate::error::{Result, bail};
use crate::select::Filter;

/// After `PST_`, this keeps a host's frameworks apart from the settings of a context.
pub(super) const PREFIX: &str = "select_";

/// `<framework>`, `<framework>_<component>_priority` and `verbose`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SelectorSettings {
    pub filter: Filter,
    pub verbose: u32,
}

impl SelectorSettings {
    /// The settings in `text`, overridden by this process's environment.
    pub fn read(framework: &str, text: &str) -> Result<Self> {
        Self::parse(framework, text, syntax::environment())
    }

    /// The settings in `text`, overridden by `PST_VERBOSE` and the `PST_SELECT_` variables.
    pub fn parse(
        framework: &str,
        text: &str,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self> {
        let mut settings = Self::default();
        for pair in syntax::pairs(text)? {
            if !settings.apply(framework, &pair.name, &pair)? {
                bail!(
                    Setting,
                    "{:?} is not a setting of this selector; the choices are {framework}, \
                     {framework}_<component>_priority, verbose",
                    pair.name
                );
            }
        }
        for pair in syntax::variables(environment) {
            let shared = (pair.name == "verbose").then_some("verbose");
            if let Some(name) = pair.name.strip_prefix(PREFIX).or(shared) {
                // One that this selector does not know may be for another.
                settings.apply(framework, name, &pair)?;
            }
        }
        Ok(settings)
    }

    /// Returns whether `name` is one of this framework's settings.
    fn apply(&mut self, framework: &str, name: &str, pair: &Pair) -> Result<bool> {
        if name == "verbose" {
            self.verbose = value::whole(pair, 0)? as u32;
        } else if name == framework {
            self.filter.names = value::names(pair)?;
        } else if let Some(component) = syntax::component_in(name, framework) {
            match value::priority(pair)? {
                Some(priority) => self.filter.priorities.insert(component.into(), priority),
                None => self.filter.priorities.remove(component),
            };
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}
