//! What the proxy says when it starts, when it will not, and when it is checked beforehand.

use std::net::SocketAddr;

use tokio::process::Command;

use super::rig::*;

fn assert_one_message(said: &str, parts: &[&str]) {
    assert!(said.starts_with("error: ") && said.trim_end().lines().count() == 1, "{said}");
    parts.iter().for_each(|part| assert_has(said, part));
}

#[tokio::test]
async fn one_url_is_enough_and_the_banner_has_the_base_url() {
    let mut upstream = Upstream::start(HTTP1).await;
    let url = format!("http://{}/v1", upstream.address);
    let proxy = Launch::new("").env("FIRSTLIGHT_UPSTREAM", &url).start().await;
    assert_has(&proxy.output(), &format!("http://{}/v1\n", proxy.listen));
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn a_busy_port_names_its_flag() {
    let upstream = Upstream::start(HTTP1).await;
    let busy = Upstream::start(HTTP1).await;
    let address = busy.address.to_string();
    for (variable, flag) in each([("FIRSTLIGHT_LISTEN", "--listen"), ("FIRSTLIGHT_ADMIN", "--admin")]) {
        assert_one_message(
            &Launch::new(&upstream.table("a")).env(variable, &address).refused().await,
            &[&address, flag],
        );
    }
}

#[tokio::test]
async fn a_bad_configuration_names_the_cause() {
    let (_socket, address) = closed_port();
    let good = format!("[upstreams.a]\nurl = 'http://{address}'\n");
    let two_hosts = format!("{good}[upstreams.b]\nurl = 'http://localhost:{}'", address.port());
    for (config, parts) in each([
        (String::new(), &["upstream"][..]),
        (good.replace("http", "ftp"), &[CONFIG, "line 2"]),
        (format!("{good}api_key_env = 'UNSET_KEY'"), &["UNSET_KEY"]),
        (format!("{good}max_inflight = 1"), &["line 3", "max_in_flight"]),
        (two_hosts, &["pass_client_key"]),
    ]) {
        assert_one_message(&Launch::new(&config).refused().await, parts);
    }
    let no_directory = Launch::new(&good).env("FIRSTLIGHT_REQUEST_LOG", "ca.pem/requests.jsonl");
    assert_one_message(&no_directory.refused().await, &["ca.pem/requests.jsonl"]);
}

#[tokio::test]
async fn it_will_not_be_an_open_relay() {
    let upstream = Upstream::start(HTTP1).await;
    let launch = Launch::new(&(upstream.table("a") + "api_key_env = 'KEY'")).env("KEY", "held");
    assert_one_message(&launch.env("FIRSTLIGHT_LISTEN", "0.0.0.0:0").refused().await, &["--open-relay"]);
}

/// The exit status and output of `firstlight check` with nothing in its environment but `variables`.
async fn check(upstream: SocketAddr, flags: &[&str], variables: &[(&str, &str)]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firstlight"));
    command.args(["check", "--upstream", &format!("a=http://{upstream}/v1")]).args(flags);
    command.env_clear().envs(variables.iter().copied()).kill_on_drop(true);
    let output = soon("exit", command.output()).await.unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn check_dials_only_when_its_flag_says_so() {
    let (_socket, closed) = closed_port();
    let redis = format!("redis://:hunter2@{closed}");
    let variables = [("FIRSTLIGHT_CONNECT", "1"), ("FIRSTLIGHT_REDIS_URL", &redis)];
    assert_eq!(check(closed, &[], &variables).await.0, Some(0));

    let (status, said) = check(closed, &["--connect"], &variables).await;
    assert!(status == Some(1) && !said.contains("hunter2"), "{said}");
    assert_has(&said, &format!("Redis at {closed}: FAILED"));
    assert_has(&said, "error: 1 of 1 upstreams failed, and Redis is not usable");
}

#[tokio::test]
async fn check_says_what_it_could_not_verify() {
    let mut upstream = Upstream::start(HTTP1).await;
    let checking = check(upstream.address, &["--connect"], &[]);
    let ((status, said), ()) = tokio::join!(checking, async {
        for _ in 0..2 {
            upstream.next_whole().await.json(404, "{}").await;
        }
    });
    assert_eq!(status, Some(0));
    assert_has(&said, "UNVERIFIED: it answered 404");
    assert_has(&said, "warning: the key and path of `a` could not be verified");
}

#[tokio::test]
async fn check_warns_of_a_closed_live_page() {
    let (_socket, closed) = closed_port();
    assert_has(&check(closed, &["--admin", "0.0.0.0:7381"], &[]).await.1, "warning: the live page answers 403");
}
