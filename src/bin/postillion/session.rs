//! The command's context, made through the C calls so that it is what a simulator would get.

use std::ffi::CString;
use std::ptr::null_mut;

use postillion::capi::context::{ContextHandle, pst_context_create, pst_context_destroy};
use postillion::capi::postmaster::{pst_postmaster_create, pst_postmaster_destroy};
use postillion::capi::ring_timing::{self, outcome};
use postillion::capi::select::exchange_account;
use postillion::context::Context;
use postillion::error::Result;
use postillion::ring_timing::{Plan, Report};

use crate::Outcome;

/// A context on `MPI_COMM_WORLD`. Every call but `context` is collective.
pub struct Session(*mut ContextHandle);

impl Session {
    pub fn create(settings: &str) -> Outcome<Self> {
        let (settings, mut context) = (CString::new(settings)?, null_mut());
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

    pub fn destroy(self) -> Outcome<()> {
        // SAFETY: the context is live, and `self` was the only way to it.
        Ok(outcome(unsafe { pst_context_destroy(self.0) })?)
    }
}
