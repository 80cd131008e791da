//! Writes one line per record to a file or to standard output, on a thread of its own.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::measure::Record;
use crate::queue::{Queue, lock};

/// With [`PAUSE`], room for 160,000 records a second. About 12 MiB while a destination is blocked.
const QUEUED_RECORDS: usize = 16_384;
const PAUSE: Duration = Duration::from_millis(100);
/// A pipe takes this much in one piece, so another writer's output cannot land inside a line.
const PIPE_CHUNK: usize = 4096;
const FILE_CHUNK: usize = 64 << 10;
const BLOCKED_AFTER: Duration = Duration::from_secs(2);

/// Appends a record's line, without the newline.
pub type Format = Box<dyn Fn(&Record, &mut Vec<u8>) + Send>;

/// What other threads see of a [`LineWriter`].
pub struct Lines {
    pub queue: Arc<Queue<Arc<Record>>>,
    /// As a message names it: "the request log /var/log/requests.jsonl".
    title: String,
    reopen: AtomicBool,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    writing_since: Option<Instant>,
    /// A warning has been logged, and no line has been written since.
    troubled: bool,
}

pub struct LineWriter<W> {
    lines: Arc<Lines>,
    format: Format,
    out: W,
    chunk_size: usize,
    /// The destination ends in the middle of a line.
    torn: bool,
}

impl Lines {
    pub fn new(title: String) -> Arc<Self> {
        let queue = Arc::new(Queue::new(QUEUED_RECORDS));
        Arc::new(Self { queue, title, reopen: AtomicBool::new(false), progress: Mutex::default() })
    }

    pub fn reopen(&self) {
        self.reopen.store(true, Ordering::Relaxed);
    }

    /// A thread that is stuck in a write cannot say so itself.
    pub fn warn_if_blocked(&self, now: Instant) {
        let since = lock(&self.progress).writing_since;
        if since.is_some_and(|since| now.duration_since(since) >= BLOCKED_AFTER) {
            self.warn(format_args!(
                "is blocked: its reader or its disk is taking nothing. Requests are not affected; \
                 {QUEUED_RECORDS} records can wait, and later ones are dropped and counted"
            ));
        }
    }

    fn warn(&self, trouble: std::fmt::Arguments<'_>) {
        if !std::mem::replace(&mut lock(&self.progress).troubled, true) {
            tracing::warn!("{} {trouble}", self.title);
        }
    }
}

impl LineWriter<File> {
    pub fn stdout(lines: Arc<Lines>, format: Format) -> io::Result<Self> {
        Ok(Self { lines, format, out: duplicate(io::stdout())?, chunk_size: PIPE_CHUNK, torn: false })
    }

    pub fn file(lines: Arc<Lines>, format: Format, path: &Path) -> io::Result<Self> {
        let (out, chunk_size, torn) = open(path)?;
        Ok(Self { lines, format, out, chunk_size, torn })
    }

    /// Runs until the queue is closed and empty. `path` is what to open again when asked to.
    pub fn run(mut self, path: Option<PathBuf>) {
        while let Some(batch) = self.lines.queue.next_batch(PAUSE) {
            if let Some(path) = path.as_ref().filter(|_| self.lines.reopen.swap(false, Ordering::Relaxed)) {
                match open(path) {
                    Ok(opened) => (self.out, self.chunk_size, self.torn) = opened,
                    Err(error) => {
                        tracing::warn!(
                            "{} cannot be reopened, so the old file stays in use: {error}",
                            self.lines.title
                        );
                    }
                }
            }
            self.write_batch(&batch);
        }
    }
}

impl<W: Write> LineWriter<W> {
    fn write_batch(&mut self, records: &[Arc<Record>]) {
        let mut chunk = Vec::new();
        for record in records {
            let whole_lines = chunk.len();
            (self.format)(record, &mut chunk);
            chunk.push(b'\n');
            if chunk.len() > self.chunk_size && whole_lines > 0 {
                self.write_chunk(&chunk[..whole_lines]);
                chunk.drain(..whole_lines);
            }
        }
        if !chunk.is_empty() {
            self.write_chunk(&chunk);
        }
    }

    fn write_chunk(&mut self, chunk: &[u8]) {
        lock(&self.lines.progress).writing_since = Some(Instant::now());
        let result = self.end_torn_line().and_then(|()| write_patiently(&mut self.out, chunk));
        lock(&self.lines.progress).writing_since = None;
        match result {
            Ok(()) => {
                if std::mem::take(&mut lock(&self.lines.progress).troubled) {
                    let (title, dropped) = (&self.lines.title, self.lines.queue.dropped());
                    tracing::info!("{title} is being written again; {dropped} records have been dropped in all");
                }
            }
            Err(Unfinished { written, error }) => {
                let (taken, lost) = chunk.split_at(written);
                self.torn |= taken.last().is_some_and(|last| *last != b'\n');
                self.lines.queue.count_dropped(memchr::memchr_iter(b'\n', lost).count() as u64);
                self.lines.warn(format_args!(
                    "cannot be written: {error}. Requests are not affected; records are dropped and counted until it can"
                ));
            }
        }
    }

    /// So that a line which was cut short does not spoil the next one too.
    fn end_torn_line(&mut self) -> Result<(), Unfinished> {
        if self.torn {
            write_patiently(&mut self.out, b"\n")?;
            self.torn = false;
        }
        Ok(())
    }
}

pub struct Unfinished {
    written: usize,
    error: io::Error,
}

/// Like `write_all`, but waits out a full pipe that the parent process made non-blocking, and says how far it got.
pub fn write_patiently(out: &mut impl Write, bytes: &[u8]) -> Result<(), Unfinished> {
    let mut written = 0;
    while written < bytes.len() {
        match out.write(&bytes[written..]) {
            Ok(0) => return Err(Unfinished { written, error: ErrorKind::WriteZero.into() }),
            Ok(count) => written += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(5)),
            Err(error) => return Err(Unfinished { written, error }),
        }
    }
    Ok(())
}

/// A standard stream without the standard library's lock, which a blocked write would hold against everyone.
pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// The file, how much to write to it at once, and whether it ends in the middle of a line.
fn open(path: &Path) -> io::Result<(File, usize, bool)> {
    let file = OpenOptions::new().append(true).create(true).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok((file, PIPE_CHUNK, false));
    }
    let mut last = [b'\n'];
    if let (Some(end), Ok(reader)) = (metadata.len().checked_sub(1), File::open(path)) {
        let _ = reader.read_at(&mut last, end);
    }
    Ok((file, FILE_CHUNK, last != [b'\n']))
}

#[cfg(test)]
mod tests;
