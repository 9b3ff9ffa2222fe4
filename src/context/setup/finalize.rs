//! What becomes of the contexts that are still there at `MPI_Finalize`.
//!
//! MPI tells us through a delete callback of `MPI_COMM_SELF`. Hosts clean up in such callbacks too, which
//! may run after ours, and no MPI is sure to call us any later. So the callback only *suspends* each
//! context, and the first call that finds MPI finalized closes them.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::context::Context;
use crate::error::Result;
use crate::mpi::runtime;

struct Live(*const Context);

// SAFETY: the pointer is followed only in `MPI_Finalize`, when no other thread may be in a call, and
// by the first call after it, which the others wait for.
unsafe impl Send for Live {}

/// Whether contexts are suspended, and have yet to be closed.
static SUSPENDED: AtomicBool = AtomicBool::new(false);

fn live() -> MutexGuard<'static, Vec<Live>> {
    static LIVE: Mutex<Vec<Live>> = Mutex::new(Vec::new());
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `MPI_Finalize` suspend the contexts that are `register`ed.
pub fn attach() -> Result<()> {
    runtime::at_finalize(suspend_all)
}

pub fn register(context: &Rc<Context>) {
    live().push(Live(Rc::as_ptr(context)));
}

fn suspend_all() {
    SUSPENDED.store(true, Ordering::Relaxed);
    for context in live().iter() {
        // SAFETY: a context leaves the list when it is dropped.
        let context = unsafe { &*context.0 };
        if context.is_open() {
            context.tracer.salvage(None);
        }
        context.each_part(|part| part.suspend());
        // A failure here would meet the next call again.
        let _ = context.router.borrow_mut().withdraw();
    }
}

#[cold]
#[inline(never)]
fn close_all_if_finalized() {
    if runtime::is_finalized() {
        let mut live = live();
        // SAFETY: a context leaves the list when it is dropped.
        live.drain(..).for_each(|context| unsafe { &*context.0 }.finalize());
        SUSPENDED.store(false, Ordering::Release);
    }
}

impl Context {
    /// To be called before any work on a context.
    #[inline(always)]
    pub fn notice_finalize() {
        if SUSPENDED.load(Ordering::Acquire) {
            close_all_if_finalized();
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        live().retain(|live| !std::ptr::eq(live.0, self));
    }
}
