//! A forwarder's work: joining what its node sends along its stripes, and handing out what comes back.

use super::bundle::{self, BundleEntry, entries};
use super::gate::GateReport;
use super::routes::Routes;
use super::{
    CLOSING, COMMON, CROSSING, HANDED, LEAVING_COMMON, OPERANDS, Round, WHOLE, pass, role,
};
use crate::buffer::{self, Piece, Place};
use crate::context::Context;
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;
use crate::postmaster::Recipient;
use crate::postmaster::exchange::round::PARCEL;
use crate::postmaster::parcel::Label;
use crate::postmaster::reduction::Operands;
use crate::transport::{Body, Frame};

/// Up to this size, a copy for each rank of the node is cheaper than one that all read.
const COPIED: usize = 256;

/// An entry for one rank, and where it lies among the frames that the node has given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RoutedEntry {
    /// The node and the stripe.
    duty: (u32, u32),
    to: Rank,
    frame: u32,
    offset: usize,
}

#[derive(Default)]
pub struct Forwarding {
    /// What the node's ranks have given in this step.
    given: Vec<Frame>,
    items: Vec<RoutedEntry>,
    /// The forwarders whose closing frames have come.
    closed: Vec<Rank>,
    /// The whole broadcasts that those have announced, less those that have come.
    wholes_due: i64,
    /// Other nodes' reduction operands.
    pub operands: Operands,
    /// It blames the rank that the latest thing here waited for.
    pub report: GateReport,
}

fn receiver(entry: &BundleEntry<'_>) -> Rank {
    match entry.label.to() {
        Recipient::One(rank) => rank,
        _ => entry.label.source(),
    }
}

impl Forwarding {
    pub fn reset(&mut self) {
        self.closed.clear();
        self.report = GateReport::default();
        self.operands.clear();
    }

    /// Takes a frame that a rank of this node has for other nodes.
    pub fn keep(&mut self, frame: Frame) -> Result<()> {
        memory::push(&mut self.given, frame)
    }

    /// Sends along every stripe, once the node has given all. `report` and `operands` are the node's.
    pub fn send(
        &mut self,
        context: &Context,
        round: &Round,
        routes: &Routes,
        report: GateReport,
        operands: &[u64],
    ) -> Result<()> {
        self.report = report.after(self.report);
        self.sort_items(context, routes)?;
        let (mut items, mut common) = (&self.items[..], (usize::MAX, Piece::default(), 0));
        for duty in routes.duties() {
            let send = |role, words, body: Body<'_>| {
                round.send(context, duty.peer, CROSSING, &Label(words), role, body)
            };
            if common.0 != duty.stripe {
                let (broadcasts, wholes) = self.join_broadcasts(context, routes, duty.stripe)?;
                common = (duty.stripe, broadcasts, wholes);
            }
            let (_, broadcasts, wholes) = &common;
            if !broadcasts.is_empty() {
                send(COMMON, [0; 3], Body::Piece(broadcasts))?;
            }
            if routes.is_first(duty) && !operands.is_empty() {
                send(OPERANDS, [0; 3], Body::Bytes(buffer::as_bytes(operands)))?;
            }
            let count =
                items.partition_point(|item| item.duty == (duty.node as u32, duty.stripe as u32));
            let entry = |item: &RoutedEntry| {
                entries(&self.given[item.frame as usize].body[item.offset..]).next()
            };
            let bundle =
                bundle::pack(context, Place::Private, items[..count].iter().filter_map(entry))?;
            items = &items[count..];
            send(CLOSING, [report.word(), *wholes, 0], Body::Piece(&bundle))?;
        }
        self.given.clear();
        super::empty(&mut self.items);
        Ok(())
    }

    fn sort_items(&mut self, context: &Context, routes: &Routes) -> Result<()> {
        let topology = context.topology();
        for (frame, given) in (0..).zip(&self.given).filter(|(_, it)| role(it) != LEAVING_COMMON) {
            let (stripe, mut offset) = (routes.stripe_of(topology, given.source) as u32, 0);
            for entry in entries(&given.body) {
                let to = receiver(&entry);
                let duty = (topology.node_of(to) as u32, stripe);
                memory::push(&mut self.items, RoutedEntry { duty, to, frame, offset })?;
                offset += entry.packed_size();
            }
        }
        self.items.sort_unstable();
        Ok(())
    }

    /// A stripe's small broadcasts in one piece, and the number of its large ones.
    fn join_broadcasts(
        &self,
        context: &Context,
        routes: &Routes,
        stripe: usize,
    ) -> Result<(Piece, u64)> {
        let frames = self.given.iter().filter(|frame| {
            role(frame) == LEAVING_COMMON
                && routes.stripe_of(context.topology(), frame.source) == stripe
        });
        let size = frames.clone().map(|frame| frame.body.len()).sum();
        let joined = bundle::make(context, size, Place::Private, |mut room| {
            for frame in frames.clone() {
                room[..frame.body.len()].copy_from_slice(&frame.body);
                room = &mut room[frame.body.len()..];
            }
        })?;
        Ok((joined, frames.map(|frame| frame.head.words[0]).sum()))
    }

    /// Takes a frame from another node, and gives each rank of this one its part.
    pub fn hand_out(&mut self, context: &Context, round: &mut Round, frame: Frame) -> Result<()> {
        let members = context.topology().members();
        match role(&frame) {
            OPERANDS => self.operands.merge(frame.body.words()),
            COMMON => {
                let piece = shared(context, frame.body)?;
                members.iter().try_for_each(|&to| pass(context, round, to, HANDED, 0, &piece))?;
            }
            WHOLE => {
                (self.wholes_due, self.report.blamed) = (self.wholes_due - 1, frame.source);
                let (label, piece) = (Label(frame.head.words), shared(context, frame.body)?);
                for member in super::other_members(context) {
                    round.send(context, member, PARCEL, &label, 0, Body::Piece(&piece))?;
                }
                round.intake_mut().try_add(label, piece)?;
            }
            _ => {
                let [report, wholes, _] = frame.head.words;
                self.report = GateReport::read(report).after(self.report);
                self.wholes_due += wholes as i64;
                memory::push(&mut self.closed, frame.source)?;
                let (mut rest, mut start) = (entries(&frame.body).peekable(), 0);
                while let Some(to) = rest.peek().map(receiver) {
                    let run = std::iter::from_fn(|| rest.next_if(|entry| receiver(entry) == to));
                    let end = start + run.map(|entry| entry.packed_size()).sum::<usize>();
                    pass(context, round, to, HANDED, 0, &frame.body.slice(start..end))?;
                    start = end;
                }
            }
        }
        Ok(())
    }

    pub fn has_handed_out(&self, routes: &Routes) -> bool {
        self.closed.len() == routes.duties().count() && self.wholes_due == 0
    }

    /// The forwarders that it has yet to hear from. With none, a large broadcast is still on its way.
    pub fn awaited(&self, routes: &Routes) -> Vec<Rank> {
        Rank::absent(routes.duties().map(|duty| duty.peer), self.closed.iter().copied())
    }
}

/// `piece`, where all ranks of the node can read it.
fn shared(context: &Context, piece: Piece) -> Result<Piece> {
    let is_copied = piece.len() <= COPIED || context.topology().members().len() == 1;
    if is_copied || piece.can_lend() {
        return Ok(piece);
    }
    let Ok(mut draft) = context.pool().draft(piece.len(), Place::Shared, buffer::Need::Essential)
    else {
        return Ok(piece);
    };
    draft.copy_from_slice(&piece);
    Ok(draft.finish())
}
