//! The records of rounds that the receiver has not started yet, in order.

use super::record::{HEAD_BYTES, RecordHead, RecordKind};
use crate::error::Result;

#[derive(Default)]
pub struct EarlyRecords {
    bytes: Vec<u8>,
    /// Where the oldest record starts, and where the newest.
    first: usize,
    last: usize,
}

impl EarlyRecords {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn push(&mut self, head: RecordHead, body: &[u8]) -> Result<()> {
        if self.first > self.bytes.len() / 2 {
            self.bytes.drain(..self.first);
            (self.first, self.last) = (0, self.last - self.first);
        }
        self.bytes.try_reserve(HEAD_BYTES + body.len())?;
        match self.joined_to_last(head) {
            Some(joined) => self.bytes[self.last..][..HEAD_BYTES].copy_from_slice(&joined.encode()),
            None => {
                self.last = self.bytes.len();
                self.bytes.extend_from_slice(&head.encode());
            }
        }
        self.bytes.extend_from_slice(body);
        Ok(())
    }

    /// Neighbours share a head, or tiny partitions would take many times their size.
    fn joined_to_last(&self, next: RecordHead) -> Option<RecordHead> {
        let (last, ..) =
            RecordHead::decode(self.bytes.get(self.last..).filter(|_| !self.is_empty())?).ok()?;
        let follows = next.kind != RecordKind::Announce
            && (last.kind, last.round) == (next.kind, next.round)
            && last.start + u64::from(last.length) == next.start;
        let length = last.length.checked_add(next.length).filter(|_| follows)?;
        Some(RecordHead { length, ..last })
    }

    /// Removes the oldest records for as long as they are of `round` and `take` succeeds.
    pub fn replay(
        &mut self,
        round: u64,
        mut take: impl FnMut(RecordHead, &[u8]) -> Result<()>,
    ) -> Result<()> {
        while self.first < self.bytes.len() {
            let (head, body, _) = RecordHead::decode(&self.bytes[self.first..])?;
            if head.round != round as u8 {
                return Ok(());
            }
            take(head, body)?;
            self.first += HEAD_BYTES + body.len();
        }
        self.bytes.clear();
        (self.first, self.last) = (0, 0);
        Ok(())
    }
}
