//! Events and instants to a [`Record`]: clocks, token estimates and cost. No I/O and no clock.

mod record;

pub use record::{Attempt, Outcome, PromptBand, Reason, Record, Source, Text, TokenSource};

#[cfg(feature = "unstable-internals")]
pub mod unstable {}
