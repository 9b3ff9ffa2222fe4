//! Writing to the host's C streams, which drop their buffer when a write is cut short.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null, null_mut};

use libc::{FILE, c_int, sigset_t};

/// One of the host's streams. Going through C's buffer keeps the order of the host's own output.
pub struct HostFile {
    file: Option<NonNull<FILE>>,
    /// The signals that would interrupt a write, known from the first on.
    signals: Option<sigset_t>,
    /// The descriptor, if it would refuse a write rather than wait. C's buffer is then left out.
    impatient: Option<c_int>,
}

impl HostFile {
    /// # Safety
    /// If anything is written, `file` is NULL or stays open until this is dropped.
    pub unsafe fn new(file: *mut FILE) -> Self {
        Self { file: NonNull::new(file), signals: None, impatient: None }
    }

    pub fn stdout() -> Self {
        unsafe extern "C" {
            #[cfg_attr(target_vendor = "apple", link_name = "__stdoutp")]
            static mut stdout: *mut FILE;
        }
        // SAFETY: the C library sets it before any of this runs.
        unsafe { Self::new(stdout) }
    }

    pub fn is_null(&self) -> bool {
        self.file.is_none()
    }

    /// Makes a call on the stream, during which the signals that would interrupt it wait.
    fn undisturbed(&mut self, succeeds: impl FnOnce(*mut FILE) -> bool) -> io::Result<()> {
        let file = self.file.ok_or(ErrorKind::InvalidInput)?.as_ptr();
        let (signals, mut mask) =
            (self.signals.get_or_insert_with(interrupting_signals), MaybeUninit::uninit());
        // SAFETY: the first call fills the mask that the second reads.
        unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, signals, mask.as_mut_ptr());
            let outcome = if succeeds(file) { Ok(()) } else { Err(lasting_failure()) };
            libc::pthread_sigmask(libc::SIG_SETMASK, mask.as_ptr(), null_mut());
            outcome
        }
    }

    fn notice_impatience(&mut self) -> io::Result<()> {
        let Some(file) = self.file.filter(|_| self.signals.is_none()) else { return Ok(()) };
        // SAFETY: the stream is open. One without a descriptor makes both calls fail.
        let (descriptor, flags) = unsafe {
            let descriptor = libc::fileno(file.as_ptr());
            (descriptor, libc::fcntl(descriptor, libc::F_GETFL))
        };
        if flags < 0 || flags & libc::O_NONBLOCK == 0 {
            return Ok(());
        }
        self.impatient = Some(descriptor);
        await_room(descriptor);
        io::Write::flush(self)
    }
}

/// The signals whose handlers were installed without `SA_RESTART`.
fn interrupting_signals() -> sigset_t {
    let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];
    // SAFETY: each pointer is to a local that the call may fill, and zeros are valid for both.
    unsafe {
        let (mut signals, mut action): (sigset_t, libc::sigaction) = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        for signal in (1..=64).filter(|signal| !faults.contains(signal)) {
            if libc::sigaction(signal, null(), &mut action) == 0
                && ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
                && action.sa_flags & libc::SA_RESTART == 0
            {
                libc::sigaddset(&mut signals, signal);
            }
        }
        signals
    }
}

fn await_room(descriptor: c_int) {
    // SAFETY: the list is one entry long. A failure shows in the write that follows.
    unsafe {
        libc::poll(&mut libc::pollfd { fd: descriptor, events: libc::POLLOUT, revents: 0 }, 1, -1)
    };
}

/// The last failure, in a form that nobody will try again: text may have been dropped.
fn lasting_failure() -> io::Error {
    let error = io::Error::last_os_error();
    if error.kind() == ErrorKind::Interrupted { io::Error::other(error) } else { error }
}

impl io::Write for HostFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.notice_impatience()?;
        let (start, size) = (bytes.as_ptr().cast(), bytes.len());
        let Some(descriptor) = self.impatient else {
            // SAFETY: the stream is open, and the bytes are readable.
            let write = |file| unsafe { libc::fwrite(start, 1, size, file) } == size;
            return self.undisturbed(write).map(|()| size);
        };
        loop {
            // SAFETY: as above.
            match usize::try_from(unsafe { libc::write(descriptor, start, size) }) {
                Ok(written) => return Ok(written),
                Err(_) => match io::Error::last_os_error() {
                    error if error.kind() == ErrorKind::WouldBlock => await_room(descriptor),
                    error => return Err(error),
                },
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: the stream is open.
        self.undisturbed(|file| unsafe { libc::fflush(file) } == 0)
    }
}
