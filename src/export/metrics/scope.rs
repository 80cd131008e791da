//! The numbers of all series that one owner has: the process, an upstream, or a model on an upstream or a route.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::buckets::bounds;
use super::series::{Kind, Series};
use crate::config::Buckets;
use crate::measure::Text;

/// A series exists from its first value on.
#[derive(Clone, Debug)]
pub struct Scope {
    /// Each with the time at which it began.
    pub values: BTreeMap<Series, (Instant, Value)>,
    pub last_used: Instant,
    buckets: Arc<Buckets>,
}

#[derive(Clone, Debug)]
pub enum Value {
    Counter(f64),
    Gauge(f64),
    /// `counts` are not cumulative, and have one more entry for what lies past the last bound.
    Histogram {
        bounds: Arc<[f64]>,
        counts: Box<[u64]>,
        sum: f64,
    },
}

/// Scopes by an upstream's or a route's name. These come from the configuration, so they are few.
pub type Scopes = Vec<(Text, Scope)>;

impl Scope {
    pub fn new(buckets: &Arc<Buckets>, now: Instant) -> Self {
        Self { values: BTreeMap::new(), last_used: now, buckets: buckets.clone() }
    }

    /// Finds or adds the scope of that name, and marks it as used.
    pub fn named<'a>(scopes: &'a mut Scopes, name: &str, buckets: &Arc<Buckets>, now: Instant) -> &'a mut Self {
        let at = scopes.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            scopes.push((name.into(), Self::new(buckets, now)));
            scopes.len() - 1
        });
        let scope = &mut scopes[at].1;
        scope.last_used = now;
        scope
    }

    /// Adds to a counter, sets a gauge, or observes in a histogram.
    pub fn note(&mut self, series: Series, number: f64) {
        // One NaN would stay in a sum for good, and a negative step would read as a restart.
        if !(number.is_finite() && number >= 0.0) {
            return;
        }
        let begin = |series: &Series| (self.last_used, Value::zero(series.definition().kind, &self.buckets));
        let (_, value) = self.values.entry(series).or_insert_with_key(begin);
        match value {
            Value::Counter(total) => *total += number,
            Value::Gauge(level) => *level = number,
            Value::Histogram { bounds, counts, sum } => {
                counts[bounds.partition_point(|bound| *bound < number)] += 1;
                *sum += number;
            }
        }
    }

    /// Observes a record's time in seconds, if it has that time.
    pub fn note_millis(&mut self, series: Series, millis: Option<f64>) {
        if let Some(millis) = millis {
            self.note(series, millis / 1000.0);
        }
    }

    /// Forgets the histograms whose bounds differ from now on.
    pub fn set_buckets(&mut self, buckets: &Arc<Buckets>) {
        self.values.retain(|series, (_, value)| match (series.definition().kind, value) {
            (Kind::Histogram(scale), Value::Histogram { bounds: old, .. }) => *old == bounds(scale, buckets),
            _ => true,
        });
        self.buckets = buckets.clone();
    }
}

impl Value {
    fn zero(kind: Kind, buckets: &Buckets) -> Self {
        match kind {
            Kind::Counter => Self::Counter(0.0),
            Kind::Gauge => Self::Gauge(0.0),
            Kind::Histogram(scale) => Self::empty_histogram(bounds(scale, buckets)),
        }
    }

    /// What a counter or a histogram was before its first event. A gauge has no such state.
    pub fn at_its_start(&self) -> Self {
        match self {
            Self::Counter(_) => Self::Counter(0.0),
            Self::Gauge(level) => Self::Gauge(*level),
            Self::Histogram { bounds, .. } => Self::empty_histogram(bounds.clone()),
        }
    }

    fn empty_histogram(bounds: Arc<[f64]>) -> Self {
        Self::Histogram { counts: vec![0; bounds.len() + 1].into(), bounds, sum: 0.0 }
    }
}
