//! One frame between each pair of nodes. Within a node it is `direct`.
//!
//! A node's lowest rank is its leader. The others give it what must leave the node. It sends each
//! other leader one *bundle*, passes on what is in theirs, and only then sends its own last frames.
//! A broadcast is in each bundle once, and reductions are combined on the way.
//!
//! In a bundle each parcel has four words, its label and its size, and then its bytes, padded.

use super::Algorithm;
use super::round::{BUNDLE, LAST, PARCEL, Round};
use crate::buffer::{self, Need, Piece, Place, Writer, padded};
use crate::context::Context;
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::postmaster::Recipient;
use crate::postmaster::parcel::{Content, Label, Parcel};
use crate::postmaster::reduction::Operands;
use crate::transport::Body;

const ENTRY: usize = 32;
/// Larger broadcasts are put in shared memory once, instead of being copied for each member.
const COPIED_BROADCAST: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Waiting for ranks on other nodes to confirm requests, and as leader for the members.
    Gathering,
    /// The leader has sent its bundles.
    Trading,
    /// All that is left is to hear from the members.
    Finishing,
}

pub struct ByNode {
    leader: Rank,
    /// The node's other ranks.
    members: Vec<Rank>,
    stage: Stage,
    /// The leader's bundle for each node, and its size.
    bundles: Vec<(Writer, usize)>,
    operands: Operands,
    words: Vec<u64>,
}

impl ByNode {
    pub fn new(context: &Context) -> Self {
        let node = context.topology().members();
        let members = node.iter().copied().filter(|&rank| rank != context.rank()).collect();
        let (bundles, operands, words) = Default::default();
        Self { leader: node[0], members, stage: Stage::Finishing, bundles, operands, words }
    }

    fn send_bundles(&mut self, context: &Context, round: &mut Round) -> Result<()> {
        let (topology, own) = (context.topology(), context.rank());
        let (leaders, home) = (topology.leaders(), topology.node_of(own));
        round.intake_mut().operands.encode(&mut self.words);
        self.operands.combine(&mut self.words, &round.operands);
        let operands = buffer::as_bytes(&self.words);

        let leaving = || {
            let parcels =
                round.intake().parcels.iter().map(|parcel| (parcel.label, &*parcel.piece));
            parcels.chain((!operands.is_empty()).then_some((Label::REDUCTION, operands)))
        };
        let nodes_of = |label: Label| {
            let nodes = match label.to() {
                Recipient::One(rank) if label != Label::REDUCTION => {
                    topology.node_of(rank)..topology.node_of(rank) + 1
                }
                _ => 0..leaders.len(),
            };
            nodes.filter(|&node| node != home)
        };
        self.bundles.resize_with(leaders.len(), Default::default);
        for (label, bytes) in leaving() {
            nodes_of(label).for_each(|node| self.bundles[node].1 += ENTRY + padded(bytes.len()));
        }
        for (bundle, size) in &mut self.bundles {
            bundle.grow(context.pool(), *size, Place::Private, Need::Essential)?;
            bundle.allow(std::mem::take(size));
        }
        for (label, bytes) in leaving() {
            nodes_of(label).try_for_each(|node| pack(&mut self.bundles[node].0, label, bytes))?;
        }
        round.intake_mut().parcels.retain(|parcel| parcel.label.is_for(own));
        for node in (home + 1..leaders.len()).chain(0..home) {
            let bundle = std::mem::take(&mut self.bundles[node].0).seal();
            round.send(
                context,
                leaders[node],
                BUNDLE,
                &Label::default(),
                0,
                Body::Piece(&bundle),
            )?;
        }
        Ok(())
    }

    fn hand_out(&mut self, context: &Context, round: &mut Round) -> Result<()> {
        self.operands.clear();
        while let Some(bundle) = round.intake_mut().bundles.pop() {
            for parcel in unpack(&bundle.body) {
                let parcel = parcel?;
                match parcel.label.content() {
                    Content::Reduction => self.operands.merge(parcel.piece.words()),
                    _ => self.pass_on(context, round, parcel)?,
                }
            }
        }
        self.operands.encode(&mut self.words);
        round.share(context, &self.members, &self.words)?;
        round.intake_mut().operands.merge(&self.words);
        self.members.iter().try_for_each(|&member| round.signal(context, member, LAST))
    }

    fn pass_on(&self, context: &Context, round: &mut Round, mut parcel: Parcel) -> Result<()> {
        let single;
        let members = match parcel.label.to() {
            Recipient::One(rank) if rank == self.leader => &[][..],
            Recipient::One(rank) => {
                single = [rank];
                &single[..]
            }
            _ => &self.members[..],
        };
        if members.len() > 1
            && parcel.piece.len() > COPIED_BROADCAST
            && let Ok(mut shared) =
                context.pool().draft(parcel.piece.len(), Place::Shared, Need::Essential)
        {
            shared.copy_from_slice(&parcel.piece);
            parcel.piece = shared.finish();
        }
        for &member in members {
            round.send(context, member, PARCEL, &parcel.label, 0, Body::Piece(&parcel.piece))?;
        }
        if parcel.label.is_for(self.leader) {
            round.intake_mut().parcels.push(parcel);
        }
        Ok(())
    }
}

impl Algorithm for ByNode {
    fn start(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        let (topology, leader) = (context.topology(), self.leader);
        round.confirm_requests(context, |rank| topology.same_node(rank))?;
        round.share(context, &self.members, &round.operands)?;
        round.ends = self.members.len();
        let leads = context.rank() == leader;
        // The leader must not go ahead before this rank's requests have reached other nodes.
        let held = leads || !round.is_confirmed();
        self.stage = if held { Stage::Gathering } else { Stage::Finishing };
        let route = |rank| if topology.same_node(rank) { rank } else { leader };
        let flags = |to| if leads || (held && to == leader) { 0 } else { LAST };
        round.post(context, &self.members, leads, route, flags).map(|()| !held)
    }

    fn advance(&mut self, context: &Context, round: &mut Round) -> Result<bool> {
        let heard_all = round.intake().ended.len() == self.members.len();
        if self.stage == Stage::Gathering && round.is_confirmed() {
            if context.rank() != self.leader {
                round.signal(context, self.leader, LAST)?;
                self.stage = Stage::Finishing;
            } else if heard_all {
                self.send_bundles(context, round).map_err(|error| context.fail(error))?;
                self.stage = Stage::Trading;
            }
        }
        if self.stage == Stage::Trading
            && round.intake().bundles.len() + 1 == context.topology().leaders().len()
        {
            self.hand_out(context, round).map_err(|error| context.fail(error))?;
            self.stage = Stage::Finishing;
        }
        context.flush()?;
        Ok(self.stage == Stage::Finishing)
    }

    fn awaited(&self, context: &Context, round: &Round) -> Vec<Rank> {
        if self.stage == Stage::Trading {
            let present = round.intake().bundles.iter().map(|bundle| bundle.source);
            return Rank::absent(
                context.topology().leaders().iter().copied(),
                present.chain([self.leader]),
            );
        }
        let mut awaited = round.missing(&self.members);
        // The leader waits for the same members, so it is not to blame while any is missing.
        if awaited.len() > 1 {
            awaited.retain(|&rank| rank != self.leader);
        }
        awaited.extend(round.unconfirmed_ranks());
        awaited
    }
}

fn pack(bundle: &mut Writer, label: Label, piece: &[u8]) -> Result<()> {
    let room = bundle
        .claim(ENTRY + padded(piece.len()))
        .ok_or_else(|| error!(Internal, "a bundle is too small"))?;
    let [first, second, third] = label.0;
    room[..ENTRY].copy_from_slice(buffer::as_bytes(&[first, second, third, piece.len() as u64]));
    buffer::copy(&mut room[ENTRY..], piece);
    Ok(())
}

fn unpack(bundle: &Piece) -> impl Iterator<Item = Result<Parcel>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = bundle.words().get(offset / 8..).filter(|rest| !rest.is_empty())?;
        let start = offset + ENTRY;
        offset = usize::MAX;
        Some(match rest.first_chunk() {
            Some(&[first, second, third, size]) if size as usize <= bundle.len() - start => {
                offset = start + padded(size as usize);
                Ok(Parcel {
                    label: Label([first, second, third]),
                    piece: bundle.slice(start..start + size as usize),
                })
            }
            _ => Err(error!(Internal, "a damaged bundle arrived")),
        })
    })
}
