//! The latency matrix: one row for each group.

use super::document::{Cell, Chart, Column, Document, Table, Unit};
use super::estimate::Estimate;
use super::group::{Groups, cells, label};
use super::summary::{Figures, Summary, share};

/// Adds the table `groups`, and charts of the first token and of speed.
pub fn add_matrix(document: &mut Document, groups: &Groups<Summary>) {
    let empty = Summary::default();
    let columns = row(&empty, &empty.figures()).into_iter().map(|(column, _)| column);
    let title = "First token: the wait for any output (TTFT), and for the visible answer (TTFV)";
    let mut table = Table::new("groups", title, groups.columns().into_iter().chain(columns).collect());
    let (mut waits, mut speeds) = (Vec::new(), Vec::new());
    for (key, summary) in groups.sorted() {
        let figures = summary.figures();
        table
            .rows
            .push(cells(key).into_iter().chain(row(summary, &figures).into_iter().map(|(_, cell)| cell)).collect());
        for (rows, percentiles) in [(&mut waits, figures.ttft_ms), (&mut speeds, figures.tps)] {
            let values: Option<Vec<f64>> = percentiles.iter().map(|estimate| Some(estimate.as_ref()?.value)).collect();
            rows.extend(values.map(|values| (label(key), values)));
        }
    }
    let chart =
        |title: &str, unit, legend, rows| Chart::Ranges { title: title.into(), unit, legend, rows, target: None };
    document.chart(chart("Time to first token", Unit::Millis, vec!["p50", "p95", "p99"], waits));
    document.table(table);
    document.chart(chart("Tokens per second", Unit::TokensPerSecond, vec!["p50", "p5", "p1"], speeds));
    document.notes.extend(groups.overflow_note());
}

/// Each cell beside its column, so that the two cannot drift apart.
fn row(summary: &Summary, figures: &Figures) -> Vec<(Column, Cell)> {
    let counts = figures.counts;
    let count = |key, label, count: u64| (Column::new(key, label, Unit::Count), count.into());
    let rate = |key, label, share: Option<f64>| (Column::new(key, label, Unit::Share), share.into());
    let counted = |(column, cell): (Column, Cell)| (column, cell.estimated_if(counts.rests_on_estimates()));
    let time = |key: &str, label: &str, estimates: [Option<Estimate>; 3]| {
        let column = |p| Column::new(format!("{key}_{p}_ms"), format!("{label}\n{p}"), Unit::Millis);
        ["p50", "p95", "p99"].map(column).into_iter().zip(estimates.map(Cell::from))
    };
    let speed = |p| Column::new(format!("tps_{p}"), format!("tokens/s\n{p}"), Unit::TokensPerSecond);
    let [median_speed, slow_speeds @ ..] = ["p50", "p5", "p1"].map(speed);
    let median_speed =
        median_speed.starting_panel("Speed while streaming (p5 and p1 are its slow end), and total time");

    let mut row = vec![
        count("requests", "requests", counts.requests),
        rate("error_rate", "errors", figures.error_rate),
        (
            Column::new("no_token", "never got\na token", Unit::Count),
            (counts.streamed > 0).then_some(counts.no_token).into(),
        ),
    ];
    row.extend(time("ttft", "TTFT", figures.ttft_ms).chain(time("ttfv", "TTFV", figures.ttfv_ms)));
    row.extend([median_speed].into_iter().chain(slow_speeds).zip(figures.tps.map(Cell::from)).map(counted));
    let overall_speed = Column::new("e2e_tps_p50", "with waits\np50", Unit::TokensPerSecond);
    row.push(counted((overall_speed, summary.e2e_tps.quantile(0.5).into())));
    row.extend(time("e2e", "total", figures.e2e_ms));
    row.extend([
        (
            Column::new("retry_rate", "retried\nby proxy", Unit::Share)
                .starting_panel("Retries, cache, tools and cost"),
            figures.retry_rate.into(),
        ),
        count("hedged", "hedged", counts.hedged),
        (
            Column::new("lost_hedges", "lost to\nthe hedge", Unit::Count),
            (counts.hedged > 0).then_some(counts.lost_hedges).into(),
        ),
        rate("client_retry_rate", "retried\nby client", share(counts.client_retries, counts.requests)),
        rate("client_abort_rate", "client\nleft", share(counts.client_aborts, counts.requests)),
        rate("cache_hit_rate", "cache\nhits", figures.cache_hit_rate),
        (
            Column::new("invalid_tool_calls", "invalid\ntool calls", Unit::Count),
            (counts.tool_calls > 0).then_some(counts.invalid_tool_calls).into(),
        ),
        (
            Column::new("tool_calls", "all\ntool calls", Unit::Count),
            (counts.tool_calls > 0).then_some(counts.tool_calls).into(),
        ),
        counted((
            Column::new("cost_per_success_usd", "cost per\nsuccess", Unit::Usd),
            figures.cost_per_success_usd.into(),
        )),
        counted((Column::new("cost_usd", "", Unit::Usd), summary.total_cost().into())),
        count("estimated", "estimated\ncounts", counts.estimated),
        count("ok", "", counts.ok),
        count("errors", "", counts.errors),
        count("rate_limited", "", counts.rate_limited),
        count("streamed", "", counts.streamed),
        counted(count("input_tokens", "", counts.input_tokens)),
        count("cached_tokens", "", counts.cached_tokens),
        counted(count("output_tokens", "", counts.output_tokens)),
    ]);
    row
}
