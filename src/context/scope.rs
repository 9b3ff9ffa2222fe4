//! What kind of handler is running, and so which calls are allowed.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::time::Duration;

use super::{Context, Serving};
use crate::error::{Result, bail, error};
use crate::sys::stack::{self, SpareStack};

/// The deepest that handlers may nest by waiting.
pub const MAX_DEPTH: u32 = 512;
/// Stack that a nested wait leaves for MPI and the library, beyond what its handlers need.
const STACK_MARGIN: usize = 64 << 10;
/// As much as a thread usually has.
const SPARE_STACK: usize = 8 << 20;
const WIDEN_AFTER: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// No handler is running.
    #[default]
    Host,
    Set,
    /// A set's handler that started while a collective call was in progress, or a getter waited.
    SetInCollective,
    Message,
    Getter,
}

/// The getters that wait, on all ranks, for what is done now. Handlers that start above a getter on the
/// stack keep it from returning, so they are part of its chain too.
#[derive(Clone, Copy)]
pub struct Chain {
    /// How many there are.
    pub links: u32,
    /// The lowest stamp among the gets that they serve.
    pub origin: u64,
}

impl Default for Chain {
    fn default() -> Self {
        Self { links: 0, origin: u64::MAX }
    }
}

#[derive(Default)]
pub(super) struct Nesting {
    scope: Cell<Scope>,
    depth: Cell<u32>,
    /// The stack that was left at the handler's wait below, or 0.
    stack_left: Cell<usize>,
    chain: Cell<Chain>,
    /// How many of the waits on the stack have come to serve more than they need.
    widened: Cell<u32>,
    /// The addresses of the library's stack that is in use, and one that is not.
    own_stack: RefCell<Range<usize>>,
    spare_stack: Cell<Option<SpareStack>>,
}

impl Context {
    #[inline(always)]
    pub fn scope(&self) -> Scope {
        self.nesting.scope.get()
    }

    /// The scope for a set's handler that starts now.
    #[inline(always)]
    pub fn scope_for_set(&self) -> Scope {
        let is_free = !self.collectives.any_in_progress() && self.chain().links == 0;
        if is_free { Scope::Set } else { Scope::SetInCollective }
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
                    "a set's handler may not call a collective while another is in progress, or a getter waits"
                )
            }
            Scope::Message | Scope::Getter => {
                bail!(State, "a message's handler or a getter may not call a collective")
            }
        }
    }

    #[inline(always)]
    pub fn any_collective_in_progress(&self) -> bool {
        self.collectives.any_in_progress()
    }

    #[inline(always)]
    pub fn chain(&self) -> Chain {
        self.nesting.chain.get()
    }

    /// Whether a collective call has returned here since the chain began.
    #[inline(always)]
    pub fn chain_lags(&self) -> bool {
        self.chain().origin < self.collectives_returned()
    }

    /// Runs the getter of a get that belongs to `chain`.
    #[inline(always)]
    pub fn run_in_chain<T>(&self, chain: Chain, getter: impl FnOnce() -> T) -> T {
        let outer = self.chain();
        let (links, origin) = (chain.links.max(outer.links) + 1, chain.origin.min(outer.origin));
        self.nesting.chain.set(Chain { links, origin });
        let result = getter();
        self.nesting.chain.set(outer);
        result
    }

    /// The highest stamp that a request may have, to start now. A later request could wait for a
    /// collective call that cannot return before the getter beneath it has.
    #[inline(always)]
    pub fn due_stamp(&self) -> u64 {
        self.collectives_returned().min(self.chain().origin)
    }

    /// What a wait serves once it has lasted for `waited`. A getter's wait puts off the gets of shorter
    /// chains, so that a flood of them does not nest. But its peer may need one of those first, so in
    /// the end it serves them: the later, the more of the waits beneath it have done so.
    pub(super) fn widen(&self, serving: Serving, waited: Duration) -> Serving {
        let widened = self.nesting.widened.get();
        match serving {
            Serving::ForGets(1..) if waited > WIDEN_AFTER * (1 + widened * widened / 16) => {
                self.nesting.widened.set(widened + 1);
                Serving::ForGets(0)
            }
            _ => serving,
        }
    }

    /// Runs `get`, which waits for replies, if handlers may nest any deeper.
    #[inline(always)]
    pub fn nest<T>(&self, get: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.scope() == Scope::Host { get() } else { self.nest_in_handler(get) }
    }

    #[inline(never)]
    fn nest_in_handler<T>(&self, get: impl FnOnce() -> Result<T>) -> Result<T> {
        let Nesting { depth, stack_left, widened, own_stack, spare_stack, .. } = &self.nesting;
        let (depth, outer_left, outer_widened) = (depth.get(), stack_left.get(), widened.get());
        if depth >= MAX_DEPTH {
            bail!(Limit, "{depth} handlers are waiting inside one another, which is the limit");
        }
        let on_thread = stack::left();
        let left = on_thread.or_else(|| stack::left_in(&own_stack.borrow()));
        let needed = STACK_MARGIN + 2 * left.map_or(0, |left| outer_left.saturating_sub(left));
        let result = match left {
            Some(left) if left >= needed => {
                stack_left.set(left);
                get()
            }
            Some(left) if on_thread.is_some() => bail!(
                Limit,
                "{depth} handlers are waiting inside one another, and only {left} bytes of stack are left"
            ),
            // Nothing tells where a user-level thread's stack ends, so the nesting leaves it.
            _ => {
                let spare = spare_stack.take().filter(|it| it.addresses().len() > 2 * needed);
                let mut stack = spare
                    .or_else(|| SpareStack::new(SPARE_STACK.max(4 * needed)))
                    .ok_or_else(|| error!(Limit, "there is no memory for a stack to wait on"))?;
                let outer = own_stack.replace(stack.addresses());
                stack_left.set(stack.addresses().len());
                let result = stack.run(get);
                own_stack.replace(outer);
                spare_stack.set(Some(stack));
                result
            }
        };
        stack_left.set(outer_left);
        widened.set(outer_widened);
        result
    }
}
