//! Decides how a request will be answered, and when. No I/O and no clock.

use std::time::Duration;

use http::StatusCode;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::Value;

use super::Provider;
use super::cache::{BYTES_PER_TOKEN, PromptCache};

/// The standard normal distribution's 95th percentile.
const Z_95: f64 = 1.645;
const SPEED_TAIL: f64 = 1.2;
const LENGTH_TAIL: f64 = 1.5;

/// One answer, as it will be played.
#[derive(Clone, Debug)]
pub struct Script {
    pub serial: u64,
    pub model: &'static str,
    pub stream: bool,
    pub asks_usage: bool,
    pub first_token: Duration,
    pub tokens_per_second: f64,
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
    pub reasoning_tokens: u32,
    /// Reasoning included.
    pub output_tokens: u32,
    pub ending: Ending,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Stop,
    Length,
    ToolCall { name: String, valid: bool },
    BreaksOff,
}

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

pub struct Author {
    provider: Provider,
    random: SmallRng,
    cache: PromptCache,
    serial: u64,
}

impl Author {
    pub fn new(provider: Provider) -> Self {
        let random = SmallRng::seed_from_u64(provider.noise.map_or(0, |noise| noise.seed));
        Self { provider, random, cache: PromptCache::default(), serial: 0 }
    }

    pub fn write(&mut self, request: &Value, uptime: Duration) -> Result<Script, Refusal> {
        if let Some(field) = self.provider.unsupported.iter().find(|field| request.get(field).is_some()) {
            let hint = if *field == "max_tokens" { " Use 'max_completion_tokens' instead." } else { "" };
            return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("Unsupported parameter: '{field}'.{hint}")));
        }
        let Some(model) = self.provider.models.iter().find(|model| request["model"] == model.name).cloned() else {
            let names: Vec<_> = self.provider.models.iter().map(|model| model.name).collect();
            return Err(Refusal::new(StatusCode::NOT_FOUND, format!("No such model. Try {}.", names.join(", "))));
        };
        let (tail, failures, invalid_tool_calls) =
            self.provider.noise.map_or((1.0, 0.0, 0.0), |noise| (noise.tail, noise.failures, noise.invalid_tool_calls));
        let brownout = self.provider.brownout.filter(|brownout| brownout.covers(uptime));
        if self.happens(brownout.map_or(0.0, |brownout| brownout.refusals)) {
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "The region is overloaded."));
        }
        let breaks_off = match self.happens(failures).then(|| self.random.random_range(0..3)) {
            Some(0) => return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "Rate limit reached.")),
            Some(1) => return Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "The server had an error.")),
            fault => fault.is_some(),
        };

        let prompt = prompt_of(request);
        let prompt_tokens = prompt.len().div_ceil(BYTES_PER_TOKEN);
        let cached_tokens = self.cache.admit(model.name, &prompt);
        let work = model.first_token + model.prefill.mul_f64((prompt_tokens - cached_tokens) as f64 / 1000.0);
        let (queueing, pace) = brownout.map_or((Duration::ZERO, 1.0), |brownout| (brownout.queueing, 0.5));

        let reasoning_tokens = self.length(model.reasoning_tokens);
        let wanted = reasoning_tokens + self.length(model.answer_tokens);
        let limit = ["max_completion_tokens", "max_tokens"].iter().find_map(|field| request[field].as_u64());
        let allowed = limit.map_or(wanted, |limit| limit.min(wanted.into()) as u32);
        let (ending, output_tokens) = match request["tools"][0]["function"]["name"].as_str() {
            _ if breaks_off => (Ending::BreaksOff, allowed / 2),
            _ if allowed < wanted => (Ending::Length, allowed),
            Some(name) => (Ending::ToolCall { name: name.into(), valid: !self.happens(invalid_tool_calls) }, allowed),
            None => (Ending::Stop, allowed),
        };
        self.serial += 1;
        Ok(Script {
            serial: self.serial,
            model: model.name,
            stream: request["stream"] == true,
            asks_usage: request["stream_options"]["include_usage"] == true,
            first_token: self.provider.distance + (work + queueing).mul_f64(self.factor(tail)),
            tokens_per_second: model.tokens_per_second * pace * self.factor(SPEED_TAIL),
            prompt_tokens,
            cached_tokens,
            reasoning_tokens: reasoning_tokens.min(output_tokens),
            output_tokens,
            ending,
        })
    }

    fn happens(&mut self, share: f64) -> bool {
        self.provider.noise.is_some() && self.random.random::<f64>() < share
    }

    /// A factor whose median is 1 and whose 95th percentile is `tail`; without noise, 1.
    fn factor(&mut self, tail: f64) -> f64 {
        self.provider.noise.map_or(1.0, |_| tail.powf(self.random.sample::<f64, _>(StandardNormal) / Z_95))
    }

    fn length(&mut self, median: u32) -> u32 {
        (f64::from(median) * self.factor(LENGTH_TAIL)).ceil() as u32
    }
}

fn prompt_of(request: &Value) -> String {
    let contents = request["messages"].as_array().into_iter().flatten().map(|message| &message["content"]);
    contents
        .flat_map(|content| {
            let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
            content.as_str().into_iter().chain(parts)
        })
        .collect()
}
