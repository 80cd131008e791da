//! Streamed chat requests to one model on one upstream, in the dialect that it takes. Probes use it too.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use super::Prompt;
use crate::config::{Upstream, quote};
use crate::measure::{Outcome, Source, Text};
use crate::proxy::{Direct, Order, Sent};
use crate::queue::lock;

pub struct Caller {
    upstream: Text,
    model: Text,
    source: Source,
    /// Those that it may take, the next to try first. One is left once a request has been accepted, or refused in all.
    dialects: Mutex<Vec<Dialect>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Dialect {
    limit_field: &'static str,
    asks_usage: bool,
}

/// `max_tokens` first: a server that does not know the newer name may ignore it, and the cost would have no bound.
const DIALECTS: [Dialect; 4] = [
    Dialect { limit_field: "max_tokens", asks_usage: true },
    Dialect { limit_field: "max_completion_tokens", asks_usage: true },
    Dialect { limit_field: "max_tokens", asks_usage: false },
    Dialect { limit_field: "max_completion_tokens", asks_usage: false },
];

impl Caller {
    pub fn new(upstream: Text, model: Text, source: Source) -> Self {
        Self { upstream, model, source, dialects: Mutex::new(DIALECTS.into()) }
    }

    /// Nothing is retried, except that a first request refused as malformed is put in the other dialects.
    pub async fn ask(&self, direct: &Direct, prompt: &Prompt, tag: u64, timeout: Duration) -> Sent {
        self.ask_within(direct, prompt, tag, timeout, || true).await
    }

    /// Asks `may_send_again` before each request after the first. A search that it cuts short goes on in the next call.
    pub async fn ask_within(
        &self,
        direct: &Direct,
        prompt: &Prompt,
        tag: u64,
        timeout: Duration,
        mut may_send_again: impl FnMut() -> bool,
    ) -> Sent {
        let mut untried = lock(&self.dialects).clone();
        let first = untried.remove(0);
        let (mut dialect, mut real_cause) = (first, None);
        loop {
            let sent = direct
                .send(Order { has_other_forms: !untried.is_empty(), ..self.order(prompt, tag, dialect, timeout) })
                .await;
            if !matches!(sent.record.status, Some(400 | 422)) {
                if sent.error.is_none() {
                    *lock(&self.dialects) = vec![dialect];
                }
                return sent;
            }
            let error = sent.error.as_deref().unwrap_or_default();
            let Some(next) = next_dialect(dialect, &mut untried, error) else {
                let (dialect, sent) = real_cause.unwrap_or((first, sent));
                self.narrow_to(vec![dialect]);
                return sent;
            };
            if !may_send_again() {
                self.narrow_to([vec![next], untried].concat());
                return sent;
            }
            // Where every dialect fails, the one that drew no complaint is the server's, and its error is the news.
            if !error.contains(dialect.limit_field) && !blames_usage(error) {
                real_cause.get_or_insert((dialect, sent));
            }
            dialect = next;
        }
    }

    /// Unless another request has settled it meanwhile.
    fn narrow_to(&self, left: Vec<Dialect>) {
        let mut dialects = lock(&self.dialects);
        if dialects.len() > 1 {
            *dialects = left;
        }
    }

    fn order(&self, prompt: &Prompt, tag: u64, dialect: Dialect, timeout: Duration) -> Order<'_> {
        let mut body = Value::Object(prompt.tagged(tag));
        body["model"] = self.model.as_str().into();
        body["stream"] = true.into();
        body[dialect.limit_field] = prompt.max_output_tokens.into();
        if dialect.asks_usage {
            body["stream_options"] = json!({"include_usage": true});
        }
        let (upstream, path) = (self.upstream.as_str(), "/v1/chat/completions");
        Order {
            upstream,
            path,
            body: body.to_string().into(),
            source: self.source,
            run: None,
            case: None,
            timeout,
            has_other_forms: false,
        }
    }
}

/// The one that the refusal hints at, or else any: not every server says what it dislikes.
fn next_dialect(refused: Dialect, untried: &mut Vec<Dialect>, error: &str) -> Option<Dialect> {
    let hinted = untried.iter().position(|next| blames_usage(error) && next.limit_field == refused.limit_field);
    (!untried.is_empty()).then(|| untried.remove(hinted.unwrap_or(0)))
}

fn blames_usage(error: &str) -> bool {
    error.contains("stream_options") || error.contains("include_usage")
}

/// Why a request failed, for a terminal. A message that could echo a key is left out.
pub fn failure(sent: &Sent, upstream: &Upstream) -> String {
    let outcome = sent.record.outcome.as_str();
    let error = sent.error.as_deref().unwrap_or_default();
    let body: Value = serde_json::from_str(error).unwrap_or_default();
    let message = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]];
    let key = upstream.key.as_ref().and_then(|key| key.value.to_str().ok()?.rsplit(' ').next());
    let is_safe =
        |message: &&str| !message.to_lowercase().contains("key") && key.is_none_or(|key| !message.contains(key));
    // Where no upstream answered, the text is the proxy's own.
    let own = (sent.record.outcome != Outcome::HttpError && !error.is_empty()).then_some(error);
    let message =
        message.into_iter().find_map(Value::as_str).or(own).filter(is_safe).map(|text| format!(": {}", quote(text)));
    match sent.record.status {
        Some(status @ (401 | 403)) if key.is_some() => format!("status {status}: its key was rejected"),
        Some(status @ (401 | 403)) => format!("status {status}: it wants a key. Use --api-key-env, or `api_key_env`"),
        Some(status) if sent.record.outcome == Outcome::HttpError => {
            format!("status {status}{}", message.unwrap_or_default())
        }
        _ => format!("{outcome}{}", message.unwrap_or_default()),
    }
}
