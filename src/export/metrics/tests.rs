use std::collections::BTreeMap;

use smallvec::smallvec;

use super::*;
use crate::config::{self, Slo};
use crate::export::samples::{failed_over, streamed};
use crate::measure::{Attempt, Outcome, Reason, Source};
use crate::wire::Api;

fn config() -> Config {
    let upstream = |name: &str| config::Upstream { name: name.into(), region: Some("eu".into()), ..Default::default() };
    let route = config::Route { upstreams: vec![0, 1], ..Default::default() };
    Config { upstreams: vec![upstream("a"), upstream("b")], routes: vec![route], ..Config::default() }
}

fn metrics_after(config: &Config, records: &[Record]) -> Arc<Metrics> {
    let metrics = Metrics::new(config, Arc::new(Mutex::new(Router::new(config, 0))));
    records.iter().for_each(|record| metrics.record(record));
    metrics
}

/// Each series, without the prefix and with `'` for `"`.
struct Scrape(BTreeMap<String, f64>);

impl Scrape {
    fn of(metrics: &Metrics) -> Self {
        Self::by(None, metrics)
    }

    fn by(scraper: Option<Scraper>, metrics: &Metrics) -> Self {
        let text = String::from_utf8(metrics.render_for(scraper)).unwrap();
        let lines: Vec<_> =
            text.lines().filter_map(|line| line.strip_prefix("firstlight_")?.rsplit_once(' ')).collect();
        let samples: BTreeMap<_, _> =
            lines.iter().map(|(series, value)| (series.replace('"', "'"), value.parse().unwrap())).collect();
        assert_eq!(samples.len(), lines.len(), "a series is there twice");
        Self(samples)
    }

    fn after(records: &[Record]) -> Self {
        Self::of(&metrics_after(&config(), records))
    }

    #[track_caller]
    fn has(&self, series: &str, value: f64) {
        assert_eq!(self.0.get(series), Some(&value), "{series} in {:#?}", self.0);
    }

    fn count(&self, text: &str) -> usize {
        self.0.keys().filter(|series| series.contains(text)).count()
    }
}

fn first_token(upstream: &'static str, model: &'static str) -> FirstToken<'static> {
    let (attempt_wait, client_wait) = (Duration::from_millis(300), Duration::from_millis(2300));
    FirstToken { route: "default", upstream, model: Some(model), band: PromptBand::UpTo4k, attempt_wait, client_wait }
}

fn refused(model: &str, status: u16) -> Record {
    let (outcome, status) = (Outcome::HttpError, Some(status));
    let attempts = smallvec![Attempt { upstream: "a".into(), outcome, status, e2e_ms: 50.0, ..Attempt::default() }];
    let Record { route, api, stream, upstream, .. } = streamed();
    let (model, e2e_ms) = (Some(model.into()), Some(50.0));
    Record { route, api, stream, upstream, model, outcome, status, e2e_ms, attempts, ..Record::default() }
}

#[test]
fn a_first_token_counts_at_once_and_a_bound_belongs_to_its_bucket() {
    let metrics = metrics_after(&config(), &[]);
    metrics.first_token(&first_token("a", "m"));
    let scrape = Scrape::of(&metrics);
    for (bound, count) in [("0.25", 0.0), ("0.3", 1.0), ("600", 1.0), ("+Inf", 1.0)] {
        scrape.has(&format!("ttft_seconds_bucket{{upstream='a',model='m',prompt='4k',le='{bound}'}}"), count);
    }
    scrape.has("client_ttft_seconds_sum{route='default',model='m'}", 2.3);
    assert_eq!(scrape.count("requests_total"), 0);
}

#[test]
fn an_answer_is_counted_with_its_tokens_and_cost() {
    let tools = Record { tool_calls: Some(3), invalid_tool_calls: Some(1), client_retry: Some(2), ..streamed() };
    let scrape = Scrape::after(&[tools, Record { finish_reason: Some("MAX_TOKENS".into()), ..streamed() }]);
    let (pair, caller) = ("upstream='a',model='m'", "upstream='a',model='m',route='default',app=''");
    scrape.has(&format!("requests_total{{{caller},outcome='ok',status='200'}}"), 2.0);
    scrape.has(&format!("input_tokens_total{{{caller},token_source='reported'}}"), 1000.0);
    scrape.has(&format!("cached_tokens_total{{{caller},token_source='reported'}}"), 256.0);
    scrape.has(&format!("cost_usd_total{{{caller}}}"), 0.5);
    scrape.has(&format!("client_retries_total{{{caller}}}"), 1.0);
    scrape.has(&format!("tokens_per_second_sum{{{pair}}}"), 198.0);
    scrape.has(&format!("max_token_gap_seconds_sum{{{pair}}}"), 0.07);
    scrape.has(&format!("wait_prediction_ratio_sum{{{pair}}}"), 2.4);
    scrape.has(&format!("finish_reasons_total{{{pair},finish_reason='length'}}"), 1.0);
    scrape.has(&format!("invalid_tool_calls_total{{{pair}}}"), 1.0);
    assert_eq!(scrape.count("reasoning_tokens") + scrape.count("abandoned"), 0, "what did not happen has no series");
}

#[test]
fn an_upstream_is_not_blamed_for_anothers_failure() {
    let scrape = Scrape::after(&[failed_over()]);
    scrape.has("request_duration_seconds_sum{upstream='a',model='m',stream='true',outcome='ok'}", 1.3);
    scrape.has("abandoned_wait_seconds_sum{upstream='b',model='m',outcome='http_error'}", 2.0);
    scrape.has(
        "attempts_total{upstream='b',model='m',route='default',reason='best',outcome='http_error',status='503'}",
        1.0,
    );
    scrape.has("upstream_dial_seconds_sum{upstream='b',phase='tls'}", 0.045);
    assert_eq!((scrape.count("requests_total"), scrape.count("client_abandoned")), (1, 0));
}

#[test]
fn a_hedge_that_lost_is_not_the_answer() {
    let mut record = streamed();
    let (reason, outcome) = (Reason::Hedge, Outcome::Cancelled);
    record.attempts.push(Attempt { upstream: "b".into(), reason, outcome, e2e_ms: 100.0, ..Attempt::default() });
    let scrape = Scrape::after(&[record]);
    scrape.has("request_duration_seconds_sum{upstream='a',model='m',stream='true',outcome='ok'}", 1.3);
    scrape.has("abandoned_wait_seconds_count{upstream='b',model='m',outcome='cancelled'}", 1.0);
}

#[test]
fn only_streams_known_to_have_had_no_token_are_abandoned_waits() {
    let mut unread = refused("m", 200);
    (unread.outcome, unread.attempts[0].outcome) = (Outcome::Ok, Outcome::Ok);
    let empty = Record { finish_reason: Some("stop".into()), ..unread.clone() };
    assert_eq!(Scrape::after(&[unread, Record { stream: false, ..refused("m", 500) }]).count("abandoned"), 0);
    Scrape::after(&[empty]).has("client_abandoned_wait_seconds_count{route='default',model='m',outcome='ok'}", 1.0);
}

#[test]
fn an_objective_counts_no_token_as_a_miss_unless_the_client_left_in_time() {
    let mut config = config();
    config.routes[0].slo = Slo { ttft_p95: Some(Duration::from_millis(300)), tps_p5: Some(100.0), ..Slo::default() };
    let left_after = |millis| Record { outcome: Outcome::ClientAbort, e2e_ms: Some(millis), ..refused("m", 200) };
    let unstreamed = Record { stream: false, ..refused("m", 500) };
    let records = [streamed(), failed_over(), refused("m", 500), left_after(299.0), left_after(301.0), unstreamed];
    let scrape = Scrape::of(&metrics_after(&config, &records));
    scrape.has("slo_requests_total{route='default',model='m',slo='ttft_p95'}", 4.0);
    scrape.has("slo_misses_total{route='default',model='m',slo='ttft_p95'}", 3.0);
    scrape.has("slo_misses_total{route='default',model='m',slo='tps_p5'}", 2.0);
    assert_eq!(scrape.count("slo_requests_total"), 2);
}

#[test]
fn an_objectives_series_end_with_it() {
    let mut with_slo = config();
    with_slo.routes[0].slo.ttft_p95 = Some(Duration::from_secs(1));
    let metrics = metrics_after(&with_slo, &[streamed()]);
    for (reloaded, series) in [(with_slo, 2), (config(), 0)] {
        metrics.reconfigure(&reloaded);
        assert_eq!(Scrape::of(&metrics).count("slo_"), series);
    }
}

#[test]
fn each_prometheus_sees_a_new_series_rise_from_zero_and_never_fall() {
    let scraper = |uri: &str, header: &str| {
        let request = http::Request::get(uri).header(header, "10").body(()).unwrap();
        Scraper::of([10, 0, 0, 1].into(), &request.into_parts().0)
    };
    let prometheus = |uri| scraper(uri, "X-Prometheus-Scrape-Timeout-Seconds");
    let (one, two, newcomer) = (prometheus("/metrics"), prometheus("/metrics?two"), prometheus("/metrics?three"));
    let curl = scraper("/metrics", "accept");
    let metrics = metrics_after(&config(), &[streamed()]);
    for known in [one, two, curl] {
        Scrape::by(known, &metrics);
    }
    metrics.record(&failed_over());
    metrics.skipped("too_large");

    for (scraper, new) in [(one, 0.0), (curl, 1.0), (one, 1.0), (two, 0.0), (two, 1.0), (newcomer, 1.0)] {
        let scrape = Scrape::by(scraper, &metrics);
        scrape.has("abandoned_wait_seconds_count{upstream='b',model='m',outcome='http_error'}", new);
        scrape.has("skipped_measurements_total{reason='too_large'}", new);
        scrape.has("tokens_per_second_count{upstream='a',model='m'}", 2.0);
    }
}

#[test]
fn probes_stay_out_of_every_figure_of_traffic() {
    let scrape = Scrape::after(&[Record { source: Source::Probe, ..streamed() }]);
    scrape.has("probes_total{upstream='a',model='m',outcome='ok'}", 1.0);
    scrape.has("probe_ttft_seconds_sum{upstream='a',model='m'}", 0.3);
    assert_eq!(scrape.count("model="), scrape.count("probe"));
}

#[test]
fn nothing_that_the_network_says_can_grow_the_labels() {
    let finishes = (0..500).map(|n| Record { finish_reason: Some(format!("why-{n}").into()), ..streamed() });
    let junk = (400..1000).map(|status| refused(&format!("junk-{status}"), status));
    let scrape = Scrape::after(&finishes.chain(junk).collect::<Vec<_>>());
    assert_eq!(scrape.count("junk") + scrape.count("why"), 0);
    assert!(scrape.count("requests_total") < 70);
    let other = "upstream='a',model='other',route='default',app='',outcome='http_error'";
    scrape.has(&format!("requests_total{{{other},status='529'}}"), 1.0);
    scrape.has(&format!("requests_total{{{other},status='7xx'}}"), 100.0);
}

#[test]
fn names_stay_text_and_never_share_a_series() {
    let metrics = metrics_after(&config(), &[]);
    for (upstream, model) in [("ab", "c"), ("a", "bc"), ("a", r#"x"} 1 \"#)] {
        metrics.first_token(&first_token(upstream, model));
    }
    let scrape = Scrape::of(&metrics);
    scrape.has("ttft_seconds_count{upstream='ab',model='c',prompt='4k'}", 1.0);
    scrape.has(r"ttft_seconds_count{upstream='a',model='x\'} 1 \\',prompt='4k'}", 1.0);
}

#[test]
fn calls_that_are_not_inference_have_no_model() {
    let scrape = Scrape::after(&[Record { api: Api::Other, stream: false, model: None, ..refused("m", 404) }]);
    scrape.has("requests_total{upstream='a',model='',route='default',app='',outcome='http_error',status='404'}", 1.0);
}

#[test]
fn a_number_that_is_not_one_spoils_no_sum() {
    let mut odd = Record { tps: Some(f64::NAN), cost_usd: Some(-1.0), ..streamed() };
    odd.attempts[0].predicted_ms = Some(0.0);
    let scrape = Scrape::after(&[odd, streamed()]);
    assert!(scrape.0.values().all(|value| value.is_finite() && *value >= 0.0));
    scrape.has("tokens_per_second_count{upstream='a',model='m'}", 1.0);
}

#[test]
fn a_reload_restarts_only_the_histograms_whose_buckets_changed() {
    let mut config = config();
    let metrics = metrics_after(&config, &[streamed()]);
    config.buckets.tokens_per_second = Some(vec![50.0, 150.0]);
    config.upstreams[0].region = Some("us".into());
    metrics.reconfigure(&config);
    metrics.reloaded(false);
    metrics.record(&streamed());

    let scrape = Scrape::of(&metrics);
    scrape.has("tokens_per_second_bucket{upstream='a',model='m',le='150'}", 1.0);
    scrape.has("request_duration_seconds_count{upstream='a',model='m',stream='true',outcome='ok'}", 2.0);
    scrape.has("upstream_info{upstream='a',region='us'}", 1.0);
    scrape.has("config_last_reload_successful", 0.0);
    assert_eq!((scrape.count("tokens_per_second_bucket"), scrape.count("upstream_info")), (3, 2));
}

#[test]
fn the_manual_lists_every_metric() {
    let (catalogue, manual) = (include_str!("series.rs"), include_str!("../../../docs/metrics.md"));
    let names: Vec<_> = catalogue.split("=> (\"").skip(1).filter_map(|entry| entry.split('"').next()).collect();
    assert!(names.len() > 40);
    let missing: Vec<_> = names.iter().filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
