//! Where a datatype's bytes lie, in the order in which they are sent.
//!
//! It is a tree, not a list, so a vector of a billion blocks takes a few words. Offsets wrap, as
//! addresses do.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Result, bail};
use crate::memory;

/// No buffer is larger than a process's address space.
const LARGEST: usize = 1 << 47;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    offset: i64,
    size: usize,
    shape: Shape,
}

#[derive(Clone, Debug, Default)]
enum Shape {
    #[default]
    Solid,
    /// As many items as make up the size. No item is empty.
    Repeat { stride: i64, item: Arc<Layout> },
    /// Each part, after the number of bytes before it. No part is empty.
    Sequence(Arc<Vec<(usize, Layout)>>),
}

fn checked(size: Option<usize>) -> Result<usize> {
    match size {
        Some(size) if size <= LARGEST => Ok(size),
        _ => bail!(Limit, "the buffer has more than 2^47 bytes, which no memory can hold"),
    }
}

impl Layout {
    pub fn solid(size: usize) -> Self {
        Self { offset: 0, size, shape: Shape::Solid }
    }

    /// The bytes of data, without the gaps.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Where the data starts, if it has no gaps.
    #[inline(always)]
    pub fn solid_at(&self) -> Option<i64> {
        matches!(self.shape, Shape::Solid).then_some(self.offset)
    }

    pub fn shifted(self, by: i64) -> Self {
        Self { offset: self.offset.wrapping_add(by), ..self }
    }

    /// `count` copies, each `stride` bytes after the last.
    pub fn repeated(&self, count: i64, stride: i64) -> Result<Self> {
        let size = checked(self.size.checked_mul(count.max(0) as usize))?;
        let fills_stride = match &self.shape {
            Shape::Solid => self.size as i64 == stride,
            Shape::Repeat { stride: inner, item } => {
                inner.checked_mul((self.size / item.size) as i64) == Some(stride)
            }
            Shape::Sequence(_) => false,
        };
        Ok(if size == 0 {
            Self::default()
        } else if count == 1 || fills_stride {
            Self { size, ..self.clone() }
        } else {
            memory::check()?;
            Self { offset: 0, size, shape: Shape::Repeat { stride, item: Arc::new(self.clone()) } }
        })
    }

    /// The parts in order, with those that touch joined.
    pub fn sequence(parts: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let (mut joined, mut size) = (Vec::<(usize, Self)>::new(), 0_usize);
        for part in parts {
            let part = part?;
            let before = size;
            size = checked(size.checked_add(part.size))?;
            match joined.last_mut() {
                _ if part.size == 0 => {}
                Some((_, last)) if last.runs_into(&part) => last.size += part.size,
                _ => memory::push(&mut joined, (before, part))?,
            }
        }
        memory::check()?;
        Ok(match joined.len() {
            0 | 1 => joined.pop().unwrap_or_default().1,
            _ => Self { offset: 0, size, shape: Shape::Sequence(joined.into()) },
        })
    }

    fn runs_into(&self, next: &Self) -> bool {
        let end = self.solid_at().map(|start| start.wrapping_add(self.size as i64));
        end.is_some() && end == next.solid_at()
    }

    /// Calls `visit` with the offset from `origin` and the length of each stretch that holds a part
    /// of `bytes`, which counts data only and lies within the size.
    pub fn walk(&self, origin: i64, bytes: Range<usize>, visit: &mut impl FnMut(i64, usize)) {
        let origin = origin.wrapping_add(self.offset);
        let mut at = bytes.start;
        match &self.shape {
            Shape::Solid => visit(origin.wrapping_add(at as i64), bytes.len()),
            Shape::Repeat { stride, item } => {
                let (index, mut within) = (at / item.size, at % item.size);
                let mut origin = origin.wrapping_add(stride.wrapping_mul(index as i64));
                while at < bytes.end {
                    let len = (item.size - within).min(bytes.end - at);
                    match item.solid_at() {
                        Some(start) => {
                            visit(origin.wrapping_add(start).wrapping_add(within as i64), len);
                        }
                        None => item.walk(origin, within..within + len, visit),
                    }
                    (at, within, origin) = (at + len, 0, origin.wrapping_add(*stride));
                }
            }
            Shape::Sequence(parts) => {
                let first = parts.partition_point(|(before, _)| *before <= at) - 1;
                for (before, part) in parts[first..].iter().take_while(|part| part.0 < bytes.end) {
                    let end = bytes.end.min(before + part.size);
                    part.walk(origin, at - before..end - before, visit);
                    at = end;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A layout, and the offset of each of its bytes.
    fn random(dice: &mut fastrand::Rng, depth: u32) -> (Layout, Vec<i64>) {
        let shift = if dice.bool() { 0 } else { dice.i64(-9..9) };
        let (layout, offsets): (_, Vec<i64>) = match if depth == 0 { 0 } else { dice.u8(0..4) } {
            0 => {
                let size = dice.usize(0..5);
                (Layout::solid(size), (0..size as i64).collect())
            }
            1 => {
                let parts: Vec<_> = (0..dice.u8(0..4)).map(|_| random(dice, depth - 1)).collect();
                let layout = Layout::sequence(parts.iter().map(|part| Ok(part.0.clone())));
                (layout.unwrap(), parts.into_iter().flat_map(|part| part.1).collect())
            }
            _ => {
                let (item, inner) = random(dice, depth - 1);
                let (count, stride) = (dice.i64(0..4), dice.i64(-4..9));
                let all = (0..count).flat_map(|n| inner.iter().map(move |at| at + n * stride));
                (item.repeated(count, stride).unwrap(), all.collect())
            }
        };
        (layout.shifted(shift), offsets.into_iter().map(|at| at + shift).collect())
    }

    #[test]
    fn any_range_of_any_layout_visits_the_right_bytes() {
        for seed in 0..20_000 {
            let dice = &mut fastrand::Rng::with_seed(seed);
            let (layout, offsets) = random(dice, 4);
            assert_eq!(layout.size(), offsets.len(), "seed {seed}");
            let start = dice.usize(0..=offsets.len());
            let bytes = start..dice.usize(start..=offsets.len());
            let mut visited = Vec::new();
            layout.walk(0, bytes.clone(), &mut |at, len| visited.extend(at..at + len as i64));
            assert_eq!(visited, offsets[bytes], "seed {seed}");
        }
    }

    #[test]
    fn parts_that_touch_become_one_stretch() {
        let halves = [Layout::solid(4).shifted(2), Layout::solid(4).shifted(6)];
        let whole = Layout::sequence(halves.map(Ok)).unwrap().repeated(1 << 40, 8).unwrap();
        assert_eq!((whole.solid_at(), whole.size()), (Some(2), 8 << 40));
    }

    #[test]
    fn a_size_beyond_any_memory_is_refused() {
        assert!(Layout::solid(8).repeated(i64::MAX, 8).is_err());
        assert!(Layout::solid(8).repeated(1 << 45, 16).is_err());
    }
}
