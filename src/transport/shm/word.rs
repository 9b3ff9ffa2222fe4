//! The words of shared memory on which ranks synchronise.

use std::sync::atomic::{AtomicU64, Ordering};

/// An atomic word, behind a trait so that loom can check the orderings that the protocols choose.
pub trait Word {
    fn get(&self, order: Ordering) -> u64;
    fn set(&self, value: u64, order: Ordering);
    /// These return the value before.
    fn add(&self, value: u64, order: Ordering) -> u64;
    fn replace(&self, value: u64, order: Ordering) -> u64;
    fn set_bits(&self, bits: u64, order: Ordering);
}

macro_rules! implement_word {
    ($atomic:ty) => {
        impl Word for $atomic {
            #[inline(always)]
            fn get(&self, order: Ordering) -> u64 {
                #[cfg(test)]
                witness::note(self, false);
                self.load(order)
            }

            #[inline(always)]
            fn set(&self, value: u64, order: Ordering) {
                #[cfg(test)]
                witness::note(self, true);
                self.store(value, order);
            }

            #[inline(always)]
            fn add(&self, value: u64, order: Ordering) -> u64 {
                #[cfg(test)]
                witness::note(self, true);
                self.fetch_add(value, order)
            }

            #[inline(always)]
            fn replace(&self, value: u64, order: Ordering) -> u64 {
                #[cfg(test)]
                witness::note(self, true);
                self.swap(value, order)
            }

            #[inline(always)]
            fn set_bits(&self, bits: u64, order: Ordering) {
                #[cfg(test)]
                witness::note(self, true);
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

/// What the ranks of a simulated job do to shared words. They all run on the test's thread.
#[cfg(test)]
pub mod witness {
    use std::cell::{Cell, RefCell};

    thread_local! {
        /// Whether a word has been written since this was last cleared.
        pub static WRITTEN: Cell<bool> = const { Cell::new(false) };
        /// The addresses of the words touched, while a test collects them.
        pub static TOUCHED: RefCell<Option<Vec<usize>>> = const { RefCell::new(None) };
    }

    pub fn note<T>(word: &T, writes: bool) {
        WRITTEN.set(WRITTEN.get() || writes);
        let address = std::ptr::from_ref(word).addr();
        TOUCHED.with_borrow_mut(|touched| touched.iter_mut().for_each(|list| list.push(address)));
    }
}
