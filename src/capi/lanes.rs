//! Sending, on lane 0 or on a thread's own lane.

use std::ffi::{c_int, c_void};

use super::guard::{PST_OK, Status, array, bytes, guard, output};
use super::postmaster::{PostmasterHandle, with};
use crate::buffer;
use crate::error::{Result, bail, error};
use crate::ids::LaneId;
use crate::postmaster::Address;
use crate::postmaster::lanes::Lane;

/// A send queue that one thread at a time may use, without locks.
#[cfg_attr(true, repr(transparent))] // Hidden from cbindgen, so that C sees an opaque type.
pub struct LaneHandle(Lane);

/// A postmaster's lane 0, or NULL for NULL.
#[inline(always)]
unsafe fn first_lane(postmaster: *const PostmasterHandle) -> *mut LaneHandle {
    // SAFETY: the caller's promise that the handle is NULL or live.
    unsafe { postmaster.as_ref() }
        .map_or(std::ptr::null_mut(), |it| handle_of(it.0.lanes().first()))
}

#[inline(always)]
fn handle_of(lane: &Lane) -> *mut LaneHandle {
    std::ptr::from_ref(lane).cast_mut().cast()
}

/// The lane behind a handle, which must be NULL or live, and in no other thread's use. `name` is the
/// argument that it came from.
#[inline(always)]
pub(super) unsafe fn lane<'a>(lane: *mut LaneHandle, name: &str) -> Result<&'a Lane> {
    // SAFETY: the caller's promise.
    unsafe { lane.cast::<Lane>().as_ref() }.ok_or_else(|| error!(Argument, "the {name} is NULL"))
}

#[inline(always)]
unsafe fn send(
    names: &[&str; 2],
    on: *mut LaneHandle,
    rank: c_int,
    address: Address,
    data: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: the caller's promise for both pointers. A size that fits in a queue is a sane one.
    // Nothing on the fast way can panic, so it needs no guard.
    unsafe {
        if let Some(LaneHandle(lane)) = on.as_ref().filter(|_| !data.is_null())
            && let Some(mut room) = lane.try_reserve(rank, address, size)
        {
            buffer::copy(room.as_mut(), std::slice::from_raw_parts(data.cast(), size));
            return PST_OK;
        }
        send_otherwise(names, on, rank, address, data, size)
    }
}

#[inline(never)]
unsafe fn send_otherwise(
    [call, name]: &[&str; 2],
    on: *mut LaneHandle,
    rank: c_int,
    address: Address,
    data: *const c_void,
    size: usize,
) -> Status {
    guard(call, || {
        // SAFETY: the caller's promise for both pointers.
        let (lane, payload) = unsafe { (lane(on, name)?, bytes(data, size)?) };
        lane.send(lane.recipient(rank)?, address, payload)
    })
}

#[inline(always)]
unsafe fn reserve(
    [call, name]: [&str; 2],
    on: *mut LaneHandle,
    rank: c_int,
    address: Address,
    size: usize,
    data: *mut *mut c_void,
) -> Status {
    guard(call, || {
        // SAFETY: the caller's promise for both pointers.
        let (lane, data) = unsafe { (lane(on, name)?, output(data, "data")?) };
        let room = match lane.try_reserve(rank, address, size) {
            Some(room) => room,
            None => lane.reserve(lane.recipient(rank)?, address, size)?,
        };
        data.write(room.as_ptr().cast());
        Ok(())
    })
}

/// A list of ranks, which must be NULL or readable.
pub(super) unsafe fn rank_list<'a>(ranks: *const c_int, count: c_int) -> Result<&'a [c_int]> {
    if count < 0 {
        bail!(Argument, "`rank_count` is {count}, but must be 0 or more");
    }
    // SAFETY: the caller's promise.
    unsafe { array(ranks, count as usize, "ranks") }
}

/// Queues a copy of `data` on lane 0 for `rank`, whose handler runs in the exchange that ends this
/// step. A broadcast is stored once.
///
/// `PST_ERROR_ARGUMENT`: `rank` is no declared neighbor. `PST_ERROR_LIMIT`: `max_buffer` or memory is
/// used up. The other sends, reserves and multicasts have the same statuses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_send(
    postmaster: *mut PostmasterHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    data: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        send(
            &["pst_send", "postmaster"],
            first_lane(postmaster),
            rank,
            Address::new(handler, target),
            data,
            size,
        )
    }
}

/// Queues a message on lane 0 without a copy. `*data` is aligned to 8 bytes, and the caller's to fill
/// until its next call on that lane or its next exchange.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_reserve(
    postmaster: *mut PostmasterHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    size: usize,
    data: *mut *mut c_void,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        reserve(
            ["pst_reserve", "postmaster"],
            first_lane(postmaster),
            rank,
            Address::new(handler, target),
            size,
            data,
        )
    }
}

/// As `pst_send` to each of `ranks`, which must differ, with a large message stored once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_multicast(
    postmaster: *mut PostmasterHandle,
    ranks: *const c_int,
    rank_count: c_int,
    handler: u32,
    target: u64,
    data: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    guard("pst_multicast", || unsafe {
        let lane = lane(first_lane(postmaster), "postmaster")?;
        lane.multicast(
            rank_list(ranks, rank_count)?,
            Address::new(handler, target),
            bytes(data, size)?,
        )
    })
}

/// Gives the lane `index`, from 0 to 65535: the same one each time. Any thread may call this.
/// Delivery is by source, then lane, then order of sending.
///
/// No lane may be in use while an exchange begins, or while neighbors are declared. One may be
/// while the context is abandoned.
///
/// `PST_ERROR_LIMIT`: `index` is above 65535.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_lane_open(
    postmaster: *mut PostmasterHandle,
    index: u32,
    out: *mut *mut LaneHandle,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers. `open` touches only
    // what is behind a lock or atomic, so other threads may be in other calls.
    unsafe {
        with("pst_lane_open", postmaster, |it| {
            output(out, "out")?.write(handle_of(it.lanes().open(LaneId(index))?));
            Ok(())
        })
    }
}

/// `pst_send` on this lane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_lane_send(
    lane: *mut LaneHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    data: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        send(&["pst_lane_send", "lane"], lane, rank, Address::new(handler, target), data, size)
    }
}

/// `pst_reserve` on this lane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_lane_reserve(
    lane: *mut LaneHandle,
    rank: c_int,
    handler: u32,
    target: u64,
    size: usize,
    data: *mut *mut c_void,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        reserve(["pst_lane_reserve", "lane"], lane, rank, Address::new(handler, target), size, data)
    }
}

/// `pst_multicast` on this lane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_lane_multicast(
    lane: *mut LaneHandle,
    ranks: *const c_int,
    rank_count: c_int,
    handler: u32,
    target: u64,
    data: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    guard("pst_lane_multicast", || unsafe {
        let lane = self::lane(lane, "lane")?;
        lane.multicast(
            rank_list(ranks, rank_count)?,
            Address::new(handler, target),
            bytes(data, size)?,
        )
    })
}

/// Drops the messages, items and reduction operands that this rank has queued for the step, lets go of
/// the last step's batches, and frees their memory. It is local: other ranks' messages still come.
/// Lanes, streams and writers stay valid, but none may be in use. Sets and gets are not touched.
///
/// `PST_ERROR_STATE`: an exchange is in progress.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_reset_step(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_reset_step", postmaster, |it| it.reset_step()) }
}
