//! A *plain* step: one frame to each peer and one from it, with the reductions at its end.

use super::{LAST, PARCEL, REDUCING, Round};
use crate::buffer;
use crate::context::Context;
use crate::error::Result;
use crate::ids::{LaneId, Rank};
use crate::postmaster::Recipient;
use crate::postmaster::lanes::Queue;
use crate::postmaster::parcel::{Content, Label, Parcel};
use crate::transport::{Body, Head, Hearing};

impl Round {
    /// As `post` with `LAST`, and with the operands, for a step that is all in lane 0's `queues` for
    /// single ranks. A small run leaves straight from there, and is never a parcel.
    #[inline(always)]
    pub fn post_from(
        &mut self,
        context: &Context,
        peers: &[Rank],
        queues: &mut [Queue],
    ) -> Result<()> {
        let own = context.rank();
        let label = |to| Label::new(own, Recipient::One(to), LaneId(0), Content::Messages);
        for &to in peers {
            let (mut queue, mut label) = (queues.get_mut(to.index()), label(to));
            let mut body = queue.as_ref().map_or(&[][..], |queue| queue.writer.run());
            if !self.operands.is_empty() {
                let operands = buffer::as_bytes(&self.operands);
                label = label.with_operands(self.operands.len());
                queue = queue.filter(|queue| !queue.writer.run().is_empty());
                if let Some(queue) = &mut queue
                    && !queue.append(operands)
                {
                    self.share_some(context, &[to], &self.operands)?;
                    label = Label::new(own, Recipient::One(to), LaneId(0), Content::Messages);
                }
                body = queue.as_ref().map_or(operands, |queue| queue.writer.run());
            }
            let words = label.with_flags(LAST | u16::from(self.odd));
            if !self.collective.try_send_frame(
                context,
                to,
                &Head { port: self.port, kind: PARCEL, words },
                body,
            ) {
                self.send_run(context, to, [words[0], words[1], words[2]], queue)?;
            } else if let Some(queue) = queue {
                queue.forget_run();
            }
        }
        match queues.get_mut(own.index()).filter(|queue| queue.open).and_then(Queue::seal) {
            Some(piece) => self.keep(&Parcel { label: label(own), piece }),
            None => Ok(()),
        }
    }

    #[inline(never)]
    fn send_run(
        &self,
        context: &Context,
        to: Rank,
        words: [u64; 3],
        queue: Option<&mut Queue>,
    ) -> Result<()> {
        let piece = queue.and_then(Queue::seal);
        let body =
            piece.as_ref().map_or(Body::Bytes(buffer::as_bytes(&self.operands)), Body::Piece);
        self.collective.send_frame_as(
            true,
            context,
            to,
            &Head { port: self.port, kind: PARCEL, words },
            body,
        )
    }

    /// Takes `peer`'s last frame, if that comes soon and is all that does.
    #[inline(always)]
    pub fn hear(&mut self, context: &Context, peer: Rank) -> Result<bool> {
        let flags = |flags| Label::default().with_flags(flags)[2];
        let mut hearing =
            Hearing::new(self.port, PARCEL, flags(LAST | u16::from(self.odd)), flags(!REDUCING));
        let intake = self.intake_mut();
        intake.reserve()?;
        context.hear(peer, &mut hearing)?;
        let (Some(body), [first, second, third]) = (hearing.body, hearing.head.words) else {
            return Ok(false);
        };
        let label = Label([first, second, third]);
        let size = intake.note(peer, label, &body);
        if size > 0 {
            intake.add(label, body.into_slice(0..size));
        }
        Ok(true)
    }
}
