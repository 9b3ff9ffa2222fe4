//! The relay's calls on the network, and the memory of the packets that it sends.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Arc;
use std::time::Duration;

use super::linger::LingerRule;
use super::record::{HEAD_BYTES, INLINE_BYTES, PACKET_BYTES, RecordHead, RecordKind};
use super::terms::{GREETING_TAG, MessagePrice, PACKET_TAG, TagBlock};
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::mpi::{Network, Request};

/// How many packets' buffers are kept for the next packets.
const SPARES: usize = 32;

/// With so many sends unfinished, tests become rare. Open MPI retries every send that it has had to
/// put off in each test, so one for each new send would take quadratic time.
pub const CLOGGED: usize = 64;

/// An unfinished send or receive, with its memory unless a channel owns that.
pub struct Flight {
    request: Request,
    memory: Vec<u8>,
}

impl Flight {
    pub fn bare(request: Request) -> Self {
        Self { request, memory: Vec::new() }
    }
}

pub struct Post {
    pub network: Arc<dyn Network>,
    pub largest_tag: c_int,
    /// What a new channel takes a message to cost.
    pub price: MessagePrice,
    /// The packet that is being written.
    draft: Vec<u8>,
    spares: Vec<Vec<u8>>,
    /// Unfinished sends of packets that belong to no round.
    notices: VecDeque<Flight>,
    /// The packets sent less those received.
    pub balance: i64,
    pub linger: LingerRule,
    is_hushed: bool,
    is_leaving: bool,
}

impl Post {
    pub fn new(network: Arc<dyn Network>, largest_tag: c_int, linger: Duration) -> Self {
        Self {
            network,
            largest_tag,
            price: MessagePrice::UNKNOWN,
            draft: Vec::new(),
            spares: Vec::with_capacity(SPARES),
            notices: VecDeque::new(),
            balance: 0,
            linger: LingerRule::new(linger),
            is_hushed: false,
            is_leaving: false,
        }
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        !self.notices.is_empty()
    }

    /// Sends no more notices from here on. Says whether that is news.
    pub fn hush(&mut self) -> bool {
        !std::mem::replace(&mut self.is_hushed, true)
    }

    pub fn is_hushed(&self) -> bool {
        self.is_hushed
    }

    pub fn begin_leaving(&mut self, is_silent: bool) {
        (self.is_leaving, self.is_hushed) = (true, self.is_hushed || is_silent);
    }

    #[inline]
    pub fn is_leaving(&self) -> bool {
        self.is_leaving
    }

    /// # Safety
    /// As for `Network::send`.
    #[inline(always)]
    pub unsafe fn send(
        &self,
        to: Rank,
        tag: c_int,
        data: *const u8,
        size: usize,
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        unsafe { self.network.send(to, tag, data, size, false) }
    }

    /// Empties the draft, and makes room there for a packet of `size` bytes.
    #[inline(always)]
    pub fn begin_packet(&mut self, size: usize) -> Result<&mut Vec<u8>> {
        self.draft.clear();
        self.draft.try_reserve_exact(size)?;
        Ok(&mut self.draft)
    }

    #[inline]
    fn recycle(&mut self, packet: Vec<u8>) {
        if self.spares.len() < SPARES && (1..=PACKET_BYTES).contains(&packet.capacity()) {
            self.spares.push(packet);
        }
    }

    /// Sends the draft. Most such sends finish at once, which it finds out unless MPI `is_clogged`.
    /// Any other is the caller's to keep.
    #[inline(always)]
    pub fn send_packet(&mut self, to: Rank, is_clogged: bool) -> Result<Option<Flight>> {
        self.send_under(to, PACKET_TAG, is_clogged)
    }

    #[inline(always)]
    fn send_under(&mut self, to: Rank, tag: c_int, is_clogged: bool) -> Result<Option<Flight>> {
        // SAFETY: unless the send is over at once, a flight takes the bytes and keeps them.
        let mut request = unsafe { self.send(to, tag, self.draft.as_ptr(), self.draft.len()) }?;
        self.balance += 1;
        match if is_clogged { Ok(false) } else { self.network.test(&mut request) } {
            Ok(true) => Ok(None),
            unfinished => self.part_with_draft(request, unfinished.err()).map(Some),
        }
    }

    #[inline(never)]
    fn part_with_draft(&mut self, request: Request, failure: Option<Error>) -> Result<Flight> {
        let memory = std::mem::replace(&mut self.draft, self.spares.pop().unwrap_or_default());
        let Some(failure) = failure else { return Ok(Flight { request, memory }) };
        self.detach_flight(Flight { request, memory });
        Err(failure)
    }

    /// Sends a packet that belongs to no round, unless it is hushed.
    fn send_notice(&mut self, to: Rank, tag: c_int, parts: [&[u8]; 2]) -> Result<()> {
        if !self.is_hushed {
            self.notices.try_reserve(1)?;
            let packet = self.begin_packet(parts[0].len() + parts[1].len())?;
            parts.iter().for_each(|part| packet.extend_from_slice(part));
            let flight = self.send_under(to, tag, self.notices.len() >= CLOGGED)?;
            self.notices.extend(flight);
        }
        Ok(())
    }

    pub fn send_record(&mut self, to: Rank, head: RecordHead, body: &[u8]) -> Result<()> {
        self.send_notice(to, PACKET_TAG, [&head.encode(), body])
    }

    /// Sends a record with this number, start and body.
    pub fn tell(
        &mut self,
        to: Rank,
        kind: RecordKind,
        about: (u32, u64),
        body: &[u8],
    ) -> Result<()> {
        self.send_record(to, RecordHead::new(kind, about.0, about.1, body.len()), body)
    }

    /// Asks `to` to listen for this rank's packets.
    pub fn greet(&mut self, to: Rank) -> Result<()> {
        self.send_notice(to, GREETING_TAG, [&[], &[]])
    }

    /// It follows the other packets if there `has_been_any`, and otherwise stands for a greeting.
    pub fn bid_farewell(&mut self, to: Rank, has_been_any: bool, why: &Error) -> Result<()> {
        let text = why.to_string();
        let text = &text.as_bytes()[..text.len().min(INLINE_BYTES)];
        let head = RecordHead::new(RecordKind::Farewell, 0, why.kind() as u64, text.len());
        let head: [u8; HEAD_BYTES] = head.encode();
        self.send_notice(to, if has_been_any { PACKET_TAG } else { GREETING_TAG }, [&head, text])
    }

    #[inline]
    pub fn has_landed(&mut self, flight: &mut Flight) -> Result<bool> {
        let has_landed = self.network.test(&mut flight.request)?;
        if has_landed {
            self.recycle(std::mem::take(&mut flight.memory));
            self.linger.is_stagnant = false;
        }
        Ok(has_landed)
    }

    /// Notes the notices that have left. One for a rank that is blocked holds up no others.
    pub fn settle(&mut self) -> Result<()> {
        while let Some(mut oldest) = self.notices.pop_front() {
            let outcome = self.has_landed(&mut oldest);
            if !matches!(outcome, Ok(true)) {
                self.notices.push_back(oldest);
                return outcome.map(drop);
            }
        }
        Ok(())
    }

    /// Starts to receive a message that is waiting under one of `tags`, to throw it away.
    pub fn receive_stray(&mut self, from: Rank, tags: TagBlock) -> Result<Option<Flight>> {
        for tag in tags.all() {
            if let Some(message) = self.network.probe(Some(from), tag)? {
                return self.receive_aside(from, tag, message.size).map(Some);
            }
        }
        Ok(None)
    }

    /// Posts a receive that nobody will ask about.
    pub fn receive_for_ever(&mut self, from: Rank, tag: c_int, size: usize) -> Result<()> {
        let flight = self.receive_aside(from, tag, size)?;
        self.detach_flight(flight);
        Ok(())
    }

    fn receive_aside(&mut self, from: Rank, tag: c_int, size: usize) -> Result<Flight> {
        let mut memory = Vec::new();
        memory.try_reserve_exact(size)?;
        // SAFETY: the flight owns the memory until the receive is over, or for ever.
        let request = unsafe { self.network.receive(Some(from), tag, memory.as_mut_ptr(), size) }?;
        Ok(Flight { request, memory })
    }

    /// Lets a flight go on by itself, and says whether it does.
    pub fn detach_flight(&self, Flight { mut request, memory }: Flight) -> bool {
        let goes_on = self.network.detach(&mut request);
        if goes_on {
            std::mem::forget(memory);
        }
        goes_on
    }

    pub fn detach_notices(&mut self) {
        while let Some(flight) = self.notices.pop_front() {
            self.detach_flight(flight);
        }
    }
}
