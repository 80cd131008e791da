//! JSON read in place: no copies, no recursion, and no opinion on what it skips.
//!
//! serde would validate and unescape every string of a prompt to find one key, and would lose a whole event to one
//! field of an unexpected type. Here a value of the wrong type simply reads as absent.

mod cursor;
mod string;

use std::ops::Range;

pub use cursor::Cursor;
pub use string::{Str, closing_quote, name};

/// The bytes of one value. Empty when there is no such value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value<'a>(&'a [u8]);

impl<'a> Value<'a> {
    /// The value that `document` starts with, after any byte order mark and whitespace.
    pub fn of(document: &'a [u8]) -> Self {
        Self(document.strip_prefix(BOM).unwrap_or(document).trim_ascii())
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn is_object(self) -> bool {
        self.0.first() == Some(&b'{')
    }

    pub fn is_array(self) -> bool {
        self.0.first() == Some(&b'[')
    }

    pub fn is_true(self) -> bool {
        self.0 == b"true"
    }

    /// Whether it says anything: it is not absent, null, false, zero or empty.
    pub fn is_set(self) -> bool {
        match self.0 {
            b"" | b"null" | b"false" | b"0" | b"\"\"" => false,
            [b'{' | b'[', inside @ .., _] => !inside.trim_ascii_start().is_empty(),
            _ => true,
        }
    }

    /// Empty unless it is a string.
    pub fn str(self) -> Str<'a> {
        match self.0 {
            [b'"', inside @ .., b'"'] => Str::from_escaped(inside),
            _ => Str::default(),
        }
    }

    /// A finite number that is not negative, quoted or not.
    pub fn number(self) -> Option<f64> {
        let digits = if self.0.first()? == &b'"' { self.str().escaped() } else { self.0 };
        str::from_utf8(digits).ok()?.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
    }

    /// A count or an index. It fits in 32 bits, so sums of counts cannot overflow.
    pub fn count(self) -> Option<u32> {
        if (1..=9).contains(&self.0.len()) && self.0.iter().all(u8::is_ascii_digit) {
            return Some(self.0.iter().fold(0, |count, digit| count * 10 + u32::from(digit - b'0')));
        }
        self.number().filter(|&number| number <= f64::from(u32::MAX)).map(|number| number as u32)
    }

    /// The values of `keys`, in one pass. All are absent unless this is a whole object.
    #[inline]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut values = [Self::default(); N];
        if self.is_object() {
            self.pick_into(&keys, &mut values);
        }
        values
    }

    /// The first value of `key`. It reads no further than that.
    pub fn get(self, key: &str) -> Self {
        self.fields().find(|(name, _)| name.escaped() == key.as_bytes()).map(|(_, value)| value).unwrap_or_default()
    }

    pub fn fields(self) -> impl Iterator<Item = (Str<'a>, Self)> {
        let mut cursor = Cursor::new(self);
        cursor
            .enter(b'{')
            .then_some(std::iter::from_fn(move || Some((cursor.key()?, cursor.value()?))))
            .into_iter()
            .flatten()
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut cursor = Cursor::new(self);
        let is_array = cursor.enter(b'[');
        std::iter::from_fn(move || (is_array && cursor.has_item()).then(|| cursor.value())?)
    }

    fn pick_into(self, keys: &[&str], values: &mut [Self]) {
        let mut cursor = Cursor::new(self);
        cursor.enter(b'{');
        while let Some(key) = cursor.key() {
            let Some(value) = cursor.value() else { return values.fill(Self::default()) };
            let key = key.escaped();
            // Comparing the last byte first spares nearly every call to memcmp that would fail.
            let is_key = |wanted: &[u8]| wanted.len() == key.len() && wanted.last() == key.last() && wanted == key;
            if let Some(place) = keys.iter().position(|wanted| is_key(wanted.as_bytes())) {
                values[place] = value;
            }
        }
        if !cursor.leave(b'}') {
            values.fill(Self::default());
        }
    }
}

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Where `part` lies within `whole`, if it was sliced from there.
pub fn span(whole: &[u8], part: &[u8]) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    (start + part.len() <= whole.len()).then_some(start..start + part.len())
}

/// `text` as a JSON string, with its quotes.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests;
