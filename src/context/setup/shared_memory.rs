//! The handshake by which a node's ranks come to share memory.

use std::sync::Arc;

use crate::buffer::Pool;
use crate::context::Topology;
use crate::error::Result;
use crate::mpi::{Comm, Idle};
use crate::settings::Settings;
use crate::sys::shared::{FileKey, SharedFile};
use crate::transport::shm::Shm;

/// Connects this node's ranks, or says why not. They all get the same answer.
pub fn start_shm(
    comm: &Comm,
    settings: &Settings,
    topology: &Topology,
    pool: &Arc<Pool>,
    idle: Idle<'_>,
) -> Result<Result<Shm, String>> {
    let (own, members) = (comm.rank(), topology.members());
    if members.len() == 1 {
        return Ok(Ok(Shm::default()));
    }
    let made = (own == members[0]).then(SharedFile::create);
    let key = made.iter().flatten().next().map(SharedFile::key).unwrap_or_default();
    let key = comm.gather_among(members, key, idle)?[0];
    let file = match made {
        Some(made) => made.map_err(|error| format!("no file can be made in /dev/shm: {error}")),
        None if key == FileKey::default() => {
            Err(format!("rank {} has no file to share", members[0]))
        }
        None => SharedFile::open(key)
            .map_err(|error| format!("rank {}'s file cannot be opened: {error}", members[0])),
    };
    // The maker must keep the file open until all have tried.
    let file = file.map(Arc::new);
    let shm = file.clone().and_then(|file| {
        Shm::join(file, own, members, comm.size(), pool)
            .map_err(|error| format!("there is no room for shared memory: {error}"))
    });
    let joined = comm.gather_among(members, [shm.is_ok().into()], idle)?;
    Ok(shm.and_then(|shm| match joined.iter().position(|&answer| answer == [0]) {
        Some(seat) => Err(format!("rank {} cannot map this node's shared memory", members[seat])),
        None => Ok(shm.limited_to(settings.shm_size)),
    }))
}
