//! One forward pass over JSON.

use super::{Str, Value, closing_quote};

pub struct Cursor<'a> {
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    pub fn new(value: Value<'a>) -> Self {
        Self { rest: value.0 }
    }

    /// What has not been read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Steps into an object or an array, if `bracket` comes next.
    pub fn enter(&mut self, bracket: u8) -> bool {
        self.eat(bracket)
    }

    /// Steps out of an object or an array, if `bracket` comes next.
    pub fn leave(&mut self, bracket: u8) -> bool {
        self.eat(bracket)
    }

    /// Inside an object: the next key. Its value must be read next.
    #[inline]
    pub fn key(&mut self) -> Option<Str<'a>> {
        self.eat(b',');
        if !self.eat(b'"') {
            return None;
        }
        let key = self.string()?;
        self.eat(b':').then_some(key)
    }

    /// Inside an array: whether another value follows.
    pub fn has_item(&mut self) -> bool {
        self.eat(b',');
        self.peek().is_some_and(|next| next != b']')
    }

    /// The next value, or `None` if it is cut short or missing.
    #[inline]
    pub fn value(&mut self) -> Option<Value<'a>> {
        self.value_with(Str::default(), |_, _| {})
    }

    /// The next value, whose key is `key`. Every string in it that is not itself a key is shown to `visit`, after the
    /// nearest key before it.
    pub fn value_with(&mut self, mut key: Str<'a>, mut visit: impl FnMut(Str<'a>, Str<'a>)) -> Option<Value<'a>> {
        let first = self.peek()?;
        let start = self.rest;
        if !matches!(first, b'"' | b'{' | b'[') {
            let is_end = |byte: &u8| matches!(byte, b',' | b'}' | b']') || byte.is_ascii_whitespace();
            let (scalar, rest) = start.split_at(start.iter().position(is_end).unwrap_or(start.len()));
            self.rest = rest;
            return (!scalar.is_empty()).then_some(Value(scalar));
        }
        let mut depth = 0usize;
        loop {
            let (&byte, rest) = self.rest.split_first()?;
            self.rest = rest;
            match byte {
                b'"' => match self.string()? {
                    string if depth > 0 && self.eat(b':') => key = string,
                    string => visit(key, string),
                },
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => continue,
            }
            if depth == 0 {
                return Some(Value(&start[..start.len() - self.rest.len()]));
            }
        }
    }

    /// After an opening quote.
    #[inline]
    fn string(&mut self) -> Option<Str<'a>> {
        let (inside, rest) = self.rest.split_at(closing_quote(self.rest)?);
        self.rest = &rest[1..];
        Some(Str::from_escaped(inside))
    }

    #[inline]
    fn peek(&mut self) -> Option<u8> {
        if *self.rest.first()? <= b' ' {
            self.rest = self.rest.trim_ascii_start();
        }
        self.rest.first().copied()
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }
}
