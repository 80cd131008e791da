//! Text files as editors, shells and spreadsheets save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than {}", bytesize::ByteSize(*.0))]
    TooLarge(u64),
    #[error("line {0} is not text in a known encoding. Save the file as UTF-8")]
    Encoding(usize),
    #[error("line {0} has a NUL byte. Remove it, or save the file as UTF-8 text")]
    Nul(usize),
}

/// Reads a file of at most `limit` bytes. The text has no byte-order mark, and its lines end in LF.
pub fn read(path: &Path, limit: u64) -> Result<String, Unreadable> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(Unreadable::TooLarge(limit));
    }
    decode(&bytes)
}

pub fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(error) => {
                windows_1252(bytes).ok_or_else(|| Unreadable::Encoding(line_at(bytes, error.valid_up_to())))?
            }
        },
    };
    if let Some(at) = text.find('\0') {
        return Err(Unreadable::Nul(line_at(text.as_bytes(), at)));
    }
    // Joining files leaves marks at the start of later lines too, and DOS tools end a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    Ok(text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n"))
}

/// The line that holds this byte, counted from 1.
pub fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &bytes[..offset.min(bytes.len())]).count()
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Unreadable> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::new();
    let broken_after = |text: &str| Unreadable::Encoding(line_at(text.as_bytes(), text.len()));
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| broken_after(&text))?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(broken_after(&text)) }
}

/// Western text from Windows has accents here and there. Other legacy encodings have long runs of high bytes, and
/// damaged UTF-8 has some valid sequences left: reading either as Western text would garble it silently.
fn windows_1252(bytes: &[u8]) -> Option<String> {
    const FROM_0X80: &str = "€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ";
    let has_long_run = bytes.split(u8::is_ascii).any(|run| run.len() > 3);
    let has_utf8 = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    let decode = |&byte: &u8| match byte {
        0x80..=0x9f => FROM_0X80.chars().nth(usize::from(byte - 0x80)),
        _ => Some(char::from(byte)),
    };
    if has_long_run || has_utf8 { None } else { bytes.iter().map(decode).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "name = \"Zürich – “north”\"\nnext\n";

    #[test]
    fn every_common_way_of_saving_gives_the_same_text() {
        let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let marked = format!("\u{feff}{CLEAN}");
        let saved = [
            marked.clone().into_bytes(),
            CLEAN.replace('\n', "\r\n").into_bytes(),
            CLEAN.replace('\n', "\r").into_bytes(),
            CLEAN.replace("next", "\u{feff}next").into_bytes(),
            wide(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
            wide(&marked, u16::to_be_bytes),
            wide(CLEAN, u16::to_le_bytes),
            b"name = \"Z\xfcrich \x96 \x93north\x94\"\nnext\n".to_vec(),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes).unwrap(), CLEAN, "{bytes:?}");
        }
    }

    #[test]
    fn what_would_be_garbled_is_refused_by_line() {
        let windows_1251 = b"ok\n\xcf\xf0\xe8\xe2\xe5\xf2\n".as_slice();
        for bytes in [windows_1251, b"\xc3\xbc\nZ\xfcrich", b"ok\nbinary\0", b"\xff\xfea\0\n\0b"] {
            assert!(matches!(decode(bytes), Err(Unreadable::Encoding(2) | Unreadable::Nul(2))), "{bytes:?}");
        }
    }

    #[test]
    fn a_file_past_the_limit_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "12345").unwrap();
        assert_eq!(read(file.path(), 5).unwrap(), "12345");
        assert!(matches!(read(file.path(), 4), Err(Unreadable::TooLarge(4))));
    }
}
