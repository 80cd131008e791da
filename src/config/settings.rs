//! The process-wide sections: `[limits]`, `[metrics]`, `[history]` and `[probes]`.

use std::time::Duration;

use super::document::{Table, Value};
use super::error::{Error, quote};
use super::upstreams::named;
use super::{Buckets, Limits, Probes, Retention, Upstream};

const TIB: u64 = 1 << 40;
/// Each bound is one more series for every upstream, model and prompt size.
const MAX_BUCKETS: usize = 200;
const PROBE_INTERVAL: Duration = Duration::from_secs(300);
/// A whole day of one model at the default interval.
const PROBES_A_DAY: u32 = 300;

pub fn limits(root: &Table) -> Result<Limits, Error> {
    let known = [
        "request_body",
        "buffered_bodies",
        "request_headers",
        "header_timeout",
        "measured_event",
        "connect_timeout",
        "drain_timeout",
        "labelled_models",
        "client_connections",
        "client_timeout",
    ];
    let table = root.section("limits", &known)?;
    let size = |key, least: u64, most: u64| {
        table.read(key, |value| Ok(usize::try_from(value.size(least..=most)?).unwrap_or(usize::MAX)))
    };
    let count = |key| table.read(key, |value| Ok(value.count()? as usize));
    let default = Limits::default();
    // The lower bounds catch a forgotten unit: `request_body = 64` is not a wish for 64 bytes.
    Ok(Limits {
        request_body: size("request_body", 512, TIB)?.unwrap_or(default.request_body),
        buffered_bodies: size("buffered_bodies", 512, TIB)?.unwrap_or(default.buffered_bodies),
        request_headers: size("request_headers", 512, 16 << 20)?.unwrap_or(default.request_headers),
        header_timeout: table.read("header_timeout", Value::duration)?.unwrap_or(default.header_timeout),
        measured_event: size("measured_event", 512, TIB)?.unwrap_or(default.measured_event),
        connect_timeout: table.read("connect_timeout", Value::duration)?.unwrap_or(default.connect_timeout),
        drain_timeout: table.read("drain_timeout", Value::duration_or_zero)?.unwrap_or(default.drain_timeout),
        labelled_models: count("labelled_models")?.unwrap_or(default.labelled_models),
        client_connections: count("client_connections")?.unwrap_or(default.client_connections),
        client_timeout: table.read("client_timeout", Value::duration)?.unwrap_or(default.client_timeout),
    })
}

pub fn buckets(root: &Table) -> Result<Buckets, Error> {
    let table = root.section("metrics", &["time_buckets", "speed_buckets"])?;
    let number = |bound: Value| bound.number(1e-6..=1e9);
    // Through nanoseconds, so that "300ms" is the same label as 0.3.
    let seconds =
        |bound: Value| if bound.is_text() { Ok(bound.duration()?.as_nanos() as f64 / 1e9) } else { number(bound) };
    Ok(Buckets {
        seconds: table.read("time_buckets", |list| bounds(list, seconds))?,
        tokens_per_second: table.read("speed_buckets", |list| bounds(list, number))?,
    })
}

pub fn history(root: &Table) -> Result<Option<Retention>, Error> {
    let table = root.section("history", &["enabled", "max_age", "max_size"])?;
    let default = Retention::default();
    let retention = Retention {
        max_age: table.read("max_age", Value::duration)?.unwrap_or(default.max_age),
        max_bytes: table.read("max_size", |size| size.size(1_000_000..=16 * TIB))?.unwrap_or(default.max_bytes),
    };
    Ok(table.read("enabled", Value::flag)?.unwrap_or(true).then_some(retention))
}

pub fn probes(root: &Table, upstreams: &[Upstream]) -> Result<Option<Probes>, Error> {
    let known = ["models", "interval", "daily_cap"];
    let Some(table) = root.read("probes", |value| value.table(&known))? else { return Ok(None) };
    let listed = table.require("models", "[\"gpt-4.1-mini\"]")?;
    let mut models = Vec::new();
    for item in listed.items() {
        let model = named(item)?;
        if model.contains('*') {
            return Err(item.invalid("takes exact names here, since a probe must ask for one. Remove the *"));
        }
        if !upstreams.iter().any(|upstream| upstream.serves(&model)) {
            return Err(item.error(&format!("no upstream serves {}. Add it to an upstream's `serves`", quote(&model))));
        }
        if !models.contains(&model) {
            models.push(model);
        }
    }
    if models.is_empty() {
        return Err(listed.invalid("is empty. Name a model, or remove [probes]"));
    }
    Ok(Some(Probes {
        models,
        interval: table.read("interval", Value::duration)?.unwrap_or(PROBE_INTERVAL),
        daily_cap: table.read("daily_cap", Value::count)?.unwrap_or(PROBES_A_DAY),
    }))
}

fn bounds(list: Value, bound: impl Fn(Value) -> Result<f64, Error>) -> Result<Vec<f64>, Error> {
    let bounds = list.items().into_iter().map(bound).collect::<Result<Vec<_>, _>>()?;
    if !(1..=MAX_BUCKETS).contains(&bounds.len()) || !bounds.is_sorted_by(|a, b| a < b) {
        return Err(list.invalid(&format!("must list 1 to {MAX_BUCKETS} bounds, each larger than the one before")));
    }
    Ok(bounds)
}
