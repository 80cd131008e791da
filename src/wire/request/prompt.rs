//! Estimates a prompt's tokens from its length and a few samples, because reading all of it would delay the request.

use crate::wire::Str;
use crate::wire::json::Value;

/// Weights are in hundredths of a token.
const TOKEN: usize = 100;
/// An image costs from 85 to a few thousand tokens, by its pixels and the provider; its bytes say little.
const MEDIA: usize = 800 * TOKEN;
const SAMPLE: usize = 96;
/// A sample stands for this many bytes, or for a twelfth of the text so far if that is more.
const MIN_STRIDE: usize = 384;

#[derive(Default)]
pub struct Prompt {
    weight: usize,
    text_bytes: usize,
    /// The last sample's weight for each of its bytes, times 16, and how many more bytes it stands for.
    rate: usize,
    stride_left: usize,
    pub names_file: bool,
}

impl Prompt {
    /// Adds one string of the prompt.
    pub fn add(&mut self, key: Str<'_>, text: Str<'_>) {
        let text = text.escaped();
        self.weight += match key.escaped() {
            b"file_id" | b"file_ids" | b"vector_store_ids" => {
                self.names_file |= !text.is_empty();
                MEDIA
            }
            b"fileUri" | b"file_uri" => {
                self.names_file |= memchr::memmem::find(text, b"files/").is_some();
                MEDIA
            }
            b"image_url" | b"file_data" | b"file_url" => MEDIA,
            b"url" | b"data" if text.len() > SAMPLE && !text[..SAMPLE].contains(&b' ') => MEDIA,
            b"signature" | b"encrypted_content" | b"thoughtSignature" | b"thought_signature" => 0,
            // A key stands in for the markers that a chat template puts around its value.
            _ if text.len() < SAMPLE => TOKEN + weigh(text),
            _ => TOKEN + self.weigh_by_samples(text),
        };
    }

    pub fn end_turn(&mut self, turn: Value<'_>) {
        // A prompt can be token ids, or lists of them.
        self.weight += match turn.bytes() {
            [b'0'..=b'9', ..] => TOKEN,
            [b'[', b'0'..=b'9', ..] => TOKEN * turn.items().count(),
            [b'{', ..] => 2 * TOKEN,
            _ => 0,
        };
    }

    pub fn tokens(&self) -> u64 {
        self.weight.div_ceil(TOKEN) as u64
    }

    fn weigh_by_samples(&mut self, text: &[u8]) -> usize {
        let (mut at, mut weight) = (0, 0);
        while at < text.len() {
            if self.stride_left == 0 {
                self.rate = weigh(&text[at.min(text.len() - SAMPLE)..][..SAMPLE]) * 16 / SAMPLE;
                self.stride_left = MIN_STRIDE.max(self.text_bytes / 12);
            }
            let length = self.stride_left.min(text.len() - at);
            self.stride_left -= length;
            self.text_bytes += length;
            at += length;
            weight += length * self.rate / 16;
        }
        weight
    }
}

/// Each character counts by its first byte alone, so a sample may begin and end anywhere.
fn weigh(mut text: &[u8]) -> usize {
    let mut weight = 0;
    loop {
        let (first, length) = match *text {
            [] => return weight,
            [b'\\', b'u', ..] => {
                let character = Str::from_escaped(text).chars().next().unwrap_or_default();
                (character.encode_utf8(&mut [0; 4]).as_bytes()[0], text.len().min(6 * character.len_utf16()))
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [first, ..] => (first, 1),
        };
        weight += usize::from(WEIGHTS[usize::from(first)]);
        text = &text[length..];
    }
}

const WEIGHTS: [u8; 256] = {
    let mut weights = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        weights[byte] = match byte as u8 {
            b'a'..=b'z' => 20,
            b'A'..=b'Z' => 35,
            b'0'..=b'9' => 80,
            b' ' => 7,
            b'\n' => 70,
            ..0x80 => 48,
            0x80..0xC0 => 0,
            0xD0..=0xD3 => 25, // Cyrillic
            0xC0..0xCE => 130, // accented Latin
            0xCE..0xE0 => 35,  // Greek, Hebrew, Arabic
            0xE0 => 35,        // the scripts of India, and Thai
            0xE3 => 65,        // kana
            0xE4..=0xED => 78, // Han and Hangul
            0xE1 | 0xE2 | 0xEE | 0xEF => 80,
            0xF0.. => 200, // emoji
        };
        byte += 1;
    }
    weights
};
