//! History and `firstlight report`, through the built binary.
#![cfg(test)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_firstlight");
const QUESTION: &str = r#"{"model":"m","stream":true,"messages":[]}"#;
const ANSWER: &str = "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"Hi\"}}]}\n\ndata: [DONE]\n\n";

/// A proxy in front of an upstream that answers at once. Dropping it is a `kill -9`.
struct Proxy {
    child: Child,
    listen: String,
    admin: String,
}

impl Proxy {
    /// `prelude` is run by the shell that then becomes the proxy.
    fn start(dir: &Path, prelude: &str) -> Self {
        let mut command = Command::new("sh");
        command
            .env_clear()
            .args(["-c", &format!("{prelude}\nexec \"$0\" \"$@\""), BINARY, "serve", "--data-dir"])
            .arg(dir);
        command.args(["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--upstream", &upstream()]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let banner = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let mut addresses = banner
            .filter(|line| !line.contains("upstream"))
            .filter_map(|line| Some(line.split('/').nth(2)?.to_owned()));
        let (listen, admin) = (addresses.next().unwrap(), addresses.next().unwrap());
        Self { child, listen, admin }
    }

    fn ask(&self) {
        assert!(exchange(&self.listen, "POST /v1/chat/completions", QUESTION).contains("[DONE]"));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn upstream() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = BufReader::new(&stream).read_until(b'}', &mut Vec::new());
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{ANSWER}"
            );
        }
    });
    url
}

fn exchange(address: &str, request: &str, body: &str) -> String {
    let (mut stream, length, mut answer) = (TcpStream::connect(address).unwrap(), body.len(), String::new());
    let head =
        format!("host: {address}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\nconnection: close");
    stream.write_all(format!("{request} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn report(dir: &Path, flags: &str) -> Output {
    Command::new(BINARY)
        .env_clear()
        .current_dir(dir)
        .args(["report", "--data-dir", "."])
        .args(flags.split(' '))
        .output()
        .unwrap()
}

fn json_report(dir: &Path, flags: &str) -> Value {
    serde_json::from_slice(&report(dir, &format!("--format json {flags}")).stdout).unwrap_or_default()
}

fn stored(dir: &Path) -> u64 {
    json_report(dir, "--model m")["coverage"]["requests"].as_u64().unwrap_or(0)
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn two_proxies_share_a_directory_that_is_reported_on_while_they_run_and_survives_their_kill() {
    let dir = tempfile::tempdir().unwrap();
    let proxies = [(); 2].map(|()| Proxy::start(dir.path(), ""));
    (0..20).for_each(|_| proxies.iter().for_each(Proxy::ask));
    wait_until(|| stored(dir.path()) == 40);
    (0..20).for_each(|_| proxies.iter().for_each(Proxy::ask));
    drop(proxies);

    let survived = stored(dir.path());
    assert!((40..=80).contains(&survived), "{survived}");
    let restarted = Proxy::start(dir.path(), "");
    restarted.ask();
    wait_until(|| stored(dir.path()) == survived + 1);

    std::fs::write(dir.path().join("log"), report(dir.path(), "--records").stdout).unwrap();
    assert_eq!(json_report(dir.path(), "log ./log")["groups"], json_report(dir.path(), "--model m")["groups"]);
}

#[test]
fn a_full_disk_gives_a_warning_and_a_count_while_requests_are_served() {
    let dir = tempfile::tempdir().unwrap();
    // No file can grow past one block, which is how a full disk looks from inside.
    let mut proxy = Proxy::start(dir.path(), "trap '' XFSZ; ulimit -f 1");
    (0..3).for_each(|_| proxy.ask());
    wait_until(|| {
        exchange(&proxy.admin, "GET /metrics", "").contains("firstlight_dropped_records_total{sink=\"history\"} 3")
    });
    let mut log = BufReader::new(proxy.child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.contains("cannot write history")));
    proxy.ask();
}

#[test]
fn two_benchmark_runs_are_compared_by_their_ids() {
    let dir = tempfile::tempdir().unwrap();
    let line = |at: u32| {
        let (run, ttft_ms) = if at < 20 { ("old", 300 + at % 7) } else { ("new", 600 + at % 7) };
        let time = format!("2026-03-01T12:00:{at:02}Z");
        json!({"time": time, "outcome": "ok", "source": "bench", "run": run, "case": "short", "ttft_ms": ttft_ms})
            .to_string()
            + "\n"
    };
    std::fs::write(dir.path().join("log"), (0..40).map(line).collect::<String>()).unwrap();
    let change = &json_report(dir.path(), "log --run new --compare old")["changes"][0];
    assert_eq!([&change["case"], &change["figure"], &change["verdict"]], ["short", "ttft_p50_ms", "worse"]);
    let runs = ["log --run old", "log --since 2026-03-01"]
        .map(|flags| json_report(dir.path(), flags)["coverage"]["requests"].clone());
    assert_eq!(runs, [20, 0]);
}

#[test]
fn a_mistake_is_named_with_its_fix() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("notes.txt"), "not a log\n").unwrap();
    for (flags, expected) in [
        ("--by model", "there is no history in . yet"),
        ("missing.jsonl", "cannot read the request log missing.jsonl"),
        ("notes.txt", "one JSON object a line"),
        (".", "give --data-dir ."),
        ("--since teatime", "--since: \"teatime\" is not a time"),
        ("--since 1h --until 2h", "--since must be earlier than --until"),
        ("--by modle", "model"),
        ("--by trace --for chat", "cannot be combined"),
        ("--tz Mars/Olympus", "Europe/Paris"),
    ] {
        let output = report(dir.path(), flags);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains(expected), "{flags}: {said}");
    }
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1, "a report makes no files");
}

#[test]
fn a_file_in_place_of_the_data_directory_is_named_with_its_fix() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("demo")).unwrap();
    ["demo/history.db", "log"].into_iter().for_each(|file| std::fs::write(dir.path().join(file), "").unwrap());
    for (flags, expected) in [
        ("--data-dir demo/history.db", "instead: --data-dir demo\n"),
        ("demo/history.db", "instead: --data-dir demo\n"),
        ("--data-dir log", "name it without --data-dir"),
    ] {
        let mut command = Command::new(BINARY);
        let output = command.env_clear().current_dir(&dir).arg("report").args(flags.split(' ')).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains(expected), "{flags}: {said}");
    }
}
