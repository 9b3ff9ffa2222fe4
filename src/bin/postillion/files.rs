//! Where the command's results go.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::Outcome;

pub fn save(path: &Path, contents: &[u8]) -> Outcome<()> {
    Ok(fs::write(path, contents).map_err(|cause| refusal(path, cause))?)
}

pub fn show(text: &[u8]) -> Outcome<()> {
    let shown = io::stdout().write_all(text).and_then(|()| io::stdout().flush());
    Ok(shown.map_err(|cause| refusal(Path::new("stdout"), cause))?)
}

pub fn refusal(path: &Path, cause: io::Error) -> String {
    format!("cannot write {}: {cause}", path.display())
}

/// Whether writing to one path would overwrite the other, however they are spelled or linked.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || identity(one).is_some_and(|found| Some(found) == identity(other))
}

/// A file's device and inode. For one that is yet to be made, its folder's, and its name.
fn identity(path: &Path) -> Option<(u64, u64, OsString)> {
    let path = std::path::absolute(path).ok()?;
    match (fs::metadata(&path), fs::read_link(&path)) {
        (Ok(found), _) => Some((found.dev(), found.ino(), OsString::new())),
        (Err(cause), _) if cause.kind() != io::ErrorKind::NotFound => None,
        (_, Ok(target)) => identity(&path.parent()?.join(target)),
        _ => {
            let folder = fs::metadata(path.parent()?).ok()?;
            Some((folder.dev(), folder.ino(), path.file_name()?.to_owned()))
        }
    }
}
