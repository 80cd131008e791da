//! The catalogue: each metric's name, kind, help and labels. Every one of them is a promise to users' queries.

use super::buckets::Scale;
use super::labels::{Caller, Status};
use crate::measure::{Outcome, PromptBand, Reason, Text, TokenSource};

/// A metric, with the values of those labels that its scope does not give it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Series {
    // Of a model on an upstream.
    Requests(Outcome, Status, Caller),
    ClientRetries(Caller),
    Attempts(Reason, Outcome, Status, Text),
    Ttft(PromptBand),
    Ttfv(PromptBand),
    AbandonedWait(Outcome),
    Speed,
    MaxTokenGap,
    Duration { stream: bool, outcome: Outcome },
    WaitPredictionRatio,
    Tokens(Tokens, TokenSource, Caller),
    Cost(Caller),
    FinishReasons(&'static str),
    ToolCalls,
    InvalidToolCalls,
    Probes(Outcome),
    ProbeTtft,
    ProbeCost,

    // Of a model on a route.
    ClientTtft,
    ClientAbandonedWait(Outcome),
    SloRequests(&'static str),
    SloMisses(&'static str),

    // Of an upstream.
    UpstreamInfo { region: Text },
    UpstreamInFlight,
    UpstreamMaxInFlight,
    UpstreamEjected,
    UpstreamCoolingDown,
    Dial(&'static str),
    RoundTrip,

    // Of the process.
    BuildInfo,
    OpenRequests,
    OpenClientConnections,
    RefusedConnections(&'static str),
    LoopLag,
    Skipped(&'static str),
    DroppedRecords(&'static str),
    DroppedLogLines,
    LabelledModels,
    LabelledModelsLimit,
    ModelLabelOverflows,
    Reloads { ok: bool },
    LastReloadSuccessful,
    ClusterUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tokens {
    Input,
    Cached,
    CacheWrite,
    Output,
    Reasoning,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Counter,
    Gauge,
    Histogram(Scale),
}

pub struct Definition {
    /// Without the prefix.
    pub name: &'static str,
    pub kind: Kind,
    pub help: &'static str,
}

impl Series {
    #[rustfmt::skip] // One metric to an entry reads as the table that it is.
    pub fn definition(&self) -> Definition {
        use Kind::{Counter, Gauge, Histogram};
        use Scale::{Pauses, Ratios, Seconds, ShortDelays, TokensPerSecond};
        let (name, kind, help) = match self {
            Self::Requests(..) => ("requests_total", Counter,
                "Requests that have ended, under the upstream that answered."),
            Self::ClientRetries(_) => ("client_retries_total", Counter,
                "Requests that the client's SDK marked as a retry."),
            Self::Attempts(..) => ("attempts_total", Counter,
                "Tries at an upstream, by why it was chosen and how the try ended."),
            Self::Ttft(_) => ("ttft_seconds", Histogram(Seconds),
                "From the start of an attempt to its first generated output."),
            Self::Ttfv(_) => ("ttfv_seconds", Histogram(Seconds),
                "From the start of an attempt to the first output of the answer itself, after any reasoning."),
            Self::AbandonedWait(_) => ("abandoned_wait_seconds", Histogram(Seconds),
                "Length of streamed attempts that ended with no token."),
            Self::Speed => ("tokens_per_second", Histogram(TokensPerSecond),
                "Speed of a streamed answer, from its first output to its last."),
            Self::MaxTokenGap => ("max_token_gap_seconds", Histogram(Pauses),
                "The longest wait between two outputs of a streamed answer."),
            Self::Duration { .. } => ("request_duration_seconds", Histogram(Seconds),
                "From the start of the attempt that answered to the end of its response."),
            Self::WaitPredictionRatio => ("wait_prediction_ratio", Histogram(Ratios),
                "An attempt's real wait divided by the wait that the router predicted."),
            Self::Tokens(Tokens::Input, ..) => ("input_tokens_total", Counter,
                "Prompt tokens, including those read from and written to a cache."),
            Self::Tokens(Tokens::Cached, ..) => ("cached_tokens_total", Counter,
                "Prompt tokens read from the provider's cache."),
            Self::Tokens(Tokens::CacheWrite, ..) => ("cache_write_tokens_total", Counter,
                "Prompt tokens written to the provider's cache."),
            Self::Tokens(Tokens::Output, ..) => ("output_tokens_total", Counter,
                "Generated tokens, including reasoning."),
            Self::Tokens(Tokens::Reasoning, ..) => ("reasoning_tokens_total", Counter,
                "Generated tokens that were reasoning."),
            Self::Cost(_) => ("cost_usd_total", Counter,
                "Cost of answers in US dollars, at the configured prices."),
            Self::FinishReasons(_) => ("finish_reasons_total", Counter,
                "Answers by why the model stopped."),
            Self::ToolCalls => ("tool_calls_total", Counter,
                "Tool calls in answers."),
            Self::InvalidToolCalls => ("invalid_tool_calls_total", Counter,
                "Tool calls whose arguments are not JSON."),
            Self::Probes(_) => ("probes_total", Counter,
                "Probes that have ended. They are in no other count of requests."),
            Self::ProbeTtft => ("probe_ttft_seconds", Histogram(Seconds),
                "Time to the first token of probes."),
            Self::ProbeCost => ("probe_cost_usd_total", Counter,
                "Cost of probes in US dollars, at the configured prices."),

            Self::ClientTtft => ("client_ttft_seconds", Histogram(Seconds),
                "The application's whole wait for its first token, failovers included."),
            Self::ClientAbandonedWait(_) => ("client_abandoned_wait_seconds", Histogram(Seconds),
                "The application's whole wait in streamed requests that ended with no token."),
            Self::SloRequests(_) => ("slo_requests_total", Counter,
                "Requests judged against one of their route's service-level objectives."),
            Self::SloMisses(_) => ("slo_misses_total", Counter,
                "Requests that missed one of their route's service-level objectives."),

            Self::UpstreamInfo { .. } => ("upstream_info", Gauge,
                "Always 1: a configured upstream and its region."),
            Self::UpstreamInFlight => ("upstream_in_flight", Gauge,
                "Attempts open on an upstream."),
            Self::UpstreamMaxInFlight => ("upstream_max_in_flight", Gauge,
                "The configured limit on attempts open on an upstream."),
            Self::UpstreamEjected => ("upstream_ejected", Gauge,
                "1 while an upstream, or one of its models, is out of use after failures."),
            Self::UpstreamCoolingDown => ("upstream_cooling_down", Gauge,
                "1 while an upstream's rate limit is being waited out."),
            Self::Dial(_) => ("upstream_dial_seconds", Histogram(ShortDelays),
                "Time to open a connection to an upstream, by phase."),
            Self::RoundTrip => ("upstream_rtt_seconds", Histogram(ShortDelays),
                "For each attempt, the round trip of its connection's TCP handshake."),

            Self::BuildInfo => ("build_info", Gauge,
                "Always 1: the running version."),
            Self::OpenRequests => ("requests_in_flight", Gauge,
                "Requests that have begun and not ended."),
            Self::OpenClientConnections => ("open_client_connections", Gauge,
                "Connections from clients."),
            Self::RefusedConnections(_) => ("refused_connections_total", Counter,
                "Connections from clients that were not served."),
            Self::LoopLag => ("event_loop_lag_seconds", Histogram(ShortDelays),
                "How long a task waited for its turn on a worker. Measured times can be late by as much."),
            Self::Skipped(_) => ("skipped_measurements_total", Counter,
                "Answers that were forwarded without being read in full."),
            Self::DroppedRecords(_) => ("dropped_records_total", Counter,
                "Records that a sink could not take or deliver."),
            Self::DroppedLogLines => ("dropped_log_lines_total", Counter,
                "Lines of the process's own log that standard error did not take."),
            Self::LabelledModels => ("labelled_models", Gauge,
                "Pairs of upstream and model that have labels of their own."),
            Self::LabelledModelsLimit => ("labelled_models_limit", Gauge,
                "The configured limit on labelled pairs of upstream and model."),
            Self::ModelLabelOverflows => ("model_label_overflows_total", Counter,
                "Observations filed under the model \"other\" because that limit was reached."),
            Self::Reloads { .. } => ("config_reloads_total", Counter,
                "Reloads of the configuration."),
            Self::LastReloadSuccessful => ("config_last_reload_successful", Gauge,
                "0 while the last reload has failed and an older configuration is running."),
            Self::ClusterUp => ("cluster_up", Gauge,
                "1 while the store that replicas share is answering."),
        };
        Definition { name, kind, help }
    }

    pub fn labels(&self) -> Vec<(&'static str, String)> {
        let one = |name, value: &str| vec![(name, value.to_owned())];
        let caller = |caller: &Caller| [one("route", &caller.route), one("app", &caller.app)].concat();
        let ending =
            |outcome: &Outcome, status: &Status| vec![("outcome", outcome.as_str().into()), ("status", status.text())];
        match self {
            Self::Requests(outcome, status, who) => [caller(who), ending(outcome, status)].concat(),
            Self::Attempts(reason, outcome, status, route) => {
                [one("route", route), one("reason", reason.as_str()), ending(outcome, status)].concat()
            }
            Self::ClientRetries(who) | Self::Cost(who) => caller(who),
            Self::Tokens(_, source, who) => [caller(who), one("token_source", source.as_str())].concat(),
            Self::Ttft(band) | Self::Ttfv(band) => one("prompt", band.as_str()),
            Self::AbandonedWait(outcome) | Self::ClientAbandonedWait(outcome) | Self::Probes(outcome) => {
                one("outcome", outcome.as_str())
            }
            Self::Duration { stream, outcome } => {
                vec![("stream", stream.to_string()), ("outcome", outcome.as_str().into())]
            }
            Self::FinishReasons(reason) => one("finish_reason", reason),
            Self::RefusedConnections(reason) | Self::Skipped(reason) => one("reason", reason),
            Self::SloRequests(slo) | Self::SloMisses(slo) => one("slo", slo),
            Self::UpstreamInfo { region } => one("region", region),
            Self::Dial(phase) => one("phase", phase),
            Self::BuildInfo => one("version", env!("CARGO_PKG_VERSION")),
            Self::DroppedRecords(sink) => one("sink", sink),
            Self::Reloads { ok } => one("result", if *ok { "success" } else { "failure" }),
            _ => Vec::new(),
        }
    }
}
