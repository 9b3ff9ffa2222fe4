//! The relay at the sender, where it reads a board as a receiver would.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::frame::{FRAME_BYTES, Frame, INLINE_BYTES, RUN_HEAD, put_run};
use super::wire::{Flights, Wire};
use crate::error::Result;
use crate::ids::Rank;
use crate::partitioned::flags::Backlog;
use crate::partitioned::staging::{Board, Label, Receipt, Stretch, Verdict, lock};

/// The longest payload: far below an `int`, and short enough for the receiver to copy one out while
/// the next arrives.
const PAYLOAD_BYTES: usize = 1 << 20;

/// What a sending end shares with the relay.
pub struct Outlet {
    pub peer: Rank,
    pub label: Label,
    pub backlog: Backlog,
    board: Arc<Board>,
    /// The rounds that MPI has been given whole.
    shipped: AtomicU64,
    /// Each slot's unfinished sends.
    flying: [AtomicUsize; 2],
    landed: AtomicU64,
    /// The receiver's latest news. The board hears it once MPI has finished with the slot.
    heard: Mutex<Receipt>,
}

impl Outlet {
    pub fn new(peer: Rank, label: Label, board: Arc<Board>) -> Result<Self> {
        Ok(Self {
            peer,
            label,
            backlog: Backlog::new(label.geometry.partitions())?,
            board,
            shipped: AtomicU64::new(0),
            flying: Default::default(),
            landed: AtomicU64::new(0),
            heard: Mutex::new(Receipt { taken: 0, verdict: Verdict::Open }),
        })
    }

    pub fn has_shipped(&self, round: u64) -> bool {
        self.shipped.load(Acquire) >= round
    }

    /// While MPI is still sending some of the round: a number that grows as it gets on.
    pub fn headway(&self, round: u64) -> Option<u64> {
        (self.flying(round).load(Relaxed) > 0).then(|| self.landed.load(Relaxed))
    }

    fn flying(&self, round: u64) -> &AtomicUsize {
        &self.flying[(round % 2) as usize]
    }

    fn pass_on_receipt(&self) {
        let (heard, signals) = (*lock(&self.heard), self.board.signals(0));
        let mut taken = signals.receipt().taken;
        while taken < heard.taken && self.flying(taken + 1).load(Relaxed) == 0 {
            taken += 1;
        }
        let verdict = if taken == heard.taken { heard.verdict } else { Verdict::Open };
        signals.give_receipt(Receipt { taken, verdict });
    }
}

/// The round that a send belongs to.
struct Cargo {
    outlet: Arc<Outlet>,
    round: u64,
    is_payload: bool,
}

#[derive(Default)]
pub struct Outbound {
    outlets: HashMap<(Rank, u64), Arc<Outlet>>,
    flights: Flights<Option<Cargo>>,
    runs: Vec<Range<usize>>,
    /// Those that the frame being built announces.
    payloads: Vec<Range<usize>>,
    pub frames_sent: u64,
    pub payloads_landed: u64,
}

impl Outbound {
    pub fn is_idle(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn send(&mut self, wire: &mut dyn Wire, to: Rank, frame: Frame) -> Result<()> {
        self.flights.push(to, wire.send_frame(to, frame.encode())?, None);
        self.frames_sent += 1;
        Ok(())
    }

    pub fn open(&mut self, wire: &mut dyn Wire, outlet: Arc<Outlet>) -> Result<()> {
        self.send(wire, outlet.peer, Frame::Offer(outlet.label))?;
        self.outlets.insert((outlet.peer, outlet.label.serial), outlet);
        Ok(())
    }

    pub fn close(&mut self, wire: &mut dyn Wire, outlet: &Outlet) -> Result<()> {
        let (serial, round) = (outlet.label.serial, outlet.shipped.load(Relaxed) + 1);
        self.outlets.remove(&(outlet.peer, serial));
        self.send(wire, outlet.peer, Frame::End { serial, round })
    }

    /// Sends the backlog: short runs packed into frames, long ones straight from the board.
    pub fn ship(&mut self, wire: &mut dyn Wire, outlet: &Arc<Outlet>) -> Result<()> {
        let mut runs = std::mem::take(&mut self.runs);
        let is_last = outlet.backlog.take(&mut runs);
        if !runs.is_empty() {
            let (cut, round) = (outlet.label.geometry, outlet.shipped.load(Relaxed) + 1);
            let head = Frame::Runs { serial: outlet.label.serial, round };
            let mut frame = head.encode();
            for run in runs.drain(..).flat_map(|run| cut.runs(cut.pieces_of(run), PAYLOAD_BYTES)) {
                let inline = Some(cut.bytes_of(run.clone()).len()).filter(|&n| n <= INLINE_BYTES);
                if frame.len() + RUN_HEAD + inline.unwrap_or(0) > FRAME_BYTES {
                    self.launch(wire, outlet, round, std::mem::replace(&mut frame, head.encode()))?;
                }
                put_run(&mut frame, &run);
                match inline {
                    Some(_) => outlet.board.read(round, run, &mut frame),
                    None => self.payloads.push(run),
                }
            }
            self.launch(wire, outlet, round, frame)?;
            if is_last {
                outlet.shipped.store(round, Release);
            }
        }
        self.runs = runs;
        Ok(())
    }

    fn launch(
        &mut self,
        wire: &mut dyn Wire,
        outlet: &Arc<Outlet>,
        round: u64,
        frame: Vec<u8>,
    ) -> Result<()> {
        let mut track = |flight, is_payload| {
            outlet.flying(round).fetch_add(1, Relaxed);
            let cargo = Cargo { outlet: outlet.clone(), round, is_payload };
            self.flights.push(outlet.peer, flight, Some(cargo));
        };
        track(wire.send_frame(outlet.peer, frame)?, false);
        self.frames_sent += 1;
        for pieces in self.payloads.drain(..) {
            let payload = Stretch { board: outlet.board.clone(), round, pieces };
            track(wire.send_payload(outlet.peer, payload)?, true);
        }
        Ok(())
    }

    pub fn hear(&mut self, from: Rank, serial: u64, receipt: Receipt) {
        if let Some(outlet) = self.outlets.get(&(from, serial)) {
            *lock(&outlet.heard) = receipt;
            outlet.pass_on_receipt();
        }
    }

    pub fn reap(&mut self) -> Result<()> {
        self.flights.reap(|cargo| {
            if let Some(Cargo { outlet, round, is_payload }) = cargo {
                self.payloads_landed += u64::from(is_payload);
                outlet.landed.fetch_add(1, Relaxed);
                if outlet.flying(round).fetch_sub(1, Relaxed) == 1 {
                    outlet.pass_on_receipt();
                }
            }
        })
    }
}
