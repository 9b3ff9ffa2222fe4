//! An unbounded queue of frames from one process to another, in the sender's segment.
//!
//! It is a chain of chunks. An entry takes whole cache lines: a control word, the head's three
//! words, and the body. So a frame with up to 32 bytes crosses in one cache miss. The last entry of
//! a chunk is a jump, which lends the reader the next chunk.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::Segment;
use super::stamp::Stamp;
use crate::buffer::{self, Loan, Need, Piece, Place, Pool};
use crate::sys::cpu;

use crate::ids::Rank;
use crate::transport::{Frame, Head, Next, Port, View};

pub const LINE: usize = 64;
/// The control word and the head's words.
const HEAD: usize = 32;
/// After this many frames with no answer, the sender asks for cache lines this far ahead. In a
/// dialogue that would cost the reader a miss each time that it finds nothing more.
const STREAM: u32 = 4;
const WRITE_AHEAD: usize = 8 * LINE;

/// An entry's label is the head's label in 24 bits, then one of these, then a copied body's size.
const COPIED: u64 = 0;
/// The body says where a lent piece lies.
const LENT: u64 = 1;
/// The body says where the next chunk lies.
const JUMP: u64 = 2;
/// The first word counts the frames that have taken a detour so far.
const DETOURS: u64 = 3;

/// The start of an entry, or of the line where the next one will be. It always lies in a mailbox or
/// chunk that its queue keeps mapped, with at least a line to spare.
#[derive(Clone, Copy)]
struct Entry(NonNull<u8>);

impl Entry {
    fn mailbox(segment: &Segment, place: usize) -> Self {
        assert!((place + 1) * LINE <= segment.size());
        // SAFETY: the line lies in the segment.
        Self(unsafe { segment.base().add(place * LINE) })
    }

    #[inline(always)]
    fn control(&self) -> &AtomicU64 {
        // SAFETY: the word is mapped and aligned, and is only accessed atomically while watched.
        unsafe { self.0.cast().as_ref() }
    }

    /// The three words at `offset`, which is 8 for the head and `HEAD` for a loan.
    #[inline(always)]
    fn words(self, offset: usize) -> *mut [u64; 3] {
        self.0.as_ptr().wrapping_add(offset).cast()
    }
}

#[inline(always)]
const fn entry_size(body: usize) -> usize {
    (HEAD + body + LINE - 1) & !(LINE - 1)
}

pub struct Sender {
    next: Entry,
    /// The bytes left in this chunk, less the line kept for the jump.
    room: usize,
    /// The largest body that is copied.
    copy_limit: usize,
    unanswered: u32,
    stamp: Stamp,
    chunk: Piece,
    chunk_size: usize,
    pool: Arc<Pool>,
    segment: Arc<Segment>,
}

impl Sender {
    pub fn new(
        pool: &Arc<Pool>,
        segment: &Arc<Segment>,
        mailbox: usize,
        chunk_size: usize,
    ) -> Self {
        Self {
            next: Entry::mailbox(segment, mailbox),
            room: 0,
            copy_limit: (chunk_size / 4).min(2048),
            unanswered: 0,
            stamp: Stamp::FIRST,
            chunk: Piece::default(),
            chunk_size,
            pool: Arc::clone(pool),
            segment: Arc::clone(segment),
        }
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    #[inline(always)]
    pub fn note_answer(&mut self) {
        self.unanswered = 0;
    }

    /// Whether a body of this size is better copied than lent.
    #[inline(always)]
    pub fn copies(&self, body: &[u8]) -> bool {
        body.len() <= self.copy_limit
    }

    /// Sends a copy of a small body, if this chunk has room.
    #[inline(always)]
    pub fn try_copy(&mut self, head: &Head, body: &[u8]) -> bool {
        self.copies(body) && self.try_push(COPIED, head, body)
    }

    pub fn copy(&mut self, head: &Head, body: &[u8]) -> Option<()> {
        self.make_room(body.len())?;
        self.try_copy(head, body).then_some(())
    }

    pub fn lend(&mut self, head: &Head, piece: &Piece) -> Option<()> {
        self.make_room(0)?;
        let place = self.describe(piece.lend()?);
        self.try_push(LENT, head, buffer::as_bytes(&place)).then_some(())
    }

    pub fn note_detours(&mut self, count: u64) -> Option<()> {
        self.make_room(0)?;
        self.try_push(DETOURS, &Head { words: [count, 0, 0], ..Head::default() }, &[]).then_some(())
    }

    #[inline(always)]
    fn try_push(&mut self, form: u64, head: &Head, body: &[u8]) -> bool {
        let (here, size) = (self.next, entry_size(body.len()));
        if size > self.room {
            return false;
        }
        self.room -= size;
        // SAFETY: the entry and the line after it lie in the chunk. Until it is published, the
        // reader looks only at the control word.
        unsafe {
            self.next = Entry(here.0.add(size));
            let to = std::slice::from_raw_parts_mut(here.0.as_ptr().add(HEAD), body.len());
            buffer::copy(to, body);
            let words = &mut *here.words(8);
            (words[0], words[1], words[2]) = (head.words[0], head.words[1], head.words[2]);
        }
        let label = head.label() | form << 24 | (body.len() as u64) << 26;
        self.stamp.publish(here.control(), self.next.control(), label);
        let next = self.next.0.as_ptr();
        if size > LINE {
            // The next frame is likely as long. Its first line is left to the reader, who watches it.
            (LINE..size)
                .step_by(LINE)
                .for_each(|line| cpu::prefetch_to_write(next.wrapping_add(line)));
        } else if self.unanswered >= STREAM {
            cpu::prefetch_to_write(next.wrapping_add(WRITE_AHEAD));
        } else {
            self.unanswered += 1;
        }
        true
    }

    fn make_room(&mut self, body: usize) -> Option<()> {
        if entry_size(body) <= self.room {
            return Some(());
        }
        let size = self.chunk_size - LINE;
        let chunk = self.pool.draft(size, Place::Shared, Need::Essential).ok()?.finish();
        if self.chunk.size() == 0 {
            // Its successor is made now, so that no later step has to.
            drop(self.pool.draft(size, Place::Shared, Need::Essential));
        }
        let (here, place) = (self.next, self.describe(chunk.lend()?));
        // SAFETY: this line was kept for the jump, and is not published yet.
        unsafe { here.words(HEAD).write(place) };
        (self.next, self.room) = (Entry(chunk.address()), size - LINE);
        self.stamp.publish(here.control(), self.next.control(), JUMP << 24);
        self.chunk = chunk;
        Some(())
    }

    /// Offsets in the segment, which mean the same in every process.
    fn describe(&self, loan: Loan) -> [u64; 3] {
        let offset = |address: NonNull<u8>| address.addr().get() - self.segment.base().addr().get();
        [offset(loan.block), offset(loan.start), loan.len].map(|number| number as u64)
    }
}

pub struct Reader {
    next: Entry,
    stamp: Stamp,
    pub source: Rank,
    /// The frames that have come by a detour so far.
    pub detours: u64,
    chunk: Piece,
    pool: Arc<Pool>,
    segment: Arc<Segment>,
}

impl Reader {
    pub fn new(pool: &Arc<Pool>, source: Rank, segment: &Arc<Segment>, mailbox: usize) -> Self {
        Self {
            next: Entry::mailbox(segment, mailbox),
            stamp: Stamp::FIRST,
            source,
            detours: 0,
            chunk: Piece::default(),
            pool: Arc::clone(pool),
            segment: Arc::clone(segment),
        }
    }

    pub fn chunk(&self) -> &Piece {
        &self.chunk
    }

    /// Looks for a frame that no detour comes before.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<Next> {
        loop {
            // If a second line comes with the first, the two misses overlap.
            cpu::prefetch(self.next.0.as_ptr().wrapping_add(LINE));
            let label = self.stamp.peek(self.next.control())?;
            match label >> 24 & 3 {
                COPIED => return Some(Next::Small(Port(label as u16), (label >> 16) as u8)),
                LENT => return Some(Next::Other),
                form if self.pass(form) => {}
                _ => return None,
            }
        }
    }

    /// The next entry, if it is a copied frame for `port`, and lies in `chunk`.
    #[inline(always)]
    pub fn read_small<'a>(&mut self, port: Port, kind: u8, chunk: &'a Piece) -> Option<View<'a>> {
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
            let words = &*here.words(8);
            (
                [words[0], words[1], words[2]],
                std::slice::from_raw_parts(here.0.as_ptr().add(HEAD), size),
            )
        };
        Some(View { source: self.source, head: Head { port, kind, words }, body, memory: chunk })
    }

    pub fn read(&mut self) -> Option<Frame> {
        if let Next::Small(port, kind) = self.peek()? {
            let chunk = self.chunk.clone();
            return self.read_small(port, kind, &chunk).map(|view| view.to_frame());
        }
        let label = self.stamp.peek(self.next.control())?;
        // SAFETY: the entry is published.
        let head = Head::from_label(label, unsafe { self.next.words(8).read() });
        let body = self.borrow();
        cpu::prefetch_all(body.as_ptr(), body.len());
        self.step_over(0);
        Some(Frame { source: self.source, head, body })
    }

    #[inline(always)]
    fn step_over(&mut self, body: usize) {
        // SAFETY: the sender left at least a line after the entry.
        self.next = Entry(unsafe { self.next.0.add(entry_size(body)) });
        self.stamp.advance();
    }

    /// Acts on a published entry that is no frame, and says whether the reader got past it.
    #[inline(never)]
    fn pass(&mut self, form: u64) -> bool {
        if form == JUMP {
            let chunk = self.borrow();
            self.next = Entry(chunk.address());
            self.stamp.advance();
            self.chunk = chunk;
            return true;
        }
        // SAFETY: the entry is published.
        let all_seen = unsafe { self.next.words(8).read() }[0] == self.detours;
        if all_seen {
            self.step_over(0);
        }
        all_seen
    }

    /// Takes up the loan in the published entry at `next`.
    #[inline(never)]
    fn borrow(&mut self) -> Piece {
        // SAFETY: the entry is published.
        let [block, start, len] = unsafe { self.next.words(HEAD).read() }.map(|word| word as usize);
        assert!(
            block <= start && start.checked_add(len).is_some_and(|end| end <= self.segment.size())
        );
        // SAFETY: the offsets lie in the segment, and the sender lent them once, in this entry.
        unsafe {
            let base = self.segment.base();
            let loan = Loan { block: base.add(block), start: base.add(start), len };
            Piece::borrow(&self.pool, loan, Arc::clone(&self.segment) as _)
        }
    }
}
