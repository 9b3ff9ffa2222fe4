//! The selector, for a host's own components.
