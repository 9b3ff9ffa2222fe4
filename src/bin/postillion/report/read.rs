//! Reads a trace, also one that an editor or another JSON tool has saved again.

use std::borrow::Cow;
use std::collections::HashMap;

use postillion::tool::{TRACE_FORMAT, TRACE_VERSION};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

/// A count or a time. Some tools write every number as a float, so all are read as one.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let is_sane = (0.0..=u64::MAX as f64).contains(&number);
        is_sane.then_some(Self(number)).ok_or_else(|| format!("{number:e} is no count or time"))
    }
}

/// A rank's microseconds in each activity.
#[derive(Deserialize)]
pub struct Times {
    pub compute: Amount,
    pub send: Amount,
    pub wait: Amount,
    pub deliver: Amount,
    pub fence: Amount,
    pub reduction: Amount,
    pub halo: Amount,
    pub request: Amount,
    pub serve: Amount,
    pub channel: Amount,
    pub idle: Amount,
}

#[derive(Deserialize)]
pub struct Inflow {
    pub peers: Amount,
    pub messages: Amount,
    pub bytes: Amount,
    pub pieces: Amount,
    pub piece_bytes: Amount,
}

#[derive(Deserialize)]
pub struct Mishap {
    pub text: String,
    pub waiting: bool,
    pub at: Amount,
}

#[derive(Deserialize)]
pub struct Totals {
    #[serde(skip)]
    pub rank: usize,
    pub host: String,
    pub node: Amount,
    pub crowded: bool,
    pub join: bool,
    pub exchange: String,
    pub steps: Amount,
    pub start: Amount,
    pub end: Amount,
    pub trouble: Option<Mishap>,
    pub time: Times,
    pub within_node: Inflow,
    pub between_nodes: Inflow,
    /// A source, its messages and its bytes.
    pub received: Vec<[Amount; 3]>,
}

/// One rank's part in one step.
pub struct RankStep {
    pub rank: usize,
    pub number: u64,
    pub sampled: bool,
    pub start: f64,
    pub end: f64,
    pub arrival: f64,
    pub busy: f64,
    pub waited: f64,
    pub wait_end: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doing {
    Computing,
    Waiting,
    Sending,
    Handling,
}

pub struct Slice {
    pub rank: usize,
    pub doing: Doing,
    /// Whether it is a call within a step's computing, waiting or delivering.
    pub is_call: bool,
    pub start: f64,
    pub end: f64,
}

/// Times are in microseconds. Nothing depends on the order of the file's events.
pub struct Trace {
    pub ranks: usize,
    /// Of the ranks that left a record, in order. There is at least one.
    pub totals: Vec<Totals>,
    /// By number, then by rank.
    pub steps: Vec<RankStep>,
    pub slices: Vec<Slice>,
}

/// JSON that is whole, and fits the part of the format that no version changes.
fn check_kind(text: &str) -> Result<(), String> {
    #[derive(Deserialize)]
    struct Mark {
        format: String,
        version: Amount,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Marked {
        other_data: Mark,
    }
    const FOREIGN: &str = "it is not a trace that Postillion wrote; PST_TRACE=FILE makes one";
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    match serde_json::from_str(text) {
        Ok(Marked { other_data: Mark { format, .. } }) if format != TRACE_FORMAT => {
            Err(FOREIGN.into())
        }
        Ok(Marked { other_data: Mark { version: Amount(version), .. } }) => match version {
            _ if version <= TRACE_VERSION.into() => Ok(()),
            _ => Err(format!(
                "it has version {version} of the format, and this postillion reads up to version \
                 {TRACE_VERSION}; use a newer one"
            )),
        },
        Err(_) => Err(match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => FOREIGN.into(),
            Err(error) if error.is_eof() => format!("it is cut short, at line {}", error.line()),
            Err(error) => format!("it is not JSON, or is damaged: {error}"),
        }),
    }
}

#[derive(Deserialize)]
struct Event<'a> {
    pid: Amount,
    #[serde(default)]
    ts: Amount,
    #[serde(default)]
    dur: Amount,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

impl<'a> Event<'a> {
    fn args<T: Deserialize<'a>>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.args.map_or("{}", RawValue::get))
    }
}

impl Trace {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Size {
            ranks: Amount,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct WholeFile<'a> {
            other_data: Size,
            #[serde(borrow)]
            trace_events: Vec<&'a RawValue>,
        }
        if bytes.starts_with(&[0x1f, 0x8b]) {
            return Err("it is compressed; unpack it with gunzip".into());
        }
        // A byte order mark overrides the encoding.
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        check_kind(&text)?;
        let contents: WholeFile =
            serde_json::from_str(&text).map_err(|error| format!("it is damaged: {error}"))?;
        let ranks = (contents.other_data.ranks.0 as usize).min(i32::MAX as usize);
        let mut trace = Self { ranks, totals: Vec::new(), steps: Vec::new(), slices: Vec::new() };
        let mut wait_ends = HashMap::new();
        for (index, event) in contents.trace_events.into_iter().enumerate() {
            (trace.add(event.get(), &mut wait_ends))
                .map_err(|error| format!("its event {} is damaged: {error}", index + 1))?;
        }
        trace.put_in_order(&wait_ends)?;
        Ok(trace)
    }

    /// Passes over events that it does not know.
    fn add(
        &mut self,
        text: &str,
        wait_ends: &mut HashMap<(usize, u64), f64>,
    ) -> crate::Outcome<()> {
        #[derive(Deserialize)]
        struct Named<'a> {
            #[serde(borrow, default)]
            name: Cow<'a, str>,
        }
        #[derive(Deserialize)]
        struct Numbered {
            step: Amount,
        }
        #[derive(Deserialize)]
        struct StepArgs {
            step: Amount,
            kept: String,
            arrival: Amount,
            busy: Amount,
            waited: Amount,
        }
        let Named { name } = serde_json::from_str(text)?;
        let slice = match &*name {
            "postillion_totals" | "step" => None,
            "compute" => Some((Doing::Computing, false)),
            "send" => Some((Doing::Sending, false)),
            "wait" => Some((Doing::Waiting, false)),
            "deliver" => Some((Doing::Handling, false)),
            "serve" => Some((Doing::Handling, true)),
            "fence" | "reduction" | "halo" | "request" | "channel" | "idle" => {
                Some((Doing::Waiting, true))
            }
            _ => return Ok(()),
        };
        let event: Event = serde_json::from_str(text)?;
        let (rank, start, end) = (self.rank(event.pid)?, event.ts.0, event.ts.0 + event.dur.0);
        if let Some((doing, is_call)) = slice {
            self.slices.push(Slice { rank, doing, is_call, start, end });
            if name == "wait" {
                wait_ends.insert((rank, event.args::<Numbered>()?.step.0 as u64), end);
            }
        } else if name == "step" {
            let StepArgs { step, kept, arrival, busy, waited } = event.args()?;
            let (number, sampled) = (step.0 as u64, kept == "sample");
            let (arrival, busy, waited, wait_end) = (arrival.0, busy.0, waited.0, end);
            let step =
                RankStep { rank, number, sampled, start, end, arrival, busy, waited, wait_end };
            self.steps.push(step);
        } else {
            let totals = Totals { rank, ..event.args()? };
            totals.received.iter().try_for_each(|&[source, ..]| self.rank(source).map(drop))?;
            self.totals.push(totals);
        }
        Ok(())
    }

    fn rank(&self, Amount(number): Amount) -> Result<usize, String> {
        let known = Some(number as usize).filter(|&rank| rank < self.ranks);
        known.ok_or_else(|| format!("a job of {} ranks has no rank {number}", self.ranks))
    }

    fn put_in_order(&mut self, wait_ends: &HashMap<(usize, u64), f64>) -> Result<(), String> {
        // A rank that was killed as it wrote its record anew has left two. The later one counts.
        self.totals.sort_by(|one, other| {
            one.rank.cmp(&other.rank).then(other.end.0.total_cmp(&one.end.0))
        });
        self.totals.dedup_by_key(|totals| totals.rank);
        let recorded = |rank| self.totals.binary_search_by_key(&rank, |it| it.rank).is_ok();
        self.steps.retain(|step| recorded(step.rank));
        self.steps.sort_by_key(|step| (step.number, step.rank));
        self.steps.dedup_by_key(|step| (step.number, step.rank));
        for step in &mut self.steps {
            step.wait_end = wait_ends.get(&(step.rank, step.number)).copied().unwrap_or(step.end);
        }
        self.slices.sort_by(|one, other| {
            let key = |it: &Slice| (it.rank, it.is_call, it.start.to_bits(), it.doing);
            key(one).cmp(&key(other))
        });
        match self.totals.is_empty() {
            true => Err("it holds no rank's totals (the postillion_totals events)".into()),
            false => Ok(()),
        }
    }

    /// The place in `totals` of a rank that has left a record.
    pub fn place_of(&self, rank: usize) -> usize {
        self.totals.partition_point(|totals| totals.rank < rank)
    }

    /// The records of each step that some rank has kept.
    pub fn by_step(&self) -> impl Iterator<Item = &[RankStep]> {
        self.steps.chunk_by(|one, other| one.number == other.number)
    }
}

impl Times {
    /// What makes a rank late.
    pub fn busy(&self) -> f64 {
        self.compute.0 + self.deliver.0 + self.serve.0
    }

    pub fn waiting(&self) -> f64 {
        let waits = [self.wait, self.fence, self.reduction, self.halo, self.request, self.channel];
        waits.iter().map(|time| time.0).sum()
    }
}
