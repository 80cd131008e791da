//! A seeded chaos soak on loopback. It reads `/metrics` for memory and descriptors, which only Linux has there.
//!
//!     cargo test --release --test soak -- --ignored --nocapture
//!
//! | variable | default |
//! |---|---|
//! | `SOAK_BINARY` | the one that cargo built |
//! | `SOAK_REQUESTS` | 200000 |
//! | `SOAK_SEED` | 1 |
//!
//! The seed fixes what each client and each upstream does with each request. How they interleave is up to the machine.
#![cfg(test)]

// Public, because no test file uses all of it. The paths are for rustfmt, which would look one directory deeper.
#[path = "support"]
pub mod support {
    pub mod chat;
    pub mod client;
    pub mod net;
    pub mod process;
    pub mod upstream;
    pub mod wait;
}

mod soak {
    mod audit;
    mod clients;
    mod run;
    mod script;
    mod upstreams;
}
