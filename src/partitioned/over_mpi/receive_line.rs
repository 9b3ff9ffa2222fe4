//! What a receiving end's threads share with the relay.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use super::arrivals::ArrivedPartitions;
use super::errands::{Errands, Hook, Hooked};
use super::slots::Slots;
use super::terms::Terms;
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;
use crate::partitioned::staging::{ChannelLabel, Geometry, Verdict};

/// It is made when an offer comes, and a receiver takes it up then or later.
pub struct ReceiveLine {
    pub peer: Rank,
    pub label: ChannelLabel,
    pub(super) terms: Terms,
    /// Its place in the relay's roster.
    pub(super) place: u32,
    pub(super) destination: OnceLock<Destination>,
    pub(super) started: AtomicU64,
    /// The receiver's last word.
    verdict: AtomicU64,
    /// The first round that will never be whole, once the sender is gone.
    pub(super) end: AtomicU64,
    /// Set once neither the relay nor MPI will write the host's buffer again.
    pub(super) is_released: AtomicBool,
    hook: Hook<Self>,
    errands: Arc<Errands<Self>>,
}

impl Hooked for ReceiveLine {
    #[inline(always)]
    fn hook(&self) -> &Hook<Self> {
        &self.hook
    }
}

impl ReceiveLine {
    pub(super) fn new(
        peer: Rank,
        label: ChannelLabel,
        terms: Terms,
        place: u32,
        errands: Arc<Errands<Self>>,
    ) -> Self {
        Self {
            peer,
            label,
            terms,
            place,
            destination: OnceLock::new(),
            started: AtomicU64::new(0),
            verdict: AtomicU64::new(Verdict::Open.to_word()),
            end: AtomicU64::new(u64::MAX),
            is_released: AtomicBool::new(false),
            hook: Hook::default(),
            errands,
        }
    }

    /// Gives the line its receiver, which has as many bytes as the sender. Without a `buffer` the
    /// rounds stay `packed`.
    pub fn connect(&self, buffer: Option<Arc<HostBuffer>>, own: &Geometry) -> Result<()> {
        let is_packed = match &buffer {
            Some(buffer) => buffer.solid_start().is_none() && !self.terms.tags.is_empty(),
            None => true,
        };
        let packed = is_packed.then(|| Slots::new(own.total(), std::ptr::null())).transpose()?;
        let arrivals = ArrivedPartitions::new(&self.label.geometry, own)?;
        self.destination.get_or_init(|| Destination { buffer, packed, arrivals });
        Ok(())
    }

    /// The rounds that have arrived whole.
    #[inline]
    pub fn whole_rounds(&self) -> u64 {
        self.destination.get().map_or(0, |destination| destination.arrivals.whole_rounds())
    }

    #[inline]
    pub fn has_arrived(&self, round: u64, partition: usize) -> bool {
        self.destination.get().is_some_and(|destination| destination.arrivals.has(round, partition))
    }

    /// Where the rounds arrive, if the receiver has no buffer.
    pub fn packed(&self) -> Option<*const u8> {
        Some(self.destination.get()?.packed.as_ref()?.start(0).cast_const())
    }

    /// Whether the sender is gone, and will never send the rest of `round`.
    #[inline]
    pub fn has_ended(&self, round: u64) -> bool {
        self.end.load(Acquire) <= round
    }

    #[inline]
    pub(super) fn verdict(&self) -> Verdict {
        Verdict::from_word(self.verdict.load(Acquire))
    }

    /// Leaves the errand of starting `round`.
    pub fn start_later(self: &Arc<Self>, round: u64) {
        self.started.store(round, Release);
        self.errands.push(self);
    }

    /// Leaves the errand of telling the sender that no more will be taken. Only the first verdict counts.
    pub fn refuse(self: &Arc<Self>, verdict: Verdict) {
        let open = Verdict::Open.to_word();
        if self.verdict.compare_exchange(open, verdict.to_word(), Release, Relaxed).is_ok() {
            self.errands.push(self);
        }
    }
}

/// Where a receiver's bytes go.
pub(super) struct Destination {
    buffer: Option<Arc<HostBuffer>>,
    /// Where MPI puts them if it cannot write to the buffer as it is.
    packed: Option<Slots<1>>,
    pub arrivals: ArrivedPartitions,
}

impl Destination {
    /// Where MPI is to put the byte at `offset`, in a channel that has tags.
    #[inline]
    pub fn place(&self, offset: usize) -> *mut u8 {
        let solid = || self.buffer.as_ref()?.solid_start().map(<*const u8>::cast_mut);
        let start = self.packed.as_ref().map(|packed| packed.start(0)).or_else(solid);
        start.expect("a channel with tags has a solid or a packed buffer").wrapping_add(offset)
    }

    /// Copies `data` to the channel's bytes from `start` on.
    ///
    /// # Safety
    /// They lie within the channel, and have yet to arrive in the round that is open.
    #[inline]
    pub unsafe fn write(&self, start: usize, data: &[u8]) {
        // SAFETY: the caller's promise. `unpack` only reads the data.
        unsafe {
            match &self.buffer {
                Some(buffer) => buffer.unpack(start..start + data.len(), data.as_ptr().cast_mut()),
                None => self.place(start).copy_from_nonoverlapping(data.as_ptr(), data.len()),
            }
        }
    }

    /// Brings `bytes`, which MPI has put at their `place`, to the host's buffer.
    ///
    /// # Safety
    /// As for `write`.
    #[inline]
    pub unsafe fn unpack(&self, bytes: Range<usize>) {
        if let (Some(buffer), Some(_)) = (&self.buffer, &self.packed) {
            // SAFETY: the caller's promise.
            unsafe { buffer.unpack(bytes.clone(), self.place(bytes.start)) };
        }
    }
}
