//! The typical duration as a function of a request, with the doubt about it.
//!
//! `ln(duration) = level + size(prompt) + cache(prompt) + length(answer) + load(in flight)`. Each term is a line
//! through a few knots, and one Kalman filter learns all the knots together. So a surprise is put down to whatever
//! was least known: the first slow answer to a huge prompt teaches about huge prompts, not about the upstream.

use std::ops::Range;
use std::sync::LazyLock;

use super::{Features, Stage};

const LEVEL: usize = 0;
/// 256 to a million prompt tokens, in steps of four.
const SIZE: Range<usize> = 1..8;
/// The same span in steps of sixteen, for the part of a prompt that should be cached.
const CACHE: Range<usize> = 8..12;
/// 4 to 4,096 answer tokens, in steps of four.
const LENGTH: Range<usize> = 12..18;
/// 0 to about 2,900 in flight, in steps of √2.
const LOAD: Range<usize> = 18..40;
const KNOTS: usize = LOAD.end;

/// The standard deviation, before any sample, of the step from one load knot to the next. A smaller one learns a full
/// queue too slowly, and a larger one lets noise bend the curve.
const LOAD_STEP: f32 = 0.32;
/// How many times its own standard deviation a rise with load must be, to be believed.
const SIGNIFICANT: f64 = 2.0;
/// Within this logarithm of its former self, an upstream has recovered.
const RECOVERED: f64 = 0.15;

type Matrix = [[f32; KNOTS]; KNOTS];

pub struct Curve {
    knots: [f32; KNOTS],
    covariance: Matrix,
    /// The knots at their best before a slowdown.
    before_slowdown: Option<[f32; KNOTS]>,
    /// Drift that the shape has not yet been given, because that touches the whole matrix.
    owed_drift: f64,
}

/// A request's place on a curve.
pub struct Point {
    /// Knots and their weights. The last two are the load's.
    terms: [(usize, f32); 9],
    /// What a typical upstream would add to its level. The knots hold this one's difference from that.
    typical: f64,
    load: f32,
}

/// A belief about the logarithm of the typical duration.
#[derive(Clone, Copy)]
pub struct Belief {
    pub centre: f64,
    pub variance: f64,
}

impl Point {
    pub fn new(stage: Stage, features: &Features) -> Self {
        let prefill = features.prompt * (1.0 - 0.8 * features.cached) / 10_000.0;
        let (typical, length) = match stage {
            Stage::Wait => (1.0 + prefill, None),
            Stage::Whole => (1.0 + prefill + features.length / 30.0, Some(features.length)),
            Stage::Streaming => (features.length.max(1.0), Some(features.length)),
        };
        let size = (features.prompt / 256.0).max(1.0).log2() / 2.0;
        let load = load_position(features.load);
        let [a, b] = between(SIZE, size, 1.0);
        let [c, d] = between(CACHE, size / 2.0, features.cached);
        let [e, f] = between(LENGTH, length.map_or(0.0, |length| (length / 4.0).max(1.0).log2() / 2.0), 1.0);
        let [g, h] = between(LOAD, load, 1.0);
        Self { terms: [(LEVEL, 1.0), a, b, c, d, e, f, g, h], typical: typical.ln().into(), load }
    }
}

impl Curve {
    /// A curve that passes through one duration, but is not yet sure of it.
    pub fn through(point: &Point, log_duration: f64) -> Box<Self> {
        let mut curve =
            Box::new(Self { knots: [0.0; KNOTS], covariance: *PRIOR, before_slowdown: None, owed_drift: 0.0 });
        curve.knots[LEVEL] = (log_duration - point.typical) as f32;
        curve.covariance[LEVEL][LEVEL] = 4.0;
        curve
    }

    pub fn at(&self, point: &Point) -> Belief {
        let sum = self.sum(&point.terms);
        Belief { centre: sum.centre + point.typical, ..sum }
    }

    pub fn before_slowdown(&self, point: &Point) -> Option<f64> {
        self.before_slowdown.as_ref().map(|knots| f64::from(weighted(knots, &point.terms)) + point.typical)
    }

    /// By what percentage the duration rises with one percent more load, as far as that is beyond doubt.
    pub fn elasticity(&self, point: &Point) -> f64 {
        let [lower, upper] = between(LOAD, (point.load - 1.0).max(0.0), -1.0);
        let rise = self.sum(&[point.terms[7], point.terms[8], lower, upper]);
        (rise.centre - SIGNIFICANT * rise.variance.sqrt()).max(0.0) / std::f64::consts::SQRT_2.ln()
    }

    /// The Kalman update for a sample that is `residual` off, where `variance` was expected.
    pub fn learn(&mut self, point: &Point, residual: f64, variance: f64, weight: f64) {
        let mut spread = [0.0_f32; KNOTS];
        for &(knot, share) in point.terms.iter().filter(|(_, share)| *share != 0.0) {
            add_scaled(&mut spread, &self.covariance[knot], share);
        }
        add_scaled(&mut self.knots, &spread, (residual / variance) as f32);
        // Both factors carry the same root, so that rounding keeps the matrix symmetric.
        let root = (weight / variance).sqrt() as f32;
        let spread = spread.map(|value| value * root);
        for (row, &own) in self.covariance.iter_mut().zip(&spread).filter(|(_, own)| **own != 0.0) {
            add_scaled(row, &spread, -own);
        }
    }

    /// Lets the truth wander: the level by this variance, and the shape more slowly.
    pub fn drift(&mut self, variance: f64) {
        self.covariance[LEVEL][LEVEL] += variance as f32;
        self.owed_drift += variance;
        if self.owed_drift > 0.001 {
            let owed = std::mem::take(&mut self.owed_drift);
            self.loosen((2.0 * owed).min(0.5) as f32);
        }
    }

    /// The upstream has changed. Its shape probably has not, but is open to question again.
    pub fn shift(&mut self, point: &Point, by: Belief) {
        let (now, before) = (self.at(point).centre, self.before_slowdown(point));
        if before.is_none_or(|before| before > now.min(now + by.centre) - RECOVERED) {
            self.before_slowdown = (by.centre > 0.0).then_some(self.knots);
        }
        self.loosen(0.2);
        self.knots[LEVEL] += by.centre as f32;
        self.covariance[LEVEL][LEVEL] += by.variance as f32;
    }

    /// Moves the doubt this part of the way back to where it began.
    fn loosen(&mut self, part: f32) {
        for (value, prior) in self.covariance.as_flattened_mut().iter_mut().zip(PRIOR.as_flattened()) {
            *value += part * (prior - *value);
        }
    }

    fn sum<const N: usize>(&self, terms: &[(usize, f32); N]) -> Belief {
        let used = terms.iter().filter(|(_, share)| *share != 0.0);
        let variance: f32 = used.map(|&(knot, share)| share * weighted(&self.covariance[knot], terms)).sum();
        Belief { centre: weighted(&self.knots, terms).into(), variance: variance.max(1e-6).into() }
    }
}

/// How upstreams differ from the typical one. Each term is a random walk from knot to knot.
static PRIOR: LazyLock<Matrix> = LazyLock::new(|| {
    let mut prior = [[0.0; KNOTS]; KNOTS];
    let mut walk = |knots: Range<usize>, steps: &[f32]| {
        for (first, step) in knots.clone().zip(steps) {
            for row in &mut prior[first..knots.end] {
                row[first..knots.end].iter_mut().for_each(|value| *value += step * step);
            }
        }
    };
    walk(SIZE, &[0.0, 0.08, 0.15, 0.25, 0.3, 0.3, 0.3]);
    walk(CACHE, &[0.05, 0.25, 0.5, 0.4]);
    walk(LENGTH, &[0.0, 0.25, 0.25, 0.2, 0.15, 0.1]);
    walk(LOAD.start + 1..LOAD.end, &[LOAD_STEP; LOAD.end - LOAD.start - 1]);
    // Prefill that is slow at one size is slow at all of them.
    let prefill = [0.0, 0.08, 0.25, 0.55, 0.85, 1.0, 1.0];
    for (row, a) in prior[SIZE].iter_mut().zip(prefill) {
        row[SIZE].iter_mut().zip(prefill).for_each(|(value, b)| *value += a * b);
    }
    prior[LEVEL][LEVEL] = 0.1;
    prior
});

fn load_position(in_flight: u32) -> f32 {
    (2.0 * (1.0 + in_flight as f32 / 2.0).log2()).min((LOAD.len() - 1) as f32)
}

/// The two knots around a position, which share `weight` by how near they are.
fn between(knots: Range<usize>, position: f32, weight: f32) -> [(usize, f32); 2] {
    let below = (position as usize).min(knots.len() - 2);
    let part = (position - below as f32).min(1.0);
    [(knots.start + below, weight * (1.0 - part)), (knots.start + below + 1, weight * part)]
}

fn weighted(values: &[f32; KNOTS], terms: &[(usize, f32)]) -> f32 {
    terms.iter().map(|&(knot, share)| values[knot] * share).sum()
}

fn add_scaled(sum: &mut [f32; KNOTS], values: &[f32; KNOTS], factor: f32) {
    // An iterator compiles to the same vector code, but makes the simulation several times slower in tests.
    let mut knot = 0;
    while knot < KNOTS {
        sum[knot] += values[knot] * factor;
        knot += 1;
    }
}
