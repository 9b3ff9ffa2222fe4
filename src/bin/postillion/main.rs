//! The `postillion` command.

mod arguments;
mod files;
mod formats;
mod info;
mod job;
mod plot;
mod report;
mod ring;
mod sizes;

use std::process::ExitCode;

use clap::Parser;
use postillion::tool::{Session, Settings, ThreadLevel, launcher};

use arguments::{Arguments, Command, Ring};
use job::Job;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// For a mistake on the command line, as clap has it.
const USAGE_STATUS: u8 = 2;

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // Help must work where MPI cannot start, as on a login node or in a shell of Slurm's.
        Err(message) if !launcher::has_company() => message.exit(),
        Err(help) if !help.use_stderr() => {
            if launcher::told_rank().unwrap_or(0) == 0 {
                let _ = help.print();
            }
            return ExitCode::SUCCESS;
        }
        Err(message) => {
            let job = Job::start(ThreadLevel::Single);
            if job.first_where(true) == Some(job.rank()) {
                let _ = message.print();
            }
            return job.end(USAGE_STATUS);
        }
    };
    let ring = match &arguments.command {
        Command::Report(asked) => {
            let outcome = report::run(asked).inspect_err(|error| eprintln!("postillion: {error}"));
            return if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
        Command::Ring(ring) => Some(ring),
        Command::Info => None,
    };
    // `info` shows the most that the MPI offers. A ring is timed without the locks that this costs.
    let threaded = ring.is_none()
        || Settings::read(arguments.settings.as_deref())
            .is_ok_and(|settings| settings.progress_thread);
    let job = Job::start(if threaded { ThreadLevel::Multiple } else { ThreadLevel::Single });
    // A launcher can give its ranks different arguments.
    if job.first_where(false).is_some() {
        return job.end(USAGE_STATUS);
    }
    job.conclude(run(&arguments, ring))
}

fn run(arguments: &Arguments, ring: Option<&Ring>) -> Outcome<()> {
    let session = Session::create(arguments.settings.as_deref().unwrap_or_default())?;
    let outcome = match ring {
        None => info::show(&session),
        Some(ring) => ring::run(&session, ring),
    };
    let destroyed = session.destroy();
    outcome.and(destroyed.map_err(Into::into))
}
