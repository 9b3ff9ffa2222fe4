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
use crate::mpi::{Envelope, Request};

/// The stream of first packets.
pub const GREETINGS: usize = 0;
/// A stream starts with few receives, and gains more while packets come faster than they are read.
const FEWEST: usize = 2;
const MOST: usize = 32;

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

struct PacketStream {
    /// `None` for the greetings.
    source: Option<Rank>,
    /// In the order of posting. The first one's request is in `PacketStreams::oldest`.
    posted: VecDeque<(Request, Vec<u8>)>,
    /// The buffer of the packet that was read last. It is posted again at the next look.
    spare: Option<Vec<u8>>,
    /// A packet that has come, and has not been read to its end.
    waiting: Option<Packet>,
    /// The packets that have come since a look last found none.
    burst: usize,
}

#[derive(Default)]
pub struct PacketStreams {
    streams: Vec<PacketStream>,
    /// Each stream's oldest receive, side by side for one test of them all.
    oldest: Vec<Request>,
    by_rank: FxHashMap<Rank, usize>,
    /// Whether some stream may have a packet that could not be read.
    is_behind: bool,
    is_closed: bool,
}

fn buffer() -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(PACKET_BYTES)?;
    Ok(buffer)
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
        let (buffers, mut posted): ([_; FEWEST], _) = ([buffer()?, buffer()?], VecDeque::new());
        posted.try_reserve(FEWEST)?;
        self.streams.try_reserve(1)?;
        self.oldest.try_reserve(1)?;
        self.streams.push(PacketStream { source, posted, spare: None, waiting: None, burst: 0 });
        self.oldest.push(Request::default());
        let stream = self.streams.len() - 1;
        buffers.into_iter().try_for_each(|buffer| self.post(post, stream, buffer)).map(|()| stream)
    }

    /// There is room in the stream's list.
    #[inline]
    fn post(&mut self, post: &Post, index: usize, mut buffer: Vec<u8>) -> Result<()> {
        let stream = &mut self.streams[index];
        let tag = if index == GREETINGS { GREETING_TAG } else { PACKET_TAG };
        // SAFETY: the list owns the buffer, and nobody looks at it, until the receive is over.
        let mut request =
            unsafe { post.network.receive(stream.source, tag, buffer.as_mut_ptr(), PACKET_BYTES) }?;
        if stream.posted.is_empty() {
            self.oldest[index] = std::mem::take(&mut request);
        }
        stream.posted.push_back((request, buffer));
        Ok(())
    }

    /// Takes the buffer of a stream's oldest receive, which has just finished.
    #[inline]
    fn collect(&mut self, post: &mut Post, index: usize, message: Envelope) -> Option<Packet> {
        let stream = &mut self.streams[index];
        let (_, mut buffer) = stream.posted.pop_front()?;
        if let Some((next, _)) = stream.posted.front_mut() {
            self.oldest[index] = std::mem::take(next);
        }
        stream.burst += 1;
        post.balance -= 1;
        // SAFETY: MPI has written so many bytes, which is at most the room that it was given.
        unsafe { buffer.set_len(message.size.min(PACKET_BYTES)) };
        Some(Packet { source: message.source, buffer, read: 0 })
    }

    /// A stream's next packet, which must be put back before the next is taken.
    #[inline]
    pub fn take(&mut self, post: &mut Post, index: usize) -> Result<Option<Packet>> {
        if self.is_closed {
            return Ok(None);
        }
        let stream = &mut self.streams[index];
        let is_crowded = stream.burst > stream.posted.len() && stream.posted.len() + 1 < MOST;
        if let Some(spare) = stream.spare.take() {
            self.post(post, index, spare)?;
            if is_crowded {
                self.widen(post, index)?;
            }
        }
        if let Some(packet) = self.streams[index].waiting.take() {
            return Ok(Some(packet));
        }
        match post.network.test_receive(&mut self.oldest[index])? {
            Some(message) => Ok(self.collect(post, index, message)),
            None => {
                self.streams[index].burst = 0;
                Ok(None)
            }
        }
    }

    /// Without the memory, the stream does with the receives that it has.
    #[cold]
    fn widen(&mut self, post: &Post, index: usize) -> Result<()> {
        let posted = &mut self.streams[index].posted;
        match posted.try_reserve(2).is_ok().then(buffer) {
            Some(Ok(buffer)) => self.post(post, index, buffer),
            _ => Ok(()),
        }
    }

    /// If some bytes are `unread`, the packet comes again with those.
    #[inline]
    pub fn put_back(&mut self, index: usize, mut packet: Packet, unread: Option<usize>) {
        let stream = &mut self.streams[index];
        match unread {
            None => stream.spare = Some(packet.buffer),
            Some(unread) => {
                packet.read = packet.buffer.len() - unread;
                (stream.waiting, self.is_behind) = (Some(packet), true);
            }
        }
    }

    /// A stream that has a packet to take.
    pub fn next_stream(&mut self, post: &mut Post) -> Result<Option<usize>> {
        if self.is_closed {
            return Ok(None);
        }
        self.listen_for_greetings(post)?;
        if self.is_behind {
            let waiting = self.streams.iter().position(|stream| stream.waiting.is_some());
            self.is_behind = waiting.is_some();
            if self.is_behind {
                return Ok(waiting);
            }
        }
        let Some((index, message)) = post.network.test_any(&mut self.oldest)? else {
            return Ok(None);
        };
        self.streams[index].waiting = self.collect(post, index, message);
        Ok(Some(index))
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
