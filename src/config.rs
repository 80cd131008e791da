//! Flags and file to a valid [`Config`].

mod flags;
mod model;

pub use flags::{ListenFlags, ServeFlags};
pub use model::*;
