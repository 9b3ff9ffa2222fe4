//! Places in an array, compiled once into loops as tight as those that a host would write.

use std::ops::Range;

use crate::error::{Result, bail};
use crate::mpi::datatype::Layout;

/// The most axes of a strided region.
pub const MAX_AXES: usize = 16;
/// A list whose indices follow on from each other this often, on average, is kept as its runs.
const LONG_RUN: usize = 8;

/// One loop over places. All its numbers are in the region's units.
#[derive(Debug, PartialEq, Eq)]
pub enum Sweep {
    /// `count` blocks of `len` units, each `stride` after the last.
    Strided { first: i64, stride: i64, count: usize, len: usize },
    /// Single units, each so far after `base`. Short indices halve what a gather has to read.
    Listed { base: i64, indices: Vec<u32> },
}

/// Its unit is an array's item, or the byte if it was made from a datatype.
#[derive(Default)]
pub struct HaloRegion {
    sweeps: Vec<Sweep>,
    units: usize,
}

impl HaloRegion {
    /// Each axis is a count and a stride, and the last one runs fastest. `room` is the array's length.
    pub fn strided(first: i64, counts: &[i64], strides: &[i64], room: usize) -> Result<Self> {
        if let Some(count) = counts.iter().find(|&&count| count < 0) {
            bail!(Argument, "a count is {count}, but must be 0 or more");
        }
        let mut region = Self::default();
        if counts.contains(&0) {
            return Ok(region);
        }
        let (mut axes, mut used) = ([(1, 0); MAX_AXES], 0);
        let mut extent = i128::from(first)..i128::from(first) + 1;
        for (&count, &stride) in counts.iter().zip(strides).filter(|axis| *axis.0 > 1) {
            let reach = i128::from(count - 1) * i128::from(stride);
            *(if reach < 0 { &mut extent.start } else { &mut extent.end }) += reach;
            check_within(&extent, room, "item")?;
            (axes[used], used) = ((count, stride), used + 1);
        }
        check_within(&extent, room, "item")?;
        let total = counts.iter().try_fold(1_i64, |total, &count| total.checked_mul(count));
        if total.is_none_or(|total| total > 1 << 47) {
            bail!(Limit, "the region has more than 2^47 items, which no memory can hold");
        }
        let (mut axes, mut len) = (&axes[..used], 1);
        while let [outer @ .., (count, stride)] = axes
            && *stride == len
        {
            (axes, len) = (outer, len * count);
        }
        let (&(count, stride), outer) = axes.split_last().unwrap_or((&(1, 0), &[]));
        let rows: i64 = outer.iter().map(|axis| axis.0).product();
        region.sweeps.try_reserve_exact(rows as usize)?;
        for row in 0..rows {
            let step = |(at, rest), &(count, stride)| (at + rest % count * stride, rest / count);
            let (first, _) = outer.iter().rfold((first, row), step);
            let (count, len) = (count as usize, len as usize);
            region.sweeps.push(Sweep::Strided { first, stride, count, len });
        }
        Ok(Self { units: (rows * count * len) as usize, ..region })
    }

    pub fn listed(indices: &[i64], room: usize) -> Result<Self> {
        if let Some(place) = indices.iter().position(|&index| index as u64 >= room as u64) {
            let index = indices[place];
            bail!(Argument, "entry {place} of the list is {index}, but the array has {room} items");
        }
        let mut region = Self::default();
        let runs = || indices.chunk_by(|one, next| one + 1 == *next);
        let is_even = indices.windows(3).all(|three| three[1] - three[0] == three[2] - three[1]);
        if is_even || runs().count() <= indices.len() / LONG_RUN {
            runs().try_for_each(|run| region.append(run[0], run.len()))?;
            return Ok(region);
        }
        for near in indices.chunk_by(|one, next| one >> 32 == next >> 32) {
            let mut short = Vec::new();
            short.try_reserve_exact(near.len())?;
            short.extend(near.iter().map(|&index| index as u32));
            region.sweeps.try_reserve(1)?;
            region.sweeps.push(Sweep::Listed { base: near[0] >> 32 << 32, indices: short });
        }
        Ok(Self { units: indices.len(), ..region })
    }

    /// The bytes of `layout`, placed from byte `origin` of an array that has `room` of them.
    pub fn of_datatype(layout: &Layout, origin: i64, room: usize) -> Result<Self> {
        let (mut region, mut outcome) = (Self::default(), Ok(()));
        layout.walk(origin, 0..layout.size(), &mut |first, len| {
            if outcome.is_ok() && len > 0 {
                let extent = i128::from(first)..i128::from(first) + len as i128;
                outcome =
                    check_within(&extent, room, "byte").and_then(|()| region.append(first, len));
            }
        });
        outcome.map(|()| region)
    }

    /// Adds a block, which goes on the last sweep if it keeps that one's pace.
    fn append(&mut self, at: i64, units: usize) -> Result<()> {
        self.units += units;
        if let Some(Sweep::Strided { first, stride, count, len }) = self.sweeps.last_mut()
            && *len == units
            && (*count == 1 || at == *first + *stride * *count as i64)
        {
            (*stride, *count) = ((at - *first) / *count as i64, *count + 1);
            return Ok(());
        }
        self.sweeps.try_reserve(1)?;
        self.sweeps.push(Sweep::Strided { first: at, stride: 0, count: 1, len: units });
        Ok(())
    }

    pub fn sweeps(&self) -> &[Sweep] {
        &self.sweeps
    }

    pub fn units(&self) -> usize {
        self.units
    }

    /// Whether every block starts and ends on a multiple of `units`.
    pub fn is_cut_at(&self, units: usize) -> bool {
        self.sweeps.iter().all(|sweep| match *sweep {
            Sweep::Strided { first, stride, len, .. } => {
                [first, stride, len as i64].iter().all(|number| number % units as i64 == 0)
            }
            Sweep::Listed { .. } => units == 1,
        })
    }
}

/// `extent` is wide, so that no input overflows it.
fn check_within(extent: &Range<i128>, room: usize, unit: &str) -> Result<()> {
    if extent.start < 0 || extent.end > room as i128 {
        let beyond = if extent.start < 0 { extent.start } else { extent.end - 1 };
        bail!(Argument, "the region reaches {unit} {beyond}, but the array has {room} {unit}s");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(region: &HaloRegion) -> Vec<i64> {
        let mut places = Vec::new();
        for sweep in region.sweeps() {
            match sweep {
                &Sweep::Strided { first, stride, count, len } => {
                    let starts = (0..count as i64).map(|block| first + block * stride);
                    places.extend(starts.flat_map(|start| start..start + len as i64));
                }
                Sweep::Listed { base, indices } => {
                    places.extend(indices.iter().map(|&index| base + i64::from(index)));
                }
            }
        }
        assert_eq!(places.len(), region.units());
        places
    }

    #[test]
    fn strides_and_lists_name_the_places_of_the_plain_loops_or_are_refused() {
        for seed in 0..20_000 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let (first, room) = (dice.i64(-2..60), dice.usize(0..200));
            let counts: Vec<_> = (0..dice.u8(0..4)).map(|_| dice.i64(0..10)).collect();
            let strides: Vec<_> = counts.iter().map(|_| dice.i64(-3..10)).collect();
            let wanted = counts.iter().zip(&strides).fold(vec![first], |outer, (&count, step)| {
                outer.iter().flat_map(|at| (0..count).map(move |n| at + n * step)).collect()
            });
            let fits = wanted.iter().all(|at| (0..room as i64).contains(at));
            let made = [
                HaloRegion::strided(first, &counts, &strides, room),
                HaloRegion::listed(&wanted, room),
            ];
            for region in made {
                let found = region.ok().as_ref().map(places);
                assert_eq!(found.as_ref(), fits.then_some(&wanted), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_list_reaches_beyond_four_billion_items() {
        let indices = [7, 1 << 32, (5 << 32) + 3, (5 << 32) + 1, 2];
        assert_eq!(places(&HaloRegion::listed(&indices, 6 << 32).unwrap()), indices);
    }

    #[test]
    fn a_column_is_one_loop_however_it_is_given() {
        let column = [Sweep::Strided { first: 8, stride: 80, count: 5, len: 8 }];
        let list: Vec<_> = (0..40).map(|byte| 8 + byte / 8 * 80 + byte % 8).collect();
        let vector = Layout::solid(8).repeated(5, 80).unwrap();
        assert_eq!(HaloRegion::strided(8, &[5, 2, 4], &[80, 4, 1], 400).unwrap().sweeps(), column);
        assert_eq!(HaloRegion::listed(&list, 400).unwrap().sweeps(), column);
        assert_eq!(HaloRegion::of_datatype(&vector, 8, 400).unwrap().sweeps(), column);
    }

    #[test]
    fn no_count_or_stride_overflows() {
        assert!(HaloRegion::strided(0, &[i64::MAX; 16], &[i64::MAX; 16], 1 << 47).is_err());
        assert!(HaloRegion::strided(0, &[i64::MAX; 16], &[0; 16], 1).is_err());
        assert!(HaloRegion::strided(i64::MAX, &[2], &[i64::MIN], 1 << 47).is_err());
    }
}
