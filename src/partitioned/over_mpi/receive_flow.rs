//! The relay's state for one receiving end: it posts each round's receives, and notes what arrives.
//!
//! A long run of a round that has not been started stays in MPI, so the receiver keeps no copy.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::early::EarlyRecords;
use super::pattern::Pattern;
use super::post::{Flight, Post};
use super::receive_line::{Destination, ReceiveLine};
use super::record::{RecordHead, RecordKind, garbled};
use super::terms::{MESSAGE_BYTES, MessagePrice, window};
use crate::error::Result;
use crate::mpi::{Envelope, Fate, Repeated, Request};
use crate::partitioned::staging::Verdict;

pub struct ReceiveFlow {
    pub line: Arc<ReceiveLine>,
    /// The sender's name for the channel.
    pub number: u32,
    /// The index of the peer's stream of packets.
    pub stream: usize,
    /// The latest round that was begun, and its units that have yet to arrive.
    round: u64,
    missing: usize,
    is_open: bool,
    pattern: Pattern,
    /// A receive for each run of the pattern. Those before `first_posted` have finished.
    posted: Vec<Request>,
    first_posted: usize,
    /// For the first of them.
    repeated: Repeated,
    announced: VecDeque<(Request, Range<usize>)>,
    early: EarlyRecords,
    /// The latest start that the sender has been told of, and the last round that it may end.
    told_round: u64,
    allowed: u64,
    price: MessagePrice,
    /// The messages received under the channel's own tags, and those sent, once that is known.
    messages: u64,
    messages_sent: Option<u64>,
    is_refusing: bool,
    has_told_refusal: bool,
    /// The receive of a message that nobody wants.
    discarding: Option<Flight>,
    /// Whether the sender needs nothing more from here, not even to hear that its tags are free.
    pub is_parted: bool,
}

impl ReceiveFlow {
    pub fn new(
        line: Arc<ReceiveLine>,
        number: u32,
        stream: usize,
        price: MessagePrice,
    ) -> Result<Self> {
        let (longest, mut posted) = (line.terms.tags.longest_pattern(), Vec::new());
        posted.try_reserve_exact(longest)?;
        Ok(Self {
            line,
            number,
            stream,
            round: 0,
            missing: 0,
            is_open: false,
            pattern: Pattern::new(longest)?,
            posted,
            first_posted: 0,
            repeated: Repeated::default(),
            announced: VecDeque::new(),
            early: EarlyRecords::default(),
            told_round: 0,
            allowed: 1,
            price,
            messages: 0,
            messages_sent: None,
            is_refusing: false,
            has_told_refusal: false,
            discarding: None,
            is_parted: false,
        })
    }

    /// Whether a round has been begun and is not whole.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        self.is_open || self.has_receives() || self.has_strays()
    }

    #[inline]
    pub fn has_receives(&self) -> bool {
        self.first_posted < self.posted.len() || !self.announced.is_empty()
    }

    /// Whether the sender is gone, and left messages that no round will take.
    #[inline]
    fn has_strays(&self) -> bool {
        self.is_refusing
            && !self.is_parted
            && self.messages_sent.is_some_and(|sent| sent > self.messages)
    }

    /// Whether the sender is gone, and all its messages are here.
    #[inline]
    pub fn has_had_all(&self) -> bool {
        self.messages_sent == Some(self.messages)
    }

    /// Whether both ends are gone, and nothing is left to do.
    pub fn is_spent(&self) -> bool {
        self.is_parted && self.is_refusing && !self.has_receives()
    }

    /// Catches up with the receiving end, which may have started a round or given up.
    /// After an error, calling again goes on from there.
    #[inline]
    pub fn attend(&mut self, post: &mut Post) -> Result<()> {
        if self.line.verdict() != Verdict::Open {
            return self.refuse(post);
        }
        let started = self.line.started.load(Acquire);
        if started > self.round && !self.line.has_ended(started) {
            self.begin(post, started)?;
        }
        if !self.line.terms.is_paced {
            self.give_credit(post)?;
        }
        if self.is_open && !self.early.is_empty() {
            let mut early = std::mem::take(&mut self.early);
            let replayed = early.replay(self.round, |head, body| self.deliver(post, head, body));
            self.early = early;
            replayed?;
        }
        Ok(())
    }

    #[inline]
    fn destination(&self) -> &Destination {
        self.line.destination.get().expect("only a receiver that is connected starts a round")
    }

    #[inline]
    fn units(&self) -> usize {
        let sent = &self.line.label.geometry;
        if sent.total() == 0 { sent.partitions() } else { sent.total() }
    }

    #[inline]
    fn begin(&mut self, post: &mut Post, round: u64) -> Result<()> {
        (self.round, self.missing, self.is_open) = (round, self.units(), true);
        self.posted.clear();
        self.first_posted = 0;
        for index in 0..self.pattern.len() {
            let tag = self.line.terms.tags.of_run(index);
            let run = self.pattern.run(index);
            let request = if index == 0 {
                let (peer, place) = (self.line.peer, self.destination().place(run.start));
                // SAFETY: as in `post_receive`. The last round's receives have finished, and `detach` may leak it.
                unsafe {
                    post.network.receive_again(&mut self.repeated, peer, tag, place, run.len())
                }?
            } else {
                self.post_receive(post, tag, run)?
            };
            self.posted.push(request);
        }
        Ok(())
    }

    fn post_receive(&self, post: &mut Post, tag: c_int, run: Range<usize>) -> Result<Request> {
        let place = self.destination().place(run.start);
        // SAFETY: the run lies in the channel, and has yet to arrive. Neither the round nor the channel
        // ends while the receive is unfinished.
        unsafe { post.network.receive(Some(self.line.peer), tag, place, run.len()) }
    }

    /// The sender can always end the round after this one, so it never waits for a start.
    #[inline]
    fn give_credit(&mut self, post: &mut Post) -> Result<()> {
        let total = self.line.label.geometry.total();
        let window = window(self.round, total);
        let tells = self.line.terms.is_solid && total >= self.price.in_bytes();
        let saves_a_copy = tells && !self.posted.is_empty();
        if self.told_round < self.round
            && (saves_a_copy || self.allowed <= self.round + window / 4)
            && self.messages_sent.is_none()
        {
            let head =
                RecordHead::new(RecordKind::Credit, self.number, self.round, window as usize);
            let credit = RecordHead { round: tells.into(), ..head };
            self.price.observe(|| post.send_record(self.line.peer, credit, &[]))?;
            (self.told_round, self.allowed) = (self.round, self.round + window);
        }
        Ok(())
    }

    /// Takes a record of some round, or after an error nothing.
    #[inline]
    pub fn take(&mut self, post: &mut Post, head: RecordHead, body: &[u8]) -> Result<()> {
        if self.is_refusing {
            Ok(())
        } else if self.is_open && head.round == self.round as u8 && self.early.is_empty() {
            self.deliver(post, head, body)
        } else {
            self.early.push(head, body)
        }
    }

    #[inline]
    fn deliver(&mut self, post: &mut Post, head: RecordHead, body: &[u8]) -> Result<()> {
        let run = head.start as usize..head.start as usize + head.length as usize;
        let (tags, has_bytes) = (self.line.terms.tags, self.line.label.geometry.total() > 0);
        if run.end > self.units() || run.len() > self.missing {
            return Err(garbled());
        }
        match head.kind {
            // SAFETY: the run lies in the channel, and the sender sends each byte once a round.
            RecordKind::Data if has_bytes => unsafe { self.destination().write(run.start, body) },
            RecordKind::Ready if !has_bytes => {}
            RecordKind::Announce if !tags.is_empty() && run.len() <= MESSAGE_BYTES => {
                self.announced.try_reserve(1)?;
                let request = self.post_receive(post, tags.announced(), run.clone())?;
                self.announced.push_back((request, run.clone()));
                self.pattern.add_newcomer(run);
                return Ok(());
            }
            _ => return Err(garbled()),
        }
        self.note_arrival(run);
        self.end_round_if_whole();
        Ok(())
    }

    #[inline]
    fn note_arrival(&mut self, run: Range<usize>) {
        self.missing -= run.len();
        // A round that comes in one piece mostly ends at once, and then that says it all.
        if run.len() < self.units() || self.has_receives() {
            self.destination().arrivals.add(self.round, run);
        }
    }

    #[inline]
    fn end_round_if_whole(&mut self) {
        if self.is_open && self.missing == 0 && !self.has_receives() {
            self.is_open = false;
            self.pattern.turn();
            self.destination().arrivals.complete(self.round);
        }
    }

    /// Notes the receives that have finished.
    #[inline]
    pub fn settle(&mut self, post: &mut Post) -> Result<()> {
        if self.is_refusing {
            return self.discard(post);
        }
        while self.first_posted < self.posted.len()
            && let Some((offset, Envelope { size, .. })) = self.test_posted(post)?
        {
            let index = self.first_posted + offset;
            self.pass_finished();
            self.pattern.answer(index, size > 0);
            self.note_message(self.pattern.run(index), size)?;
        }
        while let Some((oldest, _)) = self.announced.front_mut()
            && let Some(Envelope { size, .. }) = post.network.test_receive(oldest)?
            && let Some((_, run)) = self.announced.pop_front()
        {
            self.note_message(run, size)?;
        }
        self.end_round_if_whole();
        Ok(())
    }

    /// Open MPI's test of one request looks again after it has made progress. Its test of several does not.
    #[inline]
    fn test_posted(&mut self, post: &Post) -> Result<Option<(usize, Envelope)>> {
        match &mut self.posted[self.first_posted..] {
            [only] => Ok(post.network.test_receive(only)?.map(|message| (0, message))),
            several => post.network.test_any(several),
        }
    }

    #[inline]
    fn pass_finished(&mut self) {
        let rest = &self.posted[self.first_posted..];
        self.first_posted += rest.iter().take_while(|request| request.is_null()).count();
    }

    #[inline]
    fn note_message(&mut self, run: Range<usize>, size: usize) -> Result<()> {
        self.messages += 1;
        if size > 0 {
            if size != run.len() || size > self.missing {
                return Err(garbled());
            }
            // SAFETY: MPI has just put the run in its place.
            unsafe { self.destination().unpack(run.clone()) };
            self.note_arrival(run);
        }
        Ok(())
    }

    pub fn hear_end(&mut self, round: u64, messages_sent: u64) {
        self.messages_sent = Some(messages_sent);
        self.line.end.store(round, Release);
    }

    /// Takes no more, and tells the sender so.
    fn refuse(&mut self, post: &mut Post) -> Result<()> {
        if !std::mem::replace(&mut self.is_refusing, true) {
            (self.is_open, self.early) = (false, EarlyRecords::default());
            let announced = self.announced.iter_mut().map(|(request, _)| request);
            self.posted.iter_mut().chain(announced).try_for_each(|it| post.network.cancel(it))?;
        }
        self.discard(post)?;
        if !self.has_told_refusal && self.messages_sent.is_none() {
            let verdict = if post.is_leaving() { Verdict::Open } else { self.line.verdict() };
            let about = (self.number, self.line.whole_rounds());
            post.tell(
                self.line.peer,
                RecordKind::Refusal,
                about,
                &verdict.to_word().to_le_bytes(),
            )?;
            self.has_told_refusal = true;
        }
        Ok(())
    }

    /// Gets the host's buffer back from MPI, and then receives what no round will.
    #[cold]
    fn discard(&mut self, post: &mut Post) -> Result<()> {
        for index in self.first_posted..self.posted.len() {
            if self.posted[index].is_null() {
                continue;
            }
            match post.network.test_cancel(&mut self.posted[index])? {
                Some(Fate::Cancelled) => self.stand_in(post, index)?,
                Some(Fate::Arrived(_)) => self.messages += 1,
                None => {}
            }
        }
        self.pass_finished();
        while let Some((oldest, _)) = self.announced.front_mut()
            && let Some(fate) = post.network.test_cancel(oldest)?
        {
            self.messages += u64::from(fate != Fate::Cancelled);
            self.announced.pop_front();
        }
        if self.has_receives() {
            return Ok(());
        }
        self.repeated = Repeated::default();
        self.line.is_released.store(true, Release);
        while self.has_strays() && !post.is_leaving() {
            if self.discarding.is_none() {
                self.discarding = post.receive_stray(self.line.peer, self.line.terms.tags)?;
            }
            if !self.discarding.as_mut().map_or(Ok(false), |flight| post.has_landed(flight))? {
                break;
            }
            (self.discarding, self.messages) = (None, self.messages + 1);
        }
        Ok(())
    }

    /// A sender that has heard of this round's start may send from its host's buffer, and can never
    /// take that back. So a receive stays posted for it, into memory that is never freed. That happens
    /// only when one of the two has given up its context.
    fn stand_in(&mut self, post: &mut Post, index: usize) -> Result<()> {
        let is_owed = self.line.terms.is_solid && self.told_round == self.round;
        if is_owed && !self.has_had_all() {
            let (tag, size) = (self.line.terms.tags.of_run(index), self.pattern.run(index).len());
            post.receive_for_ever(self.line.peer, tag, size)?;
        }
        Ok(())
    }

    /// Leaves MPI no request that is not in use.
    pub fn suspend(&mut self) {
        if !self.has_receives() {
            self.repeated = Repeated::default();
        }
    }

    /// Lets what is unfinished go on by itself, with the memory that it needs.
    pub fn detach(mut self, post: &mut Post) {
        let announced = self.announced.drain(..).map(|(request, _)| request);
        let all = self.posted.drain(..).chain(announced).map(Flight::bare).chain(self.discarding);
        let goes_on = all.fold(false, |any, flight| post.detach_flight(flight) | any);
        self.line.is_released.store(true, Release);
        if goes_on {
            std::mem::forget((self.line, self.repeated));
        }
    }
}
