//! Notices a job that another MPI's launcher started.
//!
//! The library then finds none of its own launcher's variables, and each process runs alone as
//! rank 0 of 1, with no error. The other launcher's variables give it away.

use crate::sys::process;

/// The variables in which launchers tell a process the size of its job.
const LAUNCHERS: [(&str, &str); 4] = [
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"),
    ("MV2_COMM_WORLD_SIZE", "MVAPICH's launcher"),
    ("PMI_SIZE", "MPICH's mpiexec or another PMI launcher"),
    ("SLURM_STEP_NUM_TASKS", "Slurm's srun"),
];

/// Those in which they tell it its rank.
const RANKS: [&str; 5] = ["PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE"];

/// The line to print if a launcher started several processes, yet `MPI_COMM_WORLD`, whose size is
/// `world_size`, holds only this one.
pub fn warning(world_size: usize) -> Option<String> {
    let (variable, launcher, processes) = foreign(world_size, process::variable)?;
    Some(format!(
        "postillion: warning: {launcher} started {processes} processes ({variable}), but each is \
         rank 0 of 1. The launcher belongs to another MPI than this program's, which is {}; \
         start the job with that MPI's own mpirun",
        mpi_name()
    ))
}

/// Whether a launcher seems to have started this process.
pub fn is_launched() -> bool {
    let mut names = LAUNCHERS.iter().map(|launcher| launcher.0).chain(RANKS);
    names.any(|name| process::variable(name).is_some())
}

/// This process's place among all that were started together, as far as that can be known.
pub fn job_rank() -> u32 {
    let told = || RANKS.iter().find_map(|name| process::variable(name)?.trim().parse().ok());
    super::runtime::world_rank().or_else(told).unwrap_or(0)
}

fn foreign(
    world_size: usize,
    variable: impl Fn(&str) -> Option<String>,
) -> Option<(&'static str, &'static str, usize)> {
    let claims = LAUNCHERS.into_iter().filter_map(|(name, launcher)| {
        Some((name, launcher, variable(name)?.trim().parse::<usize>().ok()?))
    });
    // Launchers nest, as with `mpirun -n 1` inside a batch step: one that agrees settles it.
    claims.min_by_key(|&(.., processes)| processes).filter(|claim| world_size == 1 && claim.2 > 1)
}

/// The MPI library's name and version, such as `Open MPI v4.1.4`.
pub fn mpi_name() -> String {
    let text = super::runtime::library_version();
    let first = text.split(['\n', ',']).next().unwrap_or_default();
    first.split_whitespace().filter(|&word| word != "Version:").collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blamed(world_size: usize, variables: &[(&str, &str)]) -> Option<&'static str> {
        let lookup = |name: &str| Some(variables.iter().find(|each| each.0 == name)?.1.to_owned());
        foreign(world_size, lookup).map(|(variable, ..)| variable)
    }

    #[test]
    fn only_a_lone_rank_of_a_larger_launch_is_warned() {
        assert_eq!(blamed(1, &[("PMI_SIZE", "4")]), Some("PMI_SIZE"));
        assert_eq!(blamed(1, &[("OMPI_COMM_WORLD_SIZE", "2")]), Some("OMPI_COMM_WORLD_SIZE"));
        assert_eq!(blamed(4, &[("PMI_SIZE", "4")]), None);
        assert_eq!(blamed(1, &[]), None);
        assert_eq!(blamed(1, &[("PMI_SIZE", "1"), ("SLURM_STEP_NUM_TASKS", "8")]), None);
    }
}
