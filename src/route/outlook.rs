//! What one request can expect on one upstream, as a single figure to compare.

use super::forecast::{Features, Forecast, Moment};
use super::pool::{Measure, Pool};
use super::track::Track;
use crate::config::{Objective, Prices, Slo};

/// A failure costs its own delay and this many waits: the second attempt, on an upstream that is likely slower.
const RETRY_PRICE: f64 = 2.0;
/// It costs this many more as the retry budget runs out, because the failure will then reach the client.
const LAST_RETRY_PRICE: f64 = 40.0;
/// An answer that breaks after its first token always reaches the client.
const BREAK_PRICE: f64 = 20.0;

/// A request's forecasts on one upstream. The later stages are there only if the route needs them.
#[derive(Clone, Copy)]
pub struct Stages {
    pub first: Option<Forecast>,
    pub visible: Option<Forecast>,
    pub streaming: Option<Forecast>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outlook {
    /// Lower is better: the objective's mean, with the delay to other requests and the price of failure.
    pub score: f64,
    /// The variance of its logarithm.
    pub doubt: f64,
    /// The score, were the upstream to get over its slowdown.
    pub recovered: f64,
    /// The chance that the upstream has changed since it was last sent anything.
    pub unseen_change: f64,
    /// The requests that have passed it by since then.
    pub passed_over: f64,
    /// The score that an attempt risks: more than `score` while earlier attempts go unanswered.
    pub stake: f64,
}

impl Stages {
    pub fn forecast(track: &Track, pool: &Pool, stream: bool, features: &Features, now: Moment) -> Self {
        let needs = pool.needs(stream);
        Self {
            first: track.first.forecast(features, now),
            visible: needs.visible.then(|| track.visible.forecast(features, now)).flatten(),
            streaming: needs.streaming.then(|| track.streaming.forecast(features, now)).flatten(),
        }
    }

    /// `None` until the upstream has answered. `dial` is what getting a connection will take.
    pub fn outlook(&self, measure: Measure, dial: f64) -> Option<Outlook> {
        let outlook = match measure {
            Measure::First => Outlook::of(self.first?),
            Measure::Visible => Outlook::of(self.visible?),
            Measure::End => Outlook::of(self.first?).then(Outlook::of(self.streaming?)),
            Measure::Speed => return self.streaming.map(Outlook::of),
        };
        Some(outlook.map(|seconds| seconds + dial))
    }

    /// The worst ratio of a predicted percentile to its target: up to 1 meets them all. 0 if none applies.
    pub fn strain(&self, pool: &Pool, stream: bool, length: f32) -> Option<f64> {
        let Slo { ttft_p95, ttfv_p95, e2e_p95, tps_p5 } = pool.slo;
        let mut worst: f64 = 0.0;
        if pool.objective != Objective::Cost {
            return Some(worst);
        }
        if let Some(target) = e2e_p95 {
            worst = worst.max(self.end_p95(stream)? / target.as_secs_f64());
        }
        if let Some(target) = ttft_p95.filter(|_| stream) {
            worst = worst.max(self.first?.p95() / target.as_secs_f64());
        }
        if let Some(target) = ttfv_p95.filter(|_| stream) {
            worst = worst.max(self.visible?.p95() / target.as_secs_f64());
        }
        if let Some(target) = tps_p5.filter(|_| stream) {
            worst = worst.max(target * self.streaming?.for_known_length().p95() / f64::from(length));
        }
        Some(worst)
    }

    fn end_p95(&self, stream: bool) -> Option<f64> {
        let first = self.first?;
        if !stream {
            return Some(first.p95());
        }
        // The two stages are seldom slow together, so their margins add like independent errors.
        let rest = self.streaming?;
        Some(first.mean + rest.mean + (first.p95() - first.mean).hypot(rest.p95() - rest.mean))
    }
}

impl Outlook {
    fn of(forecast: Forecast) -> Self {
        let crowding = 1.0 + forecast.toll;
        Self {
            score: forecast.mean * crowding,
            doubt: forecast.doubt,
            recovered: forecast.recovered * crowding,
            unseen_change: forecast.unseen_change,
            passed_over: forecast.passed_over,
            stake: crowding * if forecast.silence > forecast.mean { 2.0 * forecast.silence } else { forecast.mean },
        }
    }

    fn then(self, next: Self) -> Self {
        let score = self.score + next.score;
        Self {
            score,
            doubt: (self.doubt * self.score.powi(2) + next.doubt * next.score.powi(2)) / score.powi(2),
            recovered: self.recovered + next.recovered,
            unseen_change: self.unseen_change.max(next.unseen_change),
            passed_over: self.passed_over,
            stake: self.stake + next.stake,
        }
    }

    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { score: change(self.score), recovered: change(self.recovered), stake: change(self.stake), ..self }
    }

    /// Adds the price of failure. Failures teach nothing about waits, so failing fast never looks fast.
    pub fn with_risk(self, (fails, breaks): (f64, f64), delay: f64, retries_fullness: f64) -> Self {
        let odds = fails / (1.0 - fails);
        let price = RETRY_PRICE + LAST_RETRY_PRICE * (1.0 - retries_fullness).powi(2);
        self.map(|seconds| seconds * (1.0 + odds * price + breaks * BREAK_PRICE) + odds * delay)
    }
}

/// What a request is expected to cost, in millionths of a dollar. `cache_hits` is the part of a repeated prefix that
/// this upstream bills as cached.
pub fn price(prices: Prices, features: &Features, cache_hits: f64) -> f64 {
    let cached = f64::from(features.cached) * cache_hits;
    let per_input_token = prices.input * (1.0 - cached) + prices.cached_input * cached;
    f64::from(features.prompt.max(1.0)) * per_input_token + f64::from(features.length) * prices.output
}
