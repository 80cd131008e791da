//! A script as Chat Completions bytes, each piece with the time at which it is due.

use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};

use super::script::{Ending, Script};

/// Faster models put several tokens in an event, as real ones do, so that events are about this far apart.
const EVENT_SPACING: Duration = Duration::from_millis(25);

/// One token each, and about four bytes, so that estimates come out near the truth.
const WORDS: &[&str] = &[
    " This", " text", " is", " made", " up", ",", " but", " each", " word", " of", " it", " comes", " at", " the",
    " pace", " of", " a", " real", " model", ".",
];

pub struct Piece {
    /// From the request's arrival.
    pub due: Duration,
    pub text: String,
}

impl Script {
    /// The events of a streamed answer. The first output is a single token.
    pub fn events(&self, head: Duration) -> Vec<Piece> {
        let opening = self.opening("chat.completion.chunk");
        let chunk = |due, delta: Value, finish_reason: Option<&str>| {
            let choice = format!(r#"{{"index":0,"delta":{delta},"finish_reason":{}}}"#, json!(finish_reason));
            Piece { due, text: format!("data: {opening}\"choices\":[{choice}]}}\n\n") }
        };
        let mut pieces = vec![chunk(head, json!({"role": "assistant", "content": ""}), None)];
        let per_event = ((self.tokens_per_second * EVENT_SPACING.as_secs_f64()) as u32).max(1);
        let mut start = 0;
        while start < self.output_tokens {
            let reasoning = start < self.reasoning_tokens;
            let opens = start == 0 || start == self.reasoning_tokens;
            let limit = if reasoning { self.reasoning_tokens } else { self.output_tokens };
            let end = start.saturating_add(if opens { 1 } else { per_event }).min(limit);
            let delta = if reasoning { json!({"reasoning_content": words(start..end)}) } else { self.say(start..end) };
            pieces.push(chunk(self.due(end), delta, None));
            start = end;
        }
        if let Some(reason) = self.finish_reason() {
            let due = self.due(self.output_tokens);
            let mut last = chunk(due, json!({}), Some(reason));
            if self.asks_usage {
                last.text += &format!("data: {opening}\"choices\":[],\"usage\":{}}}\n\n", self.usage());
            }
            last.text += "data: [DONE]\n\n";
            pieces.push(last);
        }
        pieces
    }

    /// The body of an answer that is not streamed.
    pub fn whole(&self) -> Piece {
        let mut message = self.say(self.reasoning_tokens..self.output_tokens);
        message["role"] = json!("assistant");
        if self.reasoning_tokens > 0 {
            message["reasoning_content"] = json!(words(0..self.reasoning_tokens));
        }
        let choice = json!({"index": 0, "message": message, "finish_reason": self.finish_reason()});
        let mut text = format!(r#"{}"choices":[{choice}],"usage":{}}}"#, self.opening("chat.completion"), self.usage());
        if self.ending == Ending::BreaksOff {
            text.truncate(text.floor_char_boundary(text.len() / 2));
        }
        Piece { due: self.due(self.output_tokens), text }
    }

    /// When this many tokens have been made.
    fn due(&self, tokens: u32) -> Duration {
        self.first_token + Duration::from_secs_f64(f64::from(tokens.saturating_sub(1)) / self.tokens_per_second)
    }

    /// These tokens of the answer, as text or as their part of a tool call.
    fn say(&self, tokens: Range<u32>) -> Value {
        let Ending::ToolCall { name, valid } = &self.ending else { return json!({"content": words(tokens)}) };
        let opens = tokens.start == self.reasoning_tokens;
        let before = if opens { r#"{"text":""# } else { "" };
        let after = if *valid && tokens.end == self.output_tokens { r#""}"# } else { "" };
        let mut call = json!({"index": 0, "function": {"arguments": format!("{before}{}{after}", words(tokens))}});
        if opens {
            call["id"] = json!(format!("call_{}", self.serial));
            call["type"] = json!("function");
            call["function"]["name"] = json!(name);
        }
        json!({"tool_calls": [call]})
    }

    fn finish_reason(&self) -> Option<&'static str> {
        match self.ending {
            Ending::Stop => Some("stop"),
            Ending::Length => Some("length"),
            Ending::ToolCall { .. } => Some("tool_calls"),
            Ending::BreaksOff => None,
        }
    }

    /// What every event of an answer starts with, up to a comma. It is written once, as real servers do.
    fn opening(&self, object: &str) -> String {
        let (serial, model) = (self.serial, json!(self.model));
        format!(r#"{{"id":"chatcmpl-sim{serial}","object":"{object}","created":0,"model":{model},"#)
    }

    fn usage(&self) -> Value {
        json!({
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": self.output_tokens,
            "total_tokens": self.prompt_tokens + self.output_tokens as usize,
            "prompt_tokens_details": {"cached_tokens": self.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": self.reasoning_tokens},
        })
    }
}

fn words(tokens: Range<u32>) -> String {
    tokens.map(|token| WORDS[token as usize % WORDS.len()]).collect()
}
