//! Records from request logs: JSON lines, plain or compressed.

mod line;
mod utf16;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use crate::measure::Record;

/// Lines are parsed this many bytes at a time, and a line that is longer than this is no record.
const CHUNK: usize = 2 << 20;
const MOST_THREADS: usize = 4;

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub records: u64,
    /// Lines that are torn, or are not records. Blank ones do not count.
    pub skipped: u64,
    /// Why a compressed file could not be read to its end.
    pub cut_short: Option<String>,
}

/// Visits a log's records in order. `-` is standard input.
pub fn read_file(path: &Path, visit: impl FnMut(&Record)) -> io::Result<Tally> {
    if path == Path::new("-") { read(io::stdin(), visit) } else { read(File::open(path)?, visit) }
}

pub fn read(input: impl Read, mut visit: impl FnMut(&Record)) -> io::Result<Tally> {
    let mut input = as_utf8(decompressed(input)?)?;
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let (mut tally, mut text, mut in_long_line) = (Tally::default(), Vec::new(), false);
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
        if let Some((start, end)) = start.zip(end) {
            for (records, skipped) in parse_in_parallel(&text[start..end], threads) {
                records.iter().for_each(&mut visit);
                tally.records += records.len() as u64;
                tally.skipped += skipped;
            }
        }
        if is_last {
            return Ok(tally);
        }
        tally.skipped += u64::from(end.is_none() && !in_long_line);
        in_long_line = end.is_none();
        text.drain(..end.unwrap_or(text.len()));
    }
}

fn line_end(text: &[u8]) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', text)
}

fn parse_in_parallel(mut text: &[u8], threads: usize) -> Vec<(Vec<Record>, u64)> {
    std::thread::scope(|scope| {
        let mut parts = Vec::new();
        for left in (2..=threads).rev() {
            let middle = text.len() / left;
            let (part, rest) = text.split_at(line_end(&text[middle..]).map_or(text.len(), |at| middle + at));
            parts.push(scope.spawn(move || parse(part)));
            text = rest;
        }
        let last = parse(text);
        let joined = parts.into_iter().map(|part| part.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([last]).collect()
    })
}

fn parse(text: &[u8]) -> (Vec<Record>, u64) {
    let (mut records, mut skipped, mut start) = (Vec::with_capacity(text.len() / 800), 0, 0);
    for end in memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]) {
        let (record, is_damaged) = line::parse(&text[start..end]);
        records.extend(record);
        skipped += u64::from(is_damaged);
        start = end + 1;
    }
    (records, skipped)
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
