//! One line of the page's charts: over time, as a distribution, and against prompt size.

use std::collections::BTreeMap;

use serde::Serialize;

use super::query::By;
use super::slice::{Pair, Sample, Slice};
use crate::measure::Text;
use crate::report::{Distribution, Summary};

const BINS_PER_DECADE: f64 = 16.0;
/// Smaller values are counted in its bin, since zero has no logarithm.
const LEAST_BINNED: f64 = 0.1;
/// For all lines together.
const DOTS: usize = 1000;

#[derive(Serialize)]
pub struct Series<'a> {
    name: Option<&'a Text>,
    /// `None` for a slice without attempts.
    points: Vec<Option<Point>>,
    histograms: PerFigure<Vec<Bin>>,
    dots: Vec<Dot>,
    /// One for each doubling of the prompt that has enough samples, cache hits left out.
    prompt_medians: Vec<Dot>,
}

#[derive(Serialize)]
struct PerFigure<T> {
    ttft_ms: T,
    ttfv_ms: T,
    tps: T,
}

#[derive(Serialize)]
struct Point {
    attempts: u64,
    errors: u64,
    no_token: u64,
    estimated: u64,
    #[serde(flatten)]
    figures: PerFigure<Option<Spread>>,
}

#[derive(Serialize)]
struct Spread {
    p50: f64,
    thin: bool,
    /// p95, or p5 of a speed. `None` with too few samples.
    tail: Option<f64>,
}

#[derive(Serialize)]
struct Bin {
    from: f64,
    to: f64,
    count: u64,
}

#[derive(Serialize)]
struct Dot {
    prompt_tokens: u64,
    ttft_ms: f64,
    cached: bool,
}

impl By {
    pub fn name_in(self, pair: &Pair) -> Option<&Text> {
        match self {
            Self::Model => pair.model.as_ref(),
            Self::Upstream => Some(&pair.upstream),
        }
    }
}

impl<'a> Series<'a> {
    pub fn all(lines: &[(Option<&'a Text>, Summary)], by: By, slices: &[Option<&Slice>]) -> Vec<Self> {
        let mut samples: Vec<_> = slices.iter().flatten().flat_map(|slice| &slice.samples).collect();
        samples.sort_unstable_by_key(|(hash, _)| **hash);
        let series = lines.iter().map(|&(name, ref whole)| {
            let is_own = |pair: &Pair| by.name_in(pair) == name;
            let own_among =
                |count| samples.iter().take(count).map(|(_, sample)| *sample).filter(|sample| is_own(&sample.pair));
            Self {
                name,
                points: slices.iter().map(|slice| Point::of((*slice)?, is_own)).collect(),
                histograms: PerFigure {
                    ttft_ms: histogram(&whole.ttft),
                    ttfv_ms: histogram(&whole.ttfv),
                    tps: histogram(&whole.tps),
                },
                dots: own_among(DOTS)
                    .map(|&Sample { prompt_tokens, ttft_ms, cached, .. }| Dot { prompt_tokens, ttft_ms, cached })
                    .collect(),
                prompt_medians: prompt_medians(own_among(samples.len())),
            }
        });
        series.collect()
    }
}

impl Point {
    fn of(slice: &Slice, is_own: impl Fn(&Pair) -> bool) -> Option<Self> {
        let mut summary = Summary::default();
        slice.cells.iter().filter(|(pair, _)| is_own(pair)).for_each(|(_, cell)| summary.merge(&cell.summary));
        let counts = summary.counts;
        (counts.requests > 0).then(|| Self {
            attempts: counts.requests,
            errors: counts.errors,
            no_token: counts.no_token,
            estimated: counts.estimated,
            figures: PerFigure {
                ttft_ms: Spread::of(&summary.ttft, 0.95),
                ttfv_ms: Spread::of(&summary.ttfv, 0.95),
                tps: Spread::of(&summary.tps, 0.05),
            },
        })
    }
}

impl Spread {
    fn of(values: &Distribution, tail: f64) -> Option<Self> {
        let [median, tail] = values.quantiles([0.5, tail]);
        let tail = tail.filter(|tail| !tail.thin).map(|tail| tail.value);
        median.map(|median| Self { p50: median.value, thin: median.thin, tail })
    }
}

/// The bins that hold anything. Their edges are the same for every line.
fn histogram(values: &Distribution) -> Vec<Bin> {
    let mut counts = BTreeMap::<i32, u64>::new();
    for (value, count) in values.points() {
        *counts.entry((value.max(LEAST_BINNED).log10() * BINS_PER_DECADE).floor() as i32).or_default() += count;
    }
    let edge = |bin: i32| 10f64.powf(f64::from(bin) / BINS_PER_DECADE);
    counts.into_iter().map(|(bin, count)| Bin { from: edge(bin), to: edge(bin + 1), count }).collect()
}

fn prompt_medians<'a>(samples: impl Iterator<Item = &'a Sample>) -> Vec<Dot> {
    let mut doublings = BTreeMap::<_, [Distribution; 2]>::new();
    for sample in samples.filter(|sample| !sample.cached) {
        let [sizes, waits] = doublings.entry(sample.prompt_tokens.checked_ilog2()).or_default();
        sizes.add(sample.prompt_tokens as f64);
        waits.add(sample.ttft_ms);
    }
    let medians = doublings.values().filter_map(|[sizes, waits]| {
        let wait = waits.quantile(0.5).filter(|wait| !wait.thin)?;
        Some(Dot { prompt_tokens: sizes.quantile(0.5)?.value as u64, ttft_ms: wait.value, cached: false })
    });
    medians.collect()
}
