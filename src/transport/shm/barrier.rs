//! A tree of counters in the node's memory, and the sweep that collects the frames sent before it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Shm;
use super::node_memory::BIDS;
use super::tree::Tree;
use super::word::AtomicWord;
use crate::buffer::{Loan, Region};
use crate::error::{Result, bail};
use crate::ids::Rank;
use crate::transport::Receipt;

/// A sweep that a queue has held up so often asks its sender where it ends.
const PATIENCE: u32 = 16;

pub struct Barrier {
    tree: Tree,
    memory: SharedWords,
}

impl Barrier {
    #[inline(always)]
    pub fn parts(&mut self) -> (&mut Tree, &[AtomicU64]) {
        (&mut self.tree, self.memory.words())
    }

    pub fn absent(&self) -> Vec<usize> {
        self.tree.absent(self.memory.words())
    }
}

/// Words that all ranks of the node have.
pub struct SharedWords(Region);

impl SharedWords {
    #[inline(always)]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: all ranks access these words only atomically.
        unsafe { std::slice::from_raw_parts(self.0.address().cast().as_ptr(), self.0.size() / 8) }
    }
}

/// How far a rank has come in taking all the frames that had been sent to it at some moment.
#[derive(Default)]
pub struct QueueSweep {
    /// The seats before this one have been seen to.
    seat: u16,
    tries: u32,
    /// The chunks that this seat had sent, at some time since that moment.
    chunks: Option<u64>,
}

impl QueueSweep {
    /// The seat that holds it up.
    pub fn awaited(&self) -> Option<usize> {
        (self.tries > 0 && self.seat != u16::MAX).then_some(self.seat.into())
    }
}

impl Shm {
    /// A barrier with room for `capacity` words, made as `shared_words` are.
    pub fn barrier(&mut self, number: u64, capacity: usize) -> Result<Option<Barrier>> {
        let Some(memory) = self.memory() else { return Ok(None) };
        let tree = Tree::new(memory.seat(), memory.seats(), capacity);
        Ok(self.shared_words(number, tree.size())?.map(|memory| Barrier { tree, memory }))
    }

    /// `size` words that start as zeros, during collective `number`. They are absent on all the node's
    /// ranks or on none, which must meet between this call and one in a later collective.
    pub fn shared_words(&mut self, number: u64, size: usize) -> Result<Option<SharedWords>> {
        let Some(common) = &self.common else { return Ok(None) };
        let index = if self.barriers_made.0 == number { self.barriers_made.1 } else { 0 };
        if index == BIDS {
            bail!(Internal, "one collective has made too many barriers");
        }
        self.barriers_made = (number, index + 1);
        let (memory, pool) = (&common.memory, &common.pool);
        let mut own = None;
        let (winner, loan) = memory.elect(number, index, || {
            own = pool.shared_region(8 * size);
            let zeroed = own.as_ref().and_then(|block: &Region| {
                // SAFETY: nobody else has seen the block.
                unsafe { block.address().write_bytes(0, 8 * size) };
                block.lend(0)
            });
            zeroed.unwrap_or_default()
        });
        let memory = match own {
            Some(own) if winner == memory.seat() => {
                own.lend(memory.seats() as u32 - 1).map(|_| own)
            }
            _ => {
                own.into_iter().for_each(|own| pool.discard(own));
                // SAFETY: the winner lends its block once to each other seat.
                let borrow = || unsafe { Region::borrow(pool, loan) };
                (loan != Loan::default()).then(borrow).transpose()?
            }
        };
        Ok(memory.map(SharedWords))
    }

    /// Comes before an arrival. Shows `owe` the detours that peers will need and that may not have left.
    #[inline(always)]
    pub fn before_barrier(&mut self, mut owe: impl FnMut(Rank, Receipt)) {
        if let (true, Some(common)) = (self.has_detoured, &self.common) {
            self.has_detoured = false;
            for peer in &self.peers {
                peer.note_barrier(&common.memory);
                if peer.receipt != Receipt::SENT {
                    self.has_detoured = true;
                    owe(peer.consumer.source, peer.receipt);
                }
            }
        }
    }

    /// Whether every frame has been received that peers sent before a barrier which all had reached
    /// when `sweep` first came here.
    ///
    /// A queue is done with once it has been seen empty. A sender that floods it cannot put that off
    /// for ever, since it is also done with beyond the chunks that it had.
    #[inline]
    pub(in crate::transport) fn sweep(&mut self, sweep: &mut QueueSweep) -> bool {
        self.listen();
        if self.watched.len() > 2 && (sweep.seat, sweep.tries) == (0, 0) {
            // All have something, as a rule. Asked for together, their cache misses overlap.
            self.watched.iter().for_each(|&seat| self.peers[usize::from(seat)].consumer.fetch());
        }
        for place in self.watched.partition_point(|&seat| seat < sweep.seat)..self.watched.len() {
            let seat = self.watched[place];
            let is_empty = self.peers[usize::from(seat)].consumer.peek().is_none()
                || matches!(self.seek(seat.into()), Ok(None));
            let peer = &self.peers[usize::from(seat)];
            if sweep.seat != seat {
                *sweep = QueueSweep { seat, ..QueueSweep::default() };
            }
            let mailbox = || self.memory().map(|memory| memory.mailbox(seat.into(), memory.seat()));
            let is_read = is_empty || sweep.chunks.is_some_and(|had| peer.chunks_received > had);
            let lacks_detours = peer.detours_received < peer.detours_announced
                && mailbox()
                    .is_some_and(|it| peer.detours_received < it.detours_at_barrier.get(Relaxed));
            if !is_read || lacks_detours {
                sweep.tries = sweep.tries.saturating_add(1);
                if sweep.tries == PATIENCE {
                    sweep.chunks = mailbox().map(|mailbox| mailbox.chunks.get(Relaxed));
                }
                return false;
            }
        }
        sweep.seat = u16::MAX;
        true
    }
}
