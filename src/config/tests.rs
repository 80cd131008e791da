mod errors;
mod keys;
mod warnings;

use std::time::Duration;

use clap::Parser;

use super::*;

const ONE: &str = "[upstreams.a]\nurl = \"https://a.example/v1\"\n";
const SECRET: &str = "gsk_Zx81Qw7Lm3Vb9Tn5Rk2Yp6";

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    flags: ServeFlags,
}

/// Loads `serve`'s flags with a directory of files, the first of which is the configuration.
/// Every variable that ends in `KEY` is set, to its own name in lower case.
fn serve(flags: &str, files: &[(&str, &[u8])]) -> Result<Config, String> {
    let env = |name: &str| name.ends_with("KEY").then(|| name.to_lowercase());
    serve_in(&env, flags, files)
}

fn serve_in(env: Env, flags: &str, files: &[(&str, &[u8])]) -> Result<Config, String> {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(directory.path().join(name), bytes).unwrap());
    let mut flags = Line::parse_from(["serve"].into_iter().chain(flags.split_whitespace())).flags;
    flags.source.config = files.first().map(|(name, _)| directory.path().join(name));
    load_with(&flags, env).map_err(|error| error.to_string())
}

fn file(text: &str) -> Result<Config, String> {
    serve("", &[("firstlight.toml", text.as_bytes())])
}

fn names(config: &Config) -> Vec<&str> {
    config.upstreams.iter().map(|upstream| upstream.name.as_str()).collect()
}

#[test]
fn every_example_loads_without_a_warning() {
    let examples: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/config")).unwrap().collect();
    assert!(examples.len() >= 5);
    for path in examples.into_iter().map(|entry| entry.unwrap().path()) {
        let config = file(&std::fs::read_to_string(&path).unwrap()).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        assert_eq!(warnings(&config), [""; 0], "{path:?}");
    }
}

const WHOLE: &str = r#"
[upstreams.west]
url = "https://west.example/v1"
region = "us-west"
api_key_env = "WEST_KEY"
serves = ["chat", "gpt-*"]
max_in_flight = 2_000
allow_paths = "/v1/audio/*"
models.chat = { name = "llama" }
models."gpt-4.1" = { input_price = 2, cached_input_price = 0.5, output_price = 8.0 }

[upstreams.east]
url = "http://east.example:8000"
h2c = true
request_usage = true

[[routes]]
name = "voice"
prefix = "voice/"
models = ["chat"]
upstreams = ["east"]
fallback = ["west"]
objective = "ttfv"
slo = { ttft_p95 = "500ms", tps_p5 = 40 }
hedge = true
hedge_budget = 0.25
first_token_timeout = "2 s"
max_hold = "0s"

[clients.bot]
key_env = "BOT_KEY"

[limits]
request_body = "1 MiB"
measured_event = 4096
connect_timeout = "1500ms"

[metrics]
time_buckets = ["300ms", 0.5, 1]

[history]
max_age = "7d"

[probes]
models = ["chat"]
daily_cap = 10
"#;

#[test]
fn a_whole_file_is_read_in_its_own_order() {
    let config = file(WHOLE).unwrap();
    assert_eq!(names(&config), ["west", "east"]);
    let (west, east, route) = (&config.upstreams[0], &config.upstreams[1], &config.routes[0]);
    assert_eq!((west.region.as_deref(), west.max_in_flight), (Some("us-west"), Some(2000)));
    assert!(west.serves("gpt-5") && !west.serves("o3") && west.allow_paths[0].matches("/v1/audio/speech"));
    assert_eq!((west.models["chat"].name.as_deref(), west.prices("chat")), (Some("llama"), None));
    assert_eq!(west.prices("gpt-4.1"), Some(Prices { input: 2.0, cached_input: 0.5, cache_write: 2.0, output: 8.0 }));
    assert!(east.h2c && east.request_usage && east.pass_client_key && !west.pass_client_key);

    assert_eq!(
        (route.prefix.as_deref(), &route.upstreams[..], &route.fallback[..]),
        (Some("/voice"), &[1][..], &[0][..])
    );
    assert_eq!((route.objective, route.hedge_budget, route.max_hold), (Objective::Ttfv, Some(0.25), Duration::ZERO));
    assert_eq!(route.slo, Slo { ttft_p95: Some(Duration::from_millis(500)), tps_p5: Some(40.0), ..Slo::default() });
    assert_eq!((route.first_token_timeout, route.idle_timeout), (Some(Duration::from_secs(2)), None));

    assert_eq!((config.clients[0].name.as_str(), config.clients[0].key.0.as_str()), ("bot", "bot_key"));
    let connect_timeout = Duration::from_millis(1500);
    assert_eq!(
        config.limits,
        Limits { request_body: 1 << 20, measured_event: 4096, connect_timeout, ..Limits::default() }
    );
    assert_eq!(config.buckets, Buckets { seconds: Some(vec![0.3, 0.5, 1.0]), tokens_per_second: None });
    assert_eq!(config.history, Some(Retention { max_age: Duration::from_secs(7 * 86_400), ..Retention::default() }));
    assert_eq!(
        config.probes,
        Some(Probes { models: vec!["chat".into()], interval: Duration::from_secs(300), daily_cap: 10 })
    );
}

#[test]
fn a_file_saved_on_windows_or_copied_from_a_page_gives_the_same_configuration() {
    let windows = format!("\u{feff}{}", WHOLE.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let copied = format!("```toml{}```", WHOLE.replace(" =", "\u{a0}="));
    for bytes in [windows.as_bytes(), &wide, copied.as_bytes()] {
        assert_eq!(format!("{:?}", serve("", &[("f.toml", bytes)]).unwrap()), format!("{:?}", file(WHOLE).unwrap()));
    }
}

#[test]
fn flags_make_one_pool_and_name_upstreams_by_address() {
    let flags = "--upstream http://h:1/v1?a=b --upstream x=http://h:2,http://h:1 --request-usage --no-history";
    let config = serve(flags, &[]).unwrap();
    assert_eq!(names(&config), ["h:1", "x", "h:1-2"]);
    assert_eq!((config.routes[0].name.as_str(), &config.routes[0].upstreams[..]), ("default", &[0, 1, 2][..]));
    assert!(config.upstreams.iter().all(|upstream| upstream.request_usage && upstream.pass_client_key));
    assert!(config.history.is_none() && config.probes.is_none());
}

#[test]
fn flags_add_to_a_file_and_yield_to_its_settings() {
    let text = format!("{ONE}request_usage = false\n[[routes]]\nupstreams = [\"b\", \"a\"]");
    let config = serve("--upstream b=https://a.example:8443 --request-usage", &[("f.toml", text.as_bytes())]).unwrap();
    assert_eq!((names(&config), &config.routes[0].upstreams[..]), (vec!["a", "b"], &[1, 0][..]));
    assert_eq!([0, 1].map(|index| config.upstreams[index].request_usage), [false, true]);
    assert!(serve("--upstream a=http://h", &[("f.toml", ONE.as_bytes())]).unwrap_err().contains("`a` is taken"));
}

#[test]
fn switches_and_addresses_take_their_usual_spellings() {
    assert_eq!(["1", "TRUE", "0", "false", ""].map(|text| switch(text).unwrap()), [true, true, false, false, false]);
    assert!(switch("maybe").is_err());
    for written in ["9000", "localhost:9000", "127.0.0.1:9000"] {
        assert_eq!(Line::parse_from(["serve", "--listen", written]).flags.listen.listen.to_string(), "127.0.0.1:9000");
    }
}
