//! Records to Prometheus, JSON lines and OTLP.

#[cfg(feature = "unstable-internals")]
pub mod unstable {}
