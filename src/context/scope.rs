//! What kind of handler is running, and so which calls are allowed.

use std::cell::Cell;

use super::Context;
use crate::error::{Result, bail};
use crate::sys::stack;

/// The deepest that handlers may nest by waiting.
pub const MAX_DEPTH: u32 = 512;
/// Stack that a nested wait leaves for MPI and the library, beyond what its handlers need.
const STACK_MARGIN: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// No handler is running.
    #[default]
    Host,
    Set,
    /// A set's handler that started while a collective call was in progress.
    SetInCollective,
    Message,
    Getter,
}

#[derive(Default)]
pub(super) struct Nesting {
    scope: Cell<Scope>,
    depth: Cell<u32>,
    /// The stack that was left at the handler's wait below, or 0.
    stack_left: Cell<usize>,
}

impl Context {
    #[inline(always)]
    pub fn scope(&self) -> Scope {
        self.nesting.scope.get()
    }

    /// The scope for a set's handler that starts now.
    #[inline(always)]
    pub fn scope_for_set(&self) -> Scope {
        if self.collectives.any_in_progress() { Scope::SetInCollective } else { Scope::Set }
    }

    /// Runs handlers in `scope`.
    #[inline(always)]
    pub fn run_as<T>(&self, scope: Scope, handlers: impl FnOnce() -> T) -> T {
        let outer = self.nesting.scope.replace(scope);
        self.nesting.depth.update(|depth| depth + 1);
        let result = handlers();
        self.nesting.depth.update(|depth| depth - 1);
        self.nesting.scope.set(outer);
        result
    }

    #[inline(always)]
    pub fn check_outside_handlers(&self) -> Result<()> {
        if self.scope() != Scope::Host {
            bail!(State, "a handler or getter may not make this call; make it after they return");
        }
        Ok(())
    }

    #[inline(always)]
    pub fn check_may_meet(&self) -> Result<()> {
        match self.scope() {
            Scope::Host | Scope::Set => Ok(()),
            Scope::SetInCollective => {
                bail!(
                    State,
                    "a set's handler may not call a collective while another is in progress"
                )
            }
            Scope::Message | Scope::Getter => {
                bail!(State, "a message's handler or a getter may not call a collective")
            }
        }
    }

    /// Runs `get`, which waits for replies, if a wait is allowed here and the stack can take it.
    #[inline(always)]
    pub fn nest<T>(&self, get: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.nesting.stack_left.get();
        if self.scope() != Scope::Host {
            self.check_nesting()?;
        }
        let result = get();
        self.nesting.stack_left.set(outer);
        result
    }

    #[inline(never)]
    fn check_nesting(&self) -> Result<()> {
        let depth = self.nesting.depth.get();
        if self.scope() == Scope::Getter {
            bail!(State, "a getter may not wait; it may send, set, and begin a get");
        }
        if depth >= MAX_DEPTH {
            bail!(Limit, "{depth} handlers are waiting inside one another, which is the limit");
        }
        let Some(left) = stack::left() else { return Ok(()) };
        let last_level = self.nesting.stack_left.get().saturating_sub(left);
        if left < STACK_MARGIN + 2 * last_level {
            bail!(
                Limit,
                "{depth} handlers are waiting inside one another, and only {left} bytes of stack are left"
            );
        }
        self.nesting.stack_left.set(left);
        Ok(())
    }
}
