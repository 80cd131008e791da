//! Which candidate is best for a use, and whether the data can tell.

mod matching;
mod members;
mod standings;
#[cfg(test)]
mod tests;
mod uses;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use self::matching::{Counts, Mix};
use self::standings::Standings;
pub use self::uses::Use;
use super::distribution::Distribution;
use super::document::{Document, counted};
use super::estimate::{Estimate, Mean};
use super::group::{Dimension, Groups, label};
use super::sample::{Stratum, stratum};
use super::summary::{is_error, rests_on_estimates, share};
use super::tries::Try;
use crate::measure::{Outcome, Record, TokenSource};
use crate::wire::Api;

const MOST_CANDIDATES: usize = 100;

pub struct Ranking {
    purpose: Use,
    candidates: Groups<Candidate>,
    /// The same requests by model alone: the best model is often clear when its best upstream is not.
    models: Option<Groups<Candidate>>,
    /// Failovers and hedges.
    later_tries: u64,
    /// Refused as the application's own mistake, or left by it early.
    uninformative: u64,
    of_another_kind: u64,
}

#[derive(Default)]
pub struct Candidate {
    strata: BTreeMap<Stratum, Samples>,
    misses: u64,
    lost_hedges: u64,
    /// Successful requests whose token counts are estimates.
    estimated: u64,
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

impl Ranking {
    pub fn new(purpose: Use, by: &[Dimension], zone: TimeZone) -> Self {
        let splits_models = by.len() > 1 && by.contains(&Dimension::Model);
        let models = splits_models.then(|| Groups::new(&[Dimension::Model], TimeZone::UTC, MOST_CANDIDATES));
        let candidates = Groups::new(by, zone, MOST_CANDIDATES);
        Self { purpose, candidates, models, later_tries: 0, uninformative: 0, of_another_kind: 0 }
    }

    /// Later tries are left out: they get only the requests that went badly, and a hedge is seen only if it is quick.
    pub fn add_try(&mut self, tried: &Try) {
        if tried.is_first { self.add(&tried.record) } else { self.later_tries += 1 }
    }

    /// `record` is a request's first or only try.
    pub fn add(&mut self, record: &Record) {
        let is_batch = self.purpose == Use::Batch;
        if record.api == Api::Embeddings || !(record.stream || is_batch) {
            return self.of_another_kind += 1;
        }
        let has_left = record.outcome == Outcome::ClientAbort;
        let is_spoiled = is_error(record.outcome) || is_batch && record.outcome != Outcome::Ok;
        let wait = self.purpose.wait(record).filter(|_| !is_spoiled);
        let left_early =
            has_left && wait.is_none() && self.purpose.patience().is_none_or(|ms| record.e2e_ms < Some(ms));
        let is_own_mistake =
            record.status.is_some_and(|status| (400..500).contains(&status) && !matches!(status, 408 | 429));
        if left_early || is_own_mistake || matches!(record.outcome, Outcome::Rejected | Outcome::Shutdown) {
            return self.uninformative += 1;
        }
        for groups in [&mut self.candidates].into_iter().chain(&mut self.models) {
            groups.of(record).add(record, wait);
        }
    }

    /// Adds the findings, the facts `winner` and `best_model`, the table `ranking` and a chart.
    pub fn finish(&self, document: &mut Document) {
        let (standings, purpose) = (Standings::of(&self.candidates, self.purpose), self.purpose.name());
        let winner = standings.winner();
        let best_model = self.models.as_ref().and_then(|models| Standings::of(models, self.purpose).first_two());
        match (&winner, &best_model) {
            (Some((_, why)), _) => document.finding(format!("Best for {purpose} is {why}")),
            // Without figures: models are weighted to a mix of their own, so theirs would not agree with the rows'.
            (None, Some([best, next])) => {
                let [best, next] = [best, next].map(|key| label(key));
                document
                    .finding(format!("The best model for {purpose} is {best}, over all its rows. The next is {next}."));
                document.finding(format!("No clear winner among the rows below. {}", standings.doubt()));
            }
            (None, None) => document.finding(format!("No clear winner for {purpose}. {}", standings.doubt())),
        }
        standings.halves().into_iter().for_each(|halves| document.finding(halves));
        match standings.unmatched() {
            Some((text, true)) => document.finding(text),
            Some((text, false)) => document.note(text),
            None => {}
        }
        document.fact("winner", winner.map(|(key, _)| self.candidates.to_json(key)));
        document.fact("best_model", best_model.map(|[best, _]| label(best)));
        document.text(self.purpose.method());
        document.chart(standings.chart());
        document.table(standings.table(self.candidates.columns()));
        if self.purpose == Use::Batch && !standings.all_priced {
            document.note("Cost is left out of the score, because not every candidate has a price above zero.");
        }
        document.notes.extend(standings.unranked_note());
        self.explain(document);
    }

    fn explain(&self, document: &mut Document) {
        document
            .note("Figures are weighted to one mix of prompt sizes and cache hits, so they differ from the matrix's.");
        if self.purpose != Use::Batch {
            document.note("A request that failed, lost to a hedge or never got an answer counts as an endless wait.");
        }
        let kind = if self.purpose == Use::Batch { "for embeddings" } else { "not streamed" };
        let left_out = [
            (self.later_tries, "sent as a failover or a hedge (the first try counts for its own upstream)"),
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
    /// Without a `wait`, the request is a miss.
    fn add(&mut self, record: &Record, wait: Option<f64>) {
        self.lost_hedges += u64::from(record.outcome == Outcome::Cancelled);
        let Some(wait) = wait.filter(|&wait| wait >= 0.0) else { return self.misses += 1 };
        self.estimated += u64::from(record.token_source == Some(TokenSource::Estimated));
        let samples = self.strata.entry(stratum(record, 1)).or_default();
        samples.wait.add(wait);
        samples.ttft.extend(record.ttft_ms);
        samples.gap.extend(record.max_gap_ms);
        samples.tps.extend(record.tps);
        record.cost_usd.into_iter().for_each(|cost| samples.cost.add(cost));
        record.output_tokens.into_iter().for_each(|tokens| samples.output.add(tokens as f64));
    }

    fn counts(&self) -> Counts {
        self.strata.iter().map(|(&stratum, samples)| (stratum, samples.wait.count())).collect()
    }

    fn successes(&self) -> u64 {
        self.strata.values().map(|samples| samples.wait.count()).sum()
    }

    fn requests(&self) -> u64 {
        self.misses + self.successes()
    }

    fn rests_on_estimates(&self) -> bool {
        rests_on_estimates(self.estimated, self.successes())
    }

    fn missed(&self) -> f64 {
        share(self.misses, self.requests()).unwrap_or(0.0)
    }

    fn cost(&self, mix: &Mix) -> Option<Estimate> {
        mix.mean(|stratum| Some(&self.strata.get(&stratum)?.cost))
    }
}
