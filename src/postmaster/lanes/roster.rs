//! The outlets that are awake, of all lanes, in one list that an exchange can fetch ahead in.

use std::ptr::NonNull;

use super::Outlet;
use super::joiner::Joiner;
use crate::error::Result;
use crate::ids::LaneId;
use crate::postmaster::parcel::Parcel;

/// How many outlets are fetched ahead of the one being sealed.
const FETCH_AHEAD: usize = 16;

type LanesOutlet = (NonNull<Outlet>, LaneId);

/// Both lists are in order of lane, which spares receivers the sorting of their batches.
#[derive(Default)]
pub struct AwakeOutlets {
    awake: Vec<LanesOutlet>,
    /// Those that have woken in this step. `awake` has room for them.
    admitted: Vec<LanesOutlet>,
}

impl AwakeOutlets {
    pub fn is_empty(&self) -> bool {
        self.awake.is_empty() && self.admitted.is_empty()
    }

    /// Takes a lane's outlets that have woken. Lanes come in order, and `seal` must follow.
    ///
    /// # Safety
    /// The outlets stay alive for as long as the roster is used.
    #[inline(always)]
    pub unsafe fn admit(&mut self, lane: LaneId, outlets: &[NonNull<Outlet>]) -> Result<()> {
        self.admitted.try_reserve(outlets.len())?;
        self.awake.try_reserve(self.admitted.len() + outlets.len())?;
        self.admitted.extend(outlets.iter().map(|&outlet| (outlet, lane)));
        Ok(())
    }

    pub fn each(&self, visit: impl Fn(&Outlet)) {
        // SAFETY: the promise made to `admit`.
        self.awake.iter().chain(&self.admitted).for_each(|it| visit(unsafe { it.0.as_ref() }));
    }

    /// Merges the lists in place, from their ends.
    fn merge(&mut self) {
        let Self { awake, admitted } = self;
        let mut old = awake.len();
        awake.extend_from_slice(admitted);
        while let Some(new) = admitted.pop() {
            while old > 0 && awake[old - 1].1 > new.1 {
                awake[old + admitted.len()] = awake[old - 1];
                old -= 1;
            }
            awake[old + admitted.len()] = new;
        }
    }

    /// Ends the step of every outlet, and drops those that fall asleep.
    #[inline(never)]
    pub fn seal(&mut self, joiner: &mut Joiner, outbox: &mut Vec<Parcel>) -> Result<()> {
        if !self.admitted.is_empty() {
            self.merge();
        }
        let (awake, mut kept, mut outcome) = (&mut self.awake[..], 0, Ok(()));
        for place in 0..awake.len() {
            if let Some(&(ahead, _)) = awake.get(place + FETCH_AHEAD) {
                Outlet::prefetch(ahead);
            }
            let (outlet, lane) = awake[place];
            // SAFETY: the promise made to `admit`.
            let sealed = unsafe { outlet.as_ref() };
            if !sealed.try_seal(lane, joiner) {
                match sealed.seal(lane, joiner, outbox) {
                    Ok(false) => continue,
                    Ok(true) => {}
                    Err(error) => outcome = Err(error),
                }
            }
            if kept != place {
                awake[kept] = (outlet, lane);
            }
            kept += 1;
        }
        self.awake.truncate(kept);
        outcome
    }
}
