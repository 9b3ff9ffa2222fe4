//! The C calls: ring_timing.
