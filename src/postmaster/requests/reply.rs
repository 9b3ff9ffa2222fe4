//! A getter's items, as they are built and as they arrive.
//!
//! A reply's head has the get's id (with a flag above it for failure), the number of items, and
//! their joined size. The body is the items, joined. If their sizes differ, the end of each follows.

use std::sync::Arc;

use super::SMALL;
use crate::buffer::{self, Need, Piece, Writer, padded};
use crate::error::{Error, Result, error};
use crate::ids::Rank;
use crate::postmaster::Recipient;
use crate::postmaster::lanes::Rules;
use crate::transport::View;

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
    to: Rank,
    rules: Arc<Rules>,
}

impl Reply {
    pub(in crate::postmaster) fn new(rules: &Arc<Rules>) -> Self {
        let (writer, count, ends, lost, to) = Default::default();
        Self { writer, count, ends, lost, to, rules: Arc::clone(rules) }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, to: Rank) {
        self.to = to;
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
        self.writer.grow(
            &self.rules.pool,
            size,
            self.rules.place(Recipient::One(self.to)),
            Need::Refusable,
        )?;
        self.writer.allow(usize::MAX);
        Ok(())
    }

    /// The head's words for get `id`, if `body` is small and all there is to send. `reuse` follows.
    #[inline(always)]
    pub(super) fn plain_head(&self, id: u32) -> Option<[u64; 3]> {
        let size = self.body().len();
        (self.lost.is_none() && self.ends.is_empty() && size <= SMALL).then_some([
            id.into(),
            self.count as u64,
            size as u64,
        ])
    }

    #[inline(always)]
    pub(super) fn reuse(&mut self) {
        self.count = 0;
        self.writer.undo();
    }

    /// The head's words and the body for get `id`. `reset` follows, once the body has been handed on.
    pub(super) fn finish(&mut self, id: u32) -> Result<([u64; 3], Piece)> {
        let size = self.body().len();
        if self.lost.is_some() || !self.ends.is_empty() {
            self.append_ends(size)?;
        }
        Ok(([id.into(), self.count as u64, size as u64], self.writer.seal()))
    }

    pub(super) fn reset(&mut self) {
        (self.count, self.lost) = (0, None);
        self.ends.clear();
        self.ends.shrink_to(KEPT / 8);
        if self.writer.capacity() <= KEPT && self.writer.rewind() {
            self.writer.allow(usize::MAX);
        } else {
            self.writer.clear();
        }
    }

    #[inline(always)]
    pub(super) fn body(&self) -> &[u8] {
        self.writer.run()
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
    #[inline(always)]
    pub fn read(frame: &View<'_>) -> Self {
        let [id, count, size] = frame.head.words;
        let (count, size) = (count as usize, size as usize);
        Self { source: frame.source, failed: id & FAILED != 0, count, size, body: frame.keep() }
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
