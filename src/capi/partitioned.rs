//! Partitioned transfer.

use std::ffi::{c_int, c_void};

use super::context::ContextHandle;
use super::guard::{Handle, PST_OK, Status, array, guard, handle, output};
use crate::error::{Result, bail, error};
use crate::mpi::MPI_Datatype;
use crate::mpi::datatype::{self, Element, HostBuffer, Layout};
use crate::partitioned::{Channel, End, Endpoint, Hub, Key};

/// One end of a partitioned transfer, used for any number of rounds.
pub struct ChannelHandle(Channel);

impl Handle for ChannelHandle {
    const NAME: &'static str = "channel";
}

/// What the `_init_with` calls take beyond MPI's arguments. Zeros are the defaults. It grows only at
/// the end.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ChannelOptions {
    /// Channels match only within a scope, so a library can keep its tags apart from the host's.
    pub scope: u64,
    /// The elements in the whole buffer, if the last partition has fewer than the others.
    pub total_count: i64,
}

/// The arguments that both init calls have.
struct Init {
    buffer: *const c_void,
    partitions: c_int,
    count: i64,
    datatype: MPI_Datatype,
    peer: c_int,
    tag: c_int,
    options: *const ChannelOptions,
    size_of_options: usize,
}

impl Init {
    unsafe fn options(&self) -> Result<ChannelOptions> {
        const KNOWN: usize = size_of::<ChannelOptions>();
        let size = self.size_of_options;
        if self.options.is_null() {
            return Ok(ChannelOptions::default());
        }
        // SAFETY: the caller answers for `size` bytes at the pointer.
        let bytes = unsafe { array(self.options.cast::<u8>(), size, "options") }?;
        if bytes.get(KNOWN..).is_none_or(|newer| newer.iter().any(|&byte| byte != 0)) {
            bail!(Argument, "this version has options of {KNOWN} bytes, and cannot use {size}");
        }
        // SAFETY: as above, and the size covers the struct.
        Ok(unsafe { self.options.read() })
    }

    unsafe fn endpoint(&self, context: &ContextHandle) -> Result<Endpoint> {
        let Self { partitions, count, peer, tag, .. } = *self;
        context.core.check_open()?;
        // SAFETY: the caller answers for the options and the datatype.
        let (options, element) = unsafe { (self.options()?, Element::read(self.datatype)?) };
        let peer = datatype::peer(peer)?.map(|peer| context.core.check_rank(peer)).transpose()?;
        let tag = u32::try_from(tag).map_err(|_| {
            error!(
                Argument,
                "the tag is {tag}, but must be 0 or more: no wildcard matches a channel"
            )
        })?;
        if partitions < 1 {
            bail!(Argument, "{partitions} partitions were asked for, but there must be at least 1");
        }
        if count < 0 {
            bail!(Argument, "the count is {count}, but must be 0 or more");
        }
        let Some(room) = count.checked_mul(partitions.into()) else {
            bail!(Limit, "no memory can hold {partitions} partitions of {count} elements");
        };
        let total = if options.total_count == 0 { room } else { options.total_count };
        if total != room && !(room - count + 1..room).contains(&total) {
            bail!(
                Argument,
                "total_count {total} does not end in the last of {partitions} partitions"
            );
        }
        let (partition_bytes, mut layout) = (element.times(count)?.size(), element.times(total)?);
        if peer.is_none() {
            layout = Layout::default();
        }
        if self.buffer.is_null() && layout.size() > 0 && !element.is_absolute() {
            bail!(Argument, "the buffer is NULL, but has {} bytes", layout.size());
        }
        // SAFETY: the caller lends the buffer, as the datatype describes it, to the channel.
        let buffer = unsafe { HostBuffer::new(self.buffer.cast(), layout) };
        let key = Key { scope: options.scope, tag };
        let buffer = Some(buffer);
        Ok(Endpoint {
            buffer,
            partitions: partitions as usize,
            partition_bytes,
            peer,
            key,
            is_paced: false,
        })
    }

    /// # Safety
    /// The header's conventions, for every pointer and handle.
    unsafe fn run(
        self,
        call: &str,
        make: fn(&Hub, Endpoint) -> Result<Channel>,
        context: *mut ContextHandle,
        out: *mut *mut ChannelHandle,
    ) -> Status {
        // SAFETY: the caller's promise.
        guard(call, || unsafe {
            let out = output(out, "out")?.write(std::ptr::null_mut());
            let context = handle(context)?;
            let channel = make(&context.channels, self.endpoint(context)?)?;
            *out = Box::into_raw(Box::new(ChannelHandle(channel)));
            Ok(())
        })
    }
}

/// Makes the sending end of a channel, over `partitions` partitions of `count` elements in host
/// memory. It does not wait for the peer. `dest` may be `MPI_PROC_NULL`, and `tag` any number from 0.
/// The datatype may be freed afterwards.
///
/// Channels match by peer and tag, in order of init. The two ends may cut the buffer differently,
/// but must agree on its bytes.
///
/// `PST_ERROR_ARGUMENT`: a wildcard, or a count, datatype or buffer that is not valid.
/// `PST_ERROR_LIMIT`: no memory for the channel, which then takes no turn in the matching.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_psend_init(
    context: *mut ContextHandle,
    buffer: *const c_void,
    partitions: c_int,
    count: i64,
    datatype: MPI_Datatype,
    dest: c_int,
    tag: c_int,
    out: *mut *mut ChannelHandle,
) -> Status {
    let (peer, options, size_of_options) = (dest, std::ptr::null(), 0);
    let init = Init { buffer, partitions, count, datatype, peer, tag, options, size_of_options };
    // SAFETY: the header's conventions make the caller answer for the arguments.
    unsafe { init.run("pst_psend_init", Hub::send, context, out) }
}

/// Makes the receiving end of a channel. See `pst_psend_init`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_precv_init(
    context: *mut ContextHandle,
    buffer: *mut c_void,
    partitions: c_int,
    count: i64,
    datatype: MPI_Datatype,
    source: c_int,
    tag: c_int,
    out: *mut *mut ChannelHandle,
) -> Status {
    let (peer, options, size_of_options) = (source, std::ptr::null(), 0);
    let init = Init { buffer, partitions, count, datatype, peer, tag, options, size_of_options };
    // SAFETY: the header's conventions make the caller answer for the arguments.
    unsafe { init.run("pst_precv_init", Hub::receive, context, out) }
}

/// `pst_psend_init` with `options`, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_psend_init_with(
    context: *mut ContextHandle,
    buffer: *const c_void,
    partitions: c_int,
    count: i64,
    datatype: MPI_Datatype,
    peer: c_int,
    tag: c_int,
    options: *const ChannelOptions,
    size_of_options: usize,
    out: *mut *mut ChannelHandle,
) -> Status {
    let init = Init { buffer, partitions, count, datatype, peer, tag, options, size_of_options };
    // SAFETY: the header's conventions make the caller answer for the arguments.
    unsafe { init.run("pst_psend_init_with", Hub::send, context, out) }
}

/// `pst_precv_init` with `options`, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_precv_init_with(
    context: *mut ContextHandle,
    buffer: *mut c_void,
    partitions: c_int,
    count: i64,
    datatype: MPI_Datatype,
    peer: c_int,
    tag: c_int,
    options: *const ChannelOptions,
    size_of_options: usize,
    out: *mut *mut ChannelHandle,
) -> Status {
    let init = Init { buffer, partitions, count, datatype, peer, tag, options, size_of_options };
    // SAFETY: the header's conventions make the caller answer for the arguments.
    unsafe { init.run("pst_precv_init_with", Hub::receive, context, out) }
}

/// Begins a round, without waiting for the peer. At `MPI_THREAD_MULTIPLE`, threads may start and test
/// different channels at the same time.
///
/// `PST_ERROR_STATE`: the channel is active. A channel that has failed gives its failure again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_start(channel: *mut ChannelHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    guard("pst_start", || unsafe { handle(channel) }?.0.start())
}

/// Sends a partition, once in each round. Any thread may call it, at any MPI thread level, and it
/// never waits. What this thread wrote to the partition before is what arrives. The host must not
/// write to the partition again until the round has ended.
///
/// On the thread that made the context, this and `pst_parrived` count as MPI calls: at
/// `MPI_THREAD_SERIALIZED` no other thread may be in MPI meanwhile.
///
/// `PST_ERROR_ARGUMENT`: no such partition, or a receiving channel. `PST_ERROR_STATE`: the channel is
/// not started, or the partition has been marked in this round.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_pready(channel: *mut ChannelHandle, partition: c_int) -> Status {
    /// Apart, so that each short way saves few registers.
    #[inline(never)]
    unsafe extern "C" fn in_full(channel: *mut ChannelHandle, partition: c_int) -> Status {
        // SAFETY: as below.
        guard("pst_pready", || unsafe { handle(channel) }?.0.ready(partition))
    }
    #[inline(never)]
    unsafe extern "C" fn short<const ON_LINE: bool>(
        channel: *mut ChannelHandle,
        partition: c_int,
    ) -> Status {
        // SAFETY: as below, and it is not NULL.
        unsafe {
            if (*channel).0.try_ready(ON_LINE, partition) {
                PST_OK
            } else {
                in_full(channel, partition)
            }
        }
    }
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe {
        match channel.as_ref().map(|channel| channel.0.sends_on_line()) {
            Some(true) => short::<true>(channel, partition),
            Some(false) => short::<false>(channel, partition),
            None => in_full(channel, partition),
        }
    }
}

/// `pst_pready` for the partitions from `first` to `last`, both included: all of them or none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_pready_range(
    channel: *mut ChannelHandle,
    first: c_int,
    last: c_int,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    guard("pst_pready_range", || unsafe { handle(channel) }?.0.ready_range(first..=last))
}

fn length(count: c_int) -> Result<usize> {
    count.try_into().map_err(|_| error!(Argument, "the count is {count}, but must be 0 or more"))
}

/// `pst_pready` for `count` partitions: all of them or none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_pready_list(
    channel: *mut ChannelHandle,
    partitions: *const c_int,
    count: c_int,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for both pointers.
    guard("pst_pready_list", || unsafe {
        handle(channel)?.0.ready_list(array(partitions, length(count)?, "partitions")?)
    })
}

/// Says whether a partition is in the receiver's buffer, for this thread to read. Any thread may call
/// it, at any MPI thread level. For a channel that is not started the answer is yes.
///
/// `PST_ERROR_ARGUMENT`: no such partition, or a sending channel. A loop around it also gets the
/// statuses of `pst_wait`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_parrived(
    channel: *mut ChannelHandle,
    partition: c_int,
    arrived: *mut c_int,
) -> Status {
    guard("pst_parrived", || {
        // SAFETY: the header's conventions make the caller answer for both pointers.
        let (channel, arrived) = unsafe { (handle(channel)?, output(arrived, "arrived")?) };
        let arrived = arrived.write(0);
        *arrived = channel.0.arrived(partition)?.into();
        Ok(())
    })
}

/// Ends the round if it is complete, and says whether the channel is now inactive. A loop around it
/// gets the statuses of `pst_wait`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_test(channel: *mut ChannelHandle, done: *mut c_int) -> Status {
    guard("pst_test", || {
        // SAFETY: the header's conventions make the caller answer for both pointers.
        let (channel, done) = unsafe { (handle(channel)?, output(done, "done")?) };
        let done = done.write(0);
        *done = channel.0.test()?.into();
        Ok(())
    })
}

/// Waits until the round is complete, and ends it. A sender may be ahead of its receiver, so its wait
/// says only that the buffer is free again.
///
/// `PST_ERROR_MISMATCH`: the ends have unequal totals. `PST_ERROR_STATE`: the peer has destroyed its
/// end or abandoned its context without doing its part. `PST_ERROR_LIMIT`: the receiver has no memory
/// for its end. After these the channel is inactive, and can only be destroyed.
///
/// After `PST_ERROR_TIMEOUT`, or `PST_ERROR_LIMIT` for lack of memory for a message, the round is
/// still active, and may be waited for again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_wait(channel: *mut ChannelHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle.
    guard("pst_wait", || unsafe { handle(channel) }?.0.wait())
}

/// The channels of a list, none of which may be NULL.
unsafe fn listed<'a>(
    channels: *const *mut ChannelHandle,
    count: c_int,
) -> Result<impl Iterator<Item = &'a Channel> + Clone> {
    // SAFETY: the caller answers for the list and its handles. An optional reference is laid out as a
    // pointer that may be NULL.
    let list =
        unsafe { array(channels.cast::<Option<&ChannelHandle>>(), length(count)?, "channels") }?;
    if let Some(index) = list.iter().position(Option::is_none) {
        bail!(Argument, "channel {index} of the list is NULL");
    }
    Ok(list.iter().flatten().map(|handle| &handle.0))
}

/// `pst_start` for `count` channels: all of them or none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_start_all(
    channels: *const *mut ChannelHandle,
    count: c_int,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the list.
    guard("pst_start_all", || End::start_all(unsafe { listed(channels, count) }?.map(|it| &**it)))
}

/// Ends the rounds of `count` channels if all are complete or have failed, and otherwise none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_test_all(
    channels: *const *mut ChannelHandle,
    count: c_int,
    done: *mut c_int,
) -> Status {
    guard("pst_test_all", || {
        // SAFETY: the header's conventions make the caller answer for both pointers.
        let (channels, done) = unsafe { (listed(channels, count)?, output(done, "done")?) };
        let done = done.write(0);
        *done = Channel::test_all(channels, "pst_test_all")?.into();
        Ok(())
    })
}

/// `pst_wait` for `count` channels. It ends every round, then returns the first failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_wait_all(channels: *const *mut ChannelHandle, count: c_int) -> Status {
    // SAFETY: the header's conventions make the caller answer for the list.
    guard("pst_wait_all", || Channel::wait_all(unsafe { listed(channels, count) }?))
}

/// Frees a channel that is not active, without waiting for the peer. Rounds that were sent still
/// arrive. A peer that waits for any later one gets `PST_ERROR_STATE`, as does this call for an active
/// channel.
///
/// After an abandon it frees an active channel too. It then waits for any transfer that MPI has begun
/// with the buffer, which ends once the peer is in any MPI call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_channel_destroy(channel: *mut ChannelHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle, and give it up.
    guard("pst_channel_destroy", || unsafe {
        handle(channel)?.0.check_destroyable()?;
        drop(Box::from_raw(channel));
        Ok(())
    })
}
