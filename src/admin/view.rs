//! Running aggregates for one selection. A refresh reads only the records that are new.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;
use serde::Serialize;

use super::query::{RECENT_REQUESTS, Selection};
use super::slice::Slice;
use crate::measure::{Outcome, Reason, Record, Text};
use crate::wire::Api;

/// In seconds. Each divides the next, so that slices can be merged; after the last, they double.
const STEPS: [i64; 13] = [2, 6, 12, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400, 172_800];
/// Slices are made longer to stay within both.
pub const SLICES: i64 = 90;
pub const CELLS: usize = 1200;
pub const MODELS: usize = 40;
const CHOICES: usize = 200;
/// How far ahead of this machine's clock a record may be, in seconds.
const CLOCK_SKEW: i64 = 60;

pub struct View {
    pub selection: Selection,
    /// Starts short, so that the first seconds of traffic already fill a chart of any range.
    pub step: i64,
    /// By their start, in Unix seconds.
    pub slices: BTreeMap<i64, Slice>,
    pub earliest: Timestamp,
    pub choices: Choices,
    models: Names,
    recent: VecDeque<Record>,
    troubled: VecDeque<Record>,
}

/// What the range's records could be filtered by.
#[derive(Default, Serialize)]
pub struct Choices {
    model: Names,
    upstream: Names,
    route: Names,
    app: Names,
}

#[derive(Default, Serialize)]
struct Names(BTreeSet<Text>);

impl Names {
    /// Whether the name is held. Half of the room is kept for names that worked, so made-up ones cannot crowd them out.
    fn admit(&mut self, name: &Text, worked: bool, room: usize) -> bool {
        let room = if worked { room } else { room / 2 };
        self.0.contains(name) || (self.0.len() < room && self.0.insert(name.clone()))
    }
}

impl View {
    pub fn new(selection: Selection) -> Self {
        Self {
            selection,
            step: STEPS[0],
            slices: BTreeMap::new(),
            earliest: Timestamp::MAX,
            choices: Choices::default(),
            models: Names::default(),
            recent: VecDeque::new(),
            troubled: VecDeque::new(),
        }
    }

    pub fn since(&self, now: Timestamp) -> Timestamp {
        now.checked_sub(self.selection.range).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    pub fn add(&mut self, record: &Record, now: Timestamp) {
        let second = record.time.as_second();
        if record.api == Api::Other || second > now.as_second() + CLOCK_SKEW {
            return;
        }
        self.choices.note(record);
        if !self.selection.matches(record) {
            return;
        }
        self.earliest = self.earliest.min(record.time);
        remember(&mut self.recent, record);
        if record.outcome != Outcome::Ok || record.attempts.len() > 1 {
            remember(&mut self.troubled, record);
        }

        let worked = record.outcome == Outcome::Ok;
        let model = record.model.as_ref();
        let model =
            model.map(|name| if self.models.admit(name, worked, MODELS) { name.clone() } else { "other".into() });
        let slice = self.slices.entry(second - second.rem_euclid(self.step)).or_default();
        let cells = slice.cells.len();
        slice.total.add(record);
        for (index, attempt) in record.attempts.iter().enumerate() {
            if is_telling(record, index) && self.selection.has_upstream(&attempt.upstream) {
                slice.add_attempt(record, index, model.clone());
            }
        }
        if slice.cells.len() > cells || slice.total.counts.requests == 1 {
            self.fit(now);
        }
    }

    /// Forgets the slices that have left the range. One that is partly inside stays whole.
    pub fn advance(&mut self, now: Timestamp) {
        let before = self.slices.len();
        self.slices = self.slices.split_off(&(self.since(now).as_second() - self.step + 1));
        if self.slices.len() < before {
            let start = self.slices.keys().next().and_then(|&start| Timestamp::from_second(start).ok());
            self.earliest = start.unwrap_or(Timestamp::MAX);
            let pairs = self.slices.values().flat_map(|slice| slice.cells.keys());
            self.models = Names(pairs.filter_map(|pair| pair.model.clone()).collect());
        }
        self.fit(now);
    }

    pub fn cells(&self) -> usize {
        self.slices.values().map(|slice| slice.cells.len()).sum()
    }

    /// The last to end, newest first. Going by their start instead would favour the quick ones.
    pub fn requests(&self, only_troubled: bool, limit: usize, now: Timestamp) -> Vec<&Record> {
        let since = self.since(now);
        let kept = if only_troubled { &self.troubled } else { &self.recent };
        let mut requests: Vec<_> = kept.iter().rev().filter(|record| record.time >= since).take(limit).collect();
        requests.sort_by_key(|record| std::cmp::Reverse(record.time));
        requests
    }

    fn fit(&mut self, now: Timestamp) {
        while let Some(&first) = self.slices.keys().next()
            && (now.as_second() - first >= SLICES * self.step || (self.slices.len() > 2 && self.cells() > CELLS))
        {
            self.step = STEPS.into_iter().find(|&step| step > self.step).unwrap_or(self.step * 2);
            for (start, slice) in std::mem::take(&mut self.slices) {
                self.slices.entry(start - start.rem_euclid(self.step)).or_default().merge(slice);
            }
        }
    }
}

impl Choices {
    fn note(&mut self, record: &Record) {
        let worked = record.outcome == Outcome::Ok;
        for (names, name) in
            [(&mut self.model, &record.model), (&mut self.route, &record.route), (&mut self.app, &record.app)]
        {
            if let Some(name) = name {
                names.admit(name, worked, CHOICES);
            }
        }
        for attempt in &record.attempts {
            self.upstream.admit(&attempt.upstream, worked, CHOICES);
        }
    }
}

/// An idle connection that had been closed, or a search for stored state that moved on, says nothing of an upstream.
fn is_telling(record: &Record, index: usize) -> bool {
    let [attempt, next, ..] = &record.attempts[index..] else { return true };
    let was_search = attempt.reason == Reason::Pinned && matches!(attempt.status, Some(400 | 404));
    next.reason != Reason::Reconnect && !was_search
}

fn remember(latest: &mut VecDeque<Record>, record: &Record) {
    if latest.len() == RECENT_REQUESTS {
        latest.pop_front();
    }
    latest.push_back(record.clone());
}

#[cfg(test)]
mod tests;
