//! One line of a request log.

use memchr::memmem;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::measure::{Attempt, Record};
use crate::wire::Api;

/// What the proxy cuts names to. A log may have been written by anything, and names are kept for a report's length.
const LONGEST_NAME: usize = 256;

/// The line's record, and whether the line, or a part of it, had to be skipped.
pub fn parse(line: &[u8]) -> (Option<Record>, bool) {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.is_empty() || line == b"\x1a" {
        return (None, false);
    }
    if let Some(record) = record(line) {
        return (Some(record), false);
    }
    // A record can follow the torn one that a crash left, or a prefix such as `kubectl logs --timestamps` adds.
    let Some(start) = memmem::rfind(line, b"{\"id\":").filter(|&start| start > 0) else { return (None, true) };
    let record = record(&line[start..]);
    let is_damaged = record.is_none() || line[..start].contains(&b'{');
    (record, is_damaged)
}

fn record(line: &[u8]) -> Option<Record> {
    let line = std::str::from_utf8(line).ok().filter(|line| line.starts_with('{'))?;
    let mut record: Record = match serde_json::from_str(line) {
        Err(error) if error.is_data() => partial_record(line)?,
        parsed => parsed.ok()?,
    };
    let Record {
        route,
        app,
        trace_id,
        model,
        reasoning_effort,
        upstream,
        region,
        served_model,
        fingerprint,
        run,
        case,
        ..
    } = &mut record;
    let names = [route, app, trace_id, model, reasoning_effort, upstream, region, served_model, fingerprint, run, case];
    for name in names.into_iter().flatten().filter(|name| name.len() > LONGEST_NAME) {
        *name = name[..name.floor_char_boundary(LONGEST_NAME)].into();
    }
    Some(record)
}

/// Log pipelines drop fields, and write `200.0` for `200`. With a `time` and an `outcome`, a line still is a record.
fn partial_record(line: &str) -> Option<Record> {
    let mut fields: Map<String, Value> = serde_json::from_str(line).ok()?;
    if !fields.get("time")?.is_string() || !fields.get("outcome")?.is_string() {
        return None;
    }
    if let Some(Value::Array(attempts)) = fields.get_mut("attempts") {
        attempts.iter_mut().try_for_each(|attempt| complete(attempt.as_object_mut()?, &Attempt::default()))?;
    }
    let stream = fields.get("ttft_ms").is_some_and(Value::is_number);
    complete(&mut fields, &Record { api: Api::Chat, stream, ..Record::default() })?;
    serde_json::from_value(fields.into()).ok()
}

fn complete(fields: &mut Map<String, Value>, defaults: &impl Serialize) -> Option<()> {
    fields.retain(|_, value| !value.is_null());
    for value in fields.values_mut() {
        if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && (0.0..1e15).contains(number)) {
            *value = (whole as u64).into();
        }
    }
    let Ok(Value::Object(defaults)) = serde_json::to_value(defaults) else { return None };
    for (key, default) in defaults {
        fields.entry(key).or_insert(default);
    }
    Some(())
}
