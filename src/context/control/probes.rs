//! Finds out why a collective does not finish.
//!
//! A rank that has waited a while in a collective *probes* those it waits for. One that is in a
//! different collective of that number tells all ranks. One that is in the same collective answers
//! with the ranks that it waits for in the end, so that every report can name the real cause.
//! Nothing of this costs a healthy job anything.

use super::{CAUSES, PROBE, head, text};
use crate::context::Context;
use crate::context::collective::Tag;
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::transport::{Body, Port, View};
use crate::{buffer, memory};

/// Following any few of the awaited ranks leads to the fault, if there is one.
const MOST_PROBES: usize = 16;

struct Probe {
    source: Rank,
    number: u64,
    port: Port,
    call: String,
    /// The causes that the source was last told.
    told: Vec<Rank>,
}

#[derive(Default)]
pub struct Probes {
    probes: Vec<Probe>,
    /// What awaited ranks have answered: who, in which collective, and its causes.
    causes: Vec<(Rank, u64, Vec<Rank>)>,
}

impl Context {
    #[cold]
    pub(super) fn accept_probe(&self, frame: &View<'_>) -> Result<()> {
        let (source, [number, port, _]) = (frame.source, frame.head.words);
        let mut state = self.control.probes.borrow_mut();
        state.probes.retain(|probe| probe.source != source);
        let (port, call) = (Port(port as u16), text(frame));
        memory::push(&mut state.probes, Probe { source, number, port, call, told: Vec::new() })?;
        drop(state);
        self.check_probes();
        Ok(())
    }

    #[cold]
    pub(super) fn accept_causes(&self, frame: &View<'_>) -> Result<()> {
        let causes = frame.words().iter().map(|&rank| Rank(rank as u32)).collect();
        let known = &mut self.control.probes.borrow_mut().causes;
        known.retain(|&(rank, of, _)| rank != frame.source && !self.collectives.is_over(of));
        memory::push(known, (frame.source, frame.head.words[0], causes))
    }

    /// Asks `awaited` ranks not yet `probed` what they are doing, and answers those who asked.
    pub(in crate::context) fn probe(
        &self,
        tag: Tag,
        awaited: &[Rank],
        probed: &mut Vec<Rank>,
    ) -> Result<()> {
        let probe = head(PROBE, [tag.number, tag.purpose.port.0.into(), 0]);
        for &rank in awaited.iter().take(MOST_PROBES) {
            if !probed.contains(&rank) {
                self.send(rank, &probe, Body::Bytes(tag.purpose.call.as_bytes()))?;
                probed.push(rank);
            }
        }
        self.check_probes();
        let mut causes = self.root_causes(tag, awaited);
        causes.truncate(MOST_PROBES);
        let words: Vec<u64> = causes.iter().map(|rank| rank.0.into()).collect();
        for probe in &mut self.control.probes.borrow_mut().probes {
            if probe.number == tag.number && probe.told != causes {
                let answer = head(CAUSES, [tag.number, 0, 0]);
                self.send(probe.source, &answer, Body::Bytes(buffer::as_bytes(&words)))?;
                probe.told.clone_from(&causes);
            }
        }
        self.flush()
    }

    /// `awaited`, with each rank that is waiting itself replaced by those it waits for.
    pub(in crate::context) fn root_causes(&self, tag: Tag, awaited: &[Rank]) -> Vec<Rank> {
        let state = self.control.probes.borrow();
        let mut causes = Vec::new();
        for rank in awaited {
            match state
                .causes
                .iter()
                .find(|(source, number, _)| (source, *number) == (rank, tag.number))
            {
                Some((.., theirs)) => causes.extend(theirs),
                None => causes.push(*rank),
            }
        }
        causes.sort_unstable();
        causes.dedup();
        causes
    }

    /// Compares the probes that have come with the collectives that this rank is in.
    fn check_probes(&self) {
        let mut state = self.control.probes.borrow_mut();
        state.probes.retain(|probe| !self.collectives.is_over(probe.number));
        let mismatch = state.probes.iter().find_map(|probe| {
            let own = self.collectives.find(probe.number)?.purpose;
            let same_call = own.call == probe.call;
            (!same_call || own.port != probe.port).then(|| {
                let (rank, other) = (self.rank, if same_call { " of another postmaster" } else { "" });
                let error = error!(
                    Mismatch,
                    "ranks are in different collectives: rank {rank} is in {}, and rank {} is in {}{other}",
                    own.call, probe.source, probe.call
                );
                (probe.number, error)
            })
        });
        drop(state);
        if let Some((number, error)) = mismatch {
            self.break_collectives(number, error);
        }
    }
}
