//! The reduction of arrays, element by element.
//!
//! A short array takes one [`Meeting`]. A long one goes around the ranks in a ring, in slices: once to
//! be reduced, and once more as results. Each rank then sends and adds about the array's length,
//! however many ranks there are, and holds a slice at a time.

use std::ops::Range;

use super::number::{Arrays, Number};
use super::partial::Rule;
use super::{Meeting, Operation, Reducer};
use crate::buffer::{self, Need, Place};
use crate::context::Context;
use crate::error::{Error, Result, error};
use crate::ids::Rank;

const CALL: &str = "pst_allreduce";
/// The most elements in a slice, whose two planes then fit a core's own cache.
const SLICE: usize = 8192;
/// The ring takes two messages for each rank, which pays from this many elements for each.
const RING_SHARE: usize = 256;

/// The subjects of the ring's letters.
const PARTIAL: u32 = 0;
const FINISHED: u32 = 1;

impl Reducer {
    /// Collective. If `arrays` is a failure on any rank, it fails on all.
    #[inline(always)]
    pub fn allreduce<T: Number>(
        &self,
        context: &Context,
        arrays: Result<Arrays<'_, T>>,
    ) -> Result<()> {
        let arrays = arrays.and_then(|arrays| match (arrays.operation, T::SUM) {
            (Operation::Or, Rule::ExactSum(_)) => Err(Operation::or_is_for_integers()),
            _ => Ok(arrays),
        });
        self.meet(
            context,
            CALL,
            #[inline(always)]
            |mut meeting| {
                if let Ok(arrays) = &arrays
                    && arrays.operands.len() == 1
                    && let Some(word) =
                        meeting.try_one(signature(arrays), arrays.rule(), arrays.first())?
                {
                    arrays.store(0, &[word]);
                    return Ok(());
                }
                reduce(meeting, &arrays)
            },
        )
    }
}

#[inline(always)]
fn signature<T: Number>(arrays: &Arrays<'_, T>) -> u64 {
    (arrays.operands.len() as u64) << 8 | T::CODE << 4 | arrays.operation as u64
}

#[inline(never)]
fn reduce<T: Number>(mut meeting: Meeting<'_>, arrays: &Result<Arrays<'_, T>>) -> Result<()> {
    let none = Arrays::<T> { operands: &[], results: &[], operation: Operation::Min };
    let (asked, size) = (arrays.as_ref().unwrap_or(&none), meeting.context.size());
    let count = asked.operands.len();
    let is_short = count <= SLICE && count < RING_SHARE * size;
    let ready = arrays.clone().and_then(|arrays| {
        let words = meeting.prepare(2 * count.min(SLICE))?;
        match is_short {
            true => arrays.load(0..count, words),
            false => words.push(could_overflow(&arrays, size).into()),
        }
        if !is_short && size > 1 {
            stock_up(meeting.context, count)?;
        }
        Ok(arrays)
    });
    // What a long array's ranks first combine is whether a sum could overflow.
    let (rule, len) = if is_short { (asked.rule(), count) } else { (Rule::Or, 1) };
    let terms = || format!("{} on {count} of type {}", asked.operation.name(), T::NAME);
    let combine = |words: &mut _, other: &_| rule.combine(words, other, len);
    let arrays = meeting.open(ready, signature(asked), terms, combine)?;
    if is_short {
        return finish(&mut meeting, &arrays, 0..count, true);
    }
    // A rehearsal finds a sum that does not fit before any result is stored.
    if meeting.words()[1] != 0 {
        reduce_long(&mut meeting, &arrays, false)?;
    }
    reduce_long(&mut meeting, &arrays, true)
}

/// Leaves the pool the blocks that a long array's letters will take, while a lack of memory can still be
/// an error on all ranks that leaves the context whole.
fn stock_up(context: &Context, count: usize) -> Result<()> {
    /// One that is being sent, one that is being read, and the next of each.
    const IN_USE: usize = 4;
    let size = context.size();
    let place =
        if context.topology().has_far_ranks() { Place::Private } else { Place::PreferShared };
    let lens = [count.min(SLICE * size), count % (SLICE * size)].map(|len| len.div_ceil(size));
    for words in
        lens.into_iter().flat_map(|len| (1..size.min(3)).map(move |planes| 1 + planes * len))
    {
        let blocks = [(); IN_USE].map(|()| context.pool().draft(8 * words, place, Need::Refusable));
        blocks.into_iter().try_for_each(|block| block.map(drop))?;
    }
    Ok(())
}

fn could_overflow<T: Number>(arrays: &Arrays<'_, T>, size: usize) -> bool {
    let Rule::SignedSum(bits) = arrays.rule() else { return false };
    let sizes = arrays.operands.iter().map(|value| (value.get().widen() as i64).unsigned_abs());
    sizes.fold(0, |all, size| all | size).saturating_mul(size as u64) >> (bits - 1) != 0
}

#[cold]
fn does_not_fit<T: Number>(index: usize) -> Error {
    error!(Limit, "the sum of element {index} does not fit an {}; use a wider type", T::NAME)
}

/// Ends the reduction of `range`, of which the meeting has all ranks' partial result.
#[inline(always)]
fn finish<T: Number>(
    meeting: &mut Meeting<'_>,
    arrays: &Arrays<'_, T>,
    range: Range<usize>,
    stores: bool,
) -> Result<()> {
    let unfit = arrays.rule().finish(meeting.words(), range.len());
    if let Some(index) = meeting.or_break(unfit)? {
        return Err(does_not_fit::<T>(range.start + index));
    }
    if stores {
        arrays.store(range.start, &meeting.words()[1..]);
    }
    Ok(())
}

#[inline(never)]
fn reduce_long<T: Number>(
    meeting: &mut Meeting<'_>,
    arrays: &Arrays<'_, T>,
    stores: bool,
) -> Result<()> {
    let (count, size, mut start) = (arrays.operands.len(), meeting.context.size(), 0);
    while start < count {
        let by_ring = size > 1 && count - start >= RING_SHARE * size;
        let range = start..count.min(start + if by_ring { SLICE * size } else { SLICE });
        start = range.end;
        if by_ring {
            go_around(meeting, arrays, range, stores)?;
            continue;
        }
        arrays.load(range.clone(), meeting.restart());
        meeting.combine(|words, other| arrays.rule().combine(words, other, range.len()))?;
        finish(meeting, arrays, range, stores)?;
    }
    Ok(())
}

/// Reduces `range`, cut into a slice for each rank.
fn go_around<T: Number>(
    meeting: &mut Meeting<'_>,
    arrays: &Arrays<'_, T>,
    range: Range<usize>,
    stores: bool,
) -> Result<()> {
    let (context, collective, rule) = (meeting.context, meeting.collective, arrays.rule());
    let (own, size) = (context.rank().index(), context.size());
    let [next, previous] = [1, size - 1].map(|by| Rank(((own + by) % size) as u32));
    // The slice that began `hops` ranks before this one.
    let slice = |hops: usize| {
        let place = (own + 2 * size - hops) % size;
        let [start, end] = [place, place + 1].map(|place| range.start + range.len() * place / size);
        start..end
    };
    arrays.load(slice(0), meeting.restart());
    for hops in 1..size {
        collective.send(context, next, PARTIAL, buffer::as_bytes(meeting.words()))?;
        arrays.load(slice(hops), meeting.restart());
        let theirs = collective.receive(context, previous, PARTIAL)?;
        let combined = rule.combine(meeting.words(), theirs.words(), slice(hops).len());
        meeting.or_break(combined)?;
    }

    // A finished slice's first word is one more than its first element that does not fit, or 0.
    let unfit = rule.finish(meeting.words(), slice(size - 1).len());
    meeting.words()[0] = meeting.or_break(unfit)?.map_or(0, |index| index as u64 + 1);
    let (mut theirs, mut first_unfit) = (None, usize::MAX);
    for hops in size - 1..2 * size - 1 {
        if hops >= size {
            theirs = Some(collective.receive(context, previous, FINISHED)?);
        }
        let words = theirs.as_ref().map_or(&meeting.words()[..], |theirs| theirs.words());
        if hops < 2 * size - 2 {
            collective.send(context, next, FINISHED, buffer::as_bytes(words))?;
        }
        match words[0] as usize {
            0 if stores => arrays.store(slice(hops).start, &words[1..]),
            0 => {}
            unfit => first_unfit = first_unfit.min(slice(hops).start + unfit - 1),
        }
    }
    if first_unfit == usize::MAX { Ok(()) } else { Err(does_not_fit::<T>(first_unfit)) }
}
