//! What each use asks of a model, and how a candidate is scored and described for it.

use super::matching::{Mix, Weighted};
use super::{Candidate, Samples};
use crate::measure::Record;
use crate::report::distribution::Distribution;
use crate::report::document::{Cell, Column, Unit};
use crate::report::estimate::Estimate;

/// Past this a pause in a spoken conversation is noticed.
const VOICE_TARGET_MS: f64 = 500.0;
const INSTANT_MS: f64 = 300.0;
const WAITING_MS: f64 = 1_000.0;
/// A pause in the text is a stall for as long as it exceeds this.
const SMOOTH_PAUSE_MS: f64 = 200.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Use {
    /// By p95 of the wait for the visible answer, against 500 ms
    Voice,
    /// By the wait for the first token, plus stalls in the stream
    Chat,
    /// By total time and cost
    Batch,
}

/// A candidate's standing for one use.
pub struct Score {
    /// Lower is better.
    pub judged: Estimate,
    /// Batch only.
    pub time: Option<Estimate>,
    pub cost: Option<Estimate>,
    /// Under [`Use::columns`].
    pub cells: Vec<Cell>,
    /// Follows its name and a colon.
    pub reason: String,
    pub charted: Vec<f64>,
}

impl Use {
    pub fn name(self) -> &'static str {
        match self {
            Self::Voice => "voice",
            Self::Chat => "chat",
            Self::Batch => "batch",
        }
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Voice => "Ranked by p95 TTFV, the wait for the first word that can be spoken, against 500 ms.",
            Self::Chat => {
                "Ranked by p90 of the felt wait: TTFT, plus whatever an answer's longest pause exceeds 200 ms by. \
                 A first token within 300 ms feels instant, and one after 1 s is waiting."
            }
            Self::Batch => {
                "Ranked by median total time multiplied by cost per request, over the share that succeeded. \
                 The best score is 1: twice the time or twice the cost makes 2."
            }
        }
    }

    /// The quantile that is judged.
    pub fn quantile(self) -> f64 {
        match self {
            Self::Voice => 0.95,
            Self::Chat => 0.9,
            Self::Batch => 0.5,
        }
    }

    /// The time that is judged. `None` if the request never got that far.
    pub fn wait(self, record: &Record) -> Option<f64> {
        match self {
            Self::Voice => record.ttfv_ms,
            Self::Chat => Some(record.ttft_ms? + (record.max_gap_ms.unwrap_or(0.0) - SMOOTH_PAUSE_MS).max(0.0)),
            Self::Batch => record.e2e_ms,
        }
    }

    /// A client that leaves after waiting this long was let down. One that leaves sooner says nothing.
    pub fn patience(self) -> Option<f64> {
        match self {
            Self::Voice => Some(VOICE_TARGET_MS),
            Self::Chat => Some(WAITING_MS),
            Self::Batch => None,
        }
    }

    /// The title of its chart, and the names of the points.
    pub fn chart(self) -> (&'static str, Vec<&'static str>) {
        match self {
            Self::Voice => ("Wait for the visible answer, like for like", vec!["p95", "p50"]),
            Self::Chat => ("Felt wait, like for like", vec!["p90", "p50"]),
            Self::Batch => ("Total time, like for like", vec!["p50", "p95"]),
        }
    }

    pub fn columns(self) -> Vec<Column> {
        let time = |key, label| Column::new(key, label, Unit::Millis);
        let share = |key, label| Column::new(key, label, Unit::Share);
        let speed = Column::new("tps_p5", "tokens/s\np5", Unit::TokensPerSecond);
        match self {
            Self::Voice => vec![
                time("ttfv_p95_ms", "TTFV p95").with_interval(),
                Column::new("meets_target", "meets\n500 ms", Unit::Text),
                share("within_target", "within\n500 ms"),
                time("ttfv_p50_ms", "TTFV\np50"),
                speed,
            ],
            Self::Chat => vec![
                time("felt_wait_p90_ms", "felt wait p90").with_interval(),
                time("ttft_p50_ms", "TTFT\np50"),
                share("instant", "within\n300 ms"),
                share("waiting", "over\n1 s"),
                time("max_gap_p95_ms", "longest\npause p95"),
                speed,
            ],
            Self::Batch => vec![
                Column::new("score", "score", Unit::Number).with_interval(),
                time("e2e_p50_ms", "total\np50"),
                time("e2e_p95_ms", "total\np95"),
                Column::new("cost_per_success_usd", "cost per\nsuccess", Unit::Usd),
                Column::new("output_tokens_mean", "output\ntokens", Unit::Count),
            ],
        }
    }

    /// For batch, `judged` and its cell are not yet relative to the best, and cost counts only `with_cost`.
    pub fn score(self, candidate: &Candidate, mix: &Mix, with_cost: bool) -> Option<Score> {
        let missed = candidate.missed();
        let weigh = |figure: fn(&Samples) -> &Distribution, missed| {
            mix.weigh(|at| candidate.strata.get(&at).map(figure), missed)
        };
        let waits = weigh(|samples| &samples.wait, if self == Self::Batch { 0.0 } else { missed });
        let (judged, median) = (waits.quantile(self.quantile())?, waits.quantile(0.5)?);
        let counted = |estimate: Option<Estimate>| Cell::from(estimate).estimated_if(candidate.rests_on_estimates());
        let slow_speed = || counted(weigh(|samples| &samples.tps, 0.0).quantile(0.05));
        let score = |cells, reason| Score {
            judged,
            time: None,
            cost: None,
            cells,
            reason,
            charted: vec![judged.value, median.value],
        };
        let (time, percent) = (|estimate: Estimate| Unit::Millis.show(estimate.value), |share| Unit::Share.show(share));
        Some(match self {
            Self::Voice => {
                let (meets, standing) = against_target(judged);
                let within = waits.share_within(VOICE_TARGET_MS);
                let cells = vec![judged.into(), meets.into(), within.into(), median.into(), slow_speed()];
                score(cells, format!("its p95 TTFV is {}, which {standing} the 500 ms target", time(judged)))
            }
            Self::Chat => {
                let firsts: Weighted = weigh(|samples| &samples.ttft, missed);
                let (instant, waiting) = (firsts.share_within(INSTANT_MS), 1.0 - firsts.share_within(WAITING_MS));
                let pause = weigh(|samples| &samples.gap, 0.0).quantile(0.95);
                let cells = vec![
                    judged.into(),
                    firsts.quantile(0.5).into(),
                    instant.into(),
                    waiting.into(),
                    pause.into(),
                    slow_speed(),
                ];
                let starts = format!(
                    "{} of its answers start within 300 ms, and {} after 1 s",
                    percent(instant),
                    percent(waiting)
                );
                score(cells, format!("its felt wait at p90 is {}; {starts}", time(judged)))
            }
            Self::Batch => {
                let (cost, tail) = (candidate.cost(mix), waits.quantile(0.95)?);
                let output = mix.mean(|at| Some(&candidate.strata.get(&at)?.output));
                let product = cost.filter(|_| with_cost).map_or(judged, |cost| product(judged, cost));
                let price = cost.map(|cost| format!(" and costs {}", Unit::Usd.show(cost.value))).unwrap_or_default();
                Score {
                    judged: product.scaled(1.0 / (1.0 - missed)),
                    time: Some(judged),
                    cost,
                    cells: vec![Cell::Empty, judged.into(), tail.into(), counted(cost), counted(output)],
                    reason: format!("a request takes {} at the median{price}", time(judged)),
                    charted: vec![judged.value, tail.value],
                }
            }
        })
    }
}

/// The word for a table, and the verb for a sentence.
fn against_target(p95: Estimate) -> (&'static str, &'static str) {
    match p95 {
        Estimate { high: Some(..=VOICE_TARGET_MS), .. } => ("yes", "meets"),
        Estimate { low: Some(low), .. } if low > VOICE_TARGET_MS => ("no", "misses"),
        Estimate { value: ..=VOICE_TARGET_MS, .. } => ("likely", "probably meets"),
        _ => ("unlikely", "probably misses"),
    }
}

/// Relative errors add as squares, as those of independent figures do.
fn product(a: Estimate, b: Estimate) -> Estimate {
    let value = a.value * b.value;
    let reach =
        |end_a: Option<f64>, end_b: Option<f64>| Some((end_a? / a.value).ln().hypot((end_b? / b.value).ln()).exp());
    Estimate::new(
        value,
        reach(a.low, b.low).map(|reach| value / reach),
        reach(a.high, b.high).map(|reach| value * reach),
    )
}
