//! Which launcher started this process.
