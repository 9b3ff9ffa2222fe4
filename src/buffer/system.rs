//! Private memory from the operating system, and what else it allows this process.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;

#[cfg(target_env = "gnu")]
type Resource = libc::__rlimit_resource_t;
#[cfg(not(target_env = "gnu"))]
type Resource = libc::c_int;

/// The soft limit on `resource`, if there is one.
pub fn limit(resource: Resource) -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is ours to write.
    let known = unsafe { libc::getrlimit(resource, &mut limit) } == 0;
    (known && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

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
pub(super) fn allocate(size: usize) -> Option<NonNull<u8>> {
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
pub(super) unsafe fn free(base: NonNull<u8>, size: usize) {
    if size >= MAPPED {
        // SAFETY: the caller's promise; at this size `allocate` mapped it.
        unsafe { libc::munmap(base.as_ptr().cast(), size) };
    } else if let Some(layout) = layout(size) {
        // SAFETY: the caller's promise; at this size `allocate` used this layout.
        unsafe { alloc::dealloc(base.as_ptr(), layout) };
    }
}

/// Whether `size` more bytes could be had now. Nothing is touched.
pub(super) fn has_room(size: usize) -> bool {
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

/// The first processor that this thread may run on, and how many it may.
pub fn processors() -> (usize, usize) {
    // SAFETY: a set of zeros is valid, the call gets its true size, and the indices lie within it.
    let allowed: Vec<usize> = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    };
    allowed.first().map_or((0, usize::MAX), |&first| (first, allowed.len()))
}

/// The bytes of stack left to this thread, unless it runs on a stack of the host's own making.
pub fn stack_left() -> Option<usize> {
    thread_local! {
        static STACK: Range<usize> = stack();
    }
    let here = 0_u8;
    let here = std::ptr::from_ref(&here).addr();
    STACK.with(|stack| stack.contains(&here).then(|| here - stack.start))
}

fn stack() -> Range<usize> {
    let (mut lowest, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once `pthread_getattr_np` has filled them.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    lowest.addr()..lowest.addr() + size
}
