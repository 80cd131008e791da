//! Candidates in order, and what can be said about the best.

use super::Candidate;
use super::matching::{FEWEST_MATCHED, Mix};
use super::uses::{Score, Use};
use crate::report::document::{Cell, Chart, Column, Table, Unit, counted};
use crate::report::estimate::{Better, Estimate, Verdict, samples_needed, winner};
use crate::report::group::{Groups, Key, cells, is_rest, label};

pub struct Standings<'a> {
    purpose: Use,
    mix: Mix,
    /// Best first.
    ranked: Vec<Entry<'a>>,
    pub unranked: Vec<&'a (Key, Candidate)>,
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
            a.value().total_cmp(&b.value()).then(a.candidate.missed().total_cmp(&b.candidate.missed()))
        });
        if let Some(best) = ranked.first().map(Entry::value).filter(|_| purpose == Use::Batch) {
            ranked.iter_mut().for_each(|Entry { score, .. }| score.cells[0] = score.judged.scaled(1.0 / best).into());
        }
        all.retain(|(key, _)| ranked.iter().all(|entry| entry.key != key));
        Self { purpose, mix, ranked, unranked: all, all_priced }
    }

    /// The clear winner, and its name with the reason in a sentence or two.
    pub fn winner(&self) -> Option<(&'a Key, String)> {
        let (Verdict::Clear(_), [best, next, ..]) = (self.verdict(|score| Some(score.judged)), &self.ranked[..]) else {
            return None;
        };
        let lead = match self.purpose {
            _ if next.value().is_infinite() => "fails or loses to a hedge too often".into(),
            Use::Batch => format!("scores {:.2} times as much", next.value() / best.value()),
            Use::Voice | Use::Chat => format!("takes {}", Unit::Millis.show(next.value())),
        };
        Some((best.key, format!("{}: {}. The next, {}, {lead}.", label(best.key), best.score.reason, label(next.key))))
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
        let Verdict::Unclear { rivals, .. } = self.verdict(|score| Some(score.judged)) else {
            return format!("There is nothing to compare with {name}: {reason}.");
        };
        if best.score.judged.thin {
            let needed = samples_needed(self.purpose.quantile());
            return format!(
                "{name} leads: {reason}. But it has too few like requests to be sure, which takes {needed}."
            );
        }
        let mut named: Vec<String> = rivals.iter().take(3).map(|&at| label(self.ranked[at].key)).collect();
        named.extend((rivals.len() > 3).then(|| counted(rivals.len() as u64 - 3, "other")));
        format!("{name} leads: {reason}. But the data cannot tell it from {}.", named.join(" or "))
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
            Column::new("matched", "", Unit::Count),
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
}
