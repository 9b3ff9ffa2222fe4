//! Ring timing.

use std::ffi::{CString, c_char};
use std::ptr;

use super::context::ContextHandle;
use super::guard::{Handle, Status, array, guard, handle, output, query};
use crate::error::{Error, Result, bail};
use crate::memory;
use crate::ring_timing::{
    self, Circuit, DEFAULT_SIZES, DEFAULT_TESTS, Hop, Plan, Reach, Report, Via,
};

/// The ring's message travels by `MPI_Send` and `MPI_Recv`.
pub const PST_VIA_MPI: u32 = 0;
/// The ring's message travels as a set, on a postmaster of its own.
pub const PST_VIA_POSTMASTER: u32 = 1;
/// The ring's message travels as a round of partitioned transfer.
pub const PST_VIA_PARTITIONED: u32 = 2;

/// The I/O rank tells on stderr how far a long ring timing has come.
pub const PST_RING_PROGRESS: u32 = 1;
/// Times whole circuits only, and not each hop.
pub const PST_RING_NO_HOPS: u32 = 2;

/// The times for a message of one size to go around all ranks.
#[repr(C)]
pub struct CircuitView {
    pub bytes: usize,
    pub tests: u64,
    pub avg_us: f64,
    pub min_us: f64,
    pub max_us: f64,
    pub median_us: f64,
    pub p99_us: f64,
}

/// The link from one rank to the next, timed as half of a round trip.
#[repr(C)]
pub struct HopView {
    pub from: i32,
    pub to: i32,
    pub from_host: *const c_char,
    pub to_host: *const c_char,
    pub within_node: i32,
    /// Whether it is far slower than others of its kind: within a node, or between nodes.
    pub slow: i32,
    pub latency_us: f64,
    /// 0 if larger messages took no longer.
    pub bytes_per_second: f64,
    /// Its time over that of a good hop of its kind, and at least 1.
    pub slowdown: f64,
}

/// What ring timing found. It does not depend on its context.
pub struct RingHandle {
    circuits: Vec<CircuitView>,
    hops: Vec<HopView>,
    /// What the hops point to.
    _hosts: Vec<CString>,
    table: CString,
}

impl Handle for RingHandle {
    const NAME: &'static str = "ring";
}

impl From<Report> for RingHandle {
    fn from(report: Report) -> Self {
        let for_c = |text: &String| CString::new(text.as_str()).unwrap_or_default();
        let hosts: Vec<_> = report.hosts.iter().map(for_c).collect();
        let circuit = |circuit: &Circuit| CircuitView {
            bytes: circuit.bytes,
            tests: circuit.tests,
            avg_us: circuit.average * 1e6,
            min_us: circuit.min * 1e6,
            max_us: circuit.max * 1e6,
            median_us: circuit.median * 1e6,
            p99_us: circuit.p99 * 1e6,
        };
        let hop = |hop: &Hop| HopView {
            from: hop.from.0 as i32,
            to: hop.to.0 as i32,
            from_host: hosts[hop.from.index()].as_ptr(),
            to_host: hosts[hop.to.index()].as_ptr(),
            within_node: (hop.kind == Reach::WithinNode).into(),
            slow: hop.slow.into(),
            latency_us: hop.fit().latency * 1e6,
            bytes_per_second: hop.fit().bandwidth.unwrap_or(0.0),
            slowdown: hop.slowdown,
        };
        Self {
            circuits: report.circuits.iter().map(circuit).collect(),
            hops: report.hops.iter().map(hop).collect(),
            table: for_c(&report.to_string()),
            _hosts: hosts,
        }
    }
}

fn plan(via: u32, sizes: &[usize], tests: u64, flags: u32) -> Result<Plan> {
    let Some(&via) = Via::ALL.get(via as usize) else {
        bail!(Argument, "`via` is {via}; it takes PST_VIA_MPI, _POSTMASTER or _PARTITIONED");
    };
    if flags & !(PST_RING_PROGRESS | PST_RING_NO_HOPS) != 0 {
        bail!(Argument, "`flags` is {flags}; it takes PST_RING_PROGRESS and PST_RING_NO_HOPS");
    }
    Ok(Plan {
        via,
        sizes: memory::collect(
            if sizes.is_empty() { &DEFAULT_SIZES } else { sizes }.iter().copied(),
        )?,
        tests: if tests == 0 { DEFAULT_TESTS } else { tests },
        hops: flags & PST_RING_NO_HOPS == 0,
        progress: flags & PST_RING_PROGRESS != 0,
    })
}

/// Passes a message of each size around all ranks, `tests` times after a warm-up, and then times
/// each hop. A `size_count` of 0 means 0, 2,000 and 4,000 bytes, and `tests` of 0 means 1,000.
/// A payload that arrives damaged gives `PST_ERROR_MPI`.
///
/// Collective, with the same arguments on every rank. Every rank gets the same result.
///
/// `PST_ERROR_LIMIT`: too many sizes or tests, or a size that memory cannot hold.
/// `PST_ERROR_MISMATCH`: the ranks differ in their arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_ring_time(
    context: *mut ContextHandle,
    via: u32,
    sizes: *const usize,
    size_count: usize,
    tests: u64,
    flags: u32,
    out: *mut *mut RingHandle,
) -> Status {
    guard("pst_ring_time", || {
        // SAFETY: the header's conventions make the caller answer for the handle and the pointers.
        let (context, sizes, out) =
            unsafe { (handle(context), array(sizes, size_count, "sizes"), output(out, "out")) };
        let out = out.map(|out| out.write(ptr::null_mut()));
        let plan = out.as_ref().map_err(Error::clone).and_then(|_| plan(via, sizes?, tests, flags));
        let context = context?;
        let report = ring_timing::time(&context.core, &context.channels, plan)?;
        *out? = Box::into_raw(Box::new(report.into()));
        Ok(())
    })
}

/// The times for the size at `index`, or NULL past the last. They last as long as the ring.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_ring_circuit(
    ring: *const RingHandle,
    index: usize,
) -> *const CircuitView {
    let find = |ring: &RingHandle| ring.circuits.get(index).map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_ring_circuit", ring, ptr::null(), find) }
}

/// The hop from rank `index` to the next, or NULL past the last. It lasts as long as the ring.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_ring_hop(ring: *const RingHandle, index: usize) -> *const HopView {
    let find = |ring: &RingHandle| ring.hops.get(index).map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_ring_hop", ring, ptr::null(), find) }
}

/// The tables that `postillion ring` prints, with any slow hop and host. It lasts as long as the ring.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_ring_report(ring: *const RingHandle) -> *const c_char {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_ring_report", ring, ptr::null(), |ring| ring.table.as_ptr()) }
}

/// Frees a ring, or does nothing for NULL. Local.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_ring_destroy(ring: *mut RingHandle) {
    if !ring.is_null() {
        // SAFETY: `pst_ring_time` made this box, and the caller gives it up.
        drop(unsafe { Box::from_raw(ring) });
    }
}
