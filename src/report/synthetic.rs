//! Seeded, provider-like records for tests and benchmarks.

use compact_str::format_compact;
use jiff::{SignedDuration, Timestamp};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::measure::{Attempt, Outcome, Reason, Record, TokenSource};
use crate::wire::Api;

/// The spread of the logarithm that puts p95 at 2.15 times p50, as hosted models' first tokens are.
const NOISE: f64 = 0.4654;

/// One model on one upstream.
#[derive(Clone, Copy)]
pub struct Provider {
    pub model: &'static str,
    pub upstream: &'static str,
    pub fixed_ms: f64,
    pub prefill_ms_per_1k: f64,
    pub reasoning_ms: f64,
    pub tps: f64,
    pub usd_per_million: f64,
}

impl Provider {
    pub const TYPICAL: Self = Self {
        model: "chat",
        upstream: "east",
        fixed_ms: 250.0,
        prefill_ms_per_1k: 40.0,
        reasoning_ms: 0.0,
        tps: 80.0,
        usd_per_million: 2.0,
    };
}

pub struct Traffic {
    pub random: Xoshiro256PlusPlus,
    pub now: Timestamp,
    pub interval: SignedDuration,
}

impl Traffic {
    /// A request a second from 2026-01-05T00:00:00Z, a Monday.
    pub fn new(seed: u64) -> Self {
        let now = Timestamp::constant(1_767_571_200, 0);
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), now, interval: SignedDuration::from_secs(1) }
    }

    /// A factor whose median is 1.
    pub fn noise(&mut self, spread: f64) -> f64 {
        (self.random.sample::<f64, _>(StandardNormal) * spread).exp()
    }

    /// A successful streamed request, `slowness` times as slow as is usual for the provider.
    pub fn request(&mut self, provider: &Provider, prompt_tokens: u64, slowness: f64) -> Record {
        let rounded = |value: f64| (value * 1e3).round() / 1e3;
        let usual = provider.fixed_ms + provider.prefill_ms_per_1k * prompt_tokens as f64 / 1e3;
        let ttft = rounded(usual * slowness * self.noise(NOISE));
        let (tps, output_tokens) = (provider.tps / slowness * self.noise(0.2), (200.0 * self.noise(0.3)) as u64);
        let ttfv = rounded(ttft + provider.reasoning_ms * slowness);
        let e2e = rounded(ttfv + output_tokens as f64 / tps * 1e3);
        let attempt = Attempt {
            upstream: provider.upstream.into(),
            reason: Reason::Best,
            status: Some(200),
            predicted_ms: Some(rounded(usual)),
            rtt_ms: Some(0.25),
            ttfb_ms: Some(ttft),
            ttft_ms: Some(ttft),
            ttfv_ms: Some(ttfv),
            e2e_ms: e2e,
            ..Attempt::default()
        };
        let time = self.now;
        self.now = time.checked_add(self.interval).unwrap_or(time);
        Record {
            id: format_compact!("{:024x}", self.random.random::<u128>() >> 32),
            time,
            route: Some("default".into()),
            client_retry: Some(0),
            api: Api::Chat,
            stream: true,
            model: Some(provider.model.into()),
            upstream: Some(provider.upstream.into()),
            region: Some(provider.upstream.into()),
            in_flight: Some(self.random.random_range(0..20)),
            served_model: Some(format_compact!("{}-2026-01-01", provider.model)),
            provider_request_id: Some(format_compact!("req_{:032x}", self.random.random::<u128>())),
            fingerprint: Some("fp_44709d6fcb".into()),
            status: Some(200),
            finish_reason: Some("stop".into()),
            tool_calls: Some(0),
            invalid_tool_calls: Some(0),
            ttfb_ms: Some(ttft),
            ttft_ms: Some(ttft),
            ttfv_ms: Some(ttfv),
            last_token_ms: Some(e2e),
            e2e_ms: Some(e2e),
            tps: Some(rounded(tps)),
            e2e_tps: Some(rounded(output_tokens as f64 / e2e * 1e3)),
            max_gap_ms: Some(rounded(4e3 / tps * self.noise(NOISE))),
            input_tokens: Some(prompt_tokens),
            cached_tokens: Some(0),
            output_tokens: Some(output_tokens),
            token_source: Some(TokenSource::Reported),
            cost_usd: Some((prompt_tokens + 4 * output_tokens) as f64 * provider.usd_per_million / 1e6),
            estimated_prompt_tokens: Some(prompt_tokens),
            attempts: smallvec::smallvec![attempt],
            ..Record::default()
        }
    }

    /// Three models on four upstreams, prompts of all sizes, 1% errors, and a trace of its own for each request.
    pub fn mixed(&mut self) -> Record {
        let (model, fixed_ms, reasoning_ms, tps) =
            [("chat", 290.0, 0.0, 90.0), ("reasoner", 420.0, 2_500.0, 60.0), ("swift", 110.0, 0.0, 900.0)]
                [self.random.random_range(0..3)];
        let (upstream, distance) =
            [("us-east", 0.0), ("us-west", 38.0), ("eu", 98.0), ("asia", 207.0)][self.random.random_range(0..4)];
        let provider =
            Provider { model, upstream, fixed_ms: fixed_ms + distance, reasoning_ms, tps, ..Provider::TYPICAL };
        let prompt_tokens = (1_500.0 * self.noise(1.3)) as u64;
        let record = self.request(&provider, prompt_tokens, 1.0);
        let record = Record { trace_id: Some(format_compact!("{:032x}", self.random.random::<u128>())), ..record };
        if self.random.random_bool(0.01) { failed(record) } else { record }
    }
}

/// The same request, answered 503 after 20 ms.
pub fn failed(record: Record) -> Record {
    let (outcome, status) = (Outcome::HttpError, Some(503));
    let upstream = record.upstream.clone().unwrap_or_default();
    let attempts = smallvec::smallvec![Attempt { upstream, outcome, status, e2e_ms: 20.0, ..Attempt::default() }];
    let Record { id, time, route, trace_id, api, stream, model, upstream, region, estimated_prompt_tokens, .. } =
        record;
    let asked = Record { id, time, route, trace_id, api, stream, model, estimated_prompt_tokens, ..Record::default() };
    Record { upstream, region, outcome, status, e2e_ms: Some(20.0), attempts, ..asked }
}

/// The same request, left by its client before any answer.
pub fn abandoned(record: Record) -> Record {
    let mut record = Record { outcome: Outcome::ClientAbort, status: None, e2e_ms: Some(10_000.0), ..failed(record) };
    for attempt in &mut record.attempts {
        (attempt.outcome, attempt.status, attempt.e2e_ms) = (Outcome::ClientAbort, None, 10_000.0);
    }
    record
}

/// Two periods of one provider's traffic, to see what a comparison makes of them.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub requests: usize,
    /// Of the second period.
    pub slowness: f64,
    /// The mean length of a spell, in requests. Spells double every time, for a fifth of the time.
    pub spell: Option<f64>,
    /// Whether the typical prompt grows from 800 tokens to 4,000.
    pub prompts_grow: bool,
    /// How long clients wait for a first token before they leave.
    pub patience_ms: f64,
}

impl Trial {
    pub const UNCHANGED: Self =
        Self { requests: 500, slowness: 1.0, spell: None, prompts_grow: false, patience_ms: f64::INFINITY };

    /// Whether the comparison marks any change.
    pub fn raises_alarm(&self, seed: u64) -> bool {
        use super::compare::{Comparison, Side};
        use super::{Dimension, Document};

        let mut comparison = Comparison::new(&[Dimension::Model], jiff::tz::TimeZone::UTC);
        let mut traffic = Traffic::new(seed);
        let mut in_spell = self.spell.is_some() && traffic.random.random_bool(0.2);
        let later_prompts = if self.prompts_grow { 4_000.0 } else { 800.0 };
        for (side, slowness, prompts) in [(Side::Before, 1.0, 800.0), (Side::After, self.slowness, later_prompts)] {
            for _ in 0..self.requests {
                if let Some(length) = self.spell {
                    in_spell ^= traffic.random.random_bool(if in_spell { 1.0 } else { 0.25 } / length);
                }
                let prompt_tokens = (prompts * traffic.noise(1.0)) as u64;
                let record = traffic.request(&Provider::TYPICAL, prompt_tokens, if in_spell { 2.0 } else { 1.0 });
                // Only the first token is planted, which is the hardest to find: speed has less noise.
                let [ttft_ms, ttfv_ms] = [record.ttft_ms, record.ttfv_ms].map(|ms| Some(ms? * slowness));
                let record = Record { ttft_ms, ttfv_ms, ..record };
                let record = if ttft_ms > Some(self.patience_ms) { abandoned(record) } else { record };
                comparison.add(side, &if traffic.random.random_bool(0.01) { failed(record) } else { record });
            }
        }
        comparison.finish(&mut Document::default()) > 0
    }
}
