//! Records to answers: the latency matrix, rankings and comparisons. `docs/report.md` describes the methods.
//!
//! Records are folded into aggregates of bounded size, these become a [`Document`], and that is written in a [`Format`].

mod compare;
mod distribution;
mod document;
mod estimate;
mod filter;
mod group;
mod matrix;
mod render;
mod sample;
mod significance;
mod summary;

pub use compare::{Comparison, Side};
pub use distribution::Distribution;
pub use document::{Cell, Chart, Column, Document, Table, Unit};
pub use estimate::{Better, Estimate, Verdict, samples_needed, winner};
pub use filter::Filter;
pub use group::{Dimension, Groups};
pub use matrix::add_matrix;
pub use render::Format;
pub use summary::{Figures, Summary};

#[cfg(feature = "unstable-internals")]
pub mod unstable {}
