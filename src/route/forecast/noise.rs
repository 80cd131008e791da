//! How single durations scatter around the curve: a log-normal body, and stalls beyond it.

use std::ops::{AddAssign, SubAssign};

/// Where the body ends, in standard deviations. A longer wait is late, and moves the curve no more than this one.
pub const LATE: f64 = 2.5;
/// One stall counts as no more than this many typical durations.
pub const LONGEST_STALL: f64 = 40.0;

/// Until samples say otherwise: what providers show, a p95 of about twice the median.
const USUAL_SPREAD: f64 = 0.4;
/// Below this, the proxy's own scheduling would look like a change.
const LEAST_SPREAD: f64 = 0.08;
/// The spread is that of about this many recent samples.
const BODY_MEMORY: f64 = 100.0;
/// Stalls are rare, so their memory is longer: this many requests, wherever they went.
const TAIL_MEMORY: f64 = 1500.0;
/// The tail starts as if this many samples had been on time.
const TAIL_PRIOR: f64 = 30.0;

pub struct Noise {
    /// Of the logarithm of a duration.
    pub variance: f64,
    body_samples: f64,
    tail_samples: f64,
    pub stalls: Stalls,
}

#[derive(Clone, Copy, Default)]
pub struct Stalls {
    pub count: f64,
    /// The time spent beyond the body's end, in typical durations.
    pub excess: f64,
}

impl Default for Noise {
    fn default() -> Self {
        Self { variance: USUAL_SPREAD.powi(2), body_samples: 4.0, tail_samples: 0.0, stalls: Stalls::default() }
    }
}

impl Noise {
    /// `expected` is the whole variance that the sample was measured against. Only the noise's part of it is judged.
    pub fn learn(&mut self, mean_square: f64, expected: f64) {
        let part = self.variance / expected;
        self.body_samples = (self.body_samples + part).min(BODY_MEMORY);
        self.variance *= 1.0 + (mean_square - 1.0) * part / self.body_samples;
        self.variance = self.variance.clamp(LEAST_SPREAD.powi(2), 4.0);
        self.tail_samples += 1.0;
    }

    pub fn fade(&mut self, requests: f64) {
        let kept = kept_after(requests);
        self.tail_samples *= kept;
        self.stalls = Stalls { count: self.stalls.count * kept, excess: self.stalls.excess * kept };
    }

    pub fn stall_rate(&self) -> f64 {
        ((self.stalls.count + 0.02 * TAIL_PRIOR) / (self.tail_samples + TAIL_PRIOR)).min(0.5)
    }

    /// The mean over the median, and the variance of that ratio's logarithm, after this many requests with no sample.
    pub fn skew(&self, requests: f64) -> (f64, f64) {
        let kept = kept_after(requests);
        let tail = self.stalls.excess * kept / (self.tail_samples * kept + TAIL_PRIOR);
        let skew = (self.variance / 2.0).exp() + tail;
        (skew, (tail / skew).powi(2) / (self.stalls.count * kept).max(1.0))
    }
}

fn kept_after(requests: f64) -> f64 {
    TAIL_MEMORY / (TAIL_MEMORY + requests)
}

impl AddAssign for Stalls {
    fn add_assign(&mut self, other: Self) {
        *self = Self { count: (self.count + other.count).max(0.0), excess: (self.excess + other.excess).max(0.0) };
    }
}

impl SubAssign for Stalls {
    fn sub_assign(&mut self, other: Self) {
        *self += Self { count: -other.count, excess: -other.excess };
    }
}
