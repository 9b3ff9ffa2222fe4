//! The `postillion` command.

mod arguments;
mod formats;
mod info;
mod job;
mod plot;
mod ring;
mod sizes;

use std::process::ExitCode;

use clap::Parser;
use postillion::tool::{Session, Settings, ThreadLevel, launcher};

use arguments::{Arguments, Command};
use job::Job;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// For a mistake on the command line, as clap has it.
const USAGE_STATUS: u8 = 2;

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // Help must work on a login node, where MPI may not start.
        Err(message) if !launcher::is_launched() => message.exit(),
        Err(message) => {
            let job = Job::start(ThreadLevel::Single);
            if job.first_where(true) == Some(job.rank()) {
                let _ = message.print();
            }
            return job.end(if message.use_stderr() { USAGE_STATUS } else { 0 });
        }
    };
    // `info` shows the most that the MPI offers. A ring is timed without the locks that this costs.
    let threaded = matches!(arguments.command, Command::Info)
        || Settings::read(arguments.settings.as_deref())
            .is_ok_and(|settings| settings.progress_thread);
    let job = Job::start(if threaded { ThreadLevel::Multiple } else { ThreadLevel::Single });
    // A launcher can give its ranks different arguments.
    if job.first_where(false).is_some() {
        return job.end(USAGE_STATUS);
    }
    job.conclude(run(&arguments))
}

fn run(arguments: &Arguments) -> Outcome<()> {
    let session = Session::create(arguments.settings.as_deref().unwrap_or_default())?;
    let outcome = match &arguments.command {
        Command::Info => info::show(&session),
        Command::Ring(ring) => ring::run(&session, ring),
    };
    let destroyed = session.destroy();
    outcome.and(destroyed.map_err(Into::into))
}
