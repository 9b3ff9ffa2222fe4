//! The summary that `report=on` prints.

use std::fmt::Write;

use crate::error::Result;
use crate::ids::Rank;
use crate::postmaster::{Host, Postmaster};
use crate::sys::stderr;

/// A row of the report: the least and the greatest value, each with its rank, and the sum.
const ROW: usize = 5;

impl<H: Host> Postmaster<H> {
    /// Prints on the I/O rank how the counters spread over the ranks. Collective.
    pub(in crate::postmaster) fn report(&self) -> Result<()> {
        let (context, counters) = (&*self.context, self.counters());
        let rows = [
            ("messages sent", counters.messages_sent),
            ("messages received", counters.messages_received),
            ("items sent", counters.items_sent),
            ("items received", counters.items_received),
            ("bytes sent", counters.bytes_sent),
            ("bytes received", counters.bytes_received),
            ("sets and gets made", counters.sets_made + counters.gets_made),
            ("requests served", counters.requests_served),
            ("peak memory (bytes)", counters.peak_memory),
            ("waiting (us)", (counters.wait_seconds * 1e6) as u64),
        ];
        let own = u64::from(context.rank().0);
        let mut words: Vec<u64> =
            rows.iter().flat_map(|&(_, value)| [value, own, !value, own, value]).collect();
        words
            .extend(Rank::all(context.size()).map(|rank| self.waited_for(rank).as_micros() as u64));
        let combine = |words: &mut Vec<u64>, other: &[u64]| {
            for row in (0..rows.len()).map(|row| ROW * row) {
                for extreme in [row..row + 2, row + 2..row + 4] {
                    if other[extreme.clone()] < words[extreme.clone()] {
                        words[extreme.clone()].copy_from_slice(&other[extreme]);
                    }
                }
                words[row + 4] += other[row + 4];
            }
            words.iter_mut().zip(other).skip(ROW * rows.len()).for_each(|(sum, time)| *sum += time);
        };
        let words = context
            .collective("pst_postmaster_destroy", |all| all.allreduce(context, words, combine))?;
        if context.is_io_rank() {
            let title = format!(
                "{} steps on {} ranks, exchange {}",
                counters.steps,
                context.size(),
                self.exchange_name().to_string_lossy()
            );
            stderr::note(&summary(&title, &rows.map(|(name, _)| name), &words));
        }
        Ok(())
    }
}

fn summary(title: &str, names: &[&str], words: &[u64]) -> String {
    let (rows, waited_for) = words.split_at(ROW * names.len());
    let mut text = format!("postillion: report: {title}\n");
    let mut line = |name: &str, [least, mean, most, imbalance]: [&str; 4]| {
        let _ = writeln!(
            text,
            "postillion:   {name:<20}{least:>22}{mean:>14}{most:>22}{imbalance:>11}"
        );
    };
    line("", ["min (rank)", "mean", "max (rank)", "imbalance"]);
    for (name, row) in names.iter().zip(rows.chunks(ROW)).filter(|(_, row)| row[4] > 0) {
        let (mean, most) = (row[4] as f64 / waited_for.len() as f64, !row[2]);
        let (least, imbalance) =
            (format!("{} ({})", row[0], row[1]), format!("{:.2}", most as f64 / mean));
        line(name, [&least, &format!("{mean:.0}"), &format!("{most} ({})", row[3]), &imbalance]);
    }
    let total: u64 = waited_for.iter().sum();
    if let Some((rank, time)) =
        waited_for.iter().enumerate().max_by_key(|&(_, time)| time).filter(|_| total > 0)
    {
        let share = 100.0 * *time as f64 / total as f64;
        let _ = writeln!(
            text,
            "postillion:   most waited for: rank {rank}, with {share:.0}% of all waiting"
        );
    }
    text
}
