//! What an open page costs when millions of records are stored.
//!
//! `cargo bench --features unstable-internals --bench page -- [RECORDS]` (Linux: memory comes from /proc).
//! RECORDS is three million unless given.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use firstlight::unstable::report::{Traffic, append};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const PERIOD: SignedDuration = SignedDuration::from_hours(28 * 24);
const OVERVIEW: &str = "/api/overview?range=30d";

fn main() -> Outcome {
    let records = std::env::args().skip(1).find(|argument| argument != "--bench");
    let records = records.map_or(Ok(3_000_000), |records| records.parse())?;
    let dir = tempfile::tempdir()?;
    store(dir.path(), records)?;

    let mut proxy = Command::new(env!("CARGO_BIN_EXE_firstlight"))
        .args(["serve", "--upstream", "http://127.0.0.1:9/v1", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"])
        .arg("--data-dir")
        .arg(dir.path())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut banner = BufReader::new(proxy.stdout.take().ok_or("no output")?).lines().map_while(Result::ok);
    let admin = banner.find_map(|line| Some(line.strip_suffix("/metrics")?.split_once("http://")?.1.to_owned()));
    let outcome = admin.ok_or("no admin address".into()).and_then(|admin| measure(&admin, proxy.id(), records));
    proxy.kill()?;
    proxy.wait()?;
    outcome
}

fn store(dir: &Path, records: i32) -> Outcome {
    let mut traffic = Traffic { now: Timestamp::now() - PERIOD, interval: PERIOD / records, ..Traffic::new(1) };
    for start in (0..records).step_by(10_000) {
        append(dir, &(start..records.min(start + 10_000)).map(|_| traffic.mixed()).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn measure(admin: &str, pid: u32, records: i32) -> Outcome {
    let (opened, mut slowest_scrape) = (Instant::now(), Duration::ZERO);
    let overview = std::thread::scope(|scope| {
        let reading = scope.spawn(|| -> Outcome<Value> {
            loop {
                let overview: Value = serde_json::from_str(&get(admin, OVERVIEW)?.0)?;
                if overview["complete"] == true {
                    return Ok(overview);
                }
            }
        });
        while !reading.is_finished() {
            slowest_scrape = slowest_scrape.max(get(admin, "/metrics")?.1);
            std::thread::sleep(Duration::from_millis(20));
        }
        reading.join().map_err(|_| "the reader panicked")?
    })?;
    if overview["total"]["requests"] != records {
        return Err(format!("the page shows {} of {records} records", overview["total"]["requests"]).into());
    }
    println!("{records} records over four weeks, range 30d");
    println!("first reading             {:.1?}", opened.elapsed());
    println!("slowest scrape meanwhile  {slowest_scrape:.1?}");

    let mut refreshes = (0..21).map(|_| Ok(get(admin, OVERVIEW)?.1)).collect::<Outcome<Vec<_>>>()?;
    refreshes.sort();
    println!("each refresh, median      {:.1?}", refreshes[refreshes.len() / 2]);
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).ok_or("no VmHWM")?;
    println!("the process's peak        {} MiB", peak.trim().parse::<u64>()? / 1024);
    Ok(())
}

fn get(admin: &str, path: &str) -> Outcome<(String, Duration)> {
    let asked = Instant::now();
    let mut socket = TcpStream::connect(admin)?;
    socket.write_all(format!("GET {path} HTTP/1.0\r\nhost: {admin}\r\n\r\n").as_bytes())?;
    let answer = std::io::read_to_string(socket)?;
    Ok((answer.split_once("\r\n\r\n").ok_or("no body")?.1.into(), asked.elapsed()))
}
