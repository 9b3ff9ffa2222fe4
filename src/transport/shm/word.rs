//! The words of shared memory on which ranks synchronise.

use std::sync::atomic::{AtomicU64, Ordering};

/// An atomic word, behind a trait so that loom can check the orderings that the protocols choose.
pub trait AtomicWord {
    fn get(&self, order: Ordering) -> u64;
    fn set(&self, value: u64, order: Ordering);
    /// These return the value before.
    fn add(&self, value: u64, order: Ordering) -> u64;
    fn replace(&self, value: u64, order: Ordering) -> u64;
    fn set_bits(&self, bits: u64, order: Ordering);
}

macro_rules! implement_word {
    ($atomic:ty) => {
        impl AtomicWord for $atomic {
            #[inline(always)]
            fn get(&self, order: Ordering) -> u64 {
                #[cfg(test)]
                crate::buffer::witness::note(self, false);
                self.load(order)
            }

            #[inline(always)]
            fn set(&self, value: u64, order: Ordering) {
                #[cfg(test)]
                crate::buffer::witness::note(self, true);
                self.store(value, order);
            }

            #[inline(always)]
            fn add(&self, value: u64, order: Ordering) -> u64 {
                #[cfg(test)]
                crate::buffer::witness::note(self, true);
                self.fetch_add(value, order)
            }

            #[inline(always)]
            fn replace(&self, value: u64, order: Ordering) -> u64 {
                #[cfg(test)]
                crate::buffer::witness::note(self, true);
                self.swap(value, order)
            }

            #[inline(always)]
            fn set_bits(&self, bits: u64, order: Ordering) {
                #[cfg(test)]
                crate::buffer::witness::note(self, true);
                self.fetch_or(bits, order);
            }
        }
    };
}

implement_word!(AtomicU64);
#[cfg(all(test, loom))]
implement_word!(loom::sync::atomic::AtomicU64);

/// The places of the bits that are set, from the lowest.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(place)
    })
}
