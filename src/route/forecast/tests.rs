//! One forecaster, fed samples of known origin.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::*;

struct Feed {
    forecaster: Forecaster,
    now: Moment,
    random: SmallRng,
}

const SHORT: Features = Features { prompt: 100.0, cached: 0.0, length: 1.0, length_variance: 0.0, load: 0 };

impl Feed {
    fn new() -> Self {
        Self { forecaster: Forecaster::new(Stage::Wait), now: Moment::default(), random: SmallRng::seed_from_u64(1) }
    }

    /// After 300 answers with a mean of 200 ms.
    fn settled() -> Self {
        let mut feed = Self::new();
        (0..300).for_each(|_| feed.noisy(SHORT, 0.2));
        feed
    }

    fn open(&mut self, features: Features) -> Place {
        self.now = Moment { at: self.now.at + 0.01, requests: self.now.requests + 1 };
        let patience = self.forecaster.forecast(&features, self.now).map(|forecast| forecast.patience());
        self.forecaster.open(features, patience, self.now)
    }

    fn sample(&mut self, features: Features, seconds: f64) {
        let place = self.open(features);
        self.now.at += seconds;
        self.forecaster.close(place, End::After(seconds), self.now.at);
    }

    fn noisy(&mut self, features: Features, mean: f64) {
        let z: f64 = self.random.sample(StandardNormal);
        self.sample(features, mean * (0.3 * z - 0.045).exp());
    }

    fn at(&self, features: Features) -> Forecast {
        self.forecaster.forecast(&features, self.now).unwrap()
    }
}

#[track_caller]
fn assert_near(got: f64, expected: f64, tolerance: f64) {
    assert!((got / expected - 1.0).abs() <= tolerance, "{got} should be near {expected}");
}

#[test]
fn learns_a_fixed_part_and_prefill_and_interpolates() {
    let (mut feed, wait) = (Feed::new(), |prompt: f32| 0.1 + f64::from(prompt) * 3e-5);
    for prompt in [100.0, 2000.0, 8000.0, 50_000.0].repeat(200) {
        feed.noisy(Features { prompt, ..SHORT }, wait(prompt));
    }
    for prompt in [100.0, 1000.0, 5000.0, 20_000.0, 50_000.0] {
        assert_near(feed.at(Features { prompt, ..SHORT }).mean, wait(prompt), 0.15);
    }
    assert_near(feed.at(SHORT).p95(), 0.103 * (1.645_f64 * 0.3 - 0.045).exp(), 0.15);
}

#[test]
fn charges_a_toll_only_where_waits_grow_with_load() {
    let mut feed = Feed::new();
    for load in (0..24).cycle().take(1200) {
        feed.noisy(Features { load, ..SHORT }, 0.1 + 0.04 * f64::from(load.saturating_sub(14)));
    }
    let [free, queued] = [8, 20].map(|load| feed.at(Features { load, ..SHORT }));
    assert!(free.toll == 0.0 && queued.toll > 1.5, "{free:?} {queued:?}");
    assert_near(queued.mean, 0.34, 0.15);
}

#[test]
fn stalls_raise_the_mean_and_leave_the_median() {
    let mut feed = Feed::settled();
    for number in 0..3000 {
        if number % 25 == 0 { feed.sample(SHORT, 3.0) } else { feed.noisy(SHORT, 0.2) }
    }
    assert_near(feed.at(SHORT).median, 0.195, 0.1);
    assert_near(feed.at(SHORT).mean, 0.96 * 0.2 + 0.04 * 3.0, 0.12);
    assert_eq!(feed.forecaster.watch.changes, 0);
}

#[test]
fn a_few_samples_prove_a_change_in_either_direction() {
    let mut feed = Feed::settled();
    for mean in [2.0, 0.2] {
        (0..4).for_each(|_| feed.noisy(SHORT, mean));
        assert_near(feed.at(SHORT).mean, mean, 0.35);
        assert_near(feed.at(SHORT).recovered, 0.2, 0.35);
        (0..50).for_each(|_| feed.noisy(SHORT, mean));
    }
}

#[test]
fn learns_from_attempts_that_are_still_waiting() {
    let mut feed = Feed::settled();
    (0..10).for_each(|_| _ = feed.open(SHORT));
    for (waited, least) in [(0.6, 0.6), (10.0, 4.0)] {
        feed.now.at += waited;
        (0..10).for_each(|_| feed.forecaster.settle(feed.now.at));
        assert!(feed.at(SHORT).mean > least, "{:?}", feed.at(SHORT));
    }
}

#[test]
fn an_attempt_given_up_early_teaches_nothing() {
    let mut feed = Feed::settled();
    let before = feed.at(SHORT).mean;
    for end in [End::NotBefore(0.02), End::Void].repeat(100) {
        let place = feed.open(SHORT);
        feed.forecaster.close(place, end, feed.now.at);
    }
    assert_near(feed.at(SHORT).mean, before, 0.02);
}

#[test]
fn one_hung_attempt_holds_up_a_bounded_number_of_others() {
    let mut feed = Feed::new();
    feed.open(SHORT);
    for _ in 0..2 * MOST_HELD_UP {
        let place = feed.open(SHORT);
        feed.forecaster.close(place, End::Void, feed.now.at);
        assert!(feed.forecaster.waiting.queued() <= MOST_HELD_UP + 2);
    }
}

#[test]
fn extreme_samples_leave_every_figure_finite() {
    let mut feed = Feed::new();
    for _ in 0..5000 {
        let mut extreme = |powers: std::ops::Range<f32>| 10_f32.powf(feed.random.random_range(powers));
        let features = Features {
            prompt: extreme(-1.0..9.0),
            cached: extreme(-3.0..0.0),
            load: extreme(-1.0..6.0) as u32,
            ..SHORT
        };
        let seconds = extreme(-9.0..5.0).into();
        feed.sample(features, seconds);
        let forecast = feed.at(features);
        let figures = [forecast.mean, forecast.doubt, forecast.toll, forecast.recovered, forecast.p95()];
        assert!(figures.iter().all(|figure| figure.is_finite() && *figure >= 0.0), "{forecast:?}");
    }
}
