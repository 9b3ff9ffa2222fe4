//! Bare sends and receives.
