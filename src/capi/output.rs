//! Ordered output.

use std::ffi::{c_char, c_int};

use libc::FILE;

use super::context::ContextHandle;
use super::guard::{self, Status, array, guard, handle, query};
use crate::context::Context;
use crate::error::{Result, bail};
use crate::ids::Rank;
use crate::output::{self, Print};
use crate::sys::file::HostFile;
use crate::{memory, mpi};

/// Prints the texts alone, byte for byte, without a `COMM.RANK = r` line above each.
pub const PST_PRINT_QUIET: u32 = 1;

fn check_file(file: &HostFile, context: &Context) -> Result<()> {
    if file.is_null() && context.is_io_rank() {
        bail!(Argument, "`file` is NULL on the I/O rank; give stdout or an open file");
    }
    Ok(())
}

/// `text` is `None` if it is missing, which matters only on a rank that is listed.
unsafe fn print(
    call: &'static str,
    context: *mut ContextHandle,
    mut stream: HostFile,
    text: Result<Option<&[u8]>>,
    (ranks, rank_count): (*const c_int, c_int),
    flags: u32,
) -> Result<()> {
    // SAFETY: the header's conventions make the caller answer for the handle.
    let context = &*unsafe { handle(context) }?.core;
    let checked = check_file(&stream, context).and_then(|()| {
        if flags & !PST_PRINT_QUIET != 0 {
            bail!(Argument, "`flags` is {flags}; it takes 0 or PST_PRINT_QUIET");
        }
        let ranks = match usize::try_from(rank_count) {
            _ if ranks.is_null() => None,
            Err(_) => bail!(Argument, "`rank_count` is {rank_count}, but cannot be negative"),
            // SAFETY: the header's conventions make the caller answer for the list.
            Ok(count) => Some(unsafe { array(ranks, count, "ranks") }?),
        };
        let check = |ranks: &[c_int]| {
            ranks.iter().try_for_each(|&rank| mpi::rank_or_null(rank, context.size()).map(drop))?;
            memory::collect(ranks.iter().filter_map(|&rank| rank.try_into().ok()).map(Rank))
        };
        let ranks: Option<Vec<_>> = ranks.map(check).transpose()?;
        let text = text?;
        if text.is_none() && ranks.as_ref().is_none_or(|ranks| ranks.contains(&context.rank())) {
            bail!(Argument, "the text is NULL, or could not be formatted; \"\" prints nothing");
        }
        Ok(Print { text: text.unwrap_or_default(), ranks, quiet: flags == PST_PRINT_QUIET })
    });
    output::print(context, call, checked, &mut stream)
}

unsafe fn hostinfo(
    call: &'static str,
    context: *mut ContextHandle,
    mut stream: HostFile,
) -> Status {
    guard(call, || {
        // SAFETY: the header's conventions make the caller answer for the handle.
        let context = &unsafe { handle(context) }?.core;
        output::hostinfo(context, call, check_file(&stream, context), &mut stream)
    })
}

/// The rank that writes ordered output, which the `io_rank` setting chooses, or -1 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_io_rank(context: *const ContextHandle) -> c_int {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_io_rank", context, -1, |context| context.core.settings().io_rank as c_int) }
}

/// Prints the `text` of each of `ranks`, in that order, on the I/O rank's stdout, and flushes it.
/// `ranks == NULL` means every rank. Each text stands under `COMM.RANK = r` and ends its line,
/// unless `flags` is `PST_PRINT_QUIET`. A rank that is not listed may pass a NULL text.
///
/// Collective, with the same list and flags on every rank. If it fails on one, it fails on all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_print(
    context: *mut ContextHandle,
    text: *const c_char,
    ranks: *const c_int,
    rank_count: c_int,
    flags: u32,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the pointers.
    guard("pst_print", || unsafe {
        let text = Ok(guard::text(text).map(|text| text.to_bytes()));
        print("pst_print", context, HostFile::stdout(), text, (ranks, rank_count), flags)
    })
}

/// As `pst_print`, for `size` bytes of any kind, to the I/O rank's `file`. Other ranks' `file` is
/// ignored. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_write(
    context: *mut ContextHandle,
    file: *mut FILE,
    text: *const c_char,
    size: usize,
    ranks: *const c_int,
    rank_count: c_int,
    flags: u32,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the pointers.
    guard("pst_write", || unsafe {
        let text = (size == 0 || !text.is_null()).then(|| array(text.cast(), size, "text"));
        print(
            "pst_write",
            context,
            HostFile::new(file),
            text.transpose(),
            (ranks, rank_count),
            flags,
        )
    })
}

/// Prints a line with the host, the rank and the size for every rank, in rank order, on the I/O
/// rank's stdout. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_hostinfo(context: *mut ContextHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { hostinfo("pst_hostinfo", context, HostFile::stdout()) }
}

/// As `pst_hostinfo`, to the I/O rank's `file`. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_write_hostinfo(
    context: *mut ContextHandle,
    file: *mut FILE,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the stream.
    unsafe { hostinfo("pst_write_hostinfo", context, HostFile::new(file)) }
}
