//! What a trace shows. As JSON, this is the output of `--format json`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::advice;
use super::blame::{self, Blame};
use super::read::{Inflow, Totals, Trace};

const PAIRS_SHOWN: usize = 5;
const RANKS_LISTED: usize = 64;

#[derive(Serialize)]
pub struct Findings {
    pub ranks: usize,
    pub hosts: usize,
    pub nodes: usize,
    pub steps: u64,
    pub seconds: f64,
    pub exchange: Option<String>,
    /// Whether some host has more ranks than cores.
    pub crowded: bool,
    pub time: Shares,
    pub slowest_rank: Option<usize>,
    pub slowest_host: Option<String>,
    /// The share of the steps in which the others waited for `slowest_rank`, and for any rank.
    pub slowest_share: Option<f64>,
    pub late_share: f64,
    /// By how much `slowest_rank` held the others up.
    pub slowest_seconds: Option<f64>,
    /// Whether the late rank changes from step to step.
    pub moves: bool,
    pub other_late_ranks: Vec<usize>,
    /// A step that took far longer than the rest.
    pub slowest_step: Option<Outlier>,
    pub messages: u64,
    pub bytes: u64,
    pub cross_node_share: f64,
    pub heaviest_pairs: Vec<RankPair>,
    pub failure: Option<Failure>,
    pub advice: Vec<String>,
}

/// Shares of a rank's time, or of all ranks'.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Shares {
    pub computing: f64,
    pub waiting_for_late_rank: f64,
    pub moving_data: f64,
    pub handlers: f64,
    pub idle: f64,
}

#[derive(Serialize)]
pub struct Outlier {
    pub step: u64,
    pub seconds: f64,
    pub late_rank: Option<usize>,
}

#[derive(Serialize)]
pub struct RankPair {
    pub from: usize,
    pub to: usize,
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct Failure {
    /// Of the rank that met trouble first.
    pub rank: Option<usize>,
    pub message: Option<String>,
    pub missing_count: usize,
    /// The first of the ranks that left no record.
    pub missing_ranks: Vec<usize>,
}

/// `part` over `whole`, or 0 of nothing.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Shares {
    pub fn of<'a>(ranks: impl Iterator<Item = (&'a Totals, &'a f64)>) -> Self {
        let mut sums = [0.0; 5];
        for (Totals { time, .. }, &late) in ranks {
            let moving = time.send.0 + time.waiting() - late;
            let terms = [time.compute.0, late, moving, time.deliver.0 + time.serve.0, time.idle.0];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        let [computing, waiting_for_late_rank, moving_data, handlers, idle] =
            sums.map(|sum| share(sum, sums.iter().sum()));
        Self { computing, waiting_for_late_rank, moving_data, handlers, idle }
    }
}

impl Trace {
    pub fn run_time(&self) -> f64 {
        let start = self.totals.iter().map(|it| it.start.0).fold(f64::MAX, f64::min);
        self.totals.iter().map(|it| it.end.0 - start).fold(0.0, f64::max)
    }

    /// The sums of a figure over what came from within a node, and from other nodes.
    pub fn inflow(&self, figure: fn(&Inflow) -> f64) -> (f64, f64) {
        let both =
            self.totals.iter().map(|it| (figure(&it.within_node), figure(&it.between_nodes)));
        both.fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1))
    }

    /// Between different ranks.
    pub fn pairs(&self) -> impl Iterator<Item = RankPair> {
        let all = self.totals.iter().flat_map(|totals| {
            totals.received.iter().map(|[from, messages, bytes]| RankPair {
                from: from.0 as usize,
                to: totals.rank,
                messages: messages.0 as u64,
                bytes: bytes.0 as u64,
            })
        });
        all.filter(|pair| pair.from != pair.to)
    }
}

impl Findings {
    pub fn of(trace: &Trace, blame: &Blame) -> Self {
        let totals = &trace.totals;
        let time = Shares::of(totals.iter().zip(&blame.waited_for_late));
        let failure = failure(trace);
        let late = blame.late_ranks.first().copied();
        let absent = failure.as_ref().and_then(|failure| absentee(trace, failure));
        let slowest_rank = absent.or(late.map(|place| totals[place].rank));
        let late = late.filter(|&place| Some(totals[place].rank) == slowest_rank);
        let late_share = blame.step_shares.iter().sum::<f64>().min(1.0);
        let (messages, bytes) = (trace.inflow(|it| it.messages.0), trace.inflow(|it| it.bytes.0));
        let weight = if bytes.0 + bytes.1 > 0.0 { bytes } else { messages };
        let mut findings = Self {
            ranks: trace.ranks,
            hosts: totals.iter().map(|it| &it.host).collect::<BTreeSet<_>>().len(),
            nodes: totals.iter().map(|it| it.node.0 as u64).collect::<BTreeSet<_>>().len(),
            steps: totals.iter().map(|it| it.steps.0 as u64).max().unwrap_or(0),
            seconds: trace.run_time() / 1e6,
            exchange: totals
                .iter()
                .find(|it| it.time.deliver.0 > 0.0)
                .map(|it| it.exchange.clone()),
            crowded: totals.iter().any(|it| it.crowded),
            time,
            slowest_rank,
            slowest_host: (totals.iter().find(|it| Some(it.rank) == slowest_rank))
                .map(|it| it.host.clone()),
            slowest_share: late.map(|place| blame.step_shares[place]),
            late_share,
            slowest_seconds: late.map(|place| blame.excess[place] / 1e6),
            moves: match late {
                Some(place) => (0.1..0.75 * late_share).contains(&blame.step_shares[place]),
                None => absent.is_none() && late_share >= 0.5 && time.waiting_for_late_rank >= 0.1,
            },
            other_late_ranks: (blame.late_ranks.iter().map(|&place| totals[place].rank))
                .filter(|&rank| Some(rank) != slowest_rank)
                .take(RANKS_LISTED)
                .collect(),
            slowest_step: outlier(trace),
            messages: (messages.0 + messages.1) as u64,
            bytes: (bytes.0 + bytes.1) as u64,
            cross_node_share: share(weight.1, weight.0 + weight.1),
            heaviest_pairs: heaviest(trace),
            failure,
            advice: Vec::new(),
        };
        findings.advice = advice::of(trace, &findings);
        findings
    }
}

fn heaviest(trace: &Trace) -> Vec<RankPair> {
    let key = |pair: &RankPair| (!pair.bytes, !pair.messages, pair.from, pair.to);
    trace.pairs().fold(Vec::new(), |mut best, pair| {
        best.insert(best.partition_point(|it| key(it) < key(&pair)), pair);
        best.truncate(PAIRS_SHOWN);
        best
    })
}

/// The first step holds the host's set-up, and so does not count.
fn outlier(trace: &Trace) -> Option<Outlier> {
    let length = |step: &[super::read::RankStep]| {
        step.iter().map(|it| it.end - it.start).fold(0.0, f64::max)
    };
    let mut steps: Vec<_> = trace.by_step().filter(|step| step[0].number > 0).collect();
    steps.sort_by_cached_key(|step| length(step).to_bits());
    let (usual, worst) = (length(steps.get(steps.len() / 2)?), *steps.last()?);
    (length(worst) >= (10.0 * usual).max(20_000.0)).then(|| Outlier {
        step: worst[0].number,
        seconds: length(worst) / 1e6,
        late_rank: blame::culprit(worst).map(|it| it.rank),
    })
}

fn failure(trace: &Trace) -> Option<Failure> {
    let troubled = trace.totals.iter().filter_map(|it| Some((it, it.trouble.as_ref()?)));
    let first = troubled.min_by(|one, other| one.1.at.0.total_cmp(&other.1.at.0));
    let missing_count = trace.ranks - trace.totals.len();
    let is_missing =
        |&rank: &usize| trace.totals.get(trace.place_of(rank)).is_none_or(|it| it.rank != rank);
    (first.is_some() || missing_count > 0).then(|| Failure {
        rank: first.map(|(totals, _)| totals.rank),
        message: first.map(|(_, trouble)| trouble.text.clone()),
        missing_count,
        missing_ranks: (0..trace.ranks).filter(is_missing).take(RANKS_LISTED).collect(),
    })
}

/// The one rank that was not waiting when all the others gave up.
fn absentee(trace: &Trace, failure: &Failure) -> Option<usize> {
    let is_elsewhere = |it: &&Totals| it.trouble.as_ref().is_none_or(|trouble| !trouble.waiting);
    let elsewhere = trace.totals.iter().filter(is_elsewhere).map(|it| it.rank);
    let absent: Vec<_> = elsewhere.chain(failure.missing_ranks.iter().copied()).collect();
    (absent.len() == 1 && trace.ranks > 1).then(|| absent[0])
}
