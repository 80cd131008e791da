use super::*;
use crate::report::samples_needed;
use crate::report::synthetic::Traffic;

fn samples(seed: u64, count: usize) -> Vec<f64> {
    let mut traffic = Traffic::new(seed);
    (0..count).map(|_| 300.0 * traffic.noise(1.0)).collect()
}

#[test]
fn few_samples_are_interpolated_exactly() {
    let distribution: Distribution = [40.0, 10.0, f64::NAN, 30.0, -1.0, 20.0].into_iter().collect();
    assert_eq!(distribution.quantiles([0.0, 0.5, 0.75, 1.0]).map(|q| q.unwrap().value), [10.0, 25.0, 32.5, 40.0]);
    assert_eq!(Distribution::default().quantile(0.5), None);
}

#[test]
fn many_samples_are_within_the_stated_error_however_they_are_merged() {
    let mut values = samples(1, 20_001);
    let mut merged = Distribution::default();
    for part in [0..500, 500..900, 900..5_000, 5_000..5_010, 5_010..20_001] {
        merged.merge(&values[part].iter().copied().collect());
    }
    assert_eq!(merged.points(), values.iter().copied().collect::<Distribution>().points());
    values.sort_by(f64::total_cmp);
    for percent in [1, 5, 50, 95, 99] {
        let error = merged.quantile(percent as f64 / 100.0).unwrap().value / values[percent * 200] - 1.0;
        assert!(error.abs() < 0.004, "p{percent} is off by {error}");
    }
}

#[test]
fn extreme_values_keep_it_small() {
    let distribution: Distribution = [0.0, f64::MAX].into_iter().cycle().take(4_000).collect();
    assert!(distribution.bins.capacity() * 4 <= 19 << 10);
}

#[test]
fn a_percentile_is_thin_until_its_interval_has_both_ends() {
    for (q, needed) in [(0.5, 6), (0.95, 72), (0.05, 72), (0.99, 368)] {
        let is_thin = |count| samples(1, count).into_iter().collect::<Distribution>().quantile(q).unwrap().thin;
        assert_eq!((samples_needed(q), is_thin(needed - 1), is_thin(needed)), (needed as u64, true, false));
    }
}

#[test]
fn the_interval_of_a_median_of_100_is_the_textbook_one() {
    let median = (1..=100).map(f64::from).collect::<Distribution>().quantile(0.5).unwrap();
    assert_eq!((median.low, median.high), (Some(40.0), Some(61.0)));
}

#[test]
fn misses_push_a_percentile_out_and_then_make_it_endless() {
    let distribution: Distribution = (0..=90).map(f64::from).collect();
    assert_eq!(distribution.quantiles_with_misses([0.5, 0.95], 10).map(|q| q.unwrap().value), [50.0, f64::INFINITY]);
}
