//! The process's own log, on standard error. Nobody who logs ever waits for it.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::lines::{duplicate, write_patiently};
use super::metrics::DROPPED_LOG_LINES;
use super::terminal::escaped;

const QUEUED_LINES: usize = 1024;
const LONGEST_LINE: usize = 8192;
/// How long the exit may wait for a standard error that nobody reads.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

static LOG: OnceLock<SyncSender<Message>> = OnceLock::new();

enum Message {
    Line(Vec<u8>),
    Flush(mpsc::Sender<()>),
}

/// Starts the log, at the level in `FIRSTLIGHT_LOG`. Later calls do nothing.
pub fn init_logging() {
    let (sender, receiver) = mpsc::sync_channel(QUEUED_LINES);
    let Ok(stderr) = duplicate(io::stderr()) else { return };
    if LOG.set(sender).is_err() {
        return;
    }
    if let Err(error) = std::thread::Builder::new().name("log".into()).spawn(move || write_lines(receiver, stderr)) {
        eprintln!("there will be no log, as its thread could not start: {error}");
    }

    let setting = std::env::var("FIRSTLIGHT_LOG").unwrap_or_default();
    let level = if setting.trim().is_empty() { Ok(LevelFilter::INFO) } else { setting.trim().parse() };
    // Only our own events: at their debug levels, the HTTP crates print headers and bodies.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), *level.as_ref().unwrap_or(&LevelFilter::INFO));
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| Event);
    let installed = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(format).with(ours));
    if installed.is_ok() && level.is_err() {
        tracing::warn!("FIRSTLIGHT_LOG is {setting:?}, so `info` is used; set it to off, error, warn, info or debug");
    }
}

/// Waits, briefly, until what was logged has been written.
pub fn flush_logs() {
    let (done, wait) = mpsc::channel();
    if LOG.get().is_some_and(|log| log.try_send(Message::Flush(done)).is_ok()) {
        let _ = wait.recv_timeout(FLUSH_TIMEOUT);
    }
}

/// The subscriber writes each event with one call.
struct Event;

impl Write for Event {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = Message::Line(event[..event.len().min(LONGEST_LINE)].to_vec());
        if LOG.get().is_none_or(|log| log.try_send(line).is_err()) {
            DROPPED_LOG_LINES.fetch_add(1, Ordering::Relaxed);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_lines(messages: Receiver<Message>, mut stderr: impl Write) {
    for message in messages {
        match message {
            Message::Line(event) => {
                if write_patiently(&mut stderr, as_text(&event).as_bytes()).is_err() {
                    DROPPED_LOG_LINES.fetch_add(1, Ordering::Relaxed);
                }
            }
            Message::Flush(done) => drop(done),
        }
    }
}

/// Further lines of a message are indented, so that no text inside one can pass for an event of its own.
fn as_text(event: &[u8]) -> String {
    let event = String::from_utf8_lossy(event);
    let lines: Vec<_> = event.trim_end().lines().map(escaped).collect();
    lines.join("\n    ") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_inside_a_message_cannot_forge_an_event_or_move_the_cursor() {
        let event = b"WARN no model a\nERROR forged\rover\n";
        assert_eq!(as_text(event), "WARN no model a\n    ERROR forged\\rover\n");
    }
}
