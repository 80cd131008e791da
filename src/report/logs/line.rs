//! One line of a request log.

use memchr::memmem;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::measure::{Attempt, Record};
use crate::wire::Api;

/// What the proxy cuts names to. A log may have been written by anything, and names are kept for a report's length.
const LONGEST_NAME: usize = 256;

/// What a line gave. It can be both: a record can follow the torn one that a crash left.
pub struct Line {
    pub has_record: bool,
    pub is_damaged: bool,
}

/// Puts the line's record, if it has one, in `record`.
pub fn parse(line: &[u8], record: &mut Record) -> Line {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    let line = line.strip_suffix(b",").unwrap_or(line);
    let is_blank = line.is_empty() || line == b"\x1a";
    if is_blank || read(line, record).is_some() {
        return Line { has_record: !is_blank, is_damaged: false };
    }
    // What stands before a record is a torn one, or a prefix such as `kubectl logs --timestamps` adds.
    let start = memmem::rfind(line, b"{\"id\":").unwrap_or(0);
    let has_record = start > 0 && read(&line[start..], record).is_some();
    Line { has_record, is_damaged: !has_record || line[..start].contains(&b'{') }
}

fn read(line: &[u8], record: &mut Record) -> Option<()> {
    let line = std::str::from_utf8(line).ok().filter(|line| line.starts_with('{'))?;
    if !super::quick::read(line, record) {
        *record = match serde_json::from_str(line) {
            Err(error) if error.is_data() => partial_record(line)?,
            parsed => parsed.ok()?,
        };
    }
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
    } = record;
    let names = [route, app, trace_id, model, reasoning_effort, upstream, region, served_model, fingerprint, run, case];
    for name in names.into_iter().flatten().filter(|name| name.len() > LONGEST_NAME) {
        *name = name[..name.floor_char_boundary(LONGEST_NAME)].into();
    }
    Some(())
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
