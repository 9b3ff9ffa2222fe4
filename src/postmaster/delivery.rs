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
        let (mut parcels, is_plain) = (self.delivering.borrow_mut(), intake.take_plainness());
        std::mem::swap(&mut *parcels, &mut intake.parcels);
        drop(steps);
        let mut failures = Failures::default();
        let delivered = if is_plain {
            self.context.run_as(
                Scope::Message,
                #[inline(always)]
                || {
                    for Parcel { label, piece } in &*parcels {
                        let (source, lane) = (label.source(), label.lane().0);
                        self.run_handlers(source, lane, piece.words(), step, &mut failures)?;
                    }
                    Ok(())
                },
            )
        } else {
            self.deliver_any(&mut parcels, step, &mut failures)
        };
        while parcels.pop().is_some() {}
        reduced.and(delivered).and(failures.check())
    }

    #[inline(never)]
    fn deliver_any(
        &self,
        parcels: &mut [Parcel],
        step: Step,
        failures: &mut Failures,
    ) -> Result<()> {
        parcels.sort_unstable_by_key(|parcel| parcel.label.key());
        let has_messages = |parcel: &&Parcel| {
            matches!(parcel.label.content(), Content::Messages | Content::PackOfMessages)
        };
        let mut outcome = Ok(());
        if !parcels.iter().all(|parcel| has_messages(&parcel)) {
            outcome = self.deliver_items(parcels.iter().filter(|parcel| !has_messages(parcel)));
        }
        self.context.run_as(Scope::Message, || {
            for Parcel { label, piece } in parcels.iter().filter(has_messages) {
                let (source, words) = (label.source(), piece.words());
                let handled = match label.content() {
                    Content::Messages => {
                        self.run_handlers(source, label.lane().0, words, step, failures)
                    }
                    _ => self.run_pack(source, words, step, failures),
                };
                if handled.is_err() {
                    outcome = handled;
                }
            }
        });
        outcome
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
            let (model, stride) = (words[0], words.len() - rest.len());
            // Made from `words`, so that a loop may go on from it.
            let first = words.as_ptr().wrapping_add(stride - payload.len().div_ceil(8));
            (message.data, message.size) = (first.cast(), payload.len());
            (message.handler, message.target) = (address.handler.0, address.target);
            let (handler, mut handled) = (self.handlers.get(address.handler), 1);
            let is_run = rest.first().is_some_and(|&next| record::is_alike(next, model));
            if is_run {
                self.last_alike.set(words[words.len() - stride..].as_ptr().addr());
            }
            let mut code = handler.map(|handler| H::handle(handler, &message));
            if is_run && let (Some(handler), Some(0)) = (handler, code) {
                let last = &self.last_alike;
                // SAFETY: the message is a short one in `words`, where one at `last` would fit too.
                code = Some(unsafe {
                    H::handle_alike(handler, &mut message, stride, last)
                        .unwrap_or_else(|| run_alike::<H>(handler, &mut message, stride, last))
                });
                let done = (message.data.addr() - first.addr()) / 8;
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
}

/// Runs the messages that follow `message` and are like it, until one fails, and gives that one's code
/// or 0. `message` is then the last that was run. Most messages come in such runs.
///
/// # Safety
/// The message has the short form and takes `stride` words. Memory can be read from there to the end of
/// one that starts at the address in `last`, which may change, but only to 0.
#[inline(never)]
unsafe fn run_alike<H: Host>(
    handler: H::Handler,
    message: &mut Message,
    stride: usize,
    last: &Cell<usize>,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        let mut at = message.data.cast::<u64>().sub(1);
        let (model, mut code) = (*at, 0);
        at = at.add(stride);
        while code == 0
            && at.addr() <= last.get()
            && let Some(target) = record::target_if_alike(*at, model)
        {
            prefetch(at.wrapping_add(FETCH_AHEAD));
            (message.target, message.data, at) = (target, at.add(1).cast(), at.add(stride));
            code = H::handle(handler, message);
        }
        code
    }
}
