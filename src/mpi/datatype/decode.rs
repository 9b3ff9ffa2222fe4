//! From the arguments that made a datatype (MPI 4.1, section 5.1.13) to its layout.

use std::collections::VecDeque;

use super::{Element, Layout};
use crate::error::{Result, bail, error};
use crate::memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constructor {
    Basic,
    /// A duplicate or a resized type: the data lies where it did.
    Same,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
}

impl Constructor {
    /// In the order of `datatype.c`.
    const ALL: [Self; 12] = [
        Self::Basic,
        Self::Same,
        Self::Contiguous,
        Self::Vector,
        Self::Hvector,
        Self::Indexed,
        Self::Hindexed,
        Self::IndexedBlock,
        Self::HindexedBlock,
        Self::Struct,
        Self::Subarray,
        Self::Darray,
    ];

    pub fn from_number(number: i64) -> Result<Self> {
        let known = Self::ALL.get(number as usize).copied();
        known.ok_or_else(|| error!(Argument, "the datatype's constructor is not one of MPI 4.1's"))
    }
}

/// This MPI's values for the constants that array constructors take.
pub struct Constants {
    pub order_c: i64,
    pub cyclic: i64,
    pub undistributed: i64,
    pub default_block: i64,
}

/// What kind of number an argument is, which decides where MPI lists it.
#[derive(Clone, Copy)]
enum ArgumentKind {
    Integer,
    Count,
    Address,
}

/// A constructor's arguments, read in the order in which it takes them.
pub struct TypeArguments {
    lists: [VecDeque<i64>; 3],
    /// A large-count constructor lists its counts and addresses together.
    large: bool,
}

impl TypeArguments {
    pub fn new(integers: &[i32], addresses: &[isize], large_counts: &[i64]) -> Result<Self> {
        let lists = [
            memory::collect(integers.iter().map(|&value| value.into()))?,
            memory::collect(addresses.iter().map(|&value| value as i64))?,
            memory::collect(large_counts.iter().copied())?,
        ];
        Ok(Self { lists: lists.map(VecDeque::from), large: !large_counts.is_empty() })
    }

    fn one(&mut self, kind: ArgumentKind) -> Result<i64> {
        let list = match (kind, self.large) {
            (ArgumentKind::Integer, _) | (ArgumentKind::Count, false) => 0,
            (ArgumentKind::Address, false) => 1,
            (_, true) => 2,
        };
        self.lists[list].pop_front().ok_or_else(too_few)
    }

    fn many(&mut self, kind: ArgumentKind, count: i64) -> Result<Vec<i64>> {
        let mut values = Vec::new();
        (0..count).try_for_each(|_| memory::push(&mut values, self.one(kind)?)).map(|()| values)
    }
}

fn too_few() -> crate::error::Error {
    error!(Mpi, "MPI_Type_get_contents gave too few arguments for the datatype's constructor")
}

/// A predefined type. The only ones with a gap are pairs of a value and an `int`.
pub fn basic(size: i64, true_extent: i64) -> Result<Layout> {
    const INDEX: usize = size_of::<std::ffi::c_int>();
    if size >= true_extent || size <= INDEX as i64 {
        return Ok(Layout::solid(size as usize));
    }
    let index = Layout::solid(INDEX).shifted(true_extent - INDEX as i64);
    Layout::sequence([Layout::solid(size as usize - INDEX), index].map(Ok))
}

pub fn derived(
    constructor: Constructor,
    mut arguments: TypeArguments,
    elements: &[Element],
    constants: &Constants,
) -> Result<Layout> {
    use Constructor::*;
    let Some(element) = elements.first() else { return Ok(Layout::default()) };
    // Displacements are in elements or in bytes.
    let (displacement, unit) = match constructor {
        Vector | Indexed | IndexedBlock => (ArgumentKind::Count, element.extent),
        _ => (ArgumentKind::Address, 1),
    };
    match constructor {
        Basic | Same => Ok(element.layout.clone()),
        Contiguous => element.times(arguments.one(ArgumentKind::Count)?),
        Vector | Hvector => {
            let (count, length) =
                (arguments.one(ArgumentKind::Count)?, arguments.one(ArgumentKind::Count)?);
            element.times(length)?.repeated(count, arguments.one(displacement)?.wrapping_mul(unit))
        }
        Indexed | Hindexed | IndexedBlock | HindexedBlock | Struct => {
            let count = arguments.one(ArgumentKind::Count)?;
            let one_length = matches!(constructor, IndexedBlock | HindexedBlock);
            let lengths =
                arguments.many(ArgumentKind::Count, if one_length { 1 } else { count })?;
            let places = arguments.many(displacement, count)?;
            let blocks = places.iter().zip(lengths.iter().cycle()).zip(elements.iter().cycle());
            Layout::sequence(blocks.map(|((place, &length), element)| {
                Ok(element.times(length)?.shifted(place.wrapping_mul(unit)))
            }))
        }
        Subarray => array(element, subarray_axes(arguments, constants)?),
        Darray => array(element, darray_axes(arguments, constants)?),
    }
}

/// Along one dimension of `size` indices: blocks of `block`, `period` apart, from `first`.
struct Axis {
    size: i64,
    first: i64,
    block: i64,
    period: i64,
}

/// `axes` starts with the one whose elements are adjacent.
fn array(element: &Element, axes: Vec<Axis>) -> Result<Layout> {
    let (mut layout, mut stride) = (element.layout.clone(), element.extent);
    for Axis { size, first, block, period } in axes {
        let whole = if first + block <= size { (size - first - block) / period + 1 } else { 0 };
        let rest = first + whole * period;
        let blocks = layout.repeated(block.min(size), stride)?;
        layout = Layout::sequence([
            Ok(blocks.repeated(whole, period.wrapping_mul(stride))?.shifted(first * stride)),
            Ok(layout.repeated(size - rest, stride)?.shifted(rest.wrapping_mul(stride))),
        ])?;
        stride = stride.wrapping_mul(size);
    }
    Ok(layout)
}

fn fastest_first(mut axes: Vec<Axis>, order: i64, constants: &Constants) -> Vec<Axis> {
    if order == constants.order_c {
        axes.reverse();
    }
    axes
}

fn subarray_axes(mut arguments: TypeArguments, constants: &Constants) -> Result<Vec<Axis>> {
    let dimensions = arguments.one(ArgumentKind::Integer)?;
    let sizes = arguments.many(ArgumentKind::Count, dimensions)?;
    let blocks = arguments.many(ArgumentKind::Count, dimensions)?;
    let starts = arguments.many(ArgumentKind::Count, dimensions)?;
    let axes = sizes.into_iter().zip(blocks).zip(starts);
    let axes = axes.map(|((size, block), first)| Axis { size, first, block, period: size.max(1) });
    Ok(fastest_first(axes.collect(), arguments.one(ArgumentKind::Integer)?, constants))
}

fn darray_axes(mut arguments: TypeArguments, constants: &Constants) -> Result<Vec<Axis>> {
    let (mut processes, rank) =
        (arguments.one(ArgumentKind::Integer)?, arguments.one(ArgumentKind::Integer)?);
    let dimensions = arguments.one(ArgumentKind::Integer)?;
    let sizes = arguments.many(ArgumentKind::Count, dimensions)?;
    let distributions = arguments.many(ArgumentKind::Integer, dimensions)?;
    let blocks = arguments.many(ArgumentKind::Integer, dimensions)?;
    let grid = arguments.many(ArgumentKind::Integer, dimensions)?;
    let mut axes = Vec::new();
    for (index, size) in sizes.into_iter().enumerate() {
        // The grid of processes is in row-major order, whatever the array's.
        let across = grid[index];
        if across < 1 || processes < across {
            bail!(Argument, "the darray's grid does not match its number of processes");
        }
        processes /= across;
        let block = match (distributions[index], blocks[index] == constants.default_block) {
            (how, true) if how == constants.cyclic => 1,
            (how, default) if default || how == constants.undistributed => {
                (size + across - 1) / across
            }
            _ => blocks[index],
        };
        let first = rank / processes % across * block;
        axes.push(Axis { size, first, block, period: (block * across).max(1) });
    }
    Ok(fastest_first(axes, arguments.one(ArgumentKind::Integer)?, constants))
}
