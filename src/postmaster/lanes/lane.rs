//! One lane: its queues of messages, and its outlets. Both are made when first used.

use std::cell::{Cell, RefCell, RefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::joiner::Joiner;
use super::messages::{Away, MessageQueues, ONE_MESSAGE};
use super::queue::Queue;
use super::roster::AwakeOutlets;
use super::{Outlet, Rules, Sent};
use crate::abi::QueueTable;
use crate::error::{Result, bail};
use crate::ids::LaneId;
use crate::memory;
use crate::postmaster::parcel::Parcel;
use crate::postmaster::{Address, Recipient, Stream, record};
use crate::sys::cpu::prefetch;

/// Aligned so that no two threads' lanes share a cache line.
#[repr(C, align(128))]
pub struct Lane {
    /// Empty until the first message, and again once the postmaster has closed.
    table: QueueTable,
    messages: RefCell<Option<Box<MessageQueues>>>,
    outlets: RefCell<Outlets>,
    pub(super) rules: Arc<Rules>,
    /// Its group's bits, of which its own is a copy of `is_awake`.
    group: Arc<AtomicU64>,
    pub(super) id: LaneId,
    is_awake: Cell<bool>,
}

#[derive(Default)]
struct Outlets {
    /// By stream and recipient. It owns them, and the host holds their addresses.
    all: FxHashMap<(u32, u32), NonNull<Outlet>>,
    /// Those that have woken since the last exchange. It has room for all.
    woken: Vec<NonNull<Outlet>>,
}

impl Drop for Outlets {
    fn drop(&mut self) {
        // SAFETY: `Lane::outlet` leaked these boxes.
        self.all.values().for_each(|outlet| drop(unsafe { Box::from_raw(outlet.as_ptr()) }));
    }
}

impl Lane {
    pub(super) fn new(id: LaneId, rules: &Arc<Rules>, group: &Arc<AtomicU64>) -> Self {
        let (table, messages, outlets, is_awake) = Default::default();
        let (rules, group) = (Arc::clone(rules), Arc::clone(group));
        Self { table, messages, outlets, rules, group, id, is_awake }
    }

    /// Checks a rank, `PST_ALL_RANKS` or `PST_OTHER_RANKS` that the host named.
    #[inline(always)]
    pub fn recipient(&self, rank: i32) -> Result<Recipient> {
        Recipient::checked(rank, self.rules.size())
    }

    /// The fast way to `reserve`: only for one rank, with room at hand. It checks `rank` itself.
    #[inline(always)]
    pub fn try_reserve(&self, rank: i32, address: Address, size: usize) -> Option<NonNull<[u8]>> {
        // SAFETY: the table shows queues that live as long as the lane. References to them are made
        // only within the lane's own calls, none of which runs another.
        let queue = unsafe { &mut *self.table.queue(rank)?.cast::<Queue>() };
        // A writer is never left with enough allowed to overflow its note.
        record::append(&mut queue.writer, address, size, ONE_MESSAGE.wrapping_add(size))
            .map(NonNull::from)
    }

    /// Queues a message, and returns its payload to fill before the lane's next call.
    pub fn reserve(&self, to: Recipient, address: Address, size: usize) -> Result<NonNull<[u8]>> {
        self.with_messages(|messages| messages.reserve(to, address, size).map(NonNull::from))
    }

    #[inline(never)]
    pub fn send(&self, to: Recipient, address: Address, payload: &[u8]) -> Result<()> {
        self.with_messages(|messages| messages.send(to, address, payload))
    }

    /// Queues one message for each of `ranks`, or for none.
    pub fn multicast(&self, ranks: &[i32], address: Address, payload: &[u8]) -> Result<()> {
        self.with_messages(|messages| messages.multicast(ranks, address, payload))
    }

    #[inline(always)]
    fn with_messages<T>(&self, work: impl FnOnce(&mut MessageQueues) -> Result<T>) -> Result<T> {
        self.rules.check_open()?;
        self.wake();
        match &mut *self.messages() {
            Some(messages) => work(messages),
            none => work(none.insert(self.make_messages()?)),
        }
    }

    #[cold]
    fn make_messages(&self) -> Result<Box<MessageQueues>> {
        let messages = memory::boxed(MessageQueues::new(self.id, &self.rules)?)?;
        let queues = messages.for_single_ranks();
        self.table.show(queues.as_ptr().cast(), queues.len());
        Ok(messages)
    }

    #[inline(always)]
    pub(super) fn messages(&self) -> RefMut<'_, Option<Box<MessageQueues>>> {
        self.messages.borrow_mut()
    }

    /// This lane's writer for `stream`'s items to `to`. It stays where it is, so the lane must too.
    pub fn outlet(&self, stream: &Stream, to: Recipient) -> Result<&Outlet> {
        if !stream.belongs_to(&self.rules) {
            bail!(Argument, "the stream and the lane belong to different postmasters");
        }
        self.rules.check_may_send(to)?;
        let (Outlets { all, woken }, key) =
            (&mut *self.outlets.borrow_mut(), (stream.id(), to.code()));
        if !all.contains_key(&key) {
            all.try_reserve(1)?;
            woken.try_reserve(all.len() + 1 - woken.len())?;
            // SAFETY: the lane owns the outlet. Only `Lanes` makes lanes, in a box or in the
            // postmaster's `Rc`, and it hands them out only once they are there.
            let outlet = memory::boxed(unsafe { Outlet::new(self, stream, to) })?;
            all.insert(key, Box::leak(outlet).into());
        }
        // SAFETY: an outlet lives as long as its lane.
        Ok(unsafe { all[&key].as_ref() })
    }

    #[inline(always)]
    fn wake(&self) {
        if !self.is_awake.get() {
            self.is_awake.set(true);
            self.group.fetch_or(1 << (self.id.0 % 64), Relaxed);
        }
    }

    /// Lists an outlet of this lane that was asleep.
    pub(super) fn wake_outlet(&self, outlet: &Outlet) {
        self.outlets.borrow_mut().woken.push(outlet.into());
        self.wake();
    }

    #[inline(always)]
    pub(super) fn has_woken(&self) -> bool {
        !self.outlets.borrow().woken.is_empty()
    }

    pub(super) fn each_woken(&self, visit: impl Fn(&Outlet)) {
        // SAFETY: an outlet lives as long as its lane.
        self.outlets.borrow().woken.iter().for_each(|outlet| visit(unsafe { outlet.as_ref() }));
    }

    #[inline(always)]
    pub(super) fn hand_over_woken(&self, roster: &mut AwakeOutlets) -> Result<()> {
        let woken = &mut self.outlets.borrow_mut().woken;
        if !woken.is_empty() {
            // SAFETY: the roster belongs to the `Lanes` that this lane and its outlets do.
            unsafe { roster.admit(self.id, woken) }?;
            woken.clear();
        }
        Ok(())
    }

    /// Asks for what `seal` will read.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        prefetch(self.outlets.borrow().woken.as_ptr());
        self.messages().iter().for_each(|messages| messages.prefetch());
    }

    /// Ends the step of a lane other than the first. Unless it has messages, it falls asleep.
    #[inline(always)]
    pub(super) fn seal(
        &self,
        roster: &mut AwakeOutlets,
        joiner: &mut Joiner,
        outbox: &mut Vec<Parcel>,
    ) -> Result<()> {
        self.hand_over_woken(roster)?;
        if let Some(messages) = self.messages().as_mut().filter(|messages| messages.is_awake()) {
            joiner.recycle_later(self)?;
            return messages.join_into(joiner, outbox);
        }
        self.is_awake.set(false);
        // No other thread is in a lane, so this needs no locked instruction.
        self.group.store(self.group.load(Relaxed) & !(1 << (self.id.0 % 64)), Relaxed);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn recycle_messages(&self, away: Option<&mut Away>) -> Sent {
        match self.messages().as_mut() {
            Some(messages) => messages.recycle(away),
            None => Sent::default(),
        }
    }

    /// Makes every send a call. Unlike all else here, this is safe while a thread uses the lane.
    pub(super) fn hide_queues(&self) {
        self.table.hide();
    }
}
