//! The run: rounds of traffic through one process, with reloads during each and a look at the gauges after each.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::audit::Audit;
use super::script::{POOLS, Script, UPSTREAMS};
use super::{clients, upstreams};
use crate::support::process::{CONFIG, Launch, Proxy, REQUEST_LOG, TLS};
use crate::support::upstream::{Controls, Quirks, Upstream};
use crate::support::wait::until;

/// Every timeout of the proxy's, so that stalls end soon.
pub const TIMEOUT: Duration = Duration::from_secs(1);
/// A round ends by waiting for its last stall, so short runs have few.
const ROUNDS: std::ops::RangeInclusive<u64> = 4..=20;
const RELOAD_EVERY: Duration = Duration::from_millis(250);
/// What resident memory may gain from the middle of the run to its end, as caches and bounded tables fill.
const MEMORY_SLACK_MIB: f64 = 8.0;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn chaos() {
    let (requests, script) = (setting("SOAK_REQUESTS", 200_000), Script { seed: setting("SOAK_SEED", 1) });
    let binary = std::env::var_os("SOAK_BINARY").unwrap_or(env!("CARGO_BIN_EXE_firstlight").into());
    let audit = Arc::new(Audit::new(script, requests));
    let (config, controls) = start_upstreams(&audit).await;
    let launch = Launch::by(Command::new(std::path::absolute(binary).unwrap()), &config).env("APP_KEY", "app-key");
    let launch = launch.env("FIRSTLIGHT_WORKERS", "2").env("FIRSTLIGHT_NO_HISTORY", "false");
    // The allocator's delay in giving memory back would swing the readings by more than a leak would.
    let launch = launch.env("MIMALLOC_PURGE_DELAY", "0");
    let launch = UPSTREAMS.iter().fold(launch, |launch, (name, _)| launch.file(name, &format!("{name}-0")));
    let mut proxy = launch.start().await;

    println!("{requests} requests, {} at once, seed {}", clients::CONCURRENCY, script.seed);
    println!("requests  seconds  resident MiB  descriptors");
    let (started, rounds) = (Instant::now(), (requests / 10_000).clamp(*ROUNDS.start(), *ROUNDS.end()));
    let (mut memory, mut descriptors) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        let tls = round % 2 == 1;
        let config = format!("{config}{}", if tls { TLS } else { "" });
        proxy.write(CONFIG, &config);
        assert!(proxy.reload().await);

        let numbers = requests * round / rounds..requests * (round + 1) / rounds;
        let (done, sent) = (CancellationToken::new(), numbers.end);
        let traffic = async {
            clients::send(numbers, proxy.listen, tls, audit.clone()).await;
            done.cancel();
        };
        tokio::join!(traffic, keep_reloading(&proxy, &config, &audit, &done));

        descriptors.push(come_to_rest(&proxy, &controls).await);
        memory.push(proxy.metric("process_resident_memory_bytes").await / f64::from(1 << 20));
        let (resident, open) = (memory[round as usize], descriptors[round as usize]);
        println!("{sent:>8}  {:>7.1}  {resident:>12.1}  {open:>11}", started.elapsed().as_secs_f64());
    }

    let counted = proxy.metric("firstlight_requests_total").await;
    let dropped = proxy.metric("firstlight_dropped_records_total").await;
    proxy.stop().await;
    let records = audit.check_records(BufReader::new(File::open(proxy.path(REQUEST_LOG)).unwrap()));
    println!("{records:>8}  records");
    audit.conclude();
    assert_eq!((counted, dropped), (records as f64, 0.0), "requests_total and dropped_records_total");

    let most = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
    let half = rounds as usize / 2;
    assert!(memory[0] > 0.0 && descriptors[0] > 0.0, "/metrics has no figures of the process on this system");
    assert!(most(&memory[half..]) <= most(&memory[..half]) + MEMORY_SLACK_MIB, "memory grew");
    assert!(descriptors[descriptors.len() - 1] <= most(&descriptors[..half]), "descriptors leaked");
}

/// Returns the proxy's configuration, and the upstreams' controls.
async fn start_upstreams(audit: &Arc<Audit>) -> (String, Vec<Arc<Controls>>) {
    let (mut config, mut controls) = (String::new(), Vec::new());
    let timeout = format!("'{}ms'", TIMEOUT.as_millis());
    let route = |name: &str, members: &[&str]| {
        format!(
            "[[routes]]\nname = '{name}'\nprefix = '/{name}'\nupstreams = {members:?}\nhedge = {}\n\
             first_token_timeout = {timeout}\nidle_timeout = {timeout}\nresponse_timeout = {timeout}\n",
            name == "hedged"
        )
    };
    for (index, (name, protocol)) in UPSTREAMS.into_iter().enumerate() {
        let quirks = Quirks { stream_limit: Some(8), resets: protocol.tls == protocol.http2 };
        let upstream = Upstream::with_quirks(protocol, quirks).await;
        config += &format!("{}api_key_file = '{name}'\nallow_paths = ['/v1/files']\n", upstream.table(name));
        config += &route(name, &[name]);
        controls.push(upstream.controls.clone());
        tokio::spawn(upstreams::serve(upstream, index, audit.clone()));
    }
    config.extend(POOLS.map(|name| route(name, &UPSTREAMS.map(|(name, _)| name))));
    config += &format!("[clients.app]\nkey_env = 'APP_KEY'\n[limits]\nclient_timeout = {timeout}\n");
    (config, controls)
}

/// Rotates the keys, and breaks the file every third time.
async fn keep_reloading(proxy: &Proxy, config: &str, audit: &Audit, done: &CancellationToken) {
    for turn in 0.. {
        if done.run_until_cancelled(tokio::time::sleep(RELOAD_EVERY)).await.is_none() {
            return;
        }
        let is_good = turn % 3 != 1;
        UPSTREAMS.iter().for_each(|(name, _)| proxy.write(name, &format!("{name}-{turn}")));
        proxy.write(CONFIG, if is_good { config } else { "[upstreams" });
        assert_eq!(proxy.reload().await, is_good);
        audit.count(if is_good { "reload: good" } else { "reload: bad" });
    }
}

/// Waits for the gauges to return to zero, and for idle connections to go. Returns the descriptors that are left.
async fn come_to_rest(proxy: &Proxy, upstreams: &[Arc<Controls>]) -> f64 {
    /// The proxy looks for closed connections every 2 s.
    const SWEPT_WITHIN: Duration = Duration::from_millis(2200);
    proxy.is_at_rest().await;
    proxy.metric_reaches("firstlight_open_client_connections", 0.0).await;
    upstreams.iter().for_each(|upstream| upstream.close_connections());
    let mut last_change = (0.0, Instant::now());
    until("steady count of descriptors", async || {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let open = proxy.metric("process_open_fds").await;
        if open != last_change.0 {
            last_change = (open, Instant::now());
        }
        (last_change.1.elapsed() > SWEPT_WITHIN).then_some(open)
    })
    .await
}
