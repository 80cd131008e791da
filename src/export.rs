//! Records to Prometheus, JSON lines and OTLP, and the process's own log.

mod lines;
mod log;
mod metrics;
mod otlp;
#[cfg(any(test, feature = "unstable-internals"))]
mod samples;
mod sinks;
mod terminal;
mod trace_context;

pub use log::{flush_logs, init_logging};
pub use metrics::{FirstToken, Metrics, Scraper};
pub use sinks::{SinkOptions, Sinks};
pub use trace_context::TraceContext;

#[cfg(feature = "unstable-internals")]
pub mod unstable {
    pub use super::samples::streamed;
    pub use super::{FirstToken, Metrics, SinkOptions, Sinks, TraceContext};
    pub use crate::config::Config;
    pub use crate::measure::{Outcome, PromptBand, Record};
    pub use crate::queue::Queue;
    pub use crate::route::Router;
}
