//! An allreduce of a few words among the few ranks of a job on one node, in a single cache miss.
//!
//! Each rank writes its words on a *pad* of its own in shared memory, and reads all the others. It has
//! two pads, which it uses in turn: no rank can be two meetings ahead of one that is still reading.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::context::{Collective, Context};
use crate::error::Result;
use crate::ids::Rank;
use crate::transport::shm::SharedWords;

/// Beyond this many ranks, a tree takes fewer reads.
const MOST_RANKS: usize = 16;
/// A pad's words. The first has the meeting's number and the count of the others.
const PAD: usize = 64;
const TOO_MANY: u64 = 0xff;

pub struct Pads {
    memory: SharedWords,
    meetings: u64,
    theirs: Vec<u64>,
}

impl Pads {
    /// Collective. All ranks get pads, or none does.
    pub fn open(context: &Context, collective: &Collective) -> Result<Option<Self>> {
        if !(2..=MOST_RANKS).contains(&context.size()) || context.topology().has_far_ranks() {
            return Ok(None);
        }
        let opened = context.shared_words(2 * PAD * context.size());
        let outcome = opened.as_ref().map(drop).map_err(Clone::clone);
        collective.agree(context, outcome, "", "")?;
        Ok(opened?.map(|memory| Self { memory, meetings: 0, theirs: Vec::with_capacity(PAD) }))
    }

    /// As `Allreduce::run`. If any rank's words do not fit, all say so and leave theirs as they are.
    #[inline(always)]
    pub fn combine(
        &mut self,
        context: &Context,
        collective: &Collective,
        words: &mut Vec<u64>,
        mut combine: impl FnMut(&mut Vec<u64>, &[u64]),
    ) -> Result<bool> {
        self.meetings += 1;
        let (own, size, meeting) = (context.rank().index(), context.size(), self.meetings);
        let pads =
            &self.memory.words().as_chunks::<PAD>().0[size * (meeting as usize % 2)..][..size];
        let fits = words.len() < PAD;
        if fits {
            pads[own][1..].iter().zip(&*words).for_each(|(to, &word)| to.store(word, Relaxed));
        }
        // Release: a rank that sees this meeting's number must see its words.
        pads[own][0]
            .store(meeting << 8 | if fits { words.len() as u64 } else { TOO_MANY }, Release);

        let is_missing = |&rank: &usize| rank != own && pads[rank][0].load(Acquire) >> 8 != meeting;
        let all_came = || Ok((0..size).filter(is_missing).count() == 0);
        let missing = || (0..size).filter(is_missing).map(|rank| Rank(rank as u32)).collect();
        collective.wait(context, all_came, missing)?;
        if pads.iter().any(|pad| pad[0].load(Relaxed) & 0xff == TOO_MANY) {
            return Ok(false);
        }
        // All combine in the order of the ranks, in which the first two may change places.
        if own > 1 {
            read(&pads[0], words);
        }
        for rank in (0..size).filter(|&rank| rank != if own > 1 { 0 } else { own }) {
            read(&pads[rank], &mut self.theirs);
            combine(words, &self.theirs);
        }
        Ok(true)
    }
}

#[inline(always)]
fn read(pad: &[AtomicU64; PAD], words: &mut Vec<u64>) {
    words.clear();
    words.extend(pad[1..][..pad[0].load(Relaxed) as u8 as usize].iter().map(|it| it.load(Relaxed)));
}
