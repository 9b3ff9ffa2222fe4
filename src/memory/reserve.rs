//! The library's allocator: the system's, and a static reserve for when that fails.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

const UNIT: usize = 64;
/// A mebibyte, whose pages cost nothing until they are used.
const UNITS: usize = 1 << 14;
/// If the heap can give this much, it counts as working again.
const PROBE: Layout = Layout::new::<[u8; 64 << 10]>();

// Unit tests count their allocations with an allocator of their own.
#[cfg_attr(not(test), global_allocator)]
static ALLOCATOR: Allocator<System> = Allocator::over(System);

/// Whether the heap has failed, and still does.
#[inline(always)]
pub fn is_short() -> bool {
    ALLOCATOR.is_short()
}

/// Whether the heap still fails, and the reserve could not be trusted to see another call through.
#[inline(always)]
pub fn is_half_spent() -> bool {
    ALLOCATOR.reserve.used.load(Relaxed) > UNITS / 2 && is_short()
}

struct Allocator<Heap> {
    heap: Heap,
    failed: AtomicBool,
    reserve: Reserve,
}

struct Reserve {
    /// A spin lock, since a `Mutex` allocates on some systems.
    locked: AtomicBool,
    used: AtomicUsize,
    taken: [AtomicBool; UNITS],
    bytes: UnsafeCell<[u8; UNITS * UNIT]>,
}

// SAFETY: a unit's bytes belong to whoever marked it as taken, which happens under the lock.
unsafe impl Sync for Reserve {}

impl Reserve {
    fn start(&self) -> *mut u8 {
        self.bytes.get().cast()
    }

    /// No request gets more than a quarter of what is left. So a list that grows fallibly is refused
    /// while there is still room to say so.
    fn take(&self, layout: Layout) -> *mut u8 {
        let count = layout.size().div_ceil(UNIT);
        while self.locked.swap(true, Acquire) {
            std::thread::yield_now();
        }
        let aligned = |first: usize| {
            let unit = self.start().wrapping_add(first * UNIT);
            unit.addr().next_multiple_of(layout.align()) - unit.addr()
        };
        let found = (count <= (UNITS - self.used.load(Relaxed)) / 4).then(|| {
            let mut first = 0;
            (0..UNITS).find_map(|last| {
                if self.taken[last].load(Acquire) {
                    first = last + 1;
                }
                let start = first * UNIT + aligned(first);
                (start + layout.size() <= (last + 1) * UNIT).then_some(start)
            })
        });
        let place = found.flatten().map_or(ptr::null_mut(), |start| {
            self.mark(start, layout.size(), true);
            self.start().wrapping_add(start)
        });
        self.locked.store(false, Release);
        place
    }

    fn mark(&self, start: usize, size: usize, taken: bool) {
        let units = &self.taken[start / UNIT..(start + size).div_ceil(UNIT)];
        // Release: the next owner of a unit must not meet the last one's writes.
        units.iter().for_each(|unit| unit.store(taken, Release));
        self.used.fetch_add(if taken { units.len() } else { units.len().wrapping_neg() }, Relaxed);
    }

    #[inline(always)]
    fn offset_of(&self, pointer: *mut u8) -> Option<usize> {
        Some(pointer.addr().wrapping_sub(self.start().addr())).filter(|&at| at < UNITS * UNIT)
    }
}

impl<Heap: GlobalAlloc> Allocator<Heap> {
    const fn over(heap: Heap) -> Self {
        let reserve = Reserve {
            locked: AtomicBool::new(false),
            used: AtomicUsize::new(0),
            taken: [const { AtomicBool::new(false) }; UNITS],
            bytes: UnsafeCell::new([0; UNITS * UNIT]),
        };
        Self { heap, failed: AtomicBool::new(false), reserve }
    }

    #[inline(always)]
    fn is_short(&self) -> bool {
        self.failed.load(Relaxed) && !self.has_recovered()
    }

    #[cold]
    fn has_recovered(&self) -> bool {
        // SAFETY: the size is not zero. The compiler would drop an allocation that nothing sees.
        let probe = std::hint::black_box(unsafe { self.heap.alloc(PROBE) });
        if !probe.is_null() {
            // SAFETY: it has just come from this heap, with this layout.
            unsafe { self.heap.dealloc(probe, PROBE) };
            self.failed.store(false, Relaxed);
        }
        !probe.is_null()
    }

    #[cold]
    fn fall_back(&self, layout: Layout) -> *mut u8 {
        self.failed.store(true, Relaxed);
        self.reserve.take(layout)
    }
}

// SAFETY: memory comes from the heap or from units of the reserve that nobody else has, and goes back
// to where its address shows that it came from.
unsafe impl<Heap: GlobalAlloc> GlobalAlloc for Allocator<Heap> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let pointer = unsafe { self.heap.alloc(layout) };
        if pointer.is_null() { self.fall_back(layout) } else { pointer }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let mut pointer = unsafe { self.heap.alloc_zeroed(layout) };
        if pointer.is_null() {
            pointer = self.fall_back(layout);
            if !pointer.is_null() {
                // SAFETY: these bytes have just been taken.
                unsafe { pointer.write_bytes(0, layout.size()) };
            }
        }
        pointer
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        match self.reserve.offset_of(pointer) {
            Some(start) => self.reserve.mark(start, layout.size(), false),
            // SAFETY: the caller's promise, and it is not the reserve's.
            None => unsafe { self.heap.dealloc(pointer, layout) },
        }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if self.reserve.offset_of(old).is_none() {
            // SAFETY: the caller's promise, and it is not the reserve's.
            let new = unsafe { self.heap.realloc(old, layout, size) };
            // A block that cannot shrink stays as it is: `free` is never told a size.
            if !new.is_null() || size <= layout.size() {
                return if new.is_null() { old } else { new };
            }
        }
        // SAFETY: the caller promises that `size` makes a valid layout, and that `old` is its to give up.
        unsafe {
            let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(old, size.min(layout.size()));
                self.dealloc(old, layout);
            }
            new
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Fickle(AtomicBool);

    // SAFETY: it refuses, or passes the call on.
    unsafe impl GlobalAlloc for Fickle {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the caller's promise.
            if self.0.load(Relaxed) { unsafe { System.alloc(layout) } } else { ptr::null_mut() }
        }

        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            // SAFETY: the caller's promise.
            unsafe { System.dealloc(pointer, layout) }
        }
    }

    #[test]
    fn blocks_are_aligned_and_keep_their_bytes_whenever_the_heap_fails() {
        static IT: Allocator<Fickle> = Allocator::over(Fickle(AtomicBool::new(false)));
        let (mut random, mut live) = (fastrand::Rng::with_seed(1), Vec::new());
        for turn in 0..4000 {
            IT.heap.0.store(random.u8(..4) == 0, Relaxed);
            let (size, mark) = (random.usize(1..3000), random.u8(..));
            // SAFETY: each block is used within its layout, and freed once.
            unsafe {
                if turn < 3900 {
                    let layout = Layout::from_size_align(size, 1 << random.u32(..9)).unwrap();
                    let block = IT.alloc_zeroed(layout);
                    assert!(!block.is_null() && block.addr().is_multiple_of(layout.align()));
                    assert!(std::slice::from_raw_parts(block, size).iter().all(|&byte| byte == 0));
                    assert_eq!(IT.is_short(), !IT.heap.0.load(Relaxed));
                    block.write_bytes(mark, size);
                    live.push((block, layout, mark));
                }
                if turn >= 100 {
                    let (block, layout, mark) = live.swap_remove(random.usize(..live.len()));
                    let block = IT.realloc(block, layout, layout.size() + size);
                    let kept = std::slice::from_raw_parts(block, layout.size());
                    assert!(kept.iter().all(|&byte| byte == mark));
                    let grown = Layout::from_size_align(layout.size() + size, layout.align());
                    IT.dealloc(block, grown.unwrap());
                }
            }
        }
        assert_eq!((live.len(), IT.reserve.used.load(Relaxed)), (0, 0));
    }

    #[test]
    fn a_growing_list_is_refused_while_small_blocks_are_still_to_be_had() {
        static IT: Allocator<Fickle> = Allocator::over(Fickle(AtomicBool::new(false)));
        let take = |size| IT.fall_back(Layout::from_size_align(size, 8).unwrap());
        assert!((6..21).map(|bits| take(1 << bits)).any(|block| block.is_null()));
        assert!((0..1000).all(|_| !take(256).is_null()));
    }
}
