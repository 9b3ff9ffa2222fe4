//! A ring's report as JSON and as CSV.

use postillion::tool::{Circuit, Fit, Hop, Reach, Report};
use serde::Serialize;

use crate::Outcome;
use crate::arguments::Format;

pub fn render(report: &Report, format: Format) -> Outcome<Vec<u8>> {
    match format {
        Format::Table => Ok(report.to_string().into()),
        Format::Json => Ok((serde_json::to_string_pretty(&Document::of(report))? + "\n").into()),
        Format::Csv => {
            let mut writer = csv::Writer::from_writer(Vec::new());
            report.circuits.iter().try_for_each(|circuit| writer.serialize(Row::of(circuit)))?;
            Ok(writer.into_inner()?)
        }
    }
}

#[derive(Serialize)]
struct Document<'a> {
    ranks: usize,
    via: &'a str,
    results: Vec<Row>,
    fit: Option<Line>,
    hops: Vec<Link<'a>>,
    slow_hosts: Vec<&'a str>,
    hosts: &'a [String],
    oversubscribed: bool,
    mpi_version: &'a str,
    postillion_version: &'a str,
}

impl<'a> Document<'a> {
    fn of(report: &'a Report) -> Self {
        Self {
            ranks: report.hosts.len(),
            via: report.via.name(),
            results: report.circuits.iter().map(Row::of).collect(),
            fit: report.fit().map(Line::of),
            hops: report.hops.iter().map(|hop| Link::of(report, hop)).collect(),
            slow_hosts: report.slow_hosts(),
            hosts: &report.hosts,
            oversubscribed: report.crowded,
            mpi_version: &report.mpi,
            postillion_version: env!("CARGO_PKG_VERSION"),
        }
    }
}

#[derive(Serialize)]
struct Row {
    bytes: usize,
    tests: u64,
    avg_us: f64,
    min_us: f64,
    max_us: f64,
    median_us: f64,
    p99_us: f64,
}

impl Row {
    fn of(circuit: &Circuit) -> Self {
        Self {
            bytes: circuit.bytes,
            tests: circuit.tests,
            avg_us: microseconds(circuit.average),
            min_us: microseconds(circuit.min),
            max_us: microseconds(circuit.max),
            median_us: microseconds(circuit.median),
            p99_us: microseconds(circuit.p99),
        }
    }
}

#[derive(Serialize)]
struct Line {
    latency_us: f64,
    bytes_per_second: Option<f64>,
}

impl Line {
    fn of(fit: Fit) -> Self {
        Self {
            latency_us: microseconds(fit.latency),
            bytes_per_second: fit.bandwidth.map(f64::round),
        }
    }
}

#[derive(Serialize)]
struct Link<'a> {
    from: u32,
    to: u32,
    from_host: &'a str,
    to_host: &'a str,
    within_node: bool,
    #[serde(flatten)]
    line: Line,
    slowdown: f64,
    slow: bool,
}

impl<'a> Link<'a> {
    fn of(report: &'a Report, hop: &Hop) -> Self {
        let [from_host, to_host] = report.ends(hop);
        Self {
            from: hop.from.0,
            to: hop.to.0,
            from_host,
            to_host,
            within_node: hop.kind == Reach::WithinNode,
            line: Line::of(hop.fit()),
            slowdown: (hop.slowdown * 100.0).round() / 100.0,
            slow: hop.slow,
        }
    }
}

/// To the nanosecond, which is as fine as the clock.
fn microseconds(seconds: f64) -> f64 {
    (seconds * 1e9).round() / 1e3
}
