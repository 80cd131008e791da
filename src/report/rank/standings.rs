//! Candidates in order, and what can be said about the best.

use super::Candidate;
use super::matching::{Counts, FEWEST_MATCHED, Mix};
use super::uses::{Score, Use};
use crate::report::document::{Cell, Chart, Column, Table, Unit, counted};
use crate::report::estimate::{Better, Estimate, Verdict, samples_needed, winner};
use crate::report::group::{Groups, Key, cells, is_rest, label};
use crate::report::sample::describe_stratum;

/// How many candidates a sentence names.
const MOST_NAMED: usize = 3;

pub struct Standings<'a> {
    purpose: Use,
    mix: Mix,
    /// Best first, but those with too few samples after the others, and endless waits last.
    ranked: Vec<Entry<'a>>,
    unranked: Vec<&'a (Key, Candidate)>,
    pub all_priced: bool,
}

struct Entry<'a> {
    key: &'a Key,
    candidate: &'a Candidate,
    score: Score,
}

impl<'a> Standings<'a> {
    pub fn of(groups: &'a Groups<Candidate>, purpose: Use) -> Self {
        let mut all = groups.sorted();
        all.retain(|(key, _)| !is_rest(key));
        let (mix, members) = Mix::common_to(&all.iter().map(|(_, candidate)| candidate.counts()).collect::<Vec<_>>());
        let all_priced = members.iter().all(|&at| all[at].1.cost(&mix).is_some_and(|cost| cost.value > 0.0));
        let entry = |&at: &usize| {
            let (key, candidate) = all[at];
            Some(Entry { key, candidate, score: purpose.score(candidate, &mix, all_priced)? })
        };
        let mut ranked: Vec<Entry> = members.iter().filter_map(entry).collect();
        ranked.sort_by(|a, b| {
            let by_figures =
                a.value().total_cmp(&b.value()).then(a.candidate.missed().total_cmp(&b.candidate.missed()));
            a.tier().cmp(&b.tier()).then(by_figures)
        });
        if let Some(best) = ranked.iter().map(Entry::value).reduce(f64::min).filter(|_| purpose == Use::Batch) {
            ranked.iter_mut().for_each(|Entry { score, .. }| score.cells[0] = score.judged.scaled(1.0 / best).into());
        }
        all.retain(|(key, _)| ranked.iter().all(|entry| entry.key != key));
        Self { purpose, mix, ranked, unranked: all, all_priced }
    }

    /// The clear winner, and its name with the reason in a sentence or two.
    pub fn winner(&self) -> Option<(&'a Key, String)> {
        let [best, next] = self.clear_lead()?;
        let lead = match self.purpose {
            _ if next.value().is_infinite() => "fails or loses to a hedge too often".into(),
            Use::Batch => format!("scores {:.2} times as much", next.value() / best.value()),
            Use::Voice | Use::Chat => format!("takes {}", Unit::Millis.show(next.value())),
        };
        Some((best.key, format!("{}: {}. The next, {}, {lead}.", label(best.key), best.score.reason, label(next.key))))
    }

    /// The clear winner, and the runner-up.
    pub fn first_two(&self) -> Option<[&'a Key; 2]> {
        Some(self.clear_lead()?.map(|entry| entry.key))
    }

    fn clear_lead(&self) -> Option<[&Entry<'a>; 2]> {
        match (self.verdict(|score| Some(score.judged)), &self.ranked[..]) {
            (Verdict::Clear(0), [best, next, ..]) => Some([best, next]),
            _ => None,
        }
    }

    /// Why there is no clear winner.
    pub fn doubt(&self) -> String {
        let Some(best) = self.ranked.first() else {
            return format!("No candidate has {FEWEST_MATCHED} successful requests to judge.");
        };
        if best.value().is_infinite() {
            return "Every candidate fails or loses to a hedge too often.".into();
        }
        let (name, reason) = (label(best.key), &best.score.reason);
        let Verdict::Unclear { leader, rivals } = self.verdict(|score| Some(score.judged)) else {
            return format!("There is nothing to compare with {name}: {reason}.");
        };
        let needed = samples_needed(self.purpose.quantile());
        if best.score.judged.thin {
            return format!(
                "{name} leads: {reason}. But it has too few like requests to be sure, which takes {needed}."
            );
        }
        if leader > 0 {
            return format!(
                "{name} leads those with enough requests: {reason}. {} may be better, but has too few like requests \
                 to be sure, which takes {needed}.",
                label(self.ranked[leader].key)
            );
        }
        let rivals = listed(rivals.iter().map(|&at| label(self.ranked[at].key)).collect(), " or ");
        format!("{name} leads: {reason}. But the data cannot tell it from {rivals}.")
    }

    pub fn unranked_note(&self) -> Option<String> {
        let names = listed(self.unranked.iter().map(|(key, _)| label(key)).collect(), ", ");
        (!self.unranked.is_empty()).then(|| {
            format!(
                "Not ranked, with under {FEWEST_MATCHED} successful requests like the others', or without the kinds \
                 of prompt that much of the others' traffic has: {names}."
            )
        })
    }

    /// What matching left out of the ranked candidates' requests, and whether that is over a fifth of any one's.
    pub fn unmatched(&self) -> Option<(String, bool)> {
        let (mut by_stratum, mut losses) = (Counts::new(), Vec::new());
        for Entry { key, candidate, .. } in &self.ranked {
            let mut counts = candidate.counts();
            counts.retain(|&stratum, _| !self.mix.has(stratum));
            counts.iter().for_each(|(&stratum, count)| *by_stratum.entry(stratum).or_default() += count);
            let lost: u64 = counts.values().sum();
            losses.push((lost as f64 / candidate.successes() as f64, key));
        }
        let (&commonest, _) = by_stratum.iter().max_by_key(|(_, count)| **count)?;
        let (share, key) = losses.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let text = format!(
            "The ranking leaves out {} of kinds that not every ranked candidate has, most often {}. {} loses the \
             most: {} of its successful requests.",
            counted(by_stratum.values().sum(), "request"),
            describe_stratum(commonest),
            label(key),
            Unit::Share.show(share)
        );
        Some((text, share > 0.2))
    }

    /// For batch, the best by each half of the score.
    pub fn halves(&self) -> Option<String> {
        let sentence = |title, of| match self.verdict(of) {
            Verdict::Clear(at) => Some(format!("The {title} is {}.", label(self.ranked[at].key))),
            Verdict::Unclear { leader, .. } => Some(format!("The {title} may be {}.", label(self.ranked[leader].key))),
            Verdict::NoData | Verdict::Alone(_) => None,
        };
        let sentences = [sentence("fastest", |score| score.time), sentence("cheapest", |score| score.cost)];
        sentences.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
    }

    /// `naming` are the columns that name a candidate.
    pub fn table(&self, naming: Vec<Column>) -> Table {
        let mut columns = vec![Column::new("rank", "#", Unit::Count).naming_rows()];
        columns.extend(naming);
        columns.extend([
            Column::new("requests", "requests", Unit::Count),
            Column::new("matched", "matched", Unit::Count),
            Column::new("miss_rate", "no\nanswer", Unit::Share),
            Column::new("lost_hedges", "lost to\na hedge", Unit::Count),
        ]);
        columns.extend(self.purpose.columns());
        let row = |rank: Option<u64>, key: &Key, candidate: &Candidate, figures: &[Cell]| {
            let matched = self.mix.count(&candidate.counts());
            let lost = (candidate.lost_hedges > 0).then_some(candidate.lost_hedges);
            let counts = [candidate.requests().into(), matched.into(), candidate.missed().into(), lost.into()];
            let mut row = [&[rank.into()], &cells(key)[..], &counts, figures].concat();
            row.resize(columns.len(), Cell::Empty);
            row
        };
        let ranked = (1..).zip(&self.ranked).map(|(rank, of)| row(Some(rank), of.key, of.candidate, &of.score.cells));
        let rows = ranked.chain(self.unranked.iter().map(|(key, candidate)| row(None, key, candidate, &[]))).collect();
        Table { rows, ..Table::new("ranking", "Like for like", columns) }
    }

    pub fn chart(&self) -> Chart {
        let (title, legend) = self.purpose.chart();
        let rows = self.ranked.iter().map(|entry| (label(entry.key), entry.score.charted.clone())).collect();
        let target = self.purpose.patience().filter(|_| self.purpose == Use::Voice);
        Chart::Ranges { title: title.into(), unit: Unit::Millis, legend, rows, target }
    }

    fn verdict(&self, of: fn(&Score) -> Option<Estimate>) -> Verdict {
        winner(&self.ranked.iter().map(|entry| of(&entry.score)).collect::<Vec<_>>(), Better::Lower)
    }
}

impl Entry<'_> {
    fn value(&self) -> f64 {
        self.score.judged.value
    }

    /// A percentile of few samples is often too low, since they seldom include the tail.
    fn tier(&self) -> (bool, bool) {
        (self.value().is_infinite(), self.score.judged.thin)
    }
}

/// The first few, and how many more there are.
fn listed(mut names: Vec<String>, separator: &str) -> String {
    let more = names.len().saturating_sub(MOST_NAMED);
    names.truncate(MOST_NAMED);
    names.extend((more > 0).then(|| counted(more as u64, "other")));
    names.join(separator)
}
