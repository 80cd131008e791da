//! Which candidate is best for a use, and whether the data can tell.

mod matching;
mod uses;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use self::matching::{Counts, FEWEST_MATCHED, Mix};
use self::uses::Score;
pub use self::uses::Use;
use super::distribution::Distribution;
use super::document::{Cell, Chart, Column, Document, Table, Unit, counted};
use super::estimate::{Better, Estimate, Mean, Verdict, samples_needed, winner};
use super::group::{Dimension, Groups, Key, cells, is_rest, label};
use super::sample::{Stratum, stratum};
use super::summary::{is_error, share};
use crate::measure::{Outcome, Record, TokenSource};
use crate::wire::Api;

const MOST_CANDIDATES: usize = 100;

pub struct Ranking {
    purpose: Use,
    candidates: Groups<Candidate>,
    tried_again: u64,
    /// Refused as the application's own mistake, or left by it early.
    uninformative: u64,
    of_another_kind: u64,
}

#[derive(Default)]
struct Candidate {
    strata: BTreeMap<Stratum, Samples>,
    misses: u64,
    has_estimates: bool,
}

/// The successful requests of one candidate in one stratum.
#[derive(Default)]
struct Samples {
    wait: Distribution,
    ttft: Distribution,
    gap: Distribution,
    tps: Distribution,
    cost: Mean,
    output: Mean,
}

type Ranked<'a> = (&'a Key, &'a Candidate, Score);

impl Ranking {
    pub fn new(purpose: Use, by: &[Dimension], zone: TimeZone) -> Self {
        let candidates = Groups::new(by, zone, MOST_CANDIDATES);
        Self { purpose, candidates, tried_again: 0, uninformative: 0, of_another_kind: 0 }
    }

    pub fn add(&mut self, record: &Record) {
        let is_batch = self.purpose == Use::Batch;
        if record.api == Api::Embeddings || !(record.stream || is_batch) {
            return self.of_another_kind += 1;
        }
        if record.attempts.len() > 1 {
            return self.tried_again += 1;
        }
        let has_left = record.outcome == Outcome::ClientAbort;
        let wait = self.purpose.wait(record).filter(|_| !(is_error(record.outcome) || has_left && is_batch));
        let left_early =
            has_left && wait.is_none() && self.purpose.patience().is_none_or(|ms| record.e2e_ms < Some(ms));
        let is_own_mistake =
            record.status.is_some_and(|status| (400..500).contains(&status) && !matches!(status, 408 | 429));
        if left_early || is_own_mistake || matches!(record.outcome, Outcome::Rejected | Outcome::Shutdown) {
            return self.uninformative += 1;
        }
        let candidate = self.candidates.of(record);
        let Some(wait) = wait.filter(|&wait| wait >= 0.0) else { return candidate.misses += 1 };
        candidate.has_estimates |= record.token_source == Some(TokenSource::Estimated);
        let samples = candidate.strata.entry(stratum(record, 1)).or_default();
        samples.wait.add(wait);
        samples.ttft.extend(record.ttft_ms);
        samples.gap.extend(record.max_gap_ms);
        samples.tps.extend(record.tps);
        record.cost_usd.into_iter().for_each(|cost| samples.cost.add(cost));
        record.output_tokens.into_iter().for_each(|tokens| samples.output.add(tokens as f64));
    }

    /// Adds the finding, the fact `winner`, the table `ranking` and a chart.
    pub fn finish(&self, document: &mut Document) {
        let purpose = self.purpose;
        let candidates: Vec<_> = self.candidates.sorted().into_iter().filter(|(key, _)| !is_rest(key)).collect();
        let (mix, members) =
            Mix::common_to(&candidates.iter().map(|(_, candidate)| candidate.counts()).collect::<Vec<_>>());
        let with_cost = members.iter().all(|&at| candidates[at].1.cost(&mix).is_some_and(|cost| cost.value > 0.0));
        let scored = |&at: &usize| {
            Some((&candidates[at].0, &candidates[at].1, purpose.score(&candidates[at].1, &mix, with_cost)?))
        };
        let mut ranked: Vec<Ranked> = members.iter().filter_map(scored).collect();
        ranked
            .sort_by(|a, b| a.2.judged.value.total_cmp(&b.2.judged.value).then(a.1.missed().total_cmp(&b.1.missed())));
        if let Some(best) = ranked.first().map(|first| first.2.judged.value).filter(|_| purpose == Use::Batch) {
            ranked.iter_mut().for_each(|(_, _, score)| score.cells[0] = score.judged.scaled(1.0 / best).into());
        }
        self.conclude(document, &ranked, candidates.len() - ranked.len());
        document.text(purpose.method());

        let mut table =
            Table::new("ranking", "Like for like", vec![Column::new("rank", "#", Unit::Count).naming_rows()]);
        table.columns.extend(self.candidates.columns());
        table.columns.extend([
            Column::new("requests", "requests", Unit::Count),
            Column::new("matched", "", Unit::Count),
            Column::new("miss_rate", "failed", Unit::Share),
        ]);
        table.columns.extend(purpose.columns());
        let row = |rank: Option<u64>, key: &Key, candidate: &Candidate, figures: &[Cell]| {
            let counts =
                [candidate.requests().into(), mix.count(&candidate.counts()).into(), candidate.missed().into()];
            let mut row = [&[rank.into()], &cells(key)[..], &counts, figures].concat();
            row.resize(table.columns.len(), Cell::Empty);
            row
        };
        let placed =
            (1..).zip(&ranked).map(|(rank, (key, candidate, score))| row(Some(rank), key, candidate, &score.cells));
        let unranked = candidates.iter().filter(|(key, _)| ranked.iter().all(|(other, ..)| *other != key));
        table.rows = placed.chain(unranked.map(|(key, candidate)| row(None, key, candidate, &[]))).collect();
        document.table(table);

        let (title, legend) = purpose.chart();
        let rows = ranked.iter().map(|(key, _, score)| (label(key), score.charted.clone())).collect();
        let target = purpose.patience().filter(|_| purpose == Use::Voice);
        document.chart(Chart::Ranges { title: title.into(), unit: Unit::Millis, legend, rows, target });
        if purpose == Use::Batch && !with_cost {
            document.note("Cost is left out of the score, because not every candidate has a price above zero.");
        }
        self.explain(document);
    }

    fn conclude(&self, document: &mut Document, ranked: &[Ranked], unranked: usize) {
        let verdict = |of: fn(&Score) -> Option<Estimate>| {
            winner(&ranked.iter().map(|entry| of(&entry.2)).collect::<Vec<_>>(), Better::Lower)
        };
        let (name, purpose) = (|at: usize| label(ranked[at].0), self.purpose.name());
        let overall = verdict(|score| Some(score.judged));
        document.finding(match &overall {
            Verdict::NoData => format!(
                "No clear winner for {purpose}: no candidate has {FEWEST_MATCHED} successful requests to judge."
            ),
            _ if ranked[0].2.judged.value.is_infinite() => {
                format!("No clear winner for {purpose}: every candidate fails too often.")
            }
            Verdict::Alone(at) => {
                format!(
                    "No clear winner for {purpose}: there is nothing to compare {} with. As it is, {}.",
                    name(*at),
                    ranked[*at].2.reason
                )
            }
            Verdict::Clear(at) => {
                let next = &ranked[at + 1];
                let lead = match next.2.judged.value / ranked[*at].2.judged.value {
                    _ if next.2.judged.value.is_infinite() => "fails too often".into(),
                    _ if self.purpose != Use::Batch => format!("takes {}", Unit::Millis.show(next.2.judged.value)),
                    ratio => format!("scores {ratio:.2} times as much"),
                };
                format!(
                    "Best for {purpose}: {}, because {}. The next, {}, {lead}.",
                    name(*at),
                    ranked[*at].2.reason,
                    label(next.0)
                )
            }
            Verdict::Unclear { leader, rivals } => {
                let score = &ranked[*leader].2;
                let mut named: Vec<String> = rivals.iter().take(3).map(|&at| name(at)).collect();
                named.extend((rivals.len() > 3).then(|| counted(rivals.len() as u64 - 3, "other")));
                let doubt = if score.judged.thin {
                    format!("it needs at least {} like requests to be sure", samples_needed(self.purpose.quantile()))
                } else {
                    format!("the data cannot tell it from {}", named.join(" or "))
                };
                format!(
                    "No clear winner for {purpose}. {} leads, because {}. But {doubt}.",
                    name(*leader),
                    score.reason
                )
            }
        });
        let winner = if let Verdict::Clear(at) = overall { Some(self.candidates.to_json(ranked[at].0)) } else { None };
        document.fact("winner", winner);
        for (title, verdict) in [("fastest", verdict(|score| score.time)), ("cheapest", verdict(|score| score.cost))] {
            match verdict {
                Verdict::Clear(at) => document.finding(format!("The {title} is {}.", name(at))),
                Verdict::Unclear { leader, .. } => {
                    document.finding(format!("The {title} may be {}, but not clearly.", name(leader)))
                }
                Verdict::NoData | Verdict::Alone(_) => {}
            }
        }
        if unranked > 0 {
            let candidates = counted(unranked as u64, "candidate");
            document.note(format!(
                "Not ranked: {candidates} without {FEWEST_MATCHED} successful requests like the others'."
            ));
        }
    }

    fn explain(&self, document: &mut Document) {
        document
            .note("Figures are weighted to one mix of prompt sizes and cache hits, so they differ from the matrix's.");
        if self.purpose != Use::Batch {
            document.note("A request that failed, or never got an answer, counts as an endless wait.");
        }
        let kind = if self.purpose == Use::Batch { "for embeddings" } else { "not streamed" };
        let left_out = [
            (self.tried_again, "with a failover or a hedge (a failed first try still counts against its upstream)"),
            (self.uninformative, "refused as faulty, or given up early by the client"),
            (self.of_another_kind, kind),
        ];
        for (count, why) in left_out.into_iter().filter(|(count, _)| *count > 0) {
            document.note(format!("Left out {} {why}.", counted(count, "request")));
        }
        if self.candidates.overflow_note().is_some() {
            document
                .note(format!("Only the first {MOST_CANDIDATES} candidates were considered. Filter to see others."));
        }
    }
}

impl Candidate {
    fn counts(&self) -> Counts {
        self.strata.iter().map(|(&stratum, samples)| (stratum, samples.wait.count())).collect()
    }

    fn requests(&self) -> u64 {
        self.misses + self.strata.values().map(|samples| samples.wait.count()).sum::<u64>()
    }

    fn missed(&self) -> f64 {
        share(self.misses, self.requests()).unwrap_or(0.0)
    }

    fn cost(&self, mix: &Mix) -> Option<Estimate> {
        mix.mean(|stratum| Some(&self.strata.get(&stratum)?.cost))
    }
}
