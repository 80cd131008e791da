//! An upstream and its clients in one process, so that both ends share a clock.
//!
//! Takes a [`Plan`] as JSON and prints one JSON object. Talks to 127.0.0.1 only, and stops by itself.

mod client;
mod process;
mod upstream;

use std::error::Error;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::time::sleep;

type Failure = Box<dyn Error + Send + Sync>;

#[derive(serde::Deserialize)]
struct Plan {
    upstream_port: u16,
    port: u16,
    /// The proxy's process, or 0 for none.
    pid: u64,
    clients: usize,
    /// 0 asks for answers that are not streamed.
    chunks: usize,
    gap_ms: u64,
    first_token_ms: u64,
    prompt_bytes: usize,
    /// The clients ask for this many different models.
    models: usize,
    ramp_ms: u64,
    seconds: u64,
    /// Holds cert.pem and key.pem. With it, the upstream speaks TLS and HTTP/2.
    tls_dir: Option<PathBuf>,
}

fn now_us() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_micros() as u64
}

fn quantile(samples: &mut [u64], q: f64) -> u64 {
    samples.sort_unstable();
    samples.get((samples.len() as f64 * q) as usize).or(samples.last()).copied().unwrap_or(0)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let plan: &Plan = Box::leak(serde_json::from_str(&std::env::args().nth(1).ok_or("give the plan as JSON")?)?);
    upstream::start(plan)?;
    let idle_kib = process::usage(plan.pid).kib;
    client::start_all(plan);
    sleep(Duration::from_millis(plan.ramp_ms + 500)).await;

    let before = process::usage(plan.pid);
    let early_errors = client::take_tally().errors;
    sleep(Duration::from_secs(plan.seconds)).await;
    let mut tally = client::take_tally();
    let after = process::usage(plan.pid);
    let figures = serde_json::json!({
        "requests": tally.requests,
        "errors": tally.errors + early_errors,
        "chunks": tally.lines / 2,
        "cpu_us": after.cpu_us.saturating_sub(before.cpu_us),
        "idle_kib": idle_kib,
        "loaded_kib": after.kib,
        "first_token_p50_us": quantile(&mut tally.first_token_us, 0.5),
        "chunk_delay_p50_us": quantile(&mut tally.chunk_delay_us, 0.5),
        "chunk_delay_max_us": quantile(&mut tally.chunk_delay_us, 1.0),
    });
    println!("{figures}");
    std::process::exit(0);
}
