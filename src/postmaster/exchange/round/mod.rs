//! What every algorithm works with: the parcels going out and coming in, and the frames for them.

mod intake;
mod plain;

use std::cell::RefCell;

use self::intake::Intake;
use super::on_node::OnNode;
use crate::buffer::{self, Need, Scratch};
use crate::context::{Collective, Context, Purpose};
use crate::error::Result;
use crate::ids::Rank;
use crate::memory;
use crate::postmaster::Recipient;
use crate::postmaster::parcel::{Label, Parcel};
use crate::rank_map::RankMap;
use crate::transport::{Body, Head, Port, View};

/// The kinds of frame. A parcel's words are its label, and one with no body only carries flags.
pub const PARCEL: u8 = 0;
/// What `by_node` forwards. Between nodes it also has the bit `Head::FORWARDED`.
pub const BUNDLE: u8 = 1;
const ACKNOWLEDGMENT: u8 = 2;

/// The frame belongs to an odd step. No peer is ever two steps ahead, so that is enough.
const ODD: u16 = 1;
/// The sender has no more for this rank in this step.
pub const LAST: u16 = 2;
/// The sender wants to hear that this frame, and so all before it, has arrived.
pub const CONFIRM: u16 = 4;
/// The sender has reductions in this step.
pub const REDUCING: u16 = 8;

/// A parcel to this rank itself is copied up to this size, so that its lane can keep the block.
const COPIED_TO_SELF: usize = 1024;

pub struct Round {
    pub collective: Collective,
    pub outbox: Vec<Parcel>,
    /// This rank's reduction operands. An algorithm may fold others' into them.
    pub operands: Vec<u64>,
    /// The ranks that were sent requests which no step has vouched for yet.
    pub touched: RankMap<()>,
    /// The ranks that have yet to confirm a frame.
    unconfirmed: RefCell<RankMap<()>>,
    pub odd: bool,
    /// How many last frames the step needs.
    pub ends: usize,
    /// On a node of many ranks that share memory.
    pub node: Option<Box<OnNode>>,
    /// Whether the algorithm waits at barriers of its own, and says when it expects far frames.
    pub is_self_paced: bool,
    intakes: [Intake; 2],
    /// For each rank, one more than the place in the outbox of its last parcel. 0 between posts.
    last: Vec<u32>,
    scratch: Scratch,
    port: Port,
}

impl Round {
    pub fn new(context: &Context, port: Port) -> Result<Self> {
        Ok(Self {
            node: OnNode::open(context)?,
            is_self_paced: false,
            collective: Collective::new(Purpose { call: "pst_exchange", port }),
            outbox: Vec::new(),
            operands: Vec::new(),
            touched: RankMap::new(context.size()),
            unconfirmed: RankMap::new(context.size()).into(),
            odd: false,
            ends: 0,
            intakes: Default::default(),
            last: vec![0; context.size()],
            scratch: Scratch::new(context.pool()),
            port,
        })
    }

    #[inline(always)]
    pub fn with_node<T>(&mut self, work: impl FnOnce(&mut OnNode, &mut Self) -> T) -> Option<T> {
        let mut node = self.node.take()?;
        let result = work(&mut node, self);
        self.node = Some(node);
        Some(result)
    }

    #[inline(always)]
    pub fn intake(&self) -> &Intake {
        &self.intakes[usize::from(self.odd)]
    }

    #[inline(always)]
    pub fn intake_mut(&mut self) -> &mut Intake {
        &mut self.intakes[usize::from(self.odd)]
    }

    #[inline(always)]
    pub fn is_last(frame: &View<'_>) -> bool {
        Label([0, 0, frame.head.words[2]]).flags() & LAST != 0
    }

    #[inline(always)]
    pub fn accept(&mut self, context: &Context, frame: &View<'_>) -> Result<()> {
        let [first, second, third] = frame.head.words;
        let (source, label) = (frame.source, Label([first, second, third]));
        let intake = &mut self.intakes[usize::from(label.flags() & ODD != 0)];
        if frame.head.kind != PARCEL {
            match frame.head.kind & !Head::FORWARDED {
                BUNDLE => memory::push(&mut intake.bundles, frame.to_frame())?,
                _ => self.unconfirmed.get_mut().remove(source),
            }
            return Ok(());
        }
        intake.reserve()?;
        if label.flags() & CONFIRM != 0 {
            acknowledge(context, source, self.port)?;
        }
        let size = intake.note(source, label, frame.body);
        if size > 0 {
            intake.add(label, frame.keep_first(size));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn send(
        &self,
        context: &Context,
        to: Rank,
        kind: u8,
        label: &Label,
        flags: u16,
        body: Body<'_>,
    ) -> Result<()> {
        if flags & CONFIRM != 0 {
            self.unconfirmed.borrow_mut().entry(to);
        }
        let head =
            Head { port: self.port, kind, words: label.with_flags(flags | u16::from(self.odd)) };
        self.collective.send_frame_as(flags & (LAST | CONFIRM) != 0, context, to, &head, body)
    }

    /// Sends flags alone.
    #[inline(never)]
    pub fn signal(&self, context: &Context, to: Rank, flags: u16) -> Result<()> {
        self.send(context, to, PARCEL, &Label::default(), flags, Body::EMPTY)
    }

    /// Sends `operands` to `peers`, which must each get a last frame later.
    #[inline(always)]
    pub fn share(&self, context: &Context, peers: &[Rank], operands: &[u64]) -> Result<()> {
        if operands.is_empty() { Ok(()) } else { self.share_some(context, peers, operands) }
    }

    #[inline(never)]
    fn share_some(&self, context: &Context, peers: &[Rank], operands: &[u64]) -> Result<()> {
        let (label, body) =
            (Label::default().with_operands(operands.len()), buffer::as_bytes(operands));
        peers
            .iter()
            .try_for_each(|&to| self.send(context, to, PARCEL, &label, 0, Body::Bytes(body)))
    }

    /// Takes in a parcel of this rank's own.
    pub fn keep(&mut self, parcel: &Parcel) -> Result<()> {
        keep(parcel, &mut self.intakes[usize::from(self.odd)], &mut self.scratch)
    }

    /// Sends the outbox, whose parcels are for this rank and `peers`. The last frame to each peer
    /// carries `flags`.
    #[inline(always)]
    pub fn post(&mut self, context: &Context, peers: &[Rank], flags: u16) -> Result<()> {
        self.post_among(context, peers, flags, |_| true)
    }

    /// As `post`, but a parcel may also be for a rank that is no peer, and gets no flags.
    #[inline(always)]
    pub fn post_among(
        &mut self,
        context: &Context,
        peers: &[Rank],
        flags: u16,
        is_peer: impl Fn(Rank) -> bool,
    ) -> Result<()> {
        let (own, mut last_broadcast) = (context.rank(), 0);

        if !self.outbox.is_empty() {
            for (place, parcel) in (1..).zip(&mut self.outbox) {
                parcel.label.number(place as usize);
                match parcel.label.to() {
                    Recipient::One(rank) if is_peer(rank) => self.last[rank.index()] = place,
                    Recipient::One(_) => {}
                    _ => last_broadcast = place,
                }
            }
            for (place, parcel) in (1..).zip(&self.outbox) {
                let single;
                let (ranks, stays) = match parcel.label.to() {
                    Recipient::One(rank) if rank == own => (&[][..], true),
                    Recipient::One(rank) => {
                        single = [rank];
                        (&single[..], false)
                    }
                    to => (peers, to == Recipient::All),
                };
                for &to in ranks {
                    let is_last = place == self.last[to.index()].max(last_broadcast);
                    let flags = if is_last { flags } else { 0 };
                    self.send(
                        context,
                        to,
                        PARCEL,
                        &parcel.label,
                        flags,
                        Body::Piece(&parcel.piece),
                    )?;
                }
                if stays {
                    keep(parcel, &mut self.intakes[usize::from(self.odd)], &mut self.scratch)?;
                }
            }
        }
        for &to in peers {
            if std::mem::take(&mut self.last[to.index()]) | last_broadcast == 0 {
                self.send(context, to, PARCEL, &Label::default(), flags, Body::EMPTY)?;
            }
        }
        Ok(())
    }

    /// Asks the touched ranks that are not `covered` otherwise to confirm that they have all this
    /// rank's requests, and forgets them all.
    pub fn confirm_requests(
        &mut self,
        context: &Context,
        covered: impl Fn(Rank) -> bool,
    ) -> Result<()> {
        while let Some(rank) = self.touched.pop() {
            if !covered(rank) {
                self.signal(context, rank, CONFIRM)?;
            }
        }
        Ok(())
    }

    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed.borrow().is_empty()
    }

    pub fn unconfirmed_ranks(&self) -> Vec<Rank> {
        self.unconfirmed.borrow().iter().map(|(rank, ())| rank).collect()
    }

    /// Those of `peers` whose last frame has not come.
    pub fn missing(&self, peers: &[Rank]) -> Vec<Rank> {
        Rank::absent(peers.iter().copied(), self.intake().ended.iter().map(|&(rank, _)| rank))
    }

    pub fn trim(&mut self) {
        let usual = 2048.max(2 * self.last.len());
        for parcels in
            self.intakes.iter_mut().map(|intake| &mut intake.parcels).chain([&mut self.outbox])
        {
            if parcels.capacity() > 4 * usual {
                parcels.shrink_to(usual);
            }
        }
    }
}

#[inline(never)]
fn acknowledge(context: &Context, to: Rank, port: Port) -> Result<()> {
    context.send(to, &Head { port, kind: ACKNOWLEDGMENT, words: [0; 3] }, Body::EMPTY)?;
    context.flush()
}

/// Takes in a parcel of this rank's own.
#[inline(never)]
fn keep(parcel: &Parcel, intake: &mut Intake, scratch: &mut Scratch) -> Result<()> {
    let piece = match parcel.piece.len() {
        ..=COPIED_TO_SELF => scratch.copy(&parcel.piece, Need::Essential)?,
        _ => parcel.piece.clone(),
    };
    intake.try_add(parcel.label, piece)
}
