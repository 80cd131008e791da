//! Two periods, or two benchmark runs, side by side.

mod change;
mod names;
mod shift;
#[cfg(test)]
mod tests;

use jiff::tz::TimeZone;

use self::change::{Change, Figure, Request, is_unanswered};
use self::names::Names;
use super::distribution::Distribution;
use super::document::{Cell, Chart, Column, Document, Table, Unit, counted};
use super::estimate::Mean;
use super::group::{Dimension, Groups, Key, cells, label, prompt_tokens};
use super::sample::Reservoir;
use super::significance::holm;
use super::summary::{Summary, share};
use crate::measure::{Outcome, Record};

const MOST_GROUPS: usize = 200;
/// Enough to see a change of 5%, and with every group full 100 MiB.
const TESTED_REQUESTS: usize = 8_192;
const MOST_FINDINGS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

pub struct Comparison {
    groups: Groups<[Period; 2]>,
}

/// One group on one side.
#[derive(Default)]
struct Period {
    summary: Summary,
    sample: Reservoir<Request, TESTED_REQUESTS>,
    unanswered: u64,
    prompts: Distribution,
    /// Tokens in the answers that were completed.
    answers: Mean,
    served_models: Names,
    fingerprints: Names,
}

type Tested = Vec<(Figure, Option<Change>)>;

impl Comparison {
    pub fn new(by: &[Dimension], zone: TimeZone) -> Self {
        Self { groups: Groups::new(by, zone, MOST_GROUPS) }
    }

    pub fn add(&mut self, side: Side, record: &Record) {
        let period = &mut self.groups.of(record)[side as usize];
        period.summary.add(record);
        period.sample.offer(|| Request::of(record));
        period.prompts.extend(prompt_tokens(record).map(|tokens| tokens as f64));
        period.unanswered += u64::from(is_unanswered(record));
        if let (Outcome::Ok, Some(tokens)) = (record.outcome, record.output_tokens) {
            period.answers.add(tokens as f64);
        }
        period.served_models.add(&record.served_model);
        period.fingerprints.add(&record.fingerprint);
    }

    /// Adds the findings, the tables `changes` and `circumstances`, and a chart. Returns how many changes are real.
    pub fn finish(mut self, document: &mut Document) -> usize {
        for period in self.groups.values_mut().flatten() {
            period.sample.items.sort_by_key(|request| request.millisecond);
        }
        let groups = self.groups.sorted();
        let test = |periods| Figure::to_test(periods).map(|figure| (figure, Change::test(figure, periods))).collect();
        let mut tested: Vec<Tested> = groups.iter().map(|(_, periods)| test(periods)).collect();
        let changes = tested.iter_mut().flatten().filter_map(|(_, change)| change.as_mut());
        let mut p_values: Vec<&mut f64> = changes.map(|change| &mut change.p_value).collect();
        holm(&mut p_values);
        let is_timed = |tested: &&Tested| tested.iter().any(|(figure, change)| !figure.is_share() && change.is_some());
        let timed = tested.iter().filter(is_timed).count();

        let mut table = Table::new("changes", "Before and after", self.groups.columns());
        table.columns.extend([
            Column::new("figure", "", Unit::Text),
            Column::new("figure_name", "figure", Unit::Text),
            Column::new("before", "before", Unit::Number),
            Column::new("after", "after", Unit::Number),
            Column::new("change", "change, like for like", Unit::Change).with_interval(),
            Column::new("verdict", "verdict", Unit::Text),
            Column::new("p_value", "", Unit::Number),
        ]);
        let (mut findings, mut real) = (Vec::new(), 0);
        for ((key, periods), tested) in groups.iter().zip(&tested) {
            table.rows.extend(tested.iter().filter_map(|(figure, change)| row(key, periods, *figure, change.as_ref())));
            let changed: Vec<String> =
                tested.iter().filter_map(|(figure, change)| describe(*figure, change.as_ref()?)).collect();
            real += changed.len();
            findings
                .extend((!changed.is_empty()).then(|| format!("Changed for {}: {}.", label(key), changed.join(", "))));
        }
        document.fact("real_changes", real);
        add_findings(document, findings, timed, groups.len());
        document.chart(chart(&groups));
        document.table(table);
        document.table(self.circumstances());
        groups.iter().for_each(|(key, periods)| note_circumstances(document, key, periods));
        document.note(
            "Before and after are as measured. The change is that of the typical request (the geometric mean) among \
             requests with like prompt sizes and cache hits. It is marked only if it is at least 5%, and more than \
             chance and spells of slowness explain over the whole report.",
        );
        document.notes.extend(self.groups.overflow_note());
        real
    }

    fn circumstances(&self) -> Table {
        let mut table = Table::new("circumstances", "The traffic on each side", self.groups.columns());
        table.columns.extend([
            Column::new("side", "side", Unit::Text),
            Column::new("requests", "requests", Unit::Count),
            Column::new("no_token", "never got\na token", Unit::Count),
            Column::new("prompt_tokens_p50", "prompt\ntokens p50", Unit::Count),
            Column::new("output_tokens_mean", "output\ntokens mean", Unit::Count),
            Column::new("cache_hit_rate", "cache\nhits", Unit::Share),
            Column::new("served_model", "served\nmodel", Unit::Name),
            Column::new("fingerprint", "fingerprint", Unit::Name),
        ]);
        for (key, periods) in self.groups.sorted() {
            for (side, period) in ["before", "after"].into_iter().zip(periods) {
                let counts = period.summary.counts;
                let mut row = cells(key);
                row.extend([
                    side.into(),
                    counts.requests.into(),
                    period.unanswered.into(),
                    period.prompt_size().into(),
                    Cell::from(period.answer_size()).estimated_if(counts.rests_on_estimates()),
                    share(counts.cache_hits, counts.cache_reported).into(),
                    period.served_models.commonest().into(),
                    period.fingerprints.commonest().into(),
                ]);
                table.rows.push(row);
            }
        }
        table
    }
}

impl Period {
    fn prompt_size(&self) -> Option<f64> {
        Some(self.prompts.quantile(0.5)?.value)
    }

    fn answer_size(&self) -> Option<f64> {
        self.answers.value().filter(|&tokens| tokens > 0.0)
    }
}

fn row(key: &Key, periods: &[Period; 2], figure: Figure, change: Option<&Change>) -> Option<Vec<Cell>> {
    let [before, after] = periods.each_ref().map(|period| figure.in_period(period));
    if before == Cell::Empty && after == Cell::Empty {
        return None;
    }
    let verdict = match change.map(|change| change.is_worse(figure)) {
        None => "cannot tell",
        Some(None) => "no clear change",
        Some(Some(true)) => "worse",
        Some(Some(false)) => "better",
    };
    let (figure_key, name, _) = figure.names();
    let size = change.filter(|_| !figure.is_share()).map(Change::cell).into();
    let mut row = cells(key);
    row.extend([figure_key.into(), name.into(), before, after, size, verdict.into(), change.map(|c| c.p_value).into()]);
    Some(row)
}

fn describe(figure: Figure, change: &Change) -> Option<String> {
    let verdict = if change.is_worse(figure)? { "worse" } else { "better" };
    let size =
        if figure.is_share() { format!("{:+.1} points", change.size * 100.0) } else { Unit::Change.show(change.size) };
    Some(format!("{} {size} ({verdict})", figure.names().1))
}

/// `timed` of the `groups` had enough like requests for their times to be tested.
fn add_findings(document: &mut Document, findings: Vec<String>, timed: usize, groups: usize) {
    let enough = format!("{} requests with like prompts on both sides", shift::FEWEST_MATCHED);
    if timed == 0 {
        document.finding(format!("Cannot tell whether times changed: no group has {enough}."));
    } else if findings.is_empty() {
        document.finding("No clear change: the differences are within what chance and spells of slowness explain.");
    }
    if (1..groups).contains(&timed) {
        document
            .note(format!("Times were not tested for {} without {enough}.", counted((groups - timed) as u64, "group")));
    }
    let unlisted = findings.len().saturating_sub(MOST_FINDINGS) as u64;
    findings.into_iter().take(MOST_FINDINGS).for_each(|finding| document.finding(finding));
    if unlisted > 0 {
        document.finding(format!("The table marks changes in {}.", counted(unlisted, "more group")));
    }
}

fn chart(groups: &[&(Key, [Period; 2])]) -> Chart {
    let row = |(key, [before, after]): &&(Key, [Period; 2])| {
        Some((label(key), vec![after.summary.ttft.quantile(0.5)?.value, before.summary.ttft.quantile(0.5)?.value]))
    };
    let (title, rows) = ("Time to first token, p50 as measured".into(), groups.iter().filter_map(row).collect());
    Chart::Ranges { title, unit: Unit::Millis, legend: vec!["after", "before"], rows, target: None }
}

/// Tells what else changed, since that is the first thing to suspect.
fn note_circumstances(document: &mut Document, key: &Key, [before, after]: &[Period; 2]) {
    let group = label(key);
    let names = [
        ("served model", &before.served_models, &after.served_models),
        ("fingerprint", &before.fingerprints, &after.fingerprints),
    ];
    for (what, before, after) in names {
        if before.differs_from(after) {
            document.finding(format!("The {what} of {group} changed from {} to {}.", before.list(), after.list()));
        }
    }
    let sizes = [
        ("prompts", before.prompt_size().zip(after.prompt_size()), "The like-for-like change allows for that."),
        ("answers", before.answer_size().zip(after.answer_size()), "That alone changes the total time."),
    ];
    for (what, sizes, consequence) in sizes {
        if let Some((from, to)) = sizes.filter(|(from, to)| from.max(*to) > 1.25 * from.min(*to)) {
            let [from, to] = [from, to].map(|tokens| Unit::Count.show(tokens));
            document.note(format!("The {what} of {group} went from about {from} to {to} tokens. {consequence}"));
        }
    }
}
