//! The library's one error type.

/// What a caller can do about a failure. Each kind has a status in the C API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Argument,
    State,
    Setting,
    Limit,
    Truncated,
    Handler,
    Mismatch,
    Timeout,
    Mpi,
    Internal,
}

impl ErrorKind {
    /// Every kind, in the order of their numbers.
    const ALL: [Self; 10] = [
        Self::Argument,
        Self::State,
        Self::Setting,
        Self::Limit,
        Self::Truncated,
        Self::Handler,
        Self::Mismatch,
        Self::Timeout,
        Self::Mpi,
        Self::Internal,
    ];

    /// The kind that another rank sent as `kind as u64`.
    pub fn from_number(number: u64) -> Self {
        *Self::ALL.get(number as usize).unwrap_or(&Self::Internal)
    }
}

/// A failure, with a text that names the value at fault and the way out. The C API adds the call.
///
/// It is one pointer wide, so that `Result<()>` travels in a register.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.1)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self(Box::new((kind, text.into())))
    }

    #[cold]
    #[inline(never)]
    pub fn format(kind: ErrorKind, text: std::fmt::Arguments<'_>) -> Self {
        Self::new(kind, std::fmt::format(text))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Makes an [`Error`] from a kind's name and a format string.
macro_rules! error {
    ($kind:ident, $($text:tt)+) => {
        $crate::error::Error::format($crate::error::ErrorKind::$kind, format_args!($($text)+))
    };
}

/// Returns an [`Error`] made as by `error!`.
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

pub(crate) use {bail, error};
