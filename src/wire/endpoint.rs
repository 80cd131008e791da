//! What a request's path says. Base paths vary from provider to provider, so only the end counts.

use std::ops::Range;

use compact_str::CompactString;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::json::{name, span};
use super::{Api, Facts};

/// What cannot stand in a model's segment of a path. Vertex puts a version after an `@`.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'@');

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Inference(Api),
    /// The path names a response or a conversation, which only the upstream that made it knows.
    StoredResponse {
        id: CompactString,
    },
    /// The list of models, or one entry of it.
    ModelList,
    Other,
}

impl Endpoint {
    /// `path` has no query.
    pub fn of(method: &Method, path: &str) -> Self {
        let mut segments = path.trim_end_matches('/').rsplit('/');
        let [last, second, third, fourth] = std::array::from_fn(|_| segments.next().unwrap_or_default());
        if method == Method::POST
            && let Some(api) = inference_api(path, [third, second, last])
        {
            return Self::Inference(api);
        }
        let id = match [fourth, third, second, last] {
            [.., "models"] | [.., "models", _] if method == Method::GET => return Self::ModelList,
            [.., "responses", "compact" | "input_tokens"] => return Self::Other,
            [.., "responses" | "conversations", id]
            | [_, "responses", id, "cancel" | "input_items"]
            | [_, "conversations", id, "items"]
            | ["conversations", id, "items", _] => id,
            _ => return Self::Other,
        };
        decoded(id).map_or(Self::Other, |id| Self::StoredResponse { id })
    }
}

/// `path` with its model or deployment replaced by `new`. `None` unless it names the request's model.
pub fn rename_in_path(path: &str, facts: &Facts, new: &str) -> Option<String> {
    let range = model_segment(path).filter(|range| decoded(&path[range.clone()]) == facts.model)?;
    // A segment of dots would climb out of the base path.
    let new = if new.bytes().all(|byte| byte == b'.') { return None } else { utf8_percent_encode(new, RESERVED) };
    Some(format!("{}{new}{}", &path[..range.start], &path[range.end..]))
}

/// The model of a Gemini or Vertex call, or Azure's deployment.
pub fn model_in_path(path: &str) -> Option<CompactString> {
    decoded(&path[model_segment(path)?])
}

/// What follows the colon in Google's `models/NAME:method`.
pub fn google_method(path: &str) -> Option<&str> {
    Some(split_google(path)?.1)
}

fn inference_api(path: &str, last_segments: [&str; 3]) -> Option<Api> {
    Some(match last_segments {
        [_, "chat", "completions"] => Api::Chat,
        [.., "completions"] => Api::Completions,
        [.., "responses"] => Api::Responses,
        [.., "embeddings"] => Api::Embeddings,
        // These add a message to stored state, and generate nothing.
        ["threads" | "conversations", _, "messages"] => return None,
        [.., "messages"] => Api::Messages,
        _ => match google_method(path)? {
            "generateContent" | "streamGenerateContent" => Api::Gemini,
            "embedContent" | "batchEmbedContents" => Api::Embeddings,
            "rawPredict" | "streamRawPredict" if path.contains("/publishers/anthropic/models/claude") => Api::Messages,
            _ => return None,
        },
    })
}

fn split_google(path: &str) -> Option<(&str, &str)> {
    let last = path.trim_end_matches('/').rsplit('/').next()?;
    last.rsplit_once(':').or_else(|| last.contains('%').then(|| last.rsplit_once("%3A"))?)
}

fn model_segment(path: &str) -> Option<Range<usize>> {
    let model = match split_google(path) {
        Some((model, _)) => model,
        None => path.split('/').skip_while(|&segment| segment != "deployments").nth(1)?,
    };
    span(path.as_bytes(), model.as_bytes())
}

fn decoded(segment: &str) -> Option<CompactString> {
    name(percent_decode_str(segment).decode_utf8_lossy().chars())
}

#[cfg(test)]
mod tests;
