//! A response's body, as it arrives, to events: decoded, framed, and read by its API's reader.

mod framing;

use http::HeaderMap;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};

use super::decode::{Decoder, Encoding};
use super::{Api, INLINE_WORK, Sink};
use framing::Framing;

/// Streams compress about fifty to one at best. A body that does far better is a bomb.
const MAX_RATIO: usize = 200;

pub struct Answer {
    framing: Framing,
    /// Only for a compressed body, or one with a backlog.
    detour: Option<Box<Detour>>,
}

#[derive(Default)]
struct Detour {
    encoding: Encoding,
    decoder: Option<Decoder>,
    /// How many more bytes may be decoded.
    allowance: usize,
    /// Waiting to be framed.
    plain: Vec<u8>,
    /// Waiting to be decoded, after `plain`.
    coded: Vec<u8>,
    has_backlog: bool,
    has_ended: bool,
}

impl Answer {
    /// `limit` bounds one event, or one answer that is not streamed.
    pub fn new(api: Api, asked_for_stream: bool, headers: &HeaderMap, limit: usize) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let media_type = header(CONTENT_TYPE).and_then(|value| value.get(..EVENT_STREAM.len()));
        let says_sse = media_type.is_some_and(|media_type| media_type.eq_ignore_ascii_case(EVENT_STREAM));
        let encoding = Encoding::of(headers);
        let is_plain = encoding == Encoding::Identity;
        let length = header(CONTENT_LENGTH).filter(|_| is_plain).and_then(|length| length.parse().ok());
        let mut framing = Framing::new(api, asked_for_stream, says_sse, length, limit);
        if encoding == Encoding::Unknown {
            framing.give_up("unknown_encoding");
        }
        let detour = (!is_plain).then(|| Box::new(Detour { encoding, allowance: limit, ..Detour::default() }));
        Self { framing, detour }
    }

    /// Reads `bytes`, or leaves a backlog if that would take long.
    #[inline]
    pub fn feed(&mut self, bytes: &[u8], sink: &mut impl Sink) {
        if self.detour.is_none() && self.framing.cost(bytes) <= INLINE_WORK {
            return self.framing.feed(bytes, sink);
        }
        self.feed_by_detour(bytes, sink);
    }

    /// The body has ended cleanly. This too can leave a backlog.
    pub fn end(&mut self, sink: &mut impl Sink) {
        if self.has_backlog() || self.framing.buffered() > INLINE_WORK {
            let detour = self.detour.get_or_insert_default();
            (detour.has_backlog, detour.has_ended) = (true, true);
        } else {
            self.framing.end(sink);
        }
    }

    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.detour.as_ref().is_some_and(|detour| detour.has_backlog)
    }

    /// Works off the backlog, however long that takes.
    pub fn catch_up(&mut self, sink: &mut impl Sink) {
        let Some(detour) = &mut self.detour else { return };
        let coded = std::mem::take(&mut detour.coded);
        detour.work(&coded, usize::MAX, &mut self.framing, sink);
        if detour.has_ended {
            self.framing.end(sink);
        }
        if detour.encoding == Encoding::Identity {
            self.detour = None;
        }
    }

    /// Judged by the first bytes, since content types lie. Until they arrive it is a guess.
    pub fn is_streamed(&self) -> bool {
        self.framing.is_streamed()
    }

    /// Whether it is what its API would send, as far as can be told.
    pub fn is_understood(&self) -> bool {
        self.framing.is_understood()
    }

    /// Whether some of the body could not be read.
    pub fn is_blind(&self) -> bool {
        self.framing.is_blind()
    }

    pub fn skipped(&self) -> Option<&'static str> {
        self.framing.skipped()
    }

    fn feed_by_detour(&mut self, bytes: &[u8], sink: &mut impl Sink) {
        let detour = self.detour.get_or_insert_default();
        detour.allowance = detour.allowance.saturating_add(bytes.len().saturating_mul(MAX_RATIO));
        if detour.encoding == Encoding::Identity {
            detour.plain.extend_from_slice(bytes);
            detour.has_backlog = true;
        } else if detour.has_backlog {
            detour.coded.extend_from_slice(bytes);
        } else {
            detour.work(bytes, INLINE_WORK, &mut self.framing, sink);
        }
    }
}

const EVENT_STREAM: &str = "text/event-stream";

impl Detour {
    /// Frames what is waiting and decodes `coded`, until both are done or `budget` bytes have been worked on.
    fn work(&mut self, mut coded: &[u8], mut budget: usize, framing: &mut Framing, sink: &mut impl Sink) {
        let mut has_more = self.encoding != Encoding::Identity;
        self.has_backlog = false;
        while framing.is_reading() {
            let Some(left) = budget.checked_sub(framing.cost(&self.plain)) else {
                (self.coded, self.has_backlog) = (coded.to_vec(), true);
                return;
            };
            framing.feed(&self.plain, sink);
            self.plain.clear();
            if !has_more {
                return;
            }
            let unread = coded.len();
            match self.decode(&mut coded) {
                Ok(more) => has_more = more,
                Err(reason) => framing.give_up(reason),
            }
            budget = left.saturating_sub(unread - coded.len());
        }
        (self.decoder, self.plain) = (None, Vec::new());
    }

    fn decode(&mut self, coded: &mut &[u8]) -> Result<bool, &'static str> {
        let decoder = match (&mut self.decoder, coded.first()) {
            (Some(decoder), _) => decoder,
            (None, None) => return Ok(false),
            (none, Some(&first)) => none.insert(Decoder::new(self.encoding, first).or(Err("corrupt_encoding"))?),
        };
        let has_more = decoder.step(coded, &mut self.plain).or(Err("corrupt_encoding"))?;
        self.allowance = self.allowance.checked_sub(self.plain.len()).ok_or("too_large")?;
        Ok(has_more)
    }
}

#[cfg(test)]
mod tests;
