//! The user's own prompts: plain text, JSON Lines, a JSON array or one column of a CSV file.

use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::prompt::Prompt;
use crate::config::text;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_PROMPTS: usize = 100_000;
const OUTPUT_TOKENS: u32 = 1024;
/// Where data sets keep a prompt's text, the likeliest first.
const TEXT_KEYS: [&str; 7] = ["prompt", "instruction", "question", "input", "query", "text", "content"];
const LIMIT_KEYS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// Request fields that are sent on. Any other key is taken for the file's own bookkeeping.
const OPTIONS: [&str; 7] =
    ["tools", "tool_choice", "response_format", "temperature", "top_p", "stop", "reasoning_effort"];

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
        if self.0.len() == MAX_PROMPTS {
            return Err(format!("is past the limit of {MAX_PROMPTS} prompts. Use a sample of the file"));
        }
        self.0.push(prompt(value)?);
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
            // A line that was cut short fails only on the next, so blame its start; but not a whole file's array.
            let further = if rest.starts_with('[') { error.line().saturating_sub(1) } else { 0 };
            (line_of(rest) + further, not_json(&error))
        })?;
        let is_message =
            |item: &RawValue| serde_json::from_str(item.get()).is_ok_and(|item: Value| item.get("role").is_some());
        let items = serde_json::from_str::<Vec<&RawValue>>(value.get()).ok();
        for item in items.filter(|items| !items.iter().copied().any(is_message)).unwrap_or_else(|| vec![value]) {
            let parsed = serde_json::from_str(item.get()).map_err(|error| not_json(&error));
            parsed.and_then(|parsed| found.add(parsed)).map_err(|why| (line_of(item.get()), why))?;
        }
        rest = &rest[value.get().len()..];
    }
}

fn not_json(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    format!(r#"is not valid JSON ({cause}). Write each line like {{"prompt": "..."}}, or save plain text as .txt"#)
}

fn prompt(value: Value) -> Result<Prompt, String> {
    let mut fields: Map<String, Value> = match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key.trim().to_lowercase(), value)).collect()
        }
        other => Map::from_iter([("prompt".to_owned(), other)]),
    };
    // A line of a Batch API file.
    if let Some(body @ Value::Object(_)) = fields.remove("body") {
        return prompt(body);
    }
    let limit = LIMIT_KEYS.iter().find_map(|key| Some((key, fields.get(*key)?)));
    let limit = limit.map_or(Ok(OUTPUT_TOKENS), |(key, limit)| {
        let number = limit.as_f64().or_else(|| limit.as_str()?.trim().parse().ok());
        let whole = number.filter(|number| number.fract() == 0.0 && (1.0..=1e6).contains(number));
        whole.map(|number| number as u32).ok_or(format!("has a `{key}` that is not a whole number from 1 to 1000000"))
    })?;
    let messages = messages(&mut fields)?;
    fields.retain(|key, _| OPTIONS.contains(&key.as_str()));
    Ok(Prompt::new(messages, fields, limit))
}

fn messages(fields: &mut Map<String, Value>) -> Result<Vec<Value>, String> {
    const WANTED: &str =
        r#"has no prompt. Give it "prompt" with some text, or "messages" with a role and content each"#;
    let said = ["messages"].iter().chain(&TEXT_KEYS).find_map(|key| Some((*key, fields.remove(*key)?)));
    let mut text = |key: &str| Some(fields.remove(key)?.as_str()?.trim().to_owned()).filter(|text| !text.is_empty());
    let mut messages = match said {
        Some((key, Value::String(said))) if !said.trim().is_empty() => {
            // Instruction data sets keep the material to work on apart from the instruction.
            let material =
                text("input").or_else(|| text("context")).filter(|_| matches!(key, "instruction" | "question"));
            let content =
                [Some(said.trim().to_owned()), material].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
            vec![json!({"role": "user", "content": content})]
        }
        Some((_, Value::Array(messages))) => messages,
        _ => return Err(WANTED.to_owned()),
    };
    // Fine-tuning files end in the answer that was hoped for.
    while messages.pop_if(|last| last["role"] == "assistant").is_some() {}
    let is_message = |message: &Value| {
        let has_content = message["content"].is_string() || message["content"].is_array();
        message["role"].is_string() && (has_content || message["tool_calls"].is_array())
    };
    if messages.is_empty() || !messages.iter().all(is_message) {
        return Err(WANTED.to_owned());
    }
    messages.splice(0..0, text("system").map(|system| json!({"role": "system", "content": system})));
    Ok(messages)
}

#[cfg(test)]
mod tests;
