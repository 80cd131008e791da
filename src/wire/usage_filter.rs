//! Keeps the usage event that the proxy asked for from a client that did not. Its empty `choices` breaks such clients.

use bytes::Bytes;

use super::json::Value;
use super::sse::{Boundary, Fields};

/// A usage event is a few hundred bytes. An event that outgrows this is passed on without waiting for its end.
const MAX_HELD: usize = 16 << 10;

#[derive(Default)]
pub struct UsageFilter {
    boundary: Boundary,
    /// The start of an event that has not ended yet.
    held: Vec<u8>,
    /// The start of the current event has already been passed on.
    is_passing: bool,
    just_dropped: bool,
}

impl UsageFilter {
    /// What the client gets of `bytes` and of what was held. Usually that is `bytes` itself; it can be empty.
    pub fn push(&mut self, bytes: Bytes) -> Bytes {
        // `bytes[passed..at]` is to be passed on, after `copied`.
        let (mut copied, mut passed, mut at) = (Vec::new(), 0, 0);
        if self.held.is_empty() && self.boundary.is_rest_of_crlf(&bytes) {
            self.boundary.find(&bytes[..1]);
            (passed, at) = (usize::from(self.just_dropped), 1);
        }
        while at < bytes.len() {
            let end = self.boundary.find(&bytes[at..]);
            let piece = &bytes[at..end.map_or(bytes.len(), |length| at + length)];
            self.is_passing |= self.held.len() + piece.len() > MAX_HELD;
            let is_whole_here = self.held.is_empty() && end.is_some();
            self.just_dropped = false;
            if self.is_passing {
                copied.append(&mut self.held);
            } else if !is_whole_here || is_only_usage(piece) {
                copied.extend_from_slice(&bytes[passed..at]);
                passed = at + piece.len();
                self.held.extend_from_slice(piece);
                if end.is_some() {
                    let event = std::mem::take(&mut self.held);
                    self.just_dropped = is_only_usage(&event);
                    copied.extend(event.iter().filter(|_| !self.just_dropped));
                }
            }
            self.is_passing &= end.is_none();
            at += piece.len();
        }
        if copied.is_empty() {
            return bytes.slice(passed..);
        }
        copied.extend_from_slice(&bytes[passed..]);
        copied.into()
    }

    /// Whatever is still held when the stream ends or breaks.
    pub fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }
}

fn is_only_usage(event: &[u8]) -> bool {
    // Nearly every event is spared the parse. A body that is plain JSON is an answer, not an extra event.
    if memchr::memmem::find(event, b"_tokens\"").is_none() || event.starts_with(b"{") {
        return false;
    }
    let fields = Fields::parse(event);
    let [choices, usage, error] = Value::of(&fields.data).pick(["choices", "usage", "error"]);
    usage.is_object() && !choices.is_set() && !error.is_set() && !fields.is_error
}

#[cfg(test)]
mod tests;
