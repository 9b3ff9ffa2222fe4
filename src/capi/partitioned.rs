//! The C calls: partitioned.
