//! Chooses among components by priority.
