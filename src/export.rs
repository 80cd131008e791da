//! Records to Prometheus, JSON lines and OTLP, and the process's own log.

mod lines;
mod log;
mod metrics;
mod sinks;
mod terminal;
mod trace_context;

pub use log::{flush_logs, init_logging};
pub use metrics::{FirstToken, Metrics};
pub use sinks::{SinkOptions, Sinks};
pub use trace_context::TraceContext;

#[cfg(feature = "unstable-internals")]
pub mod unstable {}
