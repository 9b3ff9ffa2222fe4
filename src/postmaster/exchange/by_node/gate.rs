//! Where the ranks of a node meet: a barrier in their shared memory, or without any, a frame from each
//! to each.

use super::{Round, role};
use crate::buffer;
use crate::context::{Context, NodeBarrier};
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::memory;
use crate::postmaster::exchange::round::BUNDLE;
use crate::postmaster::parcel::Label;
use crate::postmaster::reduction::Operands;
use crate::transport::{Body, Frame};

/// What an arrival says about the step.
#[derive(Clone, Copy, Default)]
pub struct GateReport {
    /// The rank that it waited for.
    pub blamed: Rank,
    /// The most bytes that any rank has had forwarded, up to `MOST_VOLUME`.
    pub volume: u32,
    /// Two bits, for `Density`.
    pub votes: u8,
}

impl GateReport {
    pub const MOST_VOLUME: u32 = (1 << 30) - 1;

    pub fn read(word: u64) -> Self {
        let (volume, votes) = ((word >> 32) as u32 & Self::MOST_VOLUME, (word >> 62) as u8);
        Self { blamed: Rank(word as u32), volume, votes }
    }

    pub fn word(self) -> u64 {
        u64::from(self.blamed.0) | u64::from(self.volume) << 32 | u64::from(self.votes) << 62
    }

    pub fn after(self, earlier: Self) -> Self {
        Self { volume: self.volume.max(earlier.volume), votes: self.votes | earlier.votes, ..self }
    }
}

/// Once it is passed, all ranks of the node have arrived, and this one has the frames that they sent
/// it before. It combines their words: a [`GateReport`], and then operands.
pub struct NodeGate {
    barrier: Option<NodeBarrier>,
    role: u16,
    /// Without a barrier: the ranks that have come, and their words.
    came: Vec<Rank>,
    words: Vec<u64>,
    merger: Operands,
}

/// Folds the words of an `earlier` arrival into `words`.
fn combine(merger: &mut Operands, words: &mut Vec<u64>, earlier: &[u64]) {
    words[0] = GateReport::read(words[0]).after(GateReport::read(earlier[0])).word();
    if earlier.len() > 1 {
        let report = words.remove(0);
        merger.combine(words, &earlier[1..]);
        words.insert(0, report);
    }
}

impl NodeGate {
    pub fn open(context: &Context, role: u16) -> Result<Self> {
        let barrier = NodeBarrier::open(context, 1 + Operands::MOST_WORDS)?;
        Ok(Self { barrier, role, came: Vec::new(), words: Vec::new(), merger: Operands::default() })
    }

    /// Forgets the last step.
    pub fn reset(&mut self) {
        self.came.clear();
        self.words.clear();
    }

    pub fn arrive(&mut self, context: &Context, round: &Round, words: &mut Vec<u64>) -> Result<()> {
        let Self { barrier, merger, .. } = self;
        if let Some(barrier) = barrier {
            let spill = |_: &[u64]| Err(error!(Internal, "a step's reductions are too large"));
            let combine = |words: &mut Vec<u64>, earlier: &[u64]| combine(merger, words, earlier);
            return barrier.arrive(context, &round.collective, words, combine, spill);
        }
        let (label, body) = (Label::default(), Body::Bytes(buffer::as_bytes(words)));
        for member in super::other_members(context) {
            round.send(context, member, BUNDLE, &label, self.role, body)?;
        }
        self.note(context.rank(), words)
    }

    /// Takes a frame that `arrive` has sent.
    pub fn take(&mut self, frame: &Frame) -> Result<()> {
        debug_assert_eq!(role(frame), self.role);
        self.note(frame.source, frame.body.words())
    }

    fn note(&mut self, member: Rank, words: &[u64]) -> Result<()> {
        match words.first() {
            Some(_) if self.words.is_empty() => self.words.extend(words),
            Some(&latest) => {
                combine(&mut self.merger, &mut self.words, words);
                self.words[0] =
                    GateReport::read(latest).after(GateReport::read(self.words[0])).word();
            }
            None => {}
        }
        memory::push(&mut self.came, member)
    }

    /// Only after this rank has arrived.
    pub fn is_passed(&mut self, context: &Context) -> bool {
        match &mut self.barrier {
            Some(barrier) => barrier.is_passed(context),
            None => self.came.len() == context.topology().members().len(),
        }
    }

    /// All ranks' report and operands, once it is passed.
    pub fn result(&self) -> (GateReport, &[u64]) {
        let words = self.barrier.as_ref().map_or(&self.words[..], NodeBarrier::result);
        words
            .split_first()
            .map_or_else(Default::default, |(&first, rest)| (GateReport::read(first), rest))
    }

    /// The rank that came last, once it is passed.
    pub fn last(&self, context: &Context) -> Option<Rank> {
        self.barrier.as_ref().map_or(self.came.last().copied(), |barrier| barrier.last(context))
    }

    /// The ranks that have not come, once this one has.
    pub fn missing(&self, context: &Context) -> Vec<Rank> {
        match &self.barrier {
            Some(barrier) => barrier.missing(context),
            None => Rank::absent(super::other_members(context), self.came.iter().copied()),
        }
    }
}
