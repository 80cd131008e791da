//! Records to answers: the latency matrix, rankings and comparisons. `docs/report.md` describes the methods.
//!
//! Records are folded into aggregates of bounded size, these become a [`Document`], and that is written in a [`Format`].

mod compare;
mod distribution;
mod document;
mod estimate;
mod filter;
mod group;
mod input;
mod logs;
mod matrix;
mod period;
mod query;
mod rank;
mod render;
mod sample;
mod significance;
mod summary;
#[cfg(any(test, feature = "unstable-internals"))]
pub mod synthetic;
mod timeline;
mod trace;
mod tries;
mod upstreams;
mod wait;

pub use distribution::Distribution;
pub use document::{Cell, Chart, Column, Document, Table, Unit};
pub use estimate::{Better, Estimate, Verdict, samples_needed, winner};
pub use filter::Filter;
pub use group::Dimension;
pub use input::Input;
pub use period::{parse_comparison, parse_time};
pub use query::{Query, Question};
pub use rank::Use;
pub use render::Format;
pub use summary::{Figures, Summary};

#[cfg(feature = "unstable-internals")]
pub mod unstable {
    pub use super::synthetic::{Traffic, Trial};
    pub use crate::config::Retention;
    pub use crate::history::{ALL_TIME, Reader, Writer, append};
}
