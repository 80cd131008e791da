//! Events and instants to a [`Record`]: clocks, token estimates and cost. No I/O and no clock.

mod counts;
mod estimate;
mod meter;
mod record;
mod syntax;
mod tally;
#[cfg(test)]
mod testing;
mod think;
mod timeline;
mod tools;

use std::time::Duration;

pub use meter::{Ending, Meter};
pub use record::{Attempt, Outcome, PromptBand, Reason, Record, Source, Text, TokenSource};

/// A duration as records hold it: in milliseconds, rounded to the microsecond.
pub fn millis(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 1e6).round() / 1e3
}

#[cfg(feature = "unstable-internals")]
pub mod unstable {
    pub use super::{Ending, Meter, Outcome, Record};
    pub use crate::wire::{Api, Edits, Endpoint, Facts, UsageFilter, add_models, splice};
}
