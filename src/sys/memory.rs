//! Private memory from the operating system.

use std::alloc::{self, Layout};
use std::num::NonZero;
use std::ptr::NonNull;
use std::sync::LazyLock;

use nix::sys::mman::{self, MapFlags, ProtFlags};
use nix::unistd::{SysconfVar, sysconf};

use super::cpu::CACHE_LINE;

/// From this size on, memory is mapped directly, so that freeing it shrinks the process at once.
const MAPPED: usize = if cfg!(miri) { usize::MAX } else { 32 << 10 };
const WRITABLE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);

fn layout(size: usize) -> Option<Layout> {
    // Whole cache lines, so that two threads' blocks share none.
    Layout::from_size_align(size.max(1), CACHE_LINE).ok()
}

fn map(size: usize, access: ProtFlags) -> Option<NonNull<u8>> {
    // SAFETY: the kernel picks a free address, so no memory in use changes.
    let base =
        unsafe { mman::mmap_anonymous(None, NonZero::new(size)?, access, MapFlags::MAP_PRIVATE) };
    base.ok().map(NonNull::cast)
}

/// `size` bytes of zeros, if the system has them.
pub fn allocate(size: usize) -> Option<NonNull<u8>> {
    if size < MAPPED {
        // SAFETY: the layout's size is not zero.
        return NonNull::new(unsafe { alloc::alloc_zeroed(layout(size)?) });
    }
    // A kernel that overcommits would agree now, and kill the process later.
    if size > physical_memory() {
        return None;
    }
    let base = map(size, WRITABLE)?;
    // A huge page is what one page of the page table covers.
    #[cfg(target_os = "linux")]
    if size >= page_size() / 8 * page_size() {
        // SAFETY: the range is the mapping just made, and the advice changes no contents.
        let _ = unsafe { mman::madvise(base.cast(), size, mman::MmapAdvise::MADV_HUGEPAGE) };
    }
    Some(base)
}

/// # Safety
/// `base` came from `allocate(size)`, and nothing uses it any more.
pub unsafe fn free(base: NonNull<u8>, size: usize) {
    if size >= MAPPED {
        // SAFETY: the caller's promise; at this size `allocate` mapped it.
        let _ = unsafe { mman::munmap(base.cast(), size) };
    } else if let Some(layout) = layout(size) {
        // SAFETY: the caller's promise; at this size `allocate` used this layout.
        unsafe { alloc::dealloc(base.as_ptr(), layout) };
    }
}

/// Whether `size` more bytes could be had now. No page is backed, even if the host locks its memory.
pub fn has_room(size: usize) -> bool {
    // SAFETY: the mapping was just made, and nothing has seen it.
    let may_write = |base: NonNull<u8>| unsafe {
        let _ = mman::munlock(base.cast(), size);
        let granted = mman::mprotect(base.cast(), size, WRITABLE).is_ok();
        let _ = mman::munmap(base.cast(), size);
        granted
    };
    cfg!(miri) || map(size, ProtFlags::PROT_NONE).is_some_and(may_write)
}

fn physical_memory() -> usize {
    // SAFETY: `sysconf` takes no pointer.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    usize::try_from(pages).map_or(usize::MAX, |pages| pages.saturating_mul(page_size()))
}

pub fn page_size() -> usize {
    // Every page size divides the one that stands in for an answer.
    static SIZE: LazyLock<usize> = LazyLock::new(|| {
        sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(64 << 10, |size| size as usize)
    });
    *SIZE
}

/// The bytes that this host could give out without swapping, if it says.
pub fn available() -> Option<usize> {
    let figures = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = figures.split_once("MemAvailable:")?.1.split_whitespace().next()?;
    kibibytes.parse::<usize>().ok()?.checked_mul(1024)
}
