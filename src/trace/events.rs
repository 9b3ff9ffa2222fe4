//! The file's text: Chrome's trace format, as docs/tracing.md describes it.

use std::cmp::Reverse;
use std::fmt::{self, Display, Write};

use super::journal::{Activity, Interval, Journal, StepTimes};
use super::sample::Kept;
use crate::error::{Result, error};
use crate::ids::Rank;

pub const FORMAT: &str = "postillion-trace";
/// Goes up when a reader of the last version would misread a file. New keys do not count.
pub const VERSION: u32 = 1;

/// The pairs of ranks that a file holds. Up to 2,048 ranks that is all of them.
const PAIRS: usize = 1 << 22;
/// A shorter gap between the begin and the end of an exchange is no work of the host's.
const LEAST_OVERLAP: u64 = 1000;

pub(super) const TRAILER: &str = "\n]}\n";

/// How far rank 0's clock was ahead of this host's `at` some moment.
#[derive(Clone, Copy, Default)]
pub struct Alignment {
    pub at: u64,
    pub offset: i64,
}

/// What the file says of a rank, apart from what it has done.
#[derive(Default)]
pub struct Setup {
    pub rank: Rank,
    pub ranks: usize,
    pub host: String,
    /// Each rank's.
    pub nodes: Vec<u32>,
    pub crowded: bool,
    pub join: bool,
    pub exchange: String,
    /// When the context was made, on rank 0's clock. The file's times count from there.
    pub epoch: u64,
    /// At the start and, where the job ends well, at the end.
    pub alignments: [Alignment; 2],
    pub trouble: Option<Trouble>,
}

/// Why a rank wrote its record alone.
pub struct Trouble {
    pub text: String,
    pub step: u64,
    pub at: u64,
    /// Whether it was waiting for another rank.
    pub waiting: bool,
}

impl Setup {
    /// Two hosts' clocks drift apart steadily.
    fn job_time(&self, host: u64) -> u64 {
        let [first, last] = self.alignments;
        let progress = host.saturating_sub(first.at) as f64 / (last.at - first.at).max(1) as f64;
        let offset = first.offset + ((last.offset - first.offset) as f64 * progress) as i64;
        host.wrapping_add_signed(offset).saturating_sub(self.epoch)
    }
}

/// Nanoseconds, shown as microseconds.
struct Micros(u64);

impl Display for Micros {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// Text as a JSON string.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_char('"')?;
        self.0.chars().try_for_each(|letter| match letter {
            '"' | '\\' => write!(out, "\\{letter}"),
            ..' ' => write!(out, "\\u{:04x}", u32::from(letter)),
            _ => out.write_char(letter),
        })?;
        out.write_char('"')
    }
}

/// The file's start. It ends with an event, so that each rank's text can start with a comma.
pub(super) fn header(job: u64, ranks: usize) -> String {
    format!(
        "{{\"otherData\":{{\"format\":\"{FORMAT}\",\"version\":{VERSION},\"job\":\"{job:016x}\",\
         \"ranks\":{ranks}}},\n\"traceEvents\":[\n\
         {{\"name\":\"process_sort_index\",\"ph\":\"M\",\"pid\":0,\"args\":{{\"sort_index\":0}}}}"
    )
}

/// A rank's events up to `now`.
pub(super) fn of_rank(journal: &mut Journal, setup: &Setup, now: u64) -> Result<String> {
    let now = journal.charge(now);
    let mut events = Events { text: String::new(), setup };
    (events.summary(journal, now).and_then(|()| events.timeline(journal, now)))
        .map_err(|_| error!(Limit, "there is no memory to write the trace"))?;
    Ok(events.text)
}

struct Events<'a> {
    text: String,
    setup: &'a Setup,
}

impl Write for Events<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.try_reserve(text.len()).map_err(|_| fmt::Error)?;
        self.text.write_str(text)
    }
}

impl Events<'_> {
    /// An event without its closing brace.
    fn open(&mut self, name: &str, phase: char, thread: u8) -> fmt::Result {
        let rank = self.setup.rank;
        write!(self, ",\n{{\"name\":\"{name}\",\"ph\":\"{phase}\",\"pid\":{rank},\"tid\":{thread}")
    }

    fn open_slice(&mut self, name: &str, thread: u8, start: u64, end: u64) -> fmt::Result {
        let [start, end] = [start, end].map(|time| self.setup.job_time(time));
        self.open(name, 'X', thread)?;
        write!(self, ",\"ts\":{},\"dur\":{}", Micros(start), Micros(end.saturating_sub(start)))
    }

    fn summary(&mut self, journal: &Journal, now: u64) -> fmt::Result {
        let Setup { rank, host, nodes, crowded, join, exchange, trouble, .. } = self.setup;
        self.open("process_name", 'M', 0)?;
        write!(self, ",\"args\":{{\"name\":{}}}}}", Quoted(&format!("rank {rank} on {host}")))?;
        for (thread, name) in [(0, "steps"), (1, "calls")] {
            self.open("thread_name", 'M', thread)?;
            write!(self, ",\"args\":{{\"name\":\"{name}\"}}}}")?;
        }
        self.open("postillion_totals", 'M', 0)?;
        write!(
            self,
            ",\"args\":{{\"host\":{},\"node\":{},\"crowded\":{crowded},\"join\":{join},\
             \"exchange\":{},\"steps\":{},\"start\":{},\"end\":{}",
            Quoted(host),
            nodes[rank.index()],
            Quoted(exchange),
            journal.steps.count(),
            Micros(self.setup.job_time(journal.start)),
            Micros(self.setup.job_time(now)),
        )?;
        if let Some(Trouble { text, at, waiting, .. }) = trouble {
            let (text, at) = (Quoted(text), Micros(self.setup.job_time(*at)));
            write!(self, ",\"trouble\":{{\"text\":{text},\"at\":{at},\"waiting\":{waiting}}}")?;
        }
        for (activity, name) in Activity::ALL {
            let before = if activity == Activity::Compute { ",\"time\":{" } else { "," };
            write!(self, "{before}\"{name}\":{}", Micros(journal.totals[activity as usize]))?;
        }
        self.write_char('}')?;
        self.traffic(journal)?;
        self.write_str("}}")
    }

    fn traffic(&mut self, journal: &Journal) -> fmt::Result {
        let Setup { rank, ranks, ref nodes, .. } = *self.setup;
        let mut sources = Vec::new();
        sources.try_reserve_exact(ranks).map_err(|_| fmt::Error)?;
        sources.extend(journal.traffic.iter().enumerate().filter(|(_, it)| it.messages > 0));
        for (name, far) in [("within_node", false), ("between_nodes", true)] {
            let mut sums = [0; 5];
            for &(source, it) in &sources {
                if source != rank.index() && (nodes[source] != nodes[rank.index()]) == far {
                    let terms = [1, it.messages, it.bytes, it.pieces, it.piece_bytes];
                    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
                }
            }
            let [peers, messages, bytes, pieces, piece_bytes] = sums;
            write!(
                self,
                ",\"{name}\":{{\"peers\":{peers},\"messages\":{messages},\"bytes\":{bytes},\
                 \"pieces\":{pieces},\"piece_bytes\":{piece_bytes}}}"
            )?;
        }
        sources.sort_unstable_by_key(|&(source, it)| (Reverse((it.bytes, it.messages)), source));
        self.write_str(",\"received\":[")?;
        for (index, (source, it)) in sources.into_iter().take((PAIRS / ranks).max(8)).enumerate() {
            let comma = if index > 0 { "," } else { "" };
            write!(self, "{comma}[{source},{},{}]", it.messages, it.bytes)?;
        }
        self.write_char(']')
    }

    fn timeline(&mut self, journal: &Journal, now: u64) -> fmt::Result {
        for (number, kept, step) in journal.steps.kept() {
            let kept = match kept {
                Kept::Sample => "sample",
                Kept::Slowest => "slowest",
                Kept::Last => "last",
            };
            self.step(number, kept, &step)?;
        }
        if journal.step.arrival > 0 || self.setup.trouble.is_some() {
            self.step(journal.steps.count(), "unfinished", &journal.step.until(now))?;
        }
        let calls = Activity::ALL[Activity::FIRST_CALL..].iter().zip(&journal.calls);
        for (&(activity, name), sampler) in calls {
            let unfinished = (journal.current == activity).then_some((journal.since, now));
            for (start, end) in sampler.kept().map(|(.., it)| (it.start, it.end)).chain(unfinished)
            {
                self.open_slice(name, 1, start, end)?;
                self.write_char('}')?;
            }
        }
        journal.rounds.kept().try_for_each(|(number, _, round)| self.round(number, round))
    }

    fn step(&mut self, number: u64, kept: &str, step: &StepTimes) -> fmt::Result {
        let StepTimes { start, arrival, sent, waiting, delivering, end, busy, waited } = *step;
        self.open_slice("step", 0, start, end)?;
        write!(
            self,
            ",\"args\":{{\"step\":{number},\"kept\":\"{kept}\",\"arrival\":{},\"busy\":{},\
             \"waited\":{}}}}}",
            Micros(self.setup.job_time(arrival)),
            Micros(busy),
            Micros(waited)
        )?;
        for (name, start, end, least) in [
            ("compute", start, arrival, 1),
            ("send", arrival, sent, 1),
            ("compute", sent, waiting, LEAST_OVERLAP),
            ("wait", waiting, delivering, 1),
            ("deliver", delivering, end, 1),
        ] {
            if end - start >= least {
                self.open_slice(name, 0, start, end)?;
                write!(self, ",\"args\":{{\"step\":{number}}}}}")?;
            }
        }
        Ok(())
    }

    /// Rounds of several channels overlap, which only asynchronous events may do.
    fn round(&mut self, number: u64, Interval { start, end, peer }: Interval) -> fmt::Result {
        let rank = self.setup.rank;
        [('b', start), ('e', end)].into_iter().try_for_each(|(phase, time)| {
            self.open("channel round", phase, 1)?;
            write!(
                self,
                ",\"ts\":{},\"cat\":\"channel\",\"id\":\"{rank}.{number}\",\
                 \"args\":{{\"peer\":{peer}}}}}",
                Micros(self.setup.job_time(time))
            )
        })
    }
}
