//! A stretch of shared memory that never has a name.
//!
//! The file is made with `O_TMPFILE`, so no moment exists at which a kill could leave it behind or
//! two jobs could collide. Peers open it through the maker's `/proc/PID/fd`, which only the same
//! user may do.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::ptr::{self, NonNull};

const FOLDER: &str = "/dev/shm";

/// What a process on the same host needs to open a segment, while its maker keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SegmentKey(pub [u64; 4]);

/// A mapped segment. It starts as zeros. Touch only pages that its maker has reserved.
#[derive(Debug)]
pub struct Segment {
    base: NonNull<u8>,
    size: usize,
    /// Kept by the maker alone.
    file: Option<File>,
}

// SAFETY: a segment only hands out its address; those who use that answer for their accesses.
unsafe impl Send for Segment {}
// SAFETY: as for `Send`.
unsafe impl Sync for Segment {}

impl Segment {
    /// Makes `size` bytes of address space, which take no memory until they are reserved.
    pub fn create(size: usize) -> io::Result<Self> {
        // Growing a file past this limit raises SIGXFSZ.
        if super::limits::file_size().is_some_and(|limit| size > limit) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .mode(0o600)
            .custom_flags(libc::O_TMPFILE | libc::O_EXCL)
            .open(FOLDER)?;
        file.set_len(size as u64)?;
        let base = map(&file, size)?;
        Ok(Self { base, size, file: Some(file) })
    }

    /// Maps another process's segment.
    pub fn open(SegmentKey([owner, device, inode, size]): SegmentKey) -> io::Result<Self> {
        let path = format!("/proc/{}/fd/{}", owner >> 32, owner as u32);
        // In another PID namespace the path may lead to a stranger's file, which must stay shut.
        let check = |found: fs::Metadata| {
            if (found.dev(), found.ino(), found.len()) == (device, inode, size) {
                Ok(())
            } else {
                Err(io::Error::other("the peer's process is not visible from here"))
            }
        };
        check(fs::metadata(&path)?)?;
        let file = OpenOptions::new().read(true).write(true).open(&path)?;
        check(file.metadata()?)?;
        let base = map(&file, size as usize)?;
        Ok(Self { base, size: size as usize, file: None })
    }

    pub fn key(&self) -> io::Result<SegmentKey> {
        let file = self.file()?;
        let found = file.metadata()?;
        let owner = u64::from(std::process::id()) << 32 | file.as_raw_fd() as u64;
        Ok(SegmentKey([owner, found.dev(), found.ino(), found.len()]))
    }

    /// The first byte, aligned to a page.
    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Backs `range` with memory now, so that touching it cannot raise SIGBUS.
    ///
    /// It leaves part of the folder free, since MPIs keep files there that they have not backed.
    pub fn reserve(&self, range: Range<usize>) -> io::Result<()> {
        let descriptor = self.file()?.as_raw_fd();
        // SAFETY: `statvfs` is plain data, for which zeros are valid.
        let mut space: libc::statvfs = unsafe { std::mem::zeroed() };
        // SAFETY: the descriptor is open, and `space` is ours to write.
        if unsafe { libc::fstatvfs(descriptor, &mut space) } == 0 && space.f_blocks > 0 {
            let unit = space.f_frsize as usize;
            let spared = (space.f_blocks as usize * unit / 2).min(256 << 20);
            if (space.f_bavail as usize * unit) < range.len().saturating_add(spared) {
                return Err(io::ErrorKind::StorageFull.into());
            }
        }
        self.allocate(0, range)
    }

    /// Gives the whole pages of `range` back to the system, in every process that maps them.
    pub fn release(&self, range: Range<usize>) -> io::Result<()> {
        self.allocate(libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE, range)
    }

    fn allocate(&self, mode: libc::c_int, range: Range<usize>) -> io::Result<()> {
        let descriptor = self.file()?.as_raw_fd();
        let (start, length) = (range.start as libc::off_t, range.len() as libc::off_t);
        // SAFETY: the descriptor is open, and the call takes no pointer.
        while unsafe { libc::fallocate(descriptor, mode, start, length) } != 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(())
    }

    fn file(&self) -> io::Result<&File> {
        self.file.as_ref().ok_or_else(|| io::Error::other("this segment is another process's"))
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and its users keep the segment alive.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.size) };
    }
}

fn map(file: &File, size: usize) -> io::Result<NonNull<u8>> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel picks a free address, so no memory in use changes.
    let base =
        unsafe { libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    if base == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // A core dump would otherwise fault in every page that was never reserved.
    // SAFETY: the range is the mapping just made, and the advice changes no contents.
    unsafe { libc::madvise(base, size, libc::MADV_DONTDUMP) };
    NonNull::new(base.cast()).ok_or_else(io::Error::last_os_error)
}
