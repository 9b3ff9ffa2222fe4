//! The calling thread's stack, and stacks of the library's own.

use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};

/// With no limit on its size, a stack is said to reach down to the heap, which then grows into it.
const LARGEST: usize = 16 << 30;

/// The bytes left to the caller, if it runs on the stack with these addresses.
#[inline(always)]
pub fn left_in(stack: &Range<usize>) -> Option<usize> {
    let here = 0_u8;
    let here = std::ptr::from_ref(&here).addr();
    stack.contains(&here).then(|| here - stack.start)
}

/// The bytes of stack left to this thread, unless it runs on a stack that somebody else made.
pub fn left() -> Option<usize> {
    thread_local! {
        static STACK: Range<usize> = stack();
    }
    STACK.with(|stack| left_in(&(stack.start.max(stack.end.saturating_sub(LARGEST))..stack.end)))
}

/// A stack above a guard page. Its pages cost nothing until they are used.
pub struct SpareStack(DefaultStack);

impl SpareStack {
    pub fn new(size: usize) -> Option<Self> {
        DefaultStack::new(size).ok().map(Self)
    }

    pub fn addresses(&self) -> Range<usize> {
        self.0.limit().get()..self.0.base().get()
    }

    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        corosensei::on_stack(&mut self.0, work)
    }
}

#[cfg(target_os = "macos")]
fn stack() -> Range<usize> {
    // SAFETY: both only ask about the calling thread.
    let (top, size) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
    };
    top - size..top
}

#[cfg(not(target_os = "macos"))]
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
