use super::journal::{Activity, Journal};
use super::sample::{Kept, Sampler, Timed};

impl Timed for u64 {
    fn duration(&self) -> u64 {
        *self
    }
}

fn sampled(room: usize, count: u64, duration: impl Fn(u64) -> u64) -> Vec<(u64, Kept, u64)> {
    let mut sampler = Sampler::new(room).unwrap();
    (0..count).for_each(|number| sampler.add(duration(number)));
    let mut kept: Vec<_> = sampler.kept().collect();
    kept.sort_unstable();
    kept
}

#[test]
fn a_short_series_is_kept_whole() {
    let whole: Vec<_> = (0..32).map(|number| (number, Kept::Sample, number % 5)).collect();
    assert_eq!(sampled(32, 32, |number| number % 5), whole);
}

#[test]
fn ten_million_steps_leave_an_even_sample_the_slowest_and_the_last() {
    const COUNT: u64 = 10_000_000;
    let slow = [17, 4_321_987, 9_000_001];
    let kept = sampled(256, COUNT, |number| if slow.contains(&number) { 1000 } else { number % 7 });
    assert!(kept.len() <= 256 + 16 + 4 && kept.is_sorted_by(|one, next| one.0 < next.0));
    for wanted in slow.into_iter().chain(COUNT - 4..COUNT) {
        assert!(kept.iter().any(|it| it.0 == wanted), "step {wanted} is missing");
    }
    for tenth in 0..10 {
        let within = kept.iter().filter(|it| it.1 == Kept::Sample && it.0 * 10 / COUNT == tenth);
        assert!((8..=36).contains(&within.count()), "tenth {tenth}");
    }
}

#[test]
fn ranks_sample_the_same_steps_whatever_their_times() {
    let numbers = |duration: fn(u64) -> u64| {
        let kept = sampled(32, 5000, duration).into_iter().filter(|it| it.1 == Kept::Sample);
        kept.map(|it| it.0).collect::<Vec<_>>()
    };
    assert_eq!(numbers(|number| number), numbers(|number| 9999 - number));
}

fn spend(journal: &mut Journal, activity: Activity, from: u64, to: u64) {
    let entered = journal.enter(activity, from);
    journal.leave(entered, to);
}

#[test]
fn a_rank_is_busy_only_while_it_computes_or_runs_handlers() {
    let mut journal = Journal::new(2, 100).unwrap();
    for start in [100, 200] {
        spend(&mut journal, Activity::Halo, start + 10, start + 30);
        spend(&mut journal, Activity::Send, start + 40, start + 41);
        let wait = journal.enter(Activity::Wait, start + 41);
        spend(&mut journal, Activity::Serve, start + 50, start + 55);
        journal.leave(wait, start + 93);
        spend(&mut journal, Activity::Deliver, start + 93, start + 100);
    }
    let steps = journal.steps.kept().map(|(.., it)| (it.arrival, it.busy, it.waited));
    assert_eq!(steps.collect::<Vec<_>>(), [(140, 25, 47), (240, 32, 47)]);
    assert_eq!(journal.totals, [40, 2, 94, 14, 0, 0, 40, 0, 10, 0, 0]);
}

#[test]
fn a_simulation_that_runs_inside_a_set_counts_as_computing() {
    let mut journal = Journal::new(2, 100).unwrap();
    let set = journal.enter(Activity::Serve, 100);
    spend(&mut journal, Activity::Reduction, 130, 140);
    spend(&mut journal, Activity::Reduction, 160, 170);
    journal.leave(set, 180);
    assert_eq!(journal.steps.kept().map(|(.., it)| it.busy).collect::<Vec<_>>(), [30, 20]);
    assert_eq!(journal.totals[Activity::Serve as usize], 0);
}

#[test]
fn a_tight_loop_of_tests_is_waiting_and_tests_between_work_are_not() {
    let waited = |gap: u64| {
        let mut journal = Journal::new(2, 100).unwrap();
        (1..=1000).for_each(|test| journal.missed(100 + test * gap));
        journal.totals[Activity::Wait as usize] / gap
    };
    assert_eq!((waited(200), waited(50_000)), (967, 0));
}
