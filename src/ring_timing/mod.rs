//! Ring timing: passes a message around all ranks, times each hop, and finds the slow link.

mod diagnosis;
mod measure;
mod payload;
mod progress;
mod report;
mod statistics;
mod via;

pub use diagnosis::{HOP_SIZES, Hop, Reach};
pub use report::Report;
pub use statistics::{Circuit, Fit};
pub use via::Via;

use std::rc::Rc;

use crate::buffer;
use crate::context::Context;
use crate::error::{Error, Result, bail};
use crate::ids::Rank;
use crate::memory;
use crate::mpi::{launcher, runtime};
use crate::partitioned::Hub;
use measure::{Extent, Role, Stopwatch};
use progress::Progress;
use via::Passage;

/// 0, 500 and 1,000 floats.
pub const DEFAULT_SIZES: [usize; 3] = [0, 2000, 4000];
pub const DEFAULT_TESTS: u64 = 1000;
pub const MOST_SIZES: usize = 4096;
/// Rank 0 keeps every sample of one size, for the median.
pub const MOST_TESTS: u64 = 100_000_000;

const CALL: &str = "pst_ring_time";
/// In a larger ring, hops that are this far apart are timed at the same time.
const HOP_TURNS: usize = 16;
/// How often a hop must look slow before it is called so. Noise only ever adds time.
const HOP_PASSES: usize = 3;

/// What to time.
#[derive(Clone, Debug)]
pub struct Plan {
    pub via: Via,
    pub sizes: Vec<usize>,
    /// Timed circuits for each size.
    pub tests: u64,
    /// Whether to time each hop too.
    pub hops: bool,
    /// Whether the I/O rank tells on stderr how far a long run has come.
    pub progress: bool,
}

impl Plan {
    /// Checks the plan, and returns what must be the same on all ranks.
    fn terms(&self, context: &Context) -> Result<String> {
        let Self { via, sizes, tests, hops, .. } = self;
        if !(1..=MOST_TESTS).contains(tests) {
            bail!(Limit, "{tests} tests are asked for, but there can be 1 to {MOST_TESTS}");
        }
        if !(1..=MOST_SIZES).contains(&sizes.len()) {
            bail!(Limit, "{} sizes are asked for, but there can be 1 to {MOST_SIZES}", sizes.len());
        }
        if *via == Via::Partitioned {
            // A set's handler may call collectives, but may not wait for a channel.
            context.check_outside_handlers()?;
        }
        // For the figures and the report.
        memory::check_room(1024 * (sizes.len() + context.size()))?;
        let hop_sizes = HOP_SIZES.iter().filter(|_| *hops);
        via.check_room(context, *sizes.iter().chain(hop_sizes).max().unwrap_or(&0))?;
        let hops = if *hops { "with" } else { "without" };
        Ok(format!("{tests} tests of {sizes:?} bytes via {} {hops} hops", via.name()))
    }
}

/// Collective. If `plan` is a failure on any rank, it fails on all.
pub fn time(context: &Rc<Context>, hub: &Hub, plan: Result<Plan>) -> Result<Report> {
    let terms = plan.as_ref().map_err(Error::clone).and_then(|plan| plan.terms(context));
    context.collective(CALL, |all| all.agree_on(context, "what to time", terms))?;
    let plan = plan?;
    let (hosts, mpi, crowded) = survey(context)?;

    let medium = plan.via.start(context, hub)?;
    let progress = Progress::new(plan.progress && context.is_io_rank());
    let mut stopwatch = Stopwatch::new(context, &*medium, progress);
    let timed = time_circuits(&mut stopwatch, &plan).and_then(|circuits| {
        let hops = if plan.hops { time_hops(&mut stopwatch, crowded)? } else { Vec::new() };
        Ok(Report { via: plan.via, hosts, mpi, crowded, circuits, hops })
    });
    let stopped = medium.stop();
    timed.and_then(|report| stopped.map(|()| report))
}

/// Each rank's host, rank 0's MPI, and whether any host is crowded.
fn survey(context: &Context) -> Result<(Vec<String>, String, bool)> {
    let (topology, own) = (context.topology(), context.rank());
    // One rank speaks for each node, with a line that starts with the node's number.
    let mut lines = String::new();
    if topology.leaders().contains(&own) {
        let host = runtime::processor_name()?;
        lines = format!("{}\t{host}\t{}\n", topology.node_of(own), launcher::mpi_name());
    }
    let mut words = vec![u64::from(topology.crowded)];
    words.extend(lines.as_bytes().chunks(8).map(|chunk| {
        u64::from_ne_bytes(std::array::from_fn(|index| *chunk.get(index).unwrap_or(&0)))
    }));
    let words = context.collective(CALL, |all| {
        all.allreduce(context, words, |words, other| {
            words[0] |= other[0];
            words.extend(&other[1..]);
        })
    })?;

    let lines = String::from_utf8_lossy(buffer::as_bytes(&words[1..])).replace('\0', "");
    let mut nodes = vec![("", ""); topology.leaders().len()];
    for (node, rest) in lines.lines().filter_map(|line| line.split_once('\t')) {
        if let Some(node) = node.parse().ok().and_then(|node: usize| nodes.get_mut(node)) {
            *node = rest.rsplit_once('\t').unwrap_or_default();
        }
    }
    let hosts = Rank::all(context.size()).map(|rank| nodes[topology.node_of(rank)].0.to_owned());
    Ok((hosts.collect(), nodes[0].1.to_owned(), words[0] != 0))
}

/// The ranks before and after `rank`.
fn neighbours(context: &Context, rank: Rank) -> Passage {
    let size = context.size() as u32;
    Passage { from: Rank((rank.0 + size - 1) % size), to: Rank((rank.0 + 1) % size) }
}

fn time_circuits(stopwatch: &mut Stopwatch<'_>, plan: &Plan) -> Result<Vec<Circuit>> {
    let context = stopwatch.context;
    let route = neighbours(context, context.rank());
    let role = if context.rank() == Rank(0) { Role::Lead(route) } else { Role::Follow(route) };
    let time = |(index, &bytes): (usize, &usize)| {
        stopwatch.progress.begin(format!(
            "size {} of {}, {bytes} bytes",
            index + 1,
            plan.sizes.len()
        ));
        let mut samples = stopwatch.measure(role, bytes, Extent::Exactly(plan.tests))?;
        let mut figures = [0.0; 5];
        if let Role::Lead(_) = role {
            let Circuit { average, min, max, median, p99, .. } = Circuit::of(bytes, &mut samples);
            figures = [average, min, max, median, p99];
        }
        share(context, &mut figures)?;
        let [average, min, max, median, p99] = figures;
        Ok(Circuit { bytes, tests: plan.tests, average, min, max, median, p99 })
    };
    plan.sizes.iter().enumerate().map(time).collect()
}

fn time_hops(stopwatch: &mut Stopwatch<'_>, crowded: bool) -> Result<Vec<Hop>> {
    let context = stopwatch.context;
    let (topology, own) = (context.topology(), context.rank());
    let hop = |from| {
        let to = neighbours(context, from).to;
        let kind = match () {
            () if topology.node_of(from) == topology.node_of(to) => Reach::WithinNode,
            () if topology.host_of(from) == topology.host_of(to) => Reach::WithinHost,
            () => Reach::BetweenHosts,
        };
        Hop::new(from, to, kind)
    };
    let mut hops: Vec<_> = Rank::all(context.size()).map(hop).collect();

    let mut doubtful = hops.clone();
    for pass in 0..HOP_PASSES {
        let mut times = vec![[0.0; HOP_SIZES.len()]; hops.len()];
        for turn in 0..=HOP_TURNS {
            let timed = doubtful.iter().filter(|hop| turn_of(hop.from, hops.len()) == turn);
            let Some(first) = timed.clone().next() else { continue };
            let again = if pass > 0 { " again" } else { "" };
            stopwatch.progress.begin(format!("timing hop {} -> {}{again}", first.from, first.to));
            let role = timed.fold(Role::Watch, |role, hop| match own {
                _ if own == hop.from => Role::Lead(Passage { from: hop.to, to: hop.to }),
                _ if own == hop.to => Role::Follow(Passage { from: hop.from, to: hop.from }),
                _ => role,
            });
            for (index, bytes) in HOP_SIZES.into_iter().enumerate() {
                let mut samples = stopwatch.measure(role, bytes, Extent::Briefly)?;
                if let Role::Lead(_) = role {
                    // A rank that is alone makes one hop, not two.
                    let ways = context.size().min(2) as f64;
                    let trip = Circuit::of(bytes, &mut samples);
                    // On shared cores the median may be the scheduler's and not the link's.
                    times[own.index()][index] = if crowded { trip.min } else { trip.median } / ways;
                }
            }
        }
        share(context, times.as_flattened_mut())?;
        for from in doubtful.iter().map(|hop| hop.from.index()) {
            hops[from].times =
                std::array::from_fn(|size| hops[from].times[size].min(times[from][size]));
        }
        diagnosis::compare(&mut hops, crowded);
        doubtful = hops.iter().filter(|hop| hop.slow).cloned().collect();
    }
    Ok(hops)
}

/// When the hop from `rank` is timed, in a ring of `size`. Hops of one turn have no rank in common.
fn turn_of(rank: Rank, size: usize) -> usize {
    if rank.index() == size - 1 { HOP_TURNS } else { rank.index() % HOP_TURNS }
}

/// Gives all ranks each figure, which one rank has and which is 0 on the others. Collective.
fn share(context: &Context, figures: &mut [f64]) -> Result<()> {
    let words = figures.iter().map(|figure| figure.to_bits()).collect();
    let words = context.collective(CALL, |all| {
        all.allreduce(context, words, |words, other| {
            words.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
        })
    })?;
    figures.iter_mut().zip(words).for_each(|(figure, word)| *figure = f64::from_bits(word));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_hops_are_never_timed_together() {
        for size in 2..70 {
            for rank in Rank::all(size) {
                let next = Rank((rank.0 + 1) % size as u32);
                assert_ne!(turn_of(rank, size), turn_of(next, size), "{rank} of {size}");
            }
        }
    }
}
