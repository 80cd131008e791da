//! A run's samples as a report.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::gate::Condition;
use super::plan::{Plan, Target};
use super::run::Sample;
use super::winners::winners;
use crate::measure::{Record, Text};
use crate::report::{Cell, Chart, Column, Distribution, Document, Summary, Table, Unit};

/// Which run this is, and where and when it was made.
pub struct Run {
    pub id: Text,
    pub location: Text,
    pub started: Timestamp,
}

impl Run {
    pub fn new(location: Text, started: Timestamp) -> Self {
        let id = format!("{}-{:04x}", started.strftime("%Y%m%d-%H%M%S"), rand::random::<u16>());
        Self { id: id.into(), location, started }
    }
}

pub struct Results<'a> {
    plan: &'a Plan,
    /// Case by case, and in each case target by target.
    groups: Vec<Group<'a>>,
}

/// One target's requests in one case.
pub struct Group<'a> {
    pub case: String,
    pub target: &'a Target,
    pub records: Vec<&'a Record>,
    pub summary: Summary,
    busy: Duration,
}

impl<'a> Results<'a> {
    pub fn new(plan: &'a Plan, samples: &'a [Sample]) -> Self {
        let (mut groups, mut first_of) = (Vec::new(), HashMap::new());
        for case in plan.cases() {
            first_of.insert(case, groups.len());
            groups.extend(plan.targets.iter().map(|target| Group {
                case: plan.name(case),
                target,
                records: Vec::new(),
                summary: Summary::default(),
                busy: Duration::ZERO,
            }));
        }
        for sample in samples {
            let group = &mut groups[first_of[&sample.case] + sample.target];
            group.records.push(&sample.record);
            group.summary.add(&sample.record);
            group.busy += sample.busy;
        }
        Self { plan, groups }
    }

    pub fn document(&self, run: &Run) -> Document {
        let mut document = Document::new(format!("Benchmark {}", run.id));
        let (sent, planned) =
            (self.groups.iter().map(|group| group.records.len()).sum::<usize>(), self.plan.measured_requests());
        let when = run.started.strftime("%Y-%m-%d %H:%M:%S UTC");
        document.text(format!("{sent} measured requests, sent from {} on {when}.", run.location));
        if sent < planned {
            document.finding(format!("Interrupted after {sent} of {planned} requests."));
        }
        document.fact("run", run.id.as_str());
        document.fact("location", run.location.as_str());
        document.fact("started", run.started.to_string());
        document.fact("interrupted", sent < planned);

        let measured = || self.groups.iter().filter(|group| !group.records.is_empty());
        let rows: Vec<_> = measured().map(|group| group.row(self.plan.connections() > 1)).collect();
        let columns = rows.first().into_iter().flatten().map(|(column, _)| column.clone()).collect();
        let mut table =
            Table::new("groups", "First token: the wait for any output (TTFT), and for the answer (TTFV)", columns);
        table.rows = rows.into_iter().map(|row| row.into_iter().map(|(_, cell)| cell).collect()).collect();
        let waits = measured().filter_map(|group| {
            let waits = group.summary.ttft.quantiles([0.5, 0.95]).into_iter().map(|wait| Some(wait?.value));
            Some((format!("{}, {}", group.case, group.target.label()), waits.collect::<Option<_>>()?))
        });
        let (title, legend) = ("Time to first token".to_owned(), vec!["p50", "p95"]);
        document.chart(Chart::Ranges { title, unit: Unit::Millis, legend, rows: waits.collect(), target: None });
        document.table(table);
        if self.plan.targets.len() > 1 {
            document.table(winners(self.groups.chunks(self.plan.targets.len())));
        }
        document.notes.extend(self.plan.targets.iter().flat_map(|target| self.cautions(target)));
        document
    }

    /// Adds the gate's verdicts, and says whether every target passed in every case.
    pub fn judge(&self, gate: &[Condition], document: &mut Document) -> bool {
        if gate.is_empty() {
            return true;
        }
        let mut columns = vec![Column::new("condition", "fail if", Unit::Text)];
        columns.extend(self.groups[0].names().into_iter().map(|(column, _)| column));
        columns.extend([Column::new("value", "measured", Unit::Number), Column::new("result", "result", Unit::Text)]);
        let (mut table, mut failed) = (Table::new("gate", "Gate", columns), 0);
        for (condition, group) in
            gate.iter().flat_map(|condition| self.groups.iter().map(move |group| (condition, group)))
        {
            let value = condition.value(&group.records, &group.summary);
            failed += usize::from(condition.fails(value));
            let mut row = vec![condition.text.as_str().into()];
            row.extend(group.names().into_iter().map(|(_, cell)| cell));
            let result = if condition.fails(value) { "failed" } else { "passed" };
            row.extend([Cell::from(value).in_unit(condition.unit()), result.into()]);
            table.rows.push(row);
        }
        let checks = table.rows.len();
        document.table(table);
        document.finding(match failed {
            0 => "The gate passed.".to_owned(),
            _ => format!("The gate failed {failed} of {checks} checks."),
        });
        document.fact("passed", failed == 0);
        failed == 0
    }

    /// What makes a target's figures less comparable than they look.
    fn cautions(&self, target: &Target) -> Vec<String> {
        let groups = self.groups.iter().filter(|group| std::ptr::eq(group.target, target));
        let records = || groups.clone().flat_map(|group| &group.records);
        let dials = records().filter_map(|record| record.attempts.last().filter(|attempt| attempt.tcp_ms.is_some()));
        let dials: Distribution =
            dials.map(|dial| [dial.dns_ms, dial.tcp_ms, dial.tls_ms].into_iter().flatten().sum()).collect();
        let dialled = dials.quantile(0.5).filter(|median| median.value >= 1.0).map(|median| {
            let (count, median) = (dials.count(), Unit::Millis.show(median.value));
            format!("{}: {count} of its times include a new connection, about {median} each.", target.label())
        });
        let cut = records()
            .filter(|record| record.finish_reason.as_deref() == Some("length") && record.ttfv_ms.is_none())
            .count();
        let cut = (cut > 0)
            .then(|| format!("{}: {cut} ran out of tokens before any answer. Raise --max-tokens.", target.label()));
        dialled.into_iter().chain(cut).collect()
    }
}

impl Group<'_> {
    fn names(&self) -> Vec<(Column, Cell)> {
        let names =
            [("case", self.case.as_str()), ("model", &self.target.model), ("upstream", &self.target.upstream.name)];
        names.map(|(key, name)| (Column::new(key, key, Unit::Name).naming_rows(), name.into())).into()
    }

    /// The keys are those of `report`'s matrix.
    fn row(&self, shows_load: bool) -> Vec<(Column, Cell)> {
        let (summary, figures) = (&self.summary, self.summary.figures());
        let counts = figures.counts;
        let count = |key, label, count: u64| (Column::new(key, label, Unit::Count), count.into());
        let by_tokens = |column, cell: Cell| (column, cell.estimated_if(counts.rests_on_estimates()));
        let time = |key, label| Column::new(key, label, Unit::Millis);
        let speed = |key, label| Column::new(key, label, Unit::TokensPerSecond);
        let median = |value: fn(&Record) -> Option<u64>| {
            let values: Distribution = self.records.iter().filter_map(|record| Some(value(record)? as f64)).collect();
            Cell::from(values.quantile(0.5).map(|median| median.value))
        };
        let busy = Some(self.busy.as_secs_f64()).filter(|&busy| shows_load && busy > 0.0);
        let open: f64 = self.records.iter().filter_map(|record| record.e2e_ms).sum();

        let mut row = self.names();
        row.extend([
            count("requests", "requests", counts.requests),
            count("errors", "failed", counts.errors),
            count("rate_limited", "of them\n429", counts.rate_limited),
            count("no_token", "no\ntoken", counts.no_token),
            (time("ttft_p50_ms", "TTFT\np50").with_interval(), figures.ttft_ms[0].into()),
            (time("ttft_p95_ms", "TTFT\np95"), figures.ttft_ms[1].into()),
            (time("ttft_p99_ms", ""), figures.ttft_ms[2].into()),
            (time("ttfv_p50_ms", "TTFV\np50").with_interval(), figures.ttfv_ms[0].into()),
            (time("ttfv_p95_ms", "TTFV\np95"), figures.ttfv_ms[1].into()),
            (time("ttfv_p99_ms", ""), figures.ttfv_ms[2].into()),
            by_tokens(
                speed("tps_p50", "tokens/s\np50")
                    .with_interval()
                    .starting_panel("Speed while streaming, and total time"),
                figures.tps[0].into(),
            ),
            by_tokens(speed("tps_p5", "tokens/s\np5"), figures.tps[1].into()),
            by_tokens(speed("tps_p1", ""), figures.tps[2].into()),
            by_tokens(speed("e2e_tps_p50", "with waits\np50").with_interval(), summary.e2e_tps.quantile(0.5).into()),
            (time("e2e_p50_ms", "total\np50").with_interval(), figures.e2e_ms[0].into()),
            (time("e2e_p95_ms", "total\np95"), figures.e2e_ms[1].into()),
            (time("e2e_p99_ms", ""), figures.e2e_ms[2].into()),
            by_tokens(
                Column::new("input_tokens_p50", "input\ntokens", Unit::Count).starting_panel("Size, load and cost"),
                median(|record| record.input_tokens),
            ),
            by_tokens(
                Column::new("output_tokens_p50", "output\ntokens", Unit::Count),
                median(|record| record.output_tokens),
            ),
            (Column::new("cache_hit_rate", "cache\nhits", Unit::Share), figures.cache_hit_rate.into()),
            (Column::new("mean_in_flight", "mean\nin flight", Unit::Number), busy.map(|busy| open / 1e3 / busy).into()),
            by_tokens(
                speed("combined_tps", "tokens/s\ncombined"),
                busy.map(|busy| counts.output_tokens as f64 / busy).into(),
            ),
            by_tokens(
                Column::new("cost_per_success_usd", "cost per\nsuccess", Unit::Usd).with_interval(),
                figures.cost_per_success_usd.into(),
            ),
            by_tokens(Column::new("cost_usd", "spent", Unit::Usd), summary.total_cost().into()),
        ]);
        row
    }
}
