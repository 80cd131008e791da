//! Records from request logs: JSON lines, plain or compressed.

mod line;
mod quick;
#[cfg(test)]
mod tests;
mod utf16;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use crate::measure::Record;

/// Lines are parsed this many bytes at a time, and a line that is longer than this is no record.
const CHUNK: usize = 2 << 20;
const MOST_THREADS: usize = 4;

#[derive(Debug, Default)]
pub struct Tally {
    pub records: u64,
    /// Lines that are torn, or are not records. Blank ones do not count.
    pub skipped: u64,
    /// The first of them, counted from 1.
    pub first_skipped: Option<u64>,
    /// Why a compressed file could not be read to its end.
    pub cut_short: Option<String>,
    line_feeds: u64,
}

/// Visits a log's records in order. `-` is standard input.
pub fn read_file(path: &Path, visit: impl FnMut(&Record)) -> io::Result<Tally> {
    if path == Path::new("-") { read(io::stdin(), visit) } else { read(File::open(path)?, visit) }
}

pub fn read(input: impl Read, mut visit: impl FnMut(&Record)) -> io::Result<Tally> {
    let mut input = as_utf8(decompressed(input)?)?;
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let (mut tally, mut text, mut in_long_line) = (Tally::default(), Vec::new(), false);
    let [mut parsed, mut parsing] = [(); 2].map(|()| vec![Part::default(); threads]);
    loop {
        let is_last = match input.by_ref().take((CHUNK - text.len()) as u64).read_to_end(&mut text) {
            Ok(_) => text.len() < CHUNK,
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            Err(error) => {
                tally.cut_short = Some(error.to_string());
                true
            }
        };
        let start = if in_long_line { line_end(&text) } else { Some(0) };
        let end = if is_last { Some(text.len()) } else { memchr::memrchr2(b'\n', b'\r', &text).map(|at| at + 1) };
        let lines = start.zip(end).map_or(&[][..], |(start, end)| &text[start..end]);
        // One chunk is parsed while the one before it is visited.
        std::thread::scope(|scope| {
            for (part, lines) in parsing.iter_mut().zip(split(lines, threads)) {
                scope.spawn(|| part.parse(lines));
            }
            parsed.iter().for_each(|part| part.hand_over(&mut tally, &mut visit));
        });
        std::mem::swap(&mut parsed, &mut parsing);
        if is_last {
            parsed.iter().for_each(|part| part.hand_over(&mut tally, &mut visit));
            return Ok(tally);
        }
        if end.is_none() && !in_long_line {
            parsed[0].skip();
        }
        in_long_line = end.is_none();
        text.drain(..end.unwrap_or(text.len()));
    }
}

fn line_end(text: &[u8]) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', text)
}

/// Exactly `count` runs of whole lines, of about one size.
fn split(mut text: &[u8], count: usize) -> impl Iterator<Item = &[u8]> {
    (1..=count).rev().map(move |left| {
        let (middle, lines) = (text.len() / left, text);
        let end = line_end(&lines[middle..]).map_or(lines.len(), |at| middle + at);
        text = &lines[end..];
        &lines[..end]
    })
}

/// One thread's share of a chunk. Its records are overwritten from chunk to chunk, and the first `count` are in use.
#[derive(Clone, Default)]
struct Part {
    records: Vec<Record>,
    count: usize,
    skipped: u64,
    line_feeds: u64,
    line_feeds_before_skip: Option<u64>,
}

impl Part {
    fn parse(&mut self, text: &[u8]) {
        *self = Self { records: std::mem::take(&mut self.records), ..Self::default() };
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]) {
            if self.count == self.records.len() {
                self.records.push(Record::default());
            }
            let line = line::parse(&text[start..end], &mut self.records[self.count]);
            self.count += usize::from(line.has_record);
            if line.is_damaged {
                self.skip();
            }
            self.line_feeds += u64::from(text.get(end) == Some(&b'\n'));
            start = end + 1;
        }
    }

    fn skip(&mut self) {
        self.skipped += 1;
        self.line_feeds_before_skip.get_or_insert(self.line_feeds);
    }

    fn hand_over(&self, tally: &mut Tally, visit: impl FnMut(&Record)) {
        self.records[..self.count].iter().for_each(visit);
        tally.records += self.count as u64;
        tally.skipped += self.skipped;
        tally.first_skipped =
            tally.first_skipped.or(self.line_feeds_before_skip.map(|feeds| tally.line_feeds + feeds + 1));
        tally.line_feeds += self.line_feeds;
    }
}

/// The first bytes, and a reader that still starts with them.
fn peek(mut input: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(input)))
}

/// By content, since rotated logs are named in many ways.
fn decompressed<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let (start, input) = peek(input)?;
    Ok(match start[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(input)),
        [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::new(input)?),
        _ => Box::new(input),
    })
}

/// PowerShell's `>` writes UTF-16.
fn as_utf8<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let (start, input) = peek(input)?;
    Ok(match start[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0] => Box::new(utf16::Decoder::new(input, u16::from_le_bytes)),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f] => Box::new(utf16::Decoder::new(input, u16::from_be_bytes)),
        _ => Box::new(input),
    })
}
