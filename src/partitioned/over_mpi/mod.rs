//! Carries a board's contents between ranks that share no memory.
//!
//! Each side has a private board, so the two ends work just as they do on one node. They leave
//! errands here, from any thread, and whichever thread may call MPI runs them.

mod frame;
mod inbound;
mod outbound;
mod wire;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use self::frame::{Frame, Reader};
use self::inbound::Inbound;
use self::outbound::Outbound;
pub use self::outbound::Outlet;
#[cfg(all(test, not(loom)))]
pub use self::wire::Flight;
pub use self::wire::{MpiWire, Wire};
use super::flags::Gate;
use super::matching::Offer;
use crate::error::{Error, Result, error};
use crate::ids::Rank;
use crate::partitioned::staging::{Receipt, Verdict, lock};

pub enum Errand {
    Open(Arc<Outlet>),
    Ship(Arc<Outlet>),
    Close(Arc<Outlet>),
    Reply { to: Rank, serial: u64, receipt: Receipt },
}

pub struct Relay {
    errands: mpsc::Sender<Errand>,
    has_errands: AtomicBool,
    has_flights: AtomicBool,
    payloads_landed: AtomicU64,
    gate: Gate,
    /// Never contended, since the gate admits one thread. `None` once stopped or broken.
    state: Mutex<Option<State>>,
    broken: OnceLock<Error>,
}

struct State {
    wire: Box<dyn Wire>,
    errands: mpsc::Receiver<Errand>,
    offers: mpsc::Sender<Offer>,
    outbound: Outbound,
    inbound: Inbound,
    frame: Vec<u8>,
    frames_received: u64,
    /// Whether it has stopped answering frames.
    is_hushed: bool,
}

impl Relay {
    /// What peers offer goes to `offers`.
    pub fn new(wire: Box<dyn Wire>, offers: mpsc::Sender<Offer>) -> Self {
        let (sender, errands) = mpsc::channel();
        let (outbound, inbound, frame) = Default::default();
        let (frames_received, is_hushed) = (0, false);
        let state =
            State { wire, errands, offers, outbound, inbound, frame, frames_received, is_hushed };
        Self {
            errands: sender,
            has_errands: AtomicBool::new(false),
            has_flights: AtomicBool::new(false),
            payloads_landed: AtomicU64::new(0),
            gate: Gate::default(),
            state: Mutex::new(Some(state)),
            broken: OnceLock::new(),
        }
    }

    /// Leaves `errand` for the next `flush` or `poll`.
    pub fn leave(&self, errand: Errand) {
        // A relay that has stopped takes none.
        if self.errands.send(errand).is_ok() {
            self.has_errands.swap(true, Release);
        }
    }

    pub fn has_errands(&self) -> bool {
        self.has_errands.load(Relaxed)
    }

    pub fn has_work(&self) -> bool {
        self.has_errands() || self.has_flights.load(Relaxed)
    }

    pub fn payloads_landed(&self) -> u64 {
        self.payloads_landed.load(Relaxed)
    }

    /// Sees to it that the errands left so far are run before all threads have left the relay.
    pub fn flush(&self) {
        self.gate.insist(|| self.run());
    }

    /// Gets on with whatever there is, unless another thread is doing so.
    pub fn poll(&self) {
        self.gate.offer(|| self.run());
    }

    fn run(&self) {
        self.has_errands.swap(false, Acquire);
        let mut guard = lock(&self.state);
        let Some(state) = guard.as_mut() else { return };
        let outcome = state.advance();
        let is_idle = state.outbound.is_idle() && state.inbound.is_idle();
        self.has_flights.store(outcome.is_ok() && !is_idle, Relaxed);
        self.payloads_landed.store(state.outbound.payloads_landed, Relaxed);
        if let Err(failure) = outcome {
            let _ = self.broken.set(failure);
            *guard = None;
        }
    }

    /// After a failure nobody knows which messages went, so it fails every channel of the relay.
    pub fn check(&self) -> Result<()> {
        self.broken.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Sends its last frames, once this rank has no channel.
    pub fn hush(&self) {
        self.flush();
        lock(&self.state).iter_mut().for_each(|state| state.is_hushed = true);
    }

    /// The frames sent less those received. Over all ranks it sums to the frames on their way.
    pub fn balance(&self) -> Result<i64> {
        self.check()?;
        let state = lock(&self.state);
        let state = state.as_ref().ok_or_else(|| error!(State, "the context has been closed"))?;
        Ok(state.outbound.frames_sent.wrapping_sub(state.frames_received) as i64)
    }

    /// Lets go of MPI. What is in flight goes on by itself.
    pub fn stop(&self) {
        *lock(&self.state) = None;
        self.has_flights.store(false, Relaxed);
    }
}

impl State {
    fn advance(&mut self) -> Result<()> {
        let wire = &mut *self.wire;
        for errand in self.errands.try_iter() {
            match errand {
                Errand::Open(outlet) => self.outbound.open(wire, outlet),
                Errand::Ship(outlet) => self.outbound.ship(wire, &outlet),
                Errand::Close(outlet) => self.outbound.close(wire, &outlet),
                Errand::Reply { to, serial, receipt } => {
                    self.outbound.send(wire, to, Frame::Receipt { serial, receipt })
                }
            }?;
        }
        let mut frame = std::mem::take(&mut self.frame);
        while let Some(from) = self.wire.receive_frame(&mut frame)? {
            self.frames_received += 1;
            self.read(from, Reader(&frame))?;
        }
        self.frame = frame;
        self.inbound.reap()?;
        self.outbound.reap()
    }

    fn read(&mut self, from: Rank, mut reader: Reader<'_>) -> Result<()> {
        let wire = &mut *self.wire;
        match reader.frame()? {
            Frame::Offer(label) => {
                let board = self.inbound.open(from, label);
                if board.is_err() && !self.is_hushed {
                    let receipt = Receipt { taken: 0, verdict: Verdict::OutOfMemory };
                    self.outbound.send(
                        wire,
                        from,
                        Frame::Receipt { serial: label.serial, receipt },
                    )?;
                }
                let _ = self.offers.send(Offer { from, label, board, is_relayed: true });
            }
            Frame::Runs { serial, round } => {
                self.inbound.unload(wire, (from, serial), round, reader)?;
            }
            Frame::End { serial, round } => self.inbound.close(from, serial, round),
            Frame::Receipt { serial, receipt } => self.outbound.hear(from, serial, receipt),
        }
        Ok(())
    }
}
