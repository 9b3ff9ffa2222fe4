//! Numbers the collective calls, in place of a barrier.

use std::cell::{Cell, RefCell};

use super::Collective;
use crate::context::{Context, control};
use crate::error::{Error, Result};
use crate::transport::Port;

/// Collectives between two trims.
const TRIM_EVERY: u64 = 16;

/// What a collective is, which all ranks must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Purpose {
    pub call: &'static str,
    /// The part that it belongs to, or the context's own port.
    pub port: Port,
}

impl Purpose {
    /// A collective of the context itself.
    pub fn new(call: &'static str) -> Self {
        Self { call, port: control::PORT }
    }

    #[inline(always)]
    pub(super) fn digest(&self) -> u64 {
        self.call
            .bytes()
            .fold(self.port.0.into(), |hash: u64, byte| hash.rotate_left(7) ^ u64::from(byte))
    }
}

/// One collective call. Every rank gives it the same number.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    pub number: u64,
    pub purpose: Purpose,
    /// Whether it is a step in which ranks wait for forwarders, who need not be late themselves.
    pub is_indirect: bool,
}

#[derive(Default)]
pub struct Ledger {
    begun: Cell<u64>,
    returned: Cell<u64>,
    /// The latest to have begun, while it is in progress, and the others that are.
    latest: Cell<Option<Tag>>,
    earlier: RefCell<Vec<Tag>>,
    /// The first collective that can never finish, and why.
    is_broken: Cell<bool>,
    broken: RefCell<Option<(u64, Error)>>,
}

impl Ledger {
    #[inline(always)]
    pub fn any_in_progress(&self) -> bool {
        self.begun.get() != self.returned.get()
    }

    pub fn find(&self, number: u64) -> Option<Tag> {
        self.earlier
            .borrow()
            .iter()
            .copied()
            .chain(self.latest.get())
            .find(|tag| tag.number == number)
    }

    pub fn is_over(&self, number: u64) -> bool {
        number < self.begun.get() && self.find(number).is_none()
    }

    /// The first collective that this rank has not finished.
    pub fn first_unfinished(&self) -> u64 {
        let first = self.earlier.borrow().first().copied().or(self.latest.get());
        first.map_or(self.begun.get(), |tag| tag.number)
    }

    pub fn break_from(&self, number: u64, error: Error) {
        let mut broken = self.broken.borrow_mut();
        if broken.as_ref().is_none_or(|(first, _)| number < *first) {
            *broken = Some((number, error));
            self.is_broken.set(true);
        }
    }

    #[inline(never)]
    fn set_latest_aside(&self) {
        self.earlier.borrow_mut().extend(self.latest.take());
    }

    #[inline(never)]
    fn forget(&self, number: u64) {
        self.set_latest_aside();
        self.earlier.borrow_mut().retain(|tag| tag.number != number);
    }

    pub fn is_broken(&self) -> bool {
        self.check(self.first_unfinished()).is_err()
    }

    #[inline(always)]
    pub fn check(&self, number: u64) -> Result<()> {
        if self.is_broken.get() { self.check_broken(number) } else { Ok(()) }
    }

    #[cold]
    fn check_broken(&self, number: u64) -> Result<()> {
        match &*self.broken.borrow() {
            Some((first, error)) if number >= *first => Err(error.clone()),
            _ => Ok(()),
        }
    }
}

impl Context {
    /// Fails unless a collective may begin here.
    #[inline(always)]
    pub fn check_may_begin(&self) -> Result<()> {
        self.check_open()?;
        self.check_may_meet()?;
        self.collectives.check(self.collectives.begun.get())
    }

    /// Gives `collective` the next number, after `check_may_begin`. It may have sent frames already,
    /// but no letter.
    #[inline(always)]
    pub fn begin(&self, collective: &mut Collective) {
        let ledger = &self.collectives;
        if ledger.any_in_progress() {
            ledger.set_latest_aside();
        }
        let number = ledger.begun.replace(ledger.begun.get() + 1);
        collective.tag.number = number;
        ledger.latest.set(Some(Tag {
            number,
            purpose: collective.tag.purpose,
            is_indirect: false,
        }));
    }

    /// Notes that the call that ends collective `number` is about to return.
    #[inline(always)]
    pub fn end(&self, number: u64) {
        // Joined sets keep the stamp that they were made under. A failure to send them ends the context.
        let _ = self.dispatch_joined();
        let ledger = &self.collectives;
        if ledger.latest.get().is_some_and(|tag| tag.number == number) {
            ledger.latest.set(None);
        } else {
            ledger.forget(number);
        }
        ledger.returned.update(|count| count + 1);
        if ledger.returned.get().is_multiple_of(TRIM_EVERY) {
            self.trim();
        }
    }

    /// Fails if `collective` can never finish.
    pub fn check_can_finish(&self, collective: &Collective) -> Result<()> {
        self.check_open().and_then(|()| self.collectives.check(collective.tag.number))
    }

    #[inline(always)]
    pub fn collectives_begun(&self) -> u64 {
        self.collectives.begun.get()
    }

    /// How many collective calls have returned. A request is stamped with its maker's count, and
    /// starts only once its target's is as high.
    #[inline(always)]
    pub fn collectives_returned(&self) -> u64 {
        self.collectives.returned.get()
    }
}
