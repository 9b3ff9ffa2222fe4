//! Chooses among components by priority.
//!
//! Nothing here does I/O or communicates: ranks that give the same answers reach the same choice.

pub mod host;
pub mod settings;

use std::cmp::Reverse;
use std::fmt::Write;

use crate::error::{Result, error};
use crate::settings::Filter;

/// What a component says when it is asked.
pub enum Answer<T> {
    Offer { priority: i32, module: T, reason: String },
    Decline(String),
}

/// A candidate. One without a query is skipped.
pub struct Component<'a, T> {
    pub name: String,
    pub query: Option<Box<dyn FnOnce() -> Answer<T> + 'a>>,
}

impl<'a, T> Component<'a, T> {
    pub fn new(name: &str, query: impl FnOnce() -> Answer<T> + 'a) -> Self {
        Self { name: name.to_owned(), query: Some(Box::new(query)) }
    }
}

/// A component that offered a module.
#[derive(Clone, Debug)]
pub struct Choice<T> {
    pub name: String,
    pub priority: i32,
    pub module: T,
}

/// The outcome of asking every component of a framework.
#[derive(Clone, Debug)]
pub struct Selection<T> {
    framework: String,
    ranked: Vec<Choice<T>>,
    /// What happened to each component, in the order in which it happened.
    events: Vec<String>,
}

impl<T> Selection<T> {
    /// Asks each component that `filter` admits, once. If the filter names a component that does
    /// not exist, that is an error and nobody is asked. The result may be empty.
    pub fn new<'a>(
        framework: &str,
        filter: &Filter,
        components: impl IntoIterator<Item = Component<'a, T>>,
    ) -> Result<Self> {
        let components: Vec<_> = components.into_iter().collect();
        let known: Vec<_> = components.iter().map(|component| component.name.as_str()).collect();
        filter.check(framework, &known)?;

        let mut selection =
            Self { framework: framework.to_owned(), ranked: Vec::new(), events: Vec::new() };
        for component in components {
            let event = selection.ask(filter, component);
            selection.events.push(event);
        }
        // The sort is stable, which leaves ties in order of registration.
        selection.ranked.sort_by_key(|choice| Reverse(choice.priority));
        Ok(selection)
    }

    fn ask(&mut self, filter: &Filter, Component { name, query }: Component<'_, T>) -> String {
        let framework = &self.framework;
        if !filter.allows(&name) {
            return format!("skipped {name}: the {framework} setting leaves it out");
        }
        match query.map(|query| query()) {
            None => format!("skipped {name}: it has no query"),
            Some(Answer::Decline(why)) => {
                format!("asked {name}: skipped, it declines{}", aside(&why))
            }
            Some(Answer::Offer { priority, module, reason }) => {
                let mut event =
                    format!("asked {name}: it offers priority {priority}{}", aside(&reason));
                let chosen = filter.priority(&name);
                if let Some(chosen) = chosen {
                    let _ = write!(event, "; {framework}_{name}_priority makes it {chosen}");
                }
                let priority = chosen.unwrap_or(priority);
                self.ranked.push(Choice { name, priority, module });
                event
            }
        }
    }

    /// The components that offered a module, by falling priority.
    pub fn ranked(&self) -> &[Choice<T>] {
        &self.ranked
    }

    /// The first of [`Self::ranked`], or an error that says what became of each component.
    pub fn best(&self) -> Result<&Choice<T>> {
        self.ranked.first().ok_or_else(|| {
            let why =
                if self.events.is_empty() { "there is none" } else { &self.events.join("; ") };
            error!(Setting, "no {} component can be used: {why}", self.framework)
        })
    }

    /// Drops a component that failed to start, so that the next one takes its place.
    pub fn could_not_start(&mut self, name: &str, why: impl std::fmt::Display) {
        if let Some(place) = self.ranked.iter().position(|choice| choice.name == name) {
            self.ranked.remove(place);
            self.events.push(format!("dropped {name}: it cannot start{}", aside(&why.to_string())));
        }
    }

    /// Who was asked, who was skipped and why, and the final priorities: whole lines, as
    /// `verbose=5` prints them.
    pub fn account(&self) -> String {
        let ranking: Vec<_> =
            self.ranked.iter().map(|each| format!("{} {}", each.name, each.priority)).collect();
        let ranking = if ranking.is_empty() { "none" } else { &ranking.join(", ") };
        let mut lines = String::new();
        for line in self.events.iter().chain([&format!("final priorities: {ranking}")]) {
            let _ = writeln!(lines, "postillion: {}: {line}", self.framework);
        }
        lines
    }
}

fn aside(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" ({text})") }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::settings::Names;

    /// Selects among a (10), mute, b (30), shy, c (10), and also returns who was asked.
    fn select(filter: &Filter) -> (Result<Selection<usize>>, String) {
        let asked = RefCell::new(Vec::new());
        let offers = [("a", 10), ("mute", 0), ("b", 30), ("shy", -1), ("c", 10)];
        let components = offers.into_iter().enumerate().map(|(module, (name, priority))| {
            let asked = &asked;
            let mut component = Component::new(name, move || {
                asked.borrow_mut().push(name);
                match priority {
                    ..0 => Answer::Decline("too shy".into()),
                    _ => Answer::Offer { priority, module, reason: String::new() },
                }
            });
            component.query.take_if(|_| name == "mute");
            component
        });
        (Selection::new("mapper", filter, components), asked.take().join(" "))
    }

    fn modules(selection: &Selection<usize>) -> Vec<usize> {
        selection.ranked().iter().map(|choice| choice.module).collect()
    }

    #[test]
    fn each_is_asked_once_and_ties_keep_the_order_of_registration() {
        let (selection, asked) = select(&Filter::default());
        assert_eq!(asked, "a b shy c");
        assert_eq!(modules(&selection.unwrap()), [2, 0, 4]);
    }

    #[test]
    fn a_component_left_out_is_not_asked() {
        let b = vec!["b".to_owned()];
        assert_eq!(select(&Filter { names: Names::Only(b.clone()), ..Filter::default() }).1, "b");
        assert_eq!(select(&Filter { names: Names::Except(b), ..Filter::default() }).1, "a shy c");
    }

    #[test]
    fn an_unknown_name_lists_the_choices_and_asks_nobody() {
        let by_list = Filter { names: Names::Except(vec!["d".into()]), ..Filter::default() };
        let by_priority = Filter { priorities: [("d".into(), 1)].into(), ..Filter::default() };
        for filter in [by_list, by_priority] {
            let (selection, asked) = select(&filter);
            let text = selection.unwrap_err().to_string();
            assert!(text.ends_with("names \"d\"; the choices are a, mute, b, shy, c"), "{text}");
            assert_eq!(asked, "");
        }
    }

    #[test]
    fn the_account_tells_of_overrides_and_of_falling_to_the_next() {
        let filter = Filter {
            names: Names::Except(vec!["a".into()]),
            priorities: [("c".into(), 99), ("shy".into(), 100)].into(),
        };
        let mut selection = select(&filter).0.unwrap();
        assert_eq!(modules(&selection), [4, 2]);
        selection.could_not_start("c", "no room");
        assert_eq!(selection.best().unwrap().name, "b");
        assert_eq!(
            selection.account().replace("postillion: mapper: ", ""),
            "skipped a: the mapper setting leaves it out\n\
             skipped mute: it has no query\n\
             asked b: it offers priority 30\n\
             asked shy: skipped, it declines (too shy)\n\
             asked c: it offers priority 10; mapper_c_priority makes it 99\n\
             dropped c: it cannot start (no room)\n\
             final priorities: b 30\n"
        );
        selection.could_not_start("b", "no time");
        assert!(selection.best().unwrap_err().to_string().contains("no time"));
    }
}
