//! The settings of a selector that the host makes for its own components.

use super::syntax::{self, Pair};
use super::value;
use crate::error::{Result, bail};
use crate::select::{Filter, Names};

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

    /// A name as a variable spells it. Names that are the same in this form mean the same.
    pub fn folded(name: &str) -> String {
        name.replace(['-', '.'], "_")
    }

    /// The filter, in the spelling of the `known` components.
    pub fn filter_for(&self, known: &[&str]) -> Filter {
        let spell = |name: &String| {
            let folded = Self::folded(name);
            known
                .iter()
                .find(|known| Self::folded(known) == folded)
                .map_or(&**name, |it| it)
                .to_owned()
        };
        let means_all = |name: &str| matches!(name, "all" | "default") && !known.contains(&name);
        let names = match &self.filter.names {
            Names::All => Names::All,
            Names::Only(names) if matches!(&names[..], [name] if means_all(name)) => Names::All,
            Names::Only(names) => Names::Only(names.iter().map(spell).collect()),
            Names::Except(names) => Names::Except(names.iter().map(spell).collect()),
        };
        let priorities = self.filter.priorities.iter().map(|(name, &value)| (spell(name), value));
        Filter { names, priorities: priorities.collect() }
    }

    /// Returns whether `name` is one of this framework's settings.
    fn apply(&mut self, framework: &str, name: &str, pair: &Pair) -> Result<bool> {
        let (framework, name) = (&*Self::folded(framework), &*Self::folded(name));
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
