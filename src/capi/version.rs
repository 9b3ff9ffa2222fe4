//! The C calls: version.
