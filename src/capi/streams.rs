//! Streams, and the writers that push items into them.

use std::ffi::{c_int, c_void};
use std::rc::Rc;

use super::guard::{Handle, Status, array, guard, handle, output};
use super::lanes::{self, LaneHandle};
use super::postmaster::{PostmasterHandle, with};
use crate::abi::WriterHead;
use crate::buffer;
use crate::error::{Result, error};
use crate::postmaster::lanes::Outlet;
use crate::postmaster::{Batch, Stream};

/// Items of one size, sent with no header and received as arrays.
#[cfg_attr(true, repr(transparent))] // Hidden from cbindgen, so that C sees an opaque type.
pub struct StreamHandle(Stream);

impl Handle for StreamHandle {
    const NAME: &'static str = "stream";
}

/// The outlet that a writer is the start of. The writer must be NULL or live, and its lane in no
/// other thread's use.
#[inline(always)]
unsafe fn outlet<'a>(writer: *mut WriterHead) -> Result<&'a Outlet> {
    // SAFETY: the caller's promise.
    unsafe { writer.cast::<Outlet>().as_ref() }
        .ok_or_else(|| error!(Argument, "the writer is NULL"))
}

/// Gives the stream `id`: the same one each time. Every rank that gets its items must have opened it,
/// with the same `item_size`, before the exchange that brings them.
///
/// `PST_ERROR_ARGUMENT`: `item_size` is 0, or not what the stream was opened with.
/// `PST_ERROR_LIMIT`: it is above 1 GiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_stream_open(
    postmaster: *mut PostmasterHandle,
    id: u32,
    item_size: usize,
    out: *mut *mut StreamHandle,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_stream_open", postmaster, |it| {
            output(out, "out")?.write(Rc::as_ptr(&it.stream(id, item_size)?).cast_mut().cast());
            Ok(())
        })
    }
}

/// Gives `lane`'s writer for `stream`'s items to `rank`: the same one each time. Opening it and
/// pushing are uses of the lane. A broadcast's items are stored once.
///
/// `PST_ERROR_ARGUMENT`: the stream and the lane are of different postmasters, or `rank` is no declared
/// neighbor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_writer_open(
    stream: *mut StreamHandle,
    lane: *mut LaneHandle,
    rank: c_int,
    out: *mut *mut WriterHead,
) -> Status {
    guard("pst_writer_open", || {
        // SAFETY: the header's conventions make the caller answer for the pointers.
        let (stream, lane, out) =
            unsafe { (handle(stream)?, lanes::lane(lane, "lane")?, output(out, "out")?) };
        out.write(
            std::ptr::from_ref(lane.outlet(&stream.0, lane.recipient(rank)?)?).cast_mut().cast(),
        );
        Ok(())
    })
}

/// Appends a copy of `count` items. `item_size` must be the stream's.
///
/// `PST_ERROR_LIMIT`: `max_buffer` or memory is used up. After an abandon or a failure of the context,
/// pushes go nowhere, and give its error once the writer needs room. The other pushes do the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_push_array(
    writer: *mut WriterHead,
    items: *const c_void,
    item_size: usize,
    count: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    guard("pst_push_array", || unsafe {
        let outlet = outlet(writer)?;
        let items = array(items.cast::<u8>(), outlet.measure(item_size, count)?, "items")?;
        outlet.reserve(items.len()).map(|mut room| buffer::copy(room.as_mut(), items))
    })
}

/// Appends `count` items without a copy. `*items` is the caller's to fill until its next call on the
/// writer's lane, or its next exchange.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_push_reserve(
    writer: *mut WriterHead,
    count: usize,
    items: *mut *mut c_void,
) -> Status {
    guard("pst_push_reserve", || {
        // SAFETY: the header's conventions make the caller answer for both pointers.
        let (outlet, items) = unsafe { (outlet(writer)?, output(items, "items")?) };
        items.write(outlet.reserve(outlet.measure(outlet.item_size(), count)?)?.as_ptr().cast());
        Ok(())
    })
}

/// Gives what the last exchange brought: one batch for each writer that had items for this rank. They
/// are in order of source, then lane, then recipient: this rank, all ranks, the other ranks.
///
/// Any thread may call this and read the items in place, also after `pst_exchange_begin`, until the
/// next call of `pst_exchange`, `pst_exchange_end` or `pst_quiesce`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_stream_read(
    stream: *const StreamHandle,
    batches: *mut *const Batch,
    count: *mut usize,
) -> Status {
    guard("pst_stream_read", || {
        // SAFETY: the header's conventions make the caller answer for the pointers.
        let (stream, batches, count) =
            unsafe { (handle(stream)?, output(batches, "batches")?, output(count, "count")?) };
        batches.write(stream.0.batches().cast());
        count.write(stream.0.batches().len());
        Ok(())
    })
}
