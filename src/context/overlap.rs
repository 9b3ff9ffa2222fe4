//! Exchanges that a thread has begun in one context go on while it waits in another, so that they can
//! be ended in any order.
//!
//! Contexts may belong to different threads, and the host may hand one over in mid-exchange. So a
//! thread drives only a context where it began an exchange itself, and that no other thread has
//! entered since. One that does enter takes the context off the list first.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Child, Context};

struct Driven {
    context: *const Context,
    thread: usize,
}

// SAFETY: the context is used only under the list's lock, by the thread that listed it.
unsafe impl Send for Driven {}

static LIST: Mutex<Vec<Driven>> = Mutex::new(Vec::new());
static LISTED: AtomicUsize = AtomicUsize::new(0);

fn list() -> MutexGuard<'static, Vec<Driven>> {
    LIST.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub(super) struct Overlaps {
    /// How many `Overlap`s there are.
    count: Cell<usize>,
    /// The thread under which the context is listed, or 0. Only a thread that is in one of the
    /// context's own calls changes it.
    thread: AtomicUsize,
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// While this lives, its thread's waits in other contexts drive this one too.
pub struct Overlap(Rc<Context>);

impl Child {
    pub fn overlap(&self) -> Overlap {
        self.overlaps.count.update(|count| count + 1);
        if self.overlaps.thread.load(Relaxed) == 0 {
            let (mut list, thread) = (list(), self.own_thread());
            list.push(Driven { context: Rc::as_ptr(&self.0), thread });
            LISTED.store(list.len(), Relaxed);
            self.overlaps.thread.store(thread, Relaxed);
        }
        Overlap(Rc::clone(&self.0))
    }
}

impl Drop for Overlap {
    fn drop(&mut self) {
        self.0.overlaps.count.update(|count| count - 1);
        if self.0.overlaps.count.get() == 0 {
            self.0.unlist();
        }
    }
}

impl Context {
    fn own_thread(&self) -> usize {
        // Simulated ranks share a thread.
        this_thread() | if cfg!(test) { self.rank.index() << 48 } else { 0 }
    }

    /// Must come before a call of the host's uses the context or its parts.
    #[inline(always)]
    pub fn enter(&self) {
        if self.overlaps.thread.load(Relaxed) != 0 {
            self.enter_listed();
        }
    }

    #[inline(never)]
    fn enter_listed(&self) {
        if self.overlaps.thread.load(Relaxed) != self.own_thread() {
            self.unlist();
        }
    }

    /// Also waits until the thread that listed the context has left it.
    fn unlist(&self) {
        if self.overlaps.thread.load(Relaxed) != 0 {
            let mut list = list();
            list.retain(|listed| !std::ptr::eq(listed.context, self));
            LISTED.store(list.len(), Relaxed);
            self.overlaps.thread.store(0, Relaxed);
        }
    }

    /// Advances this thread's exchanges in other contexts. It runs no handler.
    pub(super) fn drive_others(&self) {
        if LISTED.load(Relaxed) > usize::from(self.overlaps.thread.load(Relaxed) != 0) {
            drive(self.own_thread(), self);
        }
    }
}

/// Advances all of this thread's exchanges, for a wait that is in no context yet.
pub(super) fn drive_all() {
    if LISTED.load(Relaxed) > 0 {
        drive(this_thread(), std::ptr::null());
    }
}

fn drive(thread: usize, except: *const Context) {
    // If another thread has the list, the next round will do.
    let Ok(list) = LIST.try_lock() else { return };
    for listed in list.iter().filter(|listed| listed.thread == thread && listed.context != except) {
        // SAFETY: a context leaves the list before it is dropped, and before another thread uses it.
        let context = unsafe { &*listed.context };
        // A failure stays with its context, whose own calls report it.
        let _ = context.check_open().and_then(|()| context.advance());
    }
}
