//! A record as spans: one for the request, with OpenTelemetry's GenAI attributes, and a child for each attempt.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::proto::{self, AnyValue, Array, Event, KeyValue, Span, Value};
use crate::export::trace_context::Parent;
use crate::measure::{Attempt, Outcome, Record};
use crate::wire::Api;

/// A request that was sampled.
pub struct Traced {
    pub record: Arc<Record>,
    pub trace_id: [u8; 16],
    pub parent: Option<Parent>,
}

pub fn export_request(resource: &BTreeMap<String, String>, batch: &[Traced]) -> proto::ExportRequest {
    let attributes = attributes(resource.iter().map(|(key, value)| (key.as_str(), text(Some(value)))));
    let scope = proto::Scope { name: "firstlight".into(), version: env!("CARGO_PKG_VERSION").into() };
    let scope_spans = proto::ScopeSpans { scope: Some(scope), spans: batch.iter().flat_map(Traced::spans).collect() };
    let spans = proto::ResourceSpans { resource: Some(proto::Resource { attributes }), scope_spans: vec![scope_spans] };
    proto::ExportRequest { resource_spans: vec![spans] }
}

impl Traced {
    pub fn span_count(&self) -> usize {
        1 + self.record.attempts.len()
    }

    fn spans(&self) -> Vec<Span> {
        let record = &*self.record;
        let mut request = Span {
            kind: proto::KIND_SERVER,
            name: request_name(record),
            attributes: request_attributes(record),
            events: self.events(0.0, [record.ttfb_ms, record.ttft_ms, record.ttfv_ms]),
            ..self.span(0.0, record.e2e_ms.unwrap_or(0.0), record.outcome)
        };
        if let Some(parent) = &self.parent {
            request.parent_span_id = parent.span_id.into();
            request.flags |= proto::FLAG_PARENT_IS_REMOTE;
        }
        let child = |attempt: &Attempt| Span {
            kind: proto::KIND_CLIENT,
            name: format!("attempt {}", attempt.upstream),
            parent_span_id: request.span_id.clone(),
            attributes: attempt_attributes(attempt),
            events: self.events(attempt.start_ms, [attempt.ttfb_ms, attempt.ttft_ms, attempt.ttfv_ms]),
            ..self.span(attempt.start_ms, attempt.start_ms + attempt.e2e_ms, attempt.outcome)
        };
        let mut spans: Vec<_> = record.attempts.iter().map(child).collect();
        spans.push(request);
        spans
    }

    fn span(&self, start_ms: f64, end_ms: f64, outcome: Outcome) -> Span {
        Span {
            trace_id: self.trace_id.into(),
            span_id: rand::random_range(1..=u64::MAX).to_be_bytes().into(),
            trace_state: self.parent.as_ref().and_then(|parent| parent.state.as_deref()).unwrap_or_default().into(),
            flags: proto::FLAG_SAMPLED | proto::FLAG_KNOWS_IF_PARENT_IS_REMOTE,
            start_time_unix_nano: self.unix_nanos(start_ms),
            end_time_unix_nano: self.unix_nanos(end_ms),
            status: is_error(outcome).then_some(proto::Status { code: proto::STATUS_ERROR }),
            ..Span::default()
        }
    }

    fn events(&self, start_ms: f64, times: [Option<f64>; 3]) -> Vec<Event> {
        let named = ["firstlight.response_head", "firstlight.first_token", "firstlight.first_visible"].into_iter();
        let event = |(name, at): (&str, Option<f64>)| {
            Some(Event { name: name.into(), time_unix_nano: self.unix_nanos(start_ms + at?) })
        };
        named.zip(times).filter_map(event).collect()
    }

    /// Kept inside the request's span, which an upload's early start or a sum of rounded times would leave.
    fn unix_nanos(&self, millis: f64) -> u64 {
        let millis = millis.min(self.record.e2e_ms.unwrap_or(0.0)).max(0.0);
        u64::try_from(self.record.time.as_nanosecond()).unwrap_or(0).saturating_add((millis * 1e6).round() as u64)
    }
}

/// The operation, and the provider whose API it is: a proxy cannot know who really runs the model.
fn operation(api: Api) -> Option<(&'static str, &'static str)> {
    match api {
        Api::Chat | Api::Responses => Some(("chat", "openai")),
        Api::Completions => Some(("text_completion", "openai")),
        Api::Embeddings => Some(("embeddings", "openai")),
        Api::Messages => Some(("chat", "anthropic")),
        Api::Gemini => Some(("generate_content", "gcp.gen_ai")),
        Api::Other => None,
    }
}

fn request_name(record: &Record) -> String {
    match (operation(record.api), &record.model) {
        (Some((operation, _)), Some(model)) => format!("{operation} {model}"),
        (Some((operation, _)), None) => operation.into(),
        (None, _) => "forward".into(),
    }
}

fn request_attributes(record: &Record) -> Vec<KeyValue> {
    let (operation, provider) = operation(record.api).unzip();
    let reason = text(record.finish_reason.as_ref());
    attributes([
        ("gen_ai.operation.name", text(operation)),
        ("gen_ai.provider.name", text(provider)),
        ("gen_ai.request.model", text(record.model.as_ref())),
        ("gen_ai.request.stream", record.stream.then_some(Value::Bool(true))),
        ("gen_ai.request.reasoning.level", text(record.reasoning_effort.as_ref())),
        ("gen_ai.response.model", text(record.served_model.as_ref())),
        ("gen_ai.response.finish_reasons", reason.map(|one| Value::Array(Array { values: vec![any(one)] }))),
        ("gen_ai.response.time_to_first_chunk", record.ttft_ms.map(|millis| Value::Double(millis / 1000.0))),
        ("gen_ai.usage.input_tokens", int(record.input_tokens)),
        ("gen_ai.usage.cache_read.input_tokens", int(record.cached_tokens)),
        ("gen_ai.usage.cache_write.input_tokens", int(record.cache_write_tokens)),
        ("gen_ai.usage.output_tokens", int(record.output_tokens)),
        ("gen_ai.usage.reasoning.output_tokens", int(record.reasoning_tokens)),
        ("http.response.status_code", int(record.status)),
        ("error.type", error_type(record.outcome, record.status)),
        ("firstlight.id", text(Some(&record.id))),
        ("firstlight.route", text(record.route.as_ref())),
        ("firstlight.app", text(record.app.as_ref())),
        ("firstlight.api", text(Some(record.api.as_str()))),
        ("firstlight.client_retry", int(record.client_retry)),
        ("firstlight.service_tier", text(record.service_tier.as_ref())),
        ("firstlight.upstream", text(record.upstream.as_ref())),
        ("firstlight.region", text(record.region.as_ref())),
        ("firstlight.provider_request_id", text(record.provider_request_id.as_ref())),
        ("firstlight.fingerprint", text(record.fingerprint.as_ref())),
        ("firstlight.outcome", text(Some(record.outcome.as_str()))),
        ("firstlight.tool_calls", int(record.tool_calls)),
        ("firstlight.invalid_tool_calls", int(record.invalid_tool_calls)),
        ("firstlight.ttft_ms", record.ttft_ms.map(Value::Double)),
        ("firstlight.ttfv_ms", record.ttfv_ms.map(Value::Double)),
        ("firstlight.tps", record.tps.map(Value::Double)),
        ("firstlight.e2e_tps", record.e2e_tps.map(Value::Double)),
        ("firstlight.max_gap_ms", record.max_gap_ms.map(Value::Double)),
        ("firstlight.token_source", text(record.token_source.map(|source| source.as_str()))),
        ("firstlight.cost_usd", record.cost_usd.map(Value::Double)),
    ])
}

/// None of GenAI's attributes, so that a backend counts each call and its tokens once.
fn attempt_attributes(attempt: &Attempt) -> Vec<KeyValue> {
    attributes([
        ("http.response.status_code", int(attempt.status)),
        ("error.type", error_type(attempt.outcome, attempt.status)),
        ("firstlight.upstream", text(Some(&attempt.upstream))),
        ("firstlight.reason", text(Some(attempt.reason.as_str()))),
        ("firstlight.outcome", text(Some(attempt.outcome.as_str()))),
        ("firstlight.predicted_ms", attempt.predicted_ms.map(Value::Double)),
        ("firstlight.ttft_ms", attempt.ttft_ms.map(Value::Double)),
        ("firstlight.dns_ms", attempt.dns_ms.map(Value::Double)),
        ("firstlight.tcp_ms", attempt.tcp_ms.map(Value::Double)),
        ("firstlight.tls_ms", attempt.tls_ms.map(Value::Double)),
        ("firstlight.rtt_ms", attempt.rtt_ms.map(Value::Double)),
    ])
}

/// A client that leaves, and a hedge that loses, have made a choice and not a mistake.
fn is_error(outcome: Outcome) -> bool {
    !matches!(outcome, Outcome::Ok | Outcome::ClientAbort | Outcome::Cancelled)
}

fn error_type(outcome: Outcome, status: Option<u16>) -> Option<Value> {
    match (outcome, status) {
        (Outcome::HttpError, Some(status)) => text(Some(status.to_string())),
        _ => text(is_error(outcome).then(|| outcome.as_str())),
    }
}

/// What did not happen is left out.
fn attributes<'a>(pairs: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> Vec<KeyValue> {
    pairs.into_iter().filter_map(|(key, value)| Some(KeyValue { key: key.into(), value: Some(any(value?)) })).collect()
}

fn any(value: Value) -> AnyValue {
    AnyValue { value: Some(value) }
}

fn text(value: Option<impl AsRef<str>>) -> Option<Value> {
    value.map(|text| Value::String(text.as_ref().into()))
}

fn int(value: Option<impl Into<u64>>) -> Option<Value> {
    value.map(|number| Value::Int(i64::try_from(number.into()).unwrap_or(i64::MAX)))
}
