//! The relay's state for one sending end: it hands ready runs to MPI, and says when a round is over.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::linger::Linger;
use super::pattern::Pattern;
use super::post::{CLOGGED, Flight, Post};
use super::record::{HEAD_BYTES, INLINE_BYTES, PACKET_BYTES, RecordHead, RecordKind, encode_words};
use super::send_line::SendLine;
use super::terms::{MESSAGE_BYTES, TagBlock, Terms};
use crate::error::Result;
use crate::mpi::Request;
use crate::partitioned::flags::RunChain;
use crate::partitioned::staging::{RoundReceipt, Verdict};

/// How much is copied aside between two looks for the receiver's start.
const COPY_STEP: usize = 16 << 10;
/// How many of the backlog's runs are sorted and joined at a time.
const SORTED_RUNS: usize = 1024;

/// Why `SendFlow::ship` has returned.
#[derive(PartialEq, Eq)]
pub enum Shipping {
    Finished,
    /// The receiver's start would save a copy. Read the packets that have come, and call again.
    WantsNews,
}

pub struct SendFlow {
    pub line: Arc<SendLine>,
    number: u32,
    /// The index of the peer's stream of packets.
    pub stream: usize,
    terms: Terms,
    pattern: Pattern,
    /// The first round that MPI has not been given whole, and how many of its units remain.
    round: u64,
    unsent: usize,
    /// Ready runs: still in partitions, and then in units.
    chain: RunChain,
    queue: VecDeque<Range<usize>>,
    /// How much of the queue's first run is in the slot, once a look for the start was in vain.
    copied: Option<usize>,
    /// The receiver's latest start that it has told of, and the last round that may end.
    receiver_round: u64,
    allowed: u64,
    /// Whether it tells of every start.
    hears_starts: bool,
    /// Unfinished sends from the channel's own memory, by round, and from the host's.
    flights: VecDeque<(u64, Flight)>,
    uncopied: VecDeque<Request>,
    /// The messages sent under the channel's own tags.
    messages: u64,
    /// While it is clogged, marking tests nothing until so many sends are unfinished.
    next_test: usize,
    linger: Linger,
    pub has_ended: bool,
    /// Whether the receiver has said that it has had everything.
    pub is_done: bool,
}

impl SendFlow {
    /// Offers the channel to its peer.
    pub fn open(
        post: &mut Post,
        line: &Arc<SendLine>,
        (number, stream): (u32, usize),
        terms: Terms,
    ) -> Result<Self> {
        let longest = terms.tags.longest_pattern();
        let mut flow = Self {
            line: line.clone(),
            number,
            stream,
            terms,
            pattern: Pattern::new(longest)?,
            round: 1,
            unsent: line.units_of(0..line.label.geometry.partitions()).end,
            chain: RunChain::default(),
            queue: VecDeque::new(),
            copied: None,
            receiver_round: 0,
            allowed: 1,
            hears_starts: false,
            flights: VecDeque::new(),
            uncopied: VecDeque::new(),
            messages: 0,
            next_test: 0,
            linger: Linger::default(),
            has_ended: false,
            is_done: false,
        };
        flow.queue.try_reserve(1)?;
        flow.flights.try_reserve(2)?;
        let mut words = [terms.to_word(); 7];
        words[..6].copy_from_slice(&line.label.to_words());
        post.tell(line.peer, RecordKind::Offer, (number, 0), encode_words(words).as_flattened())?;
        Ok(flow)
    }

    pub fn tags(&self) -> TagBlock {
        self.terms.tags
    }

    /// Queues `partitions`, unless older runs are stuck for lack of memory.
    #[inline]
    pub fn accept(&mut self, partitions: Range<usize>) -> bool {
        let is_clear = self.queue.is_empty();
        if is_clear {
            self.queue.push_back(self.line.units_of(partitions));
        }
        is_clear
    }

    /// Sends `partitions` as a packet of their own if they are short and nothing else is in the way.
    /// Says whether it has. This is `accept` and `ship`, for a host that marks small partitions singly.
    #[inline(always)]
    pub fn send_alone(&mut self, post: &mut Post, partitions: Range<usize>) -> Result<bool> {
        let (bytes, round) = (self.line.bytes_of(partitions), self.round);
        if self.terms.is_paced {
            return self.send_whole(post, bytes);
        }
        let is_simple = (1..=INLINE_BYTES).contains(&bytes.len())
            && self.pattern.len() == 0
            && self.flights.len() < self.flights.capacity()
            && !self.is_cut_off();
        let head = self.head(RecordKind::Data, &bytes).encode_briefly().filter(|_| is_simple);
        let Some(head) = head else { return Ok(false) };
        let Ok(packet) = post.begin_packet(head.len() + bytes.len()) else { return Ok(false) };
        packet.extend_from_slice(&head);
        // SAFETY: the run is ready, and the packet's size counts it.
        unsafe { self.line.copy_into(round, bytes.clone(), packet) };
        if let Some(flight) = post.send_packet(self.line.peer, self.is_clogged())? {
            self.flights.push_back((round, flight));
        }
        self.count_sent(bytes.len());
        Ok(true)
    }

    /// `send_alone` for a packed round, if it is the one run that is expected.
    #[inline(always)]
    fn send_whole(&mut self, post: &mut Post, bytes: Range<usize>) -> Result<bool> {
        let is_expected =
            self.pattern.len() == 1 && self.pattern.run(0) == bytes && bytes.len() == self.unsent;
        if !is_expected || self.flights.len() == self.flights.capacity() || self.is_cut_off() {
            return Ok(false);
        }
        self.send_from_slot(post, self.terms.tags.of_run(0), &bytes)?;
        self.round += 1;
        self.linger.restart();
        Ok(true)
    }

    /// Hands MPI the runs that are ready. After an error, calling again goes on from there.
    #[inline]
    pub fn ship(&mut self, post: &mut Post) -> Result<Shipping> {
        self.line.streak.finish(&self.line.backlog);
        while !self.is_cut_off() {
            let Some(run) = self.queue.front().cloned() else {
                if self.chain.is_empty() && self.line.backlog.is_empty() {
                    break;
                }
                self.read_backlog()?;
                continue;
            };
            if self.goes_in_packets(&run) {
                self.send_packet(post)?;
            } else if !self.send_long(post, run.start..run.end.min(run.start + MESSAGE_BYTES))? {
                return Ok(Shipping::WantsNews);
            }
        }
        Ok(Shipping::Finished)
    }

    #[inline(always)]
    fn is_cut_off(&self) -> bool {
        self.has_ended || self.line.receipt().verdict != Verdict::Open
    }

    fn read_backlog(&mut self) -> Result<()> {
        let (line, queue) = (&self.line, &mut self.queue);
        if self.chain.is_empty() {
            self.chain = line.backlog.take();
        }
        // Long partitions keep the cuts that the host marked them with, which repeat. Which of them
        // happen to be ready together does not.
        let joins = line.batch > 1 || line.label.geometry.partition_bytes() <= INLINE_BYTES;
        while queue.len() < SORTED_RUNS && !self.chain.is_empty() {
            queue.try_reserve(1)?;
            let Some(run) = line.backlog.read(&mut self.chain) else { break };
            match (line.units_of(run), queue.front_mut()) {
                (run, Some(later)) if joins && later.start == run.end => later.start = run.start,
                (run, _) => queue.push_front(run),
            }
        }
        if joins && queue.len() > 1 {
            let mut runs = Vec::from(std::mem::take(queue));
            runs.sort_unstable_by_key(|run| run.start);
            runs.dedup_by(|next, run| {
                (run.end == next.start).then(|| run.end = next.end).is_some()
            });
            *queue = runs.into();
        }
        Ok(())
    }

    #[inline]
    fn goes_in_packets(&self, run: &Range<usize>) -> bool {
        (run.len() <= INLINE_BYTES && !self.terms.is_paced) || self.terms.tags.is_empty()
    }

    #[inline(always)]
    fn head(&self, kind: RecordKind, run: &Range<usize>) -> RecordHead {
        let head = RecordHead::new(kind, self.number, run.start as u64, run.len());
        RecordHead { round: self.round as u8, ..head }
    }

    /// Sends as many of the queue's first runs as fit in a packet.
    #[inline]
    fn send_packet(&mut self, post: &mut Post) -> Result<()> {
        let has_bytes = self.line.label.geometry.total() > 0;
        let (kind, longest) = if has_bytes {
            (RecordKind::Data, INLINE_BYTES)
        } else {
            (RecordKind::Ready, usize::MAX)
        };
        let cut = |run: &Range<usize>| run.start..run.start + run.len().min(longest);
        let (mut count, mut size) = (0, 0);
        while let Some(run) = self.queue.get(count).filter(|run| self.goes_in_packets(run)).map(cut)
            && let more = HEAD_BYTES + if has_bytes { run.len() } else { 0 }
            && size + more <= PACKET_BYTES
        {
            if self.pattern.len() > 0 {
                self.void_expected(post, &run)?;
            }
            (count, size) = (count + 1, size + more);
        }
        self.flights.try_reserve(1)?;
        let (packet, round) = (post.begin_packet(size)?, self.round);
        for left in (0..count).rev() {
            let run = cut(&self.queue[0]);
            let head = self.head(kind, &run);
            match head.encode_briefly().filter(|_| left == 0) {
                Some(brief) => packet.extend_from_slice(&brief),
                None => packet.extend_from_slice(&head.encode()),
            }
            if has_bytes {
                // SAFETY: the run is ready, and the packet's size counts it.
                unsafe { self.line.copy_into(round, run.clone(), packet) };
            }
            self.note_sent(run.len());
        }
        let flight = post.send_packet(self.line.peer, self.is_clogged())?;
        self.flights.extend(flight.map(|flight| (round, flight)));
        Ok(())
    }

    /// Sends `run` as one message, or copies some of it aside and says that it has not been sent.
    fn send_long(&mut self, post: &mut Post, run: Range<usize>) -> Result<bool> {
        let first = self.pattern.overlapping(&run).next();
        let expected = first.filter(|&index| self.pattern.run(index) == run);
        let mut copied = self.copied.unwrap_or(0);
        if let Some(index) = expected.filter(|_| self.terms.is_solid && copied < run.len())
            && let Some(source) = self.line.solid_source()
        {
            if self.receiver_round >= self.round {
                self.uncopied.try_reserve(1)?;
                let (tag, start) = (self.terms.tags.of_run(index), source.wrapping_add(run.start));
                // SAFETY: the round does not end, nor the channel, while this send is unfinished.
                self.uncopied
                    .push_back(unsafe { post.send(self.line.peer, tag, start, run.len()) }?);
                self.messages += 1;
                self.pattern.answer(index, true);
                self.note_sent(run.len());
                return Ok(true);
            }
            // Ready may not wait for the receiver, but its start may come before the copy is done.
            let looks = self.hears_starts && !self.is_clogged();
            if looks && self.copied.is_some() {
                copied = run.len().min(copied + COPY_STEP);
                self.copy_aside(run.start + self.copied.unwrap_or(0)..run.start + copied);
                self.copied = Some(copied);
            }
            if looks && copied < run.len() {
                self.copied = Some(copied);
                return Ok(false);
            }
        }
        if expected.is_none() {
            self.void_expected(post, &run)?;
        }
        self.flights.try_reserve(2)?;
        if let Some(index) = expected {
            self.pattern.answer(index, true);
        } else {
            let packet = post.begin_packet(HEAD_BYTES)?;
            packet.extend_from_slice(&self.head(RecordKind::Announce, &run).encode());
            let flight = post.send_packet(self.line.peer, self.is_clogged())?;
            self.flights.extend(flight.map(|flight| (self.round, flight)));
            self.pattern.add_newcomer(run.clone());
        }
        self.copy_aside(run.start + copied..run.end);
        let tags = self.terms.tags;
        self.send_from_slot(post, expected.map_or(tags.announced(), |at| tags.of_run(at)), &run)?;
        self.note_sent(run.len());
        Ok(true)
    }

    fn copy_aside(&self, bytes: Range<usize>) {
        if !self.line.is_packed_early {
            // SAFETY: they are of a run in the queue, which is longer than a packet holds.
            unsafe { self.line.copy_aside(self.round, bytes) };
        }
    }

    /// There is room in `flights`.
    #[inline(always)]
    fn send_from_slot(&mut self, post: &mut Post, tag: c_int, bytes: &Range<usize>) -> Result<()> {
        let start = self.line.slot(self.round).wrapping_add(bytes.start);
        // SAFETY: the next round does not end while this send is unfinished, so the slot is not
        // written again. The line, which owns it, is kept for as long as there are flights.
        let request = unsafe { post.send(self.line.peer, tag, start, bytes.len()) }?;
        self.flights.push_back((self.round, Flight::bare(request)));
        self.messages += 1;
        Ok(())
    }

    /// Uses up the receives that were posted for other runs than `run`, with some of its bytes.
    fn void_expected(&mut self, post: &mut Post, run: &Range<usize>) -> Result<()> {
        for index in self.pattern.overlapping(run) {
            if !self.pattern.is_answered(index) {
                self.flights.try_reserve(1)?;
                self.send_from_slot(post, self.terms.tags.of_run(index), &(0..0))?;
                self.pattern.answer(index, false);
            }
        }
        Ok(())
    }

    /// Takes the first `units` off the queue.
    #[inline]
    fn note_sent(&mut self, units: usize) {
        self.queue[0].start += units;
        if self.queue[0].is_empty() {
            self.queue.pop_front();
        }
        self.copied = None;
        self.count_sent(units);
    }

    #[inline(always)]
    fn count_sent(&mut self, units: usize) {
        self.unsent -= units;
        if self.unsent == 0 {
            self.unsent = self.line.units_of(0..self.line.label.geometry.partitions()).end;
            self.round += 1;
            self.linger.restart();
            self.pattern.turn();
        }
    }

    pub fn hear_credit(&mut self, credit: RecordHead) {
        (self.receiver_round, self.hears_starts) = (credit.start, credit.round != 0);
        self.allowed = self.allowed.max(credit.start + u64::from(credit.length));
        if !self.line.has_completed(credit.start) {
            self.linger.trust_receiver();
        }
    }

    /// The receiver's rank has left. Every round that it has had, it has said so of by now.
    pub fn hear_farewell(&self) {
        self.line.hear(RoundReceipt { verdict: Verdict::Destroyed, ..self.line.receipt() });
    }

    /// Whether MPI has all of a round that has yet to end.
    #[inline]
    pub fn is_round_out(&self) -> bool {
        self.line.completed.load(Relaxed) + 1 < self.round
    }

    /// Whether the round waits for more than MPI: for the host, or for the receiver's start.
    #[inline]
    pub fn wants_news(&self) -> bool {
        let started = self.line.started.load(Relaxed);
        started >= self.round || (!self.line.has_completed(started) && !self.has_receiver())
    }

    /// Whether it has anything to wait for, or to try again.
    #[inline]
    pub fn is_busy(&self) -> bool {
        !self.is_idle() || (self.is_round_out() && !self.is_cut_off())
    }

    /// Whether MPI has none of its memory, nor of the host's.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.flights.is_empty() && self.uncopied.is_empty()
    }

    #[inline(always)]
    fn is_clogged(&self) -> bool {
        self.flights.len() >= CLOGGED
    }

    /// Whether a thread that has just marked partitions should `settle` too.
    #[inline(always)]
    pub fn is_worth_settling(&self) -> bool {
        let unfinished = self.flights.len() + self.uncopied.len();
        unfinished < CLOGGED || unfinished >= self.next_test || self.has_ended
    }

    /// Notes the sends that have finished, and ends the round if it can.
    ///
    /// A round ends when it has left the host's buffer, the next one's slot is free, and it is within
    /// the receiver's credit. All that comes about once the receiver has finished the round before.
    #[inline]
    pub fn settle(&mut self, post: &mut Post) -> Result<()> {
        while let Some(oldest) = self.uncopied.front_mut()
            && post.network.test(oldest)?
        {
            self.uncopied.pop_front();
        }
        while let Some((_, oldest)) = self.flights.front_mut()
            && post.has_landed(oldest)?
        {
            self.flights.pop_front();
            self.linger.restart();
        }
        self.next_test = 2 * (self.flights.len() + self.uncopied.len());
        if !self.uncopied.is_empty() {
            return Ok(());
        }
        if let Some(paced) = &self.line.paced {
            self.receiver_round = paced.load(Relaxed);
            self.allowed = self.receiver_round + 1;
        }
        let round = self.round - 1;
        if self.has_ended {
            self.line.is_released.store(true, Release);
        } else if self.is_round_out() && round <= self.allowed {
            let oldest = self.flights.front().map(|&(round, _)| round);
            if oldest.is_none_or(|oldest| oldest == round && !self.lingers(post)) {
                self.line.completed.store(round, Release);
            }
        }
        Ok(())
    }

    fn lingers(&mut self, post: &mut Post) -> bool {
        let (bytes, has_receiver) = (self.line.label.geometry.total(), self.has_receiver());
        // A paced sender's user waits for the receiver anyway.
        (self.terms.is_paced && !has_receiver)
            || self.linger.goes_on(&mut post.linger, bytes, has_receiver)
    }

    /// Whether the receiver is known to have started the latest round that MPI has whole.
    #[inline]
    fn has_receiver(&self) -> bool {
        self.receiver_round + 1 >= self.round
    }

    /// Tells the receiver that no more will come.
    pub fn end(&mut self, post: &mut Post) -> Result<()> {
        if !self.has_ended {
            let count = self.messages.to_le_bytes();
            post.tell(self.line.peer, RecordKind::End, (self.number, self.round), &count)?;
        }
        self.has_ended = true;
        Ok(())
    }

    /// Lets what is unfinished go on by itself, with the memory that it needs.
    pub fn detach(self, post: &mut Post) {
        self.line.is_released.store(true, Release);
        let flights = self.flights.into_iter().map(|(_, flight)| flight);
        let all = flights.chain(self.uncopied.into_iter().map(Flight::bare));
        if all.fold(false, |any, flight| post.detach_flight(flight) | any) {
            std::mem::forget(self.line);
        }
    }
}
