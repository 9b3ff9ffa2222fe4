//! Private memory from the operating system.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// From this size on, memory is mapped directly, so that freeing it shrinks the process at once.
const MAPPED: usize = if cfg!(miri) { usize::MAX } else { 32 << 10 };
const HUGE_PAGE: usize = 2 << 20;

fn layout(size: usize) -> Option<Layout> {
    // Whole cache lines, so that two threads' blocks share none.
    Layout::from_size_align(size.max(1), 64).ok()
}

fn map(size: usize) -> Option<NonNull<u8>> {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the kernel picks a free address, so no memory in use changes.
    let base = unsafe { libc::mmap(std::ptr::null_mut(), size, access, kind, -1, 0) };
    NonNull::new(base.cast()).filter(|_| base != libc::MAP_FAILED)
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
    let base = map(size)?;
    if size >= HUGE_PAGE {
        // SAFETY: the range is the mapping just made, and the advice changes no contents.
        unsafe { libc::madvise(base.as_ptr().cast(), size, libc::MADV_HUGEPAGE) };
    }
    Some(base)
}

/// # Safety
/// `base` came from `allocate(size)`, and nothing uses it any more.
pub unsafe fn free(base: NonNull<u8>, size: usize) {
    if size >= MAPPED {
        // SAFETY: the caller's promise; at this size `allocate` mapped it.
        unsafe { libc::munmap(base.as_ptr().cast(), size) };
    } else if let Some(layout) = layout(size) {
        // SAFETY: the caller's promise; at this size `allocate` used this layout.
        unsafe { alloc::dealloc(base.as_ptr(), layout) };
    }
}

/// Whether `size` more bytes could be had now. Nothing is touched.
pub fn has_room(size: usize) -> bool {
    // SAFETY: the mapping was just made, and nothing has seen it.
    cfg!(miri)
        || map(size).map(|base| unsafe { libc::munmap(base.as_ptr().cast(), size) }).is_some()
}

fn physical_memory() -> usize {
    // SAFETY: `sysconf` takes no pointer.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    usize::try_from(pages).map_or(usize::MAX, |pages| pages.saturating_mul(page_size()))
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` takes no pointer.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).unwrap_or(4096)
}

/// The bytes that this host could give out without swapping, if it says.
pub fn available() -> Option<usize> {
    let figures = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = figures.split_once("MemAvailable:")?.1.split_whitespace().next()?;
    kibibytes.parse::<usize>().ok()?.checked_mul(1024)
}
