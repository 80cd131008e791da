//! Records to answers: the latency matrix, rankings and comparisons.

#[cfg(feature = "unstable-internals")]
pub mod unstable {}
