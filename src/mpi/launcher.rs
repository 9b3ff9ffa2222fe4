//! Notices a job that another MPI's launcher started.
//!
//! The library then finds none of its own launcher's variables, and each process runs alone as
//! rank 0 of 1, with no error. The other launcher's variables give it away.

use crate::sys::process;

/// The variables in which the MPIs' own launchers tell a process the size of its job.
const LAUNCHERS: [(&str, &str); 3] = [
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"),
    ("MV2_COMM_WORLD_SIZE", "MVAPICH's launcher"),
    ("PMI_SIZE", "MPICH's mpiexec or another PMI launcher"),
];
const SRUN: (&str, &str) = ("SLURM_STEP_NUM_TASKS", "Slurm's srun");
/// The number that Slurm gives the step of `salloc`'s shell.
const INTERACTIVE_STEP: &str = "4294967290";

/// Those in which they tell it its rank.
const RANKS: [&str; 6] =
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE"];

/// What the launcher that started this process says of it.
#[derive(Debug, PartialEq)]
struct Launch {
    variable: &'static str,
    launcher: &'static str,
    processes: usize,
}

/// The line to print if a launcher started several processes, yet `MPI_COMM_WORLD`, whose size is
/// `world_size`, holds only this one.
pub fn warning(world_size: usize) -> Option<String> {
    let Launch { variable, launcher, processes } =
        launch(process::variable).filter(|launch| world_size == 1 && launch.processes > 1)?;
    let advice = if variable == SRUN.0 { ", or give srun its --mpi option" } else { "" };
    Some(format!(
        "postillion: warning: {launcher} started {processes} processes ({variable}), but each is \
         rank 0 of 1. The launcher belongs to another MPI than this program's, which is {}; \
         start the job with that MPI's own mpirun{advice}",
        mpi_name()
    ))
}

/// Whether a launcher seems to have started other processes with this one.
pub fn has_company() -> bool {
    launch(process::variable).map_or_else(|| told_rank().is_some(), |launch| launch.processes > 1)
}

/// The rank that a launcher has told this process, which MPI need not be running for.
pub fn told_rank() -> Option<u32> {
    let by_srun = launch(process::variable).is_some_and(|launch| launch.variable == SRUN.0);
    let mut names = by_srun.then_some("SLURM_PROCID").into_iter().chain(RANKS);
    names.find_map(|name| process::variable(name)?.trim().parse().ok())
}

/// This process's place among all that were started together, as far as that can be known.
pub fn job_rank() -> u32 {
    super::runtime::world_rank().or_else(told_rank).unwrap_or(0)
}

fn launch(variable: impl Fn(&str) -> Option<String>) -> Option<Launch> {
    let claim = |(name, launcher)| {
        Some(Launch { variable: name, launcher, processes: variable(name)?.trim().parse().ok()? })
    };
    // An MPI's launcher starts its helpers with srun, so Slurm's count is then theirs. That goes for
    // a PMI_SIZE that srun has set too, which comes with a PMI_JOBID.
    let is_sruns =
        |name| name == "PMI_SIZE" && claim(SRUN).is_some() && variable("PMI_JOBID").is_some();
    // Launchers nest, as with `mpirun -n 1` in a farm of tasks: the smallest is the innermost.
    let own = LAUNCHERS.into_iter().filter(|launcher| !is_sruns(launcher.0)).filter_map(claim);
    own.min_by_key(|launch| launch.processes).or_else(|| {
        // A shell hands its step's variables on to whatever is typed there.
        let is_shell = variable("SLURM_PTY_PORT").is_some()
            || variable("SLURM_STEP_ID").is_some_and(|step| step == INTERACTIVE_STEP);
        claim(SRUN).map(|srun| if is_shell { Launch { processes: 1, ..srun } } else { srun })
    })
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

    fn blamed(variables: &str) -> Option<&'static str> {
        let pairs = || variables.split(' ').filter_map(|pair| pair.split_once('='));
        let found = launch(|name| Some(pairs().find(|pair| pair.0 == name)?.1.to_owned()));
        found.filter(|launch| launch.processes > 1).map(|launch| launch.variable)
    }

    #[test]
    fn the_innermost_launcher_says_how_many_were_started() {
        for (variables, expected) in [
            ("", None),
            ("PMI_SIZE=4", Some("PMI_SIZE")),
            ("PMI_SIZE=4 OMPI_COMM_WORLD_SIZE=1", None),
            ("SLURM_STEP_NUM_TASKS=8", Some(SRUN.0)),
            ("SLURM_STEP_NUM_TASKS=8 PMI_SIZE=1", None),
            ("SLURM_STEP_NUM_TASKS=1 PMI_SIZE=4", Some("PMI_SIZE")),
            (
                "SLURM_STEP_NUM_TASKS=1 PMI_SIZE=1 PMI_JOBID=7 OMPI_COMM_WORLD_SIZE=2",
                Some(LAUNCHERS[0].0),
            ),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=4000", None),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=4000 PMI_SIZE=8 PMI_JOBID=7", None),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=4000 PMI_SIZE=2", Some("PMI_SIZE")),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_STEP_ID=4294967290", None),
        ] {
            assert_eq!(blamed(variables), expected, "{variables}");
        }
    }
}
