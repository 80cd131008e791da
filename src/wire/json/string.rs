//! JSON strings, left escaped until someone wants their characters.

use compact_str::CompactString;
use memchr::memchr;

/// The most bytes of a name from the network that are kept.
const NAME_LIMIT: usize = 256;

/// What stands between a string's quotes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Str<'a>(&'a [u8]);

impl<'a> Str<'a> {
    pub const fn from_escaped(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn escaped(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// This string, or `other` if it is empty.
    pub fn or(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }

    /// Its characters. Whatever is malformed becomes U+FFFD.
    pub fn chars(self) -> impl Iterator<Item = char> + 'a {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (character, length) = match *rest.first()? {
                b'\\' => unescape(rest),
                byte @ ..0x80 => (char::from(byte), 1),
                _ => decode_utf8(rest),
            };
            rest = rest.get(length..).unwrap_or_default();
            Some(character)
        })
    }

    /// A copy of a name or an id, cut to 256 bytes. `None` if it is empty.
    pub fn to_name(self) -> Option<CompactString> {
        match str::from_utf8(&self.0[..self.0.len().min(NAME_LIMIT + 1)]) {
            Ok("") => None,
            Ok(plain) if plain.len() <= NAME_LIMIT && !self.0.contains(&b'\\') => Some(plain.into()),
            _ => name(self.chars()),
        }
    }
}

/// As many of `characters` as a name may hold. `None` if there are none.
pub fn name(characters: impl Iterator<Item = char>) -> Option<CompactString> {
    let mut length = 0;
    let fits = |character: &char| {
        length += character.len_utf8();
        length <= NAME_LIMIT
    };
    Some(characters.take_while(fits).collect::<CompactString>()).filter(|name| !name.is_empty())
}

/// Where the string ends whose inside `bytes` starts with.
#[inline]
pub fn closing_quote(bytes: &[u8]) -> Option<usize> {
    // Keys and tokens are a few bytes long, and end before a call to memchr would have paid off.
    let (words, _) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().take(6).enumerate() {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let zero_at_quotes = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'"'));
        let quotes = zero_at_quotes.wrapping_sub(ONES) & !zero_at_quotes & (ONES << 7);
        if quotes != 0 {
            let quote = index * 8 + quotes.trailing_zeros() as usize / 8;
            if quote == 0 || bytes[quote - 1] != b'\\' {
                return Some(quote);
            }
            break;
        }
    }
    distant_closing_quote(bytes)
}

fn distant_closing_quote(bytes: &[u8]) -> Option<usize> {
    const BLOCK: usize = 64;
    let mut from = 0;
    loop {
        let quote = from + memchr(b'"', &bytes[from..])?;
        if bytes[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
            return Some(quote);
        }
        // Where there is one escaped quote there are usually many, and memchr would stop at each.
        from = quote + 1;
        while bytes[from - 2..].first_chunk::<{ BLOCK + 2 }>().is_some_and(|block| !may_close(block)) {
            from += BLOCK;
        }
    }
}

/// Whether a quote after the first two bytes is not plainly escaped. It has no branch, so that it compiles to SIMD.
#[inline]
fn may_close<const N: usize>(block: &[u8; N]) -> bool {
    let mut found = 0u8;
    for at in 0..N - 2 {
        found |= u8::from((block[at + 2] == b'"') & ((block[at + 1] != b'\\') | (block[at] == b'\\')));
    }
    found != 0
}

/// The character of the escape that `bytes` starts with, and the escape's length.
fn unescape(bytes: &[u8]) -> (char, usize) {
    let character = match bytes.get(1) {
        Some(b'n') => '\n',
        Some(b't') => '\t',
        Some(b'r') => '\r',
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(b'u') => {
            let Some(first) = code_unit(bytes) else { return (char::REPLACEMENT_CHARACTER, 2) };
            let mut decoded = char::decode_utf16([first, code_unit(&bytes[6..]).unwrap_or(0)]);
            let character = decoded.next().and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER);
            return (character, 6 * character.len_utf16());
        }
        Some(&byte @ ..0x80) => char::from(byte),
        _ => char::REPLACEMENT_CHARACTER,
    };
    (character, 2)
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.first_chunk::<4>()?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

fn decode_utf8(bytes: &[u8]) -> (char, usize) {
    let length = bytes[0].leading_ones() as usize;
    let decoded = bytes.get(..length).and_then(|sequence| str::from_utf8(sequence).ok()?.chars().next());
    decoded.map_or((char::REPLACEMENT_CHARACTER, 1), |character| (character, length))
}
