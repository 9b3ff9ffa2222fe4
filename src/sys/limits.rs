//! What the operating system allows this process.

#[cfg(target_env = "gnu")]
type Resource = libc::__rlimit_resource_t;
#[cfg(not(target_env = "gnu"))]
type Resource = libc::c_int;

/// The soft limit on `resource`, if there is one.
fn limit(resource: Resource) -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is ours to write.
    let known = unsafe { libc::getrlimit(resource, &mut limit) } == 0;
    (known && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

/// The most address space that this process may map, if there is a limit.
pub fn address_space() -> Option<usize> {
    limit(libc::RLIMIT_AS)
}

/// The largest file that this process may make, if there is a limit.
pub fn file_size() -> Option<usize> {
    limit(libc::RLIMIT_FSIZE)
}

/// The first processor that this thread may run on, and how many it may.
pub fn processors() -> (usize, usize) {
    // SAFETY: a set of zeros is valid, the call gets its true size, and the indices lie within it.
    let allowed: Vec<usize> = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    };
    allowed.first().map_or((0, usize::MAX), |&first| (first, allowed.len()))
}
