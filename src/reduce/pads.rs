//! An allreduce of a few words among the few ranks of a job on one node, in a single cache miss.
//!
//! Each rank writes its words on a *pad* of its own in shared memory, and reads all the others. It has
//! two pads, which it uses in turn: no rank can be two meetings ahead of one that is still reading.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::context::{Collective, Context};
use crate::error::Result;
use crate::ids::Rank;
use crate::sys::cpu::{Tact, prefetch_to_write};
use crate::transport::shm::SharedWords;

/// Beyond this many ranks, a tree takes fewer reads.
pub const MOST_RANKS: usize = 16;
/// A pad's words. The first has the meeting's number and the count of the others.
const PAD: usize = 64;
const TOO_MANY: u64 = 0xff;
/// The looks at the pads between two rounds of progress.
const LOOKS: u32 = 16;

type Pad = [AtomicU64; PAD];

pub struct Pads {
    memory: SharedWords,
    meetings: u64,
    /// Whether this rank has written for a meeting whose words it has not combined.
    is_posted: bool,
    tact: Tact,
    own: Vec<u64>,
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
        let [own, theirs] = [(); 2].map(|()| Vec::with_capacity(PAD));
        Ok(opened?.map(|memory| Self {
            memory,
            meetings: 0,
            is_posted: false,
            tact: Tact::default(),
            own,
            theirs,
        }))
    }

    /// Writes `words` for the next meeting, and waits until all ranks have.
    #[inline(always)]
    fn meet(&mut self, context: &Context, collective: &Collective, words: &[u64]) -> Result<()> {
        self.meetings += 1;
        let (own, size, meeting) = (context.rank().index(), context.size(), self.meetings);
        let (pads, mut count) = (pads(&self.memory, meeting, size), TOO_MANY);
        if words.len() < PAD {
            pads[own][1..].iter().zip(words).for_each(|(to, &word)| to.store(word, Relaxed));
            count = words.len() as u64;
        }
        // Release: a rank that sees this meeting's number must see its words.
        pads[own][0].store(meeting << 8 | count, Release);

        let is_missing = |&rank: &usize| rank != own && pads[rank][0].load(Acquire) >> 8 != meeting;
        let is_whole = || (0..size).filter(is_missing).count() == 0;
        let all_came = || (0..LOOKS).any(|_| is_whole());
        let is_over = match context.topology().crowded {
            true => is_whole() || context.take_turns(false, None, || Ok(()), || Ok(is_whole()))?.0,
            false => self.tact.look(is_whole),
        };
        if !is_over {
            let missing = || (0..size).filter(is_missing).map(|rank| Rank(rank as u32)).collect();
            collective.wait(context, || Ok(all_came()), missing)?;
        }
        // All have read this rank's other pad, so its line can come back while the host works.
        let next = size * ((meeting as usize + 1) % 2) + own;
        prefetch_to_write(self.memory.words().as_ptr().wrapping_add(PAD * next));
        Ok(())
    }

    /// Meets with a signature and one word, and lets `fold` have the other ranks' words if they have
    /// the same signature. Unless that gives a result, the caller goes on to `combine` these two words.
    #[inline(always)]
    pub fn combine_one(
        &mut self,
        context: &Context,
        collective: &Collective,
        [signature, word]: [u64; 2],
        fold: impl FnOnce(&[u64]) -> Option<u64>,
    ) -> Result<Option<u64>> {
        self.meet(context, collective, &[signature, word])?;
        let (own, size) = (context.rank().index(), context.size());
        let (mut words, mut are_alike) = ([0; MOST_RANKS], true);
        for (rank, word) in (0..size).filter(|&rank| rank != own).zip(&mut words) {
            let pad = &pads(&self.memory, self.meetings, size)[rank];
            are_alike &= count(pad) == 2 && pad[1].load(Relaxed) == signature;
            *word = pad[2].load(Relaxed);
        }
        let result = if are_alike { fold(&words[..size - 1]) } else { None };
        self.is_posted = result.is_none();
        Ok(result)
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
        if !std::mem::take(&mut self.is_posted) {
            self.meet(context, collective, words)?;
        }
        let (own, size) = (context.rank().index(), context.size());
        let pads = pads(&self.memory, self.meetings, size);
        if words.len() >= PAD || (0..size).any(|at| at != own && count(&pads[at]) == TOO_MANY) {
            return Ok(false);
        }
        // All combine in the order of the ranks, in which the first two may change places.
        if own > 1 {
            self.own.clone_from(words);
            read(&pads[0], words);
        }
        for rank in (0..size).filter(|&rank| rank != if own > 1 { 0 } else { own }) {
            if rank != own {
                read(&pads[rank], &mut self.theirs);
            }
            combine(words, if rank == own { &self.own } else { &self.theirs });
        }
        Ok(true)
    }
}

/// The pads of a meeting. A rank never reads its own, which is in another's cache by then.
#[inline(always)]
fn pads(memory: &SharedWords, meeting: u64, size: usize) -> &[Pad] {
    &memory.words().as_chunks().0[size * (meeting as usize % 2)..][..size]
}

#[inline(always)]
fn count(pad: &Pad) -> u64 {
    pad[0].load(Relaxed) & 0xff
}

#[inline(always)]
fn read(pad: &Pad, words: &mut Vec<u64>) {
    words.clear();
    words.extend(pad[1..][..count(pad) as usize].iter().map(|word| word.load(Relaxed)));
}
