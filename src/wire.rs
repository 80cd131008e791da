//! Bytes to a few neutral events: output of a kind, usage, finish, error. No I/O and no clock.

mod api;

pub use api::Api;
