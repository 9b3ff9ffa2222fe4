//! One lane's messages: a queue for each rank, and shared ones that store a broadcast or multicast once.
//!
//! A receiver must see a lane's messages in the order of sending, whichever queues they are in. So
//! the queues that are *open* at any time are either ranks' own or one broadcast queue. Before a
//! message goes to the other kind, the open runs are sealed, and `sealed` keeps them in order.

use std::ptr::NonNull;
use std::sync::Arc;

use super::joiner::{JOINED, Joiner};
use super::queue::{Queue, QueueRoute};
use super::{Rules, Sent};
use crate::buffer::{self, Piece, Writer};
use crate::error::{Error, Result, bail, error};
use crate::ids::{LaneId, Rank};
use crate::postmaster::parcel::{Content, Label, Parcel};
use crate::postmaster::{Address, Recipient, record};
use crate::sys::cpu::prefetch;
use crate::{memory, mpi};

/// What a parcel takes on its way, besides its bytes: its places in lists, and its frame.
const PARCEL_COST: usize = 256;
/// Copies of a multicast that take this much in all are made sooner than parcels are sent.
const QUICK_COPIES: usize = 4096;
/// A writer's note counts messages in its high half, and their payload bytes in its low half.
pub const ONE_MESSAGE: usize = 1 << 32;

/// Blocks that the network has yet to read, each with the rank whose queue it came from.
pub type Away = Vec<(Rank, Writer)>;

pub struct MessageQueues {
    queues: Queues,
    books: Books,
    /// The queues that have a block, and those that are open.
    listed: Vec<Recipient>,
    open: Vec<Recipient>,
    multicasts: Queue,
    rules: Arc<Rules>,
}

struct Queues {
    /// Owned. It is no `Box`, which would claim that the header's inline sends cannot reach it.
    ranks: NonNull<[Queue]>,
    all: Queue,
    others: Queue,
    nobody: Queue,
}

impl Drop for Queues {
    fn drop(&mut self) {
        // SAFETY: `MessageQueues::new` leaked this box.
        drop(unsafe { Box::from_raw(self.ranks.as_ptr()) });
    }
}

impl Queues {
    #[inline(always)]
    fn of(&mut self, to: Recipient) -> &mut Queue {
        match to {
            // SAFETY: the queues are this value's, and no send runs while it is borrowed.
            Recipient::One(rank) => unsafe { &mut self.ranks.as_mut()[rank.index()] },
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
    /// The first lane's messages leave as they lie, since most programs have no other.
    #[inline(always)]
    fn route(&self, to: Recipient) -> QueueRoute {
        QueueRoute { to, is_joined: self.id != LaneId(0) }
    }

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

impl MessageQueues {
    pub fn new(id: LaneId, rules: &Arc<Rules>) -> Result<Self> {
        let ranks =
            Box::leak(memory::filled(rules.size(), Queue::default)?.into_boxed_slice()).into();
        let (all, others, nobody, multicasts) = Default::default();
        Ok(Self {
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
            rules: Arc::clone(rules),
        })
    }

    pub fn for_single_ranks(&self) -> NonNull<[Queue]> {
        self.queues.ranks
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.listed);
        prefetch(&self.books);
        prefetch(&self.queues.ranks);
        prefetch(&self.queues.nobody);
        prefetch(&self.multicasts);
    }

    /// Whether any queue has a block. Those that have none are empty, and stay as they are.
    #[inline(always)]
    pub fn is_awake(&self) -> bool {
        !self.listed.is_empty()
            || self.books.charged > 0
            || self.multicasts.writer.has_block()
            || self.queues.nobody.writer.has_block()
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

    #[inline]
    pub fn send(&mut self, to: Recipient, address: Address, payload: &[u8]) -> Result<()> {
        if to == Recipient::Nobody {
            return Ok(());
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
        queue.make_room(&self.rules, self.books.route(to), needed, |queue| {
            self.books.seal(queue, to)
        })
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
        if count < 2 || needed <= self.largest_copied(count) {
            for to in each() {
                if self.queues.of(to).writer.allowed() < needed {
                    self.make_room(to, needed)?;
                }
            }
            return each().try_for_each(|to| self.send(to, address, payload));
        }
        self.reserve_parcels(2 * count)?;
        self.multicasts.make_room(&self.rules, self.books.route(Recipient::All), needed, |_| ())?;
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

    /// The largest multicast to `count` ranks that is queued as copies. One that is stored once takes up
    /// to two parcels for each rank, as it cuts that rank's run in two.
    fn largest_copied(&self, count: usize) -> usize {
        match self.rules.is_capped() {
            true => size_of::<Parcel>(),
            false => (2 * PARCEL_COST).max(QUICK_COPIES / count),
        }
    }

    /// Counts the ranks that are not `MPI_PROC_NULL`.
    fn check_list(&mut self, ranks: &[i32]) -> Result<usize> {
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
            self.queues.of(Recipient::One(Rank(rank as u32))).marked = false;
        }
        checked.map(|()| marked)
    }

    /// Ends the step, and appends its parcels to `outbox` in order. `recycle` must follow.
    #[inline(always)]
    pub fn seal_into(&mut self, outbox: &mut Vec<Parcel>) -> Result<()> {
        let most = self.books.sealed.len() + self.open.len();
        if most > outbox.capacity() - outbox.len() {
            outbox.try_reserve(most)?;
        }
        if !self.books.sealed.is_empty() {
            outbox.append(&mut self.books.sealed);
        }
        self.seal_open().for_each(|parcel| outbox.push(parcel));
        Ok(())
    }

    /// The queues for single ranks, if their runs are all that the step has.
    #[inline(always)]
    pub fn plain_queues(&mut self) -> Option<&mut [Queue]> {
        let is_plain =
            self.books.sealed.is_empty() && !self.queues.all.open && !self.queues.others.open;
        // SAFETY: as in `Queues::of`.
        is_plain.then_some(unsafe { self.queues.ranks.as_mut() })
    }

    /// As `seal_into`, with the small parcels joined to other lanes'.
    #[inline(never)]
    pub fn join_into(&mut self, joiner: &mut Joiner, outbox: &mut Vec<Parcel>) -> Result<()> {
        // These may be one multicast, whose copies must not take more memory than its parcels.
        for parcel in self.books.sealed.drain(..) {
            joiner.add_messages(parcel, PARCEL_COST, outbox)?;
        }
        self.seal_open().try_for_each(|parcel| joiner.add_messages(parcel, JOINED, outbox))
    }

    #[inline(always)]
    fn seal_open(&mut self) -> impl Iterator<Item = Parcel> {
        let (Books { own, id, .. }, queues) = (&self.books, &mut self.queues);
        self.open.iter().filter_map(
            #[inline(always)]
            move |&to| {
                let piece = queues.of(to).seal()?;
                Some(Parcel { label: Label::new(*own, to, *id, Content::Messages), piece })
            },
        )
    }

    /// Readies the lane for the next step, once its parcels have been handed on, and says what it sent.
    /// A caller that will wait for its sends may have their blocks put `away` until then.
    #[inline(always)]
    pub fn recycle(&mut self, mut away: Option<&mut Away>) -> Sent {
        let mut released = false;
        for place in 0..self.listed.len() {
            let to = self.listed[place];
            if let Recipient::One(_) = to
                && let queue = self.queues.of(to)
                && queue.is_ready_again()
            {
                self.books.tally(queue, to);
            } else {
                released |= !self.recycle_queue(to, away.as_deref_mut());
            }
        }
        if released
            | self.multicasts.writer.has_block()
            | self.queues.nobody.writer.has_block()
            | (self.books.charged > 0)
            | (self.books.sealed.capacity() > 4096)
        {
            self.tidy_up(released);
        }
        std::mem::take(&mut self.books.sent)
    }

    /// Says whether the queue stays listed.
    #[inline(never)]
    fn recycle_queue(&mut self, to: Recipient, away: Option<&mut Away>) -> bool {
        let queue = self.queues.of(to);
        self.books.tally(queue, to);
        if let Recipient::One(rank) = to
            && let Some(away) = away
            && away.try_reserve(1).is_ok()
            && let Some(writer) = queue.send_away(&self.rules, to)
        {
            away.push((rank, writer));
        } else {
            queue.listed = queue.recycle(&self.rules, self.books.route(to), queue.open);
        }
        queue.listed
    }

    /// Gives the queues their blocks again, so that a large step needs only one, which stays in the cache.
    pub fn take_back(&mut self, away: &mut Away) {
        while let Some((rank, writer)) = away.pop() {
            self.queues.of(Recipient::One(rank)).take_back(&self.rules, writer);
        }
    }

    #[inline(never)]
    fn tidy_up(&mut self, released: bool) {
        if released {
            self.forget_released();
        }
        if self.multicasts.writer.has_block() {
            self.multicasts.recycle(&self.rules, self.books.route(Recipient::All), false);
        }
        self.queues.nobody.tidy_scrap();
        self.rules.refund(std::mem::take(&mut self.books.charged));
        if self.books.sealed.capacity() > 4096 {
            self.books.sealed.shrink_to(2048);
        }
    }

    /// Drops what is queued, and lets go of every block.
    pub fn reset(&mut self) {
        let rules = &*self.rules;
        self.listed.drain(..).for_each(|to| self.queues.of(to).reset(rules, 0));
        self.open.clear();
        self.multicasts.reset(rules, 0);
        self.queues.nobody.reset(rules, 0);
        rules.refund(std::mem::take(&mut self.books.charged));
        (self.books.sealed, self.books.sent) = Default::default();
    }

    fn forget_released(&mut self) {
        self.listed.retain(|&to| self.queues.of(to).listed);
        self.open.retain(|&to| {
            let queue = self.queues.of(to);
            queue.open = queue.listed;
            queue.open
        });
    }

    /// Makes every next write ask for room, and so meet the rules, in this step and in later ones.
    pub fn disarm(&mut self) {
        self.close_unless(false);
    }

    pub fn is_empty(&mut self) -> bool {
        self.books.sealed.is_empty()
            && self.open.iter().all(|&to| self.queues.of(to).writer.run().is_empty())
    }
}
