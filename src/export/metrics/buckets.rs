//! The upper bounds of every histogram.

use std::sync::Arc;

use crate::config::Buckets;

/// About 1.25 times apart from 50 ms to 10 s, where an interpolated percentile must be close to the true one.
const SECONDS: &[f64] = &[
    0.01, 0.02, 0.03, 0.04, 0.05, 0.063, 0.08, 0.1, 0.125, 0.16, 0.2, 0.25, 0.3, 0.35, 0.42, 0.5, 0.63, 0.8, 1.0, 1.25,
    1.6, 2.0, 2.5, 3.2, 4.0, 5.0, 6.3, 8.0, 10.0, 13.0, 16.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0, 80.0, 100.0, 120.0,
    160.0, 220.0, 300.0, 600.0,
];

const TOKENS_PER_SECOND: &[f64] = &[
    1.0, 2.0, 3.0, 5.0, 6.3, 8.0, 10.0, 12.5, 16.0, 20.0, 25.0, 32.0, 40.0, 50.0, 63.0, 80.0, 100.0, 125.0, 160.0,
    200.0, 250.0, 320.0, 400.0, 500.0, 630.0, 800.0, 1000.0, 1250.0, 1600.0, 2000.0, 2500.0, 3200.0, 4000.0, 5000.0,
];

const PAUSES: &[f64] = &[0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0];

const SHORT_DELAYS: &[f64] =
    &[0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0, 2.5, 5.0];

const RATIOS: &[f64] = &[0.25, 0.5, 0.67, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0];

/// Which bounds a histogram has. Only the first two can be configured.
#[derive(Clone, Copy, Debug)]
pub enum Scale {
    Seconds,
    TokensPerSecond,
    Pauses,
    ShortDelays,
    Ratios,
}

pub fn bounds(scale: Scale, configured: &Buckets) -> Arc<[f64]> {
    match scale {
        Scale::Seconds => configured.seconds.as_deref().unwrap_or(SECONDS),
        Scale::TokensPerSecond => configured.tokens_per_second.as_deref().unwrap_or(TOKENS_PER_SECOND),
        Scale::Pauses => PAUSES,
        Scale::ShortDelays => SHORT_DELAYS,
        Scale::Ratios => RATIOS,
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_scale_ascends() {
        for bounds in [SECONDS, TOKENS_PER_SECOND, PAUSES, SHORT_DELAYS, RATIOS] {
            assert!(bounds.is_sorted_by(|low, high| low < high), "{bounds:?}");
        }
    }

    #[test]
    fn times_have_the_usual_thresholds_and_are_close_together_where_it_matters() {
        assert!([0.01, 0.3, 0.5, 1.0, 600.0].iter().all(|bound| SECONDS.contains(bound)));
        for pair in SECONDS.windows(2).filter(|pair| pair[0] >= 0.05 && pair[1] <= 10.0) {
            assert!((1.15..1.29).contains(&(pair[1] / pair[0])), "{pair:?}");
        }
    }
}
