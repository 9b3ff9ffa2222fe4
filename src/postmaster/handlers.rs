//! The host's handlers, and the tables that find them.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::{Kind, Message, Reply};
use crate::error::{Error, Result, error, format_what_fits};
use crate::ids::{HandlerId, Rank};
use crate::memory;

/// How the postmaster calls its host. It is a type parameter, so that a message costs one indirect
/// call and no more.
pub trait Host: 'static {
    type Handler: Copy + 'static;
    type Getter: Copy + 'static;

    /// Runs a handler. 0 is success.
    fn handle(handler: Self::Handler, message: &Message) -> i32;

    /// Does what `delivery::run_alike` does, if the host has a quicker way, and is as unsafe.
    unsafe fn handle_alike(
        _handler: Self::Handler,
        _message: &mut Message,
        _stride: usize,
        _last: &Cell<usize>,
    ) -> Option<i32> {
        None
    }

    fn get(getter: Self::Getter, message: &Message, reply: &mut Reply) -> i32;

    /// What the handler that has just returned `code` had to say.
    fn explain(_code: i32) -> Option<String> {
        None
    }
}

/// Ids below this are found by index.
const DENSE: usize = 512;

pub struct Table<T> {
    /// Each id's own handler, or else the default.
    dense: [Cell<Option<T>>; DENSE],
    registered: RefCell<FxHashMap<HandlerId, T>>,
    default: Cell<Option<T>>,
}

impl<T: Copy> Default for Table<T> {
    fn default() -> Self {
        let dense = [const { Cell::new(None) }; DENSE];
        Self { dense, registered: RefCell::default(), default: Cell::new(None) }
    }
}

impl<T: Copy> Table<T> {
    #[inline(always)]
    pub fn get(&self, id: HandlerId) -> Option<T> {
        match self.dense.get(id.0 as usize) {
            Some(entry) => entry.get(),
            None => self.look_up(id),
        }
    }

    /// Where `id`'s handler is, now and after any change, if it is found by index.
    #[inline(always)]
    pub fn entry(&self, id: HandlerId) -> Option<&Cell<Option<T>>> {
        self.dense.get(id.0 as usize)
    }

    #[inline(never)]
    fn look_up(&self, id: HandlerId) -> Option<T> {
        self.registered.borrow().get(&id).copied().or(self.default.get())
    }

    pub fn set(&self, id: HandlerId, handler: Option<T>) -> Result<()> {
        let mut registered = self.registered.borrow_mut();
        if handler.is_some() && !registered.contains_key(&id) {
            memory::check()?;
            registered.try_reserve(1)?;
        }
        match handler {
            // Unlike `insert`, an entry makes no room for a key that is there already.
            Some(handler) => drop(registered.entry(id).insert_entry(handler)),
            None => drop(registered.remove(&id)),
        }
        drop(registered);
        if let Some(entry) = self.dense.get(id.0 as usize) {
            entry.set(self.look_up(id));
        }
        Ok(())
    }

    pub fn set_default(&self, handler: Option<T>) {
        self.default.set(handler);
        for (id, entry) in (0..).zip(self.dense.iter()) {
            entry.set(self.look_up(HandlerId(id)));
        }
    }
}

/// Says what went wrong with `message` on rank `own`. `code` is `None` if no handler is registered.
#[cold]
pub fn describe_failure<H: Host>(own: Rank, message: &Message, code: Option<i32>) -> String {
    let Message { handler, target, source, step, kind, .. } = message;
    let (role, what) = match *kind {
        kind if kind == Kind::Send as u32 => ("handler", "message"),
        kind if kind == Kind::Set as u32 => ("handler", "set"),
        _ => ("getter", "get"),
    };
    let case =
        format!("on rank {own}, for a {what} from rank {source} (target {target}, step {step})");
    match code.map(|code| (code, H::explain(code))) {
        None => format!("{role} {handler} is not registered {case}"),
        Some((_, Some(text))) => {
            format_what_fits(format_args!("{role} {handler} failed {case}: {text}"))
        }
        Some((code, None)) => format!("{role} {handler} returned {code} {case}"),
    }
}

/// The first of some failures, and their number.
#[derive(Default)]
pub struct Failures {
    first: String,
    count: u64,
}

impl Failures {
    #[cold]
    pub fn add(&mut self, describe: impl FnOnce() -> String) {
        if self.count == 0 {
            self.first = describe();
        }
        self.count += 1;
    }

    pub fn absorb(&mut self, other: Self) {
        if self.count == 0 {
            self.first = other.first;
        }
        self.count += other.count;
    }

    #[inline(always)]
    pub fn check(self) -> Result<()> {
        if self.count > 0 {
            return Err(self.into_error());
        }
        // It owns no memory, and dropping it would be a call.
        std::mem::forget(self);
        Ok(())
    }

    #[cold]
    pub fn into_error(self) -> Error {
        let first = self.first;
        match self.count {
            0 | 1 => error!(Handler, "{first}"),
            count => error!(Handler, "{first}; {} more failed too", count - 1),
        }
    }
}
