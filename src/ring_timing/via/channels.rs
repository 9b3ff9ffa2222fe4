//! Carries the ring's message as a round of partitioned transfer.

use super::{Carrier, Medium, Passage};
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;
use crate::partitioned::{Channel, Endpoint, Hub, Key};
use crate::ring_timing::payload;

/// In a scope that the host's own channels do not use.
const KEY: Key = Key { scope: u64::from_be_bytes(*b"pst_ring"), tag: 0 };

pub struct ByChannels<'a> {
    pub hub: &'a Hub,
    pub own: Rank,
}

impl Medium for ByChannels<'_> {
    fn open(&self, route: Passage, mut buffer: Vec<u8>) -> Result<Box<dyn Carrier + '_>> {
        let mut echo =
            (route.to == self.own).then(|| payload::allocate(buffer.len())).transpose()?;
        let end = |bytes: &mut Vec<u8>, peer| Endpoint {
            is_paced: false,
            // SAFETY: the link keeps the buffers in place for as long as the channels live, touches
            // them only between rounds, and never has two channels active on one buffer.
            buffer: Some(unsafe { HostBuffer::contiguous(bytes.as_mut_ptr(), bytes.len()) }),
            partitions: 1,
            partition_bytes: bytes.len(),
            peer: Some(peer),
            key: KEY,
        };
        let sending = self.hub.send(end(&mut buffer, route.to))?;
        let receiving = self.hub.receive(end(echo.as_mut().unwrap_or(&mut buffer), route.from))?;
        Ok(Box::new(ChannelLink { sending, receiving, buffer, echo }))
    }

    fn stop(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

struct ChannelLink {
    sending: Channel,
    receiving: Channel,
    buffer: Vec<u8>,
    /// Where a rank that is alone receives, since its send may wait for its own receive.
    echo: Option<Vec<u8>>,
}

impl Carrier for ChannelLink {
    fn buffer(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    fn send(&mut self) -> Result<()> {
        if self.echo.is_some() {
            self.receiving.start()?;
        }
        self.sending.start()?;
        self.sending.ready(0)?;
        self.sending.wait()
    }

    fn receive(&mut self) -> Result<()> {
        if self.echo.is_none() {
            self.receiving.start()?;
        }
        self.receiving.wait()?;
        if let Some(echo) = &self.echo {
            self.buffer.copy_from_slice(echo);
        }
        Ok(())
    }
}

impl Drop for ChannelLink {
    fn drop(&mut self) {
        if self.sending.is_active() || self.receiving.is_active() {
            // A round that a timeout has left may touch the buffers at any time.
            std::mem::forget((std::mem::take(&mut self.buffer), self.echo.take()));
        }
    }
}
