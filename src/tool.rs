//! What the `postillion` command needs from the library. No other program may rely on it.

use std::ffi::CString;
use std::ptr::null_mut;

use crate::capi::context::{ContextHandle, pst_context_create, pst_context_destroy};
use crate::capi::postmaster::{pst_postmaster_create, pst_postmaster_destroy};
use crate::capi::ring_timing::{self, outcome};
use crate::capi::select::exchange_account;
use crate::error::error;

pub use crate::context::Context;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::ids::Rank;
pub use crate::mpi::launcher;
pub use crate::mpi::runtime::{self, ThreadLevel};
pub use crate::output::{Print, print};
pub use crate::ring_timing::{
    Circuit, DEFAULT_SIZES, DEFAULT_TESTS, Fit, HOP_SIZES, Hop, Kind, MOST_SIZES, MOST_TESTS, Plan,
    Report, Via,
};
pub use crate::settings::Settings;
pub use crate::settings::value::{parse_size, show_size};

/// A context on `MPI_COMM_WORLD`, made as a simulator makes one. Every call but `context` is collective.
pub struct Session(*mut ContextHandle);

impl Session {
    pub fn create(settings: &str) -> Result<Self> {
        let settings =
            CString::new(settings).map_err(|_| error!(Setting, "the settings hold a NUL"))?;
        let mut context = null_mut();
        // SAFETY: the communicator is MPI's own, and both pointers are to locals.
        outcome(unsafe {
            pst_context_create(mpi_sys::RSMPI_COMM_WORLD, settings.as_ptr(), &mut context)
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
        ring_timing::time(self.handle(), plan)
    }

    /// How a postmaster chooses its exchange algorithm in this job.
    pub fn exchange_account(&self) -> Result<String> {
        let mut postmaster = null_mut();
        // SAFETY: the context is live, and the postmaster is used only between these two calls.
        unsafe {
            outcome(pst_postmaster_create(self.0, &mut postmaster))?;
            let account = exchange_account(&*postmaster);
            outcome(pst_postmaster_destroy(postmaster)).map(|()| account)
        }
    }

    pub fn destroy(self) -> Result<()> {
        // SAFETY: the context is live, and `self` was the only way to it.
        outcome(unsafe { pst_context_destroy(self.0) })
    }
}
