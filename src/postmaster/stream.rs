//! Streams: items of one size with no header, which are received as arrays.

use std::cell::Cell;
use std::ptr;
use std::rc::Rc;

use super::lanes::Rules;
use super::parcel::Parcel;
use super::{Host, Postmaster};
pub use crate::abi::Batch;
use crate::buffer::Piece;
use crate::error::{Result, bail};
use crate::memory;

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
    stream: Rc<Stream>,
    batches: Vec<Batch>,
    pieces: Vec<Piece>,
}

/// A postmaster's streams, in order of their ids.
#[derive(Default)]
pub(super) struct Streams(Vec<Received>);

impl Streams {
    fn find(&self, id: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&id, |received| received.stream.id)
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        for Received { stream, batches, pieces } in &mut self.0 {
            batches.clear();
            pieces.clear();
            stream.batches.set(&batches[..]);
        }
    }

    /// As `clear`, and lets go of the lists' memory.
    pub fn reset(&mut self) {
        self.0.iter_mut().for_each(|it| (it.batches, it.pieces) = Default::default());
        self.clear();
    }

    /// Adds a parcel of items, and counts them.
    pub fn add(&mut self, id: u32, item_size: usize, parcel: &Parcel) -> Result<usize> {
        let source = parcel.label.source();
        let Ok(place) = self.find(id) else {
            bail!(
                Mismatch,
                "rank {source} sent items on stream {id}, which this rank has not opened"
            );
        };
        let Received { stream, batches, pieces } = &mut self.0[place];
        if item_size != stream.item_size {
            bail!(
                Mismatch,
                "stream {id} has items of {item_size} bytes on rank {source}, but of {} here",
                stream.item_size
            );
        }
        let (items, count) = (parcel.piece.as_ptr().cast(), parcel.piece.len() / item_size);
        batches.push(Batch { items, count, source: source.0 as i32, lane: parcel.label.lane().0 });
        pieces.push(parcel.piece.clone());
        stream.batches.set(&batches[..]);
        Ok(count)
    }

    /// The pieces behind a stream's batches.
    #[cfg(test)]
    pub fn pieces(&self, id: u32) -> impl Iterator<Item = (&Batch, &Piece)> {
        let received = &self.0[self.find(id).unwrap()];
        received.batches.iter().zip(&received.pieces)
    }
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
        let mut streams = self.streams.borrow_mut();
        if streams.find(id).is_err() {
            memory::check()?;
            streams.0.try_reserve(1)?;
        }
        let place = streams.find(id).unwrap_or_else(|place| {
            let none: &[Batch] = &[];
            let stream = Rc::new(Stream {
                id,
                item_size,
                rules: &**self.lanes.rules(),
                batches: Cell::new(none),
            });
            streams.0.insert(place, Received { stream, batches: Vec::new(), pieces: Vec::new() });
            place
        });
        let stream = &streams.0[place].stream;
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
