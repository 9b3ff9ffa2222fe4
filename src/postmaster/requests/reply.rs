//! A getter's items, as they are built and as they arrive.
//!
//! A reply's head has the get's id (with flags above it), the number of items, and
//! their joined size. The body is the items, joined. If their sizes differ, the end of each follows.

use std::sync::Arc;

use super::{SMALL, TAKEN};
use crate::buffer::{self, Need, Piece, Place, Writer, padded};
use crate::context::Context;
use crate::error::{Error, Result, error};
use crate::ids::Rank;
use crate::postmaster::Recipient;
use crate::postmaster::lanes::Rules;
use crate::rank_map::RankMap;
use crate::transport::{Body, Head, View};

const FAILED: u64 = 1 << 32;
/// The reply counts against its sender's `max_buffer`, until it is answered with `TAKEN`.
const COUNTED: u64 = 2 << 32;
/// A reply up to this size does not count. The makers' own caps bound the number of those.
const UNCOUNTED: usize = 256;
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
    largest_plain: usize,
}

impl Reply {
    pub(in crate::postmaster) fn new(rules: &Arc<Rules>) -> Self {
        let (writer, count, ends, lost, to) = Default::default();
        let largest_plain = if rules.is_capped() { UNCOUNTED } else { SMALL };
        Self { writer, count, ends, lost, to, rules: Arc::clone(rules), largest_plain }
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
        (self.lost.is_none() && self.ends.is_empty() && size <= self.largest_plain).then_some([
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

/// Under `max_buffer`, the bytes of this rank's replies that their gets' makers have not taken yet.
pub(super) struct Untaken {
    makers: RankMap<usize>,
    total: usize,
    /// Half the cap, since a reply may be held twice on its way.
    limit: usize,
    /// A maker that is served regardless.
    pub exempt: Option<Rank>,
}

impl Untaken {
    pub fn new(context: &Context) -> Self {
        let cap = context.settings().max_buffer;
        let makers = RankMap::new(cap.map_or(0, |_| context.size()));
        Self { makers, total: 0, limit: cap.map_or(usize::MAX, |cap| cap / 2), exempt: None }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.total > self.limit
    }

    /// Whether `maker`'s gets must wait. One that has taken all its replies never waits for the others.
    #[inline(always)]
    pub fn holds_back(&self, maker: Rank) -> bool {
        self.is_full() && self.makers.get(maker).is_some() && self.exempt != Some(maker)
    }

    /// Counts a reply of `size` bytes if need be, and says so in its head's `words`.
    pub fn add(&mut self, maker: Rank, size: usize, words: &mut [u64; 3]) {
        if self.limit != usize::MAX
            && size > UNCOUNTED
            && let Ok(bytes) = self.makers.try_entry(maker)
        {
            (*bytes, self.total) = (*bytes + size, self.total + size);
            words[0] |= COUNTED;
        }
    }

    pub fn remove(&mut self, maker: Rank, size: usize) {
        let bytes = self.makers.entry(maker);
        (*bytes, self.total) = (*bytes - size, self.total - size);
        if *bytes == 0 {
            self.makers.remove(maker);
        }
    }
}

/// One rank's reply, at the get's maker.
pub struct Response {
    pub source: Rank,
    /// The bytes are then the text of the failure.
    pub failed: bool,
    pub count: usize,
    size: usize,
    body: Piece,
}

impl Response {
    #[inline(always)]
    pub fn read(context: &Context, frame: &View<'_>) -> Result<Self> {
        let [id, count, size] = frame.head.words;
        let (count, size) = (count as usize, size as usize);
        let body =
            if id & COUNTED == 0 { frame.keep() } else { Self::take(context, &frame.rebuilt())? };
        Ok(Self { source: frame.source, failed: id & FAILED != 0, count, size, body })
    }

    /// The items of get `id`, if that is all there is to `frame`.
    #[inline(always)]
    pub fn plain<'a>(frame: &View<'a>, id: u32) -> Option<&'a [u8]> {
        let [first, _, size] = frame.head.words;
        frame.body.get(..size as usize).filter(|_| first == u64::from(id))
    }

    /// The body in this rank's own memory. Its sender is told.
    #[inline(never)]
    fn take(context: &Context, frame: &View<'_>) -> Result<Piece> {
        let mut body = frame.keep();
        if context.topology().shares_memory(frame.source) {
            let mut copy = context.pool().draft(body.len(), Place::Private, Need::Essential)?;
            copy.copy_from_slice(&body);
            body = copy.finish();
        }
        let taken = Head { port: frame.head.port, kind: TAKEN, words: [body.len() as u64, 0, 0] };
        context.send(frame.source, &taken, Body::EMPTY)?;
        context.flush().map(|()| body)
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
