//! The receiving side of a channel. On a node, whichever thread asks for data copies it out.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use super::desk::{Offer, Taker};
use super::endpoint::Endpoint;
use super::engine::Engine;
use super::flags::Takes;
use super::over_mpi::ReceiveLine;
use super::staging::{Board, Geometry, RoundReceipt, Verdict, lock};
use crate::error::{Error, ErrorKind, Result, error};
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;

/// How the rounds come from the sender.
enum ReceiveWay {
    Board(Arc<Board>, Takes),
    Line(Arc<ReceiveLine>),
}

pub struct Receiver {
    /// `None` if it is packed.
    buffer: Option<Arc<HostBuffer>>,
    geometry: Geometry,
    peer: Rank,
    way: OnceLock<Result<ReceiveWay>>,
    /// Whether it has started its first round. `way` is set only under this lock.
    is_early: Mutex<bool>,
    /// The rounds that it has copied off a board.
    taken: AtomicU64,
    /// All spans before this one have arrived, in this round.
    checked: AtomicUsize,
    /// The last span that was looked at out of turn.
    glanced: AtomicUsize,
}

impl Taker for Receiver {
    fn take(&self, offer: Offer) {
        let is_early = lock(&self.is_early);
        if self.way.get().is_some() {
            return offer.refuse(Verdict::Destroyed);
        }
        let way = self.accept(&offer).map_err(|(verdict, why)| {
            offer.refuse(verdict);
            why
        });
        if let (Ok(ReceiveWay::Line(line)), true) = (&way, *is_early) {
            line.start_later(1);
        }
        let _ = self.way.set(way);
    }
}

impl Receiver {
    pub fn new(engine: &Engine, endpoint: Endpoint, peer: Rank) -> Result<Arc<Self>> {
        let receiver = Arc::new(Self {
            geometry: endpoint.geometry(),
            buffer: endpoint.buffer.map(Arc::new),
            peer,
            way: OnceLock::new(),
            is_early: Mutex::new(false),
            taken: AtomicU64::new(0),
            checked: AtomicUsize::new(0),
            glanced: AtomicUsize::new(0),
        });
        engine.desk.expect((peer, endpoint.key), Arc::<Self>::downgrade(&receiver))?;
        // A failure comes again at the first test or wait.
        let _ = engine.desk.collect(peer);
        Ok(receiver)
    }

    /// A failure comes with what to tell the sender.
    fn accept(&self, offer: &Offer) -> Result<ReceiveWay, (Verdict, Error)> {
        let (peer, sent, total) = (self.peer, offer.geometry().total(), self.geometry.total());
        if sent != total {
            let why =
                error!(Mismatch, "rank {peer} sends {sent} bytes, but this end expects {total}");
            return Err((Verdict::Mismatch(total), why));
        }
        let way = match offer {
            Offer::Board(board) => {
                Takes::new(board.geometry().pieces()).map(|it| ReceiveWay::Board(board.clone(), it))
            }
            Offer::Line(line) => {
                let connected = line.connect(self.buffer.clone(), &self.geometry);
                connected.map(|()| ReceiveWay::Line(line.clone()))
            }
        };
        way.map_err(|why| (Verdict::OutOfMemory, why))
    }

    /// Its line, if the rounds are known to come over MPI.
    #[inline(always)]
    pub fn line(&self) -> Option<&Arc<ReceiveLine>> {
        if let Some(Ok(ReceiveWay::Line(line))) = self.way.get() { Some(line) } else { None }
    }

    /// Says whether its offer has come.
    #[inline]
    pub fn start(&self, engine: &Engine, round: u64) -> bool {
        if self.way.get().is_none() {
            let mut is_early = lock(&self.is_early);
            *is_early = self.way.get().is_none();
            if *is_early {
                return false;
            }
        }
        self.line().inspect(|line| engine.relay.start_receiving(line, round));
        true
    }

    #[inline(always)]
    fn way(&self, engine: &Engine) -> Result<Option<&ReceiveWay>> {
        match self.way.get() {
            Some(Ok(way)) => Ok(Some(way)),
            _ => self.pair(engine),
        }
    }

    #[cold]
    fn pair(&self, engine: &Engine) -> Result<Option<&ReceiveWay>> {
        if self.way.get().is_none() {
            let departure = engine.desk.departure(self.peer);
            let failure = match engine.desk.collect(self.peer) {
                // The desk says so to the call that waits, and the next one tries again.
                Err(why) if why.kind() == ErrorKind::Limit => None,
                looked => looked.and_then(|()| engine.relay.check()).err().or(departure),
            };
            if let Some(failure) = failure {
                self.fail_unless_paired(|| failure);
            }
        }
        self.way.get().map(|way| way.as_ref().map_err(Clone::clone)).transpose()
    }

    fn fail_unless_paired(&self, why: impl FnOnce() -> Error) -> Option<&ReceiveWay> {
        let _pairing = lock(&self.is_early);
        self.way.get_or_init(|| Err(why())).as_ref().ok()
    }

    /// "Not yet", unless the sender `has_ended` and so the rest of the round will never come.
    #[inline(always)]
    fn not_yet(&self, engine: &Engine, round: u64, has_ended: bool) -> Result<bool> {
        if has_ended { Err(self.explain_end(engine, round)) } else { Ok(false) }
    }

    #[cold]
    fn explain_end(&self, engine: &Engine, round: u64) -> Error {
        let peer = self.peer;
        engine.desk.departure(peer).unwrap_or_else(|| {
            error!(State, "rank {peer} has destroyed its end without sending round {round}")
        })
    }

    #[inline(always)]
    fn not_yet_on(&self, line: &ReceiveLine, engine: &Engine, round: u64) -> Result<bool> {
        engine.relay.check().and_then(|()| self.not_yet(engine, round, line.has_ended(round)))
    }

    #[inline(always)]
    fn copy(&self, board: &Board, round: u64, pieces: Range<usize>) {
        if let Some(buffer) = &self.buffer {
            board.empty(round, pieces, buffer);
        }
    }

    #[inline]
    pub fn has_arrived(&self, engine: &Engine, round: u64, partition: usize) -> Result<bool> {
        match self.way(engine)? {
            None => Ok(false),
            Some(ReceiveWay::Line(line)) => {
                Ok(line.has_arrived(round, partition) || self.not_yet_on(line, engine, round)?)
            }
            Some(ReceiveWay::Board(board, takes)) => {
                let pieces = board.geometry().pieces_under(&self.geometry, partition);
                let signals = board.signals(round);
                Ok(takes.take(&signals, pieces, |run| self.copy(board, round, run))
                    || self.not_yet(engine, round, signals.has_ended())?)
            }
        }
    }

    #[inline]
    pub fn is_complete(&self, engine: &Engine, round: u64) -> Result<bool> {
        match self.way(engine)? {
            None => Ok(false),
            Some(ReceiveWay::Line(line)) => {
                Ok(line.whole_rounds() >= round || self.not_yet_on(line, engine, round)?)
            }
            // Its sender raises the flags in order, and there is nothing to copy.
            Some(ReceiveWay::Board(board, _)) if self.buffer.is_none() => {
                let (signals, pieces) = (board.signals(round), board.geometry().pieces());
                if signals.raised(pieces - 1..pieces) == 0 {
                    return self.not_yet(engine, round, signals.has_ended());
                }
                if self.checked.load(Relaxed) == 0 {
                    self.checked.store(1, Relaxed);
                    board.fetch_to_read(round);
                }
                Ok(true)
            }
            Some(ReceiveWay::Board(board, takes)) => Ok(self.take_in_turn(board, takes, round)
                || self.not_yet(engine, round, board.signals(round).has_ended())?),
        }
    }

    /// Copies out what has come, up to the first span with a gap, and says whether that was all.
    ///
    /// Past that it looks at one span a call, and goes on while they have something. A poll thus
    /// costs the same for any number of partitions, and one late partition holds up no copying.
    #[inline]
    fn take_in_turn(&self, board: &Board, takes: &Takes, round: u64) -> bool {
        let signals = board.signals(round);
        let take = |span| {
            let mut copied = false;
            let took = takes.take_span(&signals, span, |run| {
                self.copy(board, round, run);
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
            return true;
        }
        if is_stuck {
            let first = self.glanced.load(Relaxed).max(span) + 1;
            let last = (first..spans).find(|&later| !take(later).1);
            self.glanced.store(last.unwrap_or(0), Relaxed);
        }
        false
    }

    /// Copies out all that has come, for the progress thread, and says whether it has finished.
    pub fn drain(&self, engine: &Engine, round: u64) -> bool {
        let (board, takes) = match self.way(engine) {
            Ok(Some(ReceiveWay::Board(board, takes))) => (board, takes),
            other => return !matches!(other, Ok(None)),
        };
        let (signals, copy) = (board.signals(round), |run| self.copy(board, round, run));
        let took = (0..takes.spans()).map(|span| takes.take_span(&signals, span, copy));
        took.filter(|&took| !took).count() == 0 || signals.has_ended()
    }

    /// Where a packed end's user reads `round`, which is complete.
    #[inline]
    pub fn slot(&self, round: u64) -> Option<*const u8> {
        match self.way.get()?.as_ref().ok().filter(|_| self.buffer.is_none())? {
            ReceiveWay::Board(board, _) => Some(board.slot(round).cast_const()),
            ReceiveWay::Line(line) => line.packed(),
        }
    }

    /// Gives a complete round's slot back to the sender.
    #[inline]
    pub fn finish(&self, round: u64) {
        if let Some(Ok(ReceiveWay::Board(board, takes))) = self.way.get() {
            self.checked.store(0, Relaxed);
            takes.reset(round + 1);
            self.taken.store(round, Relaxed);
            board.signals(0).give_receipt(RoundReceipt { taken: round, verdict: Verdict::Open });
        }
    }

    /// Stops taking an unfinished round. Call it at most once.
    pub fn give_up(&self) {
        match self.fail_unless_paired(|| error!(State, "the channel failed")) {
            Some(ReceiveWay::Board(_, takes)) => takes.seal(std::thread::yield_now),
            Some(ReceiveWay::Line(line)) => line.refuse(Verdict::Destroyed),
            None => {}
        }
    }

    /// Tells the sender that it is gone. It calls `pause` for as long as MPI still has the host's buffer.
    pub fn close(&self, engine: &Engine, pause: impl FnMut()) {
        match self.fail_unless_paired(|| error!(State, "the channel has been destroyed")) {
            Some(ReceiveWay::Board(board, _)) => {
                let taken = self.taken.load(Relaxed);
                board.signals(0).give_receipt(RoundReceipt { taken, verdict: Verdict::Destroyed });
            }
            Some(ReceiveWay::Line(line)) => engine.relay.close_receiver(line, pause),
            None if engine.is_closed() => {}
            None => engine.desk.desert(self.peer),
        }
    }
}
