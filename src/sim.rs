//! A simulated provider on loopback, for `demo` and tests. It speaks Chat Completions and lists its models.

mod answer;
mod cache;
mod script;
mod serve;

use std::time::Duration;

#[cfg(test)]
pub use script::Author;
pub use serve::Running;

/// A provider's region. The default has no models, no noise and no faults.
#[derive(Clone, Debug, Default)]
pub struct Provider {
    pub models: Vec<Model>,
    /// The network's share of every wait.
    pub distance: Duration,
    /// `None`: every time and length is exactly its model's.
    pub noise: Option<Noise>,
    pub brownout: Option<Brownout>,
    /// Request fields that are refused with 400, as some servers refuse `stream_options` or `max_tokens`.
    pub unsupported: Vec<&'static str>,
}

/// Token `n`, counted from 0 with reasoning first, is sent at `first_token + prefill + n / tokens_per_second`.
#[derive(Clone, Debug)]
pub struct Model {
    pub name: &'static str,
    pub first_token: Duration,
    /// Per 1,000 prompt tokens that are not in the cache. Four bytes of text are a token.
    pub prefill: Duration,
    /// Infinity sends the whole answer at once.
    pub tokens_per_second: f64,
    /// Streamed as `reasoning_content` before the answer.
    pub reasoning_tokens: u32,
    /// The request's `max_tokens` may cut it short.
    pub answer_tokens: u32,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            name: "sim",
            first_token: Duration::ZERO,
            prefill: Duration::ZERO,
            tokens_per_second: f64::INFINITY,
            reasoning_tokens: 0,
            answer_tokens: 50,
        }
    }
}

/// Log-normal noise around a model's figures, which are then the medians, and everyday faults.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub seed: u64,
    /// The first token's p95 over its p50. Real providers show about 2.15.
    pub tail: f64,
    /// The share of requests that fail: with 429 or 500, or by breaking off in the middle of the answer.
    pub failures: f64,
    /// The share of tool calls whose arguments are not JSON.
    pub invalid_tool_calls: f64,
}

/// A spell of slowness that comes back.
#[derive(Clone, Copy, Debug)]
pub struct Brownout {
    /// From the provider's start.
    pub begins: Duration,
    pub lasts: Duration,
    /// From one beginning to the next.
    pub period: Duration,
    /// Added to the wait for the first token. Tokens also come at half their speed.
    pub queueing: Duration,
    /// The share of requests that get 503. It needs [`Noise`], which holds the seed.
    pub refusals: f64,
}

impl Brownout {
    fn covers(&self, uptime: Duration) -> bool {
        uptime
            .checked_sub(self.begins)
            .is_some_and(|since| since.as_millis() % self.period.as_millis().max(1) < self.lasts.as_millis())
    }
}

#[cfg(test)]
mod tests;
