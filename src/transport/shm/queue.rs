//! An unbounded queue of frames from one process to another, in the sender's shared memory.
//!
//! It is a chain of chunks. An entry takes whole cache lines: a control word, the head's three
//! words, and the body. So a frame with up to 32 bytes crosses in one cache miss. The last entry of
//! a chunk is a jump, which lends the reader the next chunk, or closes the queue.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::stamp::Stamp;
use crate::buffer::{self, Loan, Piece, Pool, Region};
use crate::error::Result;
use crate::ids::Rank;
use crate::sys::cpu::{self, CACHE_LINE as LINE};
use crate::transport::{Frame, Head, Hearing, Next, Port, View};

/// The control word and the head's words.
const HEAD: usize = 32;
/// After this many frames with no answer, the sender asks for cache lines this far ahead. In a
/// dialogue that would cost the reader a miss each time that it finds nothing more.
const STREAM: u32 = 4;
const WRITE_AHEAD: usize = 8 * LINE;
/// The longest entry whose lines are asked for when an answer comes.
const CLAIMED: usize = 576;

/// An entry's label is the head's label in 24 bits, then one of these, then a copied body's size.
const COPIED: u64 = 0;
/// The body is a loan.
const LENT: u64 = 1;
/// The words are the loan of the next chunk, or zeros.
const JUMP: u64 = 2;
/// The first word counts the frames that have taken a detour so far.
const DETOURS: u64 = 3;

/// The start of an entry, or of the line where the next one will be. It lies in a chunk that its queue
/// keeps mapped, with at least a line to spare. Without a chunk it is one of the two below.
#[derive(Clone, Copy)]
struct QueueEntry(NonNull<u8>);

/// Where a reader without a queue looks: at nothing, or at a jump that sends it to the mailbox.
static NOTHING: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];
static LOOK_IN_MAILBOX: [AtomicU64; 4] = {
    let mut entry = [const { AtomicU64::new(0) }; 4];
    entry[0] = AtomicU64::new(Stamp::FIRST.on(JUMP << 24));
    entry
};

impl QueueEntry {
    fn of(words: &'static [AtomicU64; 4]) -> Self {
        Self(NonNull::from(words).cast())
    }

    #[inline(always)]
    fn control(&self) -> &AtomicU64 {
        // SAFETY: the word is mapped and aligned, and is only accessed atomically while watched.
        unsafe { self.0.cast().as_ref() }
    }

    #[inline(always)]
    fn words(self) -> *mut [u64; 3] {
        self.0.as_ptr().wrapping_add(8).cast()
    }

    #[inline(always)]
    fn body(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(HEAD)
    }
}

#[inline(always)]
const fn entry_size(body: usize) -> usize {
    (HEAD + body + LINE - 1) & !(LINE - 1)
}

/// The writing end.
pub struct Producer {
    next: QueueEntry,
    /// The bytes left in this chunk, less the line kept for the jump.
    room: usize,
    /// The largest body that is better copied than lent.
    pub copy_limit: usize,
    unanswered: u32,
    /// The size of the last entry, which the next is likely to have too.
    usual: u16,
    pub stamp: Stamp,
    chunk: Region,
}

impl Producer {
    pub fn closed(copy_limit: usize) -> Self {
        let (next, chunk) = (QueueEntry::of(&NOTHING), Region::default());
        Self { next, room: 0, copy_limit, unanswered: 0, usual: 0, stamp: Stamp::FIRST, chunk }
    }

    pub fn is_open(&self) -> bool {
        self.chunk.size() > 0
    }

    /// A frame has come the other way, so one is likely to go this way soon, and its reader is too busy
    /// to watch. Its lines then cross while this rank works, and not once it has been written.
    #[inline(always)]
    pub fn note_answer(&mut self) {
        let size = usize::from(self.usual);
        if self.unanswered > 0 && size <= CLAIMED.min(self.room) {
            self.claim(size);
        }
        self.unanswered = 0;
    }

    #[inline(always)]
    fn claim(&self, size: usize) {
        let mut line = 0;
        while line < size {
            cpu::prefetch_to_write(self.next.0.as_ptr().wrapping_add(line));
            line += LINE;
        }
    }

    #[inline(always)]
    pub fn has_room(&self, body: usize) -> bool {
        entry_size(body) <= self.room
    }

    /// Each of these three sends nothing unless the chunk `has_room`, and says whether it did.
    #[inline(always)]
    pub fn copy(&mut self, head: &Head, body: &[u8]) -> bool {
        self.push(COPIED, head, body)
    }

    pub fn lend(&mut self, head: &Head, body: &Region) -> bool {
        let loan = self.has_room(size_of::<Loan>()).then(|| body.lend(1)).flatten();
        loan.is_some_and(|loan| self.push(LENT, head, buffer::as_bytes(&loan.0)))
    }

    pub fn note_detours(&mut self, count: u64) -> bool {
        self.push(DETOURS, &Head { words: [count, 0, 0], ..Head::default() }, &[])
    }

    #[inline(always)]
    fn push(&mut self, form: u64, head: &Head, body: &[u8]) -> bool {
        let (here, size) = (self.next, entry_size(body.len()));
        if size > self.room {
            return false;
        }
        self.room -= size;
        #[cfg(test)]
        buffer::witness::note_bytes(here.0.as_ptr(), size, true);
        // SAFETY: the entry and the line after it lie in the chunk. Until it is published, the
        // reader looks only at the control word.
        unsafe {
            self.next = QueueEntry(here.0.add(size));
            buffer::copy(std::slice::from_raw_parts_mut(here.body(), body.len()), body);
            let words = &mut *here.words();
            (words[0], words[1], words[2]) = (head.words[0], head.words[1], head.words[2]);
        }
        let label = head.label() | form << 24 | (body.len() as u64) << 26;
        self.stamp.publish(here.control(), self.next.control(), label);
        self.usual = size as u16;
        if self.unanswered < STREAM {
            self.unanswered += 1;
        } else if size > LINE {
            // The first line is left to the reader, who watches it.
            (LINE..size.min(self.room))
                .step_by(LINE)
                .for_each(|line| cpu::prefetch_to_write(self.next.0.as_ptr().wrapping_add(line)));
        } else if self.room > WRITE_AHEAD {
            cpu::prefetch_to_write(self.next.0.as_ptr().wrapping_add(WRITE_AHEAD));
        }
        true
    }

    /// Goes on in a new chunk of about `size` bytes. If that opens the queue, the reader must be given
    /// the result.
    ///
    /// While the reader keeps up, two chunks take turns, so that it meets no page that is new to it.
    /// `spare` is the other one.
    pub fn extend(&mut self, pool: &Arc<Pool>, size: usize, spare: &mut Region) -> Option<Loan> {
        let size = size - buffer::SHARED_PREFIX;
        let chunk = match std::mem::take(spare) {
            spare if spare.size() == size && spare.is_unique() => spare,
            _ => pool.shared_region(size)?,
        };
        let (loan, first) = (chunk.lend(1)?, QueueEntry(chunk.address()));
        match self.is_open() {
            true => self.jump(loan, first.control()),
            false => self.stamp.prepare(first.control()),
        }
        (self.next, self.room) = (first, size - LINE);
        let last = std::mem::replace(&mut self.chunk, chunk);
        if last.size() == size {
            *spare = last;
        }
        Some(loan)
    }

    /// Ends the queue, after which the reader stops watching it.
    pub fn close(&mut self, copy_limit: usize) {
        if self.is_open() {
            self.jump(Loan::default(), &AtomicU64::new(0));
        }
        *self = Self::closed(copy_limit);
    }

    fn jump(&mut self, chunk: Loan, next: &AtomicU64) {
        // SAFETY: the queue is open, so this line was kept for the jump, and is not published yet.
        unsafe { self.next.words().write(chunk.brief()) };
        self.stamp.publish(self.next.control(), next, JUMP << 24);
    }
}

/// What a reader has come to.
pub enum Found {
    Frame(Next),
    /// See `Consumer::marker`.
    Marker,
}

/// An entry that is no frame.
pub enum Marker {
    Jump(Loan),
    /// The queue has ended, or not begun. The mailbox may have a new one.
    End,
    Detours(u64),
}

/// The reading end.
pub struct Consumer {
    next: QueueEntry,
    stamp: Stamp,
    /// The size of the last entry.
    usual: u16,
    pub source: Rank,
    chunk: Region,
}

impl Consumer {
    pub fn closed(source: Rank) -> Self {
        Self {
            next: QueueEntry::of(&NOTHING),
            stamp: Stamp::FIRST,
            usual: 0,
            source,
            chunk: Region::default(),
        }
    }

    /// Whether it can find nothing until it is woken.
    pub fn is_asleep(&self) -> bool {
        self.next.0 == QueueEntry::of(&NOTHING).0
    }

    pub fn wake(&mut self) {
        if self.is_asleep() {
            self.next = QueueEntry::of(&LOOK_IN_MAILBOX);
        }
    }

    /// The memory of the next entry, which its sender may still be writing.
    #[inline(always)]
    pub fn chunk(&self) -> &Region {
        &self.chunk
    }

    /// Asks for the lines of the next entry after its first, if it is like the last. They then come
    /// together with the first, and not one miss later.
    #[inline(always)]
    pub fn fetch_rest(&self) {
        let mut line = LINE;
        while line < self.usual.into() {
            cpu::prefetch(self.next.0.as_ptr().wrapping_add(line));
            line += LINE;
        }
    }

    #[inline(always)]
    pub fn fetch(&self) {
        cpu::prefetch(self.next.0.as_ptr());
        self.fetch_rest();
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<Found> {
        let label = self.stamp.peek(self.next.control())?;
        Some(match label >> 24 & 3 {
            COPIED => Found::Frame(Next::Small(Port(label as u16), (label >> 16) as u8)),
            LENT => Found::Frame(Next::Other),
            _ => Found::Marker,
        })
    }

    /// The next entry, if it is a copied frame for `port`, and lies in `chunk`.
    #[inline(always)]
    pub fn read_small<'a>(&mut self, port: Port, kind: u8, chunk: &'a Region) -> Option<View<'a>> {
        let here = self.next;
        let label = self.stamp.peek(here.control())?;
        if label as u32 & 0x3ff_ffff
            != (COPIED << 24 | Head { port, kind, words: [0; 3] }.label()) as u32
            || chunk.address() != self.chunk.address()
        {
            return None;
        }
        let size = (label >> 26) as usize;
        self.step_over(size);
        if size > LINE - HEAD {
            // These lines cross while the frame makes its way to its handler.
            cpu::prefetch_all(here.0.as_ptr().wrapping_add(LINE), size + HEAD - LINE);
        }
        // SAFETY: the sender published the entry with a body of this size, and leaves it alone until
        // the chunk is returned, which the caller's reference to it puts off.
        let (words, body) = unsafe {
            let words = &*here.words();
            ([words[0], words[1], words[2]], std::slice::from_raw_parts(here.body(), size))
        };
        Some(View { source: self.source, head: Head { port, kind, words }, body, memory: chunk })
    }

    /// Gives `hearing` the next entry, if it is a copied frame that it wants.
    #[inline(always)]
    pub fn hear(&mut self, hearing: &mut Hearing) {
        let here = self.next;
        let Some(label) = self.stamp.peek(here.control()) else { return };
        // SAFETY: the entry is published.
        let words = unsafe { &*here.words() };
        let head = Head::from_label(label, [words[0], words[1], words[2]]);
        if label >> 24 & 3 == COPIED && hearing.wants(&head) {
            let size = (label >> 26) as usize;
            self.step_over(size);
            // SAFETY: as in `read_small`. The piece puts off the chunk's return.
            hearing.hear(&head, unsafe {
                Piece::within(&self.chunk, std::slice::from_raw_parts(here.body(), size))
            });
        }
    }

    /// The next entry, if it is a frame. After a failure it is still the next.
    pub fn read(&mut self, pool: &Arc<Pool>) -> Result<Option<Frame>> {
        let Some(label) = self.stamp.peek(self.next.control()) else { return Ok(None) };
        if label >> 24 & 3 != LENT {
            let (chunk, Head { port, kind, .. }) =
                (self.chunk.clone(), Head::from_label(label, [0; 3]));
            return Ok(self.read_small(port, kind, &chunk).map(View::to_frame));
        }
        // SAFETY: the entry is published, and its sender lent a sealed piece once, in this entry.
        let (words, body) = unsafe {
            let loan = self.next.body().cast::<Loan>().read();
            (self.next.words().read(), Piece::sealed(Region::borrow(pool, loan)?))
        };
        cpu::prefetch_all(body.as_ptr(), body.len());
        self.step_over(size_of::<Loan>());
        Ok(Some(Frame { source: self.source, head: Head::from_label(label, words), body }))
    }

    /// The next entry, if it is no frame.
    pub fn marker(&self) -> Option<Marker> {
        let form = self.stamp.peek(self.next.control())? >> 24 & 3;
        // SAFETY: the entry is published.
        match (form, unsafe { self.next.words().read() }) {
            (JUMP, [0, ..]) => Some(Marker::End),
            (JUMP, words) => Some(Marker::Jump(Loan::of_whole(words))),
            (DETOURS, [count, ..]) => Some(Marker::Detours(count)),
            _ => None,
        }
    }

    pub fn pass_detours(&mut self) {
        if let Some(Marker::Detours(_)) = self.marker() {
            self.step_over(0);
        }
    }

    /// Goes on in another chunk, which may be the `first` of a new queue.
    ///
    /// # Safety
    /// The loan is from the jump that this reader has come to, or from its mailbox, and no earlier
    /// call with it has succeeded.
    pub unsafe fn follow(&mut self, pool: &Arc<Pool>, loan: Loan, first: bool) -> Result<()> {
        // SAFETY: `extend` lent the chunk once, for this call.
        self.chunk = unsafe { Region::borrow(pool, loan) }?;
        self.next = QueueEntry(self.chunk.address());
        if first {
            self.stamp = Stamp::FIRST
        } else {
            self.stamp.advance()
        }
        Ok(())
    }

    #[inline(always)]
    fn step_over(&mut self, body: usize) {
        #[cfg(test)]
        buffer::witness::note_bytes(self.next.0.as_ptr(), entry_size(body), false);
        // SAFETY: the sender left at least a line after the entry.
        self.next = QueueEntry(unsafe { self.next.0.add(entry_size(body)) });
        self.usual = entry_size(body) as u16;
        self.stamp.advance();
    }
}
