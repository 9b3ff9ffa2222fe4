//! `postillion report`: explains a trace. It needs no MPI.

mod advice;
mod blame;
mod findings;
mod picture;
mod read;
mod text;

use std::fs;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::arguments::svg_path;
use crate::{Outcome, files};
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
        if files::is_same_file(path, file) {
            Err(format!("--plot would overwrite the trace {}", file.display()))?;
        }
        files::save(path, picture::render(&trace, &blame, &findings)?.as_bytes())?;
    }
    let text = match format {
        Form::Text => findings.to_string(),
        Form::Json => serde_json::to_string_pretty(&findings)? + "\n",
    };
    files::show(text.as_bytes())
}
