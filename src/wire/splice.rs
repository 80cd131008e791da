//! Edits a request by replacing a few of its bytes. The rest is shared with the original, never written again.

use std::ops::Range;

use bytes::Bytes;
use smallvec::SmallVec;

use super::decode::Encoding;
use super::json::{Value, quoted, span};
use super::request::Layout;
use super::{Api, Facts};

#[derive(Clone, Copy, Debug, Default)]
pub struct Edits<'a> {
    /// The upstream's own name for the model.
    pub model: Option<&'a str>,
    pub request_usage: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Spliced {
    /// The body to send, in order.
    pub pieces: SmallVec<[Bytes; 1]>,
    /// The stream will have a usage event that the client did not ask for.
    pub added_usage: bool,
    /// The body was compressed and no longer is, so `Content-Encoding` must go.
    pub decoded: bool,
}

type Edit = (Range<usize>, Bytes);

/// `facts` must have been scanned from `body`. A body that could not be read is left alone.
pub fn splice(body: &Bytes, facts: &Facts, edits: Edits<'_>) -> Spliced {
    edited(body, facts, edits).unwrap_or_else(|| Spliced { pieces: [body.clone()].into(), ..Spliced::default() })
}

fn edited(body: &Bytes, facts: &Facts, edits: Edits<'_>) -> Option<Spliced> {
    let layout = facts.layout.as_ref()?;
    let new_name = edits.model.filter(|&new| facts.model.as_deref() != Some(new));
    let rename = layout.model.clone().zip(new_name).map(|(range, new)| (range, quoted(new).into()));
    // The other APIs always report usage, and some servers refuse the option on a call that is not streamed.
    let lacks_usage = matches!(facts.api, Api::Chat | Api::Completions) && facts.stream && !facts.asks_usage;
    if rename.is_none() && !(edits.request_usage && lacks_usage) {
        return None;
    }

    let decoded = layout.encoding != Encoding::Identity;
    let body = if decoded { layout.encoding.decode(body, layout.length)?.into() } else { body.clone() };
    (body.len() == layout.length).then_some(())?;
    let usage = (edits.request_usage && lacks_usage).then(|| ask_for_usage(&body, layout)).flatten();
    let mut spliced = Spliced { pieces: SmallVec::new(), added_usage: usage.is_some(), decoded };

    let mut changes = [rename, usage];
    changes.sort_by_key(|change| change.as_ref().map(|(range, _)| range.start));
    let mut from = 0;
    for (range, new) in changes.into_iter().flatten() {
        spliced.pieces.extend([body.slice(from..range.start), new]);
        from = range.end;
    }
    spliced.pieces.push(body.slice(from..));
    Some(spliced)
}

/// `None` if `stream_options` is of a type that the upstream should get to complain about.
fn ask_for_usage(body: &[u8], layout: &Layout) -> Option<Edit> {
    let put = |range, text: &'static str| Some((range, Bytes::from(text)));
    let Some(range) = layout.stream_options.clone() else {
        return put(layout.closing_brace..layout.closing_brace, r#","stream_options":{"include_usage":true}"#);
    };
    let options = Value::of(&body[range.clone()]);
    let [include_usage] = options.pick(["include_usage"]);
    match options.bytes() {
        b"null" => put(range, r#"{"include_usage":true}"#),
        _ if !options.is_object() => None,
        _ if !options.is_set() => put(range, r#"{"include_usage":true}"#),
        _ if include_usage.bytes().is_empty() => put(range.end - 1..range.end - 1, r#","include_usage":true"#),
        _ => put(span(body, include_usage.bytes())?, "true"),
    }
}

#[cfg(test)]
mod tests;
