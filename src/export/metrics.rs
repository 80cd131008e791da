//! What `/metrics` shows.
//!
//! All series sit behind one lock, as plain numbers. A request takes it three times, for well under a microsecond
//! each. A scrape takes it once per model, to copy that model's numbers, and does its formatting outside.

mod buckets;
mod exposition;
mod labels;
mod models;
mod scope;
mod scrapers;
mod series;
mod slo;
mod store;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prometheus::IntGauge;

use crate::config::Config;
use crate::measure::{PromptBand, Record};
use crate::queue::{Queue, lock};
use crate::route::Router;
use exposition::Exposition;
pub use scrapers::Scraper;
use scrapers::Scrapers;
use series::Series;
use store::Store;

pub struct Metrics {
    store: Mutex<Store>,
    router: Arc<Mutex<Router>>,
    sinks: Mutex<Vec<(&'static str, DropCount)>>,
    scrapers: Mutex<Scrapers>,
    open_client_connections: IntGauge,
    open_requests: IntGauge,
}

type DropCount = Box<dyn Fn() -> u64 + Send>;

/// The first token of an answer that an upstream accepted.
#[derive(Clone, Copy, Debug)]
pub struct FirstToken<'a> {
    pub route: &'a str,
    pub upstream: &'a str,
    pub model: Option<&'a str>,
    pub band: PromptBand,
    /// Since this attempt started.
    pub attempt_wait: Duration,
    /// Since the request arrived, failovers included.
    pub client_wait: Duration,
}

impl Metrics {
    pub fn new(config: &Config, router: Arc<Mutex<Router>>) -> Arc<Self> {
        let gauge = |name| IntGauge::new(name, name).expect("the name is valid");
        Arc::new(Self {
            store: Mutex::new(Store::new(config, Instant::now())),
            router,
            sinks: Mutex::default(),
            scrapers: Mutex::default(),
            open_client_connections: gauge("open_client_connections"),
            open_requests: gauge("open_requests"),
        })
    }

    /// Keeps every count, except in histograms whose buckets changed.
    pub fn reconfigure(&self, config: &Config) {
        lock(&self.store).reconfigure(config, Instant::now());
    }

    pub fn first_token(&self, token: &FirstToken<'_>) {
        let now = Instant::now();
        lock(&self.store).first_token(token, now);
    }

    pub fn first_visible(&self, upstream: &str, model: Option<&str>, band: PromptBand, attempt_wait: Duration) {
        let now = Instant::now();
        lock(&self.store).first_visible(upstream, model, band, attempt_wait, now);
    }

    /// Counts a request that has ended.
    pub fn record(&self, record: &Record) {
        let now = Instant::now();
        lock(&self.store).record(record, now);
    }

    /// An answer was forwarded without being read in full.
    pub fn skipped(&self, reason: &'static str) {
        self.note(Series::Skipped(reason), 1.0);
    }

    /// How long a task waited for its turn on a worker.
    pub fn loop_lag(&self, lag: Duration) {
        self.note(Series::LoopLag, lag.as_secs_f64());
    }

    pub fn reloaded(&self, ok: bool) {
        self.note(Series::Reloads { ok }, 1.0);
        self.note(Series::LastReloadSuccessful, f64::from(ok));
    }

    pub fn refused_connection(&self, reason: &'static str) {
        self.note(Series::RefusedConnections(reason), 1.0);
    }

    pub fn cluster_up(&self, up: bool) {
        self.note(Series::ClusterUp, f64::from(up));
    }

    pub fn open_client_connections(&self) -> &IntGauge {
        &self.open_client_connections
    }

    pub fn open_requests(&self) -> &IntGauge {
        &self.open_requests
    }

    /// Shows what this queue drops as `dropped_records_total{sink}`.
    pub fn watch<T: Send + 'static>(&self, sink: &'static str, queue: Arc<Queue<T>>) {
        let mut sinks = lock(&self.sinks);
        sinks.retain(|(name, _)| *name != sink);
        sinks.push((sink, Box::new(move || queue.dropped())));
    }

    /// Prometheus's text format, version 0.0.4. Takes milliseconds at the label cap: not for a worker's thread.
    /// Counters and histograms that are new to this scraper are shown at zero.
    pub fn render_for(&self, scraper: Option<Scraper>) -> Vec<u8> {
        let now = Instant::now();
        let mut exposition = Exposition::new(scraper.and_then(|scraper| lock(&self.scrapers).scrape(scraper, now)));

        let (unmodelled, model_names) = {
            let mut store = lock(&self.store);
            store.expire(now);
            (store.unmodelled(), store.model_names())
        };
        exposition.add_scope(&[], &unmodelled.process);
        exposition.add(&[], &Series::LabelledModels, unmodelled.labelled_models as f64);
        exposition.add(&[], &Series::ModelLabelOverflows, unmodelled.model_label_overflows as f64);
        for (upstream, scope) in &unmodelled.upstreams {
            exposition.add_scope(&[("upstream", upstream)], scope);
        }
        for name in model_names {
            let Some(model) = lock(&self.store).model(&name).cloned() else { continue };
            for (upstream, scope) in &model.upstreams {
                exposition.add_scope(&[("upstream", upstream), ("model", &name)], scope);
            }
            for (route, scope) in &model.routes {
                exposition.add_scope(&[("route", route), ("model", &name)], scope);
            }
        }

        let states = lock(&self.router).upstream_states(now);
        for state in states {
            let owner = [("upstream", state.name.as_str())];
            exposition.add(&owner, &Series::UpstreamInFlight, f64::from(state.in_flight));
            exposition.add(&owner, &Series::UpstreamEjected, f64::from(state.ejected));
            exposition.add(&owner, &Series::UpstreamCoolingDown, f64::from(state.cooling_down));
        }
        for (sink, dropped) in lock(&self.sinks).iter() {
            exposition.add(&[], &Series::DroppedRecords(sink), dropped() as f64);
        }
        exposition.add(&[], &Series::DroppedLogLines, DROPPED_LOG_LINES.load(Ordering::Relaxed) as f64);
        exposition.add(&[], &Series::OpenClientConnections, self.open_client_connections.get() as f64);
        exposition.add(&[], &Series::OpenRequests, self.open_requests.get() as f64);
        exposition.encode()
    }

    fn note(&self, series: Series, value: f64) {
        let now = Instant::now();
        let process = &mut lock(&self.store).process;
        process.last_used = now;
        process.note(series, value);
    }
}

/// A static, because the log starts before there is a configuration to make [`Metrics`] from.
pub(super) static DROPPED_LOG_LINES: AtomicU64 = AtomicU64::new(0);

#[cfg(test)]
mod tests;
