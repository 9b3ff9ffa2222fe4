//! Ring timing.
