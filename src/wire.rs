//! Bytes to a few neutral events: output of a kind, usage, finish, error. No I/O and no clock.

mod answer;
mod api;
mod array;
mod decode;
mod endpoint;
mod error;
mod event;
mod headers;
mod json;
mod models;
mod readers;
mod request;
mod splice;
mod sse;
mod template;
#[cfg(test)]
pub mod testing;
mod usage_filter;

pub use answer::Answer;
pub use api::Api;
pub use endpoint::{Endpoint, rename_in_path};
pub use error::says_not_found;
pub use event::{Event, Kind, Label, Output, Sink, Usage};
pub use headers::{ProviderHeaders, retry_after};
pub use json::Str;
pub use models::add_models;
pub use request::Facts;
pub use splice::{Edits, Spliced, splice};
pub use usage_filter::UsageFilter;

/// The most bytes that one call reads on an event loop. Anything longer would falsify other streams' clocks.
const INLINE_WORK: usize = 1 << 20;
