//! Finds the hops that are far slower than others of their kind, and the host to blame.

use std::collections::{BTreeMap, BTreeSet};

use super::statistics::Fit;
use crate::ids::Rank;

/// The sizes at which every hop is timed, whatever the circuits' sizes: small ones pass a narrow
/// link in its burst allowance.
pub const HOP_SIZES: [usize; 3] = [0, 64 << 10, 1 << 20];

/// Healthy hops differ by two or three times, between sockets or switches.
const FAR_SLOWER: f64 = 4.0;
/// Seconds. Shared caches make a few microseconds a large factor, which is no fault.
const LEAST_EXCESS: f64 = 20e-6;
/// The same where ranks outnumber cores, and wait for one another's turns on them.
const LEAST_EXCESS_CROWDED: f64 = 1e-3;

/// How far apart a hop's ranks are. Only hops of one kind are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    WithinNode,
    /// Between two of the nodes into which `ranks_per_node` cuts a host.
    WithinHost,
    BetweenHosts,
}

/// The link from one rank to the next.
#[derive(Clone, Debug)]
pub struct Hop {
    pub from: Rank,
    pub to: Rank,
    pub kind: Reach,
    /// Half the median round trip at each of [`HOP_SIZES`], in seconds.
    pub times: [f64; HOP_SIZES.len()],
    /// Its time over that of a good hop of its kind, at the size where that is worst. At least 1.
    pub slowdown: f64,
    pub slow: bool,
}

impl Hop {
    pub fn new(from: Rank, to: Rank, kind: Reach) -> Self {
        Self { from, to, kind, times: [f64::INFINITY; HOP_SIZES.len()], slowdown: 1.0, slow: false }
    }

    pub fn fit(&self) -> Fit {
        let points: Vec<_> = HOP_SIZES.into_iter().zip(self.times).collect();
        Fit::of(&points).expect("hops are timed at several sizes")
    }
}

/// Sets each hop's `slowdown` and `slow` from the times of all.
pub fn compare(hops: &mut [Hop], crowded: bool) {
    let least_excess = if crowded { LEAST_EXCESS_CROWDED } else { LEAST_EXCESS };
    for hop in hops.iter_mut() {
        (hop.slowdown, hop.slow) = (1.0, false);
    }
    let kinds: BTreeSet<_> = hops.iter().map(|hop| hop.kind).collect();
    for kind in kinds {
        let mut alike: Vec<_> = hops.iter_mut().filter(|hop| hop.kind == kind).collect();
        // The sizes between are where a rate limit's burst and MPI's protocols make times erratic.
        for size in [0, HOP_SIZES.len() - 1] {
            let mut times: Vec<_> = alike.iter().map(|hop| hop.times[size]).collect();
            times.sort_unstable_by(f64::total_cmp);
            // Not the median: one bad host among three spoils two hops of three.
            let good = times[(times.len() - 1) / 4].max(1e-9);
            for hop in &mut alike {
                let time = hop.times[size];
                hop.slowdown = hop.slowdown.max(time / good);
                hop.slow |= time >= FAR_SLOWER * good && time >= good + least_excess;
            }
        }
    }
}

/// The hosts that explain the slow hops: every hop into and out of each is slow. `hosts` is by rank.
pub fn slow_hosts<'a>(hops: &[Hop], hosts: &'a [String]) -> Vec<&'a str> {
    let mut links = BTreeMap::<&str, Vec<(&str, bool)>>::new();
    for hop in hops.iter().filter(|hop| hop.kind == Reach::BetweenHosts) {
        let (from, to) = (&hosts[hop.from.index()], &hosts[hop.to.index()]);
        links.entry(from).or_default().push((to, hop.slow));
        links.entry(to).or_default().push((from, hop.slow));
    }
    let all_slow = |host: &str| links[host].iter().all(|&(_, slow)| slow);
    // A sound host between two bad ones has only slow hops too, but no sound neighbour.
    let blamed = |host: &&str| all_slow(host) && links[host].iter().any(|link| !all_slow(link.0));
    links.keys().copied().filter(blamed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A ring with a rank on each letter's host. `time` gives the microseconds of the hop between
    /// two hosts, when empty and when largest. Returns the slow hops' senders and the blamed hosts.
    fn diagnose(layout: &str, time: impl Fn(&str) -> (f64, f64)) -> (Vec<u32>, String) {
        let hosts: Vec<_> = layout.chars().map(String::from).collect();
        let hop = |from: Rank| {
            let to = Rank((from.0 + 1) % hosts.len() as u32);
            let ends = [hosts[from.index()].as_str(), &hosts[to.index()]];
            let kind = if ends[0] == ends[1] { Reach::WithinNode } else { Reach::BetweenHosts };
            let (empty, largest) = time(&ends.concat());
            let times = [empty, empty, largest].map(|time| time * 1e-6);
            Hop { times, ..Hop::new(from, to, kind) }
        };
        let mut hops: Vec<_> = Rank::all(hosts.len()).map(hop).collect();
        compare(&mut hops, false);
        let slow = hops.iter().filter(|hop| hop.slow).map(|hop| hop.from.0).collect();
        (slow, slow_hosts(&hops, &hosts).concat())
    }

    /// Every host in `bad` has a narrow link.
    fn throttled(bad: &str) -> impl Fn(&str) -> (f64, f64) {
        move |ends| match ends {
            _ if ends[..1] == ends[1..] => (0.3, 100.0),
            _ if ends.chars().any(|host| bad.contains(host)) => (10.0, 84_000.0),
            _ => (10.0, 900.0),
        }
    }

    #[test]
    fn the_network_is_not_slow_for_being_slower_than_memory() {
        assert_eq!(diagnose("aaaabbbb", throttled("")), (vec![], "".into()));
    }

    #[test]
    fn one_bad_host_is_named_even_if_most_hops_touch_it() {
        assert_eq!(diagnose("abc", throttled("b")), (vec![0, 1], "b".into()));
        assert_eq!(diagnose("aabbcc", throttled("a")), (vec![1, 5], "a".into()));
        assert_eq!(diagnose("abcabc", throttled("c")), (vec![1, 2, 4, 5], "c".into()));
    }

    #[test]
    fn two_hosts_give_nothing_to_compare_with() {
        assert_eq!(diagnose("aabb", throttled("b")), (vec![], "".into()));
    }

    #[test]
    fn a_sound_host_between_two_bad_ones_is_not_blamed() {
        assert_eq!(diagnose("abcdefg", throttled("bd")), (vec![0, 1, 2, 3], "bd".into()));
    }

    #[test]
    fn a_late_link_is_named_without_a_host() {
        let time = |ends: &str| if ends == "bc" { (200.0, 1100.0) } else { (10.0, 900.0) };
        assert_eq!(diagnose("abcd", time), (vec![1], "".into()));
    }

    #[test]
    fn a_few_microseconds_are_no_fault() {
        let time = |ends: &str| if ends == "bc" { (3.0, 250.0) } else { (0.2, 100.0) };
        assert_eq!(diagnose("abcd", time), (vec![], "".into()));
    }
}
