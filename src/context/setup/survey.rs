//! Finds which ranks share a host, and checks that all have the same settings where they must.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::ByMpi;
use crate::context::Topology;
use crate::context::collective::agree;
use crate::error::{Result, error};
use crate::ids::Rank;
use crate::memory;
use crate::mpi::{Comm, Idle, runtime};
use crate::settings::Settings;
use crate::sys::{cores, process};

/// Stands for the settings of a rank that has failed.
const FAILED: u64 = 0;

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Collective. If `settings` is a failure on any rank, it fails on all.
pub fn survey(comm: &Comm, settings: Result<&Settings>, idle: Idle<'_>) -> Result<Topology> {
    let mut agreed = vec![("Postillion's version", env!("CARGO_PKG_VERSION").to_owned())];
    agreed.extend(settings.iter().flat_map(|settings| settings.agreed()));
    // Containers on one kernel are different hosts, but compete for the same cores.
    let (name, kernel) = (runtime::processor_name()?, process::kernel_id());
    let terms = if settings.is_ok() { hash(&agreed) | 1 } else { FAILED };
    let own = [terms, hash((&name, &kernel)), hash((&kernel, kernel.is_empty().then_some(&name)))];
    let all = comm.gather_all(own, idle)?;

    if all.iter().any(|record| record[0] != terms || terms == FAILED) {
        for (name, value) in agreed {
            let value = format!("\"{value}\"");
            agree(&mut ByMpi(comm, idle), name, settings.clone().map(|_| &*value))?;
        }
        return Err(error!(Mismatch, "the ranks have different builds of Postillion"));
    }
    let hosts = all.iter().map(|record| record[1]);
    let mut topology = Topology::new(comm.rank(), hosts, settings?.ranks_per_node);
    let rivals =
        memory::collect(Rank::all(all.len()).filter(|rank| all[rank.index()][2] == own[2]))?;
    let allowed = comm.gather_among(&rivals, cores::allowed(), idle)?;
    topology.crowded =
        cores::is_crowded(rivals.partition_point(|&rank| rank < comm.rank()), &allowed);
    Ok(topology)
}
