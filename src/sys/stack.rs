//! The calling thread's stack.

use std::ops::Range;

/// The bytes of stack left to this thread, unless it runs on a stack of the host's own making.
pub fn left() -> Option<usize> {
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
