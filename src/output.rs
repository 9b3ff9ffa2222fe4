//! Ordered output: the I/O rank fetches each rank's text in turn, and writes it.

use std::io::{self, Write};

use crate::context::{Collective, Context};
use crate::error::{Error, Result, error};
use crate::ids::Rank;
use crate::memory;
use crate::mpi::runtime;

/// The most text that travels at once. A shorter piece ends a text.
const PIECE: usize = 128 << 10;
/// The subjects of the I/O rank's call for the next piece, and of the answer.
const NEXT: u32 = 0;
const TEXT: u32 = 1;

/// One rank's part in a print.
pub struct Print<'a> {
    pub text: &'a [u8],
    /// Whose texts, in which order. `None` is every rank's.
    pub ranks: Option<Vec<Rank>>,
    /// Leaves out the headings.
    pub quiet: bool,
}

impl Print<'_> {
    /// What must be the same on all ranks.
    fn terms(&self) -> Result<String> {
        memory::check_room(64 * self.ranks.as_ref().map_or(0, Vec::len))?;
        let ranks = self.ranks.as_ref().map_or("every rank".into(), |ranks| {
            format!("{:?}", ranks.iter().map(|rank| rank.0).collect::<Vec<_>>())
        });
        Ok(format!("{ranks} ({})", if self.quiet { "quiet" } else { "with headings" }))
    }

    fn turns(&self, context: &Context) -> impl Iterator<Item = Rank> {
        let everyone = Rank::all(if self.ranks.is_none() { context.size() } else { 0 });
        everyone.chain(self.ranks.iter().flatten().copied())
    }

    /// Never empty, and the last is shorter than `PIECE`.
    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let whole = self.text.chunks_exact(PIECE);
        let rest = whole.remainder();
        whole.chain([rest])
    }
}

/// Writes the ranks' texts to the I/O rank's `sink`. Collective. If `print` is a failure on any
/// rank, it fails on all and writes nothing.
pub fn print(
    context: &Context,
    call: &'static str,
    print: Result<Print<'_>>,
    sink: &mut dyn Write,
) -> Result<()> {
    context.collective(call, |collective| {
        let terms = print.as_ref().map_err(Error::clone).and_then(Print::terms);
        collective.agree_on(context, "the ranks to print and the flags", terms)?;
        let (print, mut sink) = (print?, Sink { out: sink, outcome: Ok(()), at_line_start: true });
        if context.is_io_rank() {
            fetch(context, collective, &print, &mut sink)?;
        } else {
            supply(context, collective, &print)?;
        }
        collective.agree(context, sink.outcome.map_err(failure_to_write), "", "")
    })
}

/// Writes each rank's host. Collective. `ready` is whether this rank's arguments are sound.
pub fn hostinfo(
    context: &Context,
    call: &'static str,
    ready: Result<()>,
    sink: &mut dyn Write,
) -> Result<()> {
    let (rank, size) = (context.rank(), context.size());
    let host = ready.and_then(|()| runtime::processor_name());
    let line = host.map(|host| format!("\tHost: {host} \tRank(ID): {rank} \tof Size: {size}\n"));
    let text = line.as_ref().map(String::as_bytes).map_err(Error::clone);
    print(context, call, text.map(|text| Print { text, ranks: None, quiet: true }), sink)
}

/// The I/O rank's side. No rank sends until it is asked, so only one piece is ever here.
fn fetch(
    context: &Context,
    collective: &Collective,
    print: &Print<'_>,
    sink: &mut Sink<'_>,
) -> Result<()> {
    for rank in print.turns(context) {
        if !print.quiet {
            sink.write(format!("COMM.RANK = {rank}\n").as_bytes());
        }
        if rank == context.rank() {
            sink.write(print.text);
        } else {
            loop {
                collective.send(context, rank, NEXT, &[])?;
                let piece = collective.receive(context, rank, TEXT)?;
                sink.write(&piece);
                if piece.len() < PIECE {
                    break;
                }
            }
        }
        if !print.quiet && !sink.at_line_start {
            sink.write(b"\n");
        }
    }
    if sink.outcome.is_ok() {
        sink.outcome = sink.out.flush();
    }
    Ok(())
}

fn supply(context: &Context, collective: &Collective, print: &Print<'_>) -> Result<()> {
    let io_rank = Rank(context.settings().io_rank as u32);
    for _ in print.turns(context).filter(|&rank| rank == context.rank()) {
        for piece in print.pieces() {
            collective.receive(context, io_rank, NEXT)?;
            collective.send(context, io_rank, TEXT, piece)?;
        }
    }
    Ok(())
}

/// Keeps the first failure and drops what follows, since the other ranks must still be heard out.
struct Sink<'a> {
    out: &'a mut dyn Write,
    outcome: io::Result<()>,
    at_line_start: bool,
}

impl Sink<'_> {
    fn write(&mut self, text: &[u8]) {
        if let (Some(&last), Ok(())) = (text.last(), &self.outcome) {
            self.outcome = self.out.write_all(text);
            self.at_line_start = last == b'\n';
        }
    }
}

fn failure_to_write(cause: io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => {
            error!(Limit, "the I/O rank cannot write all of the text: {cause}")
        }
        _ => error!(Argument, "the I/O rank cannot write to the file: {cause}"),
    }
}
