//! Reductions that the caller waits for.

use std::cell::Cell;
use std::ffi::c_void;

use super::context::ContextHandle;
use super::guard::{Status, array, guard, handle, output};
use crate::error::{Result, bail, error};
use crate::reduce::{Arrays, DotRun, Number, Operation};

/// The least value. Among floating-point values, -0.0 is below 0.0, and a NaN gives NaN.
pub const PST_OP_MIN: u32 = 1;
/// The greatest value.
pub const PST_OP_MAX: u32 = 2;
/// The sum. Floating-point values are summed exactly, and rounded once. Integers wrap around,
/// except signed ones in `pst_allreduce`.
pub const PST_OP_SUM: u32 = 3;
/// The bitwise or, for integers.
pub const PST_OP_OR: u32 = 4;

/// `double`, for `pst_allreduce`.
pub const PST_TYPE_DOUBLE: u32 = 1;
/// `float`.
pub const PST_TYPE_FLOAT: u32 = 2;
/// `int32_t`.
pub const PST_TYPE_INT32: u32 = 3;
/// `int64_t`.
pub const PST_TYPE_INT64: u32 = 4;
/// `uint32_t`.
pub const PST_TYPE_UINT32: u32 = 5;
/// `uint64_t`.
pub const PST_TYPE_UINT64: u32 = 6;

/// Some of this rank's terms of one of the results of `pst_dots`, such as a row of a grid.
#[repr(C)]
pub struct DotTerms {
    /// `count` values.
    pub x: *const f64,
    /// As many factors for them, or NULL to add the values themselves.
    pub y: *const f64,
    pub count: usize,
    /// The index of the result.
    pub result: u32,
}

#[inline(always)]
pub(super) fn operation(op: u32) -> Result<Operation> {
    Ok(match op {
        PST_OP_MIN => Operation::Min,
        PST_OP_MAX => Operation::Max,
        PST_OP_SUM => Operation::Sum,
        PST_OP_OR => Operation::Or,
        _ => {
            bail!(Argument, "{op} is no operation; the choices are PST_OP_MIN, _MAX, _SUM and _OR")
        }
    })
}

/// As `array`, and refuses an address that a `T` cannot have.
#[inline(always)]
unsafe fn aligned<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count > 0 && !pointer.is_aligned() {
        bail!(
            Argument,
            "`{name}` is at {pointer:p}, which is not a multiple of {}",
            align_of::<T>()
        );
    }
    // SAFETY: the caller's promise.
    unsafe { array(pointer, count, name) }
}

/// Reduces all ranks' arrays `in`, element by element, and gives every rank the same bits in `out`,
/// which may be `in`. `type` is a `PST_TYPE_` value, and `op` a `PST_OP_` value. Collective. It
/// serves requests, whose handlers must not change `in`, and leaves steps alone.
///
/// It fails on all ranks or none, with `out` unchanged: `PST_ERROR_MISMATCH` if they differ in
/// `count`, `type` or `op`, and `PST_ERROR_LIMIT` if a signed sum does not fit its type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_allreduce(
    context: *mut ContextHandle,
    r#in: *const c_void,
    out: *mut c_void,
    count: usize,
    r#type: u32,
    op: u32,
) -> Status {
    #[inline(never)]
    unsafe fn reduce<T: Number>(
        context: &ContextHandle,
        (operands, results): (*const c_void, *mut c_void),
        count: usize,
        operation: Result<Operation>,
    ) -> Result<()> {
        // SAFETY: the caller answers for both arrays. As cells they may be the same one.
        let arrays = operation.and_then(|operation| unsafe {
            let operands = aligned(operands.cast::<Cell<T>>(), count, "in")?;
            Ok(Arrays { operands, results: aligned(results.cast(), count, "out")?, operation })
        });
        context.reducer.allreduce(&context.core, arrays)
    }
    // SAFETY: the header's conventions make the caller answer for the handle and the arrays.
    guard("pst_allreduce", || unsafe {
        let (context, arrays, op) = (handle(context)?, (r#in, out.cast()), operation(op));
        match r#type {
            PST_TYPE_DOUBLE => reduce::<f64>(context, arrays, count, op),
            PST_TYPE_FLOAT => reduce::<f32>(context, arrays, count, op),
            PST_TYPE_INT32 => reduce::<i32>(context, arrays, count, op),
            PST_TYPE_INT64 => reduce::<i64>(context, arrays, count, op),
            PST_TYPE_UINT32 => reduce::<u32>(context, arrays, count, op),
            PST_TYPE_UINT64 => reduce::<u64>(context, arrays, count, op),
            other => {
                let choices = "PST_TYPE_DOUBLE, _FLOAT, _INT32, _INT64, _UINT32 and _UINT64";
                let unknown = error!(Argument, "{other} is no type; the choices are {choices}");
                reduce::<u64>(context, arrays, count, Err(unknown))
            }
        }
    })
}

/// The body of all three calls for dot products. `checked` is what they have found wrong already.
#[inline(never)]
unsafe fn dots(
    context: &ContextHandle,
    call: &'static str,
    checked: Result<&[DotTerms]>,
    results: *mut f64,
    count: usize,
) -> Result<()> {
    let run = |&DotTerms { x, y, count: len, result }: &DotTerms| {
        if result as usize >= count {
            bail!(Argument, "some terms are for result {result}, but there are {count} results");
        }
        // SAFETY: the caller answers for the arrays.
        let (x, y) = unsafe {
            (aligned(x, len, "x")?, (!y.is_null()).then(|| aligned(y, len, "y")).transpose()?)
        };
        Ok(DotRun { x, y, result: result as usize })
    };
    let runs = checked.and_then(|terms| {
        terms.iter().try_for_each(|terms| run(terms).map(drop))?;
        Ok(terms.iter().flat_map(run))
    });
    // SAFETY: the caller answers for `count` results, which are stored after the last term is read.
    let store = |index, value| unsafe { results.add(index).write_unaligned(value) };
    context.reducer.dots(&context.core, call, runs, count, store)
}

/// The sum of all ranks' arrays `x`, exact and rounded once. So it has the same bits on every rank,
/// however the values are spread over however many. `count` is this rank's own, and may be 0.
/// Collective: if it fails on one rank, it fails on all. It serves requests as `pst_allreduce` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_sum(
    context: *mut ContextHandle,
    x: *const f64,
    count: usize,
    result: *mut f64,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the pointers.
    guard("pst_sum", || unsafe {
        let terms = [DotTerms { x, y: std::ptr::null(), count, result: 0 }];
        dots(handle(context)?, "pst_sum", output(result, "result").map(|_| &terms[..]), result, 1)
    })
}

/// `pst_sum` of the products `x[i] * y[i]`, which are not rounded either.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_dot(
    context: *mut ContextHandle,
    x: *const f64,
    y: *const f64,
    count: usize,
    result: *mut f64,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the pointers.
    guard("pst_dot", || unsafe {
        let terms = [DotTerms { x, y, count, result: 0 }];
        let checked = aligned(y, count, "y").and(output(result, "result")).map(|_| &terms[..]);
        dots(handle(context)?, "pst_dot", checked, result, 1)
    })
}

/// Several results of `pst_dot` or `pst_sum` in one call, each from any number of arrays. It is
/// fastest when the terms of a result follow one another. Collective: if it fails on one rank, it
/// fails on all. `PST_ERROR_MISMATCH` if ranks differ in `result_count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_dots(
    context: *mut ContextHandle,
    terms: *const DotTerms,
    terms_count: usize,
    results: *mut f64,
    result_count: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle and the pointers.
    guard("pst_dots", || unsafe {
        let checked = aligned(results.cast::<Cell<f64>>(), result_count, "results").and(aligned(
            terms,
            terms_count,
            "terms",
        ));
        dots(handle(context)?, "pst_dots", checked, results, result_count)
    })
}
