//! The command line. One file per command.

mod bench;
mod check;
mod demo;
mod report;
mod serve;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// What a command ends in. An error is printed as one message, and the process exits with 1.
type Exit = Result<ExitCode, Box<dyn std::error::Error + Send + Sync>>;

/// Measures the real latency of your model traffic, and sends each request where it will be answered fastest
#[derive(Parser)]
#[command(name = "firstlight", version)]
enum Command {
    /// Run the proxy
    Serve(serve::Args),
    /// Run the proxy in front of simulated regions, with traffic. Needs no keys and no network
    Demo(demo::Args),
    /// Validate a configuration, and optionally try each upstream
    Check(check::Args),
    /// Show the latency matrix of stored traffic
    Report(report::Args),
    /// Compare endpoints under controlled conditions
    Bench(bench::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ExitCode {
    let exit = match Command::parse() {
        Command::Serve(args) => serve::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Check(args) => check::run(args),
        Command::Report(args) => report::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Completions { shell } => print_completions(shell),
    };
    exit.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn print_completions(shell: clap_complete::Shell) -> Exit {
    // Buffered, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "firstlight", &mut script);
    std::io::Write::write_all(&mut std::io::stdout(), &script)?;
    Ok(ExitCode::SUCCESS)
}
