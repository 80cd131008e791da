//! The built binary, running in a directory and an environment of its own.

use std::collections::HashSet;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use http::Request;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::client::{Body, Client, Pending, get};
use super::net::{AUTHORITY, HTTP1, IDENTITY, Protocol};
use super::wait::{soon, until};

pub const CONFIG: &str = "firstlight.toml";
pub const REQUEST_LOG: &str = "requests.jsonl";
/// Makes the listener speak TLS.
pub const TLS: &str = "\n[tls]\ncert_file = 'cert.pem'\nkey_file = 'key.pem'\n";

/// How to start it. Settings are given as variables, so that a test can replace any of them.
pub struct Launch {
    command: Command,
    dir: TempDir,
}

impl Launch {
    pub fn new(config: &str) -> Self {
        Self::by(Command::new(env!("CARGO_BIN_EXE_firstlight")), config)
    }

    /// `command` runs the binary with the arguments that are added here.
    pub fn by(mut command: Command, config: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let output = |name| File::create(dir.path().join(name)).unwrap();
        command.arg("serve").current_dir(&dir).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(output("stdout")).stderr(output("stderr"));
        command
            .env_clear()
            .env("HOME", dir.path())
            .envs(std::env::vars_os().filter(|(name, _)| name == "LLVM_PROFILE_FILE"));
        Self { command, dir }
            .env("FIRSTLIGHT_CONFIG", CONFIG)
            .env("FIRSTLIGHT_LISTEN", "127.0.0.1:0")
            .env("FIRSTLIGHT_ADMIN", "127.0.0.1:0")
            .env("FIRSTLIGHT_REQUEST_LOG", REQUEST_LOG)
            .env("FIRSTLIGHT_NO_HISTORY", "true")
            // Each worker has connections of its own, so only with one is it certain which a request takes.
            .env("FIRSTLIGHT_WORKERS", "1")
            .file(CONFIG, config)
            .file("ca.pem", &AUTHORITY.pem())
            .file("cert.pem", &IDENTITY.cert_pem)
            .file("key.pem", &IDENTITY.key_pem)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        fs::write(self.dir.path().join(name), text).unwrap();
        self
    }

    pub fn stdout(mut self, to: impl Into<Stdio>) -> Self {
        self.command.stdout(to);
        self
    }

    pub async fn start(mut self) -> Proxy {
        let mut child = self.command.spawn().unwrap();
        let (listen, admin) = until("banner", async || {
            let output = output_in(self.dir.path());
            assert_eq!(child.try_wait().unwrap(), None, "it did not start: {output}");
            address_after("base URL", &output).zip(address_after("metrics", &output))
        })
        .await;
        Proxy { child, dir: self.dir, listen, admin }
    }

    /// Checks that it refuses to start, and returns what it said.
    pub async fn refused(mut self) -> String {
        let status = soon("exit", self.command.spawn().unwrap().wait()).await.unwrap();
        let said = output_in(self.dir.path());
        assert!(matches!(status.code(), Some(1 | 2)), "{status}: {said}");
        said
    }
}

fn output_in(dir: &Path) -> String {
    ["stdout", "stderr"].map(|name| fs::read_to_string(dir.join(name)).unwrap()).concat()
}

fn address_after(label: &str, banner: &str) -> Option<SocketAddr> {
    let url = banner.lines().find_map(|line| line.trim().strip_prefix(label))?;
    url.split_once("://")?.1.split_once('/')?.0.parse().ok()
}

pub struct Proxy {
    child: Child,
    dir: TempDir,
    pub listen: SocketAddr,
    pub admin: SocketAddr,
}

impl Proxy {
    pub async fn start(config: &str) -> Self {
        Launch::new(config).start().await
    }

    pub async fn client(&self, protocol: Protocol) -> Client {
        Client::connect(self.listen, protocol).await.unwrap()
    }

    /// Sends a request on an HTTP/1.1 connection of its own.
    pub async fn send(&self, request: Request<Body>) -> Pending {
        self.client(HTTP1).await.send(request).await
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        output_in(self.dir.path())
    }

    pub async fn says(&self, text: &str) {
        until(&format!("log line with {text:?}"), async || self.output().contains(text).then_some(())).await;
    }

    pub async fn ask_admin(&self, path: &str) -> (u16, String) {
        let answer = Client::connect(self.admin, HTTP1).await.unwrap().send(get(path)).await.whole().await;
        (answer.status, answer.text().into())
    }

    /// The sum of a metric's series. `name` may go on with one label, as in `x_total{reason="limit"`.
    pub async fn metric(&self, name: &str) -> f64 {
        let (name, label) = name.split_once('{').unwrap_or((name, ""));
        let (_, metrics) = self.ask_admin("/metrics").await;
        let is_wanted = |line: &&str| line.split(['{', ' ']).next() == Some(name) && line.contains(label);
        metrics.lines().filter(is_wanted).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    pub async fn metric_reaches(&self, name: &str, value: f64) {
        until(&format!("{name} of {value}"), async || (self.metric(name).await == value).then_some(())).await;
    }

    pub async fn is_at_rest(&self) {
        self.metric_reaches("firstlight_requests_in_flight", 0.0).await;
        self.metric_reaches("firstlight_upstream_in_flight", 0.0).await;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
    }

    /// Sends SIGHUP, and says whether the configuration was taken.
    pub async fn reload(&self) -> bool {
        let before = self.metric("firstlight_config_reloads_total").await;
        self.signal(Signal::HUP);
        self.metric_reaches("firstlight_config_reloads_total", before + 1.0).await;
        self.metric("firstlight_config_last_reload_successful").await == 1.0
    }

    pub async fn exit(&mut self) -> ExitStatus {
        let status = soon("exit", self.child.wait()).await.unwrap();
        assert!(!self.output().contains("panicked"), "it panicked");
        status
    }

    /// Waits for the gauges to return to zero, and for a clean exit on SIGTERM.
    pub async fn stop(&mut self) {
        self.is_at_rest().await;
        self.signal(Signal::TERM);
        assert_eq!(self.exit().await.code(), Some(0));
    }

    /// The whole lines of a request log, in the order in which their requests ended.
    pub fn log(&self, name: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.path(name)).unwrap_or_default();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let records: Vec<Value> = whole.map(|line| serde_json::from_str(line).unwrap()).collect();
        let ids: HashSet<_> = records.iter().map(|record| record["id"].as_str().unwrap()).collect();
        assert_eq!(ids.len(), records.len(), "an id was used twice");
        records
    }

    /// Stops it, and checks that there is one record for each of these outcomes, and no other.
    pub async fn ends_with<const N: usize>(mut self, outcomes: [&str; N]) -> [Value; N] {
        self.stop().await;
        let records = self.log(REQUEST_LOG);
        assert_eq!(records.iter().map(|record| &record["outcome"]).collect::<Vec<_>>(), outcomes);
        records.try_into().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.path(REQUEST_LOG)).unwrap_or_default();
            let latest: Vec<_> = log.lines().rev().take(3).collect();
            println!("the proxy's output:\n{}\nits latest records:\n{}", self.output(), latest.join("\n"));
        }
    }
}
