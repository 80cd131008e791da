//! Series to Prometheus's text format.

use std::collections::BTreeMap;
use std::time::Instant;

use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Encoder, TextEncoder};

use super::scope::{Scope, Value};
use super::series::{Kind, Series};

/// The labels that a scope gives to all of its series.
type Owner<'a> = &'a [(&'static str, &'a str)];

pub struct Exposition {
    families: BTreeMap<&'static str, MetricFamily>,
    /// Series that began later are shown as they were at their start.
    last_scrape: Option<Instant>,
}

impl Exposition {
    pub fn new(last_scrape: Option<Instant>) -> Self {
        Self { families: BTreeMap::new(), last_scrape }
    }

    pub fn add_scope(&mut self, owner: Owner<'_>, scope: &Scope) {
        for (series, (began, value)) in &scope.values {
            if self.last_scrape.is_some_and(|last| *began > last) {
                self.add_value(owner, series, &value.at_its_start());
            } else {
                self.add_value(owner, series, value);
            }
        }
    }

    /// For a counter or a gauge that is kept elsewhere.
    pub fn add(&mut self, owner: Owner<'_>, series: &Series, number: f64) {
        let is_counter = matches!(series.definition().kind, Kind::Counter);
        self.add_value(owner, series, &if is_counter { Value::Counter(number) } else { Value::Gauge(number) });
    }

    pub fn encode(self) -> Vec<u8> {
        let mut text = Vec::new();
        for family in self.families.into_values().chain(process_families()) {
            if let Err(error) = TextEncoder.encode(&[family], &mut text) {
                tracing::error!("a metric could not be encoded: {error}");
            }
        }
        text
    }

    fn add_value(&mut self, owner: Owner<'_>, series: &Series, value: &Value) {
        let labels = owner.iter().map(|(name, value)| (*name, (*value).to_owned())).chain(series.labels());
        let mut metric = Metric::from_label(labels.map(label_pair).collect());
        let metric_type = set_value(&mut metric, value);

        let definition = series.definition();
        let family = self.families.entry(definition.name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("firstlight_{}", definition.name));
            family.set_help(definition.help.to_owned());
            family.set_field_type(metric_type);
            family
        });
        family.mut_metric().push(metric);
    }
}

fn label_pair((name, value): (&str, String)) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.to_owned());
    pair.set_value(value);
    pair
}

fn set_value(metric: &mut Metric, value: &Value) -> MetricType {
    match value {
        Value::Counter(total) => {
            let mut counter = Counter::default();
            counter.set_value(*total);
            metric.set_counter(counter);
            MetricType::COUNTER
        }
        Value::Gauge(level) => {
            let mut gauge = Gauge::default();
            gauge.set_value(*level);
            metric.set_gauge(gauge);
            MetricType::GAUGE
        }
        Value::Histogram { bounds, counts, sum } => {
            let buckets = bounds.iter().zip(counts).scan(0, |so_far, (bound, count)| {
                *so_far += count;
                let mut bucket = Bucket::default();
                bucket.set_upper_bound(*bound);
                bucket.set_cumulative_count(*so_far);
                Some(bucket)
            });
            let mut histogram = Histogram::default();
            histogram.set_bucket(buckets.collect());
            histogram.set_sample_count(counts.iter().sum());
            histogram.set_sample_sum(*sum);
            metric.set_histogram(histogram);
            MetricType::HISTOGRAM
        }
    }
}

#[cfg(target_os = "linux")]
fn process_families() -> Vec<MetricFamily> {
    use prometheus::core::Collector;
    use rustix::time::{ClockId, clock_gettime};

    let mut families = prometheus::process_collector::ProcessCollector::for_self().collect();
    // The collector counts whole seconds, which for a process this light makes a rate jump between nothing and a spike.
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    for family in families.iter_mut().filter(|family| family.name() == "process_cpu_seconds_total") {
        for metric in family.mut_metric() {
            set_value(metric, &Value::Counter(cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9));
        }
    }
    families
}

/// These figures come from `/proc`.
#[cfg(not(target_os = "linux"))]
fn process_families() -> Vec<MetricFamily> {
    Vec::new()
}
