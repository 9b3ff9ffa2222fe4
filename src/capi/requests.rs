//! Sets and gets.

use std::ffi::{c_int, c_void};

use super::guard::{Status, array, bytes, guard, output, store};
use super::postmaster::{PostmasterHandle, with};
use crate::buffer;
use crate::context::MAX_DEPTH;
use crate::error::{Result, bail, error};
use crate::postmaster::{Address, Joined, Reply, Ticket, Values};

/// How deep handlers may nest by waiting in gets. A get beyond that gives `PST_ERROR_LIMIT`.
pub const PST_MAX_DEPTH: u32 = 512;

const _: () = assert!(PST_MAX_DEPTH == MAX_DEPTH);

/// Has `rank` run `handler` on a copy of `data`, when it next waits or polls. It never waits itself.
/// Requests from one rank to another start in the order made. A failure is reported by this rank's
/// next flush of that rank, or its next fence. A long run of sets, or any under `join=on`, may need
/// this rank's later calls to leave it: call `pst_dispatch` before blocking on their effect.
///
/// `PST_ERROR_LIMIT`: memory or `max_buffer` is used up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_set(
    postmaster: *mut PostmasterHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    data: *const c_void,
    size: usize,
) -> Status {
    let address = Address::new(handler, target);
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_set", postmaster, |it| match bytes(data, size)? {
            data if it.try_join_set(rank, address, data) => Ok(()),
            data if it.try_set(rank, address, data) => Ok(()),
            data => it.set(it.recipient(rank)?, address, data),
        })
    }
}

/// Begins a set without a copy. `*data` is aligned to 8 bytes, and the caller's to fill until
/// `pst_set_commit`. One set can be reserved at a time.
///
/// `PST_ERROR_STATE`: one is reserved already. `PST_ERROR_LIMIT`: as for `pst_set`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_set_reserve(
    postmaster: *mut PostmasterHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    size: usize,
    data: *mut *mut c_void,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_set_reserve", postmaster, |it| {
            let (data, to) = (output(data, "data")?, it.recipient(rank)?);
            data.write(it.set_reserve(to, Address::new(handler, target), size)?.as_ptr().cast());
            Ok(())
        })
    }
}

/// Makes the set that was reserved. It takes its place among the requests now.
///
/// `PST_ERROR_STATE`: none is reserved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_set_commit(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_set_commit", postmaster, |it| it.set_commit()) }
}

/// Cuts `data` into consecutive slices, of one size for each rank. Each rank with a size above 0
/// gets `prefix` and its slice, joined, as one set.
///
/// `PST_ERROR_LIMIT`: as for `pst_set`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_set_vec(
    postmaster: *mut PostmasterHandle,
    handler: u32,
    target: u64,
    prefix: *const c_void,
    prefix_size: usize,
    data: *const c_void,
    size_per_rank: *const usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    unsafe {
        with("pst_set_vec", postmaster, |it| {
            let sizes = array(size_per_rank, it.context().size(), "size_per_rank")?;
            let total = sizes.iter().fold(0, |total: usize, &size| total.saturating_add(size));
            let prefix = array(prefix.cast(), prefix_size, "prefix")?;
            it.set_vec(Address::new(handler, target), prefix, bytes(data, total)?, sizes)
        })
    }
}

/// What copies a get's items to `value`, which must be NULL or have `capacity` bytes, and stores their
/// size. No reference to `value` exists before the reply does, so until then handlers may use it.
#[inline(always)]
unsafe fn copier(
    value: *mut c_void,
    capacity: usize,
    size: *mut usize,
) -> Result<impl FnOnce(Joined<'_>) -> Result<()>> {
    if value.is_null() && capacity > 0 {
        bail!(Argument, "`value` is NULL, but its capacity is {capacity}");
    }
    Ok(move |joined: Joined<'_>| {
        let needed = joined.size();
        // SAFETY: the caller's promise.
        unsafe { store(size, needed) };
        if needed > capacity {
            bail!(Truncated, "the reply has {needed} bytes, but `value` has room for {capacity}");
        }
        if needed > 0 {
            // SAFETY: the caller's promise; the bytes are only written.
            joined.copy_to(unsafe { std::slice::from_raw_parts_mut(value.cast(), needed) });
        }
        Ok(())
    })
}

/// As `copier`, for one rank's items. It does nothing unless they fit, and says whether they did.
#[inline(always)]
unsafe fn plain_copier(
    value: *mut c_void,
    capacity: usize,
    size: *mut usize,
) -> impl Fn(&[u8]) -> bool {
    move |items| {
        let fits = !value.is_null() && items.len() <= capacity;
        if fits {
            // SAFETY: the caller's promise; the bytes are only written.
            unsafe {
                buffer::copy(std::slice::from_raw_parts_mut(value.cast(), items.len()), items);
                store(size, items.len());
            }
        }
        fits
    }
}

/// Has `rank` run the getter `handler`, waits, and copies its items, joined, to `value`. `size`, which
/// may be NULL, gets their size. If that exceeds `capacity`, nothing is copied and the call returns
/// `PST_ERROR_TRUNCATED`. After a timeout the get is abandoned, and `value` is never written.
///
/// `PST_ERROR_HANDLER`: the getter failed, or is not registered. `PST_ERROR_LIMIT`: handlers nest too
/// deeply. `PST_ERROR_STATE`: `rank` has abandoned the context, or is this rank during a hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_get(
    postmaster: *mut PostmasterHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    args: *const c_void,
    args_size: usize,
    value: *mut c_void,
    capacity: usize,
    size: *mut usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    unsafe {
        with("pst_get", postmaster, |it| {
            let (args, copy) =
                (array(args.cast(), args_size, "args")?, copier(value, capacity, size)?);
            it.get(
                rank,
                Address::new(handler, target),
                args,
                plain_copier(value, capacity, size),
                copy,
            )
        })
    }
}

/// Stores the values that `get` makes in `out`, which must be NULL or writable.
unsafe fn give(out: *mut *mut Values, get: impl FnOnce() -> Result<Box<Values>>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { output(out, "out") }?.write(std::ptr::null_mut());
    let values = Box::into_raw(get()?);
    // SAFETY: the caller's promise.
    unsafe { store(out, values) };
    Ok(())
}

/// As `pst_get`, from one rank or several, with the items kept apart and in rank order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_get_vec(
    postmaster: *mut PostmasterHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    args: *const c_void,
    args_size: usize,
    out: *mut *mut Values,
) -> Status {
    let address = Address::new(handler, target);
    // SAFETY: the header's conventions make the caller answer for the pointers.
    unsafe {
        with("pst_get_vec", postmaster, |it| {
            give(out, || {
                it.get_vec(it.recipient(rank)?, address, array(args.cast(), args_size, "args")?)
            })
        })
    }
}

/// Begins a get from one rank or several, without waiting. End or cancel each one.
///
/// `PST_ERROR_LIMIT`: the gets in flight and their replies fill `max_buffer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_get_begin(
    postmaster: *mut PostmasterHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    args: *const c_void,
    args_size: usize,
    out: *mut Ticket,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    unsafe {
        with("pst_get_begin", postmaster, |it| {
            let (out, args) = (output(out, "out")?, array(args.cast(), args_size, "args")?);
            out.write(it.get_begin(rank, Address::new(handler, target), args)?);
            Ok(())
        })
    }
}

/// Says whether ending a get would have to wait no more. It serves no request, not even this rank's
/// own: a loop around it also calls `pst_poll`. Such a loop counts as a wait.
///
/// `PST_ERROR_ARGUMENT`: the ticket is spent. `PST_ERROR_TIMEOUT`, `PST_ERROR_STATE`: as for `pst_get`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_get_test(
    postmaster: *mut PostmasterHandle,
    ticket: Ticket,
    done: *mut c_int,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_get_test", postmaster, |it| {
            output(done, "done")?.write(it.get_test(ticket)?.into());
            Ok(())
        })
    }
}

/// Waits for a get, and copies its items as `pst_get` does. `PST_OK` and `PST_ERROR_HANDLER` spend the
/// ticket. After any other status, a truncation or timeout say, it is still good.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_get_end(
    postmaster: *mut PostmasterHandle,
    ticket: Ticket,
    value: *mut c_void,
    capacity: usize,
    size: *mut usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    unsafe {
        with("pst_get_end", postmaster, |it| {
            if it.try_get_end(ticket, plain_copier(value, capacity, size)) {
                Ok(())
            } else {
                it.get_end(ticket, copier(value, capacity, size)?)
            }
        })
    }
}

/// As `pst_get_end`, with the items kept apart as by `pst_get_vec`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_get_end_vec(
    postmaster: *mut PostmasterHandle,
    ticket: Ticket,
    out: *mut *mut Values,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe { with("pst_get_end_vec", postmaster, |it| give(out, || it.get_end_vec(ticket))) }
}

/// Spends a ticket without waiting. The getter still runs, and its reply is dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_get_cancel(
    postmaster: *mut PostmasterHandle,
    ticket: Ticket,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_get_cancel", postmaster, |it| it.get_cancel(ticket)) }
}

/// Adds a copy of one item to a getter's reply. If that fails for lack of memory, so does the get.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_reply_append(
    reply: *mut Reply,
    item: *const c_void,
    size: usize,
) -> Status {
    guard("pst_reply_append", || {
        // SAFETY: the header's conventions make the caller answer for both pointers.
        let (reply, item) = unsafe { (reply.as_mut(), array(item.cast(), size, "item")?) };
        reply.ok_or_else(|| error!(Argument, "the reply is NULL"))?.append(item)
    })
}

/// Hands all of this rank's sets and gets to the transport, so that they reach a target that serves
/// even if this rank then blocks in MPI. It never waits, and handlers may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_dispatch(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_dispatch", postmaster, |it| it.dispatch()) }
}

/// Waits until this rank's sets to `rank` have run, and reports those that failed.
///
/// `PST_ERROR_HANDLER`: a set failed. `PST_ERROR_TIMEOUT`: call again to go on. `PST_ERROR_STATE`: in a
/// handler, or `rank` has abandoned the context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_flush(postmaster: *mut PostmasterHandle, rank: c_int) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_flush", postmaster, |it| it.flush(it.recipient(rank)?)) }
}

/// Returns when every request made before it on any rank, and every request that those caused, has
/// been served. Collective.
///
/// `PST_ERROR_HANDLER`: a set of this rank's failed. `PST_ERROR_TIMEOUT`: call again to go on.
/// `PST_ERROR_MISMATCH`: ranks are in different collectives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_fence(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_fence", postmaster, |it| it.fence()) }
}

/// Serves none of this postmaster's requests until `pst_release`. Holds nest. Meanwhile the calls
/// that must serve give `PST_ERROR_STATE`: exchange, fence, destroy, and a get or flush that involves
/// this rank itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_hold(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_hold", postmaster, |it| it.hold()) }
}

/// Ends one `pst_hold`. What has queued up is served by the next call that waits or polls.
///
/// `PST_ERROR_STATE`: nothing is held.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_release(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_release", postmaster, |it| it.release()) }
}
