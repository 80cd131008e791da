//! The user's own prompts: plain text, JSON Lines, a list in JSON or one column of a CSV file.

mod entry;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use self::entry::{TEXT_KEYS, holds_prompt, prompt, speaker};
use super::prompt::Prompt;
use crate::config::text;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_PROMPTS: usize = 100_000;
/// Where a file that is one object keeps its list.
const LIST_KEYS: [&str; 4] = ["prompts", "questions", "examples", "data"];

/// A line's number, and the end of a sentence about it.
type BadLine = (usize, String);

/// Never empty.
pub fn read(path: &Path) -> Result<Vec<Prompt>, String> {
    let file = path.display();
    let text = text::read(path, MAX_FILE_BYTES).map_err(|cause| format!("cannot read the prompts {file}: {cause}"))?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match parse(&text, &extension) {
        Ok(prompts) if prompts.is_empty() => Err(format!("{file} holds no prompt. Write one on each line")),
        Ok(prompts) => Ok(prompts),
        Err((line, why)) => Err(format!("{file}, line {line} {why}")),
    }
}

fn parse(text: &str, extension: &str) -> Result<Vec<Prompt>, BadLine> {
    let mut found = Found(Vec::new());
    match extension {
        "csv" | "tsv" => table(text, &mut found)?,
        "jsonl" | "ndjson" | "json" => json_values(text, &mut found)?,
        _ if resembles_json(text) => json_values(text, &mut found)?,
        _ => plain(text, &mut found)?,
    }
    Ok(found.0)
}

struct Found(Vec<Prompt>);

impl Found {
    fn add(&mut self, value: Value) -> Result<(), String> {
        self.add_with(value, &Map::new())
    }

    fn add_with(&mut self, value: Value, shared: &Map<String, Value>) -> Result<(), String> {
        if self.0.len() == MAX_PROMPTS {
            return Err(format!("is past the limit of {MAX_PROMPTS} prompts. Use a sample of the file"));
        }
        self.0.push(prompt(value, shared)?);
        Ok(())
    }
}

/// One prompt a line; or, in a file with `---` lines, one between each two of them.
fn plain(text: &str, found: &mut Found) -> Result<(), BadLine> {
    let is_rule = |line: &str| line.trim() == "---";
    let has_rules = text.lines().any(is_rule);
    let mut gathered = String::new();
    for (line, number) in text.lines().chain(["---"]).zip(1..) {
        if !is_rule(line) {
            gathered.extend([line.trim_end(), "\n"]);
        }
        if (!has_rules || is_rule(line)) && !gathered.trim().is_empty() {
            found.add(std::mem::take(&mut gathered).into()).map_err(|why| (number, why))?;
        }
    }
    Ok(())
}

fn table(text: &str, found: &mut Found) -> Result<(), BadLine> {
    let heading = text.lines().next().unwrap_or_default();
    let delimiter = [b'\t', b';'].into_iter().find(|byte| heading.as_bytes().contains(byte)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(text.as_bytes());
    let headers = reader.headers().cloned().unwrap_or_default();
    let column = TEXT_KEYS.iter().find_map(|key| headers.iter().position(|name| name.trim().eq_ignore_ascii_case(key)));
    let column =
        column.ok_or((1, "names no `prompt` column. Add that heading, or save the file as .txt".to_owned()))?;
    let line = |position: Option<&csv::Position>| position.map_or(1, |position| position.line() as usize);
    for row in reader.records() {
        let why = "does not have as many columns as the heading. Put the prompt in quotes";
        let row = row.map_err(|error| (line(error.position()), why.to_owned()))?;
        if row.iter().any(|cell| !cell.trim().is_empty()) {
            found.add(row.get(column).into()).map_err(|why| (line(row.position()), why))?;
        }
    }
    Ok(())
}

/// By the first line, or by most lines, so that a damaged first line is reported rather than sent as a prompt.
fn resembles_json(text: &str) -> bool {
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_remark(line));
    let opens_object = |line: &str| {
        let rest = line.trim_start_matches(['[', ' ']).strip_prefix('{');
        rest.is_some_and(|rest| rest.trim_start().starts_with(['"', '\'', '“']))
    };
    lines().next().is_some_and(|first| matches!(first, "[" | "{") || first.starts_with("[\"") || opens_object(first))
        || 2 * lines().filter(|line| opens_object(line)).count() >= lines().count().max(1)
}

/// A comment, or the fence of a file copied from Markdown. No line of JSON can begin so.
fn is_remark(line: &str) -> bool {
    ["//", "#", "```"].iter().any(|mark| line.trim_start().starts_with(mark))
}

/// Values one after another, on one line each or spread over several.
fn json_values(text: &str, found: &mut Found) -> Result<(), BadLine> {
    let text: String = text.lines().flat_map(|line| [if is_remark(line) { "" } else { line }, "\n"]).collect();
    let line_of = |part: &str| text::line_at(text.as_bytes(), part.as_ptr().addr() - text.as_ptr().addr());
    let mut rest = text.as_str();
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        let Some(value) = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next() else {
            return Ok(());
        };
        let value = value.map_err(|error| {
            // A line that was cut short fails only on the next, so blame its start; but not a whole file's list.
            let further = if opens_list(rest) { error.line().saturating_sub(1) } else { 0 };
            (line_of(rest) + further, not_json(&error))
        })?;
        let (items, shared) = entries(value);
        for item in items {
            let parsed = serde_json::from_str(item.get()).map_err(|error| not_json(&error));
            parsed.and_then(|parsed| found.add_with(parsed, &shared)).map_err(|why| (line_of(item.get()), why))?;
        }
        rest = &rest[value.get().len()..];
    }
}

fn opens_list(text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default().trim_end();
    first_line.starts_with('[') || first_line.ends_with(['{', '['])
}

/// The entries that a value holds, which may be itself alone, and the fields that it sets for all of them.
fn entries(value: &RawValue) -> (Vec<&RawValue>, Map<String, Value>) {
    let is_message = |item: &&RawValue| serde_json::from_str(item.get()).is_ok_and(|item| speaker(&item).is_some());
    let (list, shared) = unwrapped(value).unwrap_or((value, Map::new()));
    let items = serde_json::from_str::<Vec<&RawValue>>(list.get()).ok();
    (items.filter(|items| !items.iter().any(is_message)).unwrap_or_else(|| vec![list]), shared)
}

/// The list in an object such as `{"prompts": [...]}`, and the object's other fields.
fn unwrapped(value: &RawValue) -> Option<(&RawValue, Map<String, Value>)> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
    let mut fields: BTreeMap<_, _> = fields.into_iter().map(|(key, raw)| (key.trim().to_lowercase(), raw)).collect();
    let list = LIST_KEYS.iter().find_map(|key| fields.remove(*key).filter(|list| list.get().starts_with('[')))?;
    let is_entry = fields.keys().any(|key| holds_prompt(key));
    let parsed = |(key, raw): (String, &RawValue)| Some((key, serde_json::from_str::<Option<Value>>(raw.get()).ok()??));
    (!is_entry).then(|| (list, fields.into_iter().filter_map(parsed).collect()))
}

fn not_json(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    format!(r#"is not valid JSON ({cause}). Write each line like {{"prompt": "..."}}, or save plain text as .txt"#)
}

#[cfg(test)]
mod tests;
