//! Observations to a choice: estimates, objectives, health, budgets and affinity. No I/O and no clock.

#[cfg(feature = "unstable-internals")]
pub mod unstable {}
