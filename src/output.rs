//! Ordered output.
