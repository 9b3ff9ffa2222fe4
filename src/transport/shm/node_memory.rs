//! What lies in the front of a node's file, where every rank finds it.
//!
//! After a part that is common to all, each *seat* (a rank's place among those of its node) has a
//! row: its bell, its bids, and for each other seat a mailbox and two words for channels.

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::mailbox::{Bell, PairMailbox};
use crate::buffer::{Arena, Loan, NodeFile};
use crate::sys::cpu::APART;
use crate::sys::shared::SharedFile;

/// How many blocks the ranks can agree on in one collective.
pub const BIDS: usize = 4;
const COMMON: usize = NodeFile::PREFIX + APART;

type ChannelWords = [AtomicU64; 2];
type Bid = [AtomicU64; 4];

/// Offsets in a row, which starts with the bell.
struct RowLayout {
    bids: usize,
    mailboxes: usize,
    channels: usize,
    size: usize,
}

impl RowLayout {
    fn new(seats: usize) -> Self {
        let after = |start: usize, size: usize| (start + size).next_multiple_of(APART);
        let bids = after(0, seats.div_ceil(8));
        let mailboxes = after(bids, BIDS * size_of::<Bid>());
        let channels = after(mailboxes, seats * size_of::<PairMailbox<AtomicU64>>());
        Self { bids, mailboxes, channels, size: after(channels, seats * size_of::<ChannelWords>()) }
    }
}

/// Every poll looks here.
struct OwnBell(NonNull<[AtomicU64]>);

// SAFETY: it stands for a reference to atomic words.
unsafe impl Send for OwnBell {}
// SAFETY: as for `Send`.
unsafe impl Sync for OwnBell {}

/// One rank's access to the memory that its node shares. Any thread may use it.
pub struct NodeMemory {
    pub(super) file: Arc<NodeFile>,
    seat: usize,
    seats: usize,
    row: RowLayout,
    own_bell: OwnBell,
    channels: Mutex<Arena>,
}

impl NodeMemory {
    /// Nobody may use it until every seat's call has succeeded.
    pub(super) fn new(file: Arc<SharedFile>, seat: usize, seats: usize) -> io::Result<Self> {
        if seats > usize::from(u16::MAX) {
            return Err(io::Error::other("the node has too many ranks"));
        }
        let row = RowLayout::new(seats);
        let start = |seat| COMMON + seat * row.size;
        let file =
            Arc::new(NodeFile::new(file, start(seats), COMMON, start(seat)..start(seat + 1))?);
        let (channels, own_bell) =
            (Arena::new(&file, usize::MAX).into(), OwnBell(NonNull::from(&[][..])));
        let mut memory = Self { file, seat, seats, row, own_bell, channels };
        memory.own_bell.0 = memory.bell(seat).0.into();
        Ok(memory)
    }

    pub fn seat(&self) -> usize {
        self.seat
    }

    pub fn seats(&self) -> usize {
        self.seats
    }

    /// The arena for channels, which `shm_size` does not bound.
    pub fn channels(&self) -> MutexGuard<'_, Arena> {
        self.channels.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Words that start as zeros, for the channels from one seat to another.
    pub fn channel_words(&self, from: usize, to: usize) -> &ChannelWords {
        // SAFETY: the row has a pair here for each seat.
        unsafe { &self.in_row(from, self.row.channels, self.seats)[to] }
    }

    #[inline(always)]
    pub(super) fn own_bell(&self) -> Bell<'_, AtomicU64> {
        // SAFETY: the bell lies in the front, which `self` keeps mapped.
        Bell(unsafe { self.own_bell.0.as_ref() })
    }

    pub(super) fn bell(&self, seat: usize) -> Bell<'_, AtomicU64> {
        // SAFETY: the row starts with these words.
        Bell(unsafe { self.in_row(seat, 0, self.seats.div_ceil(64)) })
    }

    pub(super) fn mailbox(&self, from: usize, to: usize) -> &PairMailbox<AtomicU64> {
        // SAFETY: the row has a mailbox here for each seat.
        unsafe { &self.in_row(from, self.row.mailboxes, self.seats)[to] }
    }

    /// Settles on one block for all seats without waiting: the first seat's `bid` wins. Returns the
    /// winner and its bid.
    ///
    /// `round` must rise, and no seat may start a new one for this `index` while another may still
    /// come to the last.
    pub(super) fn elect(
        &self,
        round: u64,
        index: usize,
        bid: impl FnOnce() -> Loan,
    ) -> (usize, Loan) {
        // SAFETY: the common part has these words after the prefix, and each row has the bids.
        let (winners, bids) = unsafe {
            let winners =
                self.file.front().base().add(NodeFile::PREFIX).cast::<[AtomicU64; BIDS]>();
            (winners.as_ref(), |seat| &self.in_row::<Bid>(seat, self.row.bids, BIDS)[index])
        };
        let mut winner = winners[index].load(Acquire);
        if winner >> 16 <= round {
            bids(self.seat)
                .iter()
                .zip(bid().0)
                .for_each(|(word, value)| word.store(value, Relaxed));
            let own = (round + 1) << 16 | self.seat as u64;
            winner =
                winners[index].compare_exchange(winner, own, AcqRel, Acquire).err().unwrap_or(own);
        }
        let seat = usize::from(winner as u16);
        (seat, Loan(bids(seat).each_ref().map(|word| word.load(Relaxed))))
    }

    /// # Safety
    /// A row has `count` values at `offset`, which consist of atomic words.
    #[inline(always)]
    unsafe fn in_row<T>(&self, seat: usize, offset: usize, count: usize) -> &[T] {
        assert!(seat < self.seats);
        // SAFETY: the front holds the row, which its seat has backed.
        unsafe {
            let start = self.file.front().base().add(COMMON + seat * self.row.size + offset);
            std::slice::from_raw_parts(start.cast().as_ptr(), count)
        }
    }
}
