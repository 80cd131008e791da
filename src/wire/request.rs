//! What the proxy must know about an inference request, found in one pass that skips over the prompt.

mod opening;
mod prompt;

use std::ops::Range;

use compact_str::CompactString;
use http::HeaderMap;
use xxhash_rust::xxh3::xxh3_64;

use super::decode::Encoding;
use super::endpoint::{google_method, model_in_path};
use super::json::{Cursor, Value, span};
use super::{Api, INLINE_WORK, Str};
use opening::Opening;
use prompt::Prompt;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub api: Api,
    pub model: Option<CompactString>,
    pub stream: bool,
    pub reasoning_effort: Option<CompactString>,
    pub service_tier: Option<CompactString>,
    /// An estimate. Zero if the body could not be read.
    pub prompt_tokens: u64,
    pub max_output_tokens: Option<u64>,
    /// The client itself asked for usage in its stream.
    pub asks_usage: bool,
    /// The id of the response or conversation that it continues.
    pub stored_state: Option<CompactString>,
    /// The same for every turn of a conversation, in every process.
    pub conversation: Option<u64>,
    /// It names an uploaded file or cached content, which only one account has.
    pub names_file: bool,
    pub background: bool,
    /// It lets the provider run tools, which can have effects and costs of their own.
    pub hosted_tools: bool,
    /// `None` unless the body is a whole JSON object.
    pub(super) layout: Option<Layout>,
}

/// Where edits go, in the decoded body.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Layout {
    pub encoding: Encoding,
    pub length: usize,
    pub model: Option<Range<usize>>,
    pub stream_options: Option<Range<usize>>,
    pub closing_brace: usize,
}

impl Facts {
    /// Never fails: what cannot be read stays unknown. `limit` bounds what a compressed body may decode to.
    pub fn scan(api: Api, path: &str, headers: &HeaderMap, body: &[u8], limit: usize) -> Self {
        let mut facts = Self { api, ..Self::default() };
        let encoding = Encoding::of(headers);
        let decoded = (encoding != Encoding::Identity).then(|| encoding.decode(body, limit).unwrap_or_default());
        facts.layout = facts.read(decoded.as_deref().unwrap_or(body)).map(|layout| Layout { encoding, ..layout });

        // Google ignores a model in the body. Azure does too, but there it is the better name.
        let method = google_method(path);
        if method.is_some() || facts.model.is_none() {
            facts.model = model_in_path(path).or(facts.model);
        }
        if api == Api::Gemini {
            facts.stream = method == Some("streamGenerateContent");
        }
        facts
    }

    /// Whether scanning may take too long for an event loop.
    pub fn is_heavy(headers: &HeaderMap, body: &[u8]) -> bool {
        body.len() > INLINE_WORK || Encoding::of(headers) != Encoding::Identity
    }

    fn read(&mut self, body: &[u8]) -> Option<Layout> {
        let mut layout = Layout { length: body.len(), ..Layout::default() };
        let (mut prompt, mut opening) = (Prompt::default(), Opening::default());
        let mut cursor = Cursor::new(Value::of(body));
        cursor.enter(b'{').then_some(())?;
        while let Some(key) = cursor.key() {
            // The upstream reads an escaped key as what it spells, so a route's rules must too.
            let unescaped = key.escaped().contains(&b'\\').then(|| key.to_name()).flatten();
            let name = unescaped.as_ref().map_or(key.escaped(), |name| name.as_bytes());
            match name {
                b"messages" | b"input" | b"contents" | b"prompt" | b"content" | b"requests" => {
                    read_turns(key, &mut cursor, &mut prompt, &mut opening)?;
                }
                b"system" | b"instructions" | b"systemInstruction" | b"system_instruction" => {
                    cursor.value_with(key, |key, text| {
                        prompt.add(key, text);
                        opening.add_to_system(key, text);
                    })?;
                }
                b"tools" | b"functions" => {
                    let tools = cursor.value_with(key, |key, text| prompt.add(key, text))?;
                    self.hosted_tools |= name == b"tools" && tools.items().any(|tool| is_hosted(self.api, tool));
                }
                _ => self.read_setting(name, cursor.value()?, body, &mut layout),
            }
        }
        self.prompt_tokens = prompt.tokens();
        self.names_file |= prompt.names_file;
        self.conversation = self.conversation.or(opening.hash());
        cursor.leave(b'}').then_some(())?;
        layout.closing_brace = span(body, cursor.rest())?.start - 1;
        Some(layout)
    }

    /// Where a key is repeated the last one wins, as it does in the usual JSON libraries.
    fn read_setting(&mut self, key: &[u8], value: Value<'_>, body: &[u8], layout: &mut Layout) {
        match key {
            b"model" => {
                self.model = value.str().to_name();
                layout.model = span(body, value.bytes()).filter(|_| self.model.is_some());
            }
            b"stream" => self.stream = value.is_true(),
            b"stream_options" => {
                self.asks_usage = value.pick(["include_usage"])[0].is_true();
                layout.stream_options = span(body, value.bytes());
            }
            b"reasoning_effort" => self.note_effort(value),
            b"reasoning" | b"output_config" => self.note_effort(value.get("effort")),
            b"service_tier" => self.service_tier = value.str().to_name(),
            b"max_tokens" | b"max_completion_tokens" | b"max_output_tokens" => {
                self.max_output_tokens = value.count().map(u64::from).or(self.max_output_tokens);
            }
            b"generationConfig" | b"generation_config" => {
                for (key, value) in value.fields() {
                    match key.escaped() {
                        b"maxOutputTokens" | b"max_output_tokens" => {
                            self.max_output_tokens = value.count().map(u64::from);
                        }
                        b"thinkingConfig" | b"thinking_config" => {
                            self.note_effort(value.get("thinkingLevel"));
                            self.note_effort(value.get("thinking_level"));
                        }
                        _ => {}
                    }
                }
            }
            b"previous_response_id" | b"conversation" => {
                let id = value.str().or(value.get("id").str());
                self.stored_state = id.to_name().or(self.stored_state.take());
            }
            b"prompt_cache_key" if value.is_set() => self.conversation = Some(xxh3_64(value.bytes())),
            b"cachedContent" | b"cached_content" => self.names_file |= value.is_set(),
            b"background" => self.background = value.is_true(),
            b"web_search_options" => self.hosted_tools |= value.is_object(),
            b"mcp_servers" => self.hosted_tools |= value.is_set(),
            _ => {}
        }
    }

    fn note_effort(&mut self, effort: Value<'_>) {
        if let Some(effort) = effort.str().to_name() {
            self.reasoning_effort = Some(effort.to_ascii_lowercase());
        }
    }
}

/// Reads a list of messages, or a lone prompt.
fn read_turns<'a>(key: Str<'a>, cursor: &mut Cursor<'a>, prompt: &mut Prompt, opening: &mut Opening) -> Option<()> {
    let is_list = cursor.enter(b'[');
    while !is_list || cursor.has_item() {
        let turn = cursor.value_with(key, |key, text| {
            prompt.add(key, text);
            opening.add_to_turn(key, text);
        })?;
        prompt.end_turn(turn);
        opening.end_turn();
        if !is_list {
            return Some(());
        }
    }
    cursor.leave(b']').then_some(())
}

/// Any tool that is not known to be run by the application.
fn is_hosted(api: Api, tool: Value<'_>) -> bool {
    if api == Api::Gemini {
        return tool.fields().any(|(key, value)| !key.escaped().starts_with(b"function") && value.bytes() != b"null");
    }
    const LOCAL: [&str; 9] = [
        "function",
        "custom",
        "namespace",
        "computer",
        "local_shell",
        "apply_patch",
        "bash_",
        "text_editor_",
        "memory_",
    ];
    let kind = tool.get("type").str().escaped();
    !kind.is_empty() && !LOCAL.iter().any(|local| kind.starts_with(local.as_bytes()))
}

#[cfg(test)]
mod tests;
