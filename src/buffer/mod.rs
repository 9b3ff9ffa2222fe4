//! Memory for messages.

pub mod system;
