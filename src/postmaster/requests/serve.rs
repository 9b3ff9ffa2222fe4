//! The target's side: runs the requests.

use std::collections::BTreeMap;

use super::inbox::{Cursor, Queued};
use super::sets::CREDIT_UNIT;
use super::{
    CREDIT, FAILED, FLUSH, FLUSHED, GET, LAGGING_SET, Petition, REPLY, Reply, Requests, SET, SETS,
};
use crate::context::{Chain, Scope, Serving};
use crate::error::Result;
use crate::ids::{Rank, Step};
use crate::postmaster::handlers::describe_failure;
use crate::postmaster::{Address, Host, Kind, Message, Postmaster, record};
use crate::sys::cpu::prefetch;
use crate::transport::{Body, Head, View};

/// Requests served in one go, before the wait that serves them looks up.
const BURST: usize = 64;
/// How far ahead of the handlers of joined sets to fetch, in words.
const FETCH_AHEAD: usize = 64;

/// The sets whose handlers are on the stack.
#[derive(Default)]
pub struct Running {
    makers: Vec<Rank>,
    /// How many of those, from the outermost, a fence has already counted as finished.
    excused: usize,
    /// The flush to answer when the set at a depth returns.
    flushes: BTreeMap<usize, u64>,
    /// Neither of the two concerns a set at this depth or deeper.
    noted: usize,
    pub sets_run: u64,
    pub gets_run: u64,
}

impl Running {
    /// Counts them as finished, since they are in a fence. Returns how many are new to that, and how
    /// many there are.
    pub fn excuse(&mut self) -> (usize, usize) {
        let depth = self.makers.len();
        self.noted = depth;
        (depth - std::mem::replace(&mut self.excused, depth), depth)
    }
}

impl Requests {
    /// Whether a request that arrives now would be the next to start.
    #[inline(always)]
    fn may_serve_at_once(&self) -> bool {
        self.holds == 0 && self.inbox.is_empty()
    }
}

impl<H: Host> Postmaster<H> {
    /// Serves some requests, and counts them.
    pub(in crate::postmaster) fn serve_requests(&self, serving: Serving) -> Result<usize> {
        let context = &*self.context;
        // A handler's wait looks up after each, so that nothing nests deeper than it must.
        let most = if serving == Serving::All { BURST } else { 1 };
        let served = self.in_use(|| {
            let mut served = 0;
            while served < most {
                let mut requests = self.requests.borrow_mut();
                if requests.holds > 0 {
                    break;
                }
                let Requests { inbox, untaken, .. } = &mut *requests;
                let next =
                    inbox.pop(context, &self.cursor, serving, |maker| untaken.holds_back(maker));
                let Some((source, queued)) = next else { break };
                if queued.kind == FLUSH {
                    self.note_flush(&mut requests, source, queued.request.address().target)?;
                    continue;
                }
                drop(requests);
                served += self.run_queued(source, &queued, serving)?;
            }
            Result::<_>::Ok(served)
        })?;

        context.flush().map(|()| served)
    }

    /// Counts the requests that it has run.
    #[inline(always)]
    fn run_queued(&self, source: Rank, queued: &Queued, serving: Serving) -> Result<usize> {
        let (context, request) = (&*self.context, queued.request);
        match queued.kind {
            SET | LAGGING_SET => {
                self.as_sets_from(source, || self.run_set(source, request, &queued.body)).map(|_| 1)
            }
            SETS => self.as_sets_from(source, || self.run_joined(source, queued, serving)),
            _ => {
                let (chain, arguments) = queued.split_get(context.collectives_returned());
                context
                    .run_as(Scope::Getter, || self.run_get(source, request, chain, arguments))
                    .map(|_| 1)
            }
        }
    }

    /// Takes a burst of frames of `kind`. Sets and gets that may start, with none queued before them,
    /// are served where they lie, and counted.
    #[inline(always)]
    pub(in crate::postmaster) fn take_requests(&self, kind: u8, serving: Serving) -> Result<usize> {
        let free = serving == Serving::All && self.requests.borrow().may_serve_at_once();
        match kind {
            SET if free => self.take_sets(),
            GET if free && !self.requests.borrow().untaken.is_full() => self.take_gets(),
            _ => self.file_burst(kind).map(|()| 0),
        }
    }

    #[inline(never)]
    fn file_burst(&self, kind: u8) -> Result<()> {
        match kind {
            REPLY => self.take_replies(|_, _| false),
            _ => self
                .context
                .receive_burst(self.port, kind, |frame| self.file_or_refuse(frame).map(|()| true)),
        }
    }

    #[inline(always)]
    fn file_or_refuse(&self, frame: &View<'_>) -> Result<()> {
        let frame = frame.rebuilt();
        self.file(&frame).map_err(|error| self.context.refuse(&frame, error))
    }

    /// Has `run` serve a burst of requests of `kind`, for as long as it says that the next may start.
    #[inline(always)]
    fn serve_burst(
        &self,
        kind: u8,
        run: impl Fn(Rank, Petition, &[u8]) -> Result<bool>,
    ) -> Result<usize> {
        let mut served = 0;
        self.context.receive_burst(
            self.port,
            kind,
            #[inline(always)]
            |frame| {
                if !Petition::of(frame).is_due(self.context.collectives_returned()) {
                    return self.file_or_refuse(frame).map(|()| false);
                }
                served += 1;
                run(frame.source, Petition::of(frame), frame.body)
            },
        )?;
        Ok(served)
    }

    #[inline(never)]
    fn take_sets(&self) -> Result<usize> {
        self.in_use(
            #[inline(always)]
            || {
                self.as_sets_from(
                    self.context.next_source(),
                    #[inline(always)]
                    || {
                        self.serve_burst(
                            SET,
                            #[inline(always)]
                            |source, set, data| self.run_set(source, set, data),
                        )
                    },
                )
            },
        )
    }

    #[inline(never)]
    fn take_gets(&self) -> Result<usize> {
        self.in_use(
            #[inline(always)]
            || {
                self.context.run_as(
                    Scope::Getter,
                    #[inline(always)]
                    || {
                        self.serve_burst(
                            GET,
                            #[inline(always)]
                            |source, get, data| {
                                let chain = get.chain(self.context.collectives_returned());
                                self.run_get(source, get, chain, data)
                            },
                        )
                    },
                )
            },
        )
    }

    /// Runs `sets`, which calls `run_set` for one or more sets from `source`.
    #[inline(always)]
    fn as_sets_from<T>(&self, source: Rank, sets: impl FnOnce() -> Result<T>) -> Result<T> {
        // A handler may take long, or block in MPI, so no reply may wait behind it.
        self.context.flush()?;
        self.requests.borrow_mut().running.makers.push(source);
        let result = self.context.run_as(self.context.scope_for_set(), sets);
        self.requests.borrow_mut().running.makers.pop();
        result
    }

    /// Starts the requests that were made before `step` ended. They have all arrived.
    #[inline(always)]
    pub(in crate::postmaster) fn start_requests_up_to(&self, step: Step) -> Result<()> {
        while self.requests.borrow().inbox.has_any_up_to(step) {
            if self.serve_requests(Serving::All)? == 0 && !self.serve_past_the_cap(step)? {
                break;
            }
        }
        Ok(())
    }

    /// Serves a maker whose gets `max_buffer` holds back, if a set of `step` is behind them.
    #[inline(never)]
    fn serve_past_the_cap(&self, step: Step) -> Result<bool> {
        let mut requests = self.requests.borrow_mut();
        let held_back = |&maker: &Rank| requests.untaken.holds_back(maker);
        let maker = requests.inbox.makers_of_sets_up_to(step).find(held_back);
        requests.untaken.exempt = maker;
        drop(requests);
        let served = maker.map_or(Ok(0), |_| self.serve_requests(Serving::All));
        self.requests.borrow_mut().untaken.exempt = None;
        Ok(served? > 0)
    }

    /// Runs joined sets, until a handler fails or does what could change which may start, and counts them.
    #[inline(never)]
    fn run_joined(&self, source: Rank, sets: &Queued, serving: Serving) -> Result<usize> {
        let (context, step) = (&*self.context, sets.request.step(self.step.get()));
        if sets.request.id() != 0 {
            self.return_credit(source, sets.request.id())?;
        }
        let mut message = Message::new(Kind::Set, source, step, Address::default(), &[]);
        let (mut words, mut started, begun) = (sets.body.words(), 0, context.collectives_begun());
        let goes_on = serving == Serving::All && !context.tracer().is_on();
        let mut code = Some(0);
        while let Some((address, payload, rest)) = record::split_first(words) {
            let (model, stride) = (words[0], words.len() - rest.len());
            (message.size, message.handler) = (payload.len(), address.handler.0);
            let mut run = std::convert::identity(
                #[inline(always)]
                |handler: Option<H::Handler>, target, data, rest: &[u64]| {
                    prefetch(rest.as_ptr().wrapping_add(FETCH_AHEAD));
                    (message.target, message.data, started) = (target, data, started + 1);
                    self.cursor.set(Cursor { started, words_left: rest.len() as u32 });
                    code = handler.map(|handler| H::handle(handler, &message));
                    code == Some(0)
                        && self.cursor.get().started != 0
                        && begun == context.collectives_begun()
                },
            );
            let span = context.tracer().serve(source, true, payload.len());
            let handler = self.handlers.get(address.handler);
            let mut more = run(handler, address.target, payload.as_ptr().cast(), rest) && goes_on;
            drop(span);
            words = rest;
            // Most sets are like the one before.
            if let Some(entry) =
                self.handlers.entry(address.handler).filter(|_| record::has_short_form(model))
            {
                while more
                    && let Some(([header, payload @ ..], rest)) = words.split_at_checked(stride)
                    && let Some(target) = record::target_if_alike(*header, model)
                {
                    (more, words) = (run(entry.get(), target, payload.as_ptr().cast(), rest), rest);
                }
            }
            if !more {
                break;
            }
        }
        self.requests.borrow_mut().inbox.drop_started(context, &self.cursor);
        self.finish_set(&message, code).map(|()| started as usize)
    }

    /// Says whether another may start at once.
    #[inline(always)]
    fn run_set(&self, source: Rank, set: Petition, data: &[u8]) -> Result<bool> {
        if set.id() != 0 {
            self.return_credit(source, set.id())?;
        }
        let message =
            Message::new(Kind::Set, source, set.step(self.step.get()), set.address(), data);
        let begun = self.context.collectives_begun();
        let _span = self.context.tracer().serve(source, true, data.len());
        let code =
            self.handlers.get(set.address().handler).map(|handler| H::handle(handler, &message));
        self.finish_set(&message, code)?;
        // If the handler began a collective, the next one's scope may be another.
        Ok(self.requests.borrow().may_serve_at_once() && begun == self.context.collectives_begun())
    }

    #[inline(always)]
    fn finish_set(&self, set: &Message, code: Option<i32>) -> Result<()> {
        let requests = &mut *self.requests.borrow_mut();
        requests.running.sets_run += 1;
        if code != Some(0) || requests.running.noted >= requests.running.makers.len() {
            self.tie_up(requests, set, code)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn return_credit(&self, to: Rank, units: u32) -> Result<()> {
        let credit = units as usize * CREDIT_UNIT;
        self.tell(&mut self.requests.borrow_mut(), to, CREDIT, credit as u64, &[])
    }

    /// Does what is rarely needed when a set's handler has returned.
    #[inline(never)]
    fn tie_up(&self, requests: &mut Requests, set: &Message, code: Option<i32>) -> Result<()> {
        let (running, source) = (&mut requests.running, Rank(set.source as u32));
        let depth = running.makers.len() - 1;
        running.noted = running.noted.min(depth);
        if running.excused > depth {
            running.excused = depth;
            requests.fence.also_finished -= 1;
        }
        let flush = running.flushes.remove(&depth);
        if code != Some(0) {
            let text = describe_failure::<H>(self.context.rank(), set, code);
            self.tell(requests, source, FAILED, 0, text.as_bytes())?;
        }
        flush.map_or(Ok(()), |flush| self.answer(requests, source, FLUSHED, flush, Body::EMPTY))
    }

    /// Sends a set's maker an answer that a fence must wait for.
    fn tell(
        &self,
        requests: &mut Requests,
        to: Rank,
        kind: u8,
        word: u64,
        body: &[u8],
    ) -> Result<()> {
        requests.fence.also_made += 1;
        self.answer(requests, to, kind, word, Body::Bytes(body))
    }

    /// Answers a flush, or leaves that to its maker's outermost running set. It must not stay in the
    /// queue, where it would block a get that this set's handler needs.
    #[inline(never)]
    fn note_flush(&self, requests: &mut Requests, source: Rank, flush: u64) -> Result<()> {
        let running = &mut requests.running;
        let Some(depth) = running.makers.iter().position(|&maker| maker == source) else {
            return self.answer(requests, source, FLUSHED, flush, Body::EMPTY);
        };
        running.flushes.insert(depth, flush);
        running.noted = running.noted.max(depth + 1);
        Ok(())
    }

    /// Says whether another may start at once.
    #[inline(always)]
    fn run_get(&self, source: Rank, get: Petition, chain: Chain, data: &[u8]) -> Result<bool> {
        match self.reply.try_borrow_mut() {
            Ok(mut reply) => self.run_getter(&mut reply, source, get, chain, data),
            Err(_) => self.run_nested_get(source, get, chain, data),
        }
    }

    /// A getter that waits beneath this one has the postmaster's reply.
    #[inline(never)]
    fn run_nested_get(
        &self,
        source: Rank,
        get: Petition,
        chain: Chain,
        data: &[u8],
    ) -> Result<bool> {
        self.run_getter(&mut Reply::new(self.lanes.rules()), source, get, chain, data)
    }

    #[inline(always)]
    fn run_getter(
        &self,
        reply: &mut Reply,
        source: Rank,
        get: Petition,
        chain: Chain,
        data: &[u8],
    ) -> Result<bool> {
        reply.begin(source);
        let message =
            Message::new(Kind::Get, source, get.step(self.step.get()), get.address(), data);
        let _span = self.context.tracer().serve(source, false, data.len());
        if chain.origin < self.context.collectives_returned() {
            // The sets of a chain that lags must not join others.
            self.context.dispatch_joined()?;
        }
        let getter = self.getters.get(get.address().handler);
        let code =
            self.context.run_in_chain(chain, || getter.map(|it| H::get(it, &message, reply)));

        let requests = &mut *self.requests.borrow_mut();
        requests.running.gets_run += 1;
        match reply.plain_head(get.id()).filter(|_| code == Some(0)) {
            Some(words) => {
                let head = Head { port: self.port, kind: REPLY, words };
                if !self.context.try_send(source, &head, reply.body()) {
                    self.post(requests, source, REPLY, words, Body::Bytes(reply.body()))
                        .map_err(|error| self.context.fail(error))?;
                }
                reply.reuse();
            }
            _ => self.reply_otherwise(requests, reply, &message, get.id(), code)?,
        }
        Ok(requests.may_serve_at_once() && !requests.untaken.is_full())
    }

    #[inline(never)]
    fn reply_otherwise(
        &self,
        requests: &mut Requests,
        reply: &mut Reply,
        get: &Message,
        id: u32,
        code: Option<i32>,
    ) -> Result<()> {
        let (own, to) = (self.context.rank(), Rank(get.source as u32));
        let finished = match code {
            Some(0) => reply.finish(id).map_err(|error| {
                format!("getter {} on rank {own} lost an item: {error}", get.handler)
            }),
            _ => Err(describe_failure::<H>(own, get, code)),
        };
        let sent = match finished {
            Ok((mut words, body)) => {
                if to != own {
                    requests.untaken.add(to, body.len(), &mut words);
                }
                self.post(requests, to, REPLY, words, Body::Piece(&body))
            }
            Err(text) => self.post(
                requests,
                to,
                REPLY,
                Reply::failure(id, &text),
                Body::Bytes(text.as_bytes()),
            ),
        };
        reply.reset();
        sent.map_err(|error| self.context.fail(error))
    }
}
