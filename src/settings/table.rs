//! The one definition of every setting. It feeds the parser, `postillion info` and the docs.

use super::syntax::Pair;
use super::{Settings, value};
use crate::error::Result;

/// The components of the `transport` framework.
pub const TRANSPORTS: &[&str] = &["shm", "mpi"];
/// The components of the `exchange` framework.
pub const EXCHANGES: &[&str] = &["direct", "sparse", "neighbors", "by_node"];

/// One setting. Its default is what [`Settings::default`] holds.
pub struct Definition {
    pub name: &'static str,
    /// In Markdown.
    pub meaning: &'static str,
    /// Whether every rank must have the same value.
    pub agreed: bool,
    pub(super) set: fn(&mut Settings, &Pair) -> Result<()>,
    pub(super) show: fn(&Settings) -> String,
}

/// A row for the field of the same name, with the functions that read and write its value.
macro_rules! field {
    ($field:ident, agreed: $agreed:literal, $read:expr, $show:expr, $meaning:literal) => {
        Definition {
            name: stringify!($field),
            meaning: $meaning,
            agreed: $agreed,
            set: |settings, pair| $read(pair).map(|value| settings.$field = value),
            show: |settings| $show(Clone::clone(&settings.$field)),
        }
    };
}

/// The row that says which components of a framework may be used.
macro_rules! framework {
    ($field:ident, $known:expr, $meaning:literal) => {
        Definition {
            name: stringify!($field),
            meaning: $meaning,
            agreed: true,
            set: |settings, pair| {
                value::names_among(pair, $known).map(|names| settings.$field.names = names)
            },
            show: |settings| value::show_names(&settings.$field.names, $known),
        }
    };
}

/// The row that overrides one component's priority.
macro_rules! priority {
    ($field:ident, $component:literal) => {
        Definition {
            name: concat!(stringify!($field), "_", $component, "_priority"),
            meaning: concat!("Replaces the priority that `", $component, "` offers."),
            agreed: true,
            set: |settings, pair| {
                let priorities = &mut settings.$field.priorities;
                match value::priority(pair)? {
                    Some(priority) => priorities.insert($component.into(), priority),
                    None => priorities.remove($component),
                };
                Ok(())
            },
            show: |settings| {
                settings.$field.priority($component).map_or("auto".into(), |n| n.to_string())
            },
        }
    };
}

pub static TABLE: &[Definition] = &[
    framework!(
        transport,
        TRANSPORTS,
        "The transports that may carry messages. `mpi` alone turns shared memory off."
    ),
    framework!(
        exchange,
        EXCHANGES,
        "The algorithms that may end a step. The job's shape decides among them."
    ),
    field!(
        buffer_size, agreed: false, value::size, value::show_size,
        "The starting size of the buffer for one peer."
    ),
    field!(
        max_buffer, agreed: false, value::cap,
        |cap: Option<usize>| cap.map_or("none".into(), value::show_size),
        "The most that one rank may have queued. Beyond it a send gets `PST_ERROR_LIMIT`."
    ),
    field!(
        shm_size, agreed: false, value::size, value::show_size,
        "The most shared memory that one rank takes for messages."
    ),
    field!(
        stall_report, agreed: false, value::time, value::show_time,
        "Seconds until a wait names, on stderr, the ranks that it waits for."
    ),
    field!(
        timeout, agreed: false, value::time, value::show_time,
        "Seconds until a wait gives up with `PST_ERROR_TIMEOUT`."
    ),
    field!(
        ranks_per_node, agreed: true, value::count,
        |count: Option<usize>| count.map_or("none".into(), |count| count.to_string()),
        "Treats each host as several nodes of this many ranks, to try mixed paths on one machine."
    ),
    field!(
        io_rank, agreed: true, |pair| value::whole(pair, 0).map(|rank| rank as usize),
        |rank: usize| rank.to_string(),
        "The rank that writes ordered output and reports."
    ),
    field!(
        progress_thread, agreed: false, value::switch, value::show_switch,
        "Starts a thread that moves partitions while the host computes. \
         Needs `MPI_THREAD_MULTIPLE`."
    ),
    field!(
        join, agreed: false, value::switch, value::show_switch,
        "Lets sets and small partitions wait at their maker, to travel together."
    ),
    field!(
        report, agreed: true, value::switch, value::show_switch,
        "Prints a postmaster's traffic and imbalance when it is destroyed."
    ),
    field!(
        trace, agreed: false, value::path, value::show_path,
        "Records a timeline and the traffic in this file, for `postillion report` and Perfetto."
    ),
    field!(
        verbose, agreed: false, |pair| value::whole(pair, 0).map(|level| level as u32),
        |level: u32| level.to_string(),
        "From 5, prints each selection on stderr: who was asked, who was skipped and why, \
         and the final priorities."
    ),
    priority!(transport, "shm"),
    priority!(transport, "mpi"),
    priority!(exchange, "direct"),
    priority!(exchange, "sparse"),
    priority!(exchange, "neighbors"),
    priority!(exchange, "by_node"),
];
