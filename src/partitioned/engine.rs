//! What all of a rank's channels share. Any thread may use it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::desk::Desk;
use super::over_mpi::{Caller, Relay, RelaySetup};
use super::progress::Assistant;
use super::staging::Node;
use super::watch::Stalls;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::settings::Settings;

pub struct Engine {
    is_closed: AtomicBool,
    /// Set from the start of `MPI_Finalize` too, after which every call must check whether that has ended.
    pub may_be_closed: AtomicBool,
    closed_by: OnceLock<Error>,
    pub rank: Rank,
    /// The setting `join`.
    pub joins: bool,
    pub desk: Arc<Desk>,
    pub relay: Relay,
    /// How many receivers were started before their offer came, which may be on its way through MPI.
    pub unpaired_rounds: AtomicUsize,
    pub stalls: Stalls,
    pub assistant: OnceLock<Assistant>,
}

impl Engine {
    pub fn new(settings: &Settings, node: Option<Node>, setup: RelaySetup) -> Self {
        let (rank, desk) = (setup.own, Arc::new(Desk::new(setup.own, node)));
        Self {
            is_closed: AtomicBool::new(false),
            may_be_closed: AtomicBool::new(false),
            closed_by: OnceLock::new(),
            rank,
            joins: settings.join,
            relay: Relay::new(setup, desk.clone()),
            desk,
            unpaired_rounds: AtomicUsize::new(0),
            stalls: Stalls::new(rank, settings),
            assistant: OnceLock::new(),
        }
    }

    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    #[inline(always)]
    pub fn check_open(&self) -> Result<()> {
        self.closed_by.get().map_or(Ok(()), |why| Err(why.clone()))
    }

    /// Hands MPI what is ready, tells all ranks any `farewell`, and has later calls fail with `why`.
    ///
    /// # Safety
    /// This thread is in a call on the whole context, which the host makes only where MPI allows.
    pub unsafe fn close(&self, why: Error, farewell: Option<&Error>) {
        let _ = self.closed_by.set(why);
        self.is_closed.store(true, Relaxed);
        self.may_be_closed.store(true, Relaxed);
        self.assistant.get().map(Assistant::stop);
        self.desk.forget_deserted();
        farewell.inspect(|why| self.desk.leave(why));
        // SAFETY: the caller's promise.
        unsafe { self.relay.close(farewell) };
    }

    #[inline(always)]
    pub fn needs_polling(&self) -> bool {
        self.relay.has_work()
            || self.relay.is_short()
            || self.unpaired_rounds.load(Relaxed) > 0
            || self.desk.has_deserted()
    }

    /// Moves every channel's data, and with it the host's own MPI traffic, if this thread may.
    pub fn poll(&self, caller: Caller) {
        if self.desk.has_deserted() && self.relay.access.allows(caller) {
            self.desk.answer_deserted();
        }
        self.relay.poll(caller);
    }
}
