//! A getter's items, as they are built and as they arrive.
//!
//! A reply's head has the get's id (with a flag above it for failure), the number of items, and
//! their joined size. The body is the items, joined. If their sizes differ, the end of each follows.

use std::sync::Arc;

use crate::buffer::{self, Need, Piece, Place, Pool, Writer, padded};
use crate::error::{Error, Result, error};
use crate::ids::Rank;
use crate::transport::Frame;

const FAILED: u64 = 1 << 32;
/// A larger buffer is not kept for the next get.
const KEPT: usize = 64 << 10;

/// Where a getter puts its items.
pub struct Reply {
    writer: Writer,
    count: usize,
    /// Each item's end, once two have differed in size.
    ends: Vec<u64>,
    /// An item that was lost fails the get, whatever the getter returns.
    lost: Option<Error>,
    place: Place,
    pool: Arc<Pool>,
}

impl Reply {
    pub(super) fn new(pool: &Arc<Pool>) -> Self {
        let (writer, count, ends, lost, place) = Default::default();
        Self { writer, count, ends, lost, place, pool: Arc::clone(pool) }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, place: Place) {
        self.place = place;
    }

    #[inline(always)]
    pub fn append(&mut self, item: &[u8]) -> Result<()> {
        let size = self.writer.run().len();
        let uniform = self.ends.is_empty() && item.len() * self.count == size;
        if !uniform || self.writer.allowed() < item.len() {
            self.prepare(item.len(), uniform)
                .inspect_err(|error| self.lost = Some(error.clone()))?;
        }
        if let Some(room) = self.writer.claim(item.len()) {
            buffer::copy(room, item);
        }
        self.count += 1;
        Ok(())
    }

    #[inline(never)]
    fn prepare(&mut self, item: usize, uniform: bool) -> Result<()> {
        self.make_room(item.max(256))?;
        if !uniform {
            let (size, known) = (self.writer.run().len(), self.ends.len());
            let room = self.ends.try_reserve(self.count + 1 - known);
            room.map_err(|_| {
                error!(Limit, "there is no memory for more than {} items", self.count)
            })?;
            self.ends
                .extend((known + 1..=self.count).map(|items| (size / self.count * items) as u64));
            self.ends.push((size + item) as u64);
        }
        Ok(())
    }

    fn make_room(&mut self, size: usize) -> Result<()> {
        self.writer.grow(&self.pool, size, self.place, Need::Refusable)?;
        self.writer.allow(usize::MAX);
        Ok(())
    }

    /// The head's words and the body for get `id`.
    #[inline(always)]
    pub(super) fn finish(&mut self, id: u32) -> Result<([u64; 3], Piece)> {
        let size = self.writer.run().len();
        if self.lost.is_some() || !self.ends.is_empty() {
            self.append_ends(size)?;
        }
        Ok(([id.into(), self.count as u64, size as u64], self.writer.seal()))
    }

    #[inline(never)]
    fn append_ends(&mut self, size: usize) -> Result<()> {
        self.lost.take().map_or(Ok(()), Err)?;
        let padding = padded(size) - size;
        self.make_room(padding + 8 * self.ends.len())?;
        if let Some(room) = self.writer.claim(padding + 8 * self.ends.len()) {
            room[padding..].copy_from_slice(buffer::as_bytes(&self.ends));
        }
        Ok(())
    }

    /// The head's words for a get that failed with `text` as its body.
    pub(super) fn failure(id: u32, text: &str) -> [u64; 3] {
        [u64::from(id) | FAILED, 0, text.len() as u64]
    }

    /// Readies it for the next get, once the body has been handed on.
    #[inline(always)]
    pub(super) fn reset(&mut self) {
        (self.count, self.lost) = (0, None);
        self.ends.clear();
        if self.ends.capacity() > KEPT {
            self.ends = Vec::new();
        }
        if self.writer.capacity() <= KEPT && self.writer.rewind() {
            self.writer.allow(usize::MAX);
        } else {
            self.writer.clear();
        }
    }
}

/// One rank's reply, at the get's maker.
pub(super) struct Answer {
    pub source: Rank,
    /// The bytes are then the text of the failure.
    pub failed: bool,
    pub count: usize,
    size: usize,
    body: Piece,
}

impl Answer {
    /// The get's id, and the answer.
    #[inline(always)]
    pub fn read(frame: &mut Frame) -> (u32, Self) {
        let ([id, count, size], body) = (frame.head.words, std::mem::take(&mut frame.body));
        (
            id as u32,
            Self {
                source: frame.source,
                failed: id & FAILED != 0,
                count: count as usize,
                size: size as usize,
                body,
            },
        )
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.body[..self.size]
    }

    /// Each item's end, or nothing if all have one size.
    pub fn ends(&self) -> &[u64] {
        self.body.words().get(self.size.div_ceil(8)..).unwrap_or_default()
    }
}
