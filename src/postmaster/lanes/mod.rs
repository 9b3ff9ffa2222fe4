//! Send queues. Each lane belongs to one thread at a time, and takes no lock in a steady step.
//!
//! Between exchanges a lane holds the only references to its blocks, which is what lets it move
//! between threads although their counts are not atomic.
//!
//! An exchange visits only the lanes and outlets that are *awake*. One that is asleep has no room to
//! write to, so its next write is a call, which wakes it.

mod joiner;
mod lane;
mod messages;
mod outlet;
mod queue;
mod roster;
mod rules;

pub use lane::Lane;
pub use outlet::Outlet;
pub use queue::Queue;
pub use rules::Rules;

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::parcel::Parcel;
use crate::abi::QueueTable;
use crate::context::Context;
use crate::error::{Error, Result, bail};
use crate::ids::LaneId;
use crate::memory;
use crate::sys::cpu::prefetch;
use joiner::Joiner;
use messages::MessageQueues;
use roster::AwakeOutlets;

/// A parcel's label has 16 bits for its lane.
pub const LANES: u32 = 1 << 16;

/// What a lane has handed to exchanges. A broadcast counts once for each rank that gets it.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    pub messages: u64,
    pub items: u64,
    pub bytes: u64,
}

impl Sent {
    #[inline(always)]
    fn add(&mut self, more: Self) {
        self.messages += more.messages;
        self.items += more.items;
        self.bytes += more.bytes;
    }
}

/// The lanes whose ids differ only in their lowest six bits. It owns them, and the host holds their
/// addresses.
struct LaneGroup {
    number: u32,
    /// A bit for each lane that is awake.
    awake: Arc<AtomicU64>,
    lanes: Box<[Option<NonNull<Lane>>; 64]>,
}

impl LaneGroup {
    /// The lanes that have a bit in `set`, in order.
    #[inline(always)]
    fn lanes(&self, mut set: u64) -> impl Iterator<Item = &Lane> {
        std::iter::from_fn(move || {
            let place = set.trailing_zeros() as usize;
            set &= set.wrapping_sub(1);
            self.lanes.get(place)
        })
        // SAFETY: a lane lives as long as its group.
        .filter_map(|lane| lane.map(|lane| unsafe { lane.as_ref() }))
    }
}

impl Drop for LaneGroup {
    fn drop(&mut self) {
        // SAFETY: `open` leaked these boxes.
        self.lanes.iter().flatten().for_each(|lane| drop(unsafe { Box::from_raw(lane.as_ptr()) }));
    }
}

/// It starts with lane 0, whose table the C header looks for at the postmaster's own address.
#[repr(C)]
pub struct Lanes {
    first: Lane,
    /// Where the header looks for the sets that are being joined.
    pub(super) joined_sets: QueueTable,
    /// In order.
    others: Mutex<Vec<LaneGroup>>,
    has_others: AtomicBool,
    joiner: RefCell<Joiner>,
    roster: RefCell<AwakeOutlets>,
    /// Whether the joiner or the roster holds anything.
    is_joining: Cell<bool>,
    /// Lane 0's, during the wait of a whole exchange.
    away: RefCell<messages::Away>,
}

// inline.h has the same number.
const _: () = assert!(std::mem::offset_of!(Lanes, joined_sets) == 8 * size_of::<QueueTable>());

impl Lanes {
    pub(super) fn new(context: &Context) -> Result<Self> {
        let rules = Arc::new(Rules::new(context)?);
        Ok(Self {
            first: Lane::new(LaneId(0), &rules, &Arc::default()),
            joined_sets: QueueTable::default(),
            others: Mutex::default(),
            has_others: AtomicBool::new(false),
            joiner: RefCell::new(Joiner::new(&rules)),
            roster: RefCell::default(),
            is_joining: Cell::new(false),
            away: RefCell::default(),
        })
    }

    /// Lane 0.
    #[inline(always)]
    pub fn first(&self) -> &Lane {
        &self.first
    }

    #[inline(always)]
    pub fn rules(&self) -> &Arc<Rules> {
        &self.first.rules
    }

    /// A lane, which is made if need be and stays where it is. Any thread may call this.
    pub fn open(&self, id: LaneId) -> Result<&Lane> {
        self.rules().check_open()?;
        if id.0 >= LANES {
            bail!(Limit, "there is no lane {}; lanes go from 0 to {}", id.0, LANES - 1);
        }
        if id == LaneId(0) {
            return Ok(&self.first);
        }
        let (mut groups, number) = (self.others(), id.0 / 64);
        let place = groups.partition_point(|group| group.number < number);
        if groups.get(place).is_none_or(|group| group.number != number) {
            groups.try_reserve(1)?;
            let lanes = memory::boxed([None; 64])?;
            groups.insert(place, LaneGroup { number, awake: Arc::default(), lanes });
            self.has_others.store(true, Relaxed);
        }
        let LaneGroup { awake, lanes, .. } = &mut groups[place];
        let lane = match &mut lanes[id.0 as usize % 64] {
            Some(lane) => lane,
            empty => {
                empty.insert(Box::leak(memory::boxed(Lane::new(id, self.rules(), awake))?).into())
            }
        };
        // SAFETY: a lane lives as long as its group, and no group goes before `self` does.
        Ok(unsafe { lane.as_ref() })
    }

    /// Visits the lanes that are awake, in order.
    fn each_awake(&self, mut visit: impl FnMut(&Lane)) {
        visit(&self.first);
        for group in self.others().iter() {
            group.lanes(group.awake.load(Relaxed)).for_each(&mut visit);
        }
    }

    /// Ends the step, and appends its parcels to `outbox`. `recycle` must follow, once they are gone
    /// from there. No other thread may be using a lane.
    #[inline(always)]
    pub(super) fn seal_into(&self, outbox: &mut Vec<Parcel>) -> Result<()> {
        if let Some(messages) = self.first.messages().as_mut() {
            messages.seal_into(outbox)?;
        }
        if self.has_any_to_join() { self.join_into(outbox) } else { Ok(()) }
    }

    #[inline(always)]
    fn has_any_to_join(&self) -> bool {
        self.is_joining.get() || self.first.has_woken() || self.has_others.load(Relaxed)
    }

    /// In place of `seal_into`: has `send` empty lane 0's queues for single ranks, if the whole step is
    /// in those. Says whether it did.
    #[inline(always)]
    pub(super) fn send_plainly(&self, send: impl FnOnce(&mut [Queue]) -> bool) -> bool {
        let mut messages = self.first.messages();
        let queues = messages.as_mut().map_or(Some(&mut [][..]), |it| it.plain_queues());
        !self.has_any_to_join() && queues.is_some_and(send)
    }

    #[inline(never)]
    fn join_into(&self, outbox: &mut Vec<Parcel>) -> Result<()> {
        let (joiner, roster) = (&mut *self.joiner.borrow_mut(), &mut *self.roster.borrow_mut());
        self.is_joining.set(true);
        self.first.hand_over_woken(roster)?;
        if self.has_others.load(Relaxed) {
            for group in self.others().iter() {
                let awake = group.awake.load(Relaxed);
                // They were last in other threads' caches, and so are best fetched all at once.
                group.lanes(awake).for_each(|lane| prefetch(lane));
                group.lanes(awake).for_each(Lane::prefetch);
                group.lanes(awake).try_for_each(|lane| lane.seal(roster, joiner, outbox))?;
            }
        }
        roster.seal(joiner, outbox)?;
        joiner.seal_into(outbox)
    }

    /// Readies the lanes for the next step, and says what they sent. If the caller `will_wait` for its
    /// sends, `take_back` must follow the wait, however that ends.
    #[inline(always)]
    pub(super) fn recycle(&self, will_wait: bool) -> Sent {
        let mut sent =
            self.first.recycle_messages(will_wait.then_some(&mut self.away.borrow_mut()));
        if self.is_joining.get() {
            let joiner = &mut *self.joiner.borrow_mut();
            sent.add(joiner.recycle());
            self.is_joining.set(joiner.has_blocks() || !self.roster.borrow().is_empty());
        }
        sent
    }

    /// Unless it is sure that no other thread has lane 0, the blocks are let go.
    #[inline(always)]
    pub(super) fn take_back(&self, is_sure: impl FnOnce() -> bool) {
        let away = &mut *self.away.borrow_mut();
        if !away.is_empty() {
            if is_sure()
                && let Some(messages) = self.first.messages().as_mut()
            {
                messages.take_back(away);
            }
            away.clear();
        }
    }

    /// Drops what is queued, and lets go of every block. No other thread may be using a lane.
    pub(super) fn reset(&self) {
        self.each_in_use(MessageQueues::reset, Outlet::reset);
        self.joiner.replace(Joiner::new(self.rules()));
    }

    /// Makes every next write ask for room, and so meet the rules, in this step and in later ones.
    /// No other thread may be using a lane.
    pub(super) fn disarm(&self) {
        self.each_in_use(MessageQueues::disarm, Outlet::disarm);
    }

    pub(super) fn is_empty(&self) -> bool {
        let is_empty = Cell::new(true);
        let note = |this_is: bool| is_empty.set(is_empty.get() && this_is);
        self.each_in_use(|messages| note(messages.is_empty()), |outlet| note(outlet.is_empty()));
        is_empty.get()
    }

    fn each_in_use(&self, messages: impl Fn(&mut MessageQueues), outlet: impl Fn(&Outlet)) {
        self.each_awake(|lane| {
            lane.messages().iter_mut().for_each(|queues| messages(queues));
            lane.each_woken(&outlet);
        });
        self.roster.borrow().each(outlet);
    }

    /// Makes sends fail with `error`, and pushes once they need room. Threads may be in their lanes.
    pub(super) fn close(&self, error: Error) {
        self.rules().close(error);
        self.each_awake(Lane::hide_queues);
    }

    fn others(&self) -> MutexGuard<'_, Vec<LaneGroup>> {
        self.others.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
