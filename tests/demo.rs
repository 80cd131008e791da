//! `firstlight demo`, as a new user meets it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const BINARY: &str = env!("CARGO_BIN_EXE_firstlight");

struct Demo {
    process: Child,
    banner: String,
}

impl Demo {
    /// With `home` as the user's home and as the place for temporary files.
    fn start(home: &Path, environment: &[(&str, &Path)]) -> Result<Self> {
        let mut process = Command::new(BINARY)
            .args(["demo", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"])
            .env_clear()
            .envs([("HOME", home), ("TMPDIR", home)].iter().chain(environment).copied())
            .stdout(Stdio::piped())
            .spawn()?;
        let lines = BufReader::new(process.stdout.take().ok_or("no output")?).lines().map_while(|line| line.ok());
        let banner = lines.take_while(|line| !line.starts_with("Ctrl-C")).map(|line| line + "\n").collect();
        Ok(Self { process, banner })
    }

    /// What the banner has between two pieces of text.
    fn says(&self, before: &str, after: &str) -> Result<&str> {
        let rest = self.banner.split_once(before).and_then(|(_, rest)| rest.split_once(after));
        Ok(rest.ok_or_else(|| format!("no `{before}` in: {}", self.banner))?.0)
    }

    fn api(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&exchange(self.says("live page  http://", "/")?, &format!("GET {path}"), "")?)?)
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn exchange(host: &str, start: &str, body: &str) -> Result<String> {
    let mut socket = TcpStream::connect(host)?;
    let head = format!("{start} HTTP/1.0\r\nhost: {host}\r\ncontent-length: {}\r\n\r\n", body.len());
    socket.write_all((head + body).as_bytes())?;
    Ok(std::io::read_to_string(socket)?.split_once("\r\n\r\n").ok_or("no body")?.1.into())
}

#[test]
fn it_fills_the_page_and_its_printed_commands_work() -> Result {
    let home = tempfile::Builder::new().prefix("it's mine").tempdir()?;
    let mut demo = Demo::start(home.path(), &[])?;
    assert!(demo.banner.contains("All figures are simulated"));
    assert_eq!(demo.api("/api/status")?["simulated"], true);

    let answer = exchange(demo.says("curl -N http://", "/")?, "POST /v1/chat/completions", demo.says("-d '", "'")?)?;
    assert!(answer.contains(r#""content":" This""#), "{answer}");

    let deadline = Instant::now() + Duration::from_secs(60);
    let is_filled = |overview: &Value| {
        let count = |pointer| overview.pointer(pointer).and_then(Value::as_array).map_or(0, Vec::len);
        ["/choices/model", "/choices/upstream", "/choices/route", "/choices/app"].map(count) == [3, 4, 4, 5]
    };
    while !is_filled(&demo.api("/api/overview")?) {
        assert!(Instant::now() < deadline, "the page stays at {}", demo.api("/api/overview")?["choices"]);
        std::thread::sleep(Duration::from_millis(200));
    }

    kill_process(Pid::from_child(&demo.process), Signal::INT)?;
    assert!(demo.process.wait()?.success());
    let report = Command::new("sh").args(["-c", demo.says("for a ranking:\n", "\n")?]).output()?;
    let matrix = String::from_utf8(report.stdout)?;
    assert!(["sim-chat", "sim-reasoning", "sim-fast"].iter().all(|model| matrix.contains(model)), "{matrix}");
    assert!(!home.path().join(".local").exists(), "the user's own history was touched");
    Ok(())
}

#[test]
fn it_keeps_out_of_the_directory_that_is_set_for_real_history() -> Result {
    let home = tempfile::tempdir()?;
    let own = home.path().join("own");
    let demo = Demo::start(home.path(), &[("FIRSTLIGHT_DATA_DIR", &own)])?;
    assert_eq!(Path::new(demo.says("--data-dir ", "\n")?.trim_matches('\'')), own.join("demo"));
    assert_eq!(std::fs::read_dir(own)?.count(), 1);
    Ok(())
}
