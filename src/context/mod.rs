//! A rank's share of a job.
