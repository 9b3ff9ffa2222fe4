//! MPI's state in this process, and its error codes.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use mpi_sys as sys;

use super::shim;
use crate::error::{Error, Result, bail, error};

/// What MPI allows the host's threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

/// Turns the code that `call` returned into an error with MPI's own text.
#[inline(always)]
pub fn check(code: c_int, call: &str) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(failure(code, call)) }
}

static FAILURES: AtomicU32 = AtomicU32::new(0);

/// How many of the library's calls to MPI have failed.
pub(super) fn failures() -> u32 {
    FAILURES.load(Ordering::Relaxed)
}

#[cold]
fn failure(code: c_int, call: &str) -> Error {
    FAILURES.fetch_add(1, Ordering::Relaxed);
    // SAFETY: the buffer has the size that MPI asks for.
    let text = read_text(shim::postillion_mpi_max_error_string(), |text, len| unsafe {
        sys::MPI_Error_string(code, text, len)
    });
    error!(Mpi, "{call} failed: {text}")
}

fn read_text(capacity: c_int, read: impl FnOnce(*mut c_char, &mut c_int) -> c_int) -> String {
    let mut text = vec![0_u8; capacity as usize + 1];
    read(text.as_mut_ptr().cast(), &mut 0);
    let len = text.iter().position(|&byte| byte == 0).unwrap_or(0);
    String::from_utf8_lossy(&text[..len]).trim_end().to_owned()
}

pub fn is_finalized() -> bool {
    let mut flag = 0;
    // SAFETY: MPI allows this call at any time, on any thread.
    unsafe { sys::MPI_Finalized(&mut flag) };
    flag != 0
}

fn is_initialized() -> bool {
    let mut flag = 0;
    // SAFETY: MPI allows this call at any time, on any thread.
    unsafe { sys::MPI_Initialized(&mut flag) };
    flag != 0
}

/// Whether the host runs MPI through a session. MPI has no call that tells.
static IN_SESSION: AtomicBool = AtomicBool::new(false);

/// Notes that the host has a communicator that is not predefined. Without `MPI_Init`, only a session
/// can have given it one.
pub fn note_communicator() -> Result<()> {
    IN_SESSION.fetch_or(cfg!(feature = "mpi") && !is_initialized(), Ordering::Relaxed);
    check_running()
}

/// Fails before `MPI_Init` and after `MPI_Finalize`, when the predefined communicators do not exist.
pub fn check_initialized() -> Result<()> {
    if cfg!(not(feature = "mpi")) {
        bail!(State, "this Postillion was built without MPI; use pst_context_create_serial");
    }
    if !is_initialized() {
        bail!(State, "MPI is not running; call MPI_Init or MPI_Init_thread first");
    }
    if is_finalized() { Err(finalized()) } else { Ok(()) }
}

/// Fails while most other calls would abort the job.
pub fn check_running() -> Result<()> {
    if IN_SESSION.load(Ordering::Relaxed) && !is_finalized() { Ok(()) } else { check_initialized() }
}

/// The error for work after `MPI_Finalize`.
pub fn finalized() -> Error {
    error!(State, "MPI_Finalize has been called; finish with Postillion before it")
}

pub fn thread_level() -> Result<ThreadLevel> {
    check_running()?;
    let mut level = 0;
    // SAFETY: MPI is running, and its constants never change.
    unsafe {
        check(sys::MPI_Query_thread(&mut level), "MPI_Query_thread")?;
        Ok(match level {
            _ if level == sys::RSMPI_THREAD_MULTIPLE => ThreadLevel::Multiple,
            _ if level == sys::RSMPI_THREAD_SERIALIZED => ThreadLevel::Serialized,
            _ if level == sys::RSMPI_THREAD_FUNNELED => ThreadLevel::Funneled,
            _ => ThreadLevel::Single,
        })
    }
}

/// The MPI library's description of itself, which may have several lines.
pub fn library_version() -> String {
    if cfg!(not(feature = "mpi")) {
        return "no MPI".into();
    }
    // SAFETY: MPI allows this call at any time, and the buffer has the size that it asks for.
    unsafe {
        read_text(sys::RSMPI_MAX_LIBRARY_VERSION_STRING, |text, len| {
            sys::MPI_Get_library_version(text, len)
        })
    }
}

/// This process's rank in `MPI_COMM_WORLD`, if there is one.
pub fn world_rank() -> Option<u32> {
    let (mut started, mut rank) = (0, 0);
    // SAFETY: MPI allows the first call at any time, and the second is made only while it runs.
    let known = unsafe {
        sys::MPI_Initialized(&mut started);
        started != 0 && !is_finalized() && sys::MPI_Comm_rank(sys::RSMPI_COMM_WORLD, &mut rank) == 0
    };
    known.then_some(rank as u32)
}

/// MPI's name for this host, or the system's while MPI is not running.
pub fn processor_name() -> Result<String> {
    if check_running().is_err() {
        return Ok(crate::sys::host::name());
    }
    // SAFETY: MPI is running, and the buffer has the size that it asks for.
    Ok(unsafe {
        read_text(sys::RSMPI_MAX_PROCESSOR_NAME, |text, len| sys::MPI_Get_processor_name(text, len))
    })
}

/// Has `MPI_Finalize` call `hook` first, while MPI still works. Only a process's first hook counts.
pub fn at_finalize(hook: fn()) -> Result<()> {
    static HOOK: OnceLock<fn()> = OnceLock::new();
    extern "C" fn run(_: sys::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        let _ = std::panic::catch_unwind(|| HOOK.get().map(|hook| hook()));
        0
    }
    check_running()?;
    if !is_initialized() || HOOK.set(hook).is_err() {
        return Ok(());
    }
    // SAFETY: MPI is running, and `run` has the type of a delete callback.
    check(unsafe { shim::postillion_mpi_at_finalize(run) }, "MPI_Comm_set_attr")
}
