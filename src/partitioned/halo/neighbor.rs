//! A halo's two messages with one rank, and the channels that carry them.

use std::ptr;

use super::manifest::Manifest;
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::memory;
use crate::partitioned::end::End;
use crate::partitioned::endpoint::{Endpoint, Key};
use crate::partitioned::hub::{Channel, Hub};
use crate::partitioned::staging::Stores;

/// The places of a neighbour's channels, in the order in which they are made and started.
const MANIFEST_IN: usize = 0;
const MANIFEST_OUT: usize = 1;
const DATA_IN: usize = 2;
const DATA_OUT: usize = 3;

/// No host's tag has the top bit, so no channel of the host's can match a halo's.
fn key(tag: u32, place: usize) -> Key {
    Key { scope: (place >= DATA_IN).into(), tag: tag | 1 << 31 }
}

pub struct Neighbor {
    pub rank: Rank,
    /// The bytes of its message to this rank.
    pub expected: usize,
    /// Until the first exchange has compared it with the neighbour's.
    manifest: Option<Box<Manifest>>,
    /// None for this rank itself, and none that would carry nothing.
    channels: [Option<Channel>; 4],
    /// How many of the channels have been made.
    made: usize,
    /// This rank's message to itself.
    own: Vec<u8>,
    /// Where the message from it lies, between `collect` and `release`.
    message: *mut u8,
}

impl Neighbor {
    pub fn new(rank: Rank, manifest: Box<Manifest>) -> Self {
        let (channels, own) = Default::default();
        let (expected, manifest) = (manifest.expected.bytes(), Some(manifest));
        Self { rank, expected, manifest, channels, made: 0, own, message: ptr::null_mut() }
    }

    /// Makes what is still missing. It comes before the first `start`.
    pub fn connect(&mut self, hub: &Hub, own: Rank, tag: u32) -> Result<()> {
        let Some(manifest) = &self.manifest else { return Ok(()) };
        if self.rank == own {
            self.own = memory::filled(manifest.sent.bytes(), || 0)?;
            return Ok(());
        }
        const MANIFEST: usize = size_of::<Manifest>();
        let sizes = [MANIFEST, MANIFEST, manifest.expected.bytes(), manifest.sent.bytes()];
        for (place, size) in sizes.into_iter().enumerate().skip(self.made) {
            let make = if place % 2 == 0 { Hub::receive } else { Hub::send };
            // A neighbour starts to receive before it sends, so its data shows that it has.
            let is_paced = place == DATA_OUT && sizes[DATA_IN] > 0;
            let channel = make(hub, Endpoint::packed(self.rank, key(tag, place), size, is_paced))?;
            // Even an empty one is made. If the halos differ, it keeps later ones in their turns.
            self.channels[place] = Some(channel).filter(|_| size > 0);
            self.made += 1;
        }
        Ok(())
    }

    /// Starts a round of every channel but the one that `send` starts.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        let Some(manifest) = &self.manifest else {
            return self.channels[DATA_IN].as_ref().map_or(Ok(()), |channel| channel.start());
        };
        self.channels[..DATA_OUT].iter().flatten().try_for_each(|channel| channel.start())?;
        let Some(channel) = &self.channels[MANIFEST_OUT] else { return Ok(()) };
        // SAFETY: the channel was made with a manifest's size.
        channel
            .ready_packed(|room, _| unsafe { room.cast::<Manifest>().write_unaligned(**manifest) })
    }

    /// Has `pack` fill the message, and sends it.
    #[inline]
    pub fn send(&mut self, pack: impl FnOnce(*mut u8, Stores)) -> Result<()> {
        match &self.channels[DATA_OUT] {
            Some(channel) => channel.start().and_then(|()| channel.ready_packed(pack)),
            None => {
                pack(self.own.as_mut_ptr(), Stores::Cached);
                Ok(())
            }
        }
    }

    /// Moves its rounds along, and names one that is not over. The data of a neighbour that differs
    /// may never come, and is not waited for.
    #[inline]
    pub fn unfinished(&self) -> Option<&End> {
        if self.manifest.is_some() {
            let open = |place: usize| self.channels[place].as_deref().filter(|end| !end.is_over());
            let manifest = open(MANIFEST_OUT).or_else(|| open(MANIFEST_IN));
            if manifest.is_some() || self.differs() {
                return manifest;
            }
        }
        let [.., received, sent] = &self.channels;
        if let Some(end) = received.as_deref().filter(|end| !end.is_packed_over()) {
            return Some(end);
        }
        sent.as_deref().inspect(|end| end.pace()).filter(|end| !end.is_packed_over())
    }

    #[cold]
    fn differs(&self) -> bool {
        self.manifest.as_ref().is_some_and(|own| {
            let theirs = self.their_manifest(own);
            !theirs.is_ok_and(|it| it.sent == own.expected && it.expected == own.sent)
        })
    }

    #[cold]
    fn their_manifest(&self, own: &Manifest) -> Result<Manifest> {
        let Some(channel) = &self.channels[MANIFEST_IN] else { return Ok(*own) };
        // SAFETY: the channel was made with a manifest's size, and any bits are one.
        Ok(unsafe { whole_round(channel)?.cast::<Manifest>().read_unaligned() })
    }

    /// In the first exchange, fails if the two ranks' halos differ.
    #[inline]
    pub fn check_manifest(&mut self, own: Rank) -> Result<()> {
        let Some(manifest) = self.manifest.take() else { return Ok(()) };
        manifest.check(own, &self.their_manifest(&manifest)?, self.rank)?;
        let mut done = self.channels[..DATA_IN].iter_mut().filter_map(Option::take);
        done.try_for_each(|channel| channel.finish())
    }

    /// Ends the round of the message sent, and finds the one received.
    #[inline]
    pub fn collect(&mut self) -> Result<()> {
        self.channels[DATA_OUT].iter().try_for_each(|channel| channel.finish())?;
        self.message = match &self.channels[DATA_IN] {
            Some(channel) => whole_round(channel)?.cast_mut(),
            None => self.own.as_mut_ptr(),
        };
        Ok(())
    }

    pub fn message(&self) -> *mut u8 {
        self.message
    }

    /// Gives the received message's memory back to its sender.
    #[inline]
    pub fn release(&self) -> Result<()> {
        self.channels[DATA_IN].iter().try_for_each(|channel| channel.finish())
    }
}

/// The data of a receiver whose round is over.
#[inline]
fn whole_round(end: &End) -> Result<*const u8> {
    end.packed()?.ok_or_else(|| error!(Internal, "a round that had arrived has gone"))
}
