//! What the ranks do together for a trace: name the file, align their clocks, and gather it.

use std::path::PathBuf;

use super::{Collective, Context};
use crate::buffer;
use crate::error::{Error, Result, error};
use crate::ids::Rank;
use crate::memory;
use crate::mpi::{launcher, runtime};
use crate::sys::{clock, file, stderr};
use crate::trace::{Alignment, Setup, TraceFile};

/// Round trips to learn a clock from. The quickest one counts.
const TRIPS: usize = 24;

/// Subjects of letters.
const PING: u32 = 0;
const ASK: u32 = 1;
const RECORD: u32 = 2;

/// In a binomial tree of `size` places with its root at 0, those below `place` in order.
fn children(place: usize, size: usize) -> impl Iterator<Item = usize> {
    let steps = (0..place.trailing_zeros().min(32)).map(move |level| place + (1 << level));
    steps.take_while(move |&child| child < size)
}

fn parent(place: usize) -> usize {
    place & place.wrapping_sub(1)
}

impl Context {
    /// Starts recording if any rank's settings ask for it, since a launcher may pass a variable
    /// to the ranks of its own host alone. The lowest such rank names the file. Collective.
    pub fn start_trace(&self) -> Result<()> {
        self.collective("pst_context_create", |all| {
            let own = self.settings.trace.iter().flat_map(|setting| {
                [self.rank.0.into()].into_iter().chain(setting.chars().map(u64::from))
            });
            let asked = all.allreduce(self, own.collect(), |lowest, other| {
                if !other.is_empty() && (lowest.is_empty() || other < &lowest[..]) {
                    other.clone_into(lowest);
                }
            })?;
            let Some((_, letters)) = asked.split_first() else { return Ok(()) };
            let setting: &String =
                &letters.iter().filter_map(|&it| char::from_u32(it as u32)).collect();

            let earlier = if self.rank == Rank(0) { TraceFile::count_use(setting) } else { 0 };
            let first = vec![launcher::job_rank().into(), earlier, clock::host_time()];
            let first = self.broadcast_words(all, Rank(0), first)?;
            let (founder, earlier, epoch) = (first[0], first[1], first[2]);
            let claimed = match self.is_io_rank() {
                true => TraceFile::claim(setting, founder, earlier),
                false => Ok(PathBuf::new()),
            };
            all.agree(self, claimed.clone().map(drop), "", "")?;
            let path = claimed?;
            let mut words = vec![file::unique_number()];
            words.extend(file::path_bytes(&path).iter().map(|&byte| u64::from(byte)));
            let words = self.broadcast_words(all, self.io_rank(), words)?;
            let path = file::path_from(words[1..].iter().map(|&byte| byte as u8).collect());

            let alignment = self.align_clocks(all)?;
            let file = TraceFile::new(path, words[0], self.size());
            let started =
                self.trace_setup(epoch, alignment).and_then(|it| self.tracer.start(it, file));
            all.agree(self, started, "", "").inspect_err(|_| self.tracer.close())
        })
    }

    fn io_rank(&self) -> Rank {
        Rank(self.settings.io_rank as u32)
    }

    fn trace_setup(&self, epoch: u64, alignment: Alignment) -> Result<Setup> {
        let node = |rank| self.topology.node_of(rank) as u32;
        Ok(Setup {
            rank: self.rank,
            ranks: self.size(),
            host: runtime::processor_name()?,
            nodes: memory::collect(Rank::all(self.size()).map(node))?,
            crowded: self.topology.crowded,
            join: self.settings.join,
            epoch,
            alignments: [alignment; 2],
            ..Setup::default()
        })
    }

    fn broadcast_words(
        &self,
        all: &Collective,
        root: Rank,
        mut words: Vec<u64>,
    ) -> Result<Vec<u64>> {
        words.retain(|_| self.rank == root);
        all.allreduce(self, words, |words, other| words.extend(other))
    }

    /// Each node's first rank learns rank 0's time from a node that knows it already.
    fn align_clocks(&self, all: &Collective) -> Result<Alignment> {
        let (leaders, node) = (self.topology.leaders(), self.topology.node_of(self.rank));
        let mut offsets = memory::filled(leaders.len(), || 0)?;
        if leaders[node] == self.rank {
            let offset = if node > 0 { self.offset_from(all, leaders[parent(node)])? } else { 0 };
            // The largest subtree first, since it has the longest way to go.
            for child in children(node, leaders.len()).collect::<Vec<_>>().into_iter().rev() {
                for _ in 0..TRIPS {
                    all.receive(self, leaders[child], PING)?;
                    let now = clock::host_time().wrapping_add_signed(offset);
                    all.send(self, leaders[child], PING, buffer::as_bytes(&[now]))?;
                }
            }
            offsets[node] = offset as u64;
        }
        let offsets = all.allreduce(self, offsets, |offsets, others| {
            offsets.iter_mut().zip(others).for_each(|(offset, other)| *offset |= other);
        })?;
        Ok(Alignment { at: clock::host_time(), offset: offsets[node] as i64 })
    }

    fn offset_from(&self, all: &Collective, teacher: Rank) -> Result<i64> {
        let mut best = (u64::MAX, 0);
        for _ in 0..TRIPS {
            let asked = clock::host_time();
            all.send(self, teacher, PING, &[])?;
            let told = all.receive(self, teacher, PING)?.words()[0];
            let trip = clock::host_time() - asked;
            best = best.min((trip, told.wrapping_sub(asked + trip / 2) as i64));
        }
        // Nodes of one host share a clock, and this keeps it exact for them.
        Ok(if best.1.unsigned_abs() <= best.0 / 2 { 0 } else { best.1 })
    }

    /// Writes the whole job's trace, as part of the collective `all`. A file that cannot be
    /// written is told of on stderr, since the job itself has gone well.
    pub(super) fn finish_trace(&self, all: &Collective) -> Result<()> {
        if !self.tracer.is_on() {
            return Ok(());
        }
        let Some((record, file)) = self.tracer.conclude(self.align_clocks(all)?) else {
            return Ok(());
        };
        let complain = |error: Error| stderr::note(&format!("postillion: {error}\n"));
        let record = record.map_err(|error| complain(error!(Limit, "rank {}: {error}", self.rank)));
        let record = record.unwrap_or_default();

        // Records climb a tree one at a time, each when it is asked for. So no rank holds more
        // than two, or talks to more than a few others.
        let (size, root) = (self.size(), self.settings.io_rank);
        let place = (self.rank.index() + size - root) % size;
        let rank_at = |place: usize| Rank(((place + root) % size) as u32);
        let gather = |pass_on: &mut dyn FnMut(&[u8]) -> Result<()>| {
            pass_on(record.as_bytes())?;
            for child in children(place, size) {
                for _ in child..size.min(child + (child - place)) {
                    all.send(self, rank_at(child), ASK, &[])?;
                    pass_on(&all.receive(self, rank_at(child), RECORD)?)?;
                }
            }
            Ok(())
        };
        if place == 0 {
            file.write_all(gather)?.unwrap_or_else(complain);
        } else {
            gather(&mut |record| {
                all.receive(self, rank_at(parent(place)), ASK)?;
                all.send(self, rank_at(parent(place)), RECORD, record)
            })?;
        }
        self.tracer.close();
        // Whichever rank reads the file next finds it there.
        all.barrier(self)
    }
}
