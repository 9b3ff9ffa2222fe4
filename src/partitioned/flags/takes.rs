//! Which pieces the receiver's threads have copied out.

use std::ops::Range;

use super::{WIDTH, bits, words};
use crate::error::Result;
use crate::partitioned::staging::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::partitioned::staging::atomic::{AtomicU32, AtomicU64};
use crate::partitioned::staging::{BELL_SPAN, Signals};

const GROUPS_IN_SPAN: usize = BELL_SPAN / WIDTH;

/// A thread claims all the raised pieces of a group in one step, and copies neighbours as one run.
struct TakeGroup {
    /// The round's low half above a bit for each piece, so that a thread that was asking about one
    /// round while it ended claims nothing of the next.
    claimed: AtomicU64,
    copied: AtomicU32,
}

pub struct Takes {
    groups: Box<[TakeGroup]>,
    pieces: usize,
}

impl Takes {
    pub fn new(pieces: usize) -> Result<Self> {
        let group = || TakeGroup { claimed: AtomicU64::new(1 << WIDTH), copied: AtomicU32::new(0) };
        Ok(Self { groups: words(pieces.div_ceil(WIDTH), group)?, pieces })
    }

    pub fn spans(&self) -> usize {
        self.pieces.div_ceil(BELL_SPAN)
    }

    /// Copies those of `pieces` that are raised and unclaimed, and says whether all have arrived.
    #[inline]
    pub fn take(
        &self,
        signals: &Signals<'_>,
        pieces: Range<usize>,
        mut copy: impl FnMut(Range<usize>),
    ) -> bool {
        (pieces.start / BELL_SPAN..pieces.end.div_ceil(BELL_SPAN)).all(|span| {
            let end = pieces.end.min((span + 1) * BELL_SPAN);
            self.take_within(signals, pieces.start.max(span * BELL_SPAN)..end, &mut copy)
        })
    }

    /// The same for one whole span, unless its bell has yet to ring.
    #[inline]
    pub fn take_span(
        &self,
        signals: &Signals<'_>,
        span: usize,
        mut copy: impl FnMut(Range<usize>),
    ) -> bool {
        let pieces = span * BELL_SPAN..self.pieces.min((span + 1) * BELL_SPAN);
        !signals.is_early_for(pieces.start) && self.take_within(signals, pieces, &mut copy)
    }

    /// `pieces` lie in one span. It claims them all first, since one long copy beats several.
    #[inline(always)]
    fn take_within(
        &self,
        signals: &Signals<'_>,
        pieces: Range<usize>,
        copy: &mut impl FnMut(Range<usize>),
    ) -> bool {
        let groups = pieces.start / WIDTH..pieces.end.div_ceil(WIDTH);
        let (mut claims, mut run, mut is_all) = ([(0, 0); GROUPS_IN_SPAN], 0..0, true);
        for (group, claim) in groups.clone().zip(&mut claims) {
            let first = group * WIDTH;
            let within = pieces.start.saturating_sub(first)..WIDTH.min(pieces.end - first);
            let Some(mine) = self.claim(signals, group, within.clone()) else { continue };
            (*claim, is_all) = ((mine, bits(within)), is_all && mine != 0);
            let mut rest = mine;
            while rest != 0 {
                let start = rest.trailing_zeros() as usize;
                let end = start + (rest >> start).trailing_ones() as usize;
                if run.end != first + start {
                    if !run.is_empty() {
                        copy(run);
                    }
                    run = first + start..first + start;
                }
                run.end = first + end;
                rest &= !bits(start..end);
            }
        }
        if !run.is_empty() {
            copy(run);
            for (group, (mine, wanted)) in groups.zip(claims).filter(|(_, claim)| claim.0 != 0) {
                is_all &=
                    (self.groups[group].copied.fetch_or(mine, AcqRel) | mine) & wanted == wanted;
            }
        }
        is_all
    }

    /// The bits that this thread is to copy, or `None` if those wanted have all arrived.
    #[inline(always)]
    fn claim(&self, signals: &Signals<'_>, group: usize, within: Range<usize>) -> Option<u32> {
        let (first, wanted, group) = (group * WIDTH, bits(within.clone()), &self.groups[group]);
        // Acquire: another thread may have done the copying.
        if group.copied.load(Acquire) & wanted == wanted {
            return None;
        }
        let raised = signals.raised(first + within.start..first + within.end) << within.start;
        let mut seen = group.claimed.load(Acquire);
        while (seen >> WIDTH) as u32 == signals.round as u32 {
            let mine = raised & !(seen as u32);
            if mine == 0 {
                return Some(0);
            }
            match group.claimed.compare_exchange(seen, seen | u64::from(mine), Acquire, Acquire) {
                Ok(_) => return Some(mine),
                Err(now) => seen = now,
            }
        }
        None
    }

    /// Makes ready for `round`, once the one before it has arrived whole.
    pub fn reset(&self, round: u64) {
        for group in &self.groups {
            // In this order, a thread still asking about the old round never hears "not yet".
            group.claimed.store(round << WIDTH, Release);
            group.copied.store(0, Release);
        }
    }

    /// Lets no thread claim any more of a round that failed, and waits for those that are copying.
    pub fn seal(&self, mut pause: impl FnMut()) {
        for group in &self.groups {
            let claimed = group.claimed.fetch_or(u32::MAX.into(), Relaxed) as u32;
            while group.copied.load(Acquire) != claimed {
                pause();
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::atomic::AtomicU8;

    use super::*;

    #[test]
    fn rounds_stay_apart_where_the_counters_wrap() {
        let slots = [(); 2].map(|()| [(); 40].map(|()| AtomicU8::new(0)));
        let (word, takes) = (AtomicU64::new(0), Takes::new(40).unwrap());
        for round in (1 << 32) - 300..(1 << 32) + 300 {
            let flags = &slots[round as usize % 2];
            let signals =
                Signals { round, flags, bells: &[], taken: &word, verdict: &word, end: &word };
            takes.reset(round);
            assert!(!takes.take(&signals, 0..40, |_| panic!("nothing is raised")));
            signals.raise(0..40);
            let stale = Signals { round: round - 1, ..signals };
            assert!(takes.take(&stale, 0..40, |_| panic!("that round is over")));
            let mut runs = Vec::new();
            assert!(takes.take(&signals, 0..40, |run| runs.push(run)));
            assert_eq!(runs, std::slice::from_ref(&(0..40)));
        }
    }
}
