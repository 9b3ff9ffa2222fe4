//! The C calls: select.
