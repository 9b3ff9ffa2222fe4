//! Hands the frames that arrive to their parts.

use super::{Context, Serving, control};
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::sys::cpu::prefetch;
use crate::transport::{Hearing, Next, Port, View};

/// A round takes at most this many bursts of this many frames, so that a flood cannot keep a wait
/// from seeing that it is over.
const BURSTS: usize = 16;
const BURST: usize = 64;
/// The rounds between calls to MPI when nobody is awaited there. They keep the host's own transfers
/// moving.
const RARELY: u32 = 256;
/// The rounds between looks at the clock, to see whether a trim is due.
const TRIM_ROUNDS: u32 = 16 * RARELY;

impl Context {
    /// Has the next round call MPI, for a wait that needs the network only at times.
    #[inline(always)]
    pub fn expect_far_frames(&self) {
        self.progress.rounds.update(|rounds| rounds | (RARELY - 1));
    }

    /// Hands the frames that have arrived to their parts, and says whether there were any.
    #[inline(always)]
    pub(super) fn take_frames(&self, far: bool, serving: Serving) -> Result<bool> {
        self.take_frames_expecting(far, serving, None, &|| Ok(()))
    }

    /// As `take_frames`, but a burst of the `expected` port and kind goes straight to `take`.
    #[inline(always)]
    pub(super) fn take_frames_expecting(
        &self,
        far: bool,
        serving: Serving,
        expected: Option<(Port, u8)>,
        take: &impl Fn() -> Result<()>,
    ) -> Result<bool> {
        self.progress.rounds.update(|rounds| rounds.wrapping_add(1));
        let rare = self.progress.rounds.get().is_multiple_of(RARELY);
        let mut moved = false;
        if far || rare || self.router.borrow().is_busy() {
            moved = self.poll_network(expected.is_some() && !self.topology.shared)? != 0;
        }
        let next = self.peek();
        match next {
            None => return Ok(moved),
            Some(Next::Small(port, kind)) if expected == Some((port, kind)) => take()?,
            Some(next) => self.hand_over(next, serving)?,
        }
        Ok(true)
    }

    /// Says whether anything happened, as a word, so that the result travels in registers.
    #[inline(never)]
    fn poll_network(&self, patient: bool) -> Result<usize> {
        if self.progress.rounds.get().is_multiple_of(TRIM_ROUNDS) {
            self.trim_when_due();
        }
        self.check_open()?;
        let polled = self.router.borrow_mut().poll_as(patient);
        match polled {
            Ok(moved) => Ok(moved.into()),
            Err(error) => Err(self.note_failure(error)),
        }
    }

    #[inline(always)]
    fn peek(&self) -> Option<Next> {
        self.router.borrow_mut().peek()
    }

    #[inline(never)]
    fn hand_over(&self, mut next: Next, serving: Serving) -> Result<()> {
        for burst in 1.. {
            match next {
                Next::Small(port, kind) => match self.part_at(port) {
                    Some(part) => self.note_served(part.accept_burst(kind, serving)?),
                    None => self.route()?,
                },
                Next::Other => self.route()?,
            }
            match (burst < BURSTS).then(|| self.peek()).flatten() {
                Some(more) => next = more,
                None => break,
            }
        }
        // Parts answer some frames at once.
        self.flush()
    }

    /// Shows `accept` the small frames of one port and kind that one rank has sent in a row, where they
    /// lie, for as long as it asks for more. If it cannot take one, it says so with `refuse`. It may
    /// run handlers.
    #[inline(always)]
    pub fn receive_burst(
        &self,
        port: Port,
        kind: u8,
        mut accept: impl FnMut(&View<'_>) -> Result<bool>,
    ) -> Result<()> {
        let last = self.router.borrow_mut().receive_last();
        if let Some(frame) = last {
            self.progress.last_source.set(frame.source);
            return accept(&frame.view()).map(drop);
        }
        let memory = self.router.borrow_mut().small_frames();
        for taken in 0..BURST {
            let Some(frame) = self.router.borrow_mut().receive_small(port, kind, &memory) else {
                break;
            };
            if taken >= 2 {
                // The sender is ahead, so these lines are likely written and not still its own.
                prefetch(frame.body.as_ptr().wrapping_add(256));
            }
            self.progress.last_source.set(frame.source);
            if !accept(&frame)? {
                break;
            }
        }
        Ok(())
    }

    /// Whether a wait may begin with `hear`.
    #[inline(always)]
    pub fn may_listen_to_one(&self) -> bool {
        // Simulated ranks are always crowded.
        (self.may_spin() || cfg!(test))
            && self.progress.requests.get() == 0
            && self.router.borrow().is_clear()
    }

    /// See [`Router::hear`]. If `hearing` gets no frame, the wait must go on in the usual way.
    ///
    /// [`Router::hear`]: crate::transport::Router::hear
    #[inline(always)]
    pub fn hear(&self, from: Rank, hearing: &mut Hearing) -> Result<()> {
        let heard = self.router.borrow_mut().hear(from, hearing);
        heard.map_err(|error| self.note_failure(error))
    }

    /// Takes what has come, as one round of a wait does, and says whether it still `may_listen_to_one`.
    #[inline(never)]
    pub fn take_one_round(&self) -> Result<bool> {
        self.take_frames(self.topology.has_far_ranks(), Serving::All)?;
        Ok(self.may_listen_to_one())
    }

    /// The rank whose frames `receive_burst` will give.
    #[inline(always)]
    pub fn next_source(&self) -> Rank {
        self.router.borrow().small_source()
    }

    /// Has `frame` come again later, since `error` kept its part from taking it.
    #[inline(always)]
    pub fn refuse(&self, frame: &View<'_>, error: Error) -> Error {
        self.router.borrow_mut().refuse(frame.to_frame());
        error
    }

    #[inline(never)]
    fn route(&self) -> Result<()> {
        let Some(frame) = self.router.borrow_mut().receive() else { return Ok(()) };
        self.progress.last_source.set(frame.source);
        let view = frame.view();
        let accepted = match self.part_at(frame.head.port) {
            Some(part) => part.accept(&view),
            None if frame.head.port == control::PORT => self.accept_control(&view),
            None => Ok(()),
        };
        accepted.map_err(|error| self.refuse(&view, error))
    }
}
