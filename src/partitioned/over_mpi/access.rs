//! Which threads may call MPI, and when.

use crate::mpi::runtime::ThreadLevel;
use crate::sys::cpu;

/// The kind of call that a thread is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Ready or arrived, which any thread may call at any time.
    Worker,
    /// Any other, which the host treats as it would a call to MPI.
    Host,
}

#[derive(Clone, Copy)]
pub struct Access {
    level: ThreadLevel,
    main_thread: usize,
}

impl Access {
    /// The calling thread is the main one from here on.
    pub fn new(level: ThreadLevel) -> Self {
        Self { level, main_thread: cpu::thread_id() }
    }

    #[inline(always)]
    pub fn is_main_thread(self) -> bool {
        cpu::thread_id() == self.main_thread
    }

    /// Whether only the main thread ever calls MPI.
    #[inline(always)]
    pub fn is_funneled(self) -> bool {
        self.level < ThreadLevel::Serialized
    }

    #[inline(always)]
    pub fn is_multiple(self) -> bool {
        self.level == ThreadLevel::Multiple
    }

    #[inline(always)]
    pub fn allows(self, caller: Caller) -> bool {
        self.is_main_thread()
            || self.is_multiple()
            || (self.level == ThreadLevel::Serialized && caller == Caller::Host)
    }
}
