//! Moves a region's data between an array and a message.

use std::marker::PhantomData;
use std::num::Wrapping;
use std::ops::Add;

use super::region::{HaloRegion, Sweep};
use crate::buffer::copy_bytes;
use crate::partitioned::staging::Stores;
use crate::sys::uncached;

/// What happens to a region's places.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Pack(Stores),
    Unpack,
    Add(Summand),
}

/// The kinds of addition. Signed and unsigned integers wrap alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Summand {
    Double,
    Float,
    Integer32,
    Integer64,
}

impl Summand {
    pub fn size(self) -> usize {
        match self {
            Self::Double | Self::Integer64 => 8,
            Self::Float | Self::Integer32 => 4,
        }
    }
}

impl Motion {
    /// `unit` is the bytes in one of the region's units.
    ///
    /// # Safety
    /// The region lies within `array`, and `packed` has as many bytes as the region, apart from it.
    /// Nobody else uses either meanwhile. A region that adds holds whole numbers, and a fence
    /// follows uncached stores.
    #[inline]
    pub unsafe fn run(self, region: &HaloRegion, unit: usize, array: *mut u8, packed: *mut u8) {
        let sweep = match self {
            Self::Pack(Stores::Cached) => sweep::<Packing>,
            Self::Pack(Stores::Uncached) => sweep::<PackingUncached>,
            Self::Unpack => sweep::<Unpacking>,
            Self::Add(Summand::Double) => sweep::<Adding<f64>>,
            Self::Add(Summand::Float) => sweep::<Adding<f32>>,
            Self::Add(Summand::Integer32) => sweep::<Adding<Wrapping<u32>>>,
            Self::Add(Summand::Integer64) => sweep::<Adding<Wrapping<u64>>>,
        };
        // SAFETY: the caller's promise.
        unsafe { sweep(region.sweeps(), unit, array, packed) };
    }
}

trait Kernel {
    /// # Safety
    /// Both have `len` bytes, and do not overlap.
    unsafe fn block(place: *mut u8, packed: *mut u8, len: usize);
}

struct Packing;
struct PackingUncached;
struct Unpacking;
struct Adding<T>(PhantomData<T>);

impl Kernel for Packing {
    #[inline(always)]
    unsafe fn block(place: *mut u8, packed: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes(place, packed, len) };
    }
}

impl Kernel for PackingUncached {
    #[inline(always)]
    unsafe fn block(place: *mut u8, packed: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { uncached::copy(place, packed, len) };
    }
}

impl Kernel for Unpacking {
    #[inline(always)]
    unsafe fn block(place: *mut u8, packed: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes(packed, place, len) };
    }
}

impl<T: Add<Output = T>> Kernel for Adding<T> {
    #[inline(always)]
    unsafe fn block(place: *mut u8, packed: *mut u8, len: usize) {
        for index in 0..len / size_of::<T>() {
            // SAFETY: the caller's promise, and any bits are a number.
            unsafe {
                let (sum, term) = (place.cast::<T>().add(index), packed.cast::<T>().add(index));
                sum.write_unaligned(sum.read_unaligned() + term.read_unaligned());
            }
        }
    }
}

/// # Safety
/// As for `Motion::run`.
unsafe fn sweep<K: Kernel>(sweeps: &[Sweep], unit: usize, array: *mut u8, mut packed: *mut u8) {
    let at = |units: i64| array.wrapping_offset(units as isize * unit as isize);
    for sweep in sweeps {
        // SAFETY: the caller's promise, for each of the region's blocks in turn.
        packed = unsafe {
            match sweep {
                &Sweep::Strided { first, stride, count, len } => {
                    let (first, stride) = (at(first), stride as isize * unit as isize);
                    let place = |block, _| first.wrapping_offset(block as isize * stride);
                    by_length::<K, _>(0..count, place, len * unit, packed)
                }
                Sweep::Listed { base, indices } => {
                    let base = at(*base);
                    let place = |&index: &u32, len| base.wrapping_add(index as usize * len);
                    by_length::<K, _>(indices.iter(), place, unit, packed)
                }
            }
        };
    }
}

/// Gives each of the usual lengths a loop of its own, in which a block is a load and a store.
/// Returns the end of what it has packed or unpacked.
///
/// # Safety
/// `place` gives `len` bytes for each of `blocks`, and `packed` has as many in all.
#[inline(always)]
unsafe fn by_length<K: Kernel, B>(
    blocks: impl Iterator<Item = B>,
    place: impl Fn(B, usize) -> *mut u8,
    len: usize,
    packed: *mut u8,
) -> *mut u8 {
    macro_rules! each {
        ($len:expr) => {
            // SAFETY: the caller's promise.
            blocks.fold(packed, |packed, block| unsafe {
                K::block(place(block, $len), packed, $len);
                packed.add($len)
            })
        };
    }
    match len {
        4 => each!(4),
        8 => each!(8),
        16 => each!(16),
        24 => each!(24),
        _ => each!(len),
    }
}
