//! The receiving side of a channel. Whichever thread asks for data copies it out of the board.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::Endpoint;
use super::engine::Engine;
use super::flags::Takes;
use super::matching::Offer;
use super::over_mpi::{Errand, Relay};
use crate::error::{Result, bail, error};
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;
use crate::partitioned::staging::{Board, Geometry, Receipt, Signals, Verdict};

/// A receiver's hold on its sender's board. Dropping it tells the sender.
pub struct Link {
    board: Arc<Board>,
    from: Rank,
    /// The relay and the channel's serial, if receipts go by MPI.
    relayed: Option<(Arc<Relay>, u64)>,
    taken: AtomicU64,
    last_word: Verdict,
}

impl Link {
    pub fn new(offer: Offer, relay: &Arc<Relay>) -> Result<Self> {
        let relayed = offer.is_relayed.then(|| (relay.clone(), offer.label.serial));
        let (board, from) = (offer.board?, offer.from);
        Ok(Self { board, from, relayed, taken: AtomicU64::new(0), last_word: Verdict::Destroyed })
    }

    fn reply(&self, verdict: Verdict) {
        let receipt = Receipt { taken: self.taken.load(Relaxed), verdict };
        match &self.relayed {
            Some((relay, serial)) => {
                relay.leave(Errand::Reply { to: self.from, serial: *serial, receipt });
            }
            None => self.board.signals(0).give_receipt(receipt),
        }
    }

    /// Fails if the rest of the round will never come.
    fn check(&self, signals: &Signals<'_>) -> Result<()> {
        if signals.has_ended() {
            let (from, round) = (self.from, signals.round);
            bail!(State, "rank {from} has destroyed its end without sending round {round}");
        }
        self.relayed.as_ref().map_or(Ok(()), |(relay, _)| relay.check())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.reply(self.last_word);
    }
}

pub struct Receiver {
    buffer: HostBuffer,
    geometry: Geometry,
    peer: Rank,
    paired: OnceLock<Result<(Link, Takes)>>,
    /// All spans before this one have arrived, in this round.
    checked: AtomicUsize,
    /// The last span that was looked at out of turn.
    glanced: AtomicUsize,
}

impl Receiver {
    pub fn new(engine: &Engine, endpoint: Endpoint, peer: Rank) -> Arc<Self> {
        let receiver = Arc::new(Self {
            geometry: endpoint.geometry(),
            buffer: endpoint.buffer,
            peer,
            paired: OnceLock::new(),
            checked: AtomicUsize::new(0),
            glanced: AtomicUsize::new(0),
        });
        engine.expect(peer, endpoint.key, &receiver);
        // A failure comes again at the first test or wait.
        let _ = engine.collect(peer);
        receiver
    }

    pub fn connect(&self, link: Result<Link>) {
        let _ = self.paired.set(link.and_then(|mut link| {
            let (theirs, total) = (*link.board.geometry(), self.geometry.total());
            if theirs.total() != total {
                link.last_word = Verdict::Mismatch(total);
                let (peer, sent) = (self.peer, theirs.total());
                bail!(Mismatch, "rank {peer} sends {sent} bytes, but this end expects {total}");
            }
            let takes = Takes::new(theirs.pieces());
            if takes.is_err() {
                link.last_word = Verdict::OutOfMemory;
            }
            Ok((link, takes?))
        }));
    }

    /// The peer, unless its offer has been taken.
    pub fn unlinked_peer(&self) -> Option<Rank> {
        (!matches!(self.paired.get(), Some(Ok(_)))).then_some(self.peer)
    }

    /// Whether it depends on the relay, or may turn out to.
    #[inline]
    pub fn is_relayed(&self) -> bool {
        !matches!(self.paired.get(), Some(Ok((Link { relayed: None, .. }, _))))
    }

    #[inline(always)]
    fn paired(&self, engine: &Engine) -> Result<Option<&(Link, Takes)>> {
        match self.paired.get() {
            Some(Ok(paired)) => Ok(Some(paired)),
            _ => self.pair(engine),
        }
    }

    #[cold]
    fn pair(&self, engine: &Engine) -> Result<Option<&(Link, Takes)>> {
        if self.paired.get().is_none()
            && let Err(failure) = engine.collect(self.peer).and_then(|()| engine.relay.check())
        {
            let _ = self.paired.set(Err(failure));
        }
        self.paired.get().map(|paired| paired.as_ref().map_err(Clone::clone)).transpose()
    }

    #[inline]
    pub fn has_arrived(&self, engine: &Engine, round: u64, partition: usize) -> Result<bool> {
        let Some((link, takes)) = self.paired(engine)? else { return Ok(false) };
        let pieces = link.board.geometry().pieces_under(&self.geometry, partition);
        let signals = link.board.signals(round);
        if takes.take(&signals, pieces, |run| link.board.empty(round, run, &self.buffer)) {
            return Ok(true);
        }
        link.check(&signals).map(|()| false)
    }

    /// Copies out what has come, up to the first span with a gap.
    ///
    /// Past that it looks at one span a call, and goes on while they have something. A poll thus
    /// costs the same for any number of partitions, and one late partition holds up no copying.
    pub fn is_complete(&self, engine: &Engine, round: u64) -> Result<bool> {
        let Some((link, takes)) = self.paired(engine)? else { return Ok(false) };
        let signals = link.board.signals(round);
        let take = |span| {
            let mut copied = false;
            let took = takes.take_span(&signals, span, |run| {
                link.board.empty(round, run, &self.buffer);
                copied = true;
            });
            (took, copied)
        };
        let (mut span, spans) = (self.checked.load(Relaxed), takes.spans());
        while span < spans && take(span).0 {
            span += 1;
        }
        let is_stuck = self.checked.load(Relaxed) == span;
        self.checked.store(span, Relaxed);
        if span == spans {
            return Ok(true);
        }
        if is_stuck {
            let first = self.glanced.load(Relaxed).max(span) + 1;
            let last = (first..spans).find(|&later| !take(later).1);
            self.glanced.store(last.unwrap_or(0), Relaxed);
        }
        link.check(&signals).map(|()| false)
    }

    /// Copies out all that has come, for the progress thread, and says whether it has finished.
    pub fn drain(&self, engine: &Engine, round: u64) -> bool {
        let (link, takes) = match self.paired(engine) {
            Ok(Some(paired)) => paired,
            unpaired => return unpaired.is_err(),
        };
        let signals = link.board.signals(round);
        let copy = |run| link.board.empty(round, run, &self.buffer);
        let took = (0..takes.spans()).map(|span| takes.take_span(&signals, span, copy));
        took.filter(|&took| !took).count() == 0 || link.check(&signals).is_err()
    }

    /// Gives a complete round's slot back to the sender.
    pub fn finish(&self, round: u64) {
        if let Some(Ok((link, takes))) = self.paired.get() {
            self.checked.store(0, Relaxed);
            takes.reset(round + 1);
            link.taken.store(round, Relaxed);
            link.reply(Verdict::Open);
        }
    }

    /// Gives the buffer back to the host, with the round unfinished. Call it at most once.
    pub fn give_up(&self) {
        if let Ok((_, takes)) = self.paired.get_or_init(|| Err(error!(State, "the channel failed")))
        {
            takes.seal(std::thread::yield_now);
        }
    }
}
