//! The command line. The doc comments here are the help.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use postillion::tool::{DEFAULT_TESTS, MOST_TESTS, Via};

use crate::report::ReportArguments;
use crate::sizes::{self, Sizes};

/// Checks an MPI job before a simulator runs on it, and explains a slow run afterwards.
///
/// Start ring and info as you would start the simulator, with the same launcher, hosts and binding:
/// mpirun -n 8 postillion ring
#[derive(Debug, Parser)]
// Open MPI gives each rank a terminal, so colours would end up in a job's log.
#[command(name = "postillion", version, verbatim_doc_comment, color = ColorChoice::Never)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Settings as a program would pass them, such as "transport=mpi timeout=60"; PST_ variables
    /// override them
    #[arg(long, global = true, value_name = "TEXT", display_order = 100)]
    pub settings: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Times a message around all ranks, and names slow links
    ///
    /// A message goes from rank 0 through every rank and back, after a warm-up, and its payload is
    /// checked. Then each hop is timed alone. A hop that takes four times as long as others of its
    /// kind (within a node, or between nodes) is named, with both hosts.
    ///
    /// Only the report goes to stdout. A long run shows its progress on stderr.
    #[command(verbatim_doc_comment, after_help = EXAMPLES)]
    Ring(Ring),

    /// Shows the version, the MPI, each rank's host, the settings, and the components chosen
    Info,

    /// Explains a slow run from its trace; needs no mpirun
    ///
    /// Says where the time went, which rank the others waited for, which ranks talked most, and what
    /// to try. Record the trace with: PST_TRACE=run.json mpirun -n 8 ./simulator
    #[command(verbatim_doc_comment)]
    Report(ReportArguments),
}

const EXAMPLES: &str = "\
Examples:
  mpirun -n 8 postillion ring
  mpirun -n 8 postillion ring --sizes 1K:4M --tests 100 --plot ring.svg
  mpirun -n 8 postillion ring --via postmaster --format json --output ring.json";

#[derive(Debug, Args)]
pub struct Ring {
    /// Message sizes in bytes, as a list or a range [default: 0,2000,4000]
    ///
    /// Units are powers of 1,024, so 1M is 1,048,576.
    ///   8,64K,1M     these three
    ///   1K:1M        doubling from 1K to 1M (also 1K..1M)
    ///   1:1M:x4      growing fourfold
    ///   0:4000:500   in steps of 500
    #[arg(long, value_parser = sizes::parse, allow_hyphen_values = true, verbatim_doc_comment)]
    pub sizes: Option<Sizes>,

    /// Timed circuits for each size
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TESTS, allow_negative_numbers = true,
          value_parser = test_count)]
    pub tests: u64,

    /// What carries the message
    #[arg(long, default_value = "mpi", ignore_case = true, value_parser = via_parser())]
    pub via: Via,

    /// The form of the report [default: from --output's ending, or table]
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,

    /// Writes the report to this file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Also draws the circuit times and each hop's speed
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    pub plot: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    /// For people
    Table,
    /// Everything, with every hop and host
    Json,
    /// One row for each size
    Csv,
}

impl Ring {
    pub fn format(&self) -> Format {
        let by_ending =
            || Format::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        self.format.or_else(by_ending).unwrap_or(Format::Table)
    }
}

fn via_parser() -> impl TypedValueParser<Value = Via> {
    let described = Via::ALL.map(|via| {
        PossibleValue::new(via.name()).help(match via {
            Via::Mpi => "MPI_Send and MPI_Recv",
            Via::Postmaster => "A remote set and its handler",
            Via::Partitioned => "A round of partitioned transfer",
        })
    });
    PossibleValuesParser::new(described).try_map(|name| {
        Via::ALL.into_iter().find(|via| name.eq_ignore_ascii_case(via.name())).ok_or("no such way")
    })
}

fn test_count(text: &str) -> Result<u64, String> {
    let is_count = |count: &f64| count.fract() == 0.0 && (1.0..=MOST_TESTS as f64).contains(count);
    // Without an exponent, a point may be meant to group the digits, as in 1.000.
    let is_plain = !text.contains('.') || text.contains(['e', 'E']);
    let count = text
        .trim()
        .parse()
        .ok()
        .filter(|count| is_plain && is_count(count))
        .map(|count| count as u64);
    count.ok_or_else(|| {
        format!("it takes a whole number from 1 to {MOST_TESTS}, such as 500 or 1e4")
    })
}

pub fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_svg = text.to_lowercase().ends_with(".svg");
    is_svg.then(|| text.into()).ok_or("the plot is an SVG picture, so end its name in .svg")
}
