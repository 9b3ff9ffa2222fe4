//! `postillion info`.

use std::fmt::Write;
use std::io;

use postillion::tool::{Context, Print, Rank, Session, ThreadLevel, launcher, runtime};

use crate::Outcome;

const CALL: &str = "postillion info";

pub fn show(session: &Session) -> Outcome<()> {
    let context = session.context();
    let io_rank = Rank(context.settings().io_rank as u32);
    let print = |text: String, ranks| {
        let print = Print { text: text.as_bytes(), ranks, quiet: true };
        postillion::tool::print(context, CALL, Ok(print), &mut io::stdout())
    };
    let exchange = session.exchange_account()?;

    print(versions()? + "\nRanks\n", Some(vec![io_rank]))?;
    print(own_line(context)?, None)?;
    let components = format!("{}{exchange}", context.transport_account());
    let components = components.replace("postillion: ", "  ");
    print(format!("\n{}\nComponents\n{components}", settings(context)?), Some(vec![io_rank]))?;
    Ok(())
}

fn versions() -> Outcome<String> {
    let level = match runtime::thread_level()? {
        ThreadLevel::Single => "SINGLE",
        ThreadLevel::Funneled => "FUNNELED",
        ThreadLevel::Serialized => "SERIALIZED",
        ThreadLevel::Multiple => "MULTIPLE",
    };
    let (version, mpi) = (env!("CARGO_PKG_VERSION"), launcher::mpi_name());
    Ok(format!("Postillion {version}\nMPI: {mpi}\nHighest thread level: MPI_THREAD_{level}\n"))
}

/// Where this rank is, and how it reaches the others.
fn own_line(context: &Context) -> Outcome<String> {
    let (topology, rank, size) = (context.topology(), context.rank(), context.size());
    let near = Rank::all(size).filter(|&peer| topology.shares_memory(peer)).count();
    let (host, node, far) = (runtime::processor_name()?, topology.node_of(rank), size - 1 - near);
    let crowded = if topology.crowded { "; ranks outnumber cores" } else { "" };
    Ok(format!(
        "  rank {rank} on {host}, node {node}; peers: {near} by shm, {far} by mpi{crowded}\n"
    ))
}

fn settings(context: &Context) -> Outcome<String> {
    let rows: Vec<_> = context.settings().list().collect();
    let names = rows.iter().map(|(row, ..)| row.name.len()).max().unwrap_or(0);
    let values = rows.iter().map(|(_, value, _)| value.len()).max().unwrap_or(0);
    let mut text = format!("Settings (on rank {})\n", context.rank());
    for (row, value, origin) in rows {
        writeln!(text, "  {:names$}  {value:values$}  {origin}", row.name)?;
    }
    Ok(text)
}
