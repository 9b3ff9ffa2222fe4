//! Send queues. Each lane belongs to one thread at a time, and takes no lock in a steady step.
//!
//! Between exchanges a lane holds the only references to its blocks, which is what lets it move
//! between threads although their counts are not atomic.

mod lane;
mod outlet;
mod queue;
mod rules;

pub use lane::Lane;
pub use outlet::Outlet;
pub use rules::Rules;

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::context::Context;
use crate::error::{Error, Result, bail};
use crate::ids::LaneId;
use crate::memory;
use lane::QueueTable;

/// A parcel's label has 16 bits for its lane.
pub const LANES: u32 = 1 << 16;

/// What a lane has handed to exchanges. A broadcast counts once for each rank that gets it.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    pub messages: u64,
    pub items: u64,
    pub bytes: u64,
}

/// In order of their ids. The host holds their addresses.
type Others = Vec<(LaneId, Box<RefCell<Lane>>)>;

#[repr(C)]
pub struct Lanes {
    /// Lane 0's.
    table: QueueTable,
    first: RefCell<Lane>,
    others: Mutex<Others>,
    has_others: AtomicBool,
    rules: Arc<Rules>,
}

impl Lanes {
    pub(super) fn new(context: &Context) -> Result<Self> {
        let rules = Arc::new(Rules::new(context));
        let first = Lane::new(LaneId(0), &rules)?;
        Ok(Self {
            table: first.table,
            first: RefCell::new(first),
            others: Mutex::default(),
            has_others: AtomicBool::new(false),
            rules,
        })
    }

    /// Lane 0.
    #[inline(always)]
    pub fn first(&self) -> &RefCell<Lane> {
        &self.first
    }

    #[inline(always)]
    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    /// Shows `visit` a lane, which is made if need be and stays where it is. Any thread may call it.
    pub fn open<T>(&self, id: LaneId, visit: impl FnOnce(&RefCell<Lane>) -> T) -> Result<T> {
        self.rules.check_open()?;
        if id.0 >= LANES {
            bail!(Limit, "there is no lane {}; lanes go from 0 to {}", id.0, LANES - 1);
        }
        if id == LaneId(0) {
            return Ok(visit(&self.first));
        }
        let mut others = self.others();
        let place = others.partition_point(|(other, _)| *other < id);
        if others.get(place).is_none_or(|(other, _)| *other != id) {
            others.try_reserve(1)?;
            others.insert(place, (id, memory::boxed(RefCell::new(Lane::new(id, &self.rules)?))?));
            self.has_others.store(true, Relaxed);
        }
        Ok(visit(&others[place].1))
    }

    /// Visits the lanes in order. No other thread may be using one.
    #[inline(always)]
    pub(super) fn each(&self, mut visit: impl FnMut(&mut Lane)) {
        visit(&mut self.first.borrow_mut());
        if self.has_others.load(Relaxed) {
            for (_, lane) in self.others().iter() {
                visit(&mut lane.borrow_mut());
            }
        }
    }

    /// Makes sends fail with `error`: at once if the lanes are `at_rest`, else when they need room.
    pub(super) fn close(&self, error: Error, at_rest: bool) {
        self.rules.close(error);
        if at_rest {
            self.each(Lane::disarm);
        }
    }

    fn others(&self) -> MutexGuard<'_, Others> {
        self.others.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
