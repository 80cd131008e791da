//! Hands each finished record to every view of it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use super::lines::{Format, LineWriter, Lines};
use super::otlp::{self, Tracer};
use super::{Metrics, TraceContext, terminal};
use crate::measure::Record;
use crate::queue::{Queue, lock};

#[derive(Clone, Debug, Default)]
pub struct SinkOptions {
    /// `-` is standard output.
    pub request_log: Option<PathBuf>,
    /// Print a short line per request to standard output, unless the request log goes there.
    pub terminal: bool,
}

pub struct Sinks {
    metrics: Arc<Metrics>,
    queues: Vec<Arc<Queue<Arc<Record>>>>,
    lines: Vec<Arc<Lines>>,
    tracer: Option<Tracer>,
    /// Each sink's thread holds the sender of its channel until it ends.
    threads: Mutex<Vec<(&'static str, mpsc::Receiver<()>)>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the request log {}: {source}. Give --request-log a file in a writable directory", path.display())]
    RequestLog { path: PathBuf, source: io::Error },
    #[error("cannot start writing records: {0}")]
    Start(#[from] io::Error),
}

impl Sinks {
    pub fn start(options: SinkOptions, metrics: Arc<Metrics>) -> Result<Self, Error> {
        let mut sinks =
            Self { metrics, queues: Vec::new(), lines: Vec::new(), tracer: None, threads: Mutex::default() };
        let log_on_stdout = options.request_log.as_deref() == Some(Path::new("-"));
        match options.request_log {
            Some(_) if log_on_stdout => sinks.start_stdout("request_log", "the request log", Box::new(json))?,
            Some(path) => sinks.start_file(path)?,
            None => {}
        }
        if options.terminal && !log_on_stdout {
            let zone = TimeZone::system();
            let format = move |record: &Record, out: &mut Vec<u8>| out.extend(terminal::line(record, &zone).bytes());
            sinks.start_stdout("terminal", "the list of requests", Box::new(format))?;
        }
        sinks.start_traces()?;
        Ok(sinks)
    }

    /// Feeds one more queue, and shows what it drops. Its owner closes it.
    pub fn attach(&mut self, sink: &'static str, queue: Arc<Queue<Arc<Record>>>) {
        self.metrics.watch(sink, queue.clone());
        self.queues.push(queue);
    }

    /// Never waits for a sink.
    pub fn submit(&self, record: Record, context: TraceContext) {
        self.metrics.record(&record);
        if self.queues.is_empty() && self.tracer.is_none() {
            return;
        }
        let record = Arc::new(record);
        self.queues.iter().for_each(|queue| queue.push(record.clone()));
        if let Some(tracer) = &self.tracer {
            tracer.submit(&record, context);
        }
    }

    /// Opens the request log's path again, after it has been rotated.
    pub fn reopen(&self) {
        self.lines.iter().for_each(|lines| lines.reopen());
    }

    /// Delivers what is queued, giving up on a sink that has not finished by the deadline.
    pub fn close(&self, deadline: Duration) {
        let end = Instant::now() + deadline;
        self.lines.iter().for_each(|lines| lines.queue.close());
        self.tracer.iter().for_each(|tracer| tracer.queue.close());
        for (sink, running) in std::mem::take(&mut *lock(&self.threads)) {
            if running.recv_timeout(end.saturating_duration_since(Instant::now())) == Err(RecvTimeoutError::Timeout) {
                tracing::warn!("the last records for the sink `{sink}` are lost: it did not take them in {deadline:?}");
            }
        }
    }

    fn start_traces(&mut self) -> io::Result<()> {
        let (settings, warnings) = otlp::Settings::read(&|name| std::env::var(name).ok());
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        match settings.map(otlp::new) {
            Some(Ok((tracer, exporter))) => {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                self.spawn("otlp", move || {
                    exporter.run(&runtime);
                    // Dropping it would wait for a DNS lookup that hangs.
                    runtime.shutdown_background();
                })?;
                self.metrics.watch("otlp", tracer.queue.clone());
                self.tracer = Some(tracer);
            }
            Some(Err(cause)) => tracing::warn!("traces are off: {cause}"),
            None => {}
        }
        Ok(())
    }

    fn start_file(&mut self, path: PathBuf) -> Result<(), Error> {
        let lines = Lines::new(format!("the request log {}", path.display()));
        let writer = LineWriter::file(lines.clone(), Box::new(json), &path);
        let writer = writer.map_err(|source| Error::RequestLog { path: path.clone(), source })?;
        Ok(self.start_lines("request_log", lines, move || writer.run(Some(path)))?)
    }

    fn start_stdout(&mut self, sink: &'static str, title: &str, format: Format) -> io::Result<()> {
        let lines = Lines::new(format!("{title} on standard output"));
        let writer = LineWriter::stdout(lines.clone(), format)?;
        self.start_lines(sink, lines, move || writer.run(None))
    }

    fn start_lines(
        &mut self,
        sink: &'static str,
        lines: Arc<Lines>,
        write: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        self.spawn(sink, write)?;
        let watched = Arc::downgrade(&lines);
        std::thread::Builder::new().name("watchdog".into()).spawn(move || {
            while watched.upgrade().map(|lines| lines.warn_if_blocked(Instant::now())).is_some() {
                std::thread::sleep(Duration::from_secs(1));
            }
        })?;
        self.attach(sink, lines.queue.clone());
        self.lines.push(lines);
        Ok(())
    }

    fn spawn(&self, sink: &'static str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let (alive, running) = mpsc::channel();
        std::thread::Builder::new().name(sink.into()).spawn(move || {
            work();
            drop(alive);
        })?;
        lock(&self.threads).push((sink, running));
        Ok(())
    }
}

fn json(record: &Record, out: &mut Vec<u8>) {
    serde_json::to_writer(out, record).expect("a record has only string keys, and a Vec takes every write");
}

#[cfg(test)]
mod tests;
