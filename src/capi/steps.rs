//! Exchanges, and the reductions that ride on them.

use std::ffi::{c_char, c_int};

use super::guard::{Status, output, query, store};
use super::lanes::rank_list;
use super::postmaster::{PostmasterHandle, with};
use super::reduce::operation;
use crate::postmaster::{Operand, SLOTS};

/// How many values a step can reduce.
pub const PST_REDUCE_SLOTS: u32 = 16;

const _: () = assert!(PST_REDUCE_SLOTS as usize == SLOTS);

/// Ends the step, and runs the handlers of all that was sent to this rank in it. Collective.
///
/// A handler that fails or is missing stops nothing: the call finishes, then returns
/// `PST_ERROR_HANDLER`. After `PST_ERROR_TIMEOUT`, calling it again goes on waiting.
/// `PST_ERROR_MISMATCH`: ranks are in different collectives, or disagree on reductions.
/// `PST_ERROR_STATE`: an exchange has begun, requests are held, or a peer has abandoned its context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_exchange(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_exchange", postmaster, |it| it.exchange()) }
}

/// The first half of `pst_exchange`, which does not wait. What is sent from now on, on any lane,
/// belongs to the next step. Collective. Until `pst_exchange_end`, peers may need this rank's calls of
/// MPI or of the library; a wait in another context on this thread will do. `PST_ERROR_STATE` as for
/// `pst_exchange`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_exchange_begin(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_exchange_begin", postmaster, |it| it.exchange_begin()) }
}

/// Moves a begun exchange along, and says whether `pst_exchange_end` would have to wait no more.
/// It runs no handler. `PST_ERROR_STATE`: no exchange has begun.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_exchange_test(
    postmaster: *mut PostmasterHandle,
    done: *mut c_int,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_exchange_test", postmaster, |it| {
            output(done, "done")?.write(it.exchange_test()?.into());
            Ok(())
        })
    }
}

/// The second half of `pst_exchange`: waits, and runs the handlers. All ranks must place it alike
/// among this context's other collective calls. It fails as `pst_exchange` does, and with
/// `PST_ERROR_STATE` if no exchange has begun.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_exchange_end(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_exchange_end", postmaster, |it| it.exchange_end()) }
}

/// Exchanges until a step in which no rank sent or requested anything. Collective. `steps`, which may
/// be NULL, gets their number. Reductions ride on the first, and streams gather the items of all. It
/// fails as `pst_exchange` does, and reports the first failure of a handler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_quiesce(postmaster: *mut PostmasterHandle, steps: *mut u64) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_quiesce", postmaster, |it| {
            let (count, outcome) = it.quiesce()?;
            store(steps, count);
            outcome
        })
    }
}

/// Declares the ranks that this one sends to. Collective, with nothing queued. The lists need not
/// mirror each other. From then on a send to any other rank but itself is refused, and the algorithm
/// is `neighbors`, unless the `exchange` setting forbids it. Sets and gets may still go anywhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_declare_neighbors(
    postmaster: *mut PostmasterHandle,
    ranks: *const c_int,
    rank_count: c_int,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_declare_neighbors", postmaster, |it| {
            it.declare_neighbors(rank_list(ranks, rank_count))
        })
    }
}

/// The step that a send made now belongs to, from 0. It is 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_step(postmaster: *const PostmasterHandle) -> u64 {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_step", postmaster, 0, |it| it.0.step().0) }
}

/// The algorithm in use, such as "direct", or "" for NULL. The string lasts for ever.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_exchange_name(postmaster: *const PostmasterHandle) -> *const c_char {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_exchange_name", postmaster, c"", |it| it.0.exchange_name()) }.as_ptr()
}

/// Folds `value` into `slot` of the next exchange's reductions. In a step, all ranks must use the
/// same slots, with the same types and operations. The result has the same bits on every rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_reduce_double(
    postmaster: *mut PostmasterHandle,
    slot: u32,
    op: u32,
    value: f64,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe {
        with("pst_reduce_double", postmaster, |it| {
            it.reduce(slot, operation(op)?, Operand::Double(value))
        })
    }
}

/// `pst_reduce_double` for an integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_reduce_int64(
    postmaster: *mut PostmasterHandle,
    slot: u32,
    op: u32,
    value: i64,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe {
        with("pst_reduce_int64", postmaster, |it| {
            it.reduce(slot, operation(op)?, Operand::Integer(value))
        })
    }
}

/// What the last exchange reduced in `slot`. That exchange's handlers can already read it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_reduced_double(
    postmaster: *const PostmasterHandle,
    slot: u32,
    value: *mut f64,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_reduced_double", postmaster, |it| {
            output(value, "value")?.write(it.reduced_double(slot)?);
            Ok(())
        })
    }
}

/// `pst_reduced_double` for an integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_reduced_int64(
    postmaster: *const PostmasterHandle,
    slot: u32,
    value: *mut i64,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_reduced_int64", postmaster, |it| {
            output(value, "value")?.write(it.reduced_integer(slot)?);
            Ok(())
        })
    }
}
