//! The JSON of `/api/overview`: a view, worked out.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::query::By;
use super::series::Series;
use super::slice::{Cell, Pair, Slice, add_reasons};
use super::view::{Choices, View};
use crate::measure::{Reason, Text};
use crate::report::{Figures, Summary};

/// More lines than this cannot be told apart, so only the busiest are drawn.
const SERIES: usize = 8;

#[derive(Serialize)]
pub struct Overview<'a> {
    /// The period that the figures really cover.
    since: Timestamp,
    until: Timestamp,
    complete: bool,
    choices: &'a Choices,
    total: Figures,
    cost_usd: Option<f64>,
    leaderboard: Vec<Row<'a>>,
    step_ms: i64,
    /// The start of each slice. Every list over time has one entry for each.
    times: Vec<Timestamp>,
    traffic: Vec<Traffic<'a>>,
    by: By,
    series: Vec<Series<'a>>,
    series_left_out: usize,
}

#[derive(Serialize)]
struct Row<'a> {
    model: Option<&'a Text>,
    upstream: &'a Text,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Traffic<'a> {
    upstream: &'a Text,
    attempts: Vec<u64>,
    reasons: BTreeMap<Reason, u64>,
}

impl<'a> Overview<'a> {
    pub fn of(view: &'a View, by: Option<By>, complete: bool, now: Timestamp) -> Self {
        let first = view.slices.keys().next().copied().unwrap_or(i64::MAX);
        let last = view.slices.keys().next_back().map_or(0, |&start| start.max(now.as_second() - view.step));
        let starts: Vec<i64> = (first..=last).step_by(view.step as usize).collect();
        let slices: Vec<Option<&Slice>> = starts.iter().map(|start| view.slices.get(start)).collect();

        let (mut total, mut pairs) = (Summary::default(), BTreeMap::<&Pair, Cell>::new());
        for slice in view.slices.values() {
            total.merge(&slice.total);
            slice.cells.iter().for_each(|(pair, cell)| pairs.entry(pair).or_default().merge(cell));
        }

        // Upstreams can only be compared on one model.
        let models: BTreeSet<_> = pairs.keys().map(|pair| &pair.model).collect();
        let by = by.unwrap_or(if models.len() > 1 { By::Model } else { By::Upstream });
        let mut lines = BTreeMap::<Option<&Text>, Summary>::new();
        for (pair, cell) in &pairs {
            lines.entry(by.name_in(pair)).or_default().merge(&cell.summary);
        }
        let mut lines = Vec::from_iter(lines);
        lines.sort_by_key(|(_, summary)| std::cmp::Reverse(summary.counts.requests));
        let series_left_out = lines.drain(lines.len().min(SERIES)..).count();
        lines.sort_by_key(|(name, _)| *name);

        let rows = pairs.iter().map(|(&Pair { model, upstream }, cell)| Row {
            model: model.as_ref(),
            upstream,
            figures: cell.summary.figures(),
        });
        Self {
            since: view.earliest.min(now),
            until: now,
            complete,
            choices: &view.choices,
            total: total.figures(),
            cost_usd: total.total_cost(),
            leaderboard: rows.collect(),
            step_ms: view.step * 1000,
            times: starts.iter().filter_map(|&start| Timestamp::from_second(start).ok()).collect(),
            traffic: traffic(&slices),
            by,
            series: Series::all(&lines, by, &slices),
            series_left_out,
        }
    }
}

fn traffic<'a>(slices: &[Option<&'a Slice>]) -> Vec<Traffic<'a>> {
    let mut upstreams = BTreeMap::new();
    for (index, slice) in slices.iter().enumerate() {
        for (Pair { upstream, .. }, cell) in slice.iter().flat_map(|slice| &slice.cells) {
            let traffic = upstreams.entry(upstream).or_insert_with(|| Traffic {
                upstream,
                attempts: vec![0; slices.len()],
                reasons: BTreeMap::new(),
            });
            traffic.attempts[index] += cell.summary.counts.requests;
            add_reasons(&mut traffic.reasons, &cell.reasons);
        }
    }
    upstreams.into_values().collect()
}
