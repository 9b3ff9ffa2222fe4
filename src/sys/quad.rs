//! Four doubles in a vector register, for the loop that a dot product spends its time in.

#[cfg(target_arch = "x86_64")]
pub use avx2::{Processor, Quad};
#[cfg(not(target_arch = "x86_64"))]
pub use portable::{Processor, Quad};

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    /// Proves that the processor has AVX2 and FMA, and so does every `Quad`.
    #[derive(Clone, Copy)]
    pub struct Processor(());

    #[derive(Clone, Copy)]
    pub struct Quad(__m256d);

    impl Processor {
        /// Runs `work`, compiled for the vector unit, if there is one. `work` must be inlined.
        #[inline(always)]
        pub fn run<T>(work: impl FnOnce(Self) -> T) -> Option<T> {
            #[target_feature(enable = "avx2,fma")]
            fn run<T>(work: impl FnOnce(Processor) -> T) -> T {
                work(Processor(()))
            }
            let able = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
            // SAFETY: the processor has both features.
            able.then(|| unsafe { run(work) })
        }

        #[inline(always)]
        pub fn quad(self, values: [f64; 4]) -> Quad {
            // SAFETY: both types are four doubles.
            Quad(unsafe { transmute::<[f64; 4], __m256d>(values) })
        }

        /// The four values from `start`, with zeros for those past the end.
        #[inline(always)]
        pub fn padded(self, values: &[f64], start: usize) -> Quad {
            // SAFETY: `self` proves the features, and the mask keeps the load within the slice.
            Quad(unsafe {
                let left = _mm256_set1_epi64x(values.len() as i64 - start as i64);
                let mask = _mm256_cmpgt_epi64(left, _mm256_setr_epi64x(0, 1, 2, 3));
                _mm256_maskload_pd(values.as_ptr().wrapping_add(start), mask)
            })
        }
    }

    macro_rules! operation {
        ($name:ident($($operand:ident),+) = $instruction:ident) => {
            #[inline(always)]
            pub fn $name(self, $($operand: Self),+) -> Self {
                // SAFETY: a quad proves the features.
                Self(unsafe { $instruction(self.0, $($operand.0),+) })
            }
        };
    }

    impl Quad {
        operation!(plus(other) = _mm256_add_pd);
        operation!(minus(other) = _mm256_sub_pd);
        operation!(times_plus(factor, other) = _mm256_fmadd_pd);
        operation!(times_minus(factor, other) = _mm256_fmsub_pd);
        operation!(or(other) = _mm256_or_pd);
        operation!(xor(other) = _mm256_xor_pd);

        #[inline(always)]
        pub fn values(self) -> [f64; 4] {
            // SAFETY: both types are four doubles.
            unsafe { transmute::<__m256d, [f64; 4]>(self.0) }
        }
    }
}

/// Every other processor that clusters have can multiply and add with one rounding.
#[cfg(not(target_arch = "x86_64"))]
mod portable {
    #[derive(Clone, Copy)]
    pub struct Processor(());

    #[derive(Clone, Copy)]
    pub struct Quad([f64; 4]);

    impl Processor {
        #[inline(always)]
        pub fn run<T>(work: impl FnOnce(Self) -> T) -> Option<T> {
            Some(work(Self(())))
        }

        #[inline(always)]
        pub fn quad(self, values: [f64; 4]) -> Quad {
            Quad(values)
        }

        #[inline(always)]
        pub fn padded(self, values: &[f64], start: usize) -> Quad {
            Quad([0, 1, 2, 3].map(|i| values.get(start + i).copied().unwrap_or(0.0)))
        }
    }

    macro_rules! operation {
        ($name:ident($own:ident, $($operand:ident),+) = $result:expr) => {
            #[inline(always)]
            pub fn $name(self, $($operand: Self),+) -> Self {
                let one = |$own: f64, $($operand: f64),+| $result;
                Self([0, 1, 2, 3].map(|i| one(self.0[i], $($operand.0[i]),+)))
            }
        };
    }

    impl Quad {
        operation!(plus(x, y) = x + y);
        operation!(minus(x, y) = x - y);
        operation!(times_plus(x, y, z) = x.mul_add(y, z));
        operation!(times_minus(x, y, z) = x.mul_add(y, -z));
        operation!(or(x, y) = f64::from_bits(x.to_bits() | y.to_bits()));
        operation!(xor(x, y) = f64::from_bits(x.to_bits() ^ y.to_bits()));

        #[inline(always)]
        pub fn values(self) -> [f64; 4] {
            self.0
        }
    }
}
