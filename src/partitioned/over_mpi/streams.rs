//! The receives that stay posted for packets.
//!
//! Each peer has a stream of its own, since MPIs search every rank's queue to post a receive for any
//! source. Only a rank's first packet, which asks for a stream, is received that way.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::post::Post;
use super::record::PACKET_BYTES;
use super::terms::{GREETING_TAG, PACKET_TAG};
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;
use crate::mpi::{Envelope, Fate, Request};

/// The stream of first packets.
pub const GREETINGS: usize = 0;
/// A stream starts with few receives, and gains more while packets come faster than they are read.
const FEWEST: usize = 2;
const MOST: usize = 32;
/// After so many looks in vain, a burst is over.
const LULL: u32 = 16;

/// A packet that has come, in the buffer of its receive.
pub struct Packet {
    pub source: Rank,
    buffer: Vec<u8>,
    read: usize,
}

impl Packet {
    #[inline(always)]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.read..]
    }
}

/// Each of its buffers is in one of its lists, or is being read. Each list has room for them all.
#[derive(Default)]
struct PacketStream {
    /// `None` for the greetings.
    source: Option<Rank>,
    /// Packets that have come and have not been read to their end, oldest first.
    arrived: VecDeque<Packet>,
    /// In the order of posting. The first one's request is in `PacketStreams::oldest`.
    posted: VecDeque<(Request, Vec<u8>)>,
    spares: Vec<Vec<u8>>,
    buffers: usize,
    /// The packets that have come since the stream was last at rest, and the looks in vain since the last.
    burst: usize,
    misses: u32,
}

impl PacketStream {
    #[cold]
    fn add_buffer(&mut self) -> Result<()> {
        let (mut buffer, count) = (Vec::new(), self.buffers + 1);
        buffer.try_reserve_exact(PACKET_BYTES)?;
        self.arrived.try_reserve(count - self.arrived.len())?;
        self.posted.try_reserve(count - self.posted.len())?;
        self.spares.try_reserve(count - self.spares.len())?;
        self.spares.push(buffer);
        self.buffers = count;
        Ok(())
    }
}

#[derive(Default)]
pub struct PacketStreams {
    streams: Vec<PacketStream>,
    /// Each stream's oldest receive, side by side for one test of them all.
    oldest: Vec<Request>,
    by_rank: FxHashMap<Rank, usize>,
    /// Whether some stream may have a packet that has not been read, or no receive posted.
    is_behind: bool,
    is_closed: bool,
}

impl PacketStreams {
    pub fn stream_count(&self) -> usize {
        self.streams.len().max(1)
    }

    pub fn is_listening_to(&self, rank: Rank) -> bool {
        self.by_rank.contains_key(&rank)
    }

    /// `rank`'s stream. If it is new, that rank is greeted.
    pub fn greet(&mut self, post: &mut Post, rank: Rank) -> Result<usize> {
        if !self.is_listening_to(rank) {
            post.greet(rank)?;
        }
        self.listen_to(post, rank)
    }

    pub fn listen_to(&mut self, post: &mut Post, rank: Rank) -> Result<usize> {
        if let Some(&stream) = self.by_rank.get(&rank) {
            return Ok(stream);
        }
        self.listen_for_greetings(post)?;
        self.by_rank.try_reserve(1)?;
        let stream = self.add_stream(post, Some(rank))?;
        self.by_rank.insert(rank, stream);
        Ok(stream)
    }

    #[inline]
    fn listen_for_greetings(&mut self, post: &mut Post) -> Result<()> {
        if self.streams.is_empty() { self.add_stream(post, None).map(drop) } else { Ok(()) }
    }

    #[cold]
    fn add_stream(&mut self, post: &mut Post, source: Option<Rank>) -> Result<usize> {
        let mut stream = PacketStream { source, ..PacketStream::default() };
        (0..FEWEST).try_for_each(|_| stream.add_buffer())?;
        self.oldest.try_reserve(1)?;
        memory::push(&mut self.streams, stream)?;
        self.oldest.push(Request::default());
        let index = self.streams.len() - 1;
        self.top_up(post, index).map(|()| index)
    }

    /// Posts a spare buffer, and says whether there was one.
    #[inline]
    fn post_spare(&mut self, post: &Post, index: usize) -> Result<bool> {
        let stream = &mut self.streams[index];
        let Some(mut buffer) = stream.spares.pop() else { return Ok(false) };
        let tag = if index == GREETINGS { GREETING_TAG } else { PACKET_TAG };
        // SAFETY: the list owns the buffer, and nobody looks at it, until the receive is over.
        let mut request =
            unsafe { post.network.receive(stream.source, tag, buffer.as_mut_ptr(), PACKET_BYTES) }?;
        if stream.posted.is_empty() {
            self.oldest[index] = std::mem::take(&mut request);
        }
        stream.posted.push_back((request, buffer));
        Ok(true)
    }

    /// Sees to it that a receive is still posted when the next packet has been taken.
    #[inline(never)]
    fn top_up(&mut self, post: &Post, index: usize) -> Result<()> {
        let stream = &mut self.streams[index];
        if stream.burst > 0 && stream.buffers <= stream.burst + 1 && stream.buffers < MOST {
            // Without the memory, it does with the buffers that it has.
            let _ = stream.add_buffer();
        }
        while self.streams[index].posted.len() < FEWEST && self.post_spare(post, index)? {}
        Ok(())
    }

    /// Takes the buffer of a stream's oldest receive, which has just finished.
    #[inline(always)]
    fn retire(&mut self, index: usize) -> Option<Vec<u8>> {
        let posted = &mut self.streams[index].posted;
        let (_, buffer) = posted.pop_front()?;
        if let Some((next, _)) = posted.front_mut() {
            std::mem::swap(&mut self.oldest[index], next);
        }
        Some(buffer)
    }

    /// `retire`, for a receive that has got `message`.
    #[inline(always)]
    fn collect(&mut self, post: &mut Post, index: usize, message: Envelope) -> Option<Packet> {
        let mut buffer = self.retire(index)?;
        self.streams[index].burst += 1;
        self.streams[index].misses = 0;
        post.balance -= 1;
        // SAFETY: MPI has written so many bytes, which is at most the room that it was given.
        unsafe { buffer.set_len(message.size.min(PACKET_BYTES)) };
        Some(Packet { source: message.source, buffer, read: 0 })
    }

    /// A stream's next packet, which must be put back before the next is taken.
    ///
    /// Buffers are posted again between bursts, so that no packet waits for that.
    #[inline(always)]
    pub fn take(&mut self, post: &mut Post, index: usize) -> Result<Option<Packet>> {
        let Some(stream) = self.streams.get(index) else { return Ok(None) };
        if stream.posted.len() < FEWEST {
            self.top_up(post, index)?;
        }
        if let Some(packet) = self.streams[index].arrived.pop_front() {
            return Ok(Some(packet));
        }
        match post.network.test_receive(&mut self.oldest[index])? {
            Some(message) => Ok(self.collect(post, index, message)),
            None => {
                let stream = &mut self.streams[index];
                stream.misses = stream.misses.saturating_add(1);
                if stream.burst == 0 || stream.misses >= LULL {
                    stream.burst = 0;
                    while self.post_spare(post, index)? {}
                }
                Ok(None)
            }
        }
    }

    /// Notes that a burst is over, since its reader has what it wanted.
    #[inline(always)]
    pub fn rest(&mut self, index: usize) {
        self.streams[index].burst = 0;
    }

    /// If some bytes are `unread`, the packet comes again with those.
    #[inline(always)]
    pub fn put_back(&mut self, index: usize, mut packet: Packet, unread: Option<usize>) {
        let stream = &mut self.streams[index];
        match unread {
            None => stream.spares.push(packet.buffer),
            Some(unread) => {
                packet.read = packet.buffer.len() - unread;
                stream.arrived.push_front(packet);
                self.is_behind = true;
            }
        }
    }

    /// A stream that is worth a `take`.
    pub fn next_stream(&mut self, post: &mut Post) -> Result<Option<usize>> {
        if self.is_closed {
            return Ok(None);
        }
        self.listen_for_greetings(post)?;
        if self.is_behind {
            let is_behind = |it: &PacketStream| it.posted.is_empty() || !it.arrived.is_empty();
            let found = self.streams.iter().position(is_behind);
            self.is_behind = found.is_some();
            if self.is_behind {
                return Ok(found);
            }
        }
        let Some((index, message)) = post.network.test_any(&mut self.oldest)? else {
            return Ok(None);
        };
        let packet = self.collect(post, index, message);
        self.streams[index].arrived.extend(packet);
        Ok(Some(index))
    }

    /// Takes back the receives, and keeps the packets that they have got. The next looks post them again.
    pub fn suspend(&mut self, post: &mut Post) -> Result<()> {
        self.is_behind = true;
        for index in 0..self.streams.len() {
            let later = self.streams[index].posted.iter_mut().skip(1).map(|(request, _)| request);
            // The newest first, so that no packet passes over a receive that is still posted.
            later
                .rev()
                .chain([&mut self.oldest[index]])
                .try_for_each(|it| post.network.cancel(it))?;
            while !self.streams[index].posted.is_empty() {
                match post.network.test_cancel(&mut self.oldest[index])? {
                    Some(Fate::Arrived(message)) => {
                        let packet = self.collect(post, index, message);
                        self.streams[index].arrived.extend(packet);
                    }
                    Some(Fate::Cancelled) => {
                        let buffer = self.retire(index);
                        self.streams[index].spares.extend(buffer);
                    }
                    None => std::thread::yield_now(),
                }
            }
        }
        Ok(())
    }

    /// Takes back the receives. Packets that come later are never read.
    pub fn close(&mut self, post: &Post) {
        self.is_closed = true;
        for (mut stream, oldest) in self.streams.drain(..).zip(self.oldest.drain(..)) {
            if let Some((request, _)) = stream.posted.front_mut() {
                *request = oldest;
            }
            for (mut request, buffer) in stream.posted {
                if post.network.withdraw(&mut request) {
                    std::mem::forget(buffer);
                }
            }
        }
    }
}
