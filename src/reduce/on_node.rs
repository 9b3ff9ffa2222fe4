//! An allreduce of a few words among the many ranks of a job on one node. The words ride on a barrier,
//! so a rank needs the core once to arrive, and once to leave.

use super::pads;
use crate::context::{Collective, Context, NodeBarrier};
use crate::error::Result;

const CAPACITY: usize = 63;
/// Follows the words, of which there may be none. Or it stands alone, for words that did not fit.
const FITS: u64 = 0;
const TOO_MANY: u64 = 1;

pub struct NodeTree {
    barrier: NodeBarrier,
    words: Vec<u64>,
}

impl NodeTree {
    /// Collective. All ranks get a tree, or none does.
    pub fn open(context: &Context, collective: &Collective) -> Result<Option<Self>> {
        if context.size() <= pads::MOST_RANKS || context.topology().has_far_ranks() {
            return Ok(None);
        }
        let opened = NodeBarrier::open(context, CAPACITY);
        collective.agree(context, opened.as_ref().map(drop).map_err(Clone::clone), "", "")?;
        Ok(opened?.map(|barrier| Self { barrier, words: Vec::with_capacity(2 * CAPACITY) }))
    }

    /// As `Pads::combine`.
    pub fn combine(
        &mut self,
        context: &Context,
        collective: &Collective,
        words: &mut Vec<u64>,
        mut combine: impl FnMut(&mut Vec<u64>, &[u64]),
    ) -> Result<bool> {
        let close = |words: &mut Vec<u64>, fits: bool| {
            words.truncate(if fits { CAPACITY } else { 0 });
            words.push(if fits { FITS } else { TOO_MANY });
        };
        self.words.clear();
        self.words.extend(words.iter().take(CAPACITY));
        close(&mut self.words, words.len() < CAPACITY);
        let combine = |words: &mut Vec<u64>, other: &[u64]| match (words.pop(), other) {
            (Some(FITS), [other @ .., FITS]) => {
                combine(words, other);
                close(words, words.len() < CAPACITY);
            }
            _ => close(words, false),
        };
        self.barrier.arrive(context, collective, &mut self.words, combine, |_| Ok(()))?;

        let barrier = std::cell::RefCell::new(&mut self.barrier);
        let is_passed = || Ok(barrier.borrow_mut().is_passed(context));
        if !context.take_turns(false, None, || Ok(()), is_passed)?.0 {
            collective.wait(context, is_passed, || barrier.borrow().missing(context))?;
        }
        let [result @ .., FITS] = self.barrier.result() else { return Ok(false) };
        words.clear();
        words.extend(result);
        Ok(true)
    }
}
