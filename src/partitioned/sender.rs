//! The sending side of a channel.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::Endpoint;
use super::engine::{Caller, Engine};
use super::flags::Marks;
use super::over_mpi::{Errand, Outlet};
use crate::error::{Result, bail};
use crate::ids::Rank;
use crate::mpi::datatype::HostBuffer;
use crate::mpi::runtime::ThreadLevel;
use crate::partitioned::staging::{Board, Express, Geometry, Verdict, lock};

/// Partitions below this size are worth joining into one MPI message, of about `BATCH_BYTES`.
const SMALL_BYTES: usize = 4 << 10;
const BATCH_BYTES: usize = 32 << 10;
/// How many of a round's small partitions leave at once before the joining starts. It is few where
/// the host keeps polling or has a progress thread, and many where nothing else would send them.
const PROMPT_IF_POLLED: usize = 64;
const PROMPT_OTHERWISE: usize = 1024;

pub struct Sender {
    pub marks: Marks,
    buffer: HostBuffer,
    board: Arc<Board>,
    /// All partitions before this one are finished, in this round.
    checked: AtomicUsize,
    express: Express,
    peer: Option<Rank>,
    relayed: Option<Relayed>,
}

struct Relayed {
    outlet: Arc<Outlet>,
    prompt: usize,
    /// One less than the partitions in a batch, which are a power of two.
    batch_mask: usize,
    /// The round's headway, and when it last changed.
    lingering: Mutex<Option<(u64, Instant)>>,
}

impl Sender {
    pub fn new(engine: &Engine, endpoint: Endpoint) -> Result<Self> {
        let (geometry, peer) = (endpoint.geometry(), endpoint.peer);
        let marks = Marks::new(geometry.partitions())?;
        let (board, outlet) = match peer {
            Some(peer) => engine.offer(peer, endpoint.key, geometry)?,
            None => (Arc::new(Board::private(Geometry::new(geometry.partitions(), 0, 0))?), None),
        };
        let each = geometry.partition_bytes().max(1).next_power_of_two();
        let relayed = outlet.map(|outlet| Relayed {
            outlet,
            prompt: match engine.rules.level < ThreadLevel::Multiple || engine.rules.progress_thread
            {
                true => PROMPT_IF_POLLED,
                false => PROMPT_OTHERWISE,
            },
            batch_mask: if each < SMALL_BYTES { BATCH_BYTES / each - 1 } else { 0 },
            lingering: Mutex::new(None),
        });
        let express = Express::new(board.clone(), relayed.is_none().then_some(&endpoint.buffer));
        Ok(Self {
            marks,
            buffer: endpoint.buffer,
            board,
            checked: 0.into(),
            express,
            peer,
            relayed,
        })
    }

    #[inline(always)]
    pub fn is_relayed(&self) -> bool {
        self.relayed.is_some()
    }

    pub fn start(&self, round: u64) {
        self.checked.store(0, Relaxed);
        match &self.relayed {
            Some(relayed) => *lock(&relayed.lingering) = None,
            None => self.board.prepare(round),
        }
    }

    /// Claims and sends a short partition, or does nothing.
    #[inline(always)]
    pub fn send_short(&self, round: u64, partition: usize) -> bool {
        let Some(shot) = self.express.aim(round, partition) else { return false };
        let Some(claimed) = self.marks.claim_one(round, partition) else { return false };
        // SAFETY: that was the claim.
        unsafe { shot.fire(round) };
        claimed.finish(round);
        true
    }

    /// Sends one partition, which this thread has claimed.
    #[inline(always)]
    pub fn send_one(&self, engine: &Engine, round: u64, partition: usize) {
        let run = partition..partition + 1;
        if self.is_relayed() || !self.board.geometry().is_fine() {
            return self.send(engine, round, std::iter::once(run), false);
        }
        self.board.fill(round, run.clone(), &self.buffer);
        self.board.signals(round).raise(run.clone());
        self.marks.finish(round, run);
    }

    /// Sends runs of partitions, which this thread has claimed. Those that the host has `joined`
    /// itself wait for no others.
    #[inline(never)]
    pub fn send(
        &self,
        engine: &Engine,
        round: u64,
        runs: impl Iterator<Item = Range<usize>> + Clone,
        joined: bool,
    ) {
        let cut = self.board.geometry();
        if let Some(Relayed { outlet, prompt, batch_mask, .. }) = &self.relayed {
            let (mut is_due, mut is_news) = (joined, false);
            for run in runs.clone() {
                self.board.fill(round, cut.pieces_of(run.clone()), &self.buffer);
                let (so_far, was_empty) = outlet.backlog.push(run);
                is_due |=
                    so_far <= *prompt || so_far & batch_mask == 0 || so_far == cut.partitions();
                is_news |= was_empty;
            }
            let sends_now = is_due && engine.may_call_mpi(Caller::Worker);
            if is_news || sends_now {
                engine.relay.leave(Errand::Ship(outlet.clone()));
            }
            if sends_now {
                engine.relay.flush();
            }
        } else {
            // In steps, so that the receiver copies one out while this thread copies the next in.
            for pieces in runs.clone().flat_map(|run| cut.runs(cut.pieces_of(run), SMALL_BYTES)) {
                self.board.fill(round, pieces.clone(), &self.buffer);
                self.board.signals(round).raise(pieces);
            }
        }
        runs.for_each(|run| self.marks.finish(round, run));
    }

    pub fn is_marked(&self, round: u64) -> bool {
        let checked = self.marks.first_unfinished(round, self.checked.load(Relaxed));
        self.checked.store(checked, Relaxed);
        checked == self.board.geometry().partitions()
    }

    /// A round is complete when it has left the host's buffer, and the next one has a free slot.
    /// Both hold once the receiver has started this round, whatever it does afterwards.
    pub fn is_complete(&self, engine: &Engine, round: u64) -> Result<bool> {
        let Some(peer) = self.peer else {
            self.marks.waive(round);
            return Ok(true);
        };
        let receipt = self.board.signals(round).receipt();
        let (taken, total) = (receipt.taken, self.buffer.size());
        match receipt.verdict {
            _ if taken >= round => {}
            Verdict::Open => {}
            Verdict::Destroyed => {
                bail!(State, "rank {peer} has destroyed its end, after receiving {taken} rounds");
            }
            Verdict::OutOfMemory => {
                bail!(Limit, "rank {peer} has no memory for two copies of {total} bytes");
            }
            Verdict::Mismatch(theirs) => {
                bail!(Mismatch, "this end sends {total} bytes, but rank {peer} expects {theirs}");
            }
        }
        let is_complete = self.is_marked(round) && taken + 1 >= round;
        let Some(relayed) = &self.relayed else { return Ok(is_complete) };
        engine.relay.check()?;
        Ok(is_complete && relayed.outlet.has_shipped(round) && !relayed.lingers(engine, round))
    }

    /// Tells the receiver that `round` will never be whole.
    pub fn close(&self, engine: &Engine, round: u64) {
        match &self.relayed {
            Some(relayed) => engine.relay.leave(Errand::Close(relayed.outlet.clone())),
            None => self.board.signals(round).end_here(),
        }
    }
}

impl Relayed {
    /// Many MPIs move a long message only while its sender calls them, so a host that went off to
    /// compute would hold the receiver up. But the receiver may be blocked in a call of its own, so
    /// the round stays open only while the sends get on.
    fn lingers(&self, engine: &Engine, round: u64) -> bool {
        let Some(headway) = self.outlet.headway(round) else { return false };
        let landed = engine.relay.payloads_landed();
        // When nothing has moved since the last channel gave up, a thousand more need not try.
        if engine.lingered_at.load(Relaxed) == landed {
            return false;
        }
        let mut lingering = lock(&self.lingering);
        let known = lingering.filter(|&(seen, _)| seen == headway);
        let (_, since) = *lingering.insert(known.unwrap_or_else(|| (headway, Instant::now())));
        let is_in_vain = since.elapsed() >= engine.rules.linger;
        if is_in_vain {
            engine.lingered_at.store(landed, Relaxed);
        }
        !is_in_vain
    }
}
