//! The cores that a rank may use, and whether the ranks of one kernel want more than there are.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// An affinity mask has this many words, as glibc's does.
const MASK: usize = 16;

/// A rank's affinity mask, then the control group that limits its time and that group's quota in
/// thousandths of a core. Zeros stand for no limit.
pub type Cores = [u64; MASK + 2];

/// What the calling thread may use.
pub fn allowed() -> Cores {
    let mut cores = [0; MASK + 2];
    #[cfg(target_os = "linux")]
    if let Ok(set) = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)) {
        for core in (0..64 * MASK).filter(|&core| set.is_set(core) == Ok(true)) {
            cores[core / 64] |= 1 << (core % 64);
        }
    }
    if cores == [0; MASK + 2] {
        let count = std::thread::available_parallelism().map_or(0, usize::from);
        (0..count.min(64 * MASK)).for_each(|core| cores[core / 64] |= 1 << (core % 64));
    }
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    (cores[MASK + 1], cores[MASK]) =
        tightest_quota(Path::new("/sys/fs/cgroup"), &groups).unwrap_or_default();
    cores
}

/// The least quota among `groups` and their ancestors, and a number for the group that sets it.
fn tightest_quota(root: &Path, groups: &str) -> Option<(u64, u64)> {
    let quota_in = |folder: &Path| {
        let read = |name| fs::read_to_string(folder.join(name)).ok();
        let text = read("cpu.max")
            .or_else(|| Some(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?))?;
        let mut numbers = text.split_whitespace().map(|word| word.parse::<u64>().ok());
        let quota = numbers.next()??.saturating_mul(1000).checked_div(numbers.next()??)?;
        Some((quota.max(1), fs::metadata(folder).ok()?.ino()))
    };
    let tightest = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let limits_time = controllers.is_empty() || controllers.split(',').any(|one| one == "cpu");
        let mount = limits_time.then(|| root.join(controllers))?;
        // A container may see its own group at the mount point, which is the last ancestor.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| quota_in(&mount.join(group))).min()
    };
    groups.lines().filter_map(tightest).min()
}

/// Whether rank `own` among `all` that share a kernel must take turns with another.
pub fn is_crowded(own: usize, all: &[Cores]) -> bool {
    let [.., group, quota] = all[own];
    let in_group = all.iter().filter(|cores| cores[MASK] == group).count() as u64;
    if quota > 0 && in_group > quota.div_ceil(1000) {
        return true;
    }
    // Gives as many ranks as possible a core each. One that is left over competes for every core
    // that the search for its own has tried.
    let mut holders = vec![usize::MAX; 64 * MASK];
    let mut contested = [0; MASK];
    for rank in 0..all.len() {
        let mut tried = contested;
        if !find_core(rank, all, &mut holders, &mut tried) {
            contested = tried;
        }
    }
    let mask = &all[own][..MASK];
    mask != [0; MASK] && mask.iter().zip(contested).all(|(own, contested)| own & !contested == 0)
}

/// Gives `rank` a core, moving other ranks to others of theirs if need be.
fn find_core(rank: usize, all: &[Cores], holders: &mut [usize], tried: &mut [u64; MASK]) -> bool {
    let fresh: [u64; MASK] = std::array::from_fn(|word| all[rank][word] & !tried[word]);
    tried.iter_mut().zip(fresh).for_each(|(tried, fresh)| *tried |= fresh);
    let cores = || (0..64 * MASK).filter(|core| fresh[core / 64] >> (core % 64) & 1 != 0);
    let free = cores().find(|&core| holders[core] == usize::MAX);
    let core = free.or_else(|| cores().find(|&core| find_core(holders[core], all, holders, tried)));
    core.map(|core| holders[core] = rank).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crowded(masks: &[u64], quota: u64) -> Vec<usize> {
        let cores = |&mask: &u64| {
            let mut cores = [0; MASK + 2];
            (cores[3], cores[MASK], cores[MASK + 1]) = (mask, quota.min(1), quota);
            cores
        };
        let all: Vec<Cores> = masks.iter().map(cores).collect();
        (0..all.len()).filter(|&own| is_crowded(own, &all)).collect()
    }

    #[test]
    fn ranks_are_crowded_only_where_they_cannot_each_have_a_core() {
        assert_eq!(crowded(&[0b11, 0b01], 0), [0; 0]);
        assert_eq!(crowded(&[0b011, 0b110, 0b001], 0), [0; 0]);
        assert_eq!(crowded(&[0b11, 0b11, 0b10], 0), [0, 1, 2]);
        assert_eq!(crowded(&[0b111, 0b001, 0b001, 0b1000], 0), [1, 2]);
        assert_eq!(crowded(&[0, 0], 0), [0; 0]);
    }

    #[test]
    fn a_quota_crowds_ranks_that_have_cores_enough() {
        assert_eq!(crowded(&[1, 2, 4], 2000), [0, 1, 2]);
        assert_eq!(crowded(&[1, 2, 4], 3000), [0; 0]);
    }

    #[test]
    fn the_least_quota_of_a_group_and_its_ancestors_counts() {
        let root = std::env::temp_dir().join(format!("postillion-groups-{}", std::process::id()));
        for (file, text) in [
            ("job/cpu.max", "250000 100000\n"),
            ("job/step/cpu.max", "max 100000\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "50000\n"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), text).unwrap();
        }
        let quotas = ["0::/job/step\n", "0::/other\n", "3:memory:/job\n2:cpu,cpuacct:/docker/1\n"]
            .map(|groups| tightest_quota(&root, groups).map(|(quota, _)| quota));
        fs::remove_dir_all(root).unwrap();
        assert_eq!(quotas, [Some(2500), None, Some(500)]);
    }
}
