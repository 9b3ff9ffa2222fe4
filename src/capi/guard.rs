//! What every C function does at the boundary: check pointers, stop panics, report failures.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::thread_text::ThreadText;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, error};
use crate::memory;

/// `PST_OK`, or one of the `PST_ERROR_` values, which `pst_last_error` explains.
pub type Status = i32;

/// The call did what it says.
pub const PST_OK: Status = 0;
/// An argument is NULL, out of range or otherwise wrong.
pub const PST_ERROR_ARGUMENT: Status = 1;
/// The call is not allowed at this moment.
pub const PST_ERROR_STATE: Status = 2;
/// A setting has an unknown name or a bad value.
pub const PST_ERROR_SETTING: Status = 3;
/// A limit of size, depth or count was reached, or memory ran out.
pub const PST_ERROR_LIMIT: Status = 4;
/// A result is larger than the room given for it.
pub const PST_ERROR_TRUNCATED: Status = 5;
/// A handler or getter failed, or is not registered.
pub const PST_ERROR_HANDLER: Status = 6;
/// Ranks disagree on something that must agree.
pub const PST_ERROR_MISMATCH: Status = 7;
/// A wait lasted longer than the `timeout` setting.
pub const PST_ERROR_TIMEOUT: Status = 8;
/// MPI reported an error. The message carries its text.
pub const PST_ERROR_MPI: Status = 9;
/// A fault in Postillion itself.
pub const PST_ERROR_INTERNAL: Status = 10;

/// This thread's last failure, or "" before its first. Valid until its next one.
#[unsafe(no_mangle)]
pub extern "C" fn pst_last_error() -> *const c_char {
    ThreadText::LastError.get()
}

/// Runs the body of the C function `call`.
#[inline(always)]
pub fn guard(call: &str, body: impl FnOnce() -> Result<()>) -> Status {
    if memory::is_half_spent() && !must_run(call) {
        return report(call, Error::no_memory());
    }
    guard_reading(call, body)
}

/// As `guard`, for a body that keeps no memory, and so is never refused for the lack of it.
#[inline(always)]
pub fn guard_reading(call: &str, body: impl FnOnce() -> Result<()>) -> Status {
    Context::notice_finalize();
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => PST_OK,
        Ok(Err(error)) => report(call, error),
        Err(panic) => report(call, from_panic(panic)),
    }
}

/// Whether a call goes ahead however short memory is: it frees some, or its ranks agree on failure.
#[cold]
fn must_run(call: &str) -> bool {
    ["_create", "_destroy", "_abandon", "_reset"].iter().any(|verb| call.contains(verb))
}

#[cold]
fn from_panic(panic: Box<dyn std::any::Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    error!(Internal, "a fault in Postillion: {}", text.unwrap_or("no description"))
}

#[cold]
#[inline(never)]
fn report(call: &str, error: Error) -> Status {
    ThreadText::LastError.set(format_args!("{call}: {error}"));
    match error.kind() {
        ErrorKind::Argument => PST_ERROR_ARGUMENT,
        ErrorKind::State => PST_ERROR_STATE,
        ErrorKind::Setting => PST_ERROR_SETTING,
        ErrorKind::Limit => PST_ERROR_LIMIT,
        ErrorKind::Truncated => PST_ERROR_TRUNCATED,
        ErrorKind::Handler => PST_ERROR_HANDLER,
        ErrorKind::Mismatch => PST_ERROR_MISMATCH,
        ErrorKind::Timeout => PST_ERROR_TIMEOUT,
        ErrorKind::Mpi => PST_ERROR_MPI,
        ErrorKind::Internal => PST_ERROR_INTERNAL,
    }
}

/// A type that C holds by pointer.
pub trait Handle {
    /// What an error calls it.
    const NAME: &'static str;

    /// What each call does before it uses the object.
    #[inline(always)]
    fn enter(&self) {}
}

/// The object behind a handle, which must be NULL or live.
#[inline(always)]
pub unsafe fn handle<'a, T: Handle>(pointer: *const T) -> Result<&'a T> {
    // SAFETY: the caller's promise.
    let object = unsafe { pointer.as_ref() }.inspect(|object| object.enter());
    object.ok_or_else(|| error!(Argument, "the {} is NULL", T::NAME))
}

/// The place for the result `name`, which must be NULL or writable.
#[inline(always)]
pub unsafe fn output<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the caller's promise; `MaybeUninit` asks nothing of what is there now.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }
        .ok_or_else(|| error!(Argument, "`{name}` is NULL, so the result has nowhere to go"))
}

/// Stores a result that the caller may decline with NULL.
#[inline(always)]
pub unsafe fn store<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        // SAFETY: the caller promises that a pointer other than NULL is writable.
        unsafe { pointer.write(value) };
    }
}

/// No object is larger than a process's address space.
const LARGEST: usize = 1 << 47;

/// The array `name` of `count` values, which must be NULL or readable.
#[inline(always)]
pub unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if pointer.is_null() || count > LARGEST / size_of::<T>() {
        return Err(bad_array(pointer.is_null(), count, name));
    }
    // SAFETY: the caller's promise, and the size fits an `isize`.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

#[cold]
#[inline(never)]
fn bad_array(is_null: bool, count: usize, name: &str) -> Error {
    match is_null {
        true => error!(Argument, "`{name}` is NULL, but its size is {count}"),
        false => error!(Limit, "`{name}` has a size of {count}, which no memory can hold"),
    }
}

/// A payload of `size` bytes, which must be NULL or readable.
#[inline(always)]
pub unsafe fn bytes<'a>(data: *const c_void, size: usize) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { array(data.cast(), size, "data") }
}

/// A string, which must be NULL or end in a zero.
pub unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

/// The body of a C function that returns a value instead of a status. A NULL handle gives
/// `otherwise`, and a message for `pst_last_error`.
#[inline(always)]
pub unsafe fn query<H: Handle, T>(
    call: &str,
    pointer: *const H,
    otherwise: T,
    read: impl FnOnce(&H) -> T,
) -> T {
    let mut value = otherwise;
    // SAFETY: the caller's promise that the handle is NULL or live.
    guard_reading(call, || unsafe { handle(pointer) }.map(|object| value = read(object)));
    value
}
