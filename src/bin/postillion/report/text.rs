//! The findings in a few plain lines.

use std::fmt::{self, Display, Write};

use super::findings::{Failure, Findings, Outlier};

pub fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 0.5 => "under 1%".into(),
        percent => format!("{:.0}%", percent.abs()),
    }
}

/// Three significant digits of `value`, in the largest of the `units` that it reaches.
fn scaled(value: f64, base: f64, units: &[&str]) -> String {
    let power = (value.log(base).max(0.0) as usize).min(units.len() - 1);
    let value = value / base.powi(power as i32);
    let decimals = if power == 0 || value >= 100.0 { 0 } else { 1 + usize::from(value < 10.0) };
    format!("{value:.decimals$} {}", units[power])
}

pub fn size(bytes: f64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"])
}

pub fn duration(seconds: f64) -> String {
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// Text from the file, which must not steer a terminal or spoil a picture.
pub fn printable(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}

/// The first few `ranks` of `count`.
fn listed(ranks: &[usize], count: usize) -> String {
    let shown: Vec<_> = ranks.iter().take(8).map(usize::to_string).collect();
    let rest = (count > shown.len()).then(|| format!(" and {} more", count - shown.len()));
    let word = if count == 1 { "rank" } else { "ranks" };
    format!("{word} {}{}", shown.join(", "), rest.unwrap_or_default())
}

impl Findings {
    pub fn headline(&self) -> String {
        let mut text = format!(
            "{} on {}, {} in {}",
            counted(self.ranks as u64, "rank"),
            counted(self.hosts as u64, "host"),
            counted(self.steps, "step"),
            duration(self.seconds)
        );
        if let Some(name) = &self.exchange {
            text += &format!(", exchange {}", printable(name));
        }
        text
    }

    pub fn verdict(&self) -> String {
        let Some(rank) = self.slowest_rank else {
            return match (self.moves, &self.failure) {
                (true, _) => format!(
                    "No one rank: some rank is late in {} of the steps, and it moves.",
                    percent(self.late_share)
                ),
                (false, None) => "Nobody: the run is balanced.".into(),
                (false, Some(_)) => "Nobody, as far as the records go.".into(),
            };
        };
        let host = self.slowest_host.as_ref().map(|host| format!(" on {}", printable(host)));
        let mut text = format!("rank {rank}{}", host.unwrap_or_default());
        let Some((share, seconds)) = self.slowest_share.zip(self.slowest_seconds) else {
            return text + ": all the others were waiting when the job failed.";
        };
        text += &format!(", for {}", duration(seconds));
        text + &match self.steps {
            0 => ".".into(),
            _ if share < 0.1 => ", in a few long steps.".into(),
            _ if self.moves => format!(
                ", in {} of the steps; it moves to others in {}.",
                percent(share),
                percent(self.late_share - share)
            ),
            _ => format!(", in {} of the steps; it is always the same one.", percent(share)),
        }
    }
}

impl Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.headline())?;
        let mut line = |label: &str, text: &str| writeln!(out, "{label:<12}{text}");
        if let Some(Failure { rank, message, missing_count, missing_ranks }) = &self.failure {
            if let Some((rank, message)) = rank.zip(message.as_ref()) {
                line("Failed:", &format!("on rank {rank}: {}", printable(message)))?;
            }
            if *missing_count > 0 {
                line("No record:", &listed(missing_ranks, *missing_count))?;
            }
        }

        let time = self.time;
        let mut shares = format!(
            "{} computing, {} waiting for a late rank, {} moving data, {} handlers",
            percent(time.computing),
            percent(time.waiting_for_late_rank),
            percent(time.moving_data),
            percent(time.handlers)
        );
        if time.idle > 0.0 {
            write!(shares, ", {} idle in pst_serve", percent(time.idle))?;
        }
        line("Time:", &shares)?;
        line("Waited for:", &self.verdict())?;
        if let others @ [_, ..] = &self.other_late_ranks[..] {
            line("Also late:", &listed(others, others.len()))?;
        }
        if let Some(Outlier { step, seconds, late_rank }) = self.slowest_step {
            let cause = late_rank.map(|rank| format!(", as rank {rank} was busy"));
            let cause = cause.unwrap_or_default();
            line("Outlier:", &format!("step {step} took {}{cause}", duration(seconds)))?;
        }

        let traffic = format!(
            "{} in {}, {} of it across nodes",
            size(self.bytes as f64),
            counted(self.messages, "message"),
            percent(self.cross_node_share)
        );
        line("Traffic:", if self.messages > 0 { &traffic } else { "none between ranks" })?;
        let pairs = self.heaviest_pairs.iter().take(3);
        let pairs = pairs.map(|it| format!("{} -> {} ({})", it.from, it.to, size(it.bytes as f64)));
        if !self.heaviest_pairs.is_empty() {
            line("Heaviest:", &pairs.collect::<Vec<_>>().join(", "))?;
        }
        self.advice.iter().try_for_each(|advice| line("To try:", advice))
    }
}
