//! Streams: items of one size with no header, which are received as arrays.

use std::cell::Cell;
use std::ptr;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::lanes::Rules;
use super::pack::{PackEntry, Unpacker};
use super::parcel::{Content, Parcel};
use super::{Host, Postmaster, Recipient};
pub use crate::abi::Batch;
use crate::buffer::Piece;
use crate::error::{Error, Result, bail, error};
use crate::memory;
use crate::sys::cpu::prefetch;

/// How far ahead of a pack's runs to fetch, in bytes. They are in another core's cache.
const FETCH_AHEAD: usize = 1024;
/// Until its batches are sorted, a batch's lane has its kind of recipient from this bit on.
const KIND_SHIFT: u32 = 16;
/// A list keeps room for this many entries, however few a step brings.
const KEPT: usize = 256;
const LARGEST_ITEM: usize = 1 << 30;

pub struct Stream {
    id: u32,
    item_size: usize,
    /// Tells which postmaster it belongs to.
    rules: *const Rules,
    /// Written only during delivery, so that in between any thread may read it.
    batches: Cell<*const [Batch]>,
}

impl Stream {
    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn item_size(&self) -> usize {
        self.item_size
    }

    /// What the last exchange brought. It lasts until the next delivery.
    pub fn batches(&self) -> *const [Batch] {
        self.batches.get()
    }

    pub(super) fn belongs_to(&self, rules: &Rules) -> bool {
        ptr::eq(self.rules, rules)
    }
}

struct Received {
    id: u32,
    item_size: usize,
    stream: Rc<Stream>,
    batches: Vec<Batch>,
    /// How many of them the host has been shown. A quiesce adds those of several steps.
    published: usize,
    /// Whether those after them are out of order, or have a kind of recipient in their lanes.
    is_untidy: bool,
}

/// A postmaster's streams. A step costs nothing for those that it brings no items for.
#[derive(Default)]
pub(super) struct Streams {
    all: Vec<Received>,
    places: FxHashMap<u32, usize>,
    /// The places of those that have batches. It has room for all.
    filled: Vec<usize>,
    /// What the batches lie in.
    pieces: Vec<Piece>,
}

/// Empties a list, and gives up the room that a burst has left.
fn recycle<T>(list: &mut Vec<T>) {
    let used = list.len();
    list.clear();
    if list.capacity() > KEPT.max(8 * used) {
        list.shrink_to(KEPT.max(2 * used));
    }
}

impl Streams {
    #[inline(always)]
    pub fn clear(&mut self) {
        if !self.pieces.is_empty() {
            self.clear_filled();
        }
    }

    #[inline(never)]
    fn clear_filled(&mut self) {
        for place in self.filled.drain(..) {
            let Received { stream, batches, published, .. } = &mut self.all[place];
            recycle(batches);
            *published = 0;
            stream.batches.set(&batches[..]);
        }
        recycle(&mut self.pieces);
    }

    /// As `clear`, and lets go of the lists' memory.
    pub fn reset(&mut self) {
        self.clear_filled();
        self.pieces = Vec::new();
        for Received { stream, batches, .. } in &mut self.all {
            *batches = Vec::new();
            stream.batches.set(&batches[..]);
        }
    }

    /// Adds a parcel of items, and counts them and their bytes. Those that cannot be added are left out,
    /// and make `outcome` a failure. `publish` must follow.
    #[inline(always)]
    pub fn add(&mut self, parcel: &Parcel, outcome: &mut Result<()>) -> (usize, usize) {
        let (source, (mut items, mut bytes)) = (parcel.label.source(), (0, 0));
        let mut fail = |error| *outcome = std::mem::replace(outcome, Ok(())).and(Err(error));
        if let Err(error) = memory::push(&mut self.pieces, parcel.piece.clone()) {
            fail(error);
            return (0, 0);
        }
        let kind = match parcel.label.to() {
            Recipient::One(_) => 0,
            Recipient::All => 1,
            _ => 2,
        };
        let batch = |lane: u32, count, run: &[u8]| Batch {
            items: run.as_ptr().cast(),
            count,
            source: source.0 as i32,
            lane: lane | kind << KIND_SHIFT,
        };
        let mut place = 0;
        if let Content::Items { stream, item_size } = parcel.label.content() {
            let (run, count) = (&parcel.piece, parcel.piece.len() / item_size as usize);
            let batch = batch(parcel.label.lane().0, count, run);
            match self.add_batch(&mut place, stream, item_size as usize, batch) {
                Ok(()) => (items, bytes) = (count, run.len()),
                Err(error) => fail(error),
            }
            return (items, bytes);
        }
        let mut runs = Unpacker::new(parcel.piece.words());
        while let Some((first, item_size, run)) = runs.next() {
            prefetch(run.as_ptr().wrapping_add(FETCH_AHEAD));
            let (mut lane, count) = (first.lane, first.count.into());
            if let Err(error) =
                self.add_batch(&mut place, first.stream, item_size, batch(lane.into(), count, run))
            {
                fail(error);
                continue;
            }
            // The runs that follow are often like it, and need none of those checks.
            let batches = &mut self.all[place].batches;
            let mut added = 0;
            for room in batches.spare_capacity_mut() {
                let Some((next_lane, run)) = runs.next_like(PackEntry { lane, ..first }) else {
                    break;
                };
                prefetch(run.as_ptr().wrapping_add(FETCH_AHEAD));
                room.write(batch(next_lane.into(), count, run));
                (lane, added) = (next_lane, added + 1);
            }
            (items, bytes) = (items + (1 + added) * count, bytes + (1 + added) * run.len());
            // SAFETY: so many have just been written there.
            unsafe { batches.set_len(batches.len() + added) };
        }
        runs.check_whole(source).unwrap_or_else(fail);
        (items, bytes)
    }

    /// `place` is that of the stream which the last batch was for.
    #[inline(always)]
    fn add_batch(
        &mut self,
        place: &mut usize,
        id: u32,
        item_size: usize,
        batch: Batch,
    ) -> Result<()> {
        let is_at = |place: usize| self.all.get(place).is_some_and(|received| received.id == id);
        if !is_at(*place) {
            *place = match is_at(*place + 1) {
                true => *place + 1,
                false => *self.places.get(&id).ok_or_else(|| not_opened(id, batch.source))?,
            };
        }
        let Received { item_size: own_size, batches, is_untidy, .. } = &mut self.all[*place];
        if item_size != *own_size {
            return Err(other_size(id, batch.source, item_size, *own_size));
        }
        if batches.len() == batches.capacity() {
            batches.try_reserve(1)?;
        }
        // Parcels come in order of source.
        match batches.last() {
            Some(last) if last.lane > batch.lane && last.source == batch.source => {
                *is_untidy = true
            }
            Some(_) => {}
            None => self.filled.push(*place),
        }
        if batch.lane >> KIND_SHIFT != 0 {
            *is_untidy = true;
        }
        batches.push(batch);
        Ok(())
    }

    /// Puts the step's batches in order, and shows them to the host.
    pub fn publish(&mut self) {
        for &place in &self.filled {
            let Received { stream, batches, published, is_untidy, .. } = &mut self.all[place];
            if std::mem::take(is_untidy) {
                let new = &mut batches[*published..];
                new.sort_unstable_by_key(|batch| {
                    (batch.source, batch.lane.rotate_left(KIND_SHIFT))
                });
                new.iter_mut().for_each(|batch| batch.lane &= (1 << KIND_SHIFT) - 1);
            }
            *published = batches.len();
            stream.batches.set(&batches[..]);
        }
    }

    /// A stream's batches, each with its items.
    #[cfg(test)]
    pub fn read(&self, id: u32) -> impl Iterator<Item = (&Batch, &[u8])> {
        let received = &self.all[self.places[&id]];
        received.batches.iter().map(|batch| {
            let holds = |piece: &&Piece| piece.as_ptr_range().contains(&batch.items.cast());
            let piece = self.pieces.iter().find(holds).unwrap();
            let start = batch.items.addr() - piece.as_ptr().addr();
            (batch, &piece[start..start + batch.count * received.item_size])
        })
    }
}

#[cold]
fn not_opened(id: u32, source: i32) -> Error {
    error!(Mismatch, "rank {source} sent items on stream {id}, which this rank has not opened")
}

#[cold]
fn other_size(id: u32, source: i32, theirs: usize, own: usize) -> Error {
    error!(Mismatch, "stream {id} has items of {theirs} bytes on rank {source}, but of {own} here")
}

impl<H: Host> Postmaster<H> {
    /// The stream `id`, which is made if need be, and lasts as long as the postmaster.
    pub fn stream(&self, id: u32, item_size: usize) -> Result<Rc<Stream>> {
        self.context.check_open()?;
        if item_size == 0 {
            bail!(Argument, "the item size is 0, but must be at least 1");
        }
        if item_size > LARGEST_ITEM {
            bail!(Limit, "the item size is {item_size}, but may be at most {LARGEST_ITEM}");
        }
        let Streams { all, places, filled, .. } = &mut *self.streams.borrow_mut();
        if !places.contains_key(&id) {
            all.try_reserve(1)?;
            places.try_reserve(1)?;
            filled.try_reserve(all.len() + 1 - filled.len())?;
            let none: &[Batch] = &[];
            let stream =
                Stream { id, item_size, rules: &**self.lanes.rules(), batches: Cell::new(none) };
            all.push(Received {
                id,
                item_size,
                stream: memory::rc(stream)?,
                batches: Vec::new(),
                published: 0,
                is_untidy: false,
            });
            places.insert(id, all.len() - 1);
        }
        let stream = &all[places[&id]].stream;
        if stream.item_size != item_size {
            bail!(
                Argument,
                "stream {id} is already open with items of {} bytes, not {item_size}",
                stream.item_size
            );
        }
        Ok(Rc::clone(stream))
    }
}
