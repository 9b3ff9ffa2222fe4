//! The sending side of a channel.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::endpoint::Endpoint;
use super::engine::Engine;
use super::flags::Marks;
use super::over_mpi::SendLine;
use super::staging::{Board, Express, Geometry, RoundReceipt, Stores, Verdict};
use crate::error::{Result, bail, error};
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;

/// A board is filled in steps of this size, so that the receiver copies one out while the next goes in.
const STEP_BYTES: usize = 4 << 10;

/// How the rounds reach the receiver.
enum SendWay {
    /// The peer is `MPI_PROC_NULL`.
    Nowhere,
    Board(Arc<Board>, Express),
    Line(Arc<SendLine>),
}

pub struct Sender {
    pub marks: Marks,
    way: SendWay,
    /// `None` if it is packed.
    buffer: Option<Arc<HostBuffer>>,
    geometry: Geometry,
    /// All partitions before this one are finished, in this round.
    checked: AtomicUsize,
    peer: Option<Rank>,
}

impl Sender {
    pub fn new(engine: &Engine, endpoint: Endpoint) -> Result<Self> {
        let (geometry, peer, is_paced) = (endpoint.geometry(), endpoint.peer, endpoint.is_paced);
        let (marks, buffer) = (Marks::new(geometry.partitions())?, endpoint.buffer.map(Arc::new));
        let way = peer.map_or(Ok(SendWay::Nowhere), |peer| {
            engine.desk.offer_next((peer, endpoint.key), geometry, |label| {
                if let Some(board) = engine.desk.offer_board(peer, label)? {
                    return Ok(SendWay::Board(
                        board.clone(),
                        Express::new(board, buffer.as_deref()),
                    ));
                }
                let line =
                    Arc::new(SendLine::new(peer, label, buffer.clone(), engine.joins, is_paced)?);
                engine.relay.open(&line).map(|()| SendWay::Line(line))
            })
        })?;
        Ok(Self { marks, way, buffer, geometry, checked: 0.into(), peer })
    }

    /// Its line, if the rounds go over MPI.
    #[inline(always)]
    pub fn line(&self) -> Option<&Arc<SendLine>> {
        if let SendWay::Line(line) = &self.way { Some(line) } else { None }
    }

    #[inline]
    pub fn start(&self, round: u64) {
        self.checked.store(0, Relaxed);
        match &self.way {
            SendWay::Nowhere => {}
            SendWay::Board(board, _) => board.prepare(round),
            SendWay::Line(line) => line.start(round),
        }
    }

    /// Claims and sends a short partition on a board, or does nothing.
    #[inline(always)]
    pub fn send_short(&self, round: u64, partition: usize) -> bool {
        let SendWay::Board(_, express) = &self.way else { return false };
        let Some(shot) = express.aim(round, partition) else { return false };
        let Some(claimed) = self.marks.claim_one(round, partition) else { return false };
        // SAFETY: that was the claim.
        unsafe { shot.fire(round) };
        claimed.finish(round);
        true
    }

    /// Claims a partition that is to be joined to the last, or does nothing.
    #[inline(always)]
    pub fn join_short(&self, engine: &Engine, round: u64, partition: usize) -> bool {
        let Some(line) = self.line().filter(|line| engine.relay.streak_takes(line, partition))
        else {
            return false;
        };
        let Some(claimed) = self.marks.claim_one(round, partition) else { return false };
        line.extend_streak(partition);
        claimed.finish(round);
        true
    }

    /// Claims one of the channel's partitions and sends it over MPI, or does nothing.
    #[inline(always)]
    pub fn send_on_line(&self, engine: &Engine, round: u64, partition: usize) -> bool {
        let Some(line) = self.line() else { return false };
        let Some(claimed) = self.marks.claim_one(round, partition) else { return false };
        // SAFETY: that was the claim.
        unsafe { engine.relay.send(line, round, std::iter::once(partition..partition + 1)) };
        claimed.finish(round);
        true
    }

    /// Sends one partition.
    ///
    /// # Safety
    /// As for `send`.
    #[inline(always)]
    pub unsafe fn send_one(&self, engine: &Engine, round: u64, partition: usize) {
        let run = partition..partition + 1;
        match (&self.way, &self.buffer) {
            (SendWay::Board(board, _), Some(buffer)) if self.geometry.is_fine() => {
                board.fill(round, run.clone(), buffer);
                board.signals(round).raise(run.clone());
                self.marks.finish(round, run);
            }
            // SAFETY: the caller's promise.
            _ => unsafe { self.send(engine, round, std::iter::once(run)) },
        }
    }

    /// Sends runs of partitions.
    ///
    /// # Safety
    /// This thread has claimed them in `round`, which is open.
    #[inline(never)]
    pub unsafe fn send(
        &self,
        engine: &Engine,
        round: u64,
        runs: impl Iterator<Item = Range<usize>> + Clone,
    ) {
        let cut = &self.geometry;
        match (&self.way, &self.buffer) {
            (SendWay::Nowhere, _) | (SendWay::Board(..), None) => {}
            (SendWay::Board(board, _), Some(buffer)) => {
                for pieces in runs.clone().flat_map(|run| cut.runs(cut.pieces_of(run), STEP_BYTES))
                {
                    board.fill(round, pieces.clone(), buffer);
                    board.signals(round).raise(pieces);
                }
            }
            // SAFETY: the caller's promise.
            (SendWay::Line(line), _) => unsafe { engine.relay.send(line, round, runs.clone()) },
        }
        runs.for_each(|run| self.marks.finish(round, run));
    }

    /// Has `pack` write a packed end's whole round, and sends it.
    ///
    /// # Safety
    /// `round` is open. This is its only call, so there is nothing to claim.
    #[inline]
    pub unsafe fn send_packed(
        &self,
        engine: &Engine,
        round: u64,
        pack: impl FnOnce(*mut u8, Stores),
    ) {
        let all = 0..self.geometry.partitions();
        match &self.way {
            SendWay::Nowhere => {}
            SendWay::Board(board, _) => {
                board.fill_with(round, pack);
                board.signals(round).raise(0..self.geometry.pieces());
            }
            SendWay::Line(line) => {
                pack(line.slot(round), Stores::Cached);
                // SAFETY: the caller's promise.
                unsafe { engine.relay.send(line, round, std::iter::once(all.clone())) };
            }
        }
        self.checked.store(all.end, Relaxed);
    }

    pub fn is_packed(&self) -> bool {
        self.buffer.is_none()
    }

    #[inline]
    fn is_marked(&self, round: u64) -> bool {
        let all = self.geometry.partitions();
        self.checked.load(Relaxed) == all || {
            let checked = self.first_unmarked(round);
            self.checked.store(checked, Relaxed);
            checked == all
        }
    }

    /// The first partition that is not finished, or else their number.
    #[inline(never)]
    pub fn first_unmarked(&self, round: u64) -> usize {
        self.marks.first_unfinished(round, self.checked.load(Relaxed))
    }

    /// Whether a packed end's round has been sent.
    #[inline(always)]
    pub fn is_filled(&self) -> bool {
        self.checked.load(Relaxed) > 0
    }

    /// A round is complete when it has left the host's buffer, and the next one has a free slot.
    /// Both hold once the receiver has started this round, whatever it does afterwards.
    #[inline]
    pub fn is_complete(&self, engine: &Engine, round: u64) -> Result<bool> {
        let (receipt, has_left) = match &self.way {
            SendWay::Nowhere => {
                self.marks.waive(round);
                return Ok(true);
            }
            SendWay::Board(board, _) => {
                let receipt = board.signals(round).receipt();
                let has_free_slot = receipt.taken + 1 >= round;
                // The thread that waits for a packed round is the one that fills the next.
                if has_free_slot && self.is_packed() {
                    board.fetch_to_fill(round + 1);
                }
                (receipt, has_free_slot)
            }
            SendWay::Line(line) => {
                engine.relay.check()?;
                (line.receipt(), line.has_completed(round))
            }
        };
        if receipt.verdict != Verdict::Open && receipt.taken < round {
            self.explain(engine, receipt)?;
        }
        Ok(has_left && self.is_marked(round))
    }

    #[cold]
    fn explain(
        &self,
        engine: &Engine,
        RoundReceipt { taken, verdict }: RoundReceipt,
    ) -> Result<()> {
        let (peer, total) = (self.peer.unwrap_or(engine.rank), self.geometry.total());
        match verdict {
            Verdict::Open => Ok(()),
            Verdict::Destroyed => Err(engine.desk.departure(peer).unwrap_or_else(|| {
                error!(State, "rank {peer} has destroyed its end, after receiving {taken} rounds")
            })),
            Verdict::OutOfMemory => {
                bail!(Limit, "rank {peer} has no memory for its end of a channel of {total} bytes")
            }
            Verdict::Mismatch(theirs) => {
                bail!(Mismatch, "this end sends {total} bytes, but rank {peer} expects {theirs}")
            }
        }
    }

    /// Tells the receiver which round will never be whole: `round`, the latest, or the one after it.
    /// It calls `pause` for as long as MPI still has the host's buffer.
    pub fn close(&self, engine: &Engine, round: u64, pause: impl FnMut()) {
        match &self.way {
            SendWay::Nowhere => {}
            SendWay::Board(board, _) => {
                board.signals(round + u64::from(self.is_marked(round))).end_here();
            }
            SendWay::Line(line) => engine.relay.close_sender(line, pause),
        }
    }
}
