//! `postillion report`: explains a trace. It needs no MPI.

mod advice;
mod blame;
mod findings;
mod picture;
mod read;
mod text;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::Outcome;
use crate::arguments::svg_path;
use blame::Blame;
use findings::Findings;
use read::Trace;

#[derive(Debug, Args)]
pub struct ReportArguments {
    /// The file that a run with PST_TRACE=FILE wrote
    file: PathBuf,

    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Form,

    /// Also draws the ranks' timelines and the traffic between them
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Form {
    /// For people
    #[value(alias = "table")]
    Text,
    /// For scripts
    Json,
}

pub fn run(ReportArguments { file, format, plot }: &ReportArguments) -> Outcome<()> {
    let trace = (fs::read(file).map_err(|cause| cause.to_string()))
        .and_then(|bytes| Trace::parse(&bytes))
        .map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
    let blame = Blame::of(&trace, trace.run_time());
    let findings = Findings::of(&trace, &blame);
    if let Some(path) = plot {
        if fs::canonicalize(path).ok() == fs::canonicalize(file).ok() {
            Err(format!("--plot would overwrite the trace {}", file.display()))?;
        }
        (fs::write(path, picture::render(&trace, &blame, &findings)?))
            .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    let text = match format {
        Form::Text => findings.to_string(),
        Form::Json => serde_json::to_string_pretty(&findings)? + "\n",
    };
    let shown = io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush());
    Ok(shown.map_err(|cause| format!("cannot write stdout: {cause}"))?)
}
