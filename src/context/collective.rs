//! Numbers the collective calls, in place of a barrier, and carries their messages.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::control::{self, Letter};
use super::{Allreduce, Context, Serving, Wait, Waited};
use crate::buffer::Piece;
use crate::error::{Error, ErrorKind, Result, error};
use crate::ids::{Rank, Step};
use crate::transport::{Body, Head, Port, Receipt};

/// Collectives between two trims.
const TRIM_EVERY: u64 = 16;

/// What a collective is, which all ranks must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Purpose {
    pub call: &'static str,
    /// The part that it belongs to, or the context's own port.
    pub port: Port,
}

impl Purpose {
    /// A collective of the context itself.
    pub fn new(call: &'static str) -> Self {
        Self { call, port: control::PORT }
    }

    fn digest(&self) -> u64 {
        self.call
            .bytes()
            .fold(self.port.0.into(), |hash: u64, byte| hash.rotate_left(7) ^ u64::from(byte))
    }
}

/// One collective call. Every rank gives it the same number.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    pub number: u64,
    pub purpose: Purpose,
}

#[derive(Default)]
pub(super) struct Ledger {
    begun: Cell<u64>,
    returned: Cell<u64>,
    in_progress: RefCell<Vec<Tag>>,
    /// The first collective that can never finish, and why.
    broken: RefCell<Option<(u64, Error)>>,
}

impl Ledger {
    #[inline(always)]
    pub fn any_in_progress(&self) -> bool {
        self.begun.get() != self.returned.get()
    }

    pub fn find(&self, number: u64) -> Option<Tag> {
        self.in_progress.borrow().iter().find(|tag| tag.number == number).copied()
    }

    pub fn is_over(&self, number: u64) -> bool {
        number < self.begun.get() && self.find(number).is_none()
    }

    /// The first collective that this rank has not finished.
    pub fn first_unfinished(&self) -> u64 {
        self.in_progress.borrow().first().map_or(self.begun.get(), |tag| tag.number)
    }

    pub fn break_from(&self, number: u64, error: Error) {
        let mut broken = self.broken.borrow_mut();
        if broken.as_ref().is_none_or(|(first, _)| number < *first) {
            *broken = Some((number, error));
        }
    }

    pub fn is_broken(&self) -> bool {
        self.check(self.first_unfinished()).is_err()
    }

    #[inline(always)]
    pub fn check(&self, number: u64) -> Result<()> {
        match &*self.broken.borrow() {
            Some((first, error)) if number >= *first => Err(error.clone()),
            _ => Ok(()),
        }
    }
}

/// A collective call in progress. A part that makes many keeps one, so that none allocates.
pub struct Collective {
    pub tag: Tag,
    /// How its waits are reported, and what they serve.
    pub call: &'static str,
    pub step: Option<Step>,
    pub serving: Serving,
    /// The allreduces begun, which tell their letters apart. All ranks count alike.
    pub(super) waves: Cell<u32>,
    /// Frames that peers need to finish, and that have not left yet.
    owed: RefCell<Vec<(Rank, Receipt)>>,
}

impl Collective {
    pub fn new(purpose: Purpose) -> Self {
        let (waves, owed) = Default::default();
        let tag = Tag { number: 0, purpose };
        Self { tag, call: purpose.call, step: None, serving: Serving::All, waves, owed }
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
        // Half a collective cannot be taken back.
        let receipt = context.send(to, head, body).map_err(|error| context.fail(error))?;
        if receipt != Receipt::SENT {
            self.owe(to, receipt);
        }
        Ok(())
    }

    #[inline(never)]
    fn owe(&self, to: Rank, receipt: Receipt) {
        let mut owed = self.owed.borrow_mut();
        owed.pop_if(|(last, _)| *last == to);
        owed.push((to, receipt));
    }

    /// Whether no peer needs this rank's help to get what it has sent.
    #[inline(always)]
    pub fn is_settled(&self, context: &Context) -> bool {
        self.owed.borrow().is_empty() || self.settle_some(context)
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
        self.send_frame(context, to, &control::letter(self.key(subject)), Body::Bytes(bytes))?;
        context.flush()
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

    fn key(&self, subject: u32) -> [u64; 3] {
        [self.tag.number, self.tag.purpose.digest(), subject.into()]
    }

    /// As [`Context::wait`], and fails if the ranks turn out to be in different collectives.
    #[inline(always)]
    pub fn wait(
        &self,
        context: &Context,
        done: impl FnMut() -> Result<bool>,
        awaited: impl Fn() -> Vec<Rank>,
    ) -> Result<Option<Waited>> {
        context.wait(&self.waiting(context), done, awaited)
    }

    #[inline(always)]
    pub fn waiting(&self, context: &Context) -> Wait<'static> {
        let (Self { call, step, serving, .. }, far) = (self, context.topology.has_far_ranks());
        Wait { step: *step, serving: *serving, collective: Some(self.tag), ..Wait::new(call, far) }
    }

    /// Waits until no peer needs this rank's help.
    pub fn settle(&self, context: &Context) -> Result<()> {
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

    /// Fails on every rank if `outcome` is a failure on any, or if ranks differ in `value`, which
    /// `what` names. The error names the ranks.
    pub fn agree(
        &self,
        context: &Context,
        outcome: Result<()>,
        what: &str,
        value: &str,
    ) -> Result<()> {
        let own = u64::from(context.rank.0);
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        let failed = if outcome.is_err() { own } else { u64::MAX };
        // The lowest rank that failed; then the least and the greatest hash, each with a rank.
        let words = vec![failed, hasher.finish(), own, !hasher.finish(), own];
        let least = self.allreduce(context, words, |least, other| {
            for range in [0..1, 1..3, 3..5] {
                if other[range.clone()] < least[range.clone()] {
                    least[range.clone()].copy_from_slice(&other[range]);
                }
            }
        })?;
        if least[0] != u64::MAX {
            let text =
                outcome.as_ref().err().map(|error| format!("{} {error}", error.kind() as u8));
            let text = self.broadcast(context, least[0], &text.unwrap_or_default())?;
            outcome?;
            let (kind, text) = text.split_once(' ').unwrap_or_default();
            let kind = ErrorKind::from_number(kind.parse().unwrap_or(u64::MAX));
            return Err(Error::new(kind, format!("on rank {}: {text}", least[0])));
        }
        if least[1] == !least[3] {
            return Ok(());
        }
        let (one, other) = (least[2].min(least[4]), least[2].max(least[4]));
        let (ones, others) =
            (self.broadcast(context, one, value)?, self.broadcast(context, other, value)?);
        Err(error!(
            Mismatch,
            "all ranks must agree on {what}, but rank {one} has {ones} and rank {other} has {others}"
        ))
    }

    fn broadcast(&self, context: &Context, root: u64, text: &str) -> Result<String> {
        let own = u64::from(context.rank.0) == root;
        let words = text.chars().filter(|_| own).map(u64::from).collect();
        let words = self.allreduce(context, words, |words, other| words.extend(other))?;
        Ok(words.into_iter().filter_map(|word| char::from_u32(word as u32)).collect())
    }
}

impl Context {
    /// Fails unless a collective may begin here.
    #[inline(always)]
    pub fn check_may_begin(&self) -> Result<()> {
        self.check_open()?;
        self.check_may_meet()?;
        self.collectives.check(self.collectives.begun.get())
    }

    /// Gives `collective` the next number, after `check_may_begin`. It may have sent frames already,
    /// but no letter.
    #[inline(always)]
    pub fn begin(&self, collective: &mut Collective) {
        let ledger = &self.collectives;
        let number = ledger.begun.replace(ledger.begun.get() + 1);
        collective.tag.number = number;
        ledger.in_progress.borrow_mut().push(Tag { number, purpose: collective.tag.purpose });
    }

    /// Notes that the call that ends collective `number` is about to return.
    #[inline(always)]
    pub fn end(&self, number: u64) {
        let ledger = &self.collectives;
        let mut in_progress = ledger.in_progress.borrow_mut();
        if in_progress.pop_if(|tag| tag.number == number).is_none() {
            in_progress.retain(|tag| tag.number != number);
        }
        drop(in_progress);
        ledger.returned.update(|count| count + 1);
        if ledger.returned.get().is_multiple_of(TRIM_EVERY) {
            self.trim();
        }
    }

    /// Fails if `collective` can never finish.
    pub fn check_can_finish(&self, collective: &Collective) -> Result<()> {
        self.check_open().and_then(|()| self.collectives.check(collective.tag.number))
    }

    #[inline(always)]
    pub fn collectives_begun(&self) -> u64 {
        self.collectives.begun.get()
    }

    /// How many collective calls have returned. A request is stamped with its maker's count, and
    /// starts only once its target's is as high.
    #[inline(always)]
    pub fn collectives_returned(&self) -> u64 {
        self.collectives.returned.get()
    }

    /// Runs `body` as the collective `call`, which serves requests while it waits.
    ///
    /// `body` may fail on all ranks, as after `agree`. If one of its waits fails instead, it cannot
    /// be resumed, so this and every later collective fails on all ranks.
    pub fn collective<T>(
        &self,
        call: &'static str,
        body: impl FnOnce(&Collective) -> Result<T>,
    ) -> Result<T> {
        self.run(Collective::new(Purpose::new(call)), body)
    }

    /// As `collective`, for one that the caller has described.
    pub fn run<T>(
        &self,
        mut collective: Collective,
        body: impl FnOnce(&Collective) -> Result<T>,
    ) -> Result<T> {
        self.check_may_begin()?;
        self.begin(&mut collective);
        let result = body(&collective);
        let settled = match &result {
            Err(error) if error.kind() == ErrorKind::Timeout => Err(error.clone()),
            _ => self.check_can_finish(&collective).and_then(|()| collective.settle(self)),
        };
        if let Err(error) = &settled {
            self.break_collectives(collective.tag.number, error.clone());
        }
        self.end(collective.tag.number);
        result.and_then(|value| settled.map(|()| value))
    }
}
