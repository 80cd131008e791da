//! Checks that text which arrives in pieces is one JSON value, without keeping the text.

/// One bit a level. serde_json and most other parsers stop at about this depth too.
const MAX_DEPTH: u8 = 128;

#[derive(Clone, Copy, Debug, Default)]
pub struct Syntax {
    state: State,
    /// Which of the open brackets are objects; the lowest bit is the innermost.
    objects: u128,
    depth: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Value,
    FirstItem,
    FirstKey,
    Key,
    Colon,
    AfterValue,
    String {
        is_key: bool,
    },
    Escape {
        is_key: bool,
    },
    Hex {
        is_key: bool,
        left: u8,
    },
    /// What is left of `true`, `false` or `null`.
    Word(&'static str),
    Minus,
    Zero,
    Integer,
    Point,
    Fraction,
    Exponent,
    ExponentSign,
    ExponentDigits,
    Invalid,
}

impl Syntax {
    pub fn push(&mut self, character: char) {
        use State::*;
        self.state = match (self.state, character) {
            (String { is_key: true }, '"') => Colon,
            (String { .. }, '"') => AfterValue,
            (String { is_key }, '\\') => Escape { is_key },
            (String { .. }, ' '..) => return,
            (Escape { is_key }, '"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't') => String { is_key },
            (Escape { is_key }, 'u') => Hex { is_key, left: 4 },
            (Hex { is_key, left: 1 }, _) if character.is_ascii_hexdigit() => String { is_key },
            (Hex { is_key, left }, _) if character.is_ascii_hexdigit() => Hex { is_key, left: left - 1 },
            (Word(left), _) => left.strip_prefix(character).map_or(Invalid, |left| match left {
                "" => AfterValue,
                _ => Word(left),
            }),

            (Value | FirstItem | FirstKey | Key | Colon | AfterValue, ' ' | '\t' | '\n' | '\r') => return,
            (FirstKey | Key, '"') => String { is_key: true },
            (Colon, ':') => Value,
            (Value | FirstItem, '"') => String { is_key: false },
            (Value | FirstItem, '{' | '[') if self.depth < MAX_DEPTH => self.open(character == '{'),
            (Value | FirstItem, 't') => Word("rue"),
            (Value | FirstItem, 'f') => Word("alse"),
            (Value | FirstItem, 'n') => Word("ull"),

            (Value | FirstItem, '-') => Minus,
            (Value | FirstItem | Minus, '0') => Zero,
            (Value | FirstItem | Minus | Integer, '0'..='9') => Integer,
            (Zero | Integer, '.') => Point,
            (Point | Fraction, '0'..='9') => Fraction,
            (Zero | Integer | Fraction, 'e' | 'E') => Exponent,
            (Exponent, '+' | '-') => ExponentSign,
            (Exponent | ExponentSign | ExponentDigits, '0'..='9') => ExponentDigits,

            (FirstItem, ']') | (FirstKey, '}') => self.after_value(character),
            _ if self.is_after_value() => self.after_value(character),
            _ => Invalid,
        };
    }

    pub fn is_empty(&self) -> bool {
        self.state == State::Value && self.depth == 0
    }

    pub fn is_complete(&self) -> bool {
        self.depth == 0 && self.is_after_value()
    }

    /// Whether nothing that follows could make it valid.
    pub fn is_invalid(&self) -> bool {
        self.state == State::Invalid
    }

    fn is_after_value(&self) -> bool {
        matches!(self.state, State::AfterValue | State::Zero | State::Integer | State::Fraction | State::ExponentDigits)
    }

    fn open(&mut self, is_object: bool) -> State {
        self.objects = self.objects << 1 | u128::from(is_object);
        self.depth += 1;
        if is_object { State::FirstKey } else { State::FirstItem }
    }

    fn after_value(&mut self, character: char) -> State {
        match (character, self.objects & 1 == 1) {
            (' ' | '\t' | '\n' | '\r', _) => State::AfterValue,
            _ if self.depth == 0 => State::Invalid,
            (',', true) => State::Key,
            (',', false) => State::Value,
            ('}', true) | (']', false) => {
                self.objects >>= 1;
                self.depth -= 1;
                State::AfterValue
            }
            _ => State::Invalid,
        }
    }
}

#[cfg(test)]
mod tests;
