//! `postillion ring`.

use std::fs::{self, File};
use std::path::Path;

use postillion::tool::{DEFAULT_SIZES, Error, ErrorKind, Plan, Result, Session};

use crate::arguments::Ring;
use crate::files::{is_same_file, refusal, save, show};
use crate::{Outcome, formats, plot};

pub fn run(session: &Session, ring: &Ring) -> Outcome<()> {
    let context = session.context();
    let sizes = ring.sizes.as_ref().map_or(&DEFAULT_SIZES[..], |sizes| &sizes.0).to_vec();
    let plan = Plan { via: ring.via, sizes, tests: ring.tests, hops: true, progress: true };
    let ready = if context.is_io_rank() { check_files(ring) } else { Ok(()) };
    let report = session.time_ring(ready.map(|()| plan))?;
    if !context.is_io_rank() {
        return Ok(());
    }
    let text = formats::render(&report, ring.format())?;
    let saved = ring.output.as_ref().map(|path| save(path, &text));
    // A report that cannot be saved is shown instead, since the run may have been long.
    let shown = if matches!(saved, Some(Ok(()))) { Ok(()) } else { show(&text) };
    let drawn = ring.plot.as_ref().map(|path| save(path, plot::render(&report)?.as_bytes()));
    saved.unwrap_or(Ok(())).and(drawn.unwrap_or(Ok(()))).and(shown)
}

/// Finds a bad path before the run, and changes no file.
fn check_files(ring: &Ring) -> Result<()> {
    let report = ring.output.as_deref().unwrap_or(Path::new("/dev/stdout"));
    if let Some(path) = ring.plot.as_ref().filter(|plot| is_same_file(plot, report)) {
        let other = if ring.output.is_some() { "--output" } else { "stdout" };
        let text =
            format!("{other} and --plot both name {}; give each its own file", path.display());
        return Err(Error::new(ErrorKind::Argument, text));
    }
    ring.output.iter().chain(&ring.plot).try_for_each(|path| {
        let probe = match fs::metadata(path) {
            Err(_) if path.is_symlink() => Ok(()),
            Err(_) => File::create_new(path).and_then(|_| fs::remove_file(path)),
            Ok(found) if found.is_file() || found.is_dir() => {
                File::options().append(true).open(path).map(drop)
            }
            // Opening a pipe and closing it again would end its reader.
            Ok(_) => Ok(()),
        };
        probe.map_err(|cause| Error::new(ErrorKind::Argument, refusal(path, cause)))
    })
}
