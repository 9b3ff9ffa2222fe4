//! What all of a postmaster's lanes must obey, readable from any thread without a lock.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::buffer::{Place, Pool};
use crate::context::Context;
use crate::error::{Error, Result, bail};
use crate::ids::Rank;
use crate::memory;
use crate::postmaster::Recipient;

/// The largest `buffer_size` that can be set at run time, as in the settings.
const LARGEST_BUFFER: usize = 1 << 47;

pub struct Rules {
    pub(super) own: Rank,
    pub(in crate::postmaster) pool: Arc<Pool>,
    near: Box<[bool]>,
    any_near: bool,
    allowed: Box<[AtomicBool]>,
    all_allowed: AtomicBool,
    buffer_size: AtomicUsize,
    cap: Option<usize>,
    /// The bytes counted against the cap.
    charged: AtomicUsize,
    closed: OnceLock<Error>,
}

impl Rules {
    pub(super) fn new(context: &Context) -> Result<Self> {
        let near = Rank::all(context.size()).map(|rank| context.topology().shares_memory(rank));
        let near: Box<[bool]> = memory::collect(near)?.into();
        Ok(Self {
            own: context.rank(),
            pool: Arc::clone(context.pool()),
            any_near: near.contains(&true),
            near,
            allowed: memory::filled(context.size(), || AtomicBool::new(true))?.into(),
            all_allowed: AtomicBool::new(true),
            buffer_size: AtomicUsize::new(context.settings().buffer_size),
            cap: context.settings().max_buffer,
            charged: AtomicUsize::new(0),
            closed: OnceLock::new(),
        })
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.near.len()
    }

    #[inline(always)]
    pub fn buffer_size(&self) -> usize {
        self.buffer_size.load(Relaxed)
    }

    /// Takes effect as each queue next needs a block.
    pub fn set_buffer_size(&self, size: usize) -> Result<()> {
        self.check_open()?;
        if size > LARGEST_BUFFER {
            bail!(Limit, "a buffer size of {size} is more than any memory can hold");
        }
        self.buffer_size.store(size, Relaxed);
        Ok(())
    }

    /// Where data for `to` is best written.
    #[inline(always)]
    pub(in crate::postmaster) fn place(&self, to: Recipient) -> Place {
        let near =
            if let Recipient::One(rank) = to { self.near[rank.index()] } else { self.any_near };
        if near { Place::PreferShared } else { Place::Private }
    }

    #[inline(always)]
    pub(super) fn check_open(&self) -> Result<()> {
        self.closed.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    pub(super) fn close(&self, error: Error) {
        let _ = self.closed.set(error);
    }

    pub(super) fn check_may_send(&self, to: Recipient) -> Result<()> {
        self.check_open()?;
        match to {
            _ if self.all_allowed.load(Relaxed) => Ok(()),
            Recipient::Nobody => Ok(()),
            Recipient::One(rank) if self.allows(rank) => Ok(()),
            Recipient::One(rank) => {
                bail!(
                    Argument,
                    "rank {rank} is not among this rank's neighbors; add it with pst_declare_neighbors"
                )
            }
            _ => bail!(
                Argument,
                "a broadcast would reach ranks that are not declared neighbors; use a multicast"
            ),
        }
    }

    pub(in crate::postmaster) fn allows(&self, rank: Rank) -> bool {
        self.allowed[rank.index()].load(Relaxed)
    }

    /// Allows sends only to this rank and those that are `allowed`.
    pub(in crate::postmaster) fn restrict(&self, allowed: impl Fn(Rank) -> bool) {
        for (rank, flag) in Rank::all(self.size()).zip(&self.allowed) {
            flag.store(rank == self.own || allowed(rank), Relaxed);
        }
        self.all_allowed.store(self.allowed.iter().all(|flag| flag.load(Relaxed)), Relaxed);
    }

    #[inline(always)]
    pub(in crate::postmaster) fn is_capped(&self) -> bool {
        self.cap.is_some()
    }

    /// Counts `size` bytes against `max_buffer`, and up to `extra` more if there is plenty of room.
    /// Returns how many it counted.
    pub(in crate::postmaster) fn charge(&self, size: usize, extra: usize) -> Result<usize> {
        let Some(cap) = self.cap else { return Ok(0) };
        let mut granted = 0;
        let charged = self.charged.fetch_update(Relaxed, Relaxed, |charged| {
            let left = (cap - charged).checked_sub(size)?;
            granted = size + extra.min(left / 16);
            Some(charged + granted)
        });
        match charged {
            Ok(_) => Ok(granted),
            Err(charged) => bail!(
                Limit,
                "{size} more bytes would exceed max_buffer, which is {cap} with {charged} in use; exchange or flush first, or raise it"
            ),
        }
    }

    #[inline(always)]
    pub(in crate::postmaster) fn refund(&self, size: usize) {
        if size > 0 {
            self.charged.fetch_sub(size, Relaxed);
        }
    }
}
