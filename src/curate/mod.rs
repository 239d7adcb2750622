//! Keeps the store true: finds duplicates and contradictions, and notes that are stale, noisy or unused.

pub mod conflict;
pub mod review;
