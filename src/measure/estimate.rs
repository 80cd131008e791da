//! Estimates the tokens of streamed text without a tokenizer. docs/tokens.md states the error.
//!
//! Tokenizers first split text where the kind of character changes, and then spend more tokens on longer runs. So a
//! character's weight depends on its class, the class before it, and how long its run is. And where a stream's events
//! all look like single tokens, counting them is better still.

use crate::wire::Str;

/// Weights are in hundredths of a token.
pub const TOKEN: u64 = 100;

/// What the next character's weight depends on. It carries over from event to event.
#[derive(Clone, Copy, Default)]
pub struct Context {
    last: char,
    class: Class,
    /// How many characters of its class came just before the last one.
    run: u8,
    /// The last character is a lone mark that tokenizers join to a following word, as in `well-known` or `self.name`.
    joins_word: bool,
}

/// The size of some output by both ways of counting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    /// By its characters.
    pub weight: u64,
    /// Had it come one token an event, but for those events that cannot be one token.
    pub by_events: u64,
    pub events: u64,
    pub long_events: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Class {
    #[default]
    Newline,
    Space,
    Lower,
    Upper,
    Digit,
    Punctuation,
    Accented,
    Cyrillic,
    /// Greek, Hebrew, Arabic and the like.
    Alphabet,
    Indic,
    Han,
    Kana,
    Hangul,
    Symbol,
    Emoji,
}

impl Context {
    /// The size of one event's text.
    #[inline]
    pub fn measure(&mut self, text: Str<'_>) -> Size {
        let (mut weight, mut breaks, mut is_first) = (0, 0, true);
        for character in text.chars() {
            let class = Class::of(character);
            let is_apostrophe = matches!(character, '\'' | '’');
            breaks += u64::from(!is_first && class.starts_token_after(self.class) && !is_apostrophe);
            weight += u64::from(self.advance(character, class));
            is_first = false;
        }
        let is_long = breaks > 0 || weight > 3 * TOKEN;
        let by_events = if is_long { weight.max(2 * TOKEN) } else { TOKEN };
        Size { weight, by_events, events: 1, long_events: is_long.into() }
    }

    /// Returns the character's weight: a least-squares fit to o200k, with a word, a number and a line break held at one token.
    #[inline]
    fn advance(&mut self, character: char, class: Class) -> u8 {
        use Class::*;
        let run = if class == self.class { self.run.saturating_add(1) } else { 0 };
        let weight = match (class, run) {
            (Lower, 1..9) => 0,
            (Lower, 9..) => 29,
            (Lower, 0) if matches!(self.class, Upper | Accented) => 27,
            (Lower | Upper, 0) if self.joins_word => 26,
            (Space, 1) => 78,
            (Space, _) | (Newline, 1..) => 0,
            (Newline, 0) if self.class == Punctuation => 18,
            (Digit, 0) if self.class == Space => 200,
            (Punctuation, 1..) if character == self.last => 4,
            (Punctuation, 0) | (Symbol, _) => 90,
            (Indic, _) => 35,
            (Emoji, _) => 200,
            (_, 0) | (Accented, _) => 100,
            (Upper | Punctuation, _) => 24,
            (Digit, _) => 38,
            (Cyrillic, _) => 12,
            (Alphabet, _) => 19,
            (Han, _) => 71,
            (Kana, _) => 46,
            (Hangul, _) => 62,
        };
        let joins_word = class == Punctuation && !matches!(self.class, Space | Punctuation);
        *self = Self { last: character, class, run, joins_word };
        weight
    }
}

impl Size {
    /// Tokens that are billed but not shown.
    pub fn unseen(tokens: u64) -> Self {
        Self { weight: tokens * TOKEN, by_events: tokens * TOKEN, ..Self::default() }
    }

    /// Whether it looks like a stream of one token an event.
    pub fn is_token_by_token(self) -> bool {
        self.long_events * 8 <= self.events && self.weight <= self.by_events * 3 / 2
    }

    pub fn tokens(self, is_token_by_token: bool) -> f64 {
        let weight =
            if is_token_by_token { self.by_events } else { self.weight.max((self.events + self.long_events) * TOKEN) };
        weight as f64 / TOKEN as f64
    }
}

impl std::ops::Add for Size {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            by_events: self.by_events + other.by_events,
            events: self.events + other.events,
            long_events: self.long_events + other.long_events,
        }
    }
}

impl Class {
    #[inline]
    fn of(character: char) -> Self {
        match character {
            'a'..='z' => Self::Lower,
            ' ' | '\t' => Self::Space,
            'A'..='Z' => Self::Upper,
            '0'..='9' => Self::Digit,
            '\n' | '\r' => Self::Newline,
            ..'\u{80}' | '‘'..='”' => Self::Punctuation,
            '×' | '÷' => Self::Symbol,
            '\u{C0}'..'\u{370}' | '\u{1E00}'..'\u{1F00}' => Self::Accented,
            '\u{400}'..'\u{530}' => Self::Cyrillic,
            '\u{964}' | '\u{965}' => Self::Symbol,
            '\u{370}'..'\u{900}' => Self::Alphabet,
            '\u{900}'..'\u{1E00}' => Self::Indic,
            '\u{3040}'..'\u{3100}' => Self::Kana,
            '\u{3400}'..'\u{A000}' => Self::Han,
            '\u{AC00}'..='\u{D7FF}' => Self::Hangul,
            '\u{10000}'.. => Self::Emoji,
            _ => Self::Symbol,
        }
    }

    /// Whether no common tokenizer puts this character in one token with the one before it.
    #[inline]
    fn starts_token_after(self, previous: Self) -> bool {
        use Class::*;
        let is_word = !matches!(previous, Newline | Space | Punctuation | Symbol | Emoji);
        match self {
            Space => !matches!(previous, Space | Newline),
            Digit => previous != Digit,
            Newline | Punctuation | Symbol | Emoji => is_word,
            _ => matches!(previous, Digit | Newline),
        }
    }
}

#[cfg(test)]
mod tests;
