//! The trace's one file: written whole by the job, or added to by each rank of a job that fails.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::events::{self, TRAILER};
use crate::error::{Error, Result, error};
use crate::sys::file::{self, Locked, Replacement};

#[derive(Clone)]
pub struct TraceFile {
    path: PathBuf,
    /// Tells this job's file from an earlier one's.
    header: String,
    /// Where this rank's record stands, if it has added one alone.
    added: Range<u64>,
}

impl TraceFile {
    /// How many contexts this process has been the first rank of, with this file, before this one.
    pub fn count_use(setting: &str) -> u64 {
        static USES: Mutex<BTreeMap<PathBuf, u64>> = Mutex::new(BTreeMap::new());
        let path = file::resolve(setting.as_ref()).unwrap_or_else(|_| setting.into());
        let mut uses = USES.lock().unwrap_or_else(PoisonError::into_inner);
        let count = uses.entry(path).or_default();
        std::mem::replace(count, *count + 1)
    }

    /// The full path for a new context, after a trial that leaves a file there as it is.
    ///
    /// `founder` is the context's first rank, by its number in the whole job, and `earlier` its
    /// `count_use`. No two contexts have both the same, so their files get different names.
    pub fn claim(setting: &str, founder: u64, earlier: u64) -> Result<PathBuf> {
        let refuse = |path: &Path, cause| {
            error!(Setting, "trace names {path:?}, which cannot be written: {cause}")
        };
        let mut path =
            file::resolve(setting.as_ref()).map_err(|it| refuse(setting.as_ref(), it))?;
        if (founder, earlier) != (0, 0) {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!(".{founder}-{earlier}"));
            if let Some(ending) = path.extension() {
                name.extend([".".as_ref(), ending]);
            }
            path.set_file_name(name);
        }
        (Replacement::new(&path).and_then(|mut trial| trial.write(b"{}")))
            .map_err(|cause| refuse(&path, cause))?;
        Ok(path)
    }

    pub fn new(path: PathBuf, job: u64, ranks: usize) -> Self {
        Self { path, header: events::header(job, ranks), added: 0..0 }
    }

    fn failure(&self, cause: io::Error) -> Error {
        error!(Limit, "the trace {:?} could not be written: {cause}", self.path)
    }

    /// Writes the records that `gather` passes on. The outer error is the one of `gather`, which
    /// runs to its end whatever becomes of the file.
    pub fn write_all(
        &self,
        gather: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<Result<()>> {
        let mut file = Replacement::new(&self.path);
        let mut write = |bytes: &[u8]| {
            if let Ok(Err(cause)) = file.as_mut().map(|file| file.write(bytes)) {
                file = Err(cause);
            }
            Ok(())
        };
        write(self.header.as_bytes())?;
        gather(&mut write)?;
        write(TRAILER.as_bytes())?;
        Ok(file.and_then(Replacement::commit).map_err(|cause| self.failure(cause)))
    }

    /// Puts this rank's record into the file, in place of any that it put there before. It takes
    /// time for that record alone, however many ranks have added theirs.
    pub(super) fn add_alone(&mut self, record: &str) -> Result<()> {
        self.try_add(record.as_bytes()).map_err(|cause| self.failure(cause))
    }

    fn try_add(&mut self, record: &[u8]) -> io::Result<()> {
        let (shared, size) = Locked::open(&self.path)?;
        let (header, trailer) = (self.header.as_bytes(), TRAILER.as_bytes());
        if !shared.starts_with(header)? {
            let mut first = Replacement::new(&self.path)?;
            [header, record, trailer].into_iter().try_for_each(|bytes| first.write(bytes))?;
            first.commit()?;
            self.added = header.len() as u64..(header.len() + record.len()) as u64;
            return Ok(());
        }
        let (old, length) = (self.added.clone(), record.len() as u64);
        if old.end - old.start >= length {
            shared.write_at(old.start, record)?;
            return shared.blank(old.start + length..old.end);
        }
        // With room to spare the second time, so that many timeouts do not fill the file with blanks.
        let start = size - trailer.len() as u64;
        let end = start + length + (old.end - old.start);
        let appended = (shared.write_at(start, record))
            .and_then(|()| shared.blank(start + length..end))
            .and_then(|()| shared.write_at(end, trailer));
        if appended.is_err() {
            return shared.end_with(start, trailer).and(appended);
        }
        self.added = start..end;
        shared.blank(old)
    }
}
