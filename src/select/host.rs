//! Selection among a host's own components, alone or with all ranks in agreement.

use super::settings::SelectorSettings;
use super::{Answer, Component, Selection};
use crate::error::{Error, Result, bail};
use crate::ids::Rank;
use crate::memory;
use crate::settings::Filter;

/// The ranks that select together.
pub trait Voters {
    fn own(&self) -> Rank;

    /// Whether this rank prints for all.
    fn speaks(&self) -> bool;

    /// Fails on every rank unless all have the same terms. Collective.
    fn agree(&self, terms: Result<String>) -> Result<()>;

    /// The least of all ranks' numbers, place by place. Collective.
    fn least(&self, numbers: Vec<i64>) -> Result<Vec<i64>>;
}

pub type Query<T> = Box<dyn Fn() -> Answer<T>>;

/// A host's components of one framework, in order of registration.
pub struct HostSelection<T> {
    framework: String,
    settings: SelectorSettings,
    components: Vec<(String, Option<Query<T>>)>,
}

impl<T> HostSelection<T> {
    pub fn new(framework: &str, settings: &str) -> Result<Self> {
        let framework = checked_name(framework, "verbose")?;
        let settings = SelectorSettings::read(&framework, settings)?;
        Ok(Self { framework, settings, components: Vec::new() })
    }

    pub fn register(&mut self, name: &str, query: Option<Query<T>>) -> Result<()> {
        let name = checked_name(name, "auto")?;
        let folded = SelectorSettings::folded;
        if let Some((known, _)) = self.components.iter().find(|(it, _)| folded(it) == folded(&name))
        {
            bail!(Argument, "a {} named {known:?} is already registered", self.framework);
        }
        memory::push(&mut self.components, (name, query))
    }

    /// Asks the components. With voters it is collective, and gives all ranks the same ranking.
    pub fn select(&self, voters: Option<&impl Voters>) -> Result<Selection<T>> {
        let room =
            self.components.iter().map(|(name, _)| 1024 + 32 * (name.len() + self.framework.len()));
        memory::check_room(room.sum()).map_err(|error| Self::refuse(voters, error))?;
        let names: Vec<_> = self.components.iter().map(|(name, _)| name.as_str()).collect();
        let filter = &self.settings.filter_for(&names);
        let terms = filter.check(&self.framework, &names).map(|()| self.terms(filter));
        match voters {
            Some(voters) => voters.agree(terms)?,
            None => drop(terms?),
        }

        // Outside any collective, so that a query may make collective calls of its own.
        let ask = |(name, query): &(String, Option<Query<T>>)| {
            query.as_ref().filter(|_| filter.allows(name)).map(|query| query())
        };
        let mut answers: Vec<_> = self.components.iter().map(ask).collect();
        if let Some(voters) = voters {
            merge(voters, &mut answers)?;
        }

        let components = names.iter().zip(answers).map(|(&name, answer)| match answer {
            Some(answer) => Component::new(name, || answer),
            None => Component { name: name.into(), query: None },
        });
        let selection = Selection::new(&self.framework, filter, components)?;
        if self.settings.verbose >= 5 && voters.is_none_or(Voters::speaks) {
            crate::sys::stderr::note(&selection.account());
        }
        Ok(selection)
    }

    /// Takes the part of a rank that has no selector, so that the others fail too and do not hang.
    pub fn refuse(voters: Option<&impl Voters>, error: Error) -> Error {
        voters.and_then(|voters| voters.agree(Err(error.clone())).err()).unwrap_or(error)
    }

    /// What must be the same on all ranks, such as `mapper: a, ^b, c=5`.
    fn terms(&self, filter: &Filter) -> String {
        let term = |(name, _): &(String, _)| match filter.priority(name) {
            _ if !filter.allows(name) => format!("^{name}"),
            Some(priority) => format!("{name}={priority}"),
            None => name.clone(),
        };
        let terms: Vec<_> = self.components.iter().map(term).collect();
        format!("\"{}: {}\"", self.framework, terms.join(", "))
    }
}

/// Leaves an offer only where every rank has one, at the lowest priority of any.
fn merge<T>(voters: &impl Voters, answers: &mut [Option<Answer<T>>]) -> Result<()> {
    // A rank that has no offer gives its number, far below any priority.
    let word = |answer: &Option<Answer<T>>| match answer {
        Some(Answer::Offer { priority, .. }) => i64::from(*priority),
        _ => i64::MIN + i64::from(voters.own().0),
    };
    let least = voters.least(answers.iter().map(word).collect())?;
    for (answer, least) in answers.iter_mut().zip(least) {
        if let Some(Answer::Offer { priority, .. }) = answer {
            match i32::try_from(least) {
                Ok(lowest) => *priority = lowest,
                Err(_) => *answer = Some(Answer::Decline(format!("on rank {}", least as u32))),
            }
        }
    }
    Ok(())
}

/// The name in lower case, if a settings string can spell it.
fn checked_name(name: &str, reserved: &str) -> Result<String> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
    if name.is_empty() || !name.chars().all(is_allowed) {
        bail!(Argument, "{name:?} cannot be a name; use letters, digits, _, - and .");
    }
    let name = name.to_ascii_lowercase();
    if name == reserved {
        bail!(Argument, "{name:?} means something else in a settings string; choose another name");
    }
    Ok(name)
}
