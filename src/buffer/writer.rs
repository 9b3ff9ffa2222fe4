//! Appending to a block.

use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;

use super::block::Block;
use super::piece::{Draft, Piece};
use super::pool::{Need, Place, Pool};
use super::{copy, padded};
use crate::abi::WriterHead;
use crate::error::Result;
use crate::sys::cpu::prefetch_to_write;

/// How far ahead small appends ask for cache lines. A shared block's lines were last in its reader's
/// cache, and the processor's store queue is too short to fetch more than one or two at a time.
/// `pst_push` in the C header does the same.
const WRITE_AHEAD: usize = 1024;

/// Appends to one block. What it wrote since it last sealed is its *run*.
///
/// `pst_writer` in the C header is its first three fields, and moves `next` up to `end` itself.
#[repr(C)]
pub struct Writer {
    next: *mut u8,
    /// How far `claim` may go. An owner that wants to hear of the next write lowers it.
    end: *mut u8,
    /// The owner's own word, on the same cache line as the cursor.
    pub note: usize,
    start: *mut u8,
    block: Option<Block>,
}

const _: () = {
    assert!(offset_of!(Writer, next) == offset_of!(WriterHead, next));
    assert!(offset_of!(Writer, end) == offset_of!(WriterHead, end));
    assert!(offset_of!(Writer, note) == offset_of!(WriterHead, item_size));
};

impl Default for Writer {
    fn default() -> Self {
        let nowhere = ptr::NonNull::<u64>::dangling().as_ptr().cast();
        Self { next: nowhere, end: nowhere, note: 0, start: nowhere, block: None }
    }
}

impl Writer {
    /// The next `size` bytes, if that much is allowed.
    #[inline(always)]
    pub fn claim(&mut self, size: usize) -> Option<&mut [u8]> {
        let start = self.next;
        if size > self.allowed() {
            return None;
        }
        self.next = start.wrapping_add(size);
        // SAFETY: the range lies in the block, past every piece that has been sealed.
        Some(unsafe {
            ptr::NonNull::slice_from_raw_parts(ptr::NonNull::new_unchecked(start), size).as_mut()
        })
    }

    /// As `claim`, for one of many small appends. If it succeeds it adds `note` to the owner's word.
    #[inline(always)]
    pub fn claim_noting(&mut self, size: usize, note: usize) -> Option<&mut [u8]> {
        if size > self.allowed() {
            return None;
        }
        self.note = self.note.wrapping_add(note);
        prefetch_to_write(self.next.wrapping_add(WRITE_AHEAD));
        self.claim(size)
    }

    /// Appends the first `size` bytes of `words`, if all of them are allowed. Copying them all is quicker.
    #[inline(always)]
    pub fn append_first<const N: usize>(&mut self, words: [u64; N], size: usize) -> bool {
        let fits = 8 * N <= self.allowed() && size <= 8 * N;
        if fits {
            let start = self.next;
            prefetch_to_write(start.wrapping_add(WRITE_AHEAD));
            self.next = start.wrapping_add(size);
            // SAFETY: the range is allowed, and so lies past every piece that has been sealed.
            unsafe { start.cast::<[u64; N]>().write_unaligned(words) };
        }
        fits
    }

    /// How much `claim` would give.
    #[inline(always)]
    pub fn allowed(&self) -> usize {
        self.end.addr() - self.next.addr()
    }

    /// Lets `claim` take `size` more bytes, or the rest of the block if that is less.
    #[inline]
    pub fn allow(&mut self, size: usize) {
        self.end = self.next.wrapping_add(size.min(self.spare()));
    }

    /// Makes `claim` refuse, and returns how much it would still have given.
    #[inline]
    pub fn forbid(&mut self) -> usize {
        std::mem::replace(&mut self.end, self.next).addr() - self.next.addr()
    }

    /// The bytes left in the block, allowed or not.
    #[inline]
    pub fn spare(&self) -> usize {
        self.block.as_ref().map_or(0, |block| block.end().addr() - self.next.addr())
    }

    #[inline(always)]
    pub fn has_block(&self) -> bool {
        self.block.is_some()
    }

    /// Makes a writer without a block append to its owner's memory: its run is then the `used` bytes at
    /// `start`, and `allowed` more may follow. Such a run can be read, undone or moved, but not sealed.
    ///
    /// # Safety
    /// Those bytes are initialised, and are this writer's alone until it is cleared or gets a block.
    pub unsafe fn write_to(&mut self, start: *mut u8, used: usize, allowed: usize) {
        debug_assert!(self.block.is_none());
        (self.start, self.next) = (start, start.wrapping_add(used));
        self.end = self.next.wrapping_add(allowed);
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.block.as_ref().map_or(0, |block| block.end().addr() - block.start().addr())
    }

    #[inline(always)]
    pub fn run(&self) -> &[u8] {
        // SAFETY: the range lies in the block, and only this writer writes there.
        unsafe { std::slice::from_raw_parts(self.start, self.next.addr() - self.start.addr()) }
    }

    /// Ends the run. The next one starts at a multiple of 8.
    #[inline(always)]
    pub fn seal(&mut self) -> Piece {
        self.seal_draft().finish()
    }

    /// As `seal`, for a run that will still be changed.
    #[inline(always)]
    pub fn seal_draft(&mut self) -> Draft {
        let Some(block) = &self.block else { return Draft::default() };
        let (start, len) = (self.start, self.run().len());
        // A block's size is a multiple of 8, so this stays within it.
        self.next = start.wrapping_add(padded(len));
        self.start = self.next;
        self.end = self.end.max(self.next);
        // SAFETY: the run lies in the block and is aligned, and the writer has moved past it.
        Draft(unsafe { Piece::new(block.clone(), start, len) })
    }

    /// Asks for the lines that `claim_noting` will not.
    pub fn warm_up(&self) {
        (0..WRITE_AHEAD)
            .step_by(64)
            .for_each(|line| prefetch_to_write(self.next.wrapping_add(line)));
    }

    /// Drops the run.
    #[inline(always)]
    pub fn undo(&mut self) {
        self.next = self.start;
    }

    /// Whether it has a block of which nothing has been sealed.
    #[inline(always)]
    pub fn is_at_start(&self) -> bool {
        self.block.as_ref().is_some_and(|block| block.start() == self.start)
    }

    /// Starts over in the same block, with nothing allowed, if nobody else can read it.
    #[inline]
    pub fn rewind(&mut self) -> bool {
        let Some(block) = self.block.as_ref().filter(|block| block.is_unique()) else {
            return false;
        };
        let start = block.start();
        block.header().fronted.set(0);
        (self.start, self.next, self.end) = (start, start, start);
        true
    }

    /// Moves the run to a new block of at least `capacity` bytes, with nothing allowed.
    pub fn move_to(
        &mut self,
        pool: &Arc<Pool>,
        capacity: usize,
        place: Place,
        need: Need,
    ) -> Result<()> {
        let len = self.run().len();
        let block = pool.take(capacity.max(len), place, need)?;
        let start = block.start();
        // SAFETY: the new block has room for the run, and is not the old one.
        unsafe { ptr::copy_nonoverlapping(self.start, start, len) };
        let next = start.wrapping_add(len);
        (self.start, self.next, self.end, self.block) = (start, next, next, Some(block));
        Ok(())
    }

    /// Makes room for `size` more bytes in one piece with the run. Growth is by doubling.
    pub fn grow(&mut self, pool: &Arc<Pool>, size: usize, place: Place, need: Need) -> Result<()> {
        if size <= self.spare() {
            return Ok(());
        }
        let len = self.run().len();
        let least = len.saturating_add(size);
        self.move_to(pool, least.max(2 * len), place, need)
            .or_else(|_| self.move_to(pool, least, place, need))
    }

    /// Drops the block and the run.
    pub fn clear(&mut self) {
        *self = Self { note: self.note, ..Self::default() };
    }
}

/// Makes small pieces cheaply, many to a block.
pub struct Scratch {
    pool: Arc<Pool>,
    writer: Writer,
}

impl Scratch {
    const BLOCK: usize = 32 << 10;

    pub fn new(pool: &Arc<Pool>) -> Self {
        Self { pool: Arc::clone(pool), writer: Writer::default() }
    }

    /// A private copy of `bytes`.
    #[inline(always)]
    pub fn copy(&mut self, bytes: &[u8], need: Need) -> Result<Piece> {
        if bytes.is_empty() {
            return Ok(Piece::default());
        }
        let mut draft = match self.writer.claim(bytes.len()) {
            Some(_) => self.writer.seal_draft(),
            None => self.refill(bytes.len(), need)?,
        };
        copy(&mut draft, bytes);
        Ok(draft.finish())
    }

    #[inline(never)]
    fn refill(&mut self, size: usize, need: Need) -> Result<Draft> {
        let mut renew = || {
            self.writer.rewind()
                || self.writer.move_to(&self.pool, Self::BLOCK, Place::Private, need).is_ok()
        };
        if size > Self::BLOCK / 4 || !renew() {
            return self.pool.draft(size, Place::Private, need);
        }
        self.writer.allow(usize::MAX);
        self.writer.claim(size);
        Ok(self.writer.seal_draft())
    }
}
