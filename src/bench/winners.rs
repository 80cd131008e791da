//! Who is best at what, case by case. There is no overall winner: the figures answer different needs.

use super::metric::Metric;
use super::results::Group;
use crate::report::{Better, Cell, Column, Estimate, Table, Unit, Verdict, winner};

/// Each item holds one case's groups.
pub fn winners<'a>(cases: impl Iterator<Item = &'a [Group<'a>]>) -> Table {
    let columns = vec![
        Column::new("case", "case", Unit::Name),
        Column::new("figure", "best at", Unit::Text),
        Column::new("model", "", Unit::Name),
        Column::new("upstream", "", Unit::Name),
        Column::new("value", "figure", Unit::Number),
        Column::new("verdict", "winner", Unit::Text),
    ];
    let mut table = Table::new("winners", "Winners, by medians in which a failure counts as the worst result", columns);
    for groups in cases {
        for (figure, metric) in contests(groups) {
            let medians: Vec<_> = groups.iter().map(|group| metric.quantile(&group.records, 0.5)).collect();
            table.rows.extend(row(groups, figure, &medians, metric.better(), metric.unit()));
        }
        let costs: Vec<_> = groups.iter().map(|group| group.summary.cost_per_success()).collect();
        table.rows.extend(row(groups, "cost", &costs, Better::Lower, Unit::Usd));
    }
    table
}

fn contests(groups: &[Group]) -> Vec<(&'static str, Metric)> {
    let reasons = groups.iter().flat_map(|group| &group.records).any(|record| record.ttfv_ms != record.ttft_ms);
    // An answer in one burst has no streaming speed, so all are then compared on the speed that all have.
    let bursts = groups.iter().any(|group| 2 * group.summary.tps.count() < group.summary.e2e_tps.count());
    let speed = if bursts { ("speed with waits", Metric::E2eTps) } else { ("speed", Metric::Tps) };
    let visible = reasons.then_some(("first visible token", Metric::Ttfv));
    [Some(("first token", Metric::Ttft)), visible, Some(speed), Some(("total time", Metric::E2e))]
        .into_iter()
        .flatten()
        .collect()
}

/// A target that mostly failed has no median to speak of, and its cost is that of a few lucky requests.
fn label_with_failures(group: &Group) -> String {
    let (label, counts) = (group.target.label(), &group.summary.counts);
    if counts.errors > 0 && 2 * counts.errors >= counts.requests {
        format!("{label} (failed {} of {})", counts.errors, counts.requests)
    } else {
        label
    }
}

fn row(
    groups: &[Group],
    figure: &str,
    candidates: &[Option<Estimate>],
    better: Better,
    unit: Unit,
) -> Option<Vec<Cell>> {
    let label = |index: usize| label_with_failures(&groups[index]);
    let (leader, is_clear, verdict) = match winner(candidates, better) {
        Verdict::NoData => return None,
        Verdict::Alone(leader) => (leader, false, format!("no contest: only {} has this figure", label(leader))),
        Verdict::Clear(leader) => (leader, true, label(leader)),
        Verdict::Unclear { leader, rivals } => {
            let rivals: Vec<_> = rivals.into_iter().map(label).collect();
            (leader, false, format!("no clear winner: {} leads {}", label(leader), rivals.join(", ")))
        }
    };
    let (group, best) = (&groups[leader], candidates[leader]?);
    let mostly_failed = best.value.is_infinite() || better == Better::Higher && best.value == 0.0;
    let name = |name: &str| Cell::from(is_clear.then_some(name));
    let value =
        Cell::from(best).in_unit(unit).estimated_if(unit != Unit::Millis && group.summary.counts.rests_on_estimates());
    let (model, upstream) = (name(&group.target.model), name(&group.target.upstream.name));
    (!mostly_failed).then(|| vec![group.case.as_str().into(), figure.into(), model, upstream, value, verdict.into()])
}
