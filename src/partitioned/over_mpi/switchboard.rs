//! The relay's own state, which one thread at a time has: every channel, and the packets for them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustc_hash::FxHashMap;

use super::errands::Errands;
use super::post::Post;
use super::receive_flow::ReceiveFlow;
use super::receive_line::ReceiveLine;
use super::record::{RecordHead, RecordKind, decode_words, garbled};
use super::roster::Roster;
use super::send_flow::{SendFlow, Shipping};
use super::send_line::SendLine;
use super::streams::{GREETINGS, PacketStreams};
use super::terms::{TagBlock, TagSpace, Terms};
use crate::error::{Error, ErrorKind, Result};
use crate::ids::Rank;
use crate::memory;
use crate::partitioned::staging::{ChannelLabel, RoundReceipt, Verdict};

/// A poll reads at most this many packets, so that a flood cannot keep it from returning.
const MOST_PACKETS: usize = 4096;
/// How many busy channels of each direction a poll of everything gets on with.
const TURNS: usize = 16;

/// Who hears what concerns no channel yet. It must not enter the relay. After an error it is asked again.
pub trait Reception: Send + Sync {
    fn offered(&self, line: &Arc<ReceiveLine>) -> Result<()>;
    /// `rank` has given up its context, and has made its last offer.
    fn departed(&self, rank: Rank, why: Error) -> Result<()>;
    fn has_departed(&self, rank: Rank) -> bool;
}

#[expect(clippy::large_enum_variant, reason = "nearly all are open, and a box would cost a load")]
enum SendEntry {
    Open(SendFlow),
    /// It has ended, and its receiver has yet to say that the tags are free.
    Ended(TagBlock),
}

pub struct Switchboard {
    pub post: Post,
    streams: PacketStreams,
    reception: Arc<dyn Reception>,
    /// By stream, up to the last that this rank has sent on.
    tags: Vec<TagSpace>,
    senders: Roster<SendEntry>,
    receivers: Roster<ReceiveFlow>,
    /// The place in `receivers` of each channel whose sender may still send a packet.
    places: FxHashMap<(Rank, u32), u32>,
    errands: Arc<Errands<ReceiveLine>>,
    pub narrow_polls: u32,
}

impl Switchboard {
    pub fn new(
        post: Post,
        reception: Arc<dyn Reception>,
        errands: Arc<Errands<ReceiveLine>>,
    ) -> Self {
        let (streams, tags, senders, receivers, places) = Default::default();
        Self {
            post,
            streams,
            reception,
            tags,
            senders,
            receivers,
            places,
            errands,
            narrow_polls: 0,
        }
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        self.senders.busy_count() + self.receivers.busy_count() > 0 || self.post.is_busy()
    }

    #[inline(always)]
    fn send_flow(senders: &mut Roster<SendEntry>, number: u32) -> Option<&mut SendFlow> {
        match senders.get(number)? {
            SendEntry::Open(flow) => Some(flow),
            SendEntry::Ended(_) => None,
        }
    }

    /// Queues `partitions` for the next `attend_sender`, and says whether it could.
    #[inline]
    pub fn accept(&mut self, line: &SendLine, partitions: Range<usize>) -> bool {
        Self::send_flow(&mut self.senders, line.number.load(Relaxed))
            .is_some_and(|flow| flow.accept(partitions))
    }

    /// See `SendFlow::send_alone`.
    #[inline(always)]
    pub fn send_alone(&mut self, line: &SendLine, partitions: Range<usize>) -> Result<bool> {
        let number = line.number.load(Relaxed);
        let Some(flow) = Self::send_flow(&mut self.senders, number) else { return Ok(false) };
        let is_sent = flow.send_alone(&mut self.post, partitions)?;
        if is_sent && flow.is_busy() && flow.is_worth_settling() {
            self.settle_sender(number)?;
        }
        Ok(is_sent)
    }

    /// Catches up with a sending end, which may be new, have marked partitions, or be gone.
    #[inline]
    pub fn attend_sender(&mut self, line: &Arc<SendLine>) -> Result<()> {
        let mut number = line.number.load(Relaxed);
        if number == u32::MAX {
            if line.is_released.load(Relaxed) || self.post.is_leaving() {
                line.is_released.store(true, Release);
                return Ok(());
            }
            number = self.open_sender(line)?;
        }
        while let Some(flow) = Self::send_flow(&mut self.senders, number) {
            if line.is_destroyed.load(Acquire) {
                flow.end(&mut self.post)?;
            }
            match flow.ship(&mut self.post)? {
                Shipping::Finished if flow.is_worth_settling() => break,
                Shipping::Finished => return Ok(()),
                Shipping::WantsNews => {}
            }
            let stream = flow.stream;
            self.read_stream(stream, |_| false)?;
        }
        self.settle_sender(number)
    }

    #[cold]
    fn open_sender(&mut self, line: &Arc<SendLine>) -> Result<u32> {
        let stream = self.streams.greet(&mut self.post, line.peer)?;
        let number = self.senders.vacancy()?;
        while self.tags.len() <= stream {
            memory::push(&mut self.tags, TagSpace::new(self.post.largest_tag))?;
        }
        let tags = &mut self.tags[stream];
        let terms = Terms::choose(
            &line.label.geometry,
            line.solid_source().is_some(),
            line.paced.is_some(),
            tags,
        );
        let flow = SendFlow::open(&mut self.post, line, (number, stream), terms)
            .inspect_err(|_| tags.give_back(terms.tags))?;
        if self.reception.has_departed(line.peer) {
            flow.hear_farewell();
        }
        self.senders.fill(number, SendEntry::Open(flow));
        line.number.store(number, Relaxed);
        Ok(number)
    }

    #[inline]
    fn settle_sender(&mut self, number: u32) -> Result<()> {
        let Some(flow) = Self::send_flow(&mut self.senders, number) else { return Ok(()) };
        flow.settle(&mut self.post)?;
        if flow.is_busy() {
            self.senders.mark_busy(number);
        } else if flow.has_ended {
            flow.line.number.store(u32::MAX, Relaxed);
            let (stream, tags, is_done) = (flow.stream, flow.tags(), flow.is_done);
            self.senders.get(number).into_iter().for_each(|it| *it = SendEntry::Ended(tags));
            if is_done {
                self.free_number(number, stream, tags);
            }
        }
        Ok(())
    }

    fn free_number(&mut self, number: u32, stream: usize, tags: TagBlock) {
        self.tags[stream].give_back(tags);
        self.senders.remove(number);
    }

    /// Catches up with a receiving end, which may have started a round or be gone.
    #[inline]
    pub fn attend_receiver(&mut self, line: &Arc<ReceiveLine>) -> Result<()> {
        match self.receivers.get(line.place).filter(|it| Arc::ptr_eq(&it.line, line)) {
            Some(flow) => {
                let attended = flow.attend(&mut self.post);
                self.receivers.mark_busy(line.place);
                attended
            }
            None => Ok(()),
        }
    }

    #[inline]
    fn settle_receiver(&mut self, place: u32) -> Result<()> {
        let Some(flow) = self.receivers.get(place) else { return Ok(()) };
        let settled = flow.settle(&mut self.post).and_then(|()| {
            if flow.has_had_all() && !flow.is_parted {
                let (peer, number) = (flow.line.peer, flow.number);
                self.post.tell(peer, RecordKind::Done, (number, 0), &[])?;
                self.places.remove(&(peer, number));
                flow.is_parted = true;
            }
            Ok(())
        });
        if flow.is_busy() || settled.is_err() {
            self.receivers.mark_busy(place);
        } else if flow.is_spent() {
            self.receivers.remove(place);
        }
        settled
    }

    /// A round that waits for long messages seldom needs a packet, and each look costs as much as a test.
    #[inline(always)]
    fn is_streams_turn(&self) -> bool {
        self.narrow_polls % 4 == 3
    }

    /// Gets on with the round of one sending end.
    #[inline]
    pub fn poll_sender(&mut self, line: &SendLine) -> Result<()> {
        let number = line.number.load(Relaxed);
        self.settle_sender(number)?;
        let is_turn = self.is_streams_turn();
        match Self::send_flow(&mut self.senders, number) {
            Some(flow) if flow.wants_news() && (is_turn || flow.is_idle()) => {
                let stream = flow.stream;
                self.read_stream(stream, |_| line.has_completed(line.started.load(Relaxed)))
            }
            _ => Ok(()),
        }
    }

    /// Gets on with the round of one receiving end.
    #[inline]
    pub fn poll_receiver(&mut self, line: &ReceiveLine) -> Result<()> {
        let is_whole =
            |own: &mut Self| own.receivers.get(line.place).is_none_or(|it| !it.is_open());
        self.settle_receiver(line.place)?;
        let is_turn = self.is_streams_turn();
        match self.receivers.get(line.place) {
            Some(flow) if flow.is_open() && (is_turn || !flow.has_receives()) => {
                let stream = flow.stream;
                self.read_stream(stream, is_whole)
            }
            _ => Ok(()),
        }
    }

    /// Reads the packets that have come from any rank, and gets on with some busy channels.
    pub fn poll_all(&mut self) -> Result<()> {
        for _ in 0..self.streams.stream_count() {
            let Some(stream) = self.streams.next_stream(&mut self.post)? else { break };
            self.read_stream(stream, |_| false)?;
        }
        for _ in 0..self.receivers.busy_count().min(TURNS) {
            self.receivers.next_busy().map_or(Ok(()), |place| self.settle_receiver(place))?;
        }
        for _ in 0..self.senders.busy_count().min(TURNS) {
            self.senders.next_busy().map_or(Ok(()), |number| self.settle_sender(number))?;
        }
        self.post.settle()
    }

    /// Reads a stream's packets until there are none, or there have been `enough`. A look in vain costs
    /// a system call on some networks, which a round that has ended should not wait for.
    #[inline]
    fn read_stream(&mut self, stream: usize, enough: impl Fn(&mut Self) -> bool) -> Result<()> {
        for _ in 0..MOST_PACKETS {
            let Some(packet) = self.streams.take(&mut self.post, stream)? else { break };
            let read = self.read_packet(stream, packet.source, &mut packet.unread());
            self.streams.put_back(stream, packet, read.as_ref().err().map(|(left, _)| *left));
            read.map_err(|(_, failure)| failure)?;
            if enough(self) {
                self.streams.rest(stream);
                break;
            }
        }
        Ok(())
    }

    /// An error comes with how many bytes are still to be read.
    #[inline(always)]
    fn read_packet(
        &mut self,
        stream: usize,
        from: Rank,
        rest: &mut &[u8],
    ) -> Result<(), (usize, Error)> {
        if stream == GREETINGS && rest.is_empty() {
            return self.streams.listen_to(&mut self.post, from).map(drop).map_err(|why| (0, why));
        }
        while !rest.is_empty() {
            let stuck = |why| (rest.len(), why);
            let (head, body, after) = RecordHead::decode(rest).map_err(stuck)?;
            self.read_record(stream, from, head, body).map_err(stuck)?;
            *rest = after;
        }
        Ok(())
    }

    /// After an error for lack of memory, the same record may come again.
    #[inline(always)]
    fn read_record(
        &mut self,
        stream: usize,
        from: Rank,
        head: RecordHead,
        body: &[u8],
    ) -> Result<()> {
        match head.kind {
            RecordKind::Data | RecordKind::Ready | RecordKind::Announce => {
                let place = *self.places.get(&(from, head.number)).ok_or_else(garbled)?;
                self.receivers.get(place).ok_or_else(garbled)?.take(&mut self.post, head, body)
            }
            RecordKind::Credit => {
                if let Some(flow) = Self::send_flow(&mut self.senders, head.number) {
                    flow.hear_credit(head);
                }
                self.settle_sender(head.number)
            }
            _ => self.read_rare_record(stream, from, head, body),
        }
    }

    #[cold]
    fn read_rare_record(
        &mut self,
        stream: usize,
        from: Rank,
        RecordHead { kind, number, start, .. }: RecordHead,
        body: &[u8],
    ) -> Result<()> {
        match (kind, self.senders.get(number)) {
            (RecordKind::Offer, _) => return self.open_receiver(stream, from, number, body),
            (RecordKind::End, _) => {
                let place = *self.places.get(&(from, number)).ok_or_else(garbled)?;
                let flow = self.receivers.get(place).ok_or_else(garbled)?;
                flow.hear_end(start, decode_words::<1>(body)?[0]);
                flow.is_parted = self.reception.has_departed(from);
                self.receivers.mark_busy(place);
            }
            (RecordKind::Refusal, Some(SendEntry::Open(flow))) => {
                let verdict = Verdict::from_word(decode_words::<1>(body)?[0]);
                flow.line.hear(RoundReceipt { taken: start, verdict });
            }
            (RecordKind::Done, Some(SendEntry::Open(flow))) => flow.is_done = true,
            (RecordKind::Done, Some(&mut SendEntry::Ended(tags))) => {
                self.free_number(number, stream, tags)
            }
            (RecordKind::Farewell, _) => {
                let why = Error::new(ErrorKind::from_number(start), String::from_utf8_lossy(body));
                self.reception.departed(from, why)?;
                for number in self.senders.numbers() {
                    let flow = Self::send_flow(&mut self.senders, number);
                    flow.filter(|it| it.line.peer == from).inspect(|it| it.hear_farewell());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn open_receiver(
        &mut self,
        stream: usize,
        from: Rank,
        number: u32,
        offer: &[u8],
    ) -> Result<()> {
        let [label @ .., terms] = decode_words::<7>(offer)?;
        let (label, terms) =
            ChannelLabel::from_words(label).zip(Terms::from_word(terms)).ok_or_else(garbled)?;
        memory::check()?;
        let place = self.receivers.vacancy()?;
        self.places.try_reserve(1)?;
        let line = Arc::new(ReceiveLine::new(from, label, terms, place, self.errands.clone()));
        let mut flow = ReceiveFlow::new(line.clone(), number, stream, self.post.price)?;
        if self.post.is_hushed() {
            line.refuse(Verdict::Destroyed);
            flow.attend(&mut self.post)?;
        } else {
            self.reception.offered(&line)?;
        }
        self.receivers.fill(place, flow);
        self.places.insert((from, number), place);
        Ok(())
    }

    /// See `PacketStreams::suspend`.
    pub fn suspend(&mut self) -> Result<()> {
        for place in self.receivers.numbers() {
            self.receivers.get(place).into_iter().for_each(ReceiveFlow::suspend);
        }
        self.streams.suspend(&mut self.post)
    }

    /// Refuses every channel to this rank, whether it has a receiver or not.
    pub fn refuse_all(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for place in self.receivers.numbers() {
            if let Some(line) = self.receivers.get(place).map(|flow| flow.line.clone()) {
                line.refuse(Verdict::Destroyed);
                outcome = outcome.and(self.attend_receiver(&line));
            }
        }
        outcome
    }

    /// Ends every channel, and stops reading packets. With a `farewell`, it tells so many ranks why.
    ///
    /// Peers hear first what this rank has received, then that it has left, then what it has sent. So
    /// a round that has made it never fails, and one that has not fails with the reason. Nobody is left
    /// to hear of errors here, and the peers still have their stall reports.
    pub fn leave(&mut self, farewell: Option<(&Error, Rank, usize)>) {
        self.post.begin_leaving(farewell.is_none());
        let _ = self.refuse_all();
        if let Some((why, own, ranks)) = farewell {
            for rank in Rank::all(ranks).filter(|&rank| rank != own) {
                let _ = self.post.bid_farewell(rank, self.streams.is_listening_to(rank), why);
            }
        }
        for number in self.senders.numbers() {
            if let Some(flow) = Self::send_flow(&mut self.senders, number) {
                let _ = flow.end(&mut self.post);
                flow.has_ended = true;
                let _ = self.settle_sender(number);
            }
        }
        self.streams.close(&self.post);
    }

    /// Lets go of MPI. What is in flight goes on by itself.
    pub fn detach(&mut self) {
        self.streams.close(&self.post);
        for sending in std::mem::take(&mut self.senders).into_values() {
            if let SendEntry::Open(flow) = sending {
                flow.detach(&mut self.post);
            }
        }
        let receivers = std::mem::take(&mut self.receivers).into_values();
        receivers.for_each(|flow| flow.detach(&mut self.post));
        self.post.detach_notices();
    }
}
