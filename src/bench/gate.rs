//! `--fail-if`: conditions such as `ttft_p95>500ms`.

use std::str::FromStr;

use super::metric::Metric;
use crate::config::units;
use crate::measure::Record;
use crate::report::{Summary, Unit, samples_needed};

const METRICS: [(&str, Metric); 5] = [
    ("ttft", Metric::Ttft),
    ("ttfv", Metric::Ttfv),
    ("e2e", Metric::E2e),
    ("tps", Metric::Tps),
    ("e2e_tps", Metric::E2eTps),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub text: String,
    figure: Figure,
    or_equal: bool,
    limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Figure {
    Quantile(Metric, f64),
    ErrorRate,
    Cost,
}

impl Condition {
    /// The requests that one target needs in one case, for its percentile to have a confidence interval.
    pub fn samples_needed(&self) -> u64 {
        if let Figure::Quantile(_, q) = self.figure { samples_needed(q) } else { 1 }
    }

    pub fn needs_prices(&self) -> bool {
        self.figure == Figure::Cost
    }

    pub fn unit(&self) -> Unit {
        match self.figure {
            Figure::Quantile(metric, _) => metric.unit(),
            Figure::ErrorRate => Unit::Share,
            Figure::Cost => Unit::Usd,
        }
    }

    pub fn value(&self, records: &[&Record], summary: &Summary) -> Option<f64> {
        match self.figure {
            Figure::Quantile(metric, q) => metric.quantile(records, q).map(|estimate| estimate.value),
            Figure::ErrorRate => summary.figures().error_rate,
            Figure::Cost => summary.cost_per_success().map(|estimate| estimate.value),
        }
    }

    /// What could not be measured has not passed.
    pub fn fails(&self, value: Option<f64>) -> bool {
        value.is_none_or(|value| {
            let is_beyond = if self.is_floor() { value < self.limit } else { value > self.limit };
            is_beyond || self.or_equal && value == self.limit
        })
    }

    fn is_floor(&self) -> bool {
        self.unit() == Unit::TokensPerSecond
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text: String = text.split_whitespace().collect();
        let (name, rest) = text
            .split_once(['>', '<'])
            .ok_or("write a figure, > or <, and a limit, in quotes for the shell: 'ttft_p95>500ms'")?;
        let figure = figure(&name.to_lowercase()).ok_or(
            "the figure must be error_rate, cost, or a percentile of ttft, ttfv, e2e, tps or e2e_tps, such as ttft_p95",
        )?;
        let limit = rest.trim_start_matches('=');
        let condition = Self { text: text.clone(), figure, or_equal: limit != rest, limit: 0.0 };
        if text.contains('<') != condition.is_floor() {
            let wanted = if condition.is_floor() { '<' } else { '>' };
            return Err(format!("that would fail the best results. Say what is too bad: {name}{wanted}{rest}"));
        }
        Ok(Self { limit: limit_in(condition.unit(), limit).map_err(|why| format!("the limit {why}"))?, ..condition })
    }
}

fn figure(name: &str) -> Option<Figure> {
    match name {
        "error_rate" | "errors" => Some(Figure::ErrorRate),
        "cost" => Some(Figure::Cost),
        _ => {
            let (metric, percent) = name.rsplit_once("_p")?;
            let (_, metric) = METRICS.into_iter().find(|(name, _)| *name == metric)?;
            let percent = percent.parse::<f64>().ok().filter(|percent| (0.1..=99.9).contains(percent))?;
            Some(Figure::Quantile(metric, percent / 100.0))
        }
    }
}

fn limit_in(unit: Unit, text: &str) -> Result<f64, &'static str> {
    let number = |text: &str| text.parse::<f64>().ok().filter(|number| (0.0..1e9).contains(number));
    match unit {
        Unit::Millis => units::duration(text).map(|limit| limit.as_nanos() as f64 / 1e6),
        Unit::Share => match text.strip_suffix('%') {
            Some(percent) => number(percent).map(|percent| percent / 100.0).filter(|share| *share <= 1.0),
            None => number(text).filter(|share| *share < 1.0),
        }
        .ok_or("must be a share, such as 2% or 0.02"),
        _ => number(text.trim_start_matches('$').trim_end_matches("/s")).ok_or("must be a number"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Outcome;

    fn fails(condition: &str, records: &[Record]) -> bool {
        let condition: Condition = condition.parse().unwrap();
        let mut summary = Summary::default();
        records.iter().for_each(|record| summary.add(record));
        condition.fails(condition.value(&records.iter().collect::<Vec<_>>(), &summary))
    }

    fn answers(count: usize, failures: usize) -> Vec<Record> {
        let ok = Record { ttft_ms: Some(300.0), tps: Some(80.0), cost_usd: Some(0.002), ..Record::default() };
        [vec![ok; count], vec![Record { outcome: Outcome::HttpError, ..Record::default() }; failures]].concat()
    }

    #[test]
    fn a_condition_compares_in_its_own_unit() {
        for condition in ["ttft_p95>299ms", "TTFT_p50 >= 0.3 s", "tps_p5<81", "cost>$0.001", "error_rate>=0%"] {
            assert!(fails(condition, &answers(20, 0)), "{condition}");
        }
        for condition in ["ttft_p95>300ms", "ttft_p99.9>1s", "tps_p5<80/s", "cost>0.003", "error_rate>0"] {
            assert!(!fails(condition, &answers(20, 0)), "{condition}");
        }
    }

    #[test]
    fn failures_are_misses_and_nothing_measured_is_no_pass() {
        let records = answers(18, 2);
        assert!(fails("ttft_p95>1h", &records) && fails("tps_p5<1", &records) && fails("error_rate>9%", &records));
        assert!(!fails("ttft_p50>1s", &records) && !fails("error_rate>10%", &records));
        assert!(fails("ttft_p50>1h", &[]) && fails("cost>1", &answers(0, 5)));
    }

    #[test]
    fn an_answer_that_came_whole_is_judged_by_when_it_came() {
        let (e2e_ms, e2e_tps, output_tokens) = (Some(158.0), Some(1582.0), Some(250));
        let whole =
            [Record { e2e_ms, e2e_tps, output_tokens, finish_reason: Some("stop".into()), ..Record::default() }];
        assert!(fails("ttft_p50>150ms", &whole) && !fails("ttft_p50>160ms", &whole) && !fails("tps_p50<1000", &whole));
    }

    #[test]
    fn a_doubtful_condition_is_refused_with_the_fix() {
        for (text, words) in [
            ("ttft_p95", "in quotes"),
            ("ttft>1s", "such as ttft_p95"),
            ("ttft_p100>1s", "such as ttft_p95"),
            ("ttft_p95>500", "with its unit"),
            ("ttft_p95<500ms", "ttft_p95>500ms"),
            ("tps_p5>50", "tps_p5<50"),
            ("error_rate>5", "2% or 0.02"),
        ] {
            assert!(text.parse::<Condition>().unwrap_err().contains(words), "{text}");
        }
    }
}
