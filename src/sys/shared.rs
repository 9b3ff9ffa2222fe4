//! A sparse file in memory that the processes of one host share, and that never has a name.
//!
//! It is made with `O_TMPFILE`, so no moment exists at which a kill could leave it behind or two
//! jobs could collide. Peers open it once, through the maker's `/proc/PID/fd`, which only the same
//! user may do. Where a system lacks these, making it fails.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::ptr::NonNull;

use nix::errno::Errno;
use nix::sys::mman::{self, MapFlags, ProtFlags};
use nix::sys::statvfs::fstatvfs;

use super::limits;

/// Reserving holds the file's lock, and a signal may make it start over, so it goes in such steps.
const RESERVED_AT_ONCE: usize = 1 << 20;

/// What a process on the same host needs to open a file, while its maker keeps it.
pub type FileKey = [u64; 3];

/// It reads as zeros at first. Touch only pages that some process has reserved.
pub struct SharedFile {
    file: File,
    identity: [u64; 2],
}

fn identity(found: Metadata) -> [u64; 2] {
    [found.dev(), found.ino()]
}

impl SharedFile {
    pub fn create() -> io::Result<Self> {
        let file = above_standard_streams(system::nameless_file)?;
        Ok(Self { identity: identity(file.metadata()?), file })
    }

    pub fn key(&self) -> FileKey {
        let owner = u64::from(std::process::id()) << 32 | self.file.as_raw_fd() as u64;
        [owner, self.identity[0], self.identity[1]]
    }

    pub fn open([owner, wanted @ ..]: FileKey) -> io::Result<Self> {
        let path = format!("/proc/{}/fd/{}", owner >> 32, owner as u32);
        // In another PID namespace the path may lead to a stranger's file, which must stay shut.
        if identity(fs::metadata(&path)?) != wanted {
            return Err(io::Error::other("the peer's process is not visible from here"));
        }
        let file = above_standard_streams(|| OpenOptions::new().read(true).write(true).open(path))?;
        let opened = Self { file, identity: wanted };
        opened.file()?;
        Ok(opened)
    }

    /// The file, unless the host has closed its descriptor, which may then stand for another.
    fn file(&self) -> io::Result<&File> {
        let same = identity(self.file.metadata()?) == self.identity;
        same.then_some(&self.file).ok_or_else(|| Errno::EBADF.into())
    }

    /// Backs `range` with memory now, so that touching it cannot raise SIGBUS. After a failure a
    /// part of it may be backed.
    ///
    /// It leaves part of the folder free, since MPIs keep files there that they have not backed.
    pub fn reserve(&self, range: Range<usize>) -> io::Result<()> {
        // Growing a file past this limit raises SIGXFSZ.
        if limits::file_size().is_some_and(|limit| range.end > limit) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = self.file()?;
        for start in range.clone().step_by(RESERVED_AT_ONCE) {
            if !has_room_for(file, range.end - start) {
                return Err(io::ErrorKind::StorageFull.into());
            }
            while let Err(error) =
                system::back(file, start..range.end.min(start + RESERVED_AT_ONCE))
            {
                if error != Errno::EINTR {
                    return Err(error.into());
                }
            }
        }
        Ok(())
    }

    /// Maps `range`, which starts on a page. It need not be backed, or lie within the file, yet.
    pub fn map(&self, range: Range<usize>) -> io::Result<Mapping> {
        let size = NonZero::new(range.len()).ok_or(Errno::EINVAL)?;
        let (access, start) = (ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, range.start as _);
        // SAFETY: the kernel picks a free address, so no memory in use changes.
        let base =
            unsafe { mman::mmap(None, size, access, MapFlags::MAP_SHARED, self.file()?, start) }?;
        let mapping = Mapping { base: base.cast(), size: size.get() };
        system::keep_out_of_dumps(&mapping);
        Ok(mapping)
    }
}

fn has_room_for(file: &File, size: usize) -> bool {
    fstatvfs(file).ok().filter(|space| space.blocks() > 0).is_none_or(|space| {
        let unit = space.fragment_size() as usize;
        let spared = (space.blocks() as usize * unit / 2).min(256 << 20);
        space.blocks_available() as usize * unit >= size.saturating_add(spared)
    })
}

/// Runs `open` so that its file cannot take the place of a standard stream that the host has closed,
/// and may still print to.
pub fn above_standard_streams(open: impl FnOnce() -> io::Result<File>) -> io::Result<File> {
    // A folder can neither be read nor written, so the streams go on failing meanwhile.
    let plug = || File::open("/").ok().filter(|plug| plug.as_raw_fd() <= 2);
    let _plugs = [plug(), plug(), plug()];
    let file = open()?;
    // A copy is never below 3.
    if file.as_raw_fd() <= 2 { file.try_clone() } else { Ok(file) }
}

/// A part of a shared file in this process's memory.
pub struct Mapping {
    base: NonNull<u8>,
    size: usize,
}

// SAFETY: a mapping only hands out its address; those who use that answer for their accesses.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// The first byte, aligned to a page.
    #[inline(always)]
    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Gives the pages of `range` back to the system, if it takes them. This goes through libc's
    /// `madvise`, which MPI's cache of memory registered with a network card watches.
    ///
    /// # Safety
    /// The range is whole pages of this mapping, which no process uses until they are reserved again.
    pub unsafe fn release(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { system::release(self, range) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and its users keep it alive.
        let _ = unsafe { mman::munmap(self.base.cast(), self.size) };
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::os::unix::fs::OpenOptionsExt;

    use nix::fcntl::{FallocateFlags, fallocate};
    use nix::sys::mman::MmapAdvise::{MADV_DONTDUMP, MADV_REMOVE};

    use super::*;

    pub fn nameless_file() -> io::Result<File> {
        let flags = libc::O_TMPFILE | libc::O_EXCL;
        OpenOptions::new().read(true).write(true).mode(0o600).custom_flags(flags).open("/dev/shm")
    }

    pub fn back(file: &File, range: Range<usize>) -> nix::Result<()> {
        fallocate(file, FallocateFlags::empty(), range.start as _, range.len() as _)
    }

    /// A core dump would otherwise fault in every page that was never reserved.
    pub fn keep_out_of_dumps(mapping: &Mapping) {
        // SAFETY: the advice changes no contents.
        let _ = unsafe { mman::madvise(mapping.base.cast(), mapping.size, MADV_DONTDUMP) };
    }

    /// # Safety
    /// As for `Mapping::release`.
    pub unsafe fn release(&Mapping { base, size }: &Mapping, range: Range<usize>) {
        // SAFETY: nobody uses the range, and locking changes no contents.
        unsafe {
            let remove = || mman::madvise(base.add(range.start).cast(), range.len(), MADV_REMOVE);
            // The kernel refuses if the host has locked its memory. The pages in use are then locked
            // again, and the others as they come back into use.
            if remove() == Err(Errno::EINVAL) && mman::munlock(base.cast(), size).is_ok() {
                let _ = remove();
                libc::syscall(libc::SYS_mlock2, base.as_ptr(), size, libc::MLOCK_ONFAULT);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::*;

    pub fn nameless_file() -> io::Result<File> {
        Err(io::Error::other("shared memory is used only on Linux"))
    }

    pub fn back(_: &File, _: Range<usize>) -> nix::Result<()> {
        Err(Errno::ENOTSUP)
    }

    pub fn keep_out_of_dumps(_: &Mapping) {}

    pub unsafe fn release(_: &Mapping, _: Range<usize>) {}
}
