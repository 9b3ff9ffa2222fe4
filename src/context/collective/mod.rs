//! A collective call: its letters, what it owes its peers, and its waits.

mod agree;
mod ledger;

pub(super) use agree::{Ballot, Quorum, agree};
pub(super) use ledger::Ledger;
pub use ledger::{Purpose, Tag};

use std::cell::{Cell, RefCell};

use super::control::{self, Letter};
use super::{Allreduce, Context, Wait, Waited};
use crate::buffer::Piece;
use crate::error::{ErrorKind, Result};
use crate::ids::{Rank, Step};
use crate::transport::{Body, Head, Receipt};

/// A collective call in progress. A part that makes many keeps one, so that none allocates.
pub struct Collective {
    pub tag: Tag,
    /// How its waits are reported.
    pub call: &'static str,
    pub step: Option<Step>,
    /// Tells its letters from those of a different collective with the same number.
    digest: u64,
    /// The allreduces begun, which tell their letters apart. All ranks count alike.
    pub(super) waves: Cell<u32>,
    /// Frames that peers need to finish, and that have not left yet.
    owed: RefCell<Vec<(Rank, Receipt)>>,
    /// Whether one of its waits has failed, which the other ranks cannot know.
    is_cut_short: Cell<bool>,
}

impl Collective {
    #[inline(always)]
    pub fn new(purpose: Purpose) -> Self {
        let (waves, owed, is_cut_short) = Default::default();
        let tag = Tag { number: 0, purpose, is_indirect: false };
        let digest = purpose.digest();
        Self { tag, call: purpose.call, step: None, digest, waves, owed, is_cut_short }
    }

    /// Sends a frame that `to` needs in order to finish.
    #[inline(always)]
    pub fn send_frame(
        &self,
        context: &Context,
        to: Rank,
        head: &Head,
        body: Body<'_>,
    ) -> Result<()> {
        self.send_frame_as(false, context, to, head, body)
    }

    /// As `send_frame`. One that `is_last` to its rank for now may leave at once.
    #[inline(always)]
    pub fn send_frame_as(
        &self,
        is_last: bool,
        context: &Context,
        to: Rank,
        head: &Head,
        body: Body<'_>,
    ) -> Result<()> {
        let sent = context.router.borrow_mut().send_as(is_last, to, head, body);
        // Half a collective cannot be taken back.
        let receipt = sent.map_err(|error| context.fail(error))?;
        if receipt != Receipt::SENT {
            self.owe(to, receipt);
        }
        Ok(())
    }

    /// Sends a last frame at once, if it is small and nothing is in the way.
    #[inline(always)]
    pub fn try_send_frame(&self, context: &Context, to: Rank, head: &Head, body: &[u8]) -> bool {
        let sent = context.router.borrow_mut().try_send(to, head, body);
        if let Some(receipt) = sent.filter(|&receipt| receipt != Receipt::SENT) {
            self.owe(to, receipt);
        }
        sent.is_some()
    }

    #[inline(never)]
    pub(super) fn owe(&self, to: Rank, receipt: Receipt) {
        let mut owed = self.owed.borrow_mut();
        owed.pop_if(|(last, _)| *last == to);
        owed.push((to, receipt));
    }

    /// Whether no peer needs this rank's help to get what it has sent.
    #[inline(always)]
    pub fn is_settled(&self, context: &Context) -> bool {
        self.owed.borrow().is_empty() || self.settle_some(context)
    }

    /// Gives what it owes a moment to leave.
    #[inline(always)]
    pub fn settle_soon(&self, context: &Context) -> Result<()> {
        if self.owed.borrow().is_empty() {
            return Ok(());
        }
        let mut router = context.router.borrow_mut();
        let polled = router.poll_sends();
        // A detour's receipt must be shown to the router.
        if polled.is_ok() && !router.is_busy() && !context.topology.shared {
            self.owed.borrow_mut().clear();
        }
        drop(router);
        polled.map_err(|error| context.note_failure(error))
    }

    #[inline(never)]
    fn settle_some(&self, context: &Context) -> bool {
        let mut owed = self.owed.borrow_mut();
        while owed
            .pop_if(|&mut (to, receipt)| context.router.borrow_mut().has_sent(to, receipt))
            .is_some()
        {}
        owed.is_empty()
    }

    /// The ranks that have yet to take what this one has sent.
    pub fn creditors(&self, context: &Context) -> Vec<Rank> {
        let (owed, mut router) = (self.owed.borrow(), context.router.borrow_mut());
        owed.iter()
            .filter(|&&(to, receipt)| !router.has_sent(to, receipt))
            .map(|&(to, _)| to)
            .collect()
    }

    /// Sends a letter, which `to` finds by its sender and `subject`. Subjects are below 2³¹.
    pub fn send(&self, context: &Context, to: Rank, subject: u32, bytes: &[u8]) -> Result<()> {
        self.queue(context, to, subject, bytes).and_then(|()| context.flush())
    }

    /// As `send`, and the letter may wait for a flush.
    pub fn queue(&self, context: &Context, to: Rank, subject: u32, bytes: &[u8]) -> Result<()> {
        let letter = control::letter(self.key(subject));
        self.send_frame_as(true, context, to, &letter, Body::Bytes(bytes))
    }

    /// The oldest letter on `subject` that has come from `from`, or from anyone.
    pub fn try_receive(
        &self,
        context: &Context,
        from: Option<Rank>,
        subject: u32,
    ) -> Option<Letter> {
        context.take_letter(self.key(subject), from)
    }

    /// Waits for the next letter on `subject` from `from`.
    pub fn receive(&self, context: &Context, from: Rank, subject: u32) -> Result<Piece> {
        let mut letter = None;
        let arrived = || {
            letter = self.try_receive(context, Some(from), subject);
            Ok(letter.is_some())
        };
        self.wait(context, arrived, || vec![from])?;
        Ok(letter.map(|letter| letter.body).unwrap_or_default())
    }

    /// A number that is this call's alone, and the same on all ranks.
    #[inline(always)]
    pub fn fingerprint(&self) -> u64 {
        (self.digest ^ self.tag.number).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn key(&self, subject: u32) -> [u64; 3] {
        [self.tag.number, self.digest, subject.into()]
    }

    /// As [`Context::wait`], and fails if the ranks turn out to be in different collectives.
    #[inline(always)]
    pub fn wait(
        &self,
        context: &Context,
        done: impl FnMut() -> Result<bool>,
        awaited: impl Fn() -> Vec<Rank>,
    ) -> Result<Option<Waited>> {
        let waited = context.wait(&self.waiting(context), done, awaited);
        waited.inspect_err(|_| self.is_cut_short.set(true))
    }

    #[inline(always)]
    pub fn waiting(&self, context: &Context) -> Wait<'static> {
        let (Self { call, step, .. }, far) = (self, context.topology.has_far_ranks());
        Wait { step: *step, collective: Some(self.tag), ..Wait::new(call, far) }
    }

    /// Waits until no peer needs this rank's help.
    #[inline(always)]
    pub fn settle(&self, context: &Context) -> Result<()> {
        if self.is_settled(context) {
            return Ok(());
        }
        self.wait(context, || Ok(self.is_settled(context)), || self.creditors(context)).map(drop)
    }

    /// Combines every rank's words. `combine` must be commutative and associative.
    pub fn allreduce(
        &self,
        context: &Context,
        words: Vec<u64>,
        combine: impl FnMut(&mut Vec<u64>, &[u64]),
    ) -> Result<Vec<u64>> {
        let mut allreduce = Allreduce::from(words);
        allreduce.run(context, self, combine).map(|()| allreduce.words)
    }

    pub fn barrier(&self, context: &Context) -> Result<()> {
        self.allreduce(context, Vec::new(), |_, _| ()).map(drop)
    }
}

impl Context {
    /// Runs `body` as the collective `call`, which serves requests while it waits.
    ///
    /// `body` may fail on all ranks, as after `agree`. If one of its waits fails instead, it cannot
    /// be resumed, so this and every later collective fails on all ranks.
    #[inline(always)]
    pub fn collective<T>(
        &self,
        call: &'static str,
        body: impl FnOnce(&Collective) -> Result<T>,
    ) -> Result<T> {
        self.run(Collective::new(Purpose::new(call)), body)
    }

    /// As `collective`, for one that the caller has described.
    #[inline(always)]
    pub fn run<T>(
        &self,
        mut collective: Collective,
        body: impl FnOnce(&Collective) -> Result<T>,
    ) -> Result<T> {
        self.check_may_begin()?;
        self.begin(&mut collective);
        let result = body(&collective);
        let settled = match &result {
            Err(error) if collective.is_cut_short.get() || error.kind() == ErrorKind::Timeout => {
                Err(error.clone())
            }
            _ => self.check_can_finish(&collective).and_then(|()| collective.settle(self)),
        };
        if let Err(error) = &settled {
            self.break_collectives(collective.tag.number, error.clone());
        }
        self.end(collective.tag.number);
        result.and_then(|value| settled.map(|()| value))
    }
}
