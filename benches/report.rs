//! The time and peak memory of `firstlight report`, and how often `--compare` is right.
//!
//! `cargo bench --features unstable-internals --bench report -- [RECORDS | alarms]` (Linux: memory comes from /proc).
//! RECORDS is a million unless given. Ten million need 4 GB of temporary files.

use std::error::Error;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use firstlight::unstable::report::{Traffic, Trial, append};
use jiff::SignedDuration;
use rustix::time::{ClockId, clock_gettime};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Logs are ten times the size of history.
const MOST_LOGGED: u64 = 1_000_000;
const TRIALS: u64 = 1_000;

fn main() -> Outcome<ExitCode> {
    match std::env::args().skip(1).find(|argument| argument != "--bench").as_deref() {
        Some("report") => return be_the_command(),
        Some("alarms") => alarms(),
        records => speed(records.map_or(Ok(1_000_000), str::parse)?)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Each case runs in a process of its own, which reports its CPU time and peak memory as it ends.
fn be_the_command() -> Outcome<ExitCode> {
    let exit = firstlight::run();
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap_or_default();
    let cpu = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))?.as_secs_f64();
    eprint!("{cpu:>7.2} s of CPU{:>6} MiB", peak.trim().parse::<u64>()? / 1024);
    Ok(exit)
}

fn speed(records: u64) -> Outcome {
    let dir = tempfile::tempdir()?;
    let traffic = || Traffic { interval: SignedDuration::from_hours(28 * 24) / records as i32, ..Traffic::new(1) };
    let mut stored = traffic();
    for start in (0..records).step_by(10_000) {
        append(dir.path(), &(start..records.min(start + 10_000)).map(|_| stored.mixed()).collect::<Vec<_>>())?;
    }
    println!("{records} records over four weeks, each in a trace of its own");
    for flags in [
        "--format table",
        "--format html",
        "--by model,upstream,prompt",
        "--by model,upstream,weekday,hour --format json",
        "--by model,upstream,day,hour --format csv --since 2026-01-05",
        "--for chat",
        "--compare 2026-01-19",
        "--by trace",
    ] {
        time(dir.path(), flags)?;
    }
    if records <= MOST_LOGGED {
        let (mut log, mut logged) =
            (BufWriter::new(std::fs::File::create(dir.path().join("requests.jsonl"))?), traffic());
        for _ in 0..records {
            serde_json::to_writer(&mut log, &logged.mixed())?;
            writeln!(log)?;
        }
        log.flush()?;
        time(dir.path(), "requests.jsonl")?;
    }
    Ok(())
}

fn time(dir: &Path, flags: &str) -> Outcome {
    let start = Instant::now();
    let mut command = Command::new(std::env::current_exe()?);
    command.current_dir(dir).args(["report", "--data-dir", "."]).args(flags.split(' ')).stdout(Stdio::null());
    let output = command.output()?;
    let (seconds, said) = (start.elapsed().as_secs_f64(), String::from_utf8(output.stderr)?);
    if !output.status.success() {
        return Err(said.into());
    }
    println!("{flags:<64}{seconds:>7.2} s{}", said.lines().last().unwrap_or_default());
    Ok(())
}

fn alarms() {
    println!("Share of {TRIALS} pairs of periods in which a change is marked");
    println!("{:<44}{:>10}{:>12}", "500 requests a side", "unchanged", "20% slower");
    let steady = Trial::UNCHANGED;
    let cases =
        [("steady".into(), steady), ("prompts five times as long".into(), Trial { prompts_grow: true, ..steady })];
    let spells = [10.0, 25.0, 50.0, 100.0]
        .map(|spell| (format!("spells of about {spell} requests"), Trial { spell: Some(spell), ..steady }));
    let both = ("spells of 25 and longer prompts".into(), Trial { spell: Some(25.0), prompts_grow: true, ..steady });
    for (name, trial) in cases.into_iter().chain(spells).chain([both]) {
        let [unchanged, slower] = [1.0, 1.2].map(|slowness| {
            let alarms = (0..TRIALS).filter(|&seed| Trial { slowness, ..trial }.raises_alarm(seed)).count();
            100.0 * alarms as f64 / TRIALS as f64
        });
        println!("{name:<44}{unchanged:>9.1}%{slower:>11.1}%");
    }
}
