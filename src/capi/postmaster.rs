//! Postmasters, their handlers and their counters.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::rc::Rc;

use super::context::ContextHandle;
use super::guard::{Handle, Status, guard, handle, output, query, text};
use super::thread_text::ThreadText;
use crate::error::{Lossy, bail, format_what_fits};
use crate::ids::HandlerId;
use crate::mpi;
use crate::postmaster::{Counters, Host, Kind, Message, Postmaster, Reply};
use crate::sys::process::in_one_binary;

/// Stands for every rank in send, reserve, set, the vector gets, flush and writers. Wherever a rank is
/// named, `MPI_PROC_NULL` stands for none: what is sent to it vanishes, and a get from it has no items.
pub const PST_ALL_RANKS: c_int = 2147483647;
/// Stands for every rank but the caller's.
pub const PST_OTHER_RANKS: c_int = 2147483646;

/// A message that an exchange delivers.
pub const PST_KIND_SEND: u32 = 0;
/// A set.
pub const PST_KIND_SET: u32 = 1;
/// A get.
pub const PST_KIND_GET: u32 = 2;

const _: () = assert!(
    Kind::Send as u32 == PST_KIND_SEND
        && Kind::Set as u32 == PST_KIND_SET
        && Kind::Get as u32 == PST_KIND_GET
);

/// Handles a message or a set. A message's handler may send, set and get. A set's handler may also
/// call collectives, unless one is in progress.
pub type HandlerFn =
    Option<unsafe extern "C" fn(user: *mut c_void, message: *const Message) -> c_int>;

/// Answers a get with `pst_reply_append`. It may send, set and get.
pub type GetterFn = Option<
    unsafe extern "C" fn(user: *mut c_void, message: *const Message, reply: *mut Reply) -> c_int,
>;

/// The type of `pst_inline_loop`.
pub type LoopFn = Option<
    unsafe extern "C" fn(
        function: HandlerFn,
        user: *mut c_void,
        message: *mut Message,
        stride: usize,
        last: *const usize,
    ) -> c_int,
>;

/// The host behind the C API: a handler is a function, its user's pointer, and perhaps a loop near it.
pub enum CHost {}

impl Host for CHost {
    type Handler =
        (unsafe extern "C" fn(*mut c_void, *const Message) -> c_int, *mut c_void, LoopFn);
    type Getter =
        (unsafe extern "C" fn(*mut c_void, *const Message, *mut Reply) -> c_int, *mut c_void);

    #[inline(always)]
    fn handle((function, user, _): Self::Handler, message: &Message) -> i32 {
        // SAFETY: the host registered the function for this call, with this pointer.
        unsafe { function(user, message) }
    }

    #[inline(always)]
    unsafe fn handle_alike(
        (function, user, near): Self::Handler,
        message: &mut Message,
        stride: usize,
        last: &Cell<usize>,
    ) -> Option<i32> {
        // SAFETY: the loop is the header's, and is loaded as long as the function is. The caller
        // answers for the messages.
        near.map(|near| unsafe { near(Some(function), user, message, stride, last.as_ptr()) })
    }

    #[inline(always)]
    fn get((function, user): Self::Getter, message: &Message, reply: &mut Reply) -> i32 {
        // SAFETY: the host registered the function for this call, with this pointer.
        unsafe { function(user, message, reply) }
    }

    fn explain(code: i32) -> Option<String> {
        // SAFETY: it is a C string until this thread next calls `pst_fail`.
        let text = unsafe { CStr::from_ptr(ThreadText::Excuse.get()) };
        (EXCUSED.get() == code)
            .then(|| format_what_fits(format_args!("{}", Lossy(text.to_bytes()))))
    }
}

thread_local! {
    /// The code that stands for the last text given to `pst_fail`. Codes differ, so that a text that
    /// a handler dropped cannot turn up in another's failure.
    static EXCUSED: Cell<c_int> = const { Cell::new(0) };
}

/// Exchanges a step's messages, and serves sets and gets.
#[cfg_attr(true, repr(transparent))] // Hidden from cbindgen, so that C sees an opaque type.
pub struct PostmasterHandle(pub(super) Postmaster<CHost>);

impl Handle for PostmasterHandle {
    const NAME: &'static str = "postmaster";

    #[inline(always)]
    fn enter(&self) {
        self.0.context().enter();
    }
}

/// Runs the body of a C function whose first argument is a postmaster, which must be NULL or live.
#[inline(always)]
pub(super) unsafe fn with(
    call: &str,
    postmaster: *const PostmasterHandle,
    body: impl FnOnce(&Postmaster<CHost>) -> crate::error::Result<()>,
) -> Status {
    // SAFETY: the caller's promise.
    guard(call, || body(&unsafe { handle(postmaster) }?.0))
}

/// Makes a postmaster. Collective: if it fails on one rank, it fails on all. While it waits, it serves
/// the requests of the context's other postmasters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_postmaster_create(
    context: *mut ContextHandle,
    out: *mut *mut PostmasterHandle,
) -> Status {
    guard("pst_postmaster_create", || {
        // SAFETY: the header's conventions make the caller answer for both pointers.
        let (context, out) = unsafe { (handle(context), output(out, "out")) };
        let out = out.map(|out| out.write(std::ptr::null_mut()));
        let made = Postmaster::<CHost>::create(
            &context?.core,
            out.as_ref().map(drop).map_err(Clone::clone),
        )?;
        *out? = Rc::into_raw(made).cast_mut().cast();
        Ok(())
    })
}

/// Fences, drops a step that was never exchanged, and frees the postmaster with its lanes and
/// streams. Collective. `PST_ERROR_HANDLER` reports failed sets, and the postmaster is freed all the
/// same. After any other error it still exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_postmaster_destroy(postmaster: *mut PostmasterHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle, and give it up. It
    // came from `Rc::into_raw`, and none of its calls is in progress.
    guard("pst_postmaster_destroy", || unsafe {
        let failures = handle(postmaster)?.0.destroy()?;
        drop(Rc::from_raw(postmaster.cast::<Postmaster<CHost>>()));
        failures
    })
}

/// Registers `function` for the messages and sets to `handler`. NULL removes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_on_message(
    postmaster: *mut PostmasterHandle,
    handler: u32,
    function: HandlerFn,
    user: *mut c_void,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { pst_inline_register(postmaster, &handler, function, user, None) }
}

/// For the header's own use: `pst_on_message`, or without a `handler` `pst_on_default_message`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_inline_register(
    postmaster: *mut PostmasterHandle,
    handler: *const u32,
    function: HandlerFn,
    user: *mut c_void,
    near: LoopFn,
) -> Status {
    let entry = function.map(|function| {
        // A loop in another binary gains nothing, and might be unloaded first.
        (function, user, near.filter(|&near| in_one_binary(near as usize, function as usize)))
    });
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        match handler.as_ref() {
            Some(&id) => {
                with("pst_on_message", postmaster, |it| it.on_message(HandlerId(id), entry))
            }
            None => with("pst_on_default_message", postmaster, |it| it.on_default_message(entry)),
        }
    }
}

/// Registers `function` for the gets to `handler`. NULL removes it. Getters have ids of their own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_on_get(
    postmaster: *mut PostmasterHandle,
    handler: u32,
    function: GetterFn,
    user: *mut c_void,
) -> Status {
    let entry = function.map(|function| (function, user));
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_on_get", postmaster, |it| it.on_get(HandlerId(handler), entry)) }
}

/// Registers `function` for the messages and sets that have no handler of their own. NULL removes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_on_default_message(
    postmaster: *mut PostmasterHandle,
    function: HandlerFn,
    user: *mut c_void,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { pst_inline_register(postmaster, std::ptr::null(), function, user, None) }
}

/// Registers `function` for the gets that have no getter of their own. NULL removes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_on_default_get(
    postmaster: *mut PostmasterHandle,
    function: GetterFn,
    user: *mut c_void,
) -> Status {
    let entry = function.map(|function| (function, user));
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { with("pst_on_default_get", postmaster, |it| it.on_default_get(entry)) }
}

/// For `return pst_fail("why");` in a handler or getter. The result is not 0, and stands for a copy
/// of `reason`, which then is in the error of the exchange, get, flush or fence that reports it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_fail(reason: *const c_char) -> c_int {
    const FIRST_CODE: c_int = 1 << 30;
    // SAFETY: the header's conventions make the caller answer for the string.
    let Some(reason) = (unsafe { text(reason) }) else { return 1 };
    ThreadText::Excuse.set(format_args!("{}", Lossy(reason.to_bytes())));
    EXCUSED.set(EXCUSED.get().wrapping_add(1).max(FIRST_CODE));
    EXCUSED.get()
}

/// The size that a peer's buffer starts with, or 0 for NULL. Buffers grow and shrink by themselves.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_buffer_size(postmaster: *const PostmasterHandle) -> usize {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_buffer_size", postmaster, 0, |it| it.0.lanes().rules().buffer_size()) }
}

/// Changes the `buffer_size` setting on this rank. What is queued stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_set_buffer_size(
    postmaster: *mut PostmasterHandle,
    size: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe {
        with("pst_set_buffer_size", postmaster, |it| it.lanes().rules().set_buffer_size(size))
    }
}

/// Reads this rank's counters. `size` is `sizeof *counters`: no more is written, and fields that
/// this library does not know become 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_read_counters(
    postmaster: *const PostmasterHandle,
    counters: *mut Counters,
    size: usize,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle, and for `size` bytes
    // at `counters`. The source is a local value of at least the size that is copied.
    unsafe {
        with("pst_read_counters", postmaster, |it| {
            let to = output(counters.cast::<u8>(), "counters").map(|_| counters.cast::<u8>())?;
            if !size.is_multiple_of(8) || !(8..=4096).contains(&size) {
                bail!(Argument, "the size is {size}, but must be sizeof(pst_counters)");
            }
            to.write_bytes(0, size);
            to.copy_from(
                std::ptr::from_ref(&it.counters()).cast(),
                size.min(size_of::<Counters>()),
            );
            Ok(())
        })
    }
}

/// The part of `wait_seconds` that was spent in waits which `rank` was the last to answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_waited_for(
    postmaster: *const PostmasterHandle,
    rank: c_int,
    seconds: *mut f64,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    unsafe {
        with("pst_waited_for", postmaster, |it| {
            let rank = mpi::rank_or_null(rank, it.context().size())?;
            output(seconds, "seconds")?
                .write(rank.map_or(0.0, |rank| it.waited_for(rank).as_secs_f64()));
            Ok(())
        })
    }
}
