//! The figures that are compared, and the test of each.

use super::Period;
use super::shift::{Point, Shift, keep_matched, level};
use crate::measure::{Outcome, Record};
use crate::report::document::{Cell, Unit};
use crate::report::estimate::{Estimate, samples_needed};
use crate::report::sample::{Stratum, stratum};
use crate::report::summary::{got_no_token, is_error, share};

/// The chance of any false alarm in a whole report, if the test's assumptions hold exactly. It is well below the 5%
/// that is promised, because spells of slowness never quite meet them.
const FALSE_ALARMS: f64 = 0.02;

/// A smaller change in a time or a speed is not marked, however sure it is.
const SMALLEST_CHANGE: f64 = 0.05;

/// What the tests need of one request. A figure that it lacks is NaN, which halves the size.
#[derive(Clone, Copy)]
pub struct Request {
    pub millisecond: i64,
    ttft: f32,
    ttfv: f32,
    tps: f32,
    e2e: f32,
    stratum: Stratum,
    failed: bool,
    unanswered: bool,
}

impl Request {
    pub fn of(record: &Record) -> Self {
        let log = |value: Option<f64>| value.filter(|&value| value > 0.0).map_or(f32::NAN, |value| value.ln() as f32);
        Self {
            millisecond: record.time.as_millisecond(),
            ttft: log(record.ttft_ms),
            ttfv: log(record.ttfv_ms),
            tps: log(record.tps),
            e2e: log(record.e2e_ms.filter(|_| record.outcome == Outcome::Ok)),
            stratum: stratum(record, 3),
            failed: is_error(record.outcome),
            unanswered: is_unanswered(record),
        }
    }
}

/// Whether it never got a token. An answer that is not streamed brings all of its tokens or none.
pub fn is_unanswered(record: &Record) -> bool {
    got_no_token(record) || !record.stream && record.outcome != Outcome::Ok
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Ttft,
    TtftTail,
    Ttfv,
    Speed,
    TotalTime,
    Errors,
    NoToken,
}

impl Figure {
    /// Where the requests without a token are just the failed ones, a second test would only weaken the others.
    pub fn to_test(periods: &[Period; 2]) -> impl Iterator<Item = Self> + use<> {
        let mut requests = periods.iter().flat_map(|period| &period.sample.items);
        let no_token = requests.any(|request| request.unanswered != request.failed).then_some(Self::NoToken);
        [Self::Ttft, Self::TtftTail, Self::Ttfv, Self::Speed, Self::TotalTime, Self::Errors].into_iter().chain(no_token)
    }

    pub fn is_share(self) -> bool {
        matches!(self, Self::Errors | Self::NoToken)
    }

    /// Its key for programs, its name for people, and its unit.
    pub fn names(self) -> (&'static str, &'static str, Unit) {
        match self {
            Self::Ttft => ("ttft_p50_ms", "TTFT p50", Unit::Millis),
            Self::TtftTail => ("ttft_p95_ms", "TTFT p95", Unit::Millis),
            Self::Ttfv => ("ttfv_p50_ms", "TTFV p50", Unit::Millis),
            Self::Speed => ("tps_p50", "tokens/s p50", Unit::TokensPerSecond),
            Self::TotalTime => ("e2e_p50_ms", "total time p50", Unit::Millis),
            Self::Errors => ("error_rate", "error rate", Unit::Share),
            Self::NoToken => ("no_token_rate", "never got a token", Unit::Share),
        }
    }

    /// As measured over all of a period's requests, whatever their mix.
    pub fn in_period(self, Period { summary, unanswered, .. }: &Period) -> Cell {
        let cell: Cell = match self {
            Self::Ttft => summary.ttft.quantile(0.5).into(),
            Self::TtftTail => summary.ttft.quantile(0.95).into(),
            Self::Ttfv => summary.ttfv.quantile(0.5).into(),
            Self::Speed => Cell::from(summary.tps.quantile(0.5)).estimated_if(summary.counts.rests_on_estimates()),
            Self::TotalTime => summary.e2e.quantile(0.5).into(),
            Self::Errors => share(summary.counts.errors, summary.counts.requests).into(),
            Self::NoToken => share(*unanswered, summary.counts.requests).into(),
        };
        cell.in_unit(self.names().2)
    }

    fn point(self, request: &Request) -> Option<Point> {
        let value = match self {
            Self::Ttft | Self::TtftTail => request.ttft,
            Self::Ttfv => request.ttfv,
            Self::Speed => request.tps,
            Self::TotalTime => request.e2e,
            // Failed requests lack reported counts, so matching would set them apart from the rest.
            Self::Errors => return Some(Point { stratum: 0, value: f64::from(request.failed) }),
            Self::NoToken => return Some(Point { stratum: 0, value: f64::from(request.unanswered) }),
        };
        value.is_finite().then(|| Point { stratum: request.stratum, value: value.into() })
    }
}

/// A figure's change among requests that are alike: relative, but for a share a plain difference.
pub struct Change {
    pub size: f64,
    margin: Option<(f64, f64)>,
    pub p_value: f64,
}

impl Change {
    /// `None` with too few requests that are alike.
    pub fn test(figure: Figure, periods: &[Period; 2]) -> Option<Self> {
        let points = |period: &Period| period.sample.items.iter().filter_map(|request| figure.point(request)).collect();
        let mut sides = periods.each_ref().map(points);
        keep_matched(&mut sides);
        let shift = Shift::between(&sides)?;
        let (size, margin, p_value) = (shift.size, shift.margin(), shift.p_value());
        match figure {
            Figure::TtftTail => Self::of_tail(sides, size),
            Figure::Errors | Figure::NoToken => Some(Self { size, margin: None, p_value }),
            _ => Some(Self {
                size: size.exp_m1(),
                margin: Some(((size - margin).exp_m1(), (size + margin).exp_m1())),
                p_value,
            }),
        }
    }

    /// Tests whether the slowest 5% of both periods together fall more into one of them.
    fn of_tail(mut sides: [Vec<Point>; 2], shift: f64) -> Option<Self> {
        if sides.iter().any(|side| (side.len() as u64) < samples_needed(0.95)) {
            return None;
        }
        level(&mut sides, shift);
        let (size, threshold) = (p95(sides[1].iter()) - p95(sides[0].iter()), p95(sides.iter().flatten()));
        sides.iter_mut().flatten().for_each(|point| point.value = f64::from(point.value > threshold + 1e-6));
        let slow_share = Shift::between(&sides)?;
        let p_value = if slow_share.size * size > 0.0 { slow_share.p_value() } else { 1.0 };
        Some(Self { size: size.exp_m1(), margin: None, p_value })
    }

    /// Whether it is for the worse, if it is real. The p-value must have been corrected for the report's other tests.
    pub fn is_worse(&self, figure: Figure) -> Option<bool> {
        let is_large = figure.is_share() || self.size.abs() >= SMALLEST_CHANGE;
        (is_large && self.p_value <= FALSE_ALARMS).then_some((self.size > 0.0) != (figure == Figure::Speed))
    }

    pub fn cell(&self) -> Cell {
        self.margin.map_or(self.size.into(), |(low, high)| Estimate::new(self.size, Some(low), Some(high)).into())
    }
}

fn p95<'a>(points: impl Iterator<Item = &'a Point>) -> f64 {
    let mut values: Vec<f64> = points.map(|point| point.value).collect();
    let rank = values.len() * 95 / 100;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
