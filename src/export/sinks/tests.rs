use std::fs;
use std::os::fd::AsRawFd;

use super::*;
use crate::config::Config;
use crate::export::samples::{failed_over, streamed};
use crate::route::Router;

const PATIENCE: Duration = Duration::from_secs(30);

fn start(request_log: &Path) -> Result<Sinks, Error> {
    let config = Config::default();
    let metrics = Metrics::new(&config, Arc::new(Mutex::new(Router::new(&config, 0))));
    Sinks::start(SinkOptions { request_log: Some(request_log.into()), terminal: false }, metrics)
}

fn logged(path: &Path) -> Vec<Record> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn the_request_log_follows_a_rotation_and_is_whole_after_closing() {
    let directory = tempfile::tempdir().unwrap();
    let (path, rotated) = (directory.path().join("log"), directory.path().join("log.1"));
    let sinks = start(&path).unwrap();
    sinks.submit(streamed(), TraceContext::default());
    wait_until(|| !logged(&path).is_empty());

    fs::rename(&path, &rotated).unwrap();
    sinks.reopen();
    sinks.submit(failed_over(), TraceContext::default());
    sinks.close(PATIENCE);
    assert_eq!((logged(&rotated), logged(&path)), (vec![streamed()], vec![failed_over()]));
}

#[test]
fn a_log_that_cannot_be_reopened_stays_in_use() {
    let directory = tempfile::tempdir().unwrap();
    let (old, new) = (directory.path().join("old"), directory.path().join("new"));
    fs::create_dir(&old).unwrap();
    let sinks = start(&old.join("log")).unwrap();
    fs::rename(&old, &new).unwrap();
    sinks.reopen();
    sinks.submit(streamed(), TraceContext::default());
    sinks.close(PATIENCE);
    assert_eq!(logged(&new.join("log")), [streamed()]);
}

#[test]
fn a_log_that_cannot_be_opened_is_named_with_the_cause() {
    let message = start(Path::new("/no/such/directory/log")).err().unwrap().to_string();
    assert!(message.contains("/no/such/directory/log: No such file") && message.contains("--request-log"), "{message}");
}

#[test]
fn a_pipe_that_nobody_reads_holds_up_neither_requests_nor_closing() {
    let (_unread, pipe) = io::pipe().unwrap();
    let sinks = start(Path::new(&format!("/dev/fd/{}", pipe.as_raw_fd()))).unwrap();
    wait_until(|| {
        (0..5000).for_each(|_| sinks.submit(Record::default(), TraceContext::default()));
        sinks.lines[0].queue.dropped() > 0
    });
    sinks.close(Duration::from_millis(10));
    let counter = format!("dropped_records_total{{sink=\"request_log\"}} {}\n", sinks.lines[0].queue.dropped());
    assert!(String::from_utf8(sinks.metrics.render_for(None)).unwrap().contains(&counter));
}

#[test]
fn an_attached_queue_gets_every_record() {
    let mut sinks = start(Path::new("/dev/null")).unwrap();
    let queue = Arc::new(Queue::new(8));
    sinks.attach("history", queue.clone());
    sinks.submit(streamed(), TraceContext::default());
    assert_eq!(queue.next_batch(Duration::ZERO), Some(vec![Arc::new(streamed())]));
    sinks.close(PATIENCE);
}
