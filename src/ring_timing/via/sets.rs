//! Carries the ring's message as a set.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::{Carrier, Medium, Passage};
use crate::context::{Context, Wait};
use crate::error::{ErrorKind, Result};
use crate::postmaster::{Address, Host, Message, Postmaster, Recipient, Reply};
use crate::ring_timing::CALL;

/// A postmaster of the ring's own, so that the host's handlers and steps are left alone.
pub struct BySets {
    postmaster: Rc<Postmaster<Landing>>,
    /// Dropped after the postmaster, whose handler points to it.
    landing: Rc<Landing>,
}

/// Where the handler puts the message.
#[derive(Default)]
struct Landing {
    /// The open link's buffer while it waits, and otherwise empty.
    buffer: RefCell<Vec<u8>>,
    arrived: Cell<bool>,
}

impl Host for Landing {
    type Handler = *const Self;
    type Getter = ();

    fn handle(landing: *const Self, message: &Message) -> i32 {
        // SAFETY: `start` registered the landing, which outlives the postmaster, and a message's
        // data lasts until its handler returns.
        let (landing, data) =
            unsafe { (&*landing, std::slice::from_raw_parts(message.data.cast(), message.size)) };
        // A payload of another size leaves the buffer spoiled, which its check then reports.
        if let Ok(mut buffer) = landing.buffer.try_borrow_mut()
            && buffer.len() == data.len()
        {
            buffer.copy_from_slice(data);
        }
        landing.arrived.set(true);
        0
    }

    fn get((): (), _: &Message, _: &mut Reply) -> i32 {
        1
    }
}

impl BySets {
    /// Collective.
    pub fn start(context: &Rc<Context>) -> Result<Self> {
        let sets =
            Self { postmaster: Postmaster::create(context, Ok(()))?, landing: Rc::default() };
        sets.postmaster.on_default_message(Some(Rc::as_ptr(&sets.landing)))?;
        Ok(sets)
    }
}

impl Medium for BySets {
    fn open(&self, route: Passage, buffer: Vec<u8>) -> Result<Box<dyn Carrier + '_>> {
        Ok(Box::new(SetLink { sets: self, route, buffer }))
    }

    fn stop(self: Box<Self>) -> Result<()> {
        self.postmaster.destroy()?
    }
}

struct SetLink<'a> {
    sets: &'a BySets,
    route: Passage,
    buffer: Vec<u8>,
}

impl Carrier for SetLink<'_> {
    fn buffer(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    fn send(&mut self) -> Result<()> {
        let (postmaster, to, address) = (&self.sets.postmaster, self.route.to, Address::default());
        match postmaster.set(Recipient::One(to), address, &self.buffer) {
            // The whole ring waits for it.
            Err(error) if error.kind() == ErrorKind::Limit => {
                postmaster.set_essential(to, address, &self.buffer)
            }
            sent => sent,
        }
    }

    /// A set starts only while its target waits, and only after the collective that came before
    /// it, so the handler runs nowhere but here.
    fn receive(&mut self) -> Result<()> {
        let (BySets { postmaster, landing }, Passage { from, to }) = (self.sets, self.route);
        let context = postmaster.context();
        let far = context.topology().is_far(from) || context.topology().is_far(to);
        std::mem::swap(&mut self.buffer, &mut landing.buffer.borrow_mut());
        let waited =
            context.wait(&Wait::new(CALL, far), || Ok(landing.arrived.take()), || vec![from]);
        std::mem::swap(&mut self.buffer, &mut landing.buffer.borrow_mut());
        waited.map(drop)
    }
}
