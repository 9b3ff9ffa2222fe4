//! Reductions that a host waits for: of arrays element by element, and exact sums and dot products.
//!
//! Every result is the exact one, rounded once. So it has the same bits on every rank, and does not
//! depend on the number of ranks, their placement or their timing.

mod dot;
mod elementwise;
mod estimate;
mod exact_sum;
mod number;
mod on_node;
mod pads;
mod partial;

pub use dot::DotRun;
pub use exact_sum::{ExactSum, Rounding};
pub use number::{Arrays, Number, from_least, to_least};

use std::cell::RefCell;

use self::on_node::NodeTree;
use self::pads::Pads;
use self::partial::Rule;
use crate::context::{Allreduce, Collective, Context};
use crate::error::{Error, Result, error};
use crate::trace::Activity;

/// Between calls, a reducer keeps at most this many words.
const KEPT: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Min = 1,
    Max,
    Sum,
    Or,
}

impl Operation {
    fn name(self) -> &'static str {
        ["PST_OP_MIN", "PST_OP_MAX", "PST_OP_SUM", "PST_OP_OR"][self as usize - 1]
    }

    #[cold]
    pub fn or_is_for_integers() -> Error {
        error!(Argument, "PST_OP_OR is for integers; doubles have PST_OP_MIN, _MAX and _SUM")
    }
}

/// A context's memory for reductions, so that a steady one allocates nothing.
#[derive(Default)]
pub struct Reducer(RefCell<Means>);

#[derive(Default)]
struct Means {
    allreduce: Allreduce,
    /// Set by the first reduction.
    pads: Option<Option<Pads>>,
    tree: Option<NodeTree>,
}

impl Reducer {
    #[inline(always)]
    fn meet(
        &self,
        context: &Context,
        call: &'static str,
        body: impl FnOnce(Meeting<'_>) -> Result<()>,
    ) -> Result<()> {
        // No collective begins inside another, so the borrow is free.
        context.collective(
            call,
            #[inline(always)]
            |collective| {
                let _span = context.tracer().enter(Activity::Reduction);
                let Means { allreduce, pads, tree } = &mut *self.0.borrow_mut();
                let pads = match pads {
                    Some(pads) => pads,
                    None => {
                        *tree = NodeTree::open(context, collective)?;
                        pads.insert(Pads::open(context, collective)?)
                    }
                };
                let result =
                    body(Meeting { context, collective, allreduce, pads: pads.as_mut(), tree });
                if allreduce.words.capacity() > KEPT {
                    *allreduce = Allreduce::default();
                }
                result
            },
        )
    }
}

/// A collective call in which the ranks combine words. The first word is a *signature* of the call's
/// arguments, so that checking them takes no round of its own.
struct Meeting<'a> {
    context: &'a Context,
    collective: &'a Collective,
    allreduce: &'a mut Allreduce,
    pads: Option<&'a mut Pads>,
    tree: &'a mut Option<NodeTree>,
}

impl Meeting<'_> {
    #[inline(always)]
    fn words(&mut self) -> &mut Vec<u64> {
        &mut self.allreduce.words
    }

    /// The words, of which only the first is left, with room for `len` more.
    #[inline(always)]
    fn prepare(&mut self, len: usize) -> Result<&mut Vec<u64>> {
        self.allreduce.reserve(len.saturating_add(1))?;
        Ok(self.restart())
    }

    /// As `prepare`, in the room that it made.
    #[inline(always)]
    fn restart(&mut self) -> &mut Vec<u64> {
        self.words().clear();
        self.words().push(0);
        self.words()
    }

    /// The quick way for a single element, where there are pads. If it gives no result, `open` goes on
    /// with the same word. Ranks need not agree on which way they take.
    #[inline(always)]
    fn try_one(&mut self, signature: u64, rule: Rule, word: u64) -> Result<Option<u64>> {
        let Some(pads) = &mut self.pads else { return Ok(None) };
        let words = [signature ^ self.collective.fingerprint(), word];
        pads.combine_one(self.context, self.collective, words, |others| rule.fold(word, others))
    }

    /// Combines all ranks' words. It fails on all unless each is `ready` and has the same `signature`,
    /// which `terms` puts in words.
    #[inline(always)]
    fn open<T>(
        &mut self,
        ready: Result<T>,
        signature: u64,
        terms: impl FnOnce() -> String,
        mut combine: impl FnMut(&mut Vec<u64>, &[u64]) -> Result<()>,
    ) -> Result<T> {
        // No words at all stand for a failure or a difference, since that needs no memory.
        // Pads do not tell one collective from another, as letters do.
        let (is_ready, signature) = (ready.is_ok(), signature ^ self.collective.fingerprint());
        match is_ready {
            true => self.words()[0] = signature,
            false => self.words().clear(),
        }
        self.combine(|words, other| {
            if is_ready && words.first() == Some(&signature) && other.first() == Some(&signature) {
                return combine(words, other);
            }
            words.clear();
            Ok(())
        })?;
        if self.words().is_empty() {
            let outcome = ready.as_ref().map(drop).map_err(Clone::clone);
            self.collective.agree(self.context, outcome, "what is reduced", &terms())?;
        }
        ready
    }

    #[inline(always)]
    fn combine(
        &mut self,
        mut combine: impl FnMut(&mut Vec<u64>, &[u64]) -> Result<()>,
    ) -> Result<()> {
        let (context, collective) = (self.context, self.collective);
        let mut combine = |words: &mut Vec<u64>, other: &[u64]| {
            if let Err(error) = combine(words, other) {
                context.break_collectives(collective.tag.number, error);
                words.clear();
            }
        };
        let words = &mut self.allreduce.words;
        let is_done = match (&mut self.pads, &mut self.tree) {
            (Some(pads), _) => pads.combine(context, collective, words, &mut combine)?,
            (_, Some(tree)) => tree.combine(context, collective, words, &mut combine)?,
            _ => false,
        };
        if !is_done {
            self.allreduce.run(context, collective, combine)?;
        }
        context.check_can_finish(collective)
    }

    /// A failure of this rank alone, in mid-call, would leave the others waiting. So they are told.
    #[inline(always)]
    fn or_break<T>(&self, outcome: Result<T>) -> Result<T> {
        let number = self.collective.tag.number;
        outcome.inspect_err(|error| self.context.break_collectives(number, error.clone()))
    }
}
