//! Everything that the matrix says about one group of requests.

use serde::Serialize;

use super::distribution::Distribution;
use super::estimate::{Estimate, Mean};
use crate::measure::{Attempt, Outcome, Reason, Record, TokenSource};

/// Times are those of the records that it is given: whole requests, or single tries.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub counts: Counts,
    pub ttft: Distribution,
    pub ttfv: Distribution,
    pub tps: Distribution,
    /// These two are of successful requests only: failing fast is not being fast.
    pub e2e: Distribution,
    pub e2e_tps: Distribution,
    cost_of_successes: Mean,
    cost_of_failures: f64,
}

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)+
        }

        impl Counts {
            fn merge(&mut self, other: &Self) {
                $(self.$name = self.$name.saturating_add(other.$name);)+
            }
        }
    };
}

counts! {
    requests,
    ok,
    /// Every outcome but `ok` and `client_abort`.
    errors,
    client_aborts,
    /// Answered 429.
    rate_limited,
    streamed,
    /// Streamed requests that never got a token, and so are in no percentile.
    no_token,
    /// Sent again by the proxy, other than as a hedge.
    retried,
    hedged,
    /// Those of them that the hedge overtook. Not serialised: the live page gives it one attempt at a time.
    #[serde(skip)]
    lost_hedges,
    /// Sent again by the application's SDK.
    client_retries,
    /// Requests whose token counts are estimates.
    estimated,
    /// Requests for which the provider said how much was cached, and those of them with anything cached.
    cache_reported,
    cache_hits,
    input_tokens,
    cached_tokens,
    output_tokens,
    tool_calls,
    invalid_tool_calls,
}

impl Counts {
    pub fn rests_on_estimates(&self) -> bool {
        rests_on_estimates(self.estimated, self.requests)
    }
}

/// A [`Summary`] worked out. A rate is a share from 0 to 1, and `None` where there is nothing to divide by.
#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    #[serde(flatten)]
    pub counts: Counts,
    pub error_rate: Option<f64>,
    pub retry_rate: Option<f64>,
    pub cache_hit_rate: Option<f64>,
    /// p50, p95 and p99.
    pub ttft_ms: [Option<Estimate>; 3],
    pub ttfv_ms: [Option<Estimate>; 3],
    pub e2e_ms: [Option<Estimate>; 3],
    /// p50, p5 and p1: a speed's tail is its slow end.
    pub tps: [Option<Estimate>; 3],
    pub cost_per_success_usd: Option<Estimate>,
}

impl Summary {
    pub fn add(&mut self, record: &Record) {
        let ok = record.outcome == Outcome::Ok;
        let later_attempts = || record.attempts.iter().skip(1);
        self.counts.merge(&Counts {
            requests: 1,
            ok: ok.into(),
            errors: is_error(record.outcome).into(),
            client_aborts: (record.outcome == Outcome::ClientAbort).into(),
            rate_limited: (record.status == Some(429)).into(),
            streamed: record.stream.into(),
            no_token: got_no_token(record).into(),
            retried: later_attempts().any(|attempt| attempt.reason != Reason::Hedge).into(),
            hedged: later_attempts().any(|attempt| attempt.reason == Reason::Hedge).into(),
            lost_hedges: record.attempts.windows(2).any(lost_to_hedge).into(),
            client_retries: (record.client_retry > Some(0)).into(),
            estimated: (record.token_source == Some(TokenSource::Estimated)).into(),
            cache_reported: record.cached_tokens.is_some().into(),
            cache_hits: (record.cached_tokens > Some(0)).into(),
            input_tokens: record.input_tokens.unwrap_or(0),
            cached_tokens: record.cached_tokens.unwrap_or(0),
            output_tokens: record.output_tokens.unwrap_or(0),
            tool_calls: record.tool_calls.unwrap_or(0).into(),
            invalid_tool_calls: record.invalid_tool_calls.unwrap_or(0).into(),
        });
        self.ttft.extend(record.ttft_ms);
        self.ttfv.extend(record.ttfv_ms);
        self.tps.extend(record.tps);
        if ok {
            self.e2e.extend(record.e2e_ms);
            self.e2e_tps.extend(record.e2e_tps);
        }
        match record.cost_usd {
            Some(cost) if ok => self.cost_of_successes.add(cost),
            Some(cost) => self.cost_of_failures += cost,
            None => {}
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.counts.merge(&other.counts);
        self.ttft.merge(&other.ttft);
        self.ttfv.merge(&other.ttfv);
        self.tps.merge(&other.tps);
        self.e2e.merge(&other.e2e);
        self.e2e_tps.merge(&other.e2e_tps);
        self.cost_of_successes.merge(&other.cost_of_successes);
        self.cost_of_failures += other.cost_of_failures;
    }

    /// All that was spent, on failed requests too, over the successful requests that have a price.
    pub fn cost_per_success(&self) -> Option<Estimate> {
        let mean = self.cost_of_successes.estimate()?;
        let wasted = self.cost_of_failures / self.cost_of_successes.count() as f64;
        let with_waste = |cost: f64| (cost + wasted).max(0.0);
        Some(Estimate::new(with_waste(mean.value), mean.low.map(with_waste), mean.high.map(with_waste)))
    }

    pub fn total_cost(&self) -> Option<f64> {
        let is_priced = self.cost_of_successes.count() > 0 || self.cost_of_failures > 0.0;
        is_priced.then(|| self.cost_of_successes.sum() + self.cost_of_failures)
    }

    pub fn figures(&self) -> Figures {
        let (counts, times) = (self.counts, [0.5, 0.95, 0.99]);
        Figures {
            counts,
            error_rate: share(counts.errors, counts.requests),
            retry_rate: share(counts.retried, counts.requests),
            cache_hit_rate: share(counts.cache_hits, counts.cache_reported),
            ttft_ms: self.ttft.quantiles(times),
            ttfv_ms: self.ttfv.quantiles(times),
            e2e_ms: self.e2e.quantiles(times),
            tps: self.tps.quantiles([0.5, 0.05, 0.01]),
            cost_per_success_usd: self.cost_per_success(),
        }
    }
}

pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Whether enough of the token counts are estimates to mark the figures made of them: 2%, as on the live page.
pub fn rests_on_estimates(estimated: u64, requests: u64) -> bool {
    share(estimated, requests) >= Some(0.02)
}

pub fn is_error(outcome: Outcome) -> bool {
    !matches!(outcome, Outcome::Ok | Outcome::ClientAbort | Outcome::Cancelled)
}

pub fn got_no_token(record: &Record) -> bool {
    record.stream && record.ttft_ms.is_none()
}

/// Whether the first of `attempts` was cancelled because the next, its hedge, answered sooner.
pub fn lost_to_hedge(attempts: &[Attempt]) -> bool {
    matches!(attempts, [first, next, ..] if first.outcome == Outcome::Cancelled && next.reason == Reason::Hedge)
}
