use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use serde_json::Value;

use super::*;
use crate::admin::listener::CONNECTIONS;
use crate::config::{self, Config, Secret};
use crate::queue::Queue;
use crate::route::Router;
use crate::wire::Api;
use crate::{history, measure};

fn config() -> Config {
    config::from_toml("[upstreams.east]\nurl = 'http://127.0.0.1:9/v1'").unwrap()
}

fn state(config: Config, history_dir: Option<&Path>) -> State {
    let router = Arc::new(std::sync::Mutex::new(Router::new(&config, 0)));
    State {
        metrics: Metrics::new(&config, router.clone()),
        router,
        config: Arc::new(ArcSwap::from_pointee(config)),
        ready: Arc::new(AtomicBool::new(true)),
        history_dir: history_dir.map(Path::to_owned),
        history_trouble: None,
        recent: None,
        base_url: "http://127.0.0.1:7380/v1".into(),
        open: false,
        simulated: false,
    }
}

fn request(path: &str) -> http::request::Builder {
    http::Request::get(path).header("host", "localhost")
}

async fn send(endpoints: &Endpoints, request: http::request::Builder) -> Reply {
    endpoints.answer(&request.body(()).unwrap().into_parts().0, [127, 0, 0, 1].into()).await
}

async fn json(endpoints: &Endpoints, path: &str) -> Value {
    serde_json::from_slice(send(endpoints, request(path)).await.body()).unwrap()
}

fn record(model: &str) -> Record {
    Record { time: Timestamp::now(), api: Api::Chat, model: Some(model.into()), ..Record::default() }
}

#[tokio::test]
async fn only_metrics_and_health_are_open() {
    let endpoints = Endpoints::new(state(config(), None), Exposure::Network).unwrap();
    let guarded = ["/", "/page/main.js", "/api/status", "/api/routes", "/api/overview", "/api/requests"];
    for path in ["/metrics", "/healthz", "/readyz"] {
        assert_eq!(send(&endpoints, request(path)).await.status(), 200, "{path}");
    }
    for path in guarded {
        assert_eq!(send(&endpoints, request(path)).await.status(), 403, "{path}");
    }
    // As a reload would.
    endpoints.state.config.store(Arc::new(Config { admin_token: Some(Secret("token".into())), ..config() }));
    for path in guarded {
        assert!(send(&endpoints, request(path)).await.headers().contains_key("www-authenticate"), "{path}");
        let reply = send(&endpoints, request(path).header("authorization", "Bearer token")).await;
        assert_eq!(reply.status(), 200, "{path}");
        assert!(reply.headers()["content-security-policy"].as_bytes().starts_with(b"default-src 'none'"));
    }
}

#[tokio::test]
async fn a_drain_fails_readiness_but_not_health() {
    let endpoints = Endpoints::new(state(config(), None), Exposure::Loopback).unwrap();
    endpoints.state.ready.store(false, Ordering::Relaxed);
    assert_eq!(send(&endpoints, request("/readyz")).await.status(), 503);
    assert_eq!(send(&endpoints, request("/healthz")).await.status(), 200);
}

#[tokio::test]
async fn a_query_that_never_ends_delays_neither_scrapes_nor_health() {
    let endpoints = Endpoints::new(state(config(), None), Exposure::Loopback).unwrap();
    let _running_query = endpoints.queries.0.lock().await;
    for path in ["/metrics", "/healthz", "/api/routes", "/"] {
        assert_eq!(send(&endpoints, request(path)).await.status(), 200, "{path}");
    }
}

#[tokio::test]
async fn a_scrape_is_compressed_only_for_those_who_accept_it() {
    let endpoints = Endpoints::new(state(config(), None), Exposure::Loopback).unwrap();
    let refusing = send(&endpoints, request("/metrics").header("accept-encoding", "br, gzip;q=0")).await;
    assert!(refusing.body().starts_with(b"# HELP"));
    let accepting = send(&endpoints, request("/metrics").header("accept-encoding", "br, GZIP;q=0.5")).await;
    assert_eq!(accepting.headers()["content-encoding"], "gzip");
    assert!(io::read_to_string(flate2::read::GzDecoder::new(&accepting.body()[..])).unwrap().contains("upstream_info"));
}

#[tokio::test]
async fn a_bad_request_is_told_what_is_wrong() {
    let endpoints = Endpoints::new(state(config(), None), Exposure::Loopback).unwrap();
    for (path, hint) in [
        ("/api/overview?range=soon", "such as 15m"),
        ("/api/overview?range=99years", "ten years"),
        ("/api/overview?modle=m", "`modle`"),
        ("/api/requests?limit=101", "up to 100"),
        ("/v1/models", "http://127.0.0.1:7380/v1"),
        ("/page/../admin.rs", "no such path"),
    ] {
        assert!(json(&endpoints, path).await["error"]["message"].as_str().unwrap().contains(hint), "{path}");
    }
    assert_eq!(send(&endpoints, request("/metrics").method("POST")).await.status(), 405);
}

#[tokio::test]
async fn each_stored_record_is_counted_once_however_often_views_come_and_go() {
    let dir = tempfile::tempdir().unwrap();
    let endpoints = Endpoints::new(state(config(), Some(dir.path())), Exposure::Loopback).unwrap();
    assert_eq!(json(&endpoints, "/api/overview").await["complete"], true);
    for stored in 1..=3 {
        history::append(dir.path(), &[record("a&b"), record("c")]).unwrap();
        assert_eq!(json(&endpoints, "/api/overview").await["total"]["requests"], 2 * stored);
        assert_eq!(json(&endpoints, "/api/overview?model=a%26b").await["total"]["requests"], stored);
    }
    for minutes in 1..=views::VIEWS + 1 {
        assert_eq!(json(&endpoints, &format!("/api/overview?range={minutes}m")).await["total"]["requests"], 6);
    }
    assert_eq!(json(&endpoints, "/api/requests?limit=4").await["requests"].as_array().unwrap().len(), 4);
    assert!(json(&endpoints, "/api/status").await["last_request"].is_string());
}

#[tokio::test]
async fn damaged_history_is_named_as_the_cause() {
    let dir = tempfile::tempdir().unwrap();
    history::append(dir.path(), &[record("m")]).unwrap();
    for file in std::fs::read_dir(dir.path()).unwrap() {
        std::fs::write(file.unwrap().path(), [b'x'; 4096]).unwrap();
    }
    let endpoints = Endpoints::new(state(config(), Some(dir.path())), Exposure::Loopback).unwrap();
    assert!(json(&endpoints, "/api/overview").await["error"]["message"].as_str().unwrap().contains("damaged"));
}

async fn status_once(endpoints: &Endpoints, holds: impl Fn(&Value) -> bool) -> Value {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let status = json(endpoints, "/api/status").await;
        if holds(&status) {
            return status;
        }
        assert!(Instant::now() < deadline, "the status stays at {status}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn while_history_cannot_be_written_the_status_says_why_and_no_request_goes_missing() {
    let parent = tempfile::tempdir().unwrap();
    let (dir, aside) = (parent.path().join("data"), parent.path().join("aside"));
    history::append(&dir, &[record("before")]).unwrap();
    std::fs::rename(&dir, &aside).unwrap();
    std::fs::write(&dir, "a file is in the way").unwrap();
    let writer = history::Writer::start(&dir, config().history.unwrap()).unwrap();
    let state = State { history_trouble: Some(writer.trouble()), ..state(config(), Some(&dir)) };
    let endpoints = Endpoints::new(state, Exposure::Loopback).unwrap();

    writer.queue().push(Arc::new(record("during")));
    let status = status_once(&endpoints, |status| status["unstored_requests"] == 1).await;
    assert!(status["history_error"].as_str().unwrap().contains("--data-dir") && status["last_request"].is_string());
    assert_eq!(json(&endpoints, "/api/overview").await["total"]["requests"], 1);

    // A link appears at once, so the writer cannot make a new directory in between.
    std::os::unix::fs::symlink(&aside, parent.path().join("link")).unwrap();
    std::fs::rename(parent.path().join("link"), &dir).unwrap();
    writer.queue().push(Arc::new(record("after")));
    assert_eq!(status_once(&endpoints, |status| status["history_error"].is_null()).await["unstored_requests"], 1);
    for view in ["/api/overview", "/api/overview?range=5m"] {
        assert_eq!(json(&endpoints, view).await["total"]["requests"], 3);
    }
}

#[tokio::test]
async fn without_history_the_latest_traffic_is_shown() {
    let queue = Arc::new(Queue::new(20_000));
    (0..10_500).for_each(|_| queue.push(Arc::new(record("m"))));
    queue.push(Arc::new(Record { source: measure::Source::Probe, ..record("probed") }));
    queue.close();
    let endpoints = Endpoints::new(State { recent: Some(queue), ..state(config(), None) }, Exposure::Loopback).unwrap();
    assert_eq!(status_once(&endpoints, |status| status["last_request"].is_string()).await["unstored_requests"], 0);
    for _ in 0..2 {
        let overview = json(&endpoints, "/api/overview").await;
        assert_eq!((&overview["total"]["requests"], &overview["choices"]["model"]), (&10_000.into(), &["m"].into()));
    }
}

fn listen(config: Config) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    crate::admin::start(listener, state(config, None)).unwrap();
    address
}

#[test]
fn idle_connections_cannot_lock_a_health_check_out() {
    let address = listen(config());
    let mut idle: Vec<_> = (0..CONNECTIONS).map(|_| TcpStream::connect(address).unwrap()).collect();
    let mut check = TcpStream::connect(address).unwrap();
    check.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").unwrap();
    assert!(io::read_to_string(check).unwrap().ends_with("ok\n"));
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_head_that_never_ends_is_cut_off() {
    let mut config = config();
    config.limits.header_timeout = Duration::from_millis(20);
    let mut socket = TcpStream::connect(listen(config)).unwrap();
    socket.write_all(b"GET /healthz HTTP/1.1\r\n").unwrap();
    assert!(!io::read_to_string(socket).unwrap_or_default().contains("200"));
}
