//! Copies the small runs of many lanes and outlets into one parcel for each recipient: a *pack*.
//!
//! Messages leave in the order of their lanes, so a pack is closed before anything that must follow it
//! and cannot join it. Items need no such care, since their receiver sorts its batches.

use std::ptr::NonNull;
use std::sync::Arc;

use super::queue::{Queue, QueueRoute};
use super::{Lane, Outlet, Rules, Sent};
use crate::buffer::{self, Piece, padded};
use crate::error::{Result, error};
use crate::ids::{LaneId, Rank};
use crate::memory;
use crate::postmaster::Recipient;
use crate::postmaster::pack::PackEntry;
use crate::postmaster::parcel::{Content, Label, Parcel};

/// The longest run that is joined. Copying so much takes less time than a parcel of its own.
pub const JOINED: usize = 1024;

/// The packs of one kind.
struct Packs {
    content: Content,
    /// For each rank, all ranks and the others. Empty until one is needed.
    queues: Vec<Queue>,
    /// Those that have a block, and those that have a run. Both have room for all.
    listed: Vec<Recipient>,
    open: Vec<Recipient>,
}

impl Packs {
    fn new(content: Content) -> Self {
        Self { content, queues: Vec::new(), listed: Vec::new(), open: Vec::new() }
    }

    /// The place of a recipient's pack. It is past the end while there are none.
    #[inline(always)]
    fn place(to: Recipient) -> usize {
        match to {
            Recipient::One(rank) => rank.index() + 2,
            Recipient::All => 0,
            _ => 1,
        }
    }

    /// A pack that is open, and has room for `size` more bytes.
    #[inline(always)]
    fn with_room(&mut self, rules: &Rules, to: Recipient, size: usize) -> Result<&mut Queue> {
        if self.queues.get(Self::place(to)).is_none_or(|pack| pack.writer.allowed() < size) {
            self.make_room(rules, to, size)?;
        }
        Ok(&mut self.queues[Self::place(to)])
    }

    #[inline(never)]
    fn make_room(&mut self, rules: &Rules, to: Recipient, size: usize) -> Result<()> {
        if self.queues.is_empty() {
            let count = rules.size() + 2;
            self.listed.try_reserve(count)?;
            self.open.try_reserve(count)?;
            self.queues = memory::filled(count, Queue::default)?;
        }
        let pack = &mut self.queues[Self::place(to)];
        if !std::mem::replace(&mut pack.listed, true) {
            self.listed.push(to);
        }
        if !std::mem::replace(&mut pack.open, true) {
            self.open.push(to);
        }
        pack.grow(rules, QueueRoute { to, is_joined: true }, size)
    }

    /// Ends the run of one pack, which stays open.
    fn seal(&mut self, rules: &Rules, to: Recipient, outbox: &mut Vec<Parcel>) -> Result<()> {
        match self.queues.get_mut(Self::place(to)).and_then(Queue::seal) {
            Some(piece) => {
                let label = Label::new(rules.own, to, LaneId(0), self.content);
                memory::push(outbox, Parcel { label, piece })
            }
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn close(&mut self, rules: &Rules, outbox: &mut Vec<Parcel>) -> Result<()> {
        for place in 0..self.open.len() {
            let to = self.open[place];
            self.seal(rules, to, outbox)?;
            let pack = &mut self.queues[Self::place(to)];
            (pack.open, pack.writer.note) = (false, 0);
            pack.writer.forbid();
        }
        self.open.clear();
        Ok(())
    }

    #[inline(always)]
    fn recycle(&mut self, rules: &Rules) {
        self.listed.retain(|&to| {
            let pack = &mut self.queues[Self::place(to)];
            pack.listed = pack.recycle(rules, QueueRoute { to, is_joined: true }, false);
            pack.listed
        });
    }
}

#[inline(always)]
fn append(pack: &mut Queue, entry: PackEntry, run: &[u8]) -> Result<()> {
    let room = pack.writer.claim_noting(8 + padded(run.len()), 0);
    let (word, rest) = room.ok_or_else(|| error!(Internal, "a pack has no room"))?.split_at_mut(8);
    word.copy_from_slice(&entry.word().to_ne_bytes());
    buffer::copy(rest, run);
    Ok(())
}

pub struct Joiner {
    messages: Packs,
    /// Each writer's note is the item size that its pack last stated.
    items: Packs,
    /// What has handed over pieces in this exchange, and gets its blocks back when they have gone.
    lanes: Vec<NonNull<Lane>>,
    outlets: Vec<NonNull<Outlet>>,
    sent: Sent,
    rules: Arc<Rules>,
}

impl Joiner {
    pub fn new(rules: &Arc<Rules>) -> Self {
        let (messages, items) =
            (Packs::new(Content::PackOfMessages), Packs::new(Content::PackOfItems));
        let (lanes, outlets, sent) = Default::default();
        Self { messages, items, lanes, outlets, sent, rules: Arc::clone(rules) }
    }

    #[inline(always)]
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Takes a lane's next parcel of messages, and joins it to others if it has at most `limit` bytes.
    #[inline(always)]
    pub fn add_messages(
        &mut self,
        parcel: Parcel,
        limit: usize,
        outbox: &mut Vec<Parcel>,
    ) -> Result<()> {
        let (Self { messages: packs, rules, .. }, to) = (self, parcel.label.to());
        // As in a lane, the packs that are open are either ranks' own or one for a broadcast.
        let is_single = |to| matches!(to, Recipient::One(_));
        if packs.open.first().is_some_and(|&open| open != to && !(is_single(open) && is_single(to)))
        {
            packs.close(rules, outbox)?;
        }
        let size = parcel.piece.len();
        if size > limit {
            packs.seal(rules, to, outbox)?;
            return memory::push(outbox, parcel);
        }
        let entry =
            PackEntry { stream: 0, lane: parcel.label.lane().0 as u16, count: (size / 8) as u16 };
        append(packs.with_room(rules, to, 8 + size)?, entry, &parcel.piece)
    }

    /// The fast way to `add_items`, for the first `size` bytes of `words`, with room at hand.
    #[inline(always)]
    pub fn try_add_items(
        &mut self,
        to: Rank,
        entry: PackEntry,
        item_size: usize,
        words: [u64; 4],
        size: usize,
    ) -> bool {
        let Some(pack) = self.items.queues.get_mut(Packs::place(Recipient::One(to))) else {
            return false;
        };
        let ([a, b, c, d], writer) = (words, &mut pack.writer);
        let is_added = writer.note == item_size
            && writer.append_first([entry.word(), a, b, c, d], 8 + size.next_multiple_of(8));
        if is_added {
            self.sent.items += u64::from(entry.count);
            self.sent.bytes += size as u64;
        }
        is_added
    }

    /// Copies an outlet's items, which have at most `JOINED` bytes.
    #[inline(always)]
    pub fn add_items(
        &mut self,
        to: Recipient,
        lane: LaneId,
        stream: u32,
        item_size: usize,
        run: &[u8],
    ) -> Result<()> {
        let count = if run.len() == item_size { 1 } else { run.len() as u16 / item_size as u16 };
        let pack = self.items.with_room(&self.rules, to, 16 + padded(run.len()))?;
        if pack.writer.note != item_size {
            pack.writer.note = item_size;
            append(pack, PackEntry::item_size(item_size), &[])?;
        }
        append(pack, PackEntry { stream, lane: lane.0 as u16, count }, run)?;
        self.count(to, count.into(), run.len());
        Ok(())
    }

    /// Sends an outlet's items where they lie.
    pub fn pass_items(
        &mut self,
        to: Recipient,
        lane: LaneId,
        stream: u32,
        item_size: usize,
        piece: Piece,
        outbox: &mut Vec<Parcel>,
    ) -> Result<()> {
        self.count(to, piece.len() / item_size, piece.len());
        let content = Content::Items { stream, item_size: item_size as u32 };
        memory::push(outbox, Parcel { label: Label::new(self.rules.own, to, lane, content), piece })
    }

    #[inline(always)]
    fn count(&mut self, to: Recipient, items: usize, bytes: usize) {
        let copies = to.count(self.rules.size());
        self.sent.items += (copies * items) as u64;
        self.sent.bytes += (copies * bytes) as u64;
    }

    pub fn recycle_later(&mut self, lane: &Lane) -> Result<()> {
        memory::push(&mut self.lanes, lane.into())
    }

    pub fn recycle_outlet_later(&mut self, outlet: &Outlet) -> Result<()> {
        memory::push(&mut self.outlets, outlet.into())
    }

    pub fn seal_into(&mut self, outbox: &mut Vec<Parcel>) -> Result<()> {
        self.messages.close(&self.rules, outbox)?;
        self.items.close(&self.rules, outbox)
    }

    /// Readies all that it was given for the next step, and says what they sent.
    #[inline(never)]
    pub fn recycle(&mut self) -> Sent {
        let mut sent = std::mem::take(&mut self.sent);
        // SAFETY: lanes and outlets live as long as the `Lanes` that this joiner belongs to.
        unsafe {
            self.lanes.drain(..).for_each(|lane| sent.add(lane.as_ref().recycle_messages(None)));
            self.outlets.drain(..).for_each(|outlet| outlet.as_ref().recycle());
        }
        self.messages.recycle(&self.rules);
        self.items.recycle(&self.rules);
        sent
    }

    /// Whether any pack has a block, which only further steps will free.
    #[inline(always)]
    pub fn has_blocks(&self) -> bool {
        !(self.messages.listed.is_empty() && self.items.listed.is_empty())
    }
}
