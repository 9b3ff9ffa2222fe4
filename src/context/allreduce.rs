//! An allreduce that never blocks. With no words it is a barrier.
//!
//! A node's words go up a tree to its lowest rank, and the result comes down again, so only those
//! ranks use the network. They trade by recursive doubling, or if they are few, each with each. On a
//! single node the tree ends where few are left.
//!
//! Every rank gets the same words, even from a `combine` that is commutative but not associative.

use std::cell::RefCell;

use super::{Collective, Context, Topology};
use crate::buffer;
use crate::error::Result;
use crate::ids::Rank;

/// The ranks that meet in one place of a node's tree, and the nodes that trade each with each.
const FAN_IN: usize = 8;
const FEW_NODES: usize = 4;

/// A rank's part in an allreduce is a list of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    Send(Rank),
    Combine(Rank),
    /// Takes that rank's words, and puts this rank's aside.
    Adopt(Rank),
    CombineOwn,
}

/// The moves of rank `own`, whose number grows with the logarithm of the job's size.
pub(super) fn moves(own: Rank, topology: &Topology) -> Vec<Move> {
    let (members, leaders) = (topology.members(), topology.leaders());
    let (place, few) = (topology.place(), if leaders.len() == 1 { FAN_IN } else { 1 });
    let (mut moves, mut stride) = (Vec::new(), 1);
    while members.len() > few * stride && place.is_multiple_of(FAN_IN * stride) {
        let children = members[place..].iter().step_by(stride).take(FAN_IN).skip(1);
        moves.extend(children.map(|&child| Move::Combine(child)));
        stride *= FAN_IN;
    }
    let children = moves.len();
    if members.len() > few * stride {
        let parent = members[place - place % (FAN_IN * stride)];
        moves.extend([Move::Send(parent), Move::Adopt(parent)]);
    } else if leaders.len() == 1 {
        trade_with_each(own, &Vec::from_iter(members.iter().copied().step_by(stride)), &mut moves);
    } else if leaders.len() <= FEW_NODES {
        trade_with_each(own, leaders, &mut moves);
    } else {
        trade_by_doubling(topology.node_of(own), leaders, &mut moves);
    }
    for child in (0..children).rev() {
        if let Move::Combine(child) = moves[child] {
            moves.push(Move::Send(child));
        }
    }
    moves
}

/// All combine in the order of `ranks`, in which the first two may change places.
fn trade_with_each(own: Rank, ranks: &[Rank], moves: &mut Vec<Move>) {
    let others = ranks.iter().copied().filter(|&rank| rank != own);
    moves.extend(others.clone().map(Move::Send));
    if ranks.iter().take(2).any(|&rank| rank == own) {
        return moves.extend(others.map(Move::Combine));
    }
    let combine = |&rank: &Rank| if rank == own { Move::CombineOwn } else { Move::Combine(rank) };
    moves.push(Move::Adopt(ranks[0]));
    moves.extend(ranks[1..].iter().map(combine));
}

/// Ranks beyond the largest power of two hand their words to a twin below it.
fn trade_by_doubling(place: usize, ranks: &[Rank], moves: &mut Vec<Move>) {
    let core = 1 << ranks.len().ilog2();
    let twin = ranks.get(place ^ core).copied();
    if let Some(twin) = twin.filter(|_| place >= core) {
        return moves.extend([Move::Send(twin), Move::Adopt(twin)]);
    }
    moves.extend(twin.map(Move::Combine));
    for partner in (0..core.ilog2()).map(|bit| ranks[place ^ 1 << bit]) {
        moves.extend([Move::Send(partner), Move::Combine(partner)]);
    }
    moves.extend(twin.map(Move::Send));
}

#[derive(Default)]
pub struct Allreduce {
    /// This rank's operand, and in the end the result.
    pub words: Vec<u64>,
    aside: Vec<u64>,
    subject: u32,
    made: usize,
    awaited: Option<Rank>,
}

impl From<Vec<u64>> for Allreduce {
    fn from(words: Vec<u64>) -> Self {
        Self { words, ..Self::default() }
    }
}

impl Allreduce {
    /// Empties the words, and sees to it that up to `len` of them need no more memory.
    #[inline(always)]
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        for words in [&mut self.words, &mut self.aside] {
            words.clear();
            words.try_reserve(len)?;
        }
        Ok(())
    }

    /// Begins `collective`'s next allreduce, on `words`.
    #[inline(always)]
    pub fn start(&mut self, collective: &Collective) {
        // Subjects with the top bit set are this module's.
        self.subject = 1 << 31 | collective.waves.replace(collective.waves.get().wrapping_add(1));
        (self.made, self.awaited) = (0, None);
    }

    pub fn awaited(&self) -> Option<Rank> {
        self.awaited
    }

    /// Goes as far as it can, and says whether the result is there.
    #[inline(always)]
    pub fn advance(
        &mut self,
        context: &Context,
        collective: &Collective,
        combine: impl FnMut(&mut Vec<u64>, &[u64]),
    ) -> Result<bool> {
        let done = self.advance_unflushed(context, collective, combine)?;
        context.flush().map(|()| done)
    }

    /// As `advance`, and what it sends may wait for a flush.
    #[inline(always)]
    pub fn advance_unflushed(
        &mut self,
        context: &Context,
        collective: &Collective,
        mut combine: impl FnMut(&mut Vec<u64>, &[u64]),
    ) -> Result<bool> {
        while let Some(&next) = context.moves.get(self.made) {
            match next {
                Move::Send(to) => {
                    collective.queue(context, to, self.subject, buffer::as_bytes(&self.words))?;
                }
                Move::CombineOwn => combine(&mut self.words, &self.aside),
                Move::Combine(from) | Move::Adopt(from) => {
                    self.awaited = Some(from);
                    let Some(letter) = collective.try_receive(context, Some(from), self.subject)
                    else {
                        return Ok(false);
                    };
                    match next {
                        Move::Combine(_) => combine(&mut self.words, letter.body.words()),
                        _ => self.adopt(letter.body.words()).map_err(|why| context.fail(why))?,
                    }
                }
            }
            (self.made, self.awaited) = (self.made + 1, None);
        }
        Ok(true)
    }

    fn adopt(&mut self, words: &[u64]) -> Result<()> {
        std::mem::swap(&mut self.words, &mut self.aside);
        self.words.clear();
        self.words.try_reserve(words.len())?;
        self.words.extend(words);
        Ok(())
    }

    /// Starts, and waits for the result.
    #[inline(always)]
    pub fn run(
        &mut self,
        context: &Context,
        collective: &Collective,
        mut combine: impl FnMut(&mut Vec<u64>, &[u64]),
    ) -> Result<()> {
        self.start(collective);
        let this = RefCell::new(self);
        let done = || this.borrow_mut().advance(context, collective, &mut combine);
        collective.wait(context, done, || this.borrow().awaited.into_iter().collect()).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// Plays all ranks' moves, with words that record how they were combined.
    fn play(hosts: &[u64]) -> Vec<String> {
        let all = Rank::all(hosts.len());
        let moves = |own| moves(own, &Topology::new(own, hosts.iter().copied(), None)).into_iter();
        let mut ranks: Vec<_> = all
            .map(|own| (own, moves(own).peekable(), format!("<{own}>"), String::new()))
            .collect();
        let pair = |one: &String, other: &String| format!("({}{})", one.min(other), one.max(other));
        let mut letters = HashMap::new();
        for _ in 0..64 {
            for (own, moves, words, aside) in &mut ranks {
                while let Some(&next) = moves.peek() {
                    match next {
                        Move::Send(to) => {
                            assert!(letters.insert((*own, to), words.clone()).is_none())
                        }
                        Move::CombineOwn => *words = pair(words, aside),
                        Move::Combine(from) | Move::Adopt(from) => {
                            let Some(theirs) = letters.remove(&(from, *own)) else { break };
                            let is_combined = next == Move::Combine(from);
                            let new = if is_combined { pair(words, &theirs) } else { theirs };
                            let old = std::mem::replace(words, new);
                            if !is_combined {
                                *aside = old;
                            }
                        }
                    }
                    moves.next();
                }
            }
        }
        assert!(letters.is_empty() && ranks.iter().all(|rank| rank.1.len() == 0));
        ranks.into_iter().map(|rank| rank.2).collect()
    }

    #[test]
    fn all_ranks_combine_every_operand_once_and_in_the_same_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in (1..80).chain([130, 520]) {
            for hosts in [1, 2, 3, 4, 7, 1000] {
                let results = play(&Vec::from_iter((0..size).map(|_| random.u64(..hosts))));
                assert!(results.iter().all(|result| *result == results[0]));
                assert!(
                    (0..size).all(|rank| results[0].matches(&format!("<{rank}>")).count() == 1)
                );
            }
        }
    }
}
