//! Where one lane's items of one stream gather for one recipient: `pst_writer`.

use std::sync::Arc;

use super::queue::Queue;
use super::{Rules, Sent};
use crate::buffer::Piece;
use crate::error::{Result, bail, error};
use crate::postmaster::parcel::Content;
use crate::postmaster::{Recipient, Stream};

/// It starts with the writer, whose note is the item size, as the header's `pst_push` expects. A
/// step's items stay in one array.
#[repr(C)]
pub struct Outlet {
    queue: Queue,
    stream: u32,
    to: Recipient,
    rules: Arc<Rules>,
}

impl Outlet {
    pub(super) fn new(stream: &Stream, to: Recipient, rules: &Arc<Rules>) -> Self {
        let mut queue = Queue::default();
        queue.writer.note = stream.item_size();
        Self { queue, stream: stream.id(), to, rules: Arc::clone(rules) }
    }

    pub fn item_size(&self) -> usize {
        self.queue.writer.note
    }

    pub(super) fn key(&self) -> (u32, Recipient) {
        (self.stream, self.to)
    }

    /// The bytes that `count` items of `item_size` take, if that is this stream's size.
    #[inline(always)]
    pub fn measure(&self, item_size: usize, count: usize) -> Result<usize> {
        if item_size != self.item_size() {
            bail!(
                Argument,
                "stream {} has items of {} bytes, not {item_size}",
                self.stream,
                self.item_size()
            );
        }
        count
            .checked_mul(item_size)
            .ok_or_else(|| error!(Limit, "no memory can hold {count} items"))
    }

    /// Appends `size` bytes from `measure`, to fill before the lane's next call.
    #[inline(always)]
    pub fn reserve(&mut self, size: usize) -> Result<&mut [u8]> {
        if self.queue.writer.allowed() < size.max(1) {
            if self.to == Recipient::Nobody {
                return self.queue.scrap(&self.rules, size);
            }
            self.rules.check_may_send(self.to)?;
            self.queue.make_room(&self.rules, self.to, size, |_| ())?;
        }
        self.queue.writer.claim(size).ok_or_else(|| error!(Internal, "a stream has no room"))
    }

    #[inline(always)]
    pub(super) fn seal(&mut self) -> Option<(Recipient, Content, Piece)> {
        if self.to == Recipient::Nobody {
            self.queue.tidy_scrap();
        }
        let piece = self.queue.seal()?;

        Some((
            self.to,
            Content::Items { stream: self.stream, item_size: self.item_size() as u32 },
            piece,
        ))
    }

    #[inline(always)]
    pub(super) fn recycle(&mut self, sent: &mut Sent) {
        if self.queue.writer.capacity() > 0 {
            let bytes = self.queue.sealed * self.to.count(self.rules.size());
            sent.bytes += bytes as u64;
            sent.items += (bytes / self.item_size()) as u64;
            self.queue.recycle(&self.rules, self.to, self.rules.check_may_send(self.to).is_ok());
        }
    }

    pub(super) fn reset(&mut self) {
        self.queue.reset(&self.rules, self.item_size());
    }

    pub(super) fn disarm(&mut self) {
        self.queue.disarm(&self.rules);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.to == Recipient::Nobody || self.queue.writer.run().is_empty()
    }
}
