//! A configuration that is known to be valid: names resolved, keys and certificates read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue, Uri};
use rustls::pki_types::CertificateDer;

use super::Pattern;
use crate::measure::Text;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub upstreams: Vec<Upstream>,
    /// Never empty: without routes in the file, one named `default` holds every upstream.
    pub routes: Vec<Route>,
    pub clients: Vec<Client>,
    pub limits: Limits,
    pub buckets: Buckets,
    /// `None` when history is turned off.
    pub history: Option<Retention>,
    pub listener_tls: Option<Arc<rustls::ServerConfig>>,
    pub admin_token: Option<Secret>,
    pub redis_url: Option<Secret>,
    pub probes: Option<Probes>,
}

#[derive(Clone, Debug, Default)]
pub struct Upstream {
    pub name: Text,
    /// `http` or `https`, with a host and no user. It may have a query, which every request then carries.
    pub url: Uri,
    pub region: Option<Text>,
    pub key: Option<HeldKey>,
    /// Whether the client's own credential is forwarded. Always false with a held key.
    pub pass_client_key: bool,
    /// Empty: every model.
    pub serves: Vec<Pattern>,
    pub max_in_flight: Option<u32>,
    /// Empty: the system's roots.
    pub roots: Vec<CertificateDer<'static>>,
    /// Speak HTTP/2 without TLS to an `http` URL. Over TLS the version is negotiated.
    pub h2c: bool,
    pub request_usage: bool,
    /// Paths that a held key may reach beside inference, stored-response and model-list paths.
    pub allow_paths: Vec<Pattern>,
    /// By the name that clients ask for.
    pub models: BTreeMap<Text, Model>,
}

/// The header that carries an upstream's key, ready to send.
#[derive(Clone, Debug)]
pub struct HeldKey {
    pub header: HeaderName,
    /// Marked sensitive, so that it prints as such.
    pub value: HeaderValue,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    /// What this upstream calls it.
    pub name: Option<Text>,
    pub prices: Option<Prices>,
}

/// US dollars per million tokens. The two cache prices default to `input`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    pub output: f64,
}

#[derive(Clone, Debug)]
pub struct Route {
    pub name: Text,
    /// Starts with a slash and does not end in one.
    pub prefix: Option<String>,
    /// Empty: every model.
    pub models: Vec<Pattern>,
    /// Indices into [`Config::upstreams`]. Never empty.
    pub upstreams: Vec<usize>,
    pub fallback: Vec<usize>,
    pub objective: Objective,
    pub slo: Slo,
    /// Hedges earned per request; `None` when hedging is off.
    pub hedge_budget: Option<f64>,
    /// `None` where the user set none: [`DEFAULT_TIMEOUT`] then holds, and causes no failover.
    pub first_token_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub response_timeout: Option<Duration>,
    pub max_hold: Duration,
}

/// The official SDKs' own timeout, so that the proxy never gives up before its client would.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

impl Default for Route {
    fn default() -> Self {
        Self {
            name: "default".into(),
            prefix: None,
            models: Vec::new(),
            upstreams: Vec::new(),
            fallback: Vec::new(),
            objective: Objective::default(),
            slo: Slo::default(),
            hedge_budget: None,
            first_token_timeout: None,
            idle_timeout: None,
            response_timeout: None,
            max_hold: Duration::from_secs(10),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    #[default]
    Ttft,
    Ttfv,
    E2e,
    Tps,
    Cost,
    Order,
}

impl Objective {
    pub const ALL: [Self; 6] = [Self::Ttft, Self::Ttfv, Self::E2e, Self::Tps, Self::Cost, Self::Order];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ttft => "ttft",
            Self::Ttfv => "ttfv",
            Self::E2e => "e2e",
            Self::Tps => "tps",
            Self::Cost => "cost",
            Self::Order => "order",
        }
    }
}

/// What an upstream must meet for the `cost` objective to choose it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slo {
    pub ttft_p95: Option<Duration>,
    pub ttfv_p95: Option<Duration>,
    pub e2e_p95: Option<Duration>,
    pub tps_p5: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Client {
    pub name: Text,
    pub key: Secret,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub request_body: usize,
    pub buffered_bodies: usize,
    pub request_headers: usize,
    pub header_timeout: Duration,
    pub measured_event: usize,
    pub connect_timeout: Duration,
    pub drain_timeout: Duration,
    pub labelled_models: usize,
    /// Client connections open at once.
    pub client_connections: usize,
    /// How long a client may stop sending its request, or stop reading its answer.
    pub client_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_body: 64 << 20,
            buffered_bodies: 1 << 30,
            request_headers: 64 << 10,
            header_timeout: Duration::from_secs(75),
            measured_event: 8 << 20,
            connect_timeout: Duration::from_secs(5),
            drain_timeout: Duration::from_secs(300),
            labelled_models: 100,
            client_connections: 50_000,
            client_timeout: Duration::from_secs(60),
        }
    }
}

/// Histogram bounds, ascending. `None`: the built-in ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Buckets {
    pub seconds: Option<Vec<f64>>,
    pub tokens_per_second: Option<Vec<f64>>,
}

/// How much history is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    pub max_age: Duration,
    pub max_bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_age: Duration::from_secs(30 * 24 * 3600), max_bytes: 5 << 30 }
    }
}

/// Small streamed requests to upstreams that have had no traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct Probes {
    /// Asked of every upstream that serves them. Never empty.
    pub models: Vec<Text>,
    pub interval: Duration,
    /// Per upstream, in any one UTC day.
    pub daily_cap: u32,
}

/// Text that must reach no log.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret")
    }
}

impl Upstream {
    /// The URL's host name, whatever the port, in one spelling.
    pub fn host(&self) -> String {
        self.url.host().unwrap_or_default().trim_end_matches('.').to_ascii_lowercase()
    }

    pub fn serves(&self, model: &str) -> bool {
        self.serves.is_empty() || self.serves.iter().any(|pattern| pattern.matches(model))
    }

    pub fn prices(&self, model: &str) -> Option<Prices> {
        self.models.get(model)?.prices
    }
}
