//! Joins each node's traffic, so that a step takes a few messages between each pair of nodes.
//!
//! 1. Every rank sends to the ranks of its own node, gives its *forwarders* what is for other nodes
//!    ([`routes`] says which those are), and arrives at the node's first [`NodeGate`].
//! 2. Once that is passed, each forwarder sends its peers on the other nodes a [`bundle`], even an
//!    empty one. It hands out what is in theirs, and then arrives at the second gate, where the other
//!    ranks have gone at once.
//! 3. When that is passed, every rank has its step.
//!
//! A large parcel goes straight to its receiver, and only a notice of it is forwarded. So does a last
//! frame behind the requests to a rank, which no forwarded step may overtake. A large broadcast goes
//! whole from its sender to one forwarder on each node, which lends it to the others. Reductions are
//! combined in the gates. Where all parcels are large, [`density`] does without all this.

mod bundle;
mod density;
mod forward;
mod gate;
mod routes;

use super::Algorithm;
use super::direct::Direct;
use super::round::{BUNDLE, LAST, PARCEL, Round};
use crate::buffer::{Piece, Place};
use crate::context::Context;
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;
use crate::postmaster::Recipient;
use crate::postmaster::parcel::{Content, Label, Parcel};
use crate::rank_map::RankMap;
use crate::transport::{Body, Frame, Head};
use bundle::{BundleEntry, entries};
use density::Density;
use forward::Forwarding;
use gate::{GateReport, NodeGate};
use routes::Routes;

/// From this size, the copies that forwarding takes cost more than a message.
const LARGE: usize = 4096;

/// A rank that waits at a gate leaves MPI alone for this many rounds, unless large parcels came to it in
/// the last step. Over TCP each look is a system call. After that it looks for requests again.
const QUIET_ROUNDS: u32 = 64;

/// The kind of the frames between nodes, whose bodies land where the whole node can read them.
const CROSSING: u8 = BUNDLE | Head::FORWARDED;

/// The *roles* of frames of the kind `BUNDLE`, which lie in their flags, above the round's own.
const ROLES: u16 = 0xff00;
/// To a forwarder: entries for single ranks; and broadcasts, with the number of large ones in the head.
const LEAVING: u16 = 1 << 8;
const LEAVING_COMMON: u16 = 2 << 8;
/// Between nodes: small broadcasts; a node's reductions; and a large broadcast, under its label.
const COMMON: u16 = 3 << 8;
const OPERANDS: u16 = 4 << 8;
const WHOLE: u16 = 5 << 8;
/// A stripe's last frame: entries sorted by receiver. The head has the sending node's report, and
/// the number of large broadcasts.
const CLOSING: u16 = 6 << 8;
/// From a forwarder: entries for the receiver.
const HANDED: u16 = 7 << 8;
/// An arrival at a gate that has no shared memory.
const GATHERED: u16 = 8 << 8;
const FINISHED: u16 = 9 << 8;

fn role(frame: &Frame) -> u16 {
    Label(frame.head.words).flags() & ROLES
}

fn other_members(context: &Context) -> impl Iterator<Item = Rank> {
    let (members, place) = (context.topology().members(), context.topology().place());
    members[place + 1..].iter().chain(&members[..place]).copied()
}

/// Gives entries to a rank of this node, which may be this one.
fn pass(
    context: &Context,
    round: &mut Round,
    to: Rank,
    role: u16,
    word: u64,
    piece: &Piece,
) -> Result<()> {
    let label = Label([word, 0, 0]);
    if to != context.rank() {
        return round.send(context, to, BUNDLE, &label, role, Body::Piece(piece));
    }
    let head = Head { words: label.with_flags(role), ..Head::default() };
    memory::push(&mut round.intake_mut().bundles, Frame { source: to, head, body: piece.clone() })
}

/// Clears a list, and lets go of the room that a burst has left.
fn empty<T>(list: &mut Vec<T>) {
    let usual = 2 * list.len().max(512);
    list.clear();
    if list.capacity() > 2 * usual {
        list.shrink_to(usual);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Waiting at the first gate.
    Gathering,
    /// Waiting for other nodes.
    Trading,
    /// Waiting at the second gate.
    Finishing,
    /// All that can be missing comes straight from its sender.
    Finished,
    /// The step is a direct one.
    Direct,
}

/// An entry on its way to a forwarder. Without a place in the outbox it is a notice.
struct Leaving {
    forwarder: Rank,
    label: Label,
    place: Option<usize>,
}

pub struct ByNode {
    routes: Routes,
    stage: Stage,
    gathered: NodeGate,
    finished: NodeGate,
    forwarding: Forwarding,
    leaving: Vec<Leaving>,
    /// The sources of the notices that have come.
    noticed: Vec<Rank>,
    frames: Vec<Frame>,
    words: Vec<u64>,
    /// The rounds for which this step may still leave MPI alone.
    patience: u32,
    /// The bytes that this rank has given its forwarders in this step.
    volume: usize,
    /// The far ranks to which it has sent large parcels in this step.
    reached: RankMap<()>,
    density: Density,
    direct: Direct,
}

impl ByNode {
    /// Only while the postmaster is being created.
    pub fn new(context: &Context) -> Result<Self> {
        let (gathered, finished) =
            (NodeGate::open(context, GATHERED), NodeGate::open(context, FINISHED));
        let (forwarding, leaving, noticed, frames, words) = Default::default();
        let (routes, stage) = (Routes::new(context.rank(), context.topology())?, Stage::Finished);
        let (gathered, finished) = (gathered?, finished?);
        Ok(Self {
            routes,
            stage,
            gathered,
            finished,
            forwarding,
            leaving,
            noticed,
            frames,
            words,
            patience: 0,
            volume: 0,
            reached: RankMap::new(context.size()),
            density: Density::default(),
            direct: Direct::new(context),
        })
    }

    /// Sends what is not forwarded, and lists what is.
    fn post(&mut self, context: &Context, round: &mut Round, outbox: &mut [Parcel]) -> Result<()> {
        let (topology, own) = (context.topology(), context.rank());
        let mut leave = |to, label, place| {
            let forwarder = self.routes.exit(topology, topology.node_of(to));
            memory::push(&mut self.leaving, Leaving { forwarder, label, place })
        };
        for (place, parcel) in outbox.iter_mut().enumerate() {
            parcel.label.number(place + 1);
            let (label, body) = (parcel.label, Body::Piece(&parcel.piece));
            match label.to() {
                Recipient::One(to) if to == own => {}
                Recipient::One(to) if topology.same_node(to) => {
                    round.send(context, to, PARCEL, &label, 0, body)?;
                }
                Recipient::One(to) if parcel.piece.len() >= LARGE => {
                    round.send(context, to, PARCEL, &label, LAST, body)?;
                    self.reached.try_entry(to)?;
                    leave(to, label, None)?;
                }
                Recipient::One(_) if parcel.piece.is_empty() => {}
                Recipient::One(to) => leave(to, label, Some(place))?,
                _ => other_members(context)
                    .try_for_each(|to| round.send(context, to, PARCEL, &label, 0, body))?,
            }
            if label.is_for(own) {
                round.keep(parcel)?;
            }
        }
        while let Some(to) = round.touched.pop() {
            if !topology.same_node(to) {
                round.signal(context, to, LAST)?;
                leave(
                    to,
                    Label::new(own, Recipient::One(to), Default::default(), Content::Messages),
                    None,
                )?;
            }
        }
        Ok(())
    }

    /// Gives each forwarder its entries for single ranks.
    fn give(&mut self, context: &Context, round: &mut Round, outbox: &[Parcel]) -> Result<()> {
        self.leaving.sort_unstable_by_key(|leaving| leaving.forwarder);
        for run in self.leaving.chunk_by(|one, other| one.forwarder == other.forwarder) {
            let entries = run.iter().map(|&Leaving { label, place, .. }| BundleEntry {
                label,
                bytes: place.map_or(&[], |place| &outbox[place].piece),
            });
            let bundle = bundle::pack(context, Place::PreferShared, entries)?;
            self.volume += bundle.len();
            pass(context, round, run[0].forwarder, LEAVING, 0, &bundle)?;
        }
        empty(&mut self.leaving);
        Ok(())
    }

    /// Starts the broadcasts on their way to the other nodes.
    fn broadcast(&mut self, context: &Context, round: &mut Round, outbox: &[Parcel]) -> Result<()> {
        let topology = context.topology();
        let all = outbox.iter().filter(|parcel| !matches!(parcel.label.to(), Recipient::One(_)));
        if topology.leaders().len() == 1 || all.clone().next().is_none() {
            return Ok(());
        }
        let mut wholes = 0;
        for Parcel { label, piece } in all.clone().filter(|parcel| parcel.piece.len() >= LARGE) {
            wholes += 1;
            for node in self.routes.other_nodes(topology) {
                let to = self.routes.entrance(topology, node);
                round.send(context, to, CROSSING, label, WHOLE, Body::Piece(piece))?;
            }
        }
        let small = all.filter(|parcel| (1..LARGE).contains(&parcel.piece.len()));
        let entries = small.map(|parcel| BundleEntry { label: parcel.label, bytes: &parcel.piece });
        let bundle = bundle::pack(context, Place::PreferShared, entries)?;
        self.volume += bundle.len() * (topology.leaders().len() - 1);
        let mut forwarders = self.routes.exits(topology).iter();
        forwarders.try_for_each(|&to| pass(context, round, to, LEAVING_COMMON, wholes, &bundle))
    }

    /// Deals with the frames that have come for this step, and those that this makes for this rank.
    fn take_frames(&mut self, context: &Context, round: &mut Round) -> Result<()> {
        while !round.intake().bundles.is_empty() {
            std::mem::swap(&mut self.frames, &mut round.intake_mut().bundles);
            for frame in self.frames.drain(..) {
                match role(&frame) {
                    LEAVING | LEAVING_COMMON => self.forwarding.keep(frame)?,
                    HANDED => {
                        for BundleEntry { label, bytes } in entries(&frame.body) {
                            if bytes.is_empty() {
                                memory::push(&mut self.noticed, label.source())?;
                                continue;
                            }
                            let parcel = Parcel { label, piece: frame.body.narrow(bytes) };
                            round.intake_mut().try_add(parcel.label, parcel.piece)?;
                        }
                    }
                    GATHERED => self.gathered.take(&frame)?,
                    FINISHED => self.finished.take(&frame)?,
                    _ => self.forwarding.hand_out(context, round, frame)?,
                }
            }
        }
        Ok(())
    }

    /// Says whether this rank has its step.
    fn go_on(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        self.take_frames(context, round)?;
        if self.stage == Stage::Gathering && self.gathered.is_passed(context) {
            let (mut report, operands) = self.gathered.result();
            report.blamed = self.gathered.last(context).unwrap_or(context.rank());
            self.forwarding.send(context, round, &self.routes, report, operands)?;
            if self.routes.collects(context.rank(), context.topology()) {
                self.forwarding.operands.merge(operands);
            }
            self.stage = Stage::Trading;
        }
        if self.stage == Stage::Trading && self.forwarding.has_handed_out(&self.routes) {
            self.forwarding.operands.encode(&mut self.words);
            self.words.insert(0, self.forwarding.report.word());
            self.finished.arrive(context, round, &mut self.words)?;
            self.stage = Stage::Finishing;
        }
        if self.stage == Stage::Finishing && self.finished.is_passed(context) {
            let (report, operands) = self.finished.result();
            self.routes.note_volume(report.volume);
            self.density.count(report.votes);
            round.operands.clear();
            round.operands.extend(operands);
            // This counts as the last frame of the rank that it waited for.
            memory::push(&mut round.intake_mut().ended, (report.blamed, LAST))?;
            (round.ends, self.stage) = (self.noticed.len() + 1, Stage::Finished);
        }
        if self.patience == 0 || matches!(self.stage, Stage::Trading | Stage::Finished) {
            context.expect_far_frames();
        }
        self.patience = self.patience.saturating_sub(1);
        Ok(self.stage == Stage::Finished && round.intake().ended.len() >= round.ends)
    }
}

impl Algorithm for ByNode {
    fn start(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        if self.density.begin_step() {
            (round.is_self_paced, round.collective.tag.is_indirect) = (false, false);
            self.stage = Stage::Direct;
            return self.direct.start(context, round);
        }
        self.routes.begin_step(context.topology());
        self.volume = 0;
        self.reached.clear();
        self.gathered.reset();
        self.finished.reset();
        self.forwarding.reset();
        let needs_network = !context.topology().shares_any_memory() || !self.noticed.is_empty();
        self.patience = if needs_network { 0 } else { QUIET_ROUNDS };
        empty(&mut self.noticed);
        (round.is_self_paced, round.collective.tag.is_indirect) = (true, true);
        let mut outbox = std::mem::take(&mut round.outbox);
        let sent = self
            .post(context, round, &mut outbox)
            .and_then(|()| self.give(context, round, &outbox))
            .and_then(|()| self.broadcast(context, round, &outbox));
        round.outbox = outbox;
        sent?;

        self.words.clear();
        let far = context.size() - context.topology().members().len();
        let votes = self.density.vote(self.reached.len(), far);
        if self.volume > 0 || votes != 0 || !round.operands.is_empty() {
            let volume = self.volume.min(GateReport::MOST_VOLUME as usize) as u32;
            self.words.push(GateReport { volume, votes, ..GateReport::default() }.word());
            self.words.extend(&round.operands);
        }
        self.gathered.arrive(context, round, &mut self.words)?;
        self.stage = Stage::Gathering;
        if self.routes.duties().next().is_none()
            && !self.routes.collects(context.rank(), context.topology())
        {
            self.words.clear();
            self.finished.arrive(context, round, &mut self.words)?;
            self.stage = Stage::Finishing;
        }
        self.go_on(context, round)
    }

    fn advance(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        if self.stage == Stage::Direct {
            return self.direct.advance(context, round);
        }
        let is_over = self.go_on(context, round).map_err(|error| context.fail(error))?;
        context.flush().map(|()| is_over)
    }

    fn awaited(&self, context: &Context, round: &Round) -> Vec<Rank> {
        let late = self.gathered.missing(context);
        match self.stage {
            Stage::Direct => self.direct.awaited(context, round),
            Stage::Gathering => late,
            Stage::Trading => self.forwarding.awaited(&self.routes),
            Stage::Finishing if late.is_empty() => self.finished.missing(context),
            Stage::Finishing => late,
            Stage::Finished => {
                let missing = round.missing(&self.noticed);
                if missing.is_empty() { self.noticed.clone() } else { missing }
            }
        }
    }
}
