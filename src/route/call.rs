//! What the proxy and the router say to each other about one request.

use std::time::Duration;

use super::Ticket;
use crate::measure::{Outcome, Reason, Text};
use crate::wire::Api;

/// Whether a connection to the named upstream is open and free, so that no dial is needed.
pub type Warm<'a> = &'a dyn Fn(&str) -> bool;

/// A request, as far as routing depends on it.
#[derive(Clone, Copy)]
pub struct Demand<'a> {
    pub route: &'a str,
    /// As asked for, before any rename.
    pub model: Option<&'a str>,
    pub reasoning_effort: Option<&'a str>,
    pub api: Api,
    pub stream: bool,
    pub prompt_tokens: u64,
    pub max_output_tokens: Option<u64>,
    pub conversation: Option<u64>,
    /// A hash of the client's own key, the same on every replica. It matters only where that key is passed through.
    pub credential: u64,
    pub placement: Placement<'a>,
    pub hedgeable: bool,
    pub warm: Warm<'a>,
}

impl Default for Demand<'_> {
    fn default() -> Self {
        Self {
            route: "default",
            model: None,
            reasoning_effort: None,
            api: Api::Chat,
            stream: true,
            prompt_tokens: 0,
            max_output_tokens: None,
            conversation: None,
            credential: 0,
            placement: Placement::Balanced,
            hedgeable: true,
            warm: &|_| true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement<'a> {
    /// Wherever the route's objective is best met.
    Balanced,
    /// Where the response or conversation with this id was made.
    Stored(&'a str),
    /// The route's first upstream that serves the model.
    First,
    /// This upstream, whatever the route and its health: for probes.
    Exactly(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Also when a reload has just removed the route.
    NoUpstreamServesModel,
    /// Every upstream that could answer is at its `max_in_flight`.
    AllFull,
}

/// Where to send one attempt.
#[derive(Debug)]
pub struct Choice {
    pub ticket: Ticket,
    pub upstream: Text,
    pub reason: Reason,
    /// The expected wait for the first token, or for the end of an answer that is not streamed.
    pub predicted: Option<Duration>,
    /// When the first token counts as late, from the start of this attempt. `None`: do not hedge.
    pub hedge_after: Option<Duration>,
    /// Other attempts open on that upstream.
    pub in_flight: u32,
}

/// Why another attempt is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// An attempt failed. Costs a retry.
    Failover,
    /// An upstream does not have the model or the path. Costs a retry, but a mistyped name cannot use up all of them.
    NotServed,
    /// An attempt got no connection, so it put no load on anyone. Free.
    FailedDial,
    /// An upstream does not know the stored state that the request names. Free.
    Search,
    /// The first token is late. Costs a hedge.
    Hedge,
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub outcome: Outcome,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    pub output_tokens: Option<u64>,
    pub tps: Option<f64>,
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    /// A slow client held the answer back, so its length in time says nothing about the upstream.
    pub client_held_back: bool,
}

/// An ejection has begun or ended.
#[derive(Debug, PartialEq, Eq)]
pub struct HealthChange {
    pub is_ejected: bool,
    /// `None`: the whole upstream.
    pub model: Option<Text>,
}
