//! The C calls: output.
