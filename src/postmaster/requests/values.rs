//! The result of a vector get. It is a copy, so it may outlive its postmaster and change threads.

use super::reply::Response;
use crate::buffer;
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::memory;

/// One rank's items.
struct RankValues {
    source: Rank,
    /// The index of its first item among all, and the number of its items.
    first: usize,
    count: usize,
    size: usize,
    /// The items, joined; then each one's end, unless all have one size.
    words: Vec<u64>,
}

/// The items that a vector get brought, in rank order.
pub struct Values {
    blocks: Vec<RankValues>,
}

impl RankValues {
    fn bytes(&self) -> &[u8] {
        &buffer::as_bytes(&self.words)[..self.size]
    }

    /// Where the first `items` items end.
    fn end_of(&self, items: usize) -> usize {
        match (items.checked_sub(1), &self.words[self.size.div_ceil(8)..]) {
            (None, _) => 0,
            (Some(_), []) => self.size / self.count * items,
            (Some(last), ends) => ends[last] as usize,
        }
    }
}

impl Values {
    pub(super) fn new(answers: &[Response]) -> Result<Box<Self>> {
        let (mut blocks, mut first) = (Vec::new(), 0);
        for answer in answers.iter().filter(|answer| answer.count > 0) {
            let (Response { source, count, .. }, size) = (answer, answer.bytes().len());
            let mut words = Vec::new();
            let room = words.try_reserve_exact(size.div_ceil(8) + answer.ends().len());
            room.map_err(|_| {
                error!(Limit, "there is no memory for {size} bytes from rank {source}")
            })?;
            words.extend(answer.bytes().chunks(8).map(|bytes| {
                let mut word = [0; 8];
                buffer::copy(&mut word, bytes);
                u64::from_ne_bytes(word)
            }));
            words.extend(answer.ends());
            memory::push(
                &mut blocks,
                RankValues { source: *source, first, count: *count, size, words },
            )?;
            first += count;
        }
        memory::boxed(Self { blocks })
    }

    pub fn count(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.first + block.count)
    }

    fn block(&self, rank: Rank) -> Option<&RankValues> {
        self.blocks
            .binary_search_by_key(&rank, |block| block.source)
            .ok()
            .map(|place| &self.blocks[place])
    }

    pub fn count_from(&self, rank: Rank) -> usize {
        self.block(rank).map_or(0, |block| block.count)
    }

    /// All of `rank`'s items, joined, if it gave any.
    pub fn joined(&self, rank: Rank) -> Option<&[u8]> {
        self.block(rank).map(RankValues::bytes)
    }

    pub fn item(&self, index: usize) -> Option<&[u8]> {
        let block = self
            .blocks
            .get(self.blocks.partition_point(|block| block.first + block.count <= index))?;
        let index = index - block.first;
        Some(&block.bytes()[block.end_of(index)..block.end_of(index + 1)])
    }
}
