//! Which series each event goes to. No clock and no lock of its own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::FirstToken;
use super::labels::{Caller, Status, finish_reason};
use super::models::{Asked, EXPIRY, Model, Models};
use super::scope::{Scope, Scopes};
use super::series::{Series, Tokens};
use super::slo::{ended_without_token, verdicts};
use crate::config::{Buckets, Config, Slo};
use crate::measure::{Attempt, Outcome, PromptBand, Record, Source, Text};
use crate::wire::Api;

pub struct Store {
    pub process: Scope,
    upstreams: Scopes,
    /// What the configuration says of each upstream. Replaced whole by a reload.
    declared: Scopes,
    models: Models,
    slos: BTreeMap<Text, Slo>,
    buckets: Arc<Buckets>,
}

/// A copy of the series that have no `model` label.
pub struct Unmodelled {
    pub process: Scope,
    pub upstreams: Scopes,
    pub labelled_models: usize,
    pub model_label_overflows: u64,
}

impl Store {
    pub fn new(config: &Config, now: Instant) -> Self {
        let buckets = Arc::default();
        let mut process = Scope::new(&buckets, now);
        process.note(Series::BuildInfo, 1.0);
        process.note(Series::LastReloadSuccessful, 1.0);
        process.note(Series::Reloads { ok: true }, 0.0);
        process.note(Series::Reloads { ok: false }, 0.0);
        let (upstreams, declared, slos) = Default::default();
        let mut store = Self { process, upstreams, declared, models: Models::new(), slos, buckets };
        store.reconfigure(config, now);
        store
    }

    pub fn reconfigure(&mut self, config: &Config, now: Instant) {
        self.buckets = Arc::new(config.buckets.clone());
        self.models.reconfigure(config, &self.buckets);
        self.process.note(Series::LabelledModelsLimit, config.limits.labelled_models as f64);
        let with_slo = config.routes.iter().filter(|route| route.slo != Slo::default());
        let old = std::mem::replace(&mut self.slos, with_slo.map(|route| (route.name.clone(), route.slo)).collect());
        // Alerts take these series to mean that the route has that objective.
        for (_, scope) in self.models.route_scopes().filter(|(route, _)| old.get(route) != self.slos.get(route)) {
            scope.values.retain(|series, _| !matches!(series, Series::SloRequests(_) | Series::SloMisses(_)));
        }
        self.declared.clear();
        for upstream in &config.upstreams {
            let scope = Scope::named(&mut self.declared, &upstream.name, &self.buckets, now);
            scope.note(Series::UpstreamInfo { region: upstream.region.clone().unwrap_or_default() }, 1.0);
            if let Some(limit) = upstream.max_in_flight {
                scope.note(Series::UpstreamMaxInFlight, limit.into());
            }
        }
    }

    pub fn first_token(&mut self, token: &FirstToken<'_>, now: Instant) {
        let scope = self.models.on_upstream(token.upstream, Asked::Accepted(token.model), now);
        scope.note(Series::Ttft(token.band), token.attempt_wait.as_secs_f64());
        self.models.on_route(token.route, token.model, now).note(Series::ClientTtft, token.client_wait.as_secs_f64());
    }

    pub fn first_visible(
        &mut self,
        upstream: &str,
        model: Option<&str>,
        band: PromptBand,
        wait: Duration,
        now: Instant,
    ) {
        self.models.on_upstream(upstream, Asked::Accepted(model), now).note(Series::Ttfv(band), wait.as_secs_f64());
    }

    pub fn record(&mut self, record: &Record, now: Instant) {
        let upstream = record.upstream.as_deref().unwrap_or_default();
        match record.source {
            Source::Traffic => {
                // The answer goes first: it may be what makes the model's name a label for the failed attempts.
                note_answer(self.models.on_upstream(upstream, asked(record), now), record);
                record.attempts.iter().for_each(|attempt| self.note_attempt(record, attempt, now));
                self.note_route(record, now);
            }
            Source::Probe => note_probe(self.models.on_upstream(upstream, asked(record), now), record),
            Source::Bench => {}
        }
    }

    pub fn expire(&mut self, now: Instant) {
        self.models.expire(now);
        self.upstreams.retain(|(_, scope)| now.duration_since(scope.last_used) < EXPIRY);
    }

    pub fn unmodelled(&self) -> Unmodelled {
        Unmodelled {
            process: self.process.clone(),
            upstreams: self.declared.iter().chain(&self.upstreams).cloned().collect(),
            labelled_models: self.models.pairs(),
            model_label_overflows: self.models.overflows(),
        }
    }

    pub fn model_names(&self) -> Vec<Text> {
        self.models.names()
    }

    pub fn model(&self, name: &str) -> Option<&Model> {
        self.models.get(name)
    }

    fn note_attempt(&mut self, record: &Record, attempt: &Attempt, now: Instant) {
        let scope = self.models.on_upstream(&attempt.upstream, asked(record), now);
        let route = record.route.clone().unwrap_or_default();
        scope.note(Series::Attempts(attempt.reason, attempt.outcome, Status::of(attempt.status), route), 1.0);
        let succeeded = attempt.outcome == Outcome::Ok;
        if record.stream && attempt.ttft_ms.is_none() && (!succeeded || ended_without_token(record)) {
            scope.note_millis(Series::AbandonedWait(attempt.outcome), Some(attempt.e2e_ms));
        }
        let waited = if record.stream { attempt.ttft_ms } else { succeeded.then_some(attempt.e2e_ms) };
        if let Some((waited, predicted)) = waited.zip(attempt.predicted_ms) {
            scope.note(Series::WaitPredictionRatio, waited / predicted);
        }

        let scope = Scope::named(&mut self.upstreams, &attempt.upstream, &self.buckets, now);
        scope.note_millis(Series::Dial("dns"), attempt.dns_ms);
        scope.note_millis(Series::Dial("tcp"), attempt.tcp_ms);
        scope.note_millis(Series::Dial("tls"), attempt.tls_ms);
        scope.note_millis(Series::RoundTrip, attempt.rtt_ms);
    }

    fn note_route(&mut self, record: &Record, now: Instant) {
        let Some(route) = record.route.as_ref().filter(|_| record.api != Api::Other) else { return };
        let model = record.model.as_deref();
        if ended_without_token(record) {
            let scope = self.models.on_route(route, model, now);
            scope.note_millis(Series::ClientAbandonedWait(record.outcome), record.e2e_ms);
        }
        if let Some(slo) = self.slos.get(route) {
            let scope = self.models.on_route(route, model, now);
            for (name, missed) in verdicts(slo, record) {
                scope.note(Series::SloRequests(name), 1.0);
                scope.note(Series::SloMisses(name), missed.into());
            }
        }
    }
}

fn asked(record: &Record) -> Asked<'_> {
    // Some gateways answer 200 to any name, and only then refuse it in the stream.
    let succeeded = record.outcome == Outcome::Ok && record.status.is_some_and(|status| (200..300).contains(&status));
    match record.api {
        Api::Other => Asked::Nothing,
        _ if succeeded || record.ttft_ms.is_some() => Asked::Accepted(record.model.as_deref()),
        _ => Asked::Unconfirmed(record.model.as_deref()),
    }
}

fn note_answer(scope: &mut Scope, record: &Record) {
    let caller = Caller::of(record);
    scope.note(Series::Requests(record.outcome, Status::of(record.status), caller.clone()), 1.0);
    if let Some(earlier_tries) = record.client_retry {
        scope.note(Series::ClientRetries(caller.clone()), (earlier_tries > 0).into());
    }
    let duration = Series::Duration { stream: record.stream, outcome: record.outcome };
    scope.note_millis(duration, answering_attempt(record).map(|attempt| attempt.e2e_ms));
    scope.note_millis(Series::MaxTokenGap, record.max_gap_ms);
    if let Some(speed) = record.tps {
        scope.note(Series::Speed, speed);
    }
    if let Some(reason) = &record.finish_reason {
        scope.note(Series::FinishReasons(finish_reason(reason)), 1.0);
    }
    if let Some(calls @ 1..) = record.tool_calls {
        scope.note(Series::ToolCalls, calls.into());
        scope.note(Series::InvalidToolCalls, record.invalid_tool_calls.unwrap_or(0).into());
    }

    let source = record.token_source.unwrap_or_default();
    for (kind, count) in [
        (Tokens::Input, record.input_tokens),
        (Tokens::Cached, record.cached_tokens),
        (Tokens::CacheWrite, record.cache_write_tokens),
        (Tokens::Output, record.output_tokens),
        (Tokens::Reasoning, record.reasoning_tokens),
    ] {
        if let Some(count) = count {
            scope.note(Series::Tokens(kind, source, caller.clone()), count as f64);
        }
    }
    if let Some(cost) = record.cost_usd {
        scope.note(Series::Cost(caller), cost);
    }
}

fn note_probe(scope: &mut Scope, record: &Record) {
    scope.note(Series::Probes(record.outcome), 1.0);
    scope.note_millis(Series::ProbeTtft, record.ttft_ms);
    if let Some(cost) = record.cost_usd {
        scope.note(Series::ProbeCost, cost);
    }
}

/// Not always the last one: a hedge starts later, and can lose.
fn answering_attempt(record: &Record) -> Option<&Attempt> {
    let upstream = record.upstream.as_ref()?;
    record.attempts.iter().rev().find(|attempt| attempt.upstream == *upstream && attempt.outcome != Outcome::Cancelled)
}
