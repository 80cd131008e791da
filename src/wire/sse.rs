//! Server-sent events: where one ends, and what it holds.

use std::borrow::Cow;

use memchr::memchr2;

use super::json::BOM;

/// Finds the blank line that ends an event, however the stream is cut into reads. Lines end in LF, CRLF or CR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Boundary {
    line_has_text: bool,
    after_cr: bool,
}

impl Boundary {
    /// How many of `bytes` complete the current event. `None` if it goes on after them.
    pub fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = usize::from(self.is_rest_of_crlf(bytes));
        self.after_cr &= bytes.is_empty();
        while let Some(length) = memchr2(b'\n', b'\r', &bytes[at..]) {
            let is_blank = length == 0 && !self.line_has_text;
            at += length;
            *self = Self { line_has_text: false, after_cr: &bytes[at..] == b"\r" };
            at += if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 };
            if is_blank {
                return Some(at);
            }
        }
        self.line_has_text |= at < bytes.len();
        None
    }

    /// Whether `bytes` starts with the second half of a line's end.
    pub fn is_rest_of_crlf(self, bytes: &[u8]) -> bool {
        self.after_cr && bytes.first() == Some(&b'\n')
    }
}

/// One event's fields.
#[derive(Debug, Default, PartialEq)]
pub struct Fields<'a> {
    /// Borrowed unless it spans several lines.
    pub data: Cow<'a, [u8]>,
    /// It is named `error`, or has a field of that name.
    pub is_error: bool,
}

impl<'a> Fields<'a> {
    pub fn parse(event: &'a [u8]) -> Self {
        let mut fields = Self::default();
        let mut rest = event.strip_prefix(BOM).unwrap_or(event).trim_ascii();
        // A server that fails halfway may drop the framing and write a bare error object.
        if rest.starts_with(b"{") {
            fields.data = rest.into();
            return fields;
        }
        while !rest.is_empty() {
            let (line, after) = rest.split_at(memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()));
            rest = after.get(1..).unwrap_or_default();
            if let Some(data) = line.strip_prefix(b"data:") {
                fields.add_data(data.strip_prefix(b" ").unwrap_or(data));
            } else if let Some(name) = line.strip_prefix(b"event:") {
                fields.is_error |= name.trim_ascii() == b"error";
            } else {
                fields.is_error |= line.starts_with(b"error:");
            }
        }
        fields
    }

    fn add_data(&mut self, line: &'a [u8]) {
        if self.data.is_empty() {
            self.data = line.into();
        } else {
            self.data.to_mut().push(b'\n');
            self.data.to_mut().extend_from_slice(line);
        }
    }
}
