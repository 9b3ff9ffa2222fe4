//! The processor's floating-point mode.
//!
//! A host may flush subnormals to zero, as `-ffast-math` does, round in another direction, or trap
//! on an invalid operation. Arithmetic whose exactness we promise must see none of that.

/// Runs `work` with rounding to nearest, subnormals and no traps, and then restores the host's mode.
#[inline(always)]
pub fn with_standard_arithmetic<T>(work: impl FnOnce() -> T) -> T {
    let host = mode::read();
    if host & mode::CONTROLS == mode::STANDARD { work() } else { with_mode_changed(host, work) }
}

#[cold]
#[inline(never)]
fn with_mode_changed<T>(host: mode::ModeBits, work: impl FnOnce() -> T) -> T {
    // The compiler does not know that arithmetic depends on the mode. The two boxes keep it from
    // moving any across the changes.
    mode::write(host & !mode::CONTROLS | mode::STANDARD);
    let result = std::hint::black_box(std::hint::black_box(work)());
    mode::write(host);
    result
}

#[cfg(target_arch = "x86_64")]
mod mode {
    use std::arch::asm;

    /// MXCSR. Its low six bits only record what has happened.
    pub type ModeBits = u32;
    pub const CONTROLS: ModeBits = 0xffc0;
    pub const STANDARD: ModeBits = 0x1f80;

    #[inline(always)]
    pub fn read() -> ModeBits {
        let mut word = 0;
        // SAFETY: it stores four bytes in `word`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut word, options(nostack, preserves_flags)) };
        word
    }

    pub fn write(word: ModeBits) {
        // SAFETY: the word is the standard mode or the host's own, with no reserved bit set.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod mode {
    use std::arch::asm;

    /// FPCR: flushing, rounding, the traps, and the alternate behaviours in the lowest bits.
    pub type ModeBits = u64;
    pub const CONTROLS: ModeBits = 0x01c0_9f07;
    pub const STANDARD: ModeBits = 0;

    #[inline(always)]
    pub fn read() -> ModeBits {
        let word;
        // SAFETY: any program may read this register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
        word
    }

    pub fn write(word: ModeBits) {
        // SAFETY: the word is the standard mode or the host's own.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

/// POWER and RISC-V do not flush doubles, which leaves the direction of rounding.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod mode {
    pub type ModeBits = std::ffi::c_int;
    pub const CONTROLS: ModeBits = -1;
    pub const STANDARD: ModeBits = 0;

    #[link(name = "m")]
    unsafe extern "C" {
        #[link_name = "fegetround"]
        pub safe fn read() -> ModeBits;
        safe fn fesetround(direction: ModeBits) -> ModeBits;
    }

    pub fn write(word: ModeBits) {
        fesetround(word);
    }
}
