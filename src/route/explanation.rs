//! What the router believes, for `/api/routes` and for gauges.

use serde::Serialize;

use crate::config::Objective;
use crate::measure::Text;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Explanation {
    pub routes: Vec<RouteView>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RouteView {
    pub name: Text,
    pub objective: Objective,
    pub retries_left: u32,
    /// `None` when hedging is off.
    pub hedges_left: Option<u32>,
    /// In the configuration's order, fallbacks last.
    pub upstreams: Vec<MemberView>,
}

#[derive(Clone, Debug, Serialize)]
pub struct MemberView {
    pub name: Text,
    pub fallback: bool,
    /// Its part of the route's recent attempts, from 0 to 1. `None` before the first.
    pub share: Option<f64>,
    pub health: Condition,
    /// How long an ejection or a cooldown still lasts.
    pub available_in_ms: Option<f64>,
    pub in_flight: u32,
    pub max_in_flight: Option<u32>,
    /// What a new connection adds to a wait.
    pub dial_ms: Option<f64>,
    /// The most used first.
    pub predictions: Vec<Prediction>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Healthy,
    /// At its `max_in_flight`.
    Full,
    /// It asked for a pause with Retry-After.
    CoolingDown,
    /// Its ejection has run out, and one request decides whether it is back.
    Trial,
    Ejected,
}

/// Means for a request of this kind's usual size, sent now on an open connection.
#[derive(Clone, Debug, Serialize)]
pub struct Prediction {
    pub model: Option<Text>,
    pub reasoning_effort: Option<Text>,
    pub stream: bool,
    /// The size that the figures are for.
    pub prompt_tokens: u64,
    pub samples: u64,
    /// Since the last sample.
    pub age_ms: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub ttft_p95_ms: Option<f64>,
    pub ttfv_ms: Option<f64>,
    pub e2e_ms: Option<f64>,
    pub tps: Option<f64>,
    /// What each 1,000 prompt tokens add to the wait.
    pub prefill_ms_per_1k: Option<f64>,
    /// The standard error of the wait, as a part of it: 0.1 is 10%.
    pub doubt: Option<f64>,
    pub failure_rate: f64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UpstreamState {
    pub name: Text,
    pub in_flight: u32,
    /// As a whole, or for one of its models.
    pub ejected: bool,
    pub cooling_down: bool,
}
