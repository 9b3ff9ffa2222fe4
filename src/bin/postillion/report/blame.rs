//! Finds whom the others wait for, and how much of their waiting is for a late rank.
//!
//! A rank is judged by how long it was busy, and not by when it arrived: one that has had to wait
//! itself, or that forwards for a late one, arrives late too.

use super::read::{RankStep, Totals, Trace};

/// Lateness counts from this share of a step or of the run.
const NOTABLE: f64 = 0.1;
/// In microseconds: what a scheduler or a cache can do to one step, and to a run.
const STEP_NOISE: f64 = 5.0;
const RUN_NOISE: f64 = 2000.0;
/// A rank that is late in few steps is blamed only for this many microseconds and this share.
const RARE_BUT_LONG: (f64, f64) = (50_000.0, 0.2);

pub struct Blame {
    /// Places in the trace's totals, from the most waited for down.
    pub late_ranks: Vec<usize>,
    /// For each place: the microseconds by which it held the others up, and the share of the steps
    /// in which it was the last.
    pub excess: Vec<f64>,
    pub step_shares: Vec<f64>,
    /// For each place, the microseconds of its waiting that were for a late rank.
    pub waited_for_late: Vec<f64>,
}

/// The median of all but the greatest. Half the ranks can be slow before it is a slow rank's.
fn typical(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    let middle = values.len().saturating_sub(2) / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The rank that made this step late, if one did.
pub fn culprit(step: &[RankStep]) -> Option<&RankStep> {
    let busiest = step.iter().max_by(|one, other| one.busy.total_cmp(&other.busy))?;
    let margin = STEP_NOISE.max(NOTABLE * typical(step.iter().map(|it| it.end - it.start)));
    (busiest.busy - typical(step.iter().map(|it| it.busy)) > margin).then_some(busiest)
}

fn is_sample(step: &&[RankStep]) -> bool {
    step.iter().all(|it| it.sampled)
}

impl Blame {
    pub fn of(trace: &Trace, run_time: f64) -> Self {
        let totals = &trace.totals;
        let mut step_shares = vec![0.0; totals.len()];
        let samples = trace.by_step().filter(is_sample).count();
        for late in trace.by_step().filter(is_sample).filter_map(culprit) {
            step_shares[trace.place_of(late.rank)] += 1.0;
        }
        step_shares.iter_mut().for_each(|share| *share /= samples.max(1) as f64);

        // To have been busy for longer is not enough: the others must have waited for longer, too.
        let busy = typical(totals.iter().map(|it| it.time.busy()));
        let waiting = -typical(totals.iter().map(|it| -it.time.waiting()));
        let excess = |it: &Totals| (it.time.busy() - busy).min(waiting - it.time.waiting());
        let excess: Vec<_> = totals.iter().map(excess).collect();
        let is_notable = |&place: &usize| excess[place] >= RUN_NOISE.max(NOTABLE * run_time);
        let mut late_ranks: Vec<_> = (0..totals.len()).filter(is_notable).collect();
        late_ranks.sort_by(|&one, &other| excess[other].total_cmp(&excess[one]));

        // One hiccup in a short run is no finding.
        let share: f64 = late_ranks.iter().map(|&place| step_shares[place]).sum();
        if samples > 0 && share < NOTABLE {
            late_ranks.retain(|&it| excess[it] >= RARE_BUT_LONG.0.max(RARE_BUT_LONG.1 * run_time));
        }
        Self { late_ranks, excess, step_shares, waited_for_late: waited_for_late(trace) }
    }
}

/// In a step, a wait is for a late rank until the last one has arrived, and from then on for data.
fn waited_for_late(trace: &Trace) -> Vec<f64> {
    #[derive(Clone, Copy, Default)]
    struct Waits {
        late: f64,
        all: f64,
    }
    let mut kept = vec![Waits::default(); trace.totals.len()];
    let mut sampled = kept.clone();
    for step in trace.by_step().filter(|step| step.len() > 1) {
        let last = step.iter().map(|it| it.arrival).fold(0.0, f64::max);
        for it in step {
            let late = (it.waited - (it.wait_end - last)).clamp(0.0, it.waited);
            let place = trace.place_of(it.rank);
            for sum in [&mut kept[place]].into_iter().chain(it.sampled.then(|| &mut sampled[place]))
            {
                (sum.late, sum.all) = (sum.late + late, sum.all + it.waited);
            }
        }
    }
    let busiest = trace.totals.iter().map(|it| it.time.busy()).fold(0.0, f64::max);
    let estimate = |((totals, kept), sampled): ((&Totals, Waits), Waits)| {
        let time = &totals.time;
        let in_steps = if time.deliver.0 > 0.0 {
            time.wait.0
        } else {
            time.waiting() - time.request.0 - time.channel.0
        };
        let share = if sampled.all > 0.0 { sampled.late / sampled.all } else { 0.0 };
        let late = kept.late + share * (in_steps - kept.all).max(0.0);
        // Other waits have no arrivals to go by. What the busiest rank did more must be among them.
        let others = (busiest - time.busy() - late).min(time.waiting() - in_steps).max(0.0);
        (late + others).min(time.waiting())
    };
    trace.totals.iter().zip(kept).zip(sampled).map(estimate).collect()
}
