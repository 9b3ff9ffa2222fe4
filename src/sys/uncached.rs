//! Stores that go past the caches, to memory.

/// Whether this processor has them. Without them `copy` is an ordinary one.
pub const EXIST: bool = cfg!(all(target_arch = "x86_64", not(miri)));

/// # Safety
/// As for `ptr::copy_nonoverlapping`. This thread calls `fence` before anything else uses `to`.
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    #[allow(unused_mut)] // Only some processors have the block below.
    let mut done = 0;
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: each store lies within `len`, and the wide ones are aligned.
    unsafe {
        use std::arch::x86_64::{
            _mm_loadu_si128, _mm_stream_si32, _mm_stream_si64, _mm_stream_si128,
        };
        let word =
            |at| _mm_stream_si64(to.add(at).cast(), from.add(at).cast::<i64>().read_unaligned());
        let wide = |at| _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
        if len >= 64 && to.addr().is_multiple_of(8) {
            if !to.addr().is_multiple_of(16) {
                word(0);
                done = 8;
            }
            while done + 64 <= len {
                [0, 16, 32, 48].into_iter().for_each(|part| wide(done + part));
                done += 64;
            }
        }
        while done + 8 <= len {
            word(done);
            done += 8;
        }
        if done + 4 <= len {
            _mm_stream_si32(to.add(done).cast(), from.add(done).cast::<i32>().read_unaligned());
            done += 4;
        }
    }
    if done < len {
        // SAFETY: the rest of the caller's bytes.
        unsafe { std::ptr::copy_nonoverlapping(from.add(done), to.add(done), len - done) };
    }
}

/// Makes this thread's copies as visible as its ordinary stores are.
#[inline(always)]
pub fn fence() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: it only orders stores.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_copy_of_any_length_to_any_place_is_exact() {
        let from: Vec<u8> = (1..=200).collect();
        for (offset, len) in (0..17).flat_map(|offset| (0..200).map(move |len| (offset, len))) {
            let mut to = [0; 220];
            // SAFETY: both have the bytes, and the fence follows.
            unsafe { super::copy(from.as_ptr(), to[offset..].as_mut_ptr(), len) };
            super::fence();
            assert_eq!(to[offset..offset + len], from[..len]);
            assert_eq!(to.iter().filter(|&&byte| byte != 0).count(), len);
        }
    }
}
