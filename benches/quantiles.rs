//! How far the percentiles that a real Prometheus computes from the buckets are from the exact ones of the records.
//! Needs `prometheus` and `promtool` on the PATH.
//!
//!     cargo bench --features unstable-internals --bench quantiles

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use firstlight::unstable::export::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ALLOWED_ERROR: f64 = 0.10;
const REQUESTS: usize = 2000;
/// So many that some fall in the worst place between two bounds.
const MEDIANS: u32 = 60;

struct Workload {
    title: &'static str,
    speed: bool,
    /// The lowest and highest median: seconds, or tokens a second.
    medians: (f64, f64),
    /// p95 over p50, of log-normal noise.
    spread: f64,
    /// The share of requests that take five times as long.
    stalls: f64,
}

const WORKLOADS: [Workload; 5] = [
    Workload {
        title: "TTFT 50 ms to 10 s, p95 = 2.15 × p50",
        speed: false,
        medians: (0.05, 10.0),
        spread: 2.15,
        stalls: 0.0,
    },
    Workload {
        title: "the same, a tenth 5 times slower",
        speed: false,
        medians: (0.05, 10.0),
        spread: 2.15,
        stalls: 0.1,
    },
    Workload {
        title: "TTFT 50 ms to 10 s, p95 = 1.3 × p50",
        speed: false,
        medians: (0.05, 10.0),
        spread: 1.3,
        stalls: 0.0,
    },
    Workload {
        title: "TTFT 10 to 60 s, p95 = 2.15 × p50",
        speed: false,
        medians: (10.0, 60.0),
        spread: 2.15,
        stalls: 0.0,
    },
    Workload {
        title: "10 to 2,500 tokens/s, p5 = p50 ÷ 1.5",
        speed: true,
        medians: (10.0, 2500.0),
        spread: 1.5,
        stalls: 0.0,
    },
];

fn main() -> Result<()> {
    let mut config = Config::default();
    config.limits.labelled_models = usize::MAX;
    let metrics = Metrics::new(&config, Arc::new(Mutex::new(Router::new(&config, 0))));
    let mut random = StdRng::seed_from_u64(1);
    let samples = WORKLOADS.each_ref().map(|workload| workload.run(&metrics, &mut random));
    let prometheus = Prometheus::scraping(serve(metrics)?)?;

    println!("{:<40}{:>24}{:>24}", "error of Prometheus's percentile", "p50: median, worst", "tail: median, worst");
    let mut worst = 0.0_f64;
    for (workload, models) in WORKLOADS.iter().zip(samples) {
        let (metric, tail) = if workload.speed { ("tokens_per_second", 0.05) } else { ("ttft_seconds", 0.95) };
        print!("{:<40}", workload.title);
        for quantile in [0.5, tail] {
            let estimates =
                prometheus.by_model(&format!("histogram_quantile({quantile}, firstlight_{metric}_bucket)"))?;
            let error =
                |(model, values): (&String, &Vec<f64>)| (estimates[model] / exact(values, quantile) - 1.0).abs();
            let errors: Vec<_> = models.iter().map(error).collect();
            print!("{:>16.1}%{:>6.1}%", 100.0 * exact(&errors, 0.5), 100.0 * exact(&errors, 1.0));
            worst = worst.max(exact(&errors, 1.0));
        }
        println!();
    }
    if worst > ALLOWED_ERROR {
        return Err(format!("an error is above {}%", 100.0 * ALLOWED_ERROR).into());
    }
    Ok(())
}

impl Workload {
    /// Each median is a model of its own. Gives the values that were observed, by model.
    fn run(&self, metrics: &Metrics, random: &mut StdRng) -> BTreeMap<String, Vec<f64>> {
        let (low, high) = self.medians;
        let one_model = |step| {
            let median = low * (high / low).powf(f64::from(step) / f64::from(MEDIANS - 1));
            let mut draw = || {
                let noise = self.spread.powf(random.sample::<f64, _>(StandardNormal) / 1.645);
                median * noise * if random.random_bool(self.stalls) { 5.0 } else { 1.0 }
            };
            let values: Vec<_> = (0..REQUESTS).map(|_| draw()).collect();
            let model = format!("{} #{step}", self.title);
            values.iter().for_each(|value| self.observe(metrics, &model, *value));
            (model, values)
        };
        (0..MEDIANS).map(one_model).collect()
    }

    fn observe(&self, metrics: &Metrics, model: &str, value: f64) {
        if self.speed {
            return metrics.record(&Record { model: Some(model.into()), tps: Some(value), ..streamed() });
        }
        let (wait, model, band) = (Duration::from_secs_f64(value), Some(model), PromptBand::UpTo1k);
        metrics.first_token(&FirstToken {
            route: "r",
            upstream: "a",
            model,
            band,
            attempt_wait: wait,
            client_wait: wait,
        });
    }
}

fn exact(values: &[f64], quantile: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * quantile).round() as usize]
}

fn serve(metrics: Arc<Metrics>) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            BufReader::new(&socket).lines().map_while(|line| line.ok()).find(String::is_empty);
            let head = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n";
            let _ = socket.write_all(&[&head[..], &metrics.render_for(None)].concat());
        }
    });
    Ok(address)
}

struct Prometheus {
    process: Child,
    address: SocketAddr,
    _directory: tempfile::TempDir,
}

impl Prometheus {
    fn scraping(target: SocketAddr) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let job =
            format!("scrape_configs: [{{job_name: b, scrape_interval: 3s, static_configs: [targets: ['{target}']]}}]");
        std::fs::write(directory.path().join("prometheus.yml"), job)?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let process = Command::new("prometheus")
            .args([
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                &format!("--web.listen-address={address}"),
            ])
            .current_dir(&directory)
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("cannot start prometheus: {error}. Install it, with promtool"))?;
        Ok(Self { process, address, _directory: directory })
    }

    /// Waits for the first scrape.
    fn by_model(&self, query: &str) -> Result<BTreeMap<String, f64>> {
        let url = format!("http://{}", self.address);
        for _ in 0..120 {
            let answer = Command::new("promtool").args(["query", "instant", "-o", "json", &url, query]).output()?;
            let samples: Vec<serde_json::Value> = serde_json::from_slice(&answer.stdout).unwrap_or_default();
            let sample = |sample: &serde_json::Value| {
                Some((sample["metric"]["model"].as_str()?.to_owned(), sample["value"][1].as_str()?.parse().ok()?))
            };
            if !samples.is_empty() {
                return Ok(samples.iter().filter_map(sample).collect());
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        Err(format!("Prometheus has no answer to {query}").into())
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
