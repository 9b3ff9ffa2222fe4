//! What ring timing found, and the table that shows it.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::Via;
use super::diagnosis::{self, Hop, Reach};
use super::statistics::{Circuit, Fit};

/// Of more hops than this, the table lists only the worst.
const HOPS_SHOWN: usize = 32;

/// The same on every rank. It displays as a table.
#[derive(Clone, Debug)]
pub struct Report {
    pub via: Via,
    /// By rank.
    pub hosts: Vec<String>,
    pub mpi: String,
    /// Whether some host has more ranks than cores.
    pub crowded: bool,
    /// In the order of the sizes asked for.
    pub circuits: Vec<Circuit>,
    /// By the rank that sends.
    pub hops: Vec<Hop>,
}

impl Report {
    /// The line through the circuits' medians.
    pub fn fit(&self) -> Option<Fit> {
        Fit::of(&self.circuits.iter().map(|each| (each.bytes, each.median)).collect::<Vec<_>>())
    }

    pub fn slow_hosts(&self) -> Vec<&str> {
        diagnosis::slow_hosts(&self.hops, &self.hosts)
    }

    /// Such as `Ring of 4 ranks on 2 hosts, via mpi`.
    pub fn title(&self) -> String {
        let counted = |count, what| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
        let hosts = counted(self.hosts.iter().collect::<BTreeSet<_>>().len(), "host");
        format!("Ring of {} on {hosts}, via {}", counted(self.hosts.len(), "rank"), self.via.name())
    }

    /// The hosts of a hop's sender and receiver.
    pub fn ends(&self, hop: &Hop) -> [&str; 2] {
        [&self.hosts[hop.from.index()], &self.hosts[hop.to.index()]]
    }

    fn write_circuits(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let head =
            ["bytes", "tests", "avg (us)", "max (us)", "min (us)", "median (us)", "p99 (us)"];
        let rows = self.circuits.iter().map(|circuit| {
            let Circuit { bytes, tests, average, min, max, median, p99 } = *circuit;
            let times = [average, max, min, median, p99].map(microseconds);
            [bytes.to_string(), tests.to_string()].into_iter().chain(times).collect()
        });
        write_table(out, &head, rows)?;
        if let Some(fit) = self.fit() {
            let (latency, bandwidth) = (microseconds(fit.latency), megabytes(fit.bandwidth));
            writeln!(
                out,
                "\nFit for a whole circuit: latency {latency} us, bandwidth {bandwidth} MB/s"
            )?;
        }
        Ok(())
    }

    fn write_hops(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut shown: Vec<_> = self.hops.iter().collect();
        if shown.len() > HOPS_SHOWN {
            writeln!(out, "The {HOPS_SHOWN} hops of {} that lag their kind most:", shown.len())?;
            shown.sort_by(|one, other| other.slowdown.total_cmp(&one.slowdown));
            shown.truncate(HOPS_SHOWN);
        }
        let rows = shown.into_iter().map(|hop| {
            let (fit, [from, to]) = (hop.fit(), self.ends(hop));
            let ranks = format!("{} -> {}", hop.from, hop.to);
            let (latency, bandwidth) = (microseconds(fit.latency), megabytes(fit.bandwidth));
            vec![ranks, from.into(), to.into(), kind(hop).into(), latency, bandwidth]
        });
        write_table(out, &["hop", "from", "to", "kind", "latency (us)", "bandwidth (MB/s)"], rows)
    }

    fn write_verdict(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for hop in self.hops.iter().filter(|hop| hop.slow) {
            let [from, to] = self.ends(hop);
            writeln!(
                out,
                "Slow hop: rank {} on {from} -> rank {} on {to} takes {:.1} times as long as others {}",
                hop.from,
                hop.to,
                hop.slowdown,
                kind(hop)
            )?;
        }
        for host in self.slow_hosts() {
            writeln!(out, "Slow host: {host} (every hop into and out of it is slow)")?;
        }
        if !self.hops.iter().any(|hop| hop.slow) {
            writeln!(out, "No hop stands out among those of its kind.")?;
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "{} ({})\n", self.title(), self.mpi)?;
        self.write_circuits(out)?;
        if !self.hops.is_empty() {
            writeln!(out)?;
            self.write_hops(out)?;
            writeln!(out)?;
            self.write_verdict(out)?;
        }
        if self.crowded {
            writeln!(out, "Ranks outnumber cores, so the times include the scheduler's.")?;
        }
        Ok(())
    }
}

fn kind(hop: &Hop) -> &'static str {
    if hop.kind == Reach::WithinNode { "within a node" } else { "between nodes" }
}

fn microseconds(seconds: f64) -> String {
    format!("{:.3}", seconds * 1e6)
}

fn megabytes(bandwidth: Option<f64>) -> String {
    bandwidth.map_or("-".into(), |bandwidth| format!("{:.1}", bandwidth / 1e6))
}

/// Writes columns that are flush right, each as wide as it needs.
fn write_table(
    out: &mut Formatter<'_>,
    head: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    let head: Vec<_> = head.iter().map(|&title| title.to_owned()).collect();
    let rows: Vec<_> = std::iter::once(head).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    for row in &rows {
        for (cell, width) in row.iter().zip(&widths) {
            write!(out, "  {cell:>width$}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}
