//! What the operating system allows this process.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

/// The soft limit on `resource`, if there is one.
fn limit(resource: Resource) -> Option<usize> {
    let (soft, _) = getrlimit(resource).ok()?;
    (soft != RLIM_INFINITY).then_some(soft as usize)
}

/// The most address space that this process may map, if there is a limit.
pub fn address_space() -> Option<usize> {
    limit(Resource::RLIMIT_AS)
}

/// The largest file that this process may make, if there is a limit.
pub fn file_size() -> Option<usize> {
    limit(Resource::RLIMIT_FSIZE)
}
