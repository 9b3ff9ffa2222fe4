//! Carries the ring's message as a set.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr;

use super::outcome;
use crate::capi::context::ContextHandle;
use crate::capi::guard::bytes;
use crate::capi::postmaster::{
    PostmasterHandle, pst_on_message, pst_postmaster_create, pst_postmaster_destroy,
};
use crate::capi::requests::pst_set;
use crate::context::{Context, Wait};
use crate::error::Result;
use crate::postmaster::Message;
use crate::ring_timing::{CALL, Carrier, Medium, Route};

const HANDLER: u32 = 0;

/// A postmaster of the ring's own, so that the host's handlers and steps are left alone.
pub struct Sets<'a> {
    context: &'a Context,
    postmaster: *mut PostmasterHandle,
    /// Boxed, since the handler points to it.
    inbox: Box<Inbox>,
}

#[derive(Default)]
struct Inbox {
    /// The open link's buffer while it waits, and otherwise empty.
    buffer: RefCell<Vec<u8>>,
    arrived: Cell<bool>,
}

unsafe extern "C" fn deliver(user: *mut c_void, message: *const Message) -> c_int {
    // SAFETY: `user` is the inbox, which outlives the postmaster, and the message is the library's.
    let (inbox, data) =
        unsafe { (&*user.cast::<Inbox>(), bytes((*message).data, (*message).size)) };
    // A payload of another size leaves the buffer spoiled, which its check then reports.
    if let (Ok(mut buffer), Ok(data)) = (inbox.buffer.try_borrow_mut(), data)
        && buffer.len() == data.len()
    {
        buffer.copy_from_slice(data);
    }
    inbox.arrived.set(true);
    0
}

impl<'a> Sets<'a> {
    /// Collective.
    pub fn start(context: &'a ContextHandle) -> Result<Self> {
        let mut sets =
            Self { context: &context.core, postmaster: ptr::null_mut(), inbox: Box::default() };
        let inbox = ptr::from_ref(&*sets.inbox).cast_mut().cast();
        // SAFETY: the context is live, and the inbox stays where it is until `stop`.
        unsafe {
            outcome(pst_postmaster_create(
                ptr::from_ref(context).cast_mut(),
                &mut sets.postmaster,
            ))?;
            outcome(pst_on_message(sets.postmaster, HANDLER, Some(deliver), inbox))?;
        }
        Ok(sets)
    }
}

impl Medium for Sets<'_> {
    fn open(&self, route: Route, buffer: Vec<u8>) -> Result<Box<dyn Carrier + '_>> {
        Ok(Box::new(Link { sets: self, route, buffer }))
    }

    fn stop(self: Box<Self>) -> Result<()> {
        // SAFETY: `start` made the postmaster, and nothing uses it afterwards.
        let destroyed = outcome(unsafe { pst_postmaster_destroy(self.postmaster) });
        if destroyed.is_err() {
            // The postmaster may live on, and still run its handler.
            Box::leak(self.inbox);
        }
        destroyed
    }
}

struct Link<'a> {
    sets: &'a Sets<'a>,
    route: Route,
    buffer: Vec<u8>,
}

impl Carrier for Link<'_> {
    fn buffer(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    fn send(&mut self) -> Result<()> {
        let (to, data) = (self.route.to.0 as c_int, self.buffer.as_ptr().cast());
        // SAFETY: the postmaster is live, and the call copies the buffer.
        outcome(unsafe { pst_set(self.sets.postmaster, to, HANDLER, 0, data, self.buffer.len()) })
    }

    /// A set starts only while its target waits, and only after the collective that came before
    /// it, so the handler runs nowhere but here.
    fn receive(&mut self) -> Result<()> {
        let (Sets { context, inbox, .. }, Route { from, to }) = (self.sets, self.route);
        let far = context.topology().is_far(from) || context.topology().is_far(to);
        std::mem::swap(&mut self.buffer, &mut inbox.buffer.borrow_mut());
        let waited =
            context.wait(&Wait::new(CALL, far), || Ok(inbox.arrived.take()), || vec![from]);
        std::mem::swap(&mut self.buffer, &mut inbox.buffer.borrow_mut());
        waited.map(drop)
    }
}
