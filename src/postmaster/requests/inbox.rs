//! The requests that wait at their target, and which of them may start.

use std::cell::Cell;
use std::collections::VecDeque;

use super::{CHAINED_GET, FLUSH, GET, LAGGING_SET, Petition, SETS};
use crate::buffer::Piece;
use crate::context::{Chain, Context, Serving};
use crate::error::{Result, error};
use crate::ids::{Rank, Step};
use crate::rank_map::RankMap;
use crate::transport::View;

pub struct Queued {
    pub request: Petition,
    pub body: Piece,
    pub kind: u8,
    is_urged: bool,
}

impl Queued {
    /// A get's chain, and its arguments.
    #[inline(always)]
    pub fn split_get(&self, near: u64) -> (Chain, &[u8]) {
        match self.body.words() {
            &[links, origin, ..] if self.kind == CHAINED_GET => {
                (Chain { links: links as u32, origin }, &self.body[16..])
            }
            _ => (self.request.chain(near), &self.body),
        }
    }
}

/// One maker's requests.
#[derive(Default)]
struct Pending {
    queue: VecDeque<Queued>,
    gets: usize,
    /// The chained gets among those, and at least as many links as any of them has.
    chained: usize,
    links: u32,
    urged: usize,
}

impl Pending {
    /// The place of the request that may start, where stamps up to `due` may.
    #[inline(always)]
    fn choose(&self, serving: Serving, due: u64) -> Option<usize> {
        let first = self.queue.front()?;
        let links = match serving {
            _ if first.kind == FLUSH => return Some(0),
            Serving::ForGets(links) if self.gets == 0 || self.links < links => return None,
            Serving::ForGets(links) => links,
            _ => 0,
        };
        match first.request.is_due(due) {
            true => Some(0),
            false if self.urged > 0 => self.choose_ahead(links, due),
            false => None,
        }
    }

    /// Nothing in the line is due before a collective call returns. That call may be waiting for a chain
    /// that began before it, so what the chain waits for goes ahead, after the sets that it made first.
    #[cold]
    fn choose_ahead(&self, links: u32, due: u64) -> Option<usize> {
        let awaited = self.queue.iter().position(|it| {
            let (chain, _) = it.split_get(due);
            it.is_urged && chain.origin <= due && chain.links >= links
        })?;
        self.queue.iter().take(awaited).position(|it| it.kind == LAGGING_SET).or(Some(awaited))
    }
}

/// How far the frame of joined sets that is being served has got. It stays at the front of its line
/// meanwhile, so that a handler which waits finds the rest of it.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Cursor {
    /// 0 if there is no such frame.
    pub started: u32,
    pub words_left: u32,
}

pub struct Inbox {
    lines: RankMap<Pending>,
    turn: usize,
    /// Whose line the cursor is in.
    joined_source: Rank,
    /// The joined sets that have finished, without the last of each run.
    pub sets_run: u64,
    len: usize,
}

impl Inbox {
    pub fn new(size: usize) -> Self {
        Self { lines: RankMap::new(size), turn: 0, joined_source: Rank(0), sets_run: 0, len: 0 }
    }

    /// The requests that the context has been told of.
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    fn count(&mut self, context: &Context, change: isize) {
        self.len = self.len.wrapping_add_signed(change);
        context.count_requests(change);
    }

    #[inline(always)]
    pub fn push(&mut self, context: &Context, frame: &View<'_>) -> Result<()> {
        let (source, kind) = (frame.source, frame.head.kind);
        let line = self.lines.try_entry(source)?;
        line.queue.try_reserve(1).map_err(|_| {
            error!(Limit, "there is no memory to queue requests from rank {source}")
        })?;
        let queued =
            Queued { request: Petition::of(frame), body: frame.keep(), kind, is_urged: false };
        line.gets += usize::from(matches!(kind, GET | CHAINED_GET));
        if kind == CHAINED_GET {
            line.chained += 1;
            line.links = line.links.max(queued.split_get(0).0.links);
        }
        let count = if kind == SETS { queued.request.count() } else { 1 };
        line.queue.push_back(queued);
        self.count(context, count as isize);
        Ok(())
    }

    /// Notes that a handler on `source` waits for its get `id`, unless that has started.
    #[cold]
    pub fn urge(&mut self, source: Rank, id: u32) {
        let Some(line) = self.lines.get_mut(source) else { return };
        let is_it =
            |it: &&mut Queued| matches!(it.kind, GET | CHAINED_GET) && it.request.id() == id;
        if let Some(get) = line.queue.iter_mut().rev().find(is_it) {
            line.urged += usize::from(!std::mem::replace(&mut get.is_urged, true));
        }
    }

    /// The next request that may start. Makers take turns, and those that are `sated` get no reply.
    /// Joined sets stay in their line, and `cursor` takes them out.
    #[inline(always)]
    pub fn pop(
        &mut self,
        context: &Context,
        cursor: &Cell<Cursor>,
        serving: Serving,
        sated: impl Fn(Rank) -> bool,
    ) -> Option<(Rank, Queued)> {
        self.drop_started(context, cursor);
        for _ in 0..self.lines.len() {
            self.turn = if self.turn + 1 < self.lines.len() { self.turn + 1 } else { 0 };
            let (source, line) = self.lines.at(self.turn);
            let Some(place) = line.choose(serving, context.due_stamp()) else { continue };
            match line.queue[place] {
                Queued { kind: kind @ SETS, ref mut request, ref body, is_urged } => {
                    let sets = Queued { request: *request, body: body.clone(), kind, is_urged };
                    // Their credit is returned when the first starts.
                    request.0[2] &= !u64::from(u32::MAX);
                    self.joined_source = source;
                    return Some((source, sets));
                }
                Queued { kind: GET | CHAINED_GET, .. } if sated(source) => continue,
                _ => {}
            }
            let next = line.queue.remove(place)?;
            line.gets -= usize::from(matches!(next.kind, GET | CHAINED_GET));
            line.chained -= usize::from(next.kind == CHAINED_GET);
            line.urged -= usize::from(next.is_urged);
            line.links *= u32::from(line.chained > 0);
            if line.queue.is_empty() {
                self.lines.remove(source);
            }
            self.count(context, -1);
            return Some((source, next));
        }
        None
    }

    /// Takes the joined sets that have started out of their line. That ends the loop which runs them.
    #[inline(always)]
    pub fn drop_started(&mut self, context: &Context, cursor: &Cell<Cursor>) {
        let Cursor { started: started @ 1.., words_left } = cursor.take() else { return };
        let source = self.joined_source;
        self.sets_run += u64::from(started) - 1;
        let Some(Pending { queue, .. }) = self.lines.get_mut(source) else { return };
        match queue.front_mut() {
            Some(Queued { body, request, .. }) if words_left > 0 => {
                *body = body.slice(body.len() - 8 * words_left as usize..body.len());
                request.0[0] -= started as u64;
            }
            _ => drop(queue.pop_front()),
        }
        if queue.is_empty() {
            self.lines.remove(source);
        }
        self.count(context, -(started as isize));
    }

    /// The ranks where a handler waits for a get that cannot start while stamps up to `due` may.
    pub fn makers_stuck(&self, due: u64) -> impl Iterator<Item = Rank> {
        let is_stuck = move |it: &Queued| it.is_urged && it.split_get(due).0.origin > due;
        let has_one = move |line: &Pending| line.urged > 0 && line.queue.iter().any(is_stuck);
        self.lines.iter().filter(move |(_, line)| has_one(line)).map(|(source, _)| source)
    }

    /// Whether a request that was made before `step` ended is still here.
    #[inline(always)]
    pub fn has_any_up_to(&self, step: Step) -> bool {
        let earlier = |it: &Queued| it.request.step(step) <= step;
        !self.is_empty()
            && self.lines.iter().any(|(_, line)| line.queue.front().is_some_and(earlier))
    }

    /// The makers of the sets that were made before `step` ended, and are still here.
    pub fn makers_of_sets_up_to(&self, step: Step) -> impl Iterator<Item = Rank> {
        let has_one = move |line: &Pending| {
            let mut earlier = line.queue.iter().take_while(|it| it.request.step(step) <= step);
            earlier.any(|it| !matches!(it.kind, GET | CHAINED_GET | FLUSH))
        };
        self.lines.iter().filter(move |(_, line)| has_one(line)).map(|(source, _)| source)
    }

    pub fn trim(&mut self) {
        self.lines
            .spares()
            .filter(|line| line.queue.capacity() > 1024)
            .for_each(|line| line.queue = VecDeque::new());
    }
}
