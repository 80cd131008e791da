//! A transparent proxy that measures the real latency of model APIs and routes to the fastest.
//!
//! The product's interfaces are its commands, configuration, metrics, record and admin API.
//! This library exists only so that the binary, benchmarks and fuzz targets share one build.

mod admin;
mod bench;
mod cli;
mod cluster;
mod config;
mod crypto;
mod demo;
mod export;
mod history;
mod measure;
mod probe;
mod proxy;
mod queue;
mod report;
mod route;
mod server;
mod sim;
mod upstream;
mod wire;

/// Runs the command named on the process's command line.
pub fn run() -> std::process::ExitCode {
    cli::run()
}

/// For this repository's benchmarks and fuzz targets. Anything here can change in any release.
#[cfg(feature = "unstable-internals")]
#[doc(hidden)]
pub mod unstable {
    pub use crate::export::unstable as export;
    pub use crate::measure::unstable as measure;
    pub use crate::report::unstable as report;
    pub use crate::route::unstable as route;
}
