//! Hands a finished step to the host: reductions and streams first, then each message to its handler.

use std::cell::Cell;

use super::handlers::{Failures, describe_failure};
use super::pack::Unpacker;
use super::parcel::{Content, Parcel};
use super::{Address, Host, Kind, Message, Postmaster, record};
use crate::buffer;
use crate::context::Scope;
use crate::error::{Result, bail};
use crate::ids::{Rank, Step};
use crate::sys::cpu::prefetch;

/// How far ahead of the handlers to fetch, in words. The data is in another core's cache.
const FETCH_AHEAD: usize = 128;

impl<H: Host> Postmaster<H> {
    /// Delivers everything, and then reports the first thing that went wrong. If the step `continues`
    /// a quiesce, what the earlier ones brought stays readable.
    #[inline(always)]
    pub(super) fn deliver(&self, step: Step, continues: bool) -> Result<()> {
        if !continues {
            self.streams.borrow_mut().clear();
        }
        let mut steps = self.steps.borrow_mut();
        let reduced = steps.finish_reductions(continues, self.context.size());
        let intake = steps.round.intake_mut();
        intake.ended.clear();
        if intake.parcels.is_empty() {
            return reduced;
        }
        // Handlers may cause frames to be taken in, so the parcels trade places with an empty list.
        let mut parcels = self.delivering.borrow_mut();
        std::mem::swap(&mut *parcels, &mut intake.parcels);
        drop(steps);
        let delivered = self.deliver_parcels(&mut parcels, step);
        reduced.and(delivered)
    }

    #[inline(never)]
    fn deliver_parcels(&self, parcels: &mut Vec<Parcel>, step: Step) -> Result<()> {
        if !parcels.is_sorted_by_key(|parcel| parcel.label.key()) {
            parcels.sort_unstable_by_key(|parcel| parcel.label.key());
        }
        let (mut outcome, mut failures) = (Ok(()), Failures::default());
        let has_messages = |parcel: &&Parcel| {
            matches!(parcel.label.content(), Content::Messages | Content::PackOfMessages)
        };
        if !parcels.iter().all(|parcel| has_messages(&parcel)) {
            outcome = self.deliver_items(parcels.iter().filter(|parcel| !has_messages(parcel)));
        }
        self.context.run_as(Scope::Message, || {
            for Parcel { label, piece } in parcels.iter().filter(has_messages) {
                let (source, words) = (label.source(), piece.words());
                let handled = match label.content() {
                    Content::Messages => {
                        self.run_handlers(source, label.lane().0, words, step, &mut failures)
                    }
                    _ => self.run_pack(source, words, step, &mut failures),
                };
                if handled.is_err() {
                    outcome = handled;
                }
            }
        });
        parcels.clear();
        outcome.and_then(|()| failures.check())
    }

    #[inline(never)]
    fn deliver_items<'a>(&self, parcels: impl Iterator<Item = &'a Parcel>) -> Result<()> {
        let (streams, mut outcome) = (&mut *self.streams.borrow_mut(), Ok(()));
        for parcel in parcels {
            let (count, bytes) = streams.add(parcel, &mut outcome);
            self.counts.borrow_mut().add_items(count, bytes);
            self.context.tracer().received(parcel.label.source(), count, bytes);
        }
        streams.publish();
        outcome
    }

    #[inline(never)]
    fn run_pack(
        &self,
        source: Rank,
        words: &[u64],
        step: Step,
        failures: &mut Failures,
    ) -> Result<()> {
        let mut runs = Unpacker::new(words);
        for (entry, _, run) in &mut runs {
            self.run_handlers(source, entry.lane.into(), buffer::as_words(run), step, failures)?;
        }
        runs.check_whole(source)
    }

    #[inline(always)]
    fn run_handlers(
        &self,
        source: Rank,
        lane: u32,
        mut words: &[u64],
        step: Step,
        failures: &mut Failures,
    ) -> Result<()> {
        let mut message = Message::new(Kind::Send, source, step, Address::default(), &[]);
        message.lane = lane;
        let (mut count, mut bytes) = (0, 0);

        while let Some((address, payload, mut rest)) = record::split_first(words) {
            prefetch(rest.as_ptr().wrapping_add(FETCH_AHEAD));
            (message.data, message.size) = (payload.as_ptr().cast(), payload.len());
            (message.handler, message.target) = (address.handler.0, address.target);
            let mut code =
                self.handlers.get(address.handler).map(|handler| H::handle(handler, &message));
            let mut handled = 1;
            if let Some(entry) = self.handlers.entry(address.handler)
                && code == Some(0)
                && record::has_short_form(words[0])
                && rest
                    .first()
                    .is_some_and(|&next| record::target_if_alike(next, words[0]).is_some())
            {
                let stride = words.len() - rest.len();
                let left = match stride {
                    2 => Self::run_alike::<2>(entry, &mut message, words[0], 2, rest, &mut code),
                    _ => {
                        Self::run_alike::<0>(entry, &mut message, words[0], stride, rest, &mut code)
                    }
                };
                let done = rest.len() - left;
                (handled, rest) =
                    (1 + if stride == 2 { done / 2 } else { done / stride }, &rest[done..]);
            }
            if code != Some(0) {
                failures.add(|| describe_failure::<H>(self.context.rank(), &message, code));
            }
            (words, count, bytes) = (rest, count + handled, bytes + handled * payload.len());
        }
        self.counts.borrow_mut().add_messages(count, bytes);
        self.context.tracer().received(source, count, bytes);
        if !words.is_empty() {
            bail!(Internal, "a damaged message arrived from rank {source}");
        }
        Ok(())
    }

    /// Runs the messages at the start of `words` that are like `model` and `stride` words long, until
    /// one fails, and says how many words are left. Most messages come in such runs.
    /// `STRIDE` is the stride, or 0 if that is not known at compile time.
    #[inline(never)]
    fn run_alike<const STRIDE: usize>(
        handler: &Cell<Option<H::Handler>>,
        message: &mut Message,
        model: u64,
        stride: usize,
        mut words: &[u64],
        failure: &mut Option<i32>,
    ) -> usize {
        while let Some(([header, payload @ ..], rest)) =
            words.split_at_checked(if STRIDE > 0 { STRIDE } else { stride })
            && let Some(target) = record::target_if_alike(*header, model)
        {
            prefetch(rest.as_ptr().wrapping_add(FETCH_AHEAD));
            (message.target, message.data, words) = (target, payload.as_ptr().cast(), rest);
            let code = handler.get().map(|handler| H::handle(handler, message));
            if code != Some(0) {
                *failure = code;
                break;
            }
        }
        words.len()
    }
}
