//! The target's side: queues requests by their maker, and runs them in order.

use std::collections::VecDeque;

use super::sets::CREDIT_UNIT;
use super::{CREDIT, FAILED, FLUSH, FLUSHED, GET, REPLY, Reply, Request, Requests, SET};
use crate::buffer::Piece;
use crate::context::{Context, Scope, Serving};
use crate::error::{Result, error};
use crate::ids::{Rank, Step};
use crate::postmaster::handlers::describe_failure;
use crate::postmaster::{Host, Kind, Message, Postmaster, Recipient};
use crate::rank_map::RankMap;
use crate::transport::{Body, Frame};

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

/// A set whose handler is on the stack.
struct Running {
    source: Rank,
    /// The flush to answer when it returns.
    flush: Option<u64>,
    /// Whether a fence has already counted it as finished.
    excused: bool,
}

pub struct Inbox {
    lines: RankMap<Line>,
    turn: usize,
    running: Vec<Running>,
    pub served: u64,
}

impl Inbox {
    pub fn new(size: usize) -> Self {
        Self { lines: RankMap::new(size), turn: 0, running: Vec::new(), served: 0 }
    }

    pub fn len(&self) -> usize {
        self.lines.iter().map(|(_, line)| line.queue.len()).sum()
    }

    #[inline(always)]
    pub fn push(&mut self, context: &Context, frame: &mut Frame) -> Result<()> {
        let (line, kind) = (self.lines.entry(frame.source), frame.head.kind);
        if line.queue.len() == line.queue.capacity() {
            line.queue.try_reserve(1).map_err(|_| {
                error!(Limit, "there is no memory to queue requests from rank {}", frame.source)
            })?;
        }
        line.gets += usize::from(kind == GET);
        line.queue.push_back(Queued {
            request: Request(frame.head.words),
            body: std::mem::take(&mut frame.body),
            kind,
        });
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
        let new = self
            .running
            .iter_mut()
            .filter(|set| !set.excused)
            .map(|set| set.excused = true)
            .count();
        (new, self.running.len())
    }

    pub fn trim(&mut self) {
        self.lines
            .spares()
            .filter(|line| line.queue.capacity() > 1024)
            .for_each(|line| line.queue = VecDeque::new());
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
                    SET => self.run_set(requests, source, &queued)?,
                    GET => self.run_get(requests, source, &queued)?,
                    _ => {
                        self.note_flush(&mut requests, source, queued.request.address().target)?;
                        continue;
                    }
                }
                served += 1;
            }
            Ok(served)
        })?;
        self.requests.borrow_mut().inbox.served += served as u64;
        context.flush().map(|()| served)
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

    #[inline(always)]
    fn message(&self, kind: Kind, source: Rank, Queued { request, body, .. }: &Queued) -> Message {
        Message::new(kind, source, request.step(self.step.get()), request.address(), body)
    }

    #[inline(always)]
    fn run_set(
        &self,
        mut requests: std::cell::RefMut<'_, Requests>,
        source: Rank,
        set: &Queued,
    ) -> Result<()> {
        let context = &*self.context;
        if set.request.id() != 0 {
            let credit = set.request.id() as usize * CREDIT_UNIT;
            self.tell(&mut requests, source, CREDIT, credit as u64, Body::EMPTY)?;
        }
        // The handler may take long, or block in MPI, so no reply may wait behind it.
        context.flush()?;
        requests.inbox.running.push(Running { source, flush: None, excused: false });
        drop(requests);

        let (message, handler) = (
            self.message(Kind::Set, source, set),
            self.handlers.get(set.request.address().handler),
        );
        let code = context.run_as(context.scope_for_set(), || {
            handler.map(|handler| H::handle(handler, &message))
        });

        let requests = &mut *self.requests.borrow_mut();
        let Some(Running { flush, excused, .. }) = requests.inbox.running.pop() else {
            return Ok(());
        };
        requests.fence.finished += u64::from(!excused);
        if code != Some(0) {
            let text = describe_failure::<H>(context.rank(), &message, code);
            self.tell(requests, source, FAILED, 0, Body::Bytes(text.as_bytes()))?;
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
        body: Body<'_>,
    ) -> Result<()> {
        requests.fence.made += 1;
        self.answer(requests, to, kind, word, body)
    }

    /// Answers a flush, or leaves that to its maker's outermost running set. It must not stay in the
    /// queue, where it would block a get that this set's handler needs.
    #[inline(never)]
    fn note_flush(&self, requests: &mut Requests, source: Rank, flush: u64) -> Result<()> {
        match requests.inbox.running.iter_mut().find(|set| set.source == source) {
            Some(set) => set.flush = Some(flush),
            None => self.answer(requests, source, FLUSHED, flush, Body::EMPTY)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn run_get(
        &self,
        mut requests: std::cell::RefMut<'_, Requests>,
        source: Rank,
        get: &Queued,
    ) -> Result<()> {
        let (context, id) = (&*self.context, get.request.id());
        let mut reply =
            requests.reply.take().unwrap_or_else(|| Box::new(Reply::new(context.pool())));
        drop(requests);
        reply.begin(self.lanes.rules().place(Recipient::One(source)));

        let (message, getter) =
            (self.message(Kind::Get, source, get), self.getters.get(get.request.address().handler));
        let code = context
            .run_as(Scope::Getter, || getter.map(|getter| H::get(getter, &message, &mut reply)));

        let requests = &mut *self.requests.borrow_mut();
        let sent = match (code == Some(0)).then(|| reply.finish(id)) {
            Some(Ok((words, body))) => {
                self.post(requests, source, REPLY, words, Body::Piece(&body))
            }
            Some(Err(error)) => {
                let text = format!(
                    "getter {} on rank {} lost an item: {error}",
                    message.handler,
                    context.rank()
                );
                self.fail_get(requests, source, id, &text)
            }
            None => self.fail_get(
                requests,
                source,
                id,
                &describe_failure::<H>(context.rank(), &message, code),
            ),
        };
        reply.reset();
        requests.reply = Some(reply);
        sent.map_err(|error| context.fail(error))
    }

    #[cold]
    fn fail_get(&self, requests: &mut Requests, to: Rank, id: u32, text: &str) -> Result<()> {
        self.post(requests, to, REPLY, Reply::failure(id, text), Body::Bytes(text.as_bytes()))
    }
}
