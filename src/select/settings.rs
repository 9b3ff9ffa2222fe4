//! The settings of a selector that the host makes for its own components.

use crate::error::{Result, bail};
use crate::settings::syntax::{self, Pair};
use crate::settings::{Filter, Names, SELECTOR_PREFIX, value};
use crate::sys::process;

/// `<framework>`, `<framework>_<component>_priority` and `verbose`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SelectorSettings {
    pub filter: Filter,
    pub verbose: u32,
}

impl SelectorSettings {
    /// The settings in `text`, overridden by this process's environment.
    pub fn read(framework: &str, text: &str) -> Result<Self> {
        Self::parse(framework, text, process::environment()?)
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
            if let Some(name) = pair.name.strip_prefix(SELECTOR_PREFIX).or(shared) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(list: &[(&str, &str)]) -> Vec<(String, String)> {
        list.iter().map(|&(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn a_hosts_selector_reads_only_its_own_framework() {
        let environment = variables(&[
            ("PST_SELECT_MAPPER_ROUND_ROBIN_PRIORITY", "7"),
            ("PST_SELECT_SOLVER", "^"),
            ("PST_MAPPER", "x"),
            ("PST_VERBOSE", "5"),
        ]);
        let settings = SelectorSettings::parse("mapper", "Mapper = ^ a, ^b", environment).unwrap();
        assert_eq!(settings.filter.names, Names::Except(vec!["a".into(), "b".into()]));
        assert_eq!((settings.filter.priority("round_robin"), settings.verbose), (Some(7), 5));
        let error = SelectorSettings::parse("mapper", "solver=a", []).unwrap_err();
        assert!(error.to_string().contains("the choices are mapper,"), "{error}");
    }

    #[test]
    fn a_variable_spells_a_dash_or_a_dot_as_an_underscore() {
        let environment = variables(&[
            ("PST_SELECT_MY_MAPPER_ROUND_ROBIN_PRIORITY", "7"),
            ("PST_SELECT_MY_MAPPER", "^v1_2"),
        ]);
        let text = "my-mapper_round-robin_priority=1 my-mapper_v1.2_priority=2";
        let settings = SelectorSettings::parse("my-mapper", text, environment).unwrap();
        let filter = settings.filter_for(&["round-robin", "v1.2"]);
        assert_eq!(filter.names, Names::Except(vec!["v1.2".into()]));
        assert_eq!(filter.priorities, [("round-robin".into(), 7), ("v1.2".into(), 2)].into());
    }

    #[test]
    fn all_means_every_component_unless_one_has_that_name() {
        let settings = SelectorSettings::parse("mapper", "mapper=all", []).unwrap();
        assert_eq!(settings.filter_for(&["graph"]).names, Names::All);
        assert_eq!(settings.filter_for(&["graph", "all"]).names, Names::Only(vec!["all".into()]));
    }
}
