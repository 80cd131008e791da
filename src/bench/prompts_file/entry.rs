//! One entry of a prompts file as a request, whichever data set's habits it follows.

use serde_json::{Map, Value, json};

use crate::bench::prompt::Prompt;

const OUTPUT_TOKENS: u32 = 1024;
/// Where data sets keep a prompt's text, the likeliest first.
pub const TEXT_KEYS: [&str; 7] = ["prompt", "instruction", "question", "input", "query", "text", "content"];
/// Where they keep a conversation: OpenAI's files, ShareGPT, LMSYS and MT-Bench.
const CONVERSATION_KEYS: [&str; 4] = ["messages", "conversations", "conversation", "turns"];
const LIMIT_KEYS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// Request fields that are sent on. Any other key is taken for the file's own bookkeeping.
const OPTIONS: [&str; 7] =
    ["tools", "tool_choice", "response_format", "temperature", "top_p", "stop", "reasoning_effort"];

/// Whether the key is one that holds what is asked.
pub fn holds_prompt(key: &str) -> bool {
    CONVERSATION_KEYS.contains(&key) || TEXT_KEYS.contains(&key)
}

/// `shared` holds the fields that the file sets for all of its entries.
pub fn prompt(value: Value, shared: &Map<String, Value>) -> Result<Prompt, String> {
    let mut fields: Map<String, Value> = match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key.trim().to_lowercase(), value)).collect()
        }
        other => Map::from_iter([("prompt".to_owned(), other)]),
    };
    // A line of a Batch API file.
    if let Some(body @ Value::Object(_)) = fields.remove("body") {
        return prompt(body, shared);
    }
    let has_limit = LIMIT_KEYS.iter().any(|key| fields.contains_key(*key));
    for (key, value) in shared.iter().filter(|(key, _)| !(has_limit && LIMIT_KEYS.contains(&key.as_str()))) {
        fields.entry(key).or_insert_with(|| value.clone());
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
    // Some data sets count their turns under that name.
    fields.retain(|key, value| key != "turns" || value.is_array());
    let said = CONVERSATION_KEYS.iter().chain(&TEXT_KEYS).find_map(|key| Some((*key, fields.remove(*key)?)));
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
        // The user's side alone. Later turns reply to answers that the file does not have.
        Some(("turns", Value::Array(turns))) if turns.iter().all(|turn| speaker(turn).is_none()) => {
            let first = turns.first().and_then(|turn| turn.get("content").unwrap_or(turn).as_str());
            vec![json!({"role": "user", "content": first.filter(|text| !text.trim().is_empty())})]
        }
        Some((_, Value::Array(messages))) => messages.into_iter().map(as_chat_message).collect(),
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

/// Who says a message. `None` for what is not one.
pub fn speaker(message: &Value) -> Option<&Value> {
    message.get("role").or_else(|| message.get("from"))
}

/// ShareGPT has its own names for a message's fields and for who speaks.
fn as_chat_message(message: Value) -> Value {
    let Some(from) = message["from"].as_str().filter(|_| message.get("role").is_none()) else { return message };
    let role = match from.to_lowercase().as_str() {
        "system" => "system",
        // A tool's result has no call id here, so it cannot go as a `tool` message.
        "human" | "user" | "observation" | "tool" => "user",
        _ => "assistant",
    };
    json!({"role": role, "content": message["value"]})
}
