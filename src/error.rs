//! The library's one error type.

use std::collections::TryReserveError;
use std::fmt;
use std::sync::Arc;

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
/// It is one pointer wide, so that `Result<()>` travels in a register. A clone allocates nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.1)]
pub struct Error(Arc<(ErrorKind, String)>);

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self(Arc::new((kind, text.into())))
    }

    #[cold]
    #[inline(never)]
    pub fn format(kind: ErrorKind, text: fmt::Arguments<'_>) -> Self {
        Self::new(kind, format_what_fits(text))
    }

    #[cold]
    pub fn no_memory() -> Self {
        Self::new(ErrorKind::Limit, "there is no memory for this; free some, and call again")
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl From<TryReserveError> for Error {
    #[cold]
    fn from(_: TryReserveError) -> Self {
        Self::no_memory()
    }
}

/// As `format!`, for a text that quotes the host and so may be of any length. Where memory is short,
/// it keeps the start of each long part.
pub fn format_what_fits(text: fmt::Arguments<'_>) -> String {
    struct Fitted(String);

    impl fmt::Write for Fitted {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            let start = || &part[..part.char_indices().nth(200).map_or(part.len(), |(at, _)| at)];
            let part = if self.0.try_reserve(part.len()).is_ok() { part } else { start() };
            self.0.try_reserve(part.len()).map(|()| self.0.push_str(part)).or(Err(fmt::Error))
        }
    }

    let mut fitted = Fitted(String::new());
    // What was written before a failure is the best there is.
    let _ = fmt::write(&mut fitted, text);
    fitted.0
}

/// Shows bytes as UTF-8, with no copy.
pub struct Lossy<'a>(pub &'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| {
            formatter.write_str(chunk.valid())?;
            formatter.write_str(if chunk.invalid().is_empty() { "" } else { "\u{fffd}" })
        })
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
