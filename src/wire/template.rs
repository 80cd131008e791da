//! The hot path. Successive events differ only in their text and their padding, so an event that was read in full
//! serves as a template: the next one is compared with it, framing and all, and only the differences are scanned.

use std::ops::Range;

use smallvec::SmallVec;

use super::json::{Value, closing_quote, span};
use super::{Event, Kind, Output, Sink, Str};

/// Top-level fields that change from event to event, and that no reader looks at.
const NOISE: [&str; 4] = ["obfuscation", "p", "sequence_number", "created"];
const MAX_HOLES: usize = 5;
/// Bounds what an open stream holds on to.
const MAX_EVENT: usize = 1024;
/// After this many templates in a row that never fitted, only some events are worth making one from.
const PATIENCE: u8 = 8;

#[derive(Default)]
pub struct Template {
    /// The event without what stood in its holes. The usual one lies inline, which saves a cache miss.
    fixed: SmallVec<[u8; 384]>,
    /// Each hole, after how many more bytes of `fixed`.
    holes: [(u16, Hole); MAX_HOLES],
    hole_count: u8,
    misses: u8,
    /// The kind and choice of the text. `None` while there is no template.
    output: Option<(Kind, u32)>,
}

#[derive(Clone, Copy, Default)]
enum Hole {
    #[default]
    Text,
    String,
    Digits,
    Spaces,
}

impl Template {
    /// If `bytes` starts with an event of this shape: its output, and what follows it.
    #[inline]
    pub fn apply<'a>(&mut self, bytes: &'a [u8]) -> Option<(Output<'a>, &'a [u8])> {
        let (kind, choice) = self.output?;
        let (mut fixed, mut rest, mut text) = (&self.fixed[..], bytes, &bytes[..0]);
        for &(before, hole) in &self.holes[..usize::from(self.hole_count)] {
            rest = rest.strip_prefix(fixed.split_off(..usize::from(before))?)?;
            let length = match hole {
                Hole::Text | Hole::String => closing_quote(rest)?,
                Hole::Digits => rest.iter().position(|byte| !byte.is_ascii_digit()).filter(|&length| length > 0)?,
                Hole::Spaces => rest.iter().position(|&byte| byte != b' ')?,
            };
            let filling = rest.split_off(..length)?;
            // A raw line break would have ended the line, and perhaps the event.
            if filling.iter().any(|&byte| byte < b' ') {
                return None;
            }
            if let Hole::Text = hole {
                text = filling;
            }
        }
        let rest = rest.strip_prefix(fixed).filter(|_| !text.is_empty())?;
        self.misses = 0;
        Some((Output { kind, choice, text: Str::from_escaped(text) }, rest))
    }

    /// Takes `event` as the new template if it can be one. `seen` is what a reader found in its `data`.
    pub fn learn(&mut self, event: &[u8], data: Value<'_>, seen: Seen) {
        self.output = None;
        let Seen::One(kind, choice, text) = seen else { return };
        self.misses = self.misses.wrapping_add(1);
        let is_worth_it = self.misses <= PATIENCE || self.misses.is_multiple_of(PATIENCE);
        if is_worth_it && event.len() <= MAX_EVENT && event.ends_with(b"\n") && self.cut(event, data, text).is_some() {
            self.output = Some((kind, choice));
        }
    }

    fn cut(&mut self, event: &[u8], data: Value<'_>, text: Range<usize>) -> Option<()> {
        let mut holes = SmallVec::<[_; MAX_HOLES + 1]>::new();
        holes.push((text, Hole::Text));
        for value in data.pick(NOISE) {
            match value.bytes() {
                [b'"', ..] => holes.push((span(event, value.str().escaped())?, Hole::String)),
                digits @ [_, ..] if digits.iter().all(u8::is_ascii_digit) => {
                    holes.push((span(event, digits)?, Hole::Digits));
                }
                _ => {}
            }
        }
        // Anthropic pads with spaces before the last brace.
        let inside = span(event, data.bytes().strip_suffix(b"}")?)?;
        let unpadded = event[..inside.end].iter().rposition(|&byte| byte != b' ')? + 1;
        if event[..unpadded].ends_with(b"}") {
            holes.push((unpadded..inside.end, Hole::Spaces));
        }
        holes.sort_unstable_by_key(|(range, _)| range.start);

        self.fixed.clear();
        self.fixed.reserve_exact(event.len());
        let mut from = 0;
        for (index, (range, hole)) in holes.iter().enumerate() {
            self.fixed.extend_from_slice(event.get(from..range.start)?);
            *self.holes.get_mut(index)? = ((range.start - from) as u16, *hole);
            from = range.end;
        }
        self.fixed.extend_from_slice(&event[from..]);
        self.hole_count = holes.len() as u8;
        Some(())
    }
}

/// What an event held, other than labels. Those are fixed in a template, so they need not be told again.
pub enum Seen {
    Nothing,
    /// One output, whose text is this range of the event.
    One(Kind, u32, Range<usize>),
    More,
}

/// Passes events on to a sink, and notes whether they would make a template.
pub struct Watcher<'a> {
    pub event: &'a [u8],
    pub seen: Seen,
    pub sink: &'a mut dyn Sink,
}

impl Sink for Watcher<'_> {
    fn event(&mut self, event: Event<'_>) {
        match (event, &self.seen) {
            (Event::Label(..), _) => {}
            // A tool's input can be an object, and its name can be the type of its item.
            (Event::Output(Output { kind, choice, text }), Seen::Nothing) if kind != Kind::ToolName => {
                let string = span(self.event, text.escaped()).filter(|text| self.event[..text.start].ends_with(b"\""));
                self.seen = string.map_or(Seen::More, |text| Seen::One(kind, choice, text));
            }
            _ => self.seen = Seen::More,
        }
        self.sink.event(event);
    }
}

#[cfg(test)]
mod tests;
