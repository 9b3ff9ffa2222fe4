//! Carries the ring's message as a round of partitioned transfer.

use std::ffi::c_int;
use std::ptr;

use super::outcome;
use crate::capi::context::ContextHandle;
use crate::capi::partitioned::{
    ChannelHandle, ChannelOptions, pst_channel_destroy, pst_pready, pst_precv_init_with,
    pst_psend_init_with, pst_start, pst_wait,
};
use crate::error::Result;
use crate::mpi::shim::postillion_mpi_byte as byte;
use crate::ring_timing::{Carrier, Medium, Route, payload};

/// A tag space that the host's own channels do not use.
const SCOPE: u64 = u64::from_be_bytes(*b"pst_ring");

pub struct Channels<'a>(pub &'a ContextHandle);

impl Medium for Channels<'_> {
    fn open(&self, route: Route, buffer: Vec<u8>) -> Result<Box<dyn Carrier + '_>> {
        let alone = route.to == self.0.core.rank();
        let echo = alone.then(|| payload::allocate(buffer.len())).transpose()?;
        let mut link = Link { sending: ptr::null_mut(), receiving: ptr::null_mut(), buffer, echo };

        let (context, count) = (ptr::from_ref(self.0).cast_mut(), link.buffer.len() as i64);
        let (to, from) = (route.to.0 as c_int, route.from.0 as c_int);
        let (options, size) =
            (&ChannelOptions { scope: SCOPE, total_count: 0 }, size_of::<ChannelOptions>());
        let source = link.buffer.as_mut_ptr().cast();
        let target = link.echo.as_mut().unwrap_or(&mut link.buffer).as_mut_ptr().cast();
        // SAFETY: the link keeps the buffers in place for as long as the channels live, touches them
        // only between rounds, and never has two channels active on one buffer.
        unsafe {
            let (sending, receiving) = (&mut link.sending, &mut link.receiving);
            outcome(pst_psend_init_with(
                context,
                source,
                1,
                count,
                byte(),
                to,
                0,
                options,
                size,
                sending,
            ))?;
            outcome(pst_precv_init_with(
                context,
                target,
                1,
                count,
                byte(),
                from,
                0,
                options,
                size,
                receiving,
            ))?;
        }
        Ok(Box::new(link))
    }

    fn stop(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

struct Link {
    sending: *mut ChannelHandle,
    receiving: *mut ChannelHandle,
    buffer: Vec<u8>,
    /// Where a rank that is alone receives, since its send may wait for its own receive.
    echo: Option<Vec<u8>>,
}

impl Carrier for Link {
    fn buffer(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    fn send(&mut self) -> Result<()> {
        // SAFETY: both channels are live.
        unsafe {
            if self.echo.is_some() {
                outcome(pst_start(self.receiving))?;
            }
            outcome(pst_start(self.sending))?;
            outcome(pst_pready(self.sending, 0))?;
            outcome(pst_wait(self.sending))
        }
    }

    fn receive(&mut self) -> Result<()> {
        // SAFETY: the channel is live.
        unsafe {
            if self.echo.is_none() {
                outcome(pst_start(self.receiving))?;
            }
            outcome(pst_wait(self.receiving))?;
        }
        if let Some(echo) = &self.echo {
            self.buffer.copy_from_slice(echo);
        }
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        for channel in [self.sending, self.receiving] {
            // SAFETY: `open` made the channel, and nothing uses it afterwards.
            if !channel.is_null() && outcome(unsafe { pst_channel_destroy(channel) }).is_err() {
                // It is still in a round, and may touch the buffers at any time.
                std::mem::forget((std::mem::take(&mut self.buffer), self.echo.take()));
            }
        }
    }
}
