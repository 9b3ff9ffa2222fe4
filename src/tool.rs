//! What the `postillion` command needs from the library. No other program may rely on it.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use crate::capi::context::{ContextHandle, pst_context_create, pst_context_destroy};
use crate::capi::guard::{PST_OK, Status, pst_last_error};
use crate::capi::postmaster::CHost;
use crate::error::error;
use crate::postmaster::Postmaster;
use crate::ring_timing;

pub use crate::context::Context;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::ids::Rank;
pub use crate::mpi::launcher;
pub use crate::mpi::runtime::{self, ThreadLevel};
pub use crate::output::{Print, print};
pub use crate::ring_timing::{
    Circuit, DEFAULT_SIZES, DEFAULT_TESTS, Fit, HOP_SIZES, Hop, MOST_SIZES, MOST_TESTS, Plan,
    Reach, Report, Via,
};
pub use crate::settings::Settings;
pub use crate::settings::value::{parse_size, show_size};
pub use crate::trace::{FORMAT as TRACE_FORMAT, VERSION as TRACE_VERSION};

/// A context on `MPI_COMM_WORLD`, made as a simulator makes one. Every call but `context` is collective.
pub struct Session(*mut ContextHandle);

impl Session {
    pub fn create(settings: &str) -> Result<Self> {
        let settings =
            CString::new(settings).map_err(|_| error!(Setting, "the settings hold a NUL"))?;
        let mut context = null_mut();
        // SAFETY: the communicator is MPI's own, and both pointers are to locals.
        outcome(unsafe {
            pst_context_create(crate::mpi::world(), settings.as_ptr(), &mut context)
        })?;
        Ok(Self(context))
    }

    fn handle(&self) -> &ContextHandle {
        // SAFETY: the context lives until `destroy` takes `self`.
        unsafe { &*self.0 }
    }

    pub fn context(&self) -> &Context {
        &self.handle().core
    }

    pub fn time_ring(&self, plan: Result<Plan>) -> Result<Report> {
        ring_timing::time(&self.handle().core, &self.handle().channels, plan)
    }

    /// How a postmaster chooses its exchange algorithm in this job.
    pub fn exchange_account(&self) -> Result<String> {
        let postmaster = Postmaster::<CHost>::create(&self.handle().core, Ok(()))?;
        let account = postmaster.exchange_account();
        postmaster.destroy()?.map(|()| account)
    }

    pub fn destroy(self) -> Result<()> {
        // SAFETY: the context is live, and `self` was the only way to it.
        outcome(unsafe { pst_context_destroy(self.0) })
    }
}

/// What a C call's status means to a caller in Rust.
fn outcome(status: Status) -> Result<()> {
    if status == PST_OK {
        return Ok(());
    }
    // SAFETY: the text lasts until this thread's next failure.
    let text = unsafe { CStr::from_ptr(pst_last_error()) }.to_string_lossy();
    Err(Error::new(ErrorKind::from_number(status as u64 - 1), text))
}
