//! The request log and the process's own log, when what they write to misbehaves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

const PATIENCE: Duration = Duration::from_secs(30);
/// Their lines are several times what a pipe holds.
const REQUESTS: usize = 300;

#[test]
fn a_blocked_stdout_is_named_and_heals_without_loss() {
    let mut proxy = Proxy::start("-");
    (0..REQUESTS).for_each(|_| proxy.ask());
    proxy.wait_for_log("the request log on standard output is blocked");

    let lines = BufReader::new(proxy.process.stdout.take().unwrap()).lines().take(REQUESTS);
    let records: Vec<serde_json::Value> = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    assert_eq!(records.iter().filter(|record| record["status"] == 502).count(), REQUESTS);
    proxy.wait_for_log("is being written again; 0 records have been dropped");
}

#[test]
fn a_blocked_stdout_does_not_prevent_the_exit() {
    let mut proxy = Proxy::start("-");
    (0..REQUESTS).for_each(|_| proxy.ask());
    kill_process(Pid::from_child(&proxy.process), Signal::TERM).unwrap();
    proxy.wait_for_log("the last records for the sink `request_log` are lost");
    assert_eq!(eventually(|| proxy.process.try_wait().unwrap()).code(), Some(0));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named_and_counted() {
    let proxy = Proxy::start("/dev/full");
    (0..3).for_each(|_| proxy.ask());
    proxy.wait_for_log("/dev/full cannot be written: No space left on device");
    let counter = "firstlight_dropped_records_total{sink=\"request_log\"} 3\n";
    eventually(|| get(proxy.admin, "/metrics").filter(|metrics| metrics.contains(counter)));
}

/// In front of an upstream that hangs up, so that every request is a quick 502. Nobody reads its stdout.
struct Proxy {
    process: Child,
    listen: SocketAddr,
    admin: SocketAddr,
    log: Receiver<String>,
    _data: tempfile::TempDir,
}

impl Proxy {
    fn start(request_log: &str) -> Self {
        let [upstream, reserved @ ..] = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").expect("a port is free"));
        let [listen, admin] = reserved.map(|listener| listener.local_addr().expect("it is bound"));
        let data = tempfile::tempdir().expect("a temporary directory");
        let mut process = Command::new(env!("CARGO_BIN_EXE_firstlight"))
            .env_clear()
            .args(["serve", "--listen", &listen.to_string(), "--admin", &admin.to_string()])
            .args(["--upstream", &format!("http://{}", upstream.local_addr().expect("it is bound"))])
            .args(["--request-log", request_log, "--data-dir"])
            .arg(data.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("the binary starts");
        std::thread::spawn(move || upstream.incoming().for_each(drop));
        let (sender, log) = mpsc::channel();
        let stderr = BufReader::new(process.stderr.take().expect("it is piped"));
        std::thread::spawn(move || stderr.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let proxy = Self { process, listen, admin, log, _data: data };
        eventually(|| get(admin, "/readyz").filter(|answer| answer.contains(" 200 ")));
        proxy
    }

    fn ask(&self) {
        assert!(get(self.listen, "/v1/models").is_some_and(|answer| answer.contains(" 502 ")));
    }

    fn wait_for_log(&self, text: &str) {
        let mut lines = std::iter::from_fn(|| self.log.recv_timeout(PATIENCE).ok());
        assert!(lines.any(|line| line.contains(text)), "the log never said: {text}");
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn get(address: SocketAddr, path: &str) -> Option<String> {
    let mut connection = TcpStream::connect(address).ok()?;
    connection.set_read_timeout(Some(PATIENCE)).ok()?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    connection.write_all(request.as_bytes()).ok()?;
    let mut answer = String::new();
    connection.read_to_string(&mut answer).ok()?;
    Some(answer)
}

fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(20));
    }
}
