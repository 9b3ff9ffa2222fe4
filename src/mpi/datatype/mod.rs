//! MPI datatypes, read once so that any thread can pack and unpack them without MPI.

mod decode;
mod host;
mod layout;

use std::ffi::c_int;

use mpi_sys::MPI_Datatype;

use self::decode::{Constants, Constructor, TypeArguments};
pub use self::host::HostBuffer;
pub use self::layout::Layout;
use super::runtime::{check, check_running};
use crate::error::{Result, bail};
use crate::memory;

/// How deeply constructors may nest. Reading and copying recurse as deep.
pub const MAX_NESTING: usize = 128;

#[derive(Default)]
#[repr(C)]
struct TypeEnvelope {
    size: i64,
    extent: i64,
    true_lb: i64,
    true_extent: i64,
    constructor: i64,
    integers: i64,
    addresses: i64,
    large_counts: i64,
    types: i64,
}

unsafe extern "C" {
    safe static postillion_mpi_order_c: c_int;
    safe static postillion_mpi_distribute_cyclic: c_int;
    safe static postillion_mpi_distribute_none: c_int;
    safe static postillion_mpi_default_darg: c_int;
    safe fn postillion_mpi_type_is_null(datatype: MPI_Datatype) -> c_int;
    safe fn postillion_mpi_plain_size(datatype: MPI_Datatype) -> c_int;
    fn postillion_mpi_type_envelope(datatype: MPI_Datatype, out: &mut TypeEnvelope) -> c_int;
    fn postillion_mpi_type_contents(
        datatype: MPI_Datatype,
        counts: &TypeEnvelope,
        integers: *mut c_int,
        addresses: *mut isize,
        large_counts: *mut i64,
        types: *mut MPI_Datatype,
    ) -> c_int;
    fn postillion_mpi_type_release(datatype: MPI_Datatype);
}

/// The rank in a call that names one peer, or `None` for `MPI_PROC_NULL`.
pub fn peer(rank: c_int) -> Result<Option<c_int>> {
    // SAFETY: constants.
    let (nobody, anybody) = unsafe { (mpi_sys::RSMPI_PROC_NULL, mpi_sys::RSMPI_ANY_SOURCE) };
    if rank == anybody {
        bail!(Argument, "rank {rank} is the wildcard MPI_ANY_SOURCE, but a channel has one peer");
    }
    Ok((rank != nobody).then_some(rank))
}

/// One element of a datatype. It does not depend on the handle that it was read from.
#[derive(Clone, Debug)]
pub struct Element {
    layout: Layout,
    /// The distance to the next element.
    extent: i64,
    /// The offset of the lowest byte.
    lowest: i64,
}

impl Element {
    /// # Safety
    /// `datatype` is `MPI_DATATYPE_NULL`, zero or a live datatype.
    pub unsafe fn read(datatype: MPI_Datatype) -> Result<Self> {
        if let size @ 1.. = postillion_mpi_plain_size(datatype) {
            return Ok(Self {
                layout: Layout::solid(size as usize),
                extent: size.into(),
                lowest: 0,
            });
        }
        // Asking MPI about it would abort the job.
        if postillion_mpi_type_is_null(datatype) != 0 {
            bail!(Argument, "the datatype is MPI_DATATYPE_NULL, or not a datatype");
        }
        if check_running().is_err() {
            bail!(State, "MPI is not running, so only PST_BYTE and C's predefined datatypes work");
        }
        // SAFETY: the caller's promise.
        unsafe { Self::read_nested(datatype, 0) }
    }

    /// # Safety
    /// MPI is running, and `datatype` is live.
    unsafe fn read_nested(datatype: MPI_Datatype, depth: usize) -> Result<Self> {
        if depth > MAX_NESTING {
            bail!(Limit, "the datatype nests more than {MAX_NESTING} constructors");
        }
        let mut found = TypeEnvelope::default();
        // SAFETY: the caller's promise.
        let code = unsafe { postillion_mpi_type_envelope(datatype, &mut found) };
        check(code, "MPI_Type_get_envelope")?;
        let layout = match Constructor::from_number(found.constructor)? {
            Constructor::Basic => decode::basic(found.size, found.true_extent)?,
            // SAFETY: the caller's promise, and the envelope is this datatype's.
            derived => unsafe { Self::read_derived(datatype, derived, &found, depth) }?,
        };
        if layout.size() as i64 != found.size {
            let (read, size) = (layout.size(), found.size);
            bail!(Internal, "a datatype of {size} bytes was read as one of {read}");
        }
        Ok(Self { layout, extent: found.extent, lowest: found.true_lb })
    }

    /// # Safety
    /// As for `read_nested`, and `counts` is the datatype's envelope.
    unsafe fn read_derived(
        datatype: MPI_Datatype,
        constructor: Constructor,
        counts: &TypeEnvelope,
        depth: usize,
    ) -> Result<Layout> {
        let mut integers = memory::filled(counts.integers as usize, || 0)?;
        let mut addresses = memory::filled(counts.addresses as usize, || 0)?;
        let mut large_counts = memory::filled(counts.large_counts as usize, || 0)?;
        let mut types = memory::filled(counts.types as usize, || datatype)?;
        // SAFETY: each array has the length that the envelope gives. MPI fills `types` with live
        // handles, each of which is released once, after its last use.
        let elements = unsafe {
            let code = postillion_mpi_type_contents(
                datatype,
                counts,
                integers.as_mut_ptr(),
                addresses.as_mut_ptr(),
                large_counts.as_mut_ptr(),
                types.as_mut_ptr(),
            );
            check(code, "MPI_Type_get_contents")?;
            let mut elements = Vec::new();
            let read = types.iter().try_for_each(|&inner| {
                memory::push(&mut elements, Self::read_nested(inner, depth + 1)?)
            });
            types.iter().for_each(|&inner| postillion_mpi_type_release(inner));
            read.map(|()| elements)?
        };
        let constants = Constants {
            order_c: postillion_mpi_order_c.into(),
            cyclic: postillion_mpi_distribute_cyclic.into(),
            undistributed: postillion_mpi_distribute_none.into(),
            default_block: postillion_mpi_default_darg.into(),
        };
        let arguments = TypeArguments::new(&integers, &addresses, &large_counts)?;
        decode::derived(constructor, arguments, &elements, &constants)
    }

    /// Whether its offsets are addresses, as in a type for `MPI_BOTTOM`.
    pub fn is_absolute(&self) -> bool {
        self.lowest >= 4096
    }

    /// `count` elements, one after another.
    pub fn times(&self, count: i64) -> Result<Layout> {
        self.layout.repeated(count, self.extent)
    }
}
