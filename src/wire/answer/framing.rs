//! Cuts a decoded body into events. They are read where they lie; only one that straddles reads is copied.

use crate::wire::error::refusal;
use crate::wire::json::{BOM, Value};
use crate::wire::readers::Reader;
use crate::wire::template::{Seen, Template, Watcher};
use crate::wire::{Api, Event, Sink, array, sse};

/// A buffer that one large event has grown beyond this is not kept for the next.
const KEPT_BUFFER: usize = 4 << 10;

pub struct Framing {
    template: Template,
    form: Form,
    /// The event so far, unless it is being dropped.
    partial: Vec<u8>,
    is_dropping: bool,
    limit: usize,
    reader: Reader,
    is_streamed: bool,
    has_seen_data: bool,
    says_sse: bool,
    skipped: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Form {
    /// Nothing but whitespace has come. `length` bytes are to come, if that is known.
    Undecided {
        length: Option<usize>,
    },
    Sse(sse::Boundary),
    Array(array::Boundary),
    Whole {
        length: Option<usize>,
    },
    /// All of it has been read.
    Done,
    /// It is nothing that can be read, or has been given up on.
    Opaque,
}

impl Framing {
    pub fn new(api: Api, asked_for_stream: bool, says_sse: bool, length: Option<usize>, limit: usize) -> Self {
        Self {
            template: Template::default(),
            form: if api == Api::Other { Form::Opaque } else { Form::Undecided { length } },
            partial: Vec::new(),
            is_dropping: false,
            limit,
            reader: Reader::new(api),
            is_streamed: api != Api::Other && (asked_for_stream || says_sse),
            has_seen_data: false,
            says_sse,
            skipped: None,
        }
    }

    /// Roughly how many bytes feeding `bytes` would scan.
    #[inline]
    pub fn cost(&self, bytes: &[u8]) -> usize {
        if self.partial.is_empty() {
            return if self.is_reading() { bytes.len() } else { 0 };
        }
        let completes = match self.form {
            Form::Sse(mut boundary) => boundary.find(bytes).is_some(),
            Form::Array(mut boundary) => boundary.find(bytes).is_some(),
            _ => false,
        };
        bytes.len() + if completes { self.partial.len() } else { 0 }
    }

    #[inline]
    pub fn feed(&mut self, mut bytes: &[u8], sink: &mut impl Sink) {
        while !bytes.is_empty() {
            // There is a template only in an SSE stream, and its events end as cleanly as they begin.
            if self.partial.is_empty()
                && !self.is_dropping
                && let Some((output, rest)) = self.template.apply(bytes)
                && bytes.len() - rest.len() <= self.limit
            {
                sink.output(output);
                bytes = rest;
                self.form = Form::Sse(sse::Boundary::default());
            } else {
                bytes = self.step(bytes, sink);
            }
        }
    }

    /// Reads what is left at a clean end: a whole answer, or a last event without its blank line.
    pub fn end(&mut self, sink: &mut dyn Sink) {
        let rest = std::mem::take(&mut self.partial);
        match self.form {
            Form::Sse(_) => self.read_sse(&rest, sink),
            Form::Whole { .. } => self.read_whole(&rest, sink),
            Form::Opaque => return,
            Form::Undecided { .. } | Form::Array(_) | Form::Done => {}
        }
        (self.form, self.template) = (Form::Done, Template::default());
    }

    pub fn give_up(&mut self, reason: &'static str) {
        if self.is_reading() {
            (self.form, self.template, self.partial) = (Form::Opaque, Template::default(), Vec::new());
            self.skipped = Some(reason);
        }
    }

    pub fn buffered(&self) -> usize {
        self.partial.len()
    }

    #[inline]
    pub fn is_reading(&self) -> bool {
        !matches!(self.form, Form::Opaque | Form::Done)
    }

    pub fn is_streamed(&self) -> bool {
        self.is_streamed
    }

    pub fn is_understood(&self) -> bool {
        // A stream that has only kept itself alive so far is what any API would send.
        let is_empty_stream = self.is_streamed && self.says_sse && !self.has_seen_data && !self.is_blind();
        self.reader.has_understood || is_empty_stream
    }

    pub fn is_blind(&self) -> bool {
        self.skipped.is_some() || matches!(self.form, Form::Opaque)
    }

    pub fn skipped(&self) -> Option<&'static str> {
        self.skipped
    }

    /// Reads up to the end of one event, and returns the rest.
    fn step<'a>(&mut self, bytes: &'a [u8], sink: &mut dyn Sink) -> &'a [u8] {
        let end = match &mut self.form {
            &mut Form::Undecided { length } => return self.sniff(bytes, length),
            Form::Sse(boundary) if boundary.is_rest_of_crlf(bytes) && self.partial.is_empty() => {
                boundary.find(&bytes[..1]);
                return &bytes[1..];
            }
            Form::Sse(boundary) => boundary.find(bytes),
            Form::Array(boundary) => boundary.find(bytes),
            &mut Form::Whole { length } => {
                self.add_to_whole(bytes, length, sink);
                return &[];
            }
            Form::Done | Form::Opaque => return &[],
        };
        let (piece, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        if !self.is_dropping && self.partial.len() + piece.len() > self.limit {
            (self.is_dropping, self.partial, self.skipped) = (true, Vec::new(), Some("too_large"));
            sink.event(Event::Gap);
        }
        match end {
            _ if self.is_dropping => self.is_dropping = end.is_none(),
            None => self.partial.extend_from_slice(piece),
            Some(_) if self.partial.is_empty() => self.read_event(piece, sink),
            Some(_) => {
                let mut event = std::mem::take(&mut self.partial);
                event.extend_from_slice(piece);
                self.read_event(&event, sink);
                if event.capacity() <= KEPT_BUFFER {
                    event.clear();
                    self.partial = event;
                }
            }
        }
        rest
    }

    /// Decides by the first byte that is not padding, and returns the bytes from there on.
    fn sniff<'a>(&mut self, bytes: &'a [u8], length: Option<usize>) -> &'a [u8] {
        let padding = bytes.iter().take_while(|byte| byte.is_ascii_whitespace() || BOM.contains(byte)).count();
        let length = length.map(|length| length.saturating_sub(padding));
        self.form = match bytes.get(padding) {
            None => Form::Undecided { length },
            Some(b'[') if self.is_streamed => Form::Array(array::Boundary::default()),
            Some(b'{' | b'[') => Form::Whole { length },
            Some(b'<') => Form::Opaque,
            // The first letters of SSE's fields, or a comment.
            Some(first) if self.says_sse || b"deir:".contains(first) => Form::Sse(sse::Boundary::default()),
            Some(_) => Form::Opaque,
        };
        self.is_streamed = match self.form {
            Form::Undecided { .. } => self.is_streamed,
            form => matches!(form, Form::Sse(_) | Form::Array(_)),
        };
        &bytes[padding..]
    }

    fn add_to_whole(&mut self, bytes: &[u8], length: Option<usize>, sink: &mut dyn Sink) {
        if length.unwrap_or(0).max(self.partial.len() + bytes.len()) > self.limit {
            self.give_up("too_large");
        } else if self.partial.is_empty() && length == Some(bytes.len()) {
            self.read_whole(bytes, sink);
            self.form = Form::Done;
        } else {
            self.partial.extend_from_slice(bytes);
        }
    }

    fn read_whole(&mut self, answer: &[u8], sink: &mut dyn Sink) {
        let answer = Value::of(answer);
        // Google wraps even a lone error in an array.
        for part in answer.items() {
            self.reader.whole(part, sink);
        }
        self.reader.whole(answer, sink);
    }

    fn read_event(&mut self, event: &[u8], sink: &mut dyn Sink) {
        if let Form::Array(_) = self.form {
            self.has_seen_data = true;
            self.reader.event(Value::of(array::object(event)), sink);
        } else {
            self.read_sse(event, sink);
        }
    }

    fn read_sse(&mut self, event: &[u8], sink: &mut dyn Sink) {
        let fields = sse::Fields::parse(event);
        let data = Value::of(&fields.data);
        let mut watcher = Watcher { event, seen: Seen::Nothing, sink };
        if fields.is_error {
            self.reader.has_understood = true;
            watcher.event(Event::Error { refusal: refusal(data) });
        }
        match data.bytes() {
            b"" => return,
            b"[DONE]" => {
                self.reader.has_understood = true;
                watcher.event(Event::End);
            }
            _ => self.reader.event(data, &mut watcher),
        }
        self.has_seen_data = true;
        self.template.learn(event, data, watcher.seen);
    }
}
