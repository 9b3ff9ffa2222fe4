//! One lane: its queues of messages, and its outlets. Both are made when first used.

use std::cell::{Cell, RefCell, RefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::joiner::Joiner;
use super::messages::{MessageQueues, ONE_MESSAGE};
use super::queue::Queue;
use super::{Outlet, Rules, Sent};
use crate::abi::QueueTable;
use crate::error::{Result, bail};
use crate::ids::LaneId;
use crate::memory;
use crate::postmaster::parcel::Parcel;
use crate::postmaster::{Address, Recipient, Stream, record};
use crate::sys::cpu::prefetch;

/// How many outlets are fetched ahead of the one being sealed.
const FETCH_AHEAD: usize = 8;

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
    /// Has room for all of them.
    awake: Vec<NonNull<Outlet>>,
}

impl Outlets {
    fn awake(&self) -> impl Iterator<Item = &Outlet> {
        // SAFETY: an outlet lives as long as `all`.
        self.awake.iter().map(|outlet| unsafe { outlet.as_ref() })
    }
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
        let (Outlets { all, awake }, key) =
            (&mut *self.outlets.borrow_mut(), (stream.id(), to.code()));
        if !all.contains_key(&key) {
            all.try_reserve(1)?;
            awake.try_reserve(all.len() + 1 - awake.len())?;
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
        self.outlets.borrow_mut().awake.push(outlet.into());
        self.wake();
    }

    #[inline(always)]
    pub(super) fn has_awake_outlets(&self) -> bool {
        !self.outlets.borrow().awake.is_empty()
    }

    #[inline(always)]
    pub(super) fn prefetch_outlets(&self) {
        prefetch(self.outlets.borrow().awake.as_ptr());
    }

    /// Ends the step of a lane other than the first, which falls asleep if nothing in it is awake.
    #[inline(always)]
    pub(super) fn seal(&self, joiner: &mut Joiner, outbox: &mut Vec<Parcel>) -> Result<()> {
        if let Some(messages) = self.messages().as_mut().filter(|messages| messages.is_awake()) {
            joiner.recycle_later(self)?;
            messages.join_into(joiner, outbox)?;
        } else if !self.has_awake_outlets() {
            self.is_awake.set(false);
            self.group.fetch_and(!(1 << (self.id.0 % 64)), Relaxed);
        }
        self.seal_outlets(joiner, outbox)
    }

    #[inline(always)]
    pub(super) fn seal_outlets(&self, joiner: &mut Joiner, outbox: &mut Vec<Parcel>) -> Result<()> {
        let awake = &mut self.outlets.borrow_mut().awake;
        let (mut kept, mut outcome) = (0, Ok(()));
        for place in 0..awake.len() {
            if let Some(&ahead) = awake.get(place + FETCH_AHEAD) {
                Outlet::prefetch(ahead);
            }
            let outlet = awake[place];
            // SAFETY: an outlet lives as long as its lane.
            match unsafe { outlet.as_ref() }.seal(self.id, joiner, outbox) {
                Ok(false) => continue,
                Ok(true) => {}
                Err(error) => outcome = Err(error),
            }
            awake[kept] = outlet;
            kept += 1;
        }
        awake.truncate(kept);
        outcome
    }

    #[inline(always)]
    pub(super) fn recycle_messages(&self) -> Sent {
        match self.messages().as_mut() {
            Some(messages) => messages.recycle(),
            None => Sent::default(),
        }
    }

    /// Drops what is queued, and lets go of every block.
    pub(super) fn reset(&self) {
        self.messages().iter_mut().for_each(|messages| messages.reset());
        self.outlets.borrow().awake().for_each(Outlet::reset);
    }

    /// Makes every next write ask for room, and so meet the rules, in this step and in later ones.
    pub(in crate::postmaster) fn disarm(&self) {
        self.messages().iter_mut().for_each(|messages| messages.disarm());
        self.outlets.borrow().awake().for_each(Outlet::disarm);
    }

    /// Makes every send a call. Unlike all else here, this is safe while a thread uses the lane.
    pub(super) fn hide_queues(&self) {
        self.table.hide();
    }

    pub(in crate::postmaster) fn is_empty(&self) -> bool {
        self.messages().as_mut().is_none_or(|messages| messages.is_empty())
            && self.outlets.borrow().awake().all(Outlet::is_empty)
    }
}
