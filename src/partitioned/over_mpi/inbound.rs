//! The relay at the receiver, where it fills a copy of the board as the sender would.
//!
//! It does so whether or not the receiver has started, or even made, its end. The sender is never
//! more than two rounds ahead, so there is always room.

use std::collections::HashMap;
use std::sync::Arc;

use super::frame::{INLINE_BYTES, Reader, garbled};
use super::wire::{Flights, Wire};
use crate::error::Result;
use crate::ids::Rank;
use crate::partitioned::staging::{Board, Geometry, Label, Stretch};

struct Inlet {
    geometry: Geometry,
    /// Without one, for lack of memory, the data is received and thrown away.
    board: Option<Arc<Board>>,
}

#[derive(Default)]
pub struct Inbound {
    inlets: HashMap<(Rank, u64), Inlet>,
    flights: Flights<Stretch>,
}

impl Inbound {
    pub fn is_idle(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn open(&mut self, from: Rank, label: Label) -> Result<Arc<Board>> {
        let board = Board::private(label.geometry).map(Arc::new);
        let inlet = Inlet { geometry: label.geometry, board: board.clone().ok() };
        self.inlets.insert((from, label.serial), inlet);
        board
    }

    pub fn close(&mut self, from: Rank, serial: u64, round: u64) {
        if let Some(Inlet { board: Some(board), .. }) = self.inlets.remove(&(from, serial)) {
            board.signals(round).end_here();
        }
    }

    pub fn unload(
        &mut self,
        wire: &mut dyn Wire,
        (from, serial): (Rank, u64),
        round: u64,
        mut runs: Reader<'_>,
    ) -> Result<()> {
        let Inlet { geometry, board } = self.inlets.get(&(from, serial)).ok_or_else(garbled)?;
        while let Some(pieces) = runs.run(geometry.pieces())? {
            let size = geometry.bytes_of(pieces.clone()).len();
            if size <= INLINE_BYTES {
                let data = runs.bytes(size)?;
                if let Some(board) = board {
                    board.write(round, pieces.clone(), data);
                    board.signals(round).raise(pieces);
                }
                continue;
            }
            let place = match board {
                Some(board) => Stretch { board: board.clone(), round, pieces },
                None => {
                    let bin = Geometry::new(1, size, size);
                    Stretch {
                        board: Arc::new(Board::private(bin)?),
                        round,
                        pieces: 0..bin.pieces(),
                    }
                }
            };
            self.flights.push(from, wire.receive_payload(from, place.clone())?, place);
        }
        Ok(())
    }

    pub fn reap(&mut self) -> Result<()> {
        self.flights.reap(|place| place.board.signals(place.round).raise(place.pieces))
    }
}
