//! Files that are never left half written.

mod host;

pub use host::HostFile;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::limits;
use super::shared::above_standard_streams;

/// The path that means the same after a change of directory, and is no link. What is there
/// already must be a plain file that this process may write.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(found) if found.is_file() => {
            File::options().append(true).open(path).and_then(|_| fs::canonicalize(path))
        }
        Ok(_) => Err(io::Error::other("it is not a plain file")),
        Err(_) if path_bytes(path).ends_with(b"/") => Err(io::Error::other("it names a folder")),
        Err(_) => std::path::absolute(path),
    }
}

/// A path as bytes to send to another process, and back.
pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn path_from(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// Past the limit on a file's size the system would end the process.
fn write_at(file: &File, start: u64, bytes: &[u8]) -> io::Result<()> {
    if limits::file_size().is_some_and(|limit| start + bytes.len() as u64 > limit as u64) {
        return Err(ErrorKind::FileTooLarge.into());
    }
    file.write_all_at(bytes, start)
}

/// A new file, which takes the place of the old one only once it is whole.
pub struct Replacement {
    file: File,
    size: u64,
    draft: PathBuf,
    path: PathBuf,
}

impl Replacement {
    pub fn new(path: &Path) -> io::Result<Self> {
        let draft = path.with_file_name(format!(".postillion-{:016x}", unique_number()));
        Ok(Self {
            file: above_standard_streams(|| File::create_new(&draft))?,
            size: 0,
            draft,
            path: path.to_owned(),
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        write_at(&self.file, self.size, bytes).map(|()| self.size += bytes.len() as u64)
    }

    pub fn commit(self) -> io::Result<()> {
        // A network file system may tell of a full disk only now.
        self.file.sync_data().and_then(|()| fs::rename(&self.draft, &self.path))
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        // After a commit there is no such file.
        let _ = fs::remove_file(&self.draft);
    }
}

/// A number that no other call in any process will give, but by the rarest chance.
pub fn unique_number() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(std::process::id())
}

/// A file that other processes, on any host, open in this way only after this one has dropped it.
pub struct Locked(File);

impl Locked {
    /// Makes the file if there is none. Returns its size too.
    pub fn open(path: &Path) -> io::Result<(Self, u64)> {
        loop {
            let mut options = File::options();
            options.read(true).write(true).create(true).truncate(false);
            let file = above_standard_streams(|| options.open(path))?;
            // SAFETY: the descriptor is open, and the call takes no pointer.
            if unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) } != 0 {
                match io::Error::last_os_error() {
                    error if error.kind() == ErrorKind::Interrupted => continue,
                    error => return Err(error),
                }
            }
            // Whoever held the lock may have put another file in this one's place. Only opening
            // the path anew gets past a network file system's cache.
            let held = file.metadata()?;
            if File::open(path)?.metadata()?.ino() == held.ino() {
                return Ok((Self(file), held.len()));
            }
        }
    }

    pub fn starts_with(&self, start: &[u8]) -> io::Result<bool> {
        let mut found = vec![0; start.len()];
        match self.0.read_exact_at(&mut found, 0) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
            read => read.map(|()| found == start),
        }
    }

    pub fn write_at(&self, start: u64, bytes: &[u8]) -> io::Result<()> {
        write_at(&self.0, start, bytes)
    }

    /// Fills `range` with spaces.
    pub fn blank(&self, range: Range<u64>) -> io::Result<()> {
        static SPACES: [u8; 4096] = [b' '; 4096];
        range.clone().step_by(SPACES.len()).try_for_each(|start| {
            self.write_at(start, &SPACES[..SPACES.len().min((range.end - start) as usize)])
        })
    }

    /// Makes `bytes`, at `start`, the end of the file.
    pub fn end_with(&self, start: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.set_len(start + bytes.len() as u64).and_then(|()| self.write_at(start, bytes))
    }
}
