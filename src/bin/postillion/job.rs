//! The command's MPI job. Here it is the host, so it starts and ends MPI, as the library never does.

use std::process::ExitCode;
use std::ptr::null_mut;
use std::time::Duration;

use mpi_sys as sys;
use postillion::tool::{Error, ErrorKind, ThreadLevel, launcher};

use crate::{Outcome, USAGE_STATUS};

pub struct Job {
    rank: i32,
}

impl Job {
    pub fn start(level: ThreadLevel) -> Self {
        let mut rank = 0;
        // SAFETY: `main` starts one job, before any other call to MPI, and MPI takes null arguments.
        // If either call fails, MPI says why and ends the process.
        unsafe {
            let multiple = level == ThreadLevel::Multiple;
            let level =
                if multiple { sys::RSMPI_THREAD_MULTIPLE } else { sys::RSMPI_THREAD_SINGLE };
            sys::MPI_Init_thread(null_mut(), null_mut(), level, &mut 0);
            sys::MPI_Comm_rank(sys::RSMPI_COMM_WORLD, &mut rank);
        }
        Self { rank }
    }

    /// The lowest rank on which `holds` does. Collective.
    pub fn first_where(&self, holds: bool) -> Option<i32> {
        let (own, mut first) = (if holds { self.rank } else { i32::MAX }, i32::MAX);
        // SAFETY: MPI is running, and each buffer is one integer.
        unsafe {
            let (own, first) = ((&raw const own).cast(), (&raw mut first).cast());
            sys::MPI_Allreduce(
                own,
                first,
                1,
                sys::RSMPI_INT32_T,
                sys::RSMPI_MIN,
                sys::RSMPI_COMM_WORLD,
            );
        }
        (first < i32::MAX).then_some(first)
    }

    pub fn rank(&self) -> i32 {
        self.rank
    }

    /// Ends MPI. Of the ranks that failed, the lowest says why. Collective.
    pub fn conclude(self, outcome: Outcome<()>) -> ExitCode {
        let report =
            || outcome.as_ref().inspect_err(|error| eprintln!("postillion: {error}")).is_ok();
        let kind = outcome.as_ref().err().and_then(|error| error.downcast_ref()).map(Error::kind);
        if kind == Some(ErrorKind::Timeout) {
            // The rank that was waited for might not come here either.
            report();
            // SAFETY: MPI is running.
            unsafe { sys::MPI_Abort(sys::RSMPI_COMM_WORLD, 1) };
        }
        let first = self.first_where(outcome.is_err());
        if first == Some(self.rank) {
            report();
        }
        let misused =
            self.first_where(matches!(kind, Some(ErrorKind::Argument | ErrorKind::Setting)));
        self.end(if misused.is_some() { USAGE_STATUS } else { first.is_some().into() })
    }

    /// Collective.
    pub fn end(self, status: u8) -> ExitCode {
        // A launcher kills the job when one rank fails, so none leaves until all have had their say.
        self.first_where(false);
        // Over TCP this MPI often hangs in MPI_Finalize if one rank gets there while another is
        // still in a call.
        if launcher::mpi_name().starts_with("MPICH 4.0") {
            std::thread::sleep(Duration::from_millis(200));
        }
        // SAFETY: MPI is running, and `self` was the last that could use it.
        unsafe { sys::MPI_Finalize() };
        status.into()
    }
}
