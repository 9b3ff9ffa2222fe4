//! The target's side: queues requests by their maker, and runs them in order.

use std::collections::{BTreeMap, VecDeque};

use super::sets::CREDIT_UNIT;
use super::{CREDIT, FAILED, FLUSH, FLUSHED, GET, REPLY, Reply, Request, Requests, SET};
use crate::buffer::Piece;
use crate::context::{Context, Scope, Serving};
use crate::error::{Result, error};
use crate::ids::{Rank, Step};
use crate::postmaster::handlers::describe_failure;
use crate::postmaster::{Host, Kind, Message, Postmaster};
use crate::rank_map::RankMap;
use crate::transport::{Body, Head, View};

/// Requests served in one go, before the wait that serves them looks up.
const BURST: usize = 64;

struct Queued {
    request: Request,
    body: Piece,
    kind: u8,
}

/// One maker's requests.
#[derive(Default)]
struct Line {
    queue: VecDeque<Queued>,
    gets: usize,
}

pub struct Inbox {
    lines: RankMap<Line>,
    turn: usize,
    /// The makers of the sets whose handlers are on the stack.
    running: Vec<Rank>,
    /// How many of those, from the outermost, a fence has already counted as finished.
    excused: usize,
    /// The flush to answer when the set at a depth returns.
    flushes: BTreeMap<usize, u64>,
    /// Neither of the two concerns a set at this depth or deeper.
    noted: usize,
    pub sets_run: u64,
    pub gets_run: u64,
}

impl Inbox {
    pub fn new(size: usize) -> Self {
        let (turn, running, excused, flushes, noted, sets_run, gets_run) = Default::default();
        Self {
            lines: RankMap::new(size),
            turn,
            running,
            excused,
            flushes,
            noted,
            sets_run,
            gets_run,
        }
    }

    pub fn len(&self) -> usize {
        self.lines.iter().map(|(_, line)| line.queue.len()).sum()
    }

    #[inline(always)]
    pub fn push(&mut self, context: &Context, frame: &View<'_>) -> Result<()> {
        let (line, kind) = (self.lines.entry(frame.source), frame.head.kind);
        if line.queue.len() == line.queue.capacity() {
            line.queue.try_reserve(1).map_err(|_| {
                error!(Limit, "there is no memory to queue requests from rank {}", frame.source)
            })?;
        }
        line.gets += usize::from(kind == GET);
        line.queue.push_back(Queued { request: Request::of(frame), body: frame.keep(), kind });
        context.count_requests(1);
        Ok(())
    }

    /// The next request that may start. Makers take turns.
    #[inline(always)]
    fn pop(&mut self, context: &Context, serving: Serving) -> Option<(Rank, Queued)> {
        for _ in 0..self.lines.len() {
            self.turn = if self.turn + 1 < self.lines.len() { self.turn + 1 } else { 0 };
            let (source, line) = self.lines.at(self.turn);
            let may_start = line.queue.front().is_some_and(|next| {
                let needed = next.kind != SET || serving == Serving::All || line.gets > 0;
                needed
                    && (next.kind == FLUSH || next.request.is_due(context.collectives_returned()))
            });
            if may_start {
                let next = line.queue.pop_front()?;
                line.gets -= usize::from(next.kind == GET);
                if line.queue.is_empty() {
                    self.lines.remove(source);
                }
                context.count_requests(-1);
                return Some((source, next));
            }
        }
        None
    }

    /// Counts the running sets as finished, since they are in a fence. Returns how many are new to
    /// that, and how many there are.
    pub fn excuse_running(&mut self) -> (usize, usize) {
        let depth = self.running.len();
        self.noted = depth;
        (depth - std::mem::replace(&mut self.excused, depth), depth)
    }

    pub fn trim(&mut self) {
        self.lines
            .spares()
            .filter(|line| line.queue.capacity() > 1024)
            .for_each(|line| line.queue = VecDeque::new());
    }
}

impl Requests {
    /// Whether a request that arrives now would be the next to start.
    #[inline(always)]
    fn may_serve_at_once(&self) -> bool {
        self.holds == 0 && self.inbox.lines.is_empty()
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
                let Some((source, queued)) = requests.inbox.pop(context, serving) else { break };
                match queued.kind {
                    SET => {
                        drop(requests);
                        self.as_sets_from(source, || {
                            self.run_set(source, queued.request, &queued.body)
                        })?;
                    }
                    GET => {
                        drop(requests);
                        context.run_as(Scope::Getter, || {
                            self.run_get(source, queued.request, &queued.body)
                        })?;
                    }
                    _ => {
                        self.note_flush(&mut requests, source, queued.request.address().target)?;
                        continue;
                    }
                }
                served += 1;
            }
            Result::<_>::Ok(served)
        })?;

        context.flush().map(|()| served)
    }

    /// Takes a burst of frames of `kind`. Sets and gets that may start, with none queued before them,
    /// are served where they lie, and counted.
    #[inline(always)]
    pub(in crate::postmaster) fn take_requests(&self, kind: u8, serving: Serving) -> Result<usize> {
        let free = serving == Serving::All && self.requests.borrow().may_serve_at_once();
        match kind {
            SET if free => self.take_sets(),
            GET if free => self.take_gets(),
            _ => self.file_burst(kind).map(|()| 0),
        }
    }

    #[inline(never)]
    fn file_burst(&self, kind: u8) -> Result<()> {
        match kind {
            REPLY => self.take_replies(),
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
        run: impl Fn(Rank, Request, &[u8]) -> Result<bool>,
    ) -> Result<usize> {
        let mut served = 0;
        self.context.receive_burst(
            self.port,
            kind,
            #[inline(always)]
            |frame| {
                if !Request::of(frame).is_due(self.context.collectives_returned()) {
                    return self.file_or_refuse(frame).map(|()| false);
                }
                served += 1;
                run(frame.source, Request::of(frame), frame.body)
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
                            |source, get, data| self.run_get(source, get, data),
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
        self.requests.borrow_mut().inbox.running.push(source);
        let result = self.context.run_as(self.context.scope_for_set(), sets);
        self.requests.borrow_mut().inbox.running.pop();
        result
    }

    /// Starts the requests that were made before `step` ended. They have all arrived.
    #[inline(always)]
    pub(in crate::postmaster) fn start_requests_up_to(&self, step: Step) -> Result<()> {
        let earlier =
            |line: &Line| line.queue.front().is_some_and(|next| next.request.step(step) <= step);
        while self.requests.borrow().inbox.lines.iter().any(|(_, line)| earlier(line)) {
            if self.serve_requests(Serving::All)? == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Says whether another may start at once.
    #[inline(always)]
    fn run_set(&self, source: Rank, set: Request, data: &[u8]) -> Result<bool> {
        if set.id() != 0 {
            self.return_credit(source, set.id())?;
        }
        let message =
            Message::new(Kind::Set, source, set.step(self.step.get()), set.address(), data);
        let begun = self.context.collectives_begun();
        let _span = self.context.tracer().serve(source, true, data.len());
        let code =
            self.handlers.get(set.address().handler).map(|handler| H::handle(handler, &message));

        let requests = &mut *self.requests.borrow_mut();
        requests.inbox.sets_run += 1;
        if code != Some(0) || requests.inbox.noted >= requests.inbox.running.len() {
            self.tie_up(requests, &message, code)?;
        }
        // If the handler began a collective, the next one's scope may be another.
        Ok(requests.may_serve_at_once() && begun == self.context.collectives_begun())
    }

    #[inline(never)]
    fn return_credit(&self, to: Rank, units: u32) -> Result<()> {
        let credit = units as usize * CREDIT_UNIT;
        self.tell(&mut self.requests.borrow_mut(), to, CREDIT, credit as u64, &[])
    }

    /// Does what is rarely needed when a set's handler has returned.
    #[inline(never)]
    fn tie_up(&self, requests: &mut Requests, set: &Message, code: Option<i32>) -> Result<()> {
        let (inbox, source) = (&mut requests.inbox, Rank(set.source as u32));
        let depth = inbox.running.len() - 1;
        inbox.noted = inbox.noted.min(depth);
        if inbox.excused > depth {
            inbox.excused = depth;
            requests.fence.also_finished -= 1;
        }
        let flush = inbox.flushes.remove(&depth);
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
        let inbox = &mut requests.inbox;
        let Some(depth) = inbox.running.iter().position(|&maker| maker == source) else {
            return self.answer(requests, source, FLUSHED, flush, Body::EMPTY);
        };
        inbox.flushes.insert(depth, flush);
        inbox.noted = inbox.noted.max(depth + 1);
        Ok(())
    }

    /// Says whether another may start at once.
    #[inline(always)]
    fn run_get(&self, source: Rank, get: Request, data: &[u8]) -> Result<bool> {
        // Getters cannot wait, so they never nest.
        let reply = &mut *self.reply.borrow_mut();
        reply.begin(source);
        let message =
            Message::new(Kind::Get, source, get.step(self.step.get()), get.address(), data);
        let _span = self.context.tracer().serve(source, false, data.len());
        let code =
            self.getters.get(get.address().handler).map(|getter| H::get(getter, &message, reply));

        let requests = &mut *self.requests.borrow_mut();
        requests.inbox.gets_run += 1;
        match reply.plain_head(get.id()).filter(|_| code == Some(0)) {
            Some(words)
                if self.context.try_send(
                    source,
                    &Head { port: self.port, kind: REPLY, words },
                    reply.body(),
                ) =>
            {
                reply.reuse()
            }
            _ => self.reply_otherwise(requests, reply, &message, get.id(), code)?,
        }
        Ok(requests.may_serve_at_once())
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
            Ok((words, body)) => self.post(requests, to, REPLY, words, Body::Piece(&body)),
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
