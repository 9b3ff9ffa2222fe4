//! The handshake by which a node's ranks come to share memory.

use std::sync::Arc;

use crate::buffer::Pool;
use crate::context::Topology;
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::{Comm, Idle};
use crate::settings::Settings;
use crate::sys::segment::{Segment, SegmentKey};
use crate::transport::shm::Shm;

/// Connects this node's ranks, or says why not. They all get the same answer.
pub fn start_shm(
    comm: &Comm,
    settings: &Settings,
    topology: &Topology,
    pool: &Arc<Pool>,
    idle: Idle<'_>,
) -> Result<Result<Shm, String>> {
    let members = topology.members();
    if members.len() == 1 {
        return Ok(Ok(Shm::default()));
    }
    let own = Shm::make_segment(members.len(), settings.shm_size);
    let key = own.as_ref().ok().and_then(|segment| segment.key().ok()).unwrap_or_default();
    let keys = comm.gather_among(members, key.0, idle)?;
    let node = own
        .map_err(|error| format!("/dev/shm has no room for a segment: {error}"))
        .and_then(|own| {
            let mut own = Some(own);
            let open = |(&rank, key): (&Rank, _)| {
                let segment = own.take_if(|_| rank == comm.rank());
                let segment = segment.map_or_else(|| Segment::open(SegmentKey(key)), Ok);
                let why = |error| format!("rank {rank}'s segment cannot be opened: {error}");
                Ok((rank, segment.map_err(why)?))
            };
            members.iter().zip(keys).map(open).collect::<Result<Vec<_>, String>>()
        });
    let connected = comm.gather_among(members, [node.is_ok().into()], idle)?;
    Ok(node.and_then(|node| match connected.iter().position(|&answer| answer == [0]) {
        Some(place) => Err(format!("rank {} cannot map this node's segments", members[place])),
        None => Ok(Shm::new(comm.rank(), comm.size(), node, pool)),
    }))
}
