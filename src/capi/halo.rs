//! Halos in place.

use std::ffi::{c_int, c_void};

use super::context::ContextHandle;
use super::guard::{Handle, Status, array, guard, handle, output};
use super::reduce::{
    PST_TYPE_DOUBLE, PST_TYPE_FLOAT, PST_TYPE_INT32, PST_TYPE_INT64, PST_TYPE_UINT32,
    PST_TYPE_UINT64,
};
use crate::error::{Result, bail, error};
use crate::memory;
use crate::mpi::MPI_Datatype;
use crate::mpi::datatype::{self, Element};
use crate::partitioned::halo::{Face, Halo, HaloAction, HaloArray, Places, Summand};

/// Places in the host's arrays that are exchanged with the same neighbours, any number of times.
pub struct HaloHandle(Halo);

impl Handle for HaloHandle {
    const NAME: &'static str = "halo";
}

/// The region is read, and sent to the rank.
pub const PST_HALO_SEND: u32 = 1;
/// The region is overwritten with what the rank sends.
pub const PST_HALO_RECEIVE: u32 = 2;
/// What the rank sends is added to the region. Integers wrap around.
pub const PST_HALO_ADD: u32 = 3;

/// In place of an array's number: the same region of each of the halo's arrays, in turn.
pub const PST_ALL_ARRAYS: c_int = -1;

fn natural<T: TryFrom<c_int>>(value: c_int, name: &str) -> Result<T> {
    value.try_into().map_err(|_| error!(Argument, "the {name} is {value}, but must be 0 or more"))
}

/// Makes an empty halo, without a word to any other rank. Declare its arrays, then its regions.
///
/// Between two ranks, halos match by `tag`, which is any number from 0, and then in the order of
/// their first `pst_halo_begin`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_create(
    context: *mut ContextHandle,
    tag: c_int,
    out: *mut *mut HaloHandle,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    guard("pst_halo_create", || unsafe {
        let out = output(out, "out")?.write(std::ptr::null_mut());
        let context = handle(context)?;
        let halo = Halo::new(&context.core, context.channels.clone(), natural(tag, "tag")?)?;
        *out = Box::into_raw(memory::boxed(HaloHandle(halo))?);
        Ok(())
    })
}

/// Declares the halo's next array, of `items` items. Arrays are numbered from 0, and
/// `pst_halo_begin` says where they are. `type` is the `PST_TYPE_` of the numbers that an item is
/// made of, and may be 0 if nothing is added to the array.
///
/// `PST_ERROR_STATE`: the halo already has a region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_array(
    halo: *mut HaloHandle,
    items: usize,
    item_size: usize,
    r#type: u32,
) -> Status {
    guard("pst_halo_array", || {
        let summand = match r#type {
            0 => None,
            PST_TYPE_DOUBLE => Some(Summand::Double),
            PST_TYPE_FLOAT => Some(Summand::Float),
            PST_TYPE_INT32 | PST_TYPE_UINT32 => Some(Summand::Integer32),
            PST_TYPE_INT64 | PST_TYPE_UINT64 => Some(Summand::Integer64),
            other => bail!(Argument, "{other} is no type; give a PST_TYPE_ value, or 0"),
        };
        // SAFETY: the header's conventions make the caller answer for the handle.
        unsafe { handle(halo) }?.0.add_array(HaloArray { items, item_size, summand })
    })
}

/// What the four calls that declare a region have in common.
unsafe fn declare(
    halo: *mut HaloHandle,
    (action, rank, tag, array): (u32, c_int, c_int, c_int),
    places: &Places<'_>,
) -> Result<()> {
    // SAFETY: the caller answers for the handle.
    let HaloHandle(halo) = unsafe { handle(halo) }?;
    let action = match action {
        PST_HALO_SEND => HaloAction::Send,
        PST_HALO_RECEIVE => HaloAction::Receive,
        PST_HALO_ADD => HaloAction::Add,
        _ => bail!(Argument, "{action} is no action; give PST_HALO_SEND, _RECEIVE or _ADD"),
    };
    let peer = datatype::peer(rank)?.map(|rank| halo.context().check_rank(rank)).transpose()?;
    let array = (array != PST_ALL_ARRAYS).then(|| natural(array, "array's number")).transpose()?;
    halo.declare(Face { action, peer, tag: natural(tag, "tag")?, array }, places)
}

/// Declares a region: `count` items of an array, from item `first` on. `action` is a `PST_HALO_`
/// value. `rank` may be the caller's own, or `MPI_PROC_NULL`, for which the region is ignored.
///
/// The regions that one rank sends to another with one `tag` are a face, and are joined in the order
/// declared. They fill the regions that the other receives or adds from it with that tag, which may
/// be cut differently but must have as many bytes.
///
/// `PST_ERROR_ARGUMENT`: the region does not lie within the array.
/// `PST_ERROR_STATE`: the halo has no array, or has been begun.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_block(
    halo: *mut HaloHandle,
    action: u32,
    rank: c_int,
    tag: c_int,
    array: c_int,
    first: i64,
    count: i64,
) -> Status {
    let places = Places::Strided { first, counts: &[count], strides: &[1] };
    // SAFETY: the header's conventions make the caller answer for the handle.
    guard("pst_halo_block", || unsafe { declare(halo, (action, rank, tag, array), &places) })
}

/// `pst_halo_block` for the items `first + i * strides[0] + j * strides[1] + ...`, with `i` below
/// `counts[0]` and so on, for up to 16 `axes`. The last axis runs fastest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_strided(
    halo: *mut HaloHandle,
    action: u32,
    rank: c_int,
    tag: c_int,
    array: c_int,
    first: i64,
    axes: c_int,
    counts: *const i64,
    strides: *const i64,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    guard("pst_halo_strided", || unsafe {
        let axes = natural(axes, "number of axes")?;
        let (counts, strides) =
            (self::array(counts, axes, "counts")?, self::array(strides, axes, "strides")?);
        declare(halo, (action, rank, tag, array), &Places::Strided { first, counts, strides })
    })
}

/// `pst_halo_block` for the items in a list, in its order. An item may be listed more than once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_indexed(
    halo: *mut HaloHandle,
    action: u32,
    rank: c_int,
    tag: c_int,
    array: c_int,
    indices: *const i64,
    count: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    guard("pst_halo_indexed", || unsafe {
        let places = Places::Listed(self::array(indices, count, "indices")?);
        declare(halo, (action, rank, tag, array), &places)
    })
}

/// `pst_halo_block` for `count` elements of a datatype, whose buffer is the array from item `first`
/// on. The datatype may be freed afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_datatype(
    halo: *mut HaloHandle,
    action: u32,
    rank: c_int,
    tag: c_int,
    array: c_int,
    first: i64,
    count: i64,
    datatype: MPI_Datatype,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both handles.
    guard("pst_halo_datatype", || unsafe {
        if count < 0 {
            bail!(Argument, "the count is {count}, but must be 0 or more");
        }
        let layout = Element::read(datatype)?.times(count)?;
        declare(halo, (action, rank, tag, array), &Places::Datatype { first, layout })
    })
}

/// Begins an exchange, without waiting. `arrays` has the address of each of the halo's `count`
/// arrays, which may differ from one exchange to the next. It has read all that it sends when it
/// returns, so the host may use every item until `pst_halo_end`.
///
/// `PST_ERROR_STATE`: the last exchange has not ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_begin(
    halo: *mut HaloHandle,
    arrays: *const *mut c_void,
    count: c_int,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the arrays.
    guard("pst_halo_begin", || unsafe {
        handle(halo)?.0.begin(array(arrays.cast(), natural(count, "count")?, "arrays")?)
    })
}

/// Moves a begun exchange along, and says whether `pst_halo_end` would have to wait no more. It
/// writes to no array, and runs no handler.
///
/// `PST_ERROR_STATE`: no exchange has begun, or a neighbour has abandoned its context.
/// `PST_ERROR_TIMEOUT`: a loop around this call has lasted as long as a wait may.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_test(halo: *mut HaloHandle, done: *mut c_int) -> Status {
    guard("pst_halo_test", || {
        // SAFETY: the header's conventions make the caller answer for both pointers.
        let (halo, done) = unsafe { (handle(halo)?, output(done, "done")?) };
        let done = done.write(0);
        *done = halo.0.test()?.into();
        Ok(())
    })
}

/// Waits for the neighbours, serving requests meanwhile. Then it fills the regions that receive or
/// add, in the order declared. If it fails, it has written nothing.
///
/// `PST_ERROR_TIMEOUT`: call it again to go on waiting.
/// `PST_ERROR_MISMATCH`: a face has another size at the neighbour. The halo can only be destroyed.
/// `PST_ERROR_STATE`: no exchange has begun, or a neighbour has destroyed its halo or given it up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_end(halo: *mut HaloHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    guard("pst_halo_end", || unsafe { handle(halo) }?.0.end())
}

/// Frees a halo, without waiting for its neighbours. What it has sent still arrives.
///
/// `PST_ERROR_STATE`: an exchange has begun and not ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_halo_destroy(halo: *mut HaloHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle, and give it up.
    guard("pst_halo_destroy", || unsafe {
        handle(halo)?.0.check_destroyable()?;
        drop(Box::from_raw(halo));
        Ok(())
    })
}
