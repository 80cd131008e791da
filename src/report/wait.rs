//! Where the wait for the first token goes: dialling, the network, and the provider's fixed part and prefill.

use super::distribution::Distribution;
use super::document::{Cell, Column, Unit};
use super::estimate::{Estimate, Mean};
use super::group::prompt_tokens;
use super::sample::Reservoir;
use super::summary::share;
use crate::measure::{Attempt, PromptBand, Record};

/// By band, so that rare long prompts, which say most about prefill, are not crowded out.
const POINTS_PER_BAND: usize = 1_000;
/// Past this, an even share of all pairs of points is used.
const MOST_SLOPES: usize = 60_000;
const FEWEST_POINTS: usize = 20;

/// A slope is given if it is known to within half its size, or to within this many milliseconds per 1,000 tokens.
const FINE_ENOUGH: f64 = 5.0;

#[derive(Default)]
pub struct Wait {
    ttft: Distribution,
    dial: Mean,
    network: Distribution,
    provider: Distribution,
    /// Thousands of uncached prompt tokens, and the provider's part of the wait.
    points: [Reservoir<(f64, f64), POINTS_PER_BAND>; PromptBand::ALL.len()],
    reported_queue: Distribution,
    reported_prefill: Distribution,
}

impl Wait {
    pub const EXPLANATION: &str = "The provider's part of the wait is what dialling and one round trip leave. Where \
        prompts differ enough in size, it is split into a fixed part and prefill per 1,000 uncached tokens.";

    /// `record` is one try.
    pub fn add(&mut self, record: &Record) {
        let answered = |attempt: &&Attempt| Some(&attempt.upstream) == record.upstream.as_ref();
        let unknown = Attempt::default();
        let attempt = record.attempts.first().filter(answered).unwrap_or(&unknown);
        let Some(ttft) = attempt.ttft_ms.or(record.ttft_ms.map(|ttft| ttft - attempt.start_ms)) else { return };
        let dial = [attempt.dns_ms, attempt.tcp_ms, attempt.tls_ms].into_iter().flatten().reduce(|a, b| a + b);
        let provider = (ttft - dial.unwrap_or(0.0) - attempt.rtt_ms.unwrap_or(0.0)).max(0.0);
        self.ttft.add(ttft);
        dial.into_iter().for_each(|dial| self.dial.add(dial));
        self.network.extend(attempt.rtt_ms);
        self.provider.add(provider);
        self.reported_queue.extend(record.provider_queue_ms);
        self.reported_prefill.extend(record.provider_prefill_ms);
        if let Some(tokens) = prompt_tokens(record) {
            let uncached = tokens.saturating_sub(record.cached_tokens.unwrap_or(0));
            self.points[PromptBand::of(uncached) as usize].offer(|| (uncached as f64 / 1e3, provider));
        }
    }

    pub fn columns() -> [Column; 9] {
        let time = |key, label| Column::new(key, label, Unit::Millis);
        [
            time("ttft_p50_ms", "TTFT\np50"),
            Column::new("dial_rate", "had to\ndial", Unit::Share),
            time("dial_mean_ms", "a dial\ntook"),
            time("network_p50_ms", "network\np50"),
            time("provider_p50_ms", "provider\np50"),
            time("fixed_ms", "= fixed\npart"),
            time("prefill_ms_per_1k", "+ prefill\nper 1k"),
            time("reported_queue_p50_ms", "it says:\nqueue"),
            time("reported_prefill_p50_ms", "it says:\nprefill"),
        ]
    }

    /// `None` if no request got a token.
    pub fn cells(&self) -> Option<Vec<Cell>> {
        let points: Vec<(f64, f64)> = self.points.iter().flat_map(|band| &band.items).copied().collect();
        let (fixed, prefill) = fit_line(&points).unzip();
        Some(vec![
            self.ttft.quantile(0.5)?.into(),
            share(self.dial.count(), self.ttft.count()).into(),
            self.dial.value().into(),
            self.network.quantile(0.5).into(),
            self.provider.quantile(0.5).into(),
            fixed.into(),
            prefill.into(),
            self.reported_queue.quantile(0.5).into(),
            self.reported_prefill.quantile(0.5).into(),
        ])
    }
}

/// Theil and Sen's line, which a heavy tail does not pull: its intercept, and its slope with Sen's interval.
fn fit_line(points: &[(f64, f64)]) -> Option<(f64, Estimate)> {
    let every = (points.len().pow(2) / 2).div_ceil(MOST_SLOPES).max(1);
    let partners = |at: usize| points[..at].iter().skip(at % every).step_by(every);
    let pairs = points.iter().enumerate().flat_map(|(at, a)| partners(at).map(move |b| (a, b)));
    let mut slopes: Vec<f64> = pairs.filter(|(a, b)| a.0 != b.0).map(|(a, b)| (a.1 - b.1) / (a.0 - b.0)).collect();
    if points.len() < FEWEST_POINTS || slopes.is_empty() {
        return None;
    }
    let mut sizes: Vec<f64> = points.iter().map(|point| point.0).collect();
    sizes.sort_by(f64::total_cmp);
    let spread = |count: usize| (count * (count - 1) * (2 * count + 5)) as f64 / 18.0;
    let variance = spread(points.len()) - sizes.chunk_by(|a, b| a == b).map(|tied| spread(tied.len())).sum::<f64>();
    let (count, reach) = (slopes.len() as f64, 1.959_964 * variance.sqrt() / every as f64);
    let slope = median(&mut slopes);
    let mut at_rank = |rank: f64| {
        (0.0..count).contains(&rank).then(|| *slopes.select_nth_unstable_by(rank as usize, f64::total_cmp).1)
    };
    let (low, high) = (at_rank(((count - reach) / 2.0).round() - 1.0)?, at_rank(((count + reach) / 2.0).round())?);
    let is_known = (high - low) / 2.0 <= (slope / 2.0).max(FINE_ENOUGH) && high >= 0.0;
    // Reading a prompt cannot save time.
    let slope = slope.max(0.0);
    let fixed = median(&mut points.iter().map(|(size, wait)| wait - slope * size).collect::<Vec<_>>());
    is_known.then(|| (fixed.max(0.0), Estimate::new(slope, Some(low.max(0.0)), Some(high))))
}

/// Of at least one value.
fn median(values: &mut [f64]) -> f64 {
    let middles = [(values.len() - 1) / 2, values.len() / 2];
    let [low, high] = middles.map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
    f64::midpoint(low, high)
}
