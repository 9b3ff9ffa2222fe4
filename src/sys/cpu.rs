//! What the hot paths need from the processor, for less than a function call costs.

/// The longest cache line among this architecture's usual processors.
pub const CACHE_LINE: usize = if cfg!(target_arch = "x86_64") { 64 } else { 128 };
/// How far apart to keep words that different cores write. x86 fetches lines in pairs, and A64FX has
/// lines of this length.
pub const APART: usize = 2 * CACHE_LINE;

/// A number, never 0, that no other running thread has.
#[inline(always)]
pub fn thread_id() -> usize {
    #[cfg(all(target_arch = "x86_64", target_os = "linux", not(miri)))]
    {
        let id;
        // SAFETY: the ELF ABI keeps the address of the thread's control block at `fs:0`.
        unsafe {
            std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, readonly, preserves_flags));
        }
        id
    }
    #[cfg(not(all(target_arch = "x86_64", target_os = "linux", not(miri))))]
    {
        thread_local!(static HERE: u8 = const { 0 });
        HERE.with(|here| std::ptr::from_ref(here).addr())
    }
}

/// The processor's counter of time, whose rate is fixed and not known, or always 0.
#[inline(always)]
pub fn ticks() -> u64 {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: the instruction only reads the counter.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(all(target_arch = "x86_64", not(miri))))]
    0
}

/// Hints that the cache line at `address` will soon be read. Any address will do.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch accesses nothing and cannot fault.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    let _ = address;
}

/// As `prefetch`, for `size` bytes or as many as a processor can fetch at once.
#[inline(always)]
pub fn prefetch_all(start: *const u8, size: usize) {
    let mut offset = 0;
    while offset < size.min(1024) {
        prefetch(start.wrapping_add(offset));
        offset += CACHE_LINE;
    }
}

/// Hints that the cache line at `address` will soon be written. Any address will do.
#[inline(always)]
pub fn prefetch_to_write<T>(address: *const T) {
    // The intrinsic would fetch for reading, unless the whole library were built for newer
    // processors. Older ones take this instruction for a no-op.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing and cannot fault.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch accesses nothing and cannot fault.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    let _ = address;
}

/// Holds off the first look at a cache line that another core is about to write. A look that comes just
/// too soon takes the line from its writer, and so costs two more crossings. Only a rank that is often
/// early holds off, and only for about one crossing.
#[derive(Default)]
pub struct Tact(u8);

impl Tact {
    /// Makes the first `look`, and says whether it found what it wanted.
    #[inline(always)]
    pub fn look(&mut self, look: impl FnOnce() -> bool) -> bool {
        (0..self.0 / 4).for_each(|_| std::hint::spin_loop());
        let is_there = look();
        self.0 = if is_there { self.0.saturating_sub(1) } else { 15.min(self.0 + 3) };
        is_there
    }
}
