//! One lane: a queue for each rank, and shared ones that store a broadcast or multicast once.
//!
//! A receiver must see a lane's messages in the order of sending, whichever queues they are in. So
//! the queues that are *open* at any time are either ranks' own or one broadcast queue. Before a
//! message goes to the other kind, the open runs are sealed, and `sealed` keeps them in order.

use std::cell::RefCell;
use std::sync::Arc;

use super::queue::Queue;
use super::{Outlet, Rules, Sent};
use crate::buffer::{self, Piece};
use crate::error::{Error, Result, bail, error};
use crate::ids::{LaneId, Rank};
use crate::memory;
use crate::mpi;
use crate::postmaster::parcel::{Content, Label, Parcel};
use crate::postmaster::{Address, Recipient, Stream, record};

/// A multicast this small takes less memory as copies than as parcels.
const COPIED_MULTICAST: usize = size_of::<Parcel>();
/// What a parcel takes on its way, besides its bytes: its places in lists, and its frame.
const PARCEL_COST: usize = 256;
/// A writer's note counts messages in its high half, and their payload bytes in its low half.
const ONE_MESSAGE: usize = 1 << 32;

/// Where a lane's queues for single ranks are. Lanes and postmasters start with one, for the inline
/// sends in the C header, which append short records as `try_reserve` does. Programs have that code
/// compiled in, so if a queue or a record ever changes, `count` must become 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct QueueTable {
    queues: *mut Queue,
    count: usize,
}

const _: () = assert!(size_of::<Queue>() == 64);

#[repr(C, align(128))]
pub struct Lane {
    pub(super) table: QueueTable,
    queues: Queues,
    books: Books,
    /// The queues that have a block, and those that are open.
    listed: Vec<Recipient>,
    open: Vec<Recipient>,
    multicasts: Queue,
    /// Sorted by stream, then recipient. The host holds their addresses.
    #[expect(clippy::vec_box, reason = "an outlet must not move")]
    outlets: Vec<Box<RefCell<Outlet>>>,
    rules: Arc<Rules>,
}

struct Queues {
    ranks: Box<[Queue]>,
    all: Queue,
    others: Queue,
    nobody: Queue,
}

impl Queues {
    #[inline(always)]
    fn of(&mut self, to: Recipient) -> &mut Queue {
        match to {
            Recipient::One(rank) => &mut self.ranks[rank.index()],
            Recipient::All => &mut self.all,
            Recipient::Others => &mut self.others,
            Recipient::Nobody => &mut self.nobody,
        }
    }
}

/// What the lane has sealed and counted.
struct Books {
    id: LaneId,
    own: Rank,
    size: usize,
    sealed: Vec<Parcel>,
    /// What its parcels count against `max_buffer`.
    charged: usize,
    sent: Sent,
}

impl Books {
    #[inline(always)]
    fn count(&mut self, copies: usize, messages: usize, bytes: usize) {
        self.sent.messages += (copies * messages) as u64;
        self.sent.bytes += (copies * bytes) as u64;
    }

    #[inline(always)]
    fn tally(&mut self, queue: &mut Queue, to: Recipient) {
        let note = std::mem::take(&mut queue.writer.note);
        self.count(to.count(self.size), note / ONE_MESSAGE, note % ONE_MESSAGE);
    }

    #[inline(always)]
    fn seal(&mut self, queue: &mut Queue, to: Recipient) {
        if let Some(piece) = queue.seal() {
            self.tally(queue, to);
            self.file(to, Content::Messages, piece);
        }
    }

    #[inline(always)]
    fn file(&mut self, to: Recipient, content: Content, piece: Piece) {
        self.sealed.push(Parcel { label: Label::new(self.own, to, self.id, content), piece });
    }
}

#[cold]
fn no_memory() -> Error {
    error!(Limit, "there is no memory to queue this")
}

impl Lane {
    pub(super) fn new(id: LaneId, rules: &Arc<Rules>) -> Result<Self> {
        let mut ranks = Vec::new();
        ranks.try_reserve_exact(rules.size()).map_err(|_| no_memory())?;
        ranks.resize_with(rules.size(), Queue::default);
        let (all, others, nobody, multicasts) = Default::default();
        let mut ranks: Box<[Queue]> = ranks.into();
        Ok(Self {
            table: QueueTable { queues: ranks.as_mut_ptr(), count: ranks.len() },
            queues: Queues { ranks, all, others, nobody },
            books: Books {
                id,
                own: rules.own,
                size: rules.size(),
                sealed: Vec::new(),
                charged: 0,
                sent: Sent::default(),
            },
            listed: Vec::new(),
            open: Vec::new(),
            multicasts,
            outlets: Vec::new(),
            rules: Arc::clone(rules),
        })
    }

    /// Checks a rank, `PST_ALL_RANKS` or `PST_OTHER_RANKS` that the host named.
    #[inline(always)]
    pub fn recipient(&self, rank: i32) -> Result<Recipient> {
        Recipient::checked(rank, self.books.size)
    }

    /// The fast way to `reserve`: only for one rank, with room at hand. It checks `rank` itself.
    #[inline(always)]
    pub fn try_reserve(&mut self, rank: i32, address: Address, size: usize) -> Option<&mut [u8]> {
        let writer = &mut self.queues.ranks.get_mut(rank as u32 as usize)?.writer;
        // A writer is never left with enough allowed to overflow its note.
        record::append(writer, address, size, ONE_MESSAGE.wrapping_add(size))
    }

    /// Queues a message, and returns its payload to fill before the lane's next call.
    pub fn reserve(&mut self, to: Recipient, address: Address, size: usize) -> Result<&mut [u8]> {
        if to == Recipient::Nobody {
            return self.queues.nobody.scrap(&self.rules, size);
        }
        let needed = record::size(address, size);
        if self.queues.of(to).writer.allowed() < needed {
            self.make_room(to, needed)?;
        }
        self.books.count(to.count(self.books.size), 1, size);
        record::append(&mut self.queues.of(to).writer, address, size, 0).ok_or_else(no_memory)
    }

    #[inline(never)]
    pub fn send(&mut self, to: Recipient, address: Address, payload: &[u8]) -> Result<()> {
        if to == Recipient::Nobody {
            return self.rules.check_open();
        }
        self.reserve(to, address, payload.len()).map(|room| buffer::copy(room, payload))
    }

    #[inline(never)]
    fn make_room(&mut self, to: Recipient, needed: usize) -> Result<()> {
        self.rules.check_may_send(to)?;
        self.reserve_parcels(1)?;
        self.open.try_reserve(1)?;
        self.listed.try_reserve(1)?;
        if !self.queues.of(to).open {
            self.close_unless(matches!(to, Recipient::One(_)));
            self.queues.of(to).open = true;
            self.open.push(to);
        }
        let queue = self.queues.of(to);
        if !std::mem::replace(&mut queue.listed, true) {
            self.listed.push(to);
        }
        self.books.tally(queue, to);
        queue.make_room(&self.rules, to, needed, |queue| self.books.seal(queue, to))
    }

    /// Makes sure that `count` parcels, and then every open run, can be sealed without failing.
    fn reserve_parcels(&mut self, count: usize) -> Result<()> {
        let later = self.open.len() + 1;
        if self.rules.is_capped() {
            // Two for each rank are among the few words that a rank costs anyway.
            let parcels = (self.books.sealed.len() + count).saturating_sub(2 * self.books.size);
            let more = (parcels * PARCEL_COST).saturating_sub(self.books.charged);
            self.books.charged += self.rules.charge(more, 0)?;
        }
        self.books.sealed.try_reserve(count + later).map_err(|_| no_memory())
    }

    /// Closes the open queues, unless they and the next message are both for single ranks.
    fn close_unless(&mut self, next_is_single: bool) {
        if next_is_single && matches!(self.open.first(), Some(Recipient::One(_))) {
            return;
        }
        for to in self.open.drain(..) {
            let queue = self.queues.of(to);
            self.books.seal(queue, to);
            queue.disarm(&self.rules);
            queue.open = false;
        }
    }

    /// Queues one message for each of `ranks`, or for none.
    pub fn multicast(&mut self, ranks: &[i32], address: Address, payload: &[u8]) -> Result<()> {
        let count = self.check_list(ranks)?;
        let real = || ranks.iter().filter(|&&rank| rank >= 0);
        let each = || real().map(|&rank| Recipient::One(Rank(rank as u32)));
        let needed = record::size(address, payload.len());
        if needed <= COPIED_MULTICAST || count < 2 {
            for to in each() {
                if self.queues.of(to).writer.allowed() < needed {
                    self.make_room(to, needed)?;
                }
            }
            return each().try_for_each(|to| self.send(to, address, payload));
        }
        self.reserve_parcels(2 * count)?;
        self.multicasts.make_room(&self.rules, Recipient::All, needed, |_| ())?;
        let room = record::append(&mut self.multicasts.writer, address, payload.len(), 0);
        room.ok_or_else(no_memory)?.copy_from_slice(payload);
        let piece = self.multicasts.seal().unwrap_or_default();
        self.close_unless(true);
        for to in each() {
            self.books.seal(self.queues.of(to), to);
            self.books.file(to, Content::Messages, piece.clone());
        }
        self.books.count(count, 1, payload.len());
        Ok(())
    }

    /// Counts the ranks that are not `MPI_PROC_NULL`.
    fn check_list(&mut self, ranks: &[i32]) -> Result<usize> {
        self.rules.check_open()?;
        let mut marked = 0;
        let checked = ranks.iter().try_for_each(|&rank| {
            let Some(to) = mpi::rank_or_null(rank, self.books.size)?.map(Recipient::One) else {
                return Ok(());
            };
            self.rules.check_may_send(to)?;
            if std::mem::replace(&mut self.queues.of(to).marked, true) {
                bail!(Argument, "rank {rank} is in the list twice");
            }
            marked += 1;
            Ok(())
        });
        for &rank in ranks.iter().filter(|&&rank| rank >= 0).take(marked) {
            self.queues.ranks[rank as usize].marked = false;
        }
        checked.map(|()| marked)
    }

    /// This lane's writer for `stream`'s items to `to`. It stays where it is.
    pub fn outlet(&mut self, stream: &Stream, to: Recipient) -> Result<&RefCell<Outlet>> {
        if !stream.belongs_to(&self.rules) {
            bail!(Argument, "the stream and the lane belong to different postmasters");
        }
        self.rules.check_may_send(to)?;
        let found =
            self.outlets.binary_search_by_key(&(stream.id(), to), |outlet| outlet.borrow().key());
        if let Err(place) = found {
            self.outlets.try_reserve(1)?;
            self.outlets
                .insert(place, memory::boxed(RefCell::new(Outlet::new(stream, to, &self.rules)))?);
        }
        Ok(&self.outlets[found.unwrap_or_else(|place| place)])
    }

    /// Ends the lane's step, and appends its parcels to `outbox` in order, unless there is no memory for
    /// that. `recycle` must follow.
    #[inline(always)]
    pub(in crate::postmaster) fn seal_into(&mut self, outbox: &mut Vec<Parcel>) -> bool {
        let most = self.books.sealed.len() + self.open.len() + self.outlets.len();
        if most > outbox.capacity() - outbox.len() && outbox.try_reserve(most).is_err() {
            return false;
        }
        if !self.books.sealed.is_empty() {
            outbox.append(&mut self.books.sealed);
        }
        let Books { own, id, .. } = self.books;
        for &to in &self.open {
            if let Some(piece) = self.queues.of(to).seal() {
                outbox.push(Parcel { label: Label::new(own, to, id, Content::Messages), piece });
            }
        }
        for outlet in &mut self.outlets {
            if let Some((to, content, piece)) = outlet.get_mut().seal() {
                outbox.push(Parcel { label: Label::new(own, to, id, content), piece });
            }
        }
        true
    }

    /// Readies the lane for the next step, once its parcels have been handed on, and says what it sent.
    #[inline(always)]
    pub(in crate::postmaster) fn recycle(&mut self) -> Sent {
        let mut released = false;
        for &to in &self.listed {
            let queue = self.queues.of(to);
            self.books.tally(queue, to);
            queue.listed = queue.recycle(&self.rules, to, queue.open);
            released |= !queue.listed;
        }
        if released {
            self.forget_released();
        }
        if self.multicasts.writer.capacity() > 0 {
            self.multicasts.recycle(&self.rules, Recipient::All, false);
        }
        self.queues.nobody.tidy_scrap();
        self.rules.refund(std::mem::take(&mut self.books.charged));
        for outlet in &mut self.outlets {
            outlet.get_mut().recycle(&mut self.books.sent);
        }
        let sealed = &mut self.books.sealed;
        if sealed.capacity() > 4096 {
            sealed.shrink_to(2048);
        }
        std::mem::take(&mut self.books.sent)
    }

    /// Drops what is queued, and lets go of every block.
    pub(in crate::postmaster) fn reset(&mut self) {
        let rules = &*self.rules;
        self.listed.drain(..).for_each(|to| self.queues.of(to).reset(rules, 0));
        self.open.clear();
        self.multicasts.reset(rules, 0);
        self.queues.nobody.reset(rules, 0);
        self.outlets.iter_mut().for_each(|outlet| outlet.get_mut().reset());
        rules.refund(std::mem::take(&mut self.books.charged));
        (self.books.sealed, self.books.sent) = Default::default();
    }

    #[inline(never)]
    fn forget_released(&mut self) {
        self.listed.retain(|&to| self.queues.of(to).listed);
        self.open.retain(|&to| {
            let queue = self.queues.of(to);
            queue.open = queue.listed;
            queue.open
        });
    }

    /// Makes every next write ask for room, and so meet the rules, in this step and in later ones.
    pub(in crate::postmaster) fn disarm(&mut self) {
        self.close_unless(false);
        self.outlets.iter_mut().for_each(|outlet| outlet.get_mut().disarm());
    }

    pub(in crate::postmaster) fn is_empty(&mut self) -> bool {
        self.books.sealed.is_empty()
            && self.open.iter().all(|&to| self.queues.of(to).writer.run().is_empty())
            && self.outlets.iter().all(|outlet| outlet.borrow().is_empty())
    }
}
