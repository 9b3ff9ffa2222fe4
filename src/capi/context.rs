//! Contexts.

use std::ffi::{c_char, c_int};
use std::rc::Rc;
use std::time::Duration;

use super::guard::{Handle, Status, guard, handle, output, query, store, text};
use crate::context::Context;
use crate::error::{Result, bail};
use crate::memory;
use crate::mpi::{HostComm, MPI_Comm, MPI_Fint};
use crate::partitioned::Hub;
use crate::reduce::Reducer;
use crate::settings::Settings;

/// A rank's share of a job: a duplicate of a communicator, and the transports over it.
pub struct ContextHandle {
    pub core: Rc<Context>,
    pub channels: Hub,
    pub reducer: Reducer,
}

impl Handle for ContextHandle {
    const NAME: &'static str = "context";

    #[inline(always)]
    fn enter(&self) {
        self.core.enter();
    }
}

unsafe fn create(
    host: Result<HostComm>,
    settings: *const c_char,
    out: *mut *mut ContextHandle,
) -> Result<()> {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    let (settings, out) = unsafe { (text(settings), output(out, "out")) };
    let out = out.map(|out| out.write(std::ptr::null_mut()));
    let host = host?;
    let settings = match &out {
        Ok(_) => {
            settings.map(memory::text).transpose().and_then(|text| Settings::read(text.as_deref()))
        }
        Err(error) => Err(error.clone()),
    };
    let core = Context::create(host, settings)?;
    let channels = Hub::create(&core).inspect_err(|_| core.abandon())?;
    core.start_trace().inspect_err(|_| core.abandon())?;
    let made =
        Box::into_raw(Box::new(ContextHandle { core, channels, reducer: Reducer::default() }));
    *out? = made;
    Ok(())
}

unsafe fn free(context: *mut ContextHandle) {
    // SAFETY: `create` made this box, and the caller gives it up.
    drop(unsafe { Box::from_raw(context) });
}

/// Makes a context on a duplicate of the intracommunicator `comm`. Collective: if it fails on one
/// rank, it fails on all. `settings` holds `name=value` pairs, or is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_context_create(
    comm: MPI_Comm,
    settings: *const c_char,
    out: *mut *mut ContextHandle,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the pointers.
    guard("pst_context_create", || unsafe { create(HostComm::new(comm), settings, out) })
}

/// `pst_context_create` for a communicator's Fortran handle, which is also what mpi4py's `py2f` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_context_create_fortran(
    comm: MPI_Fint,
    settings: *const c_char,
    out: *mut *mut ContextHandle,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the pointers.
    guard("pst_context_create_fortran", || unsafe {
        create(HostComm::from_fortran(comm), settings, out)
    })
}

/// Makes a context of one rank, which needs no `MPI_Init` and outlives `MPI_Finalize`. A build
/// without MPI, where `PST_HAS_MPI` is 0, has only these. Derived datatypes need MPI to be running.
///
/// `PST_ERROR_SETTING`: a setting is unknown, or its value is not allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_context_create_serial(
    settings: *const c_char,
    out: *mut *mut ContextHandle,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    guard("pst_context_create_serial", || unsafe { create(Ok(HostComm::serial()), settings, out) })
}

/// Frees a context whose postmasters, channels and halos have been destroyed. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_context_destroy(context: *mut ContextHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle, and give it up.
    guard("pst_context_destroy", || unsafe {
        let ContextHandle { core, channels, .. } = handle(context)?;
        core.destroy(|| channels.close())?;
        free(context);
        Ok(())
    })
}

/// Frees a context without waiting for other ranks, as when one rank unwinds alone. It is also safe
/// after `MPI_Finalize`. Ranks that would wait for this one get `PST_ERROR_STATE`.
///
/// Its postmasters, channels and halos then refuse every call but destroy, which frees them at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_context_abandon(context: *mut ContextHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle, and give it up.
    guard("pst_context_abandon", || unsafe {
        handle(context)?.core.abandon();
        free(context);
        Ok(())
    })
}

/// This process's rank, or -1 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_rank(context: *const ContextHandle) -> c_int {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_rank", context, -1, |context| context.core.rank().0 as c_int) }
}

/// The number of ranks, or -1 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_size(context: *const ContextHandle) -> c_int {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_size", context, -1, |context| context.core.size() as c_int) }
}

/// Makes progress and serves the requests that have arrived, without waiting.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_poll(context: *mut ContextHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    guard("pst_poll", || unsafe { handle(context) }?.core.poll().map(drop))
}

/// Waits until it has served some requests, or for `seconds`, and sleeps while there are none.
/// `seconds` may be `INFINITY`. `served`, which may be NULL, gets their number: 0 if time ran out.
/// With nothing to serve, it gives `PST_ERROR_STATE` once any rank has abandoned the context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_serve(
    context: *mut ContextHandle,
    seconds: f64,
    served: *mut usize,
) -> Status {
    guard("pst_serve", || {
        // SAFETY: the header's conventions make the caller answer for the handle.
        let context = unsafe { handle(context) }?;
        if seconds.is_nan() || seconds < 0.0 {
            bail!(Argument, "the time limit is {seconds}, but must be 0 or more seconds");
        }
        let count = context
            .core
            .serve_for(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))?;
        // SAFETY: the header's conventions make the caller answer for the pointer.
        unsafe { store(served, count) };
        Ok(())
    })
}
