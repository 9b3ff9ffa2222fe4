//! Partitioned transfer.
