//! The library's own reports and warnings.

use std::io::{self, Write};

/// Writes whole lines to stderr at once, so that those of other ranks do not cut into them.
pub fn note(lines: &str) {
    // There is nowhere left to report that stderr is closed.
    let _ = io::stderr().write_all(lines.as_bytes());
}
