//! Plants faults in frames, to show that the tests would see them.

use crate::error::Result;
use crate::ids::Rank;
use crate::transport::{Arrivals, Body, Head, Receipt, Transport};

/// Is given a frame that is about to be sent, and leaves what is sent instead.
pub type Tamper = fn(&mut Vec<(Head, Vec<u8>)>);

pub struct Tampered<T> {
    pub transport: T,
    pub tamper: Tamper,
}

impl<T: Transport> Transport for Tampered<T> {
    fn send(&mut self, to: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        let mut frames = vec![(*head, body.bytes().to_vec())];
        (self.tamper)(&mut frames);
        let send =
            |_, (head, body): &(_, Vec<u8>)| self.transport.send(to, head, Body::Bytes(body));
        frames.iter().try_fold(Receipt::SENT, send)
    }

    fn flush(&mut self) -> Result<()> {
        self.transport.flush()
    }

    fn flush_all(&mut self) -> Result<()> {
        self.transport.flush_all()
    }

    fn poll(&mut self, arrived: &mut Arrivals, is_patient: bool) -> Result<bool> {
        self.transport.poll(arrived, is_patient)
    }

    fn has_sent(&self, to: Rank, receipt: Receipt) -> bool {
        self.transport.has_sent(to, receipt)
    }

    fn is_busy(&self) -> bool {
        self.transport.is_busy()
    }

    fn balance(&self) -> i64 {
        self.transport.balance()
    }
}
