use super::*;
use crate::config::from_toml;
use crate::sim;

const MINUTE: Duration = Duration::from_secs(60);

fn config(probes: &str) -> Config {
    from_toml(&format!(
        r#"upstreams.main.url = "http://h"
           upstreams.standby = {{ url = "http://h", serves = ["m"] }}
           upstreams.unrouted.url = "http://h"
           routes = [{{ upstreams = ["main"], fallback = ["standby"] }}]
           {probes}"#
    ))
    .unwrap()
}

/// A schedule on a virtual clock that starts at midnight.
struct Clocked(Schedule, Instant);

impl Clocked {
    fn new() -> Self {
        Self(Schedule::default(), Instant::now())
    }

    fn due(&mut self, config: &Config, minute: u32, busy: &str) -> Vec<Pair> {
        let idle_for = |pair: &Pair| (pair.upstream == busy).then_some(MINUTE);
        self.0.take_due(config, idle_for, self.1 + MINUTE * minute, Timestamp::UNIX_EPOCH + MINUTE * minute)
    }

    /// The minutes at which an upstream is probed, if each probe ends at once.
    fn minutes(&mut self, config: &Config, minutes: std::ops::Range<u32>, upstream: &str) -> Vec<u32> {
        let mut probed = Vec::new();
        for minute in minutes {
            for pair in self.due(config, minute, "") {
                self.0.ended(&pair);
                probed.extend((pair.upstream == upstream).then_some(minute));
            }
        }
        probed
    }
}

#[test]
fn only_idle_upstreams_that_could_get_the_model_are_probed() {
    assert_eq!(Clocked::new().due(&config(""), 0, ""), []);
    let due = Clocked::new().due(&config(r#"probes.models = ["m", "n"]"#), 0, "main");
    assert_eq!(due, [Pair { upstream: "standby".into(), model: "m".into() }]);
}

#[test]
fn the_cap_holds_through_a_reload_and_lifts_at_midnight() {
    let (config, mut clocked) =
        (config(r#"probes = { models = ["m"], interval = "10m", daily_cap = 3 }"#), Clocked::new());
    assert_eq!(clocked.minutes(&config, 0..100, "standby"), [0, 10, 20]);
    clocked.0.reloaded(&config);
    assert_eq!(clocked.minutes(&config, 100..1500, "standby"), [1440, 1450, 1460]);
}

#[test]
fn an_upstreams_models_share_its_cap() {
    let config = config(r#"probes = { models = ["m", "n"], interval = "10m", daily_cap = 3 }"#);
    assert_eq!(Clocked::new().minutes(&config, 0..100, "main"), [0, 0, 10]);
}

#[test]
fn an_open_probe_is_not_doubled_and_a_missing_key_stops_probes_until_a_reload() {
    let (config, mut clocked) = (config(r#"probes.models = ["n"]"#), Clocked::new());
    let due = clocked.due(&config, 0, "");
    assert_eq!(clocked.due(&config, 60, ""), []);

    let record = crate::measure::Record { outcome: Outcome::HttpError, status: Some(401), ..Default::default() };
    conclude(due[0].clone(), Some(Sent { record, error: None }), &config, &mut clocked.0);
    assert_eq!(clocked.due(&config, 120, ""), []);
    clocked.0.reloaded(&config);
    assert_eq!(clocked.due(&config, 121, ""), due);
}

/// Each day's probes, by status, of a server that takes only the third form that it is asked in.
async fn statuses_on_a_strict_server(daily_cap: u32, days: u32) -> Vec<Vec<u16>> {
    let (models, unsupported) = (vec![sim::Model::default()], vec!["max_tokens", "stream_options"]);
    let strict = sim::Provider { models, unsupported, ..Default::default() }.start().unwrap();
    let text =
        format!("upstreams.u.url = '{}'\nprobes = {{ models = ['sim'], daily_cap = {daily_cap} }}", strict.url());
    let config = ArcSwap::from_pointee(from_toml(&text).unwrap());
    let direct = Direct::standalone(from_toml(&text).unwrap()).unwrap();
    let caller = Arc::new(Caller::new("u".into(), "sim".into(), Source::Probe));
    let (schedule, start) = (Mutex::new(Schedule::default()), Instant::now());
    let mut statuses = vec![Vec::new(); days as usize];
    for hour in 0..24 * days {
        let since = MINUTE * 60 * hour;
        let due = lock(&schedule).take_due(&config.load(), |_| None, start + since, Timestamp::UNIX_EPOCH + since);
        for pair in due {
            let (pair, sent) = probe(pair, caller.clone(), &direct, &config, &schedule).await;
            statuses[hour as usize / 24].extend(sent.and_then(|sent| sent.record.status));
            lock(&schedule).ended(&pair);
        }
    }
    statuses
}

#[tokio::test]
async fn requests_that_find_a_servers_form_count_against_the_cap() {
    assert_eq!(statuses_on_a_strict_server(4, 2).await, [vec![200; 2], vec![200; 4]]);
}

#[tokio::test]
async fn a_search_for_the_form_that_the_cap_cuts_short_goes_on_the_next_day() {
    assert_eq!(statuses_on_a_strict_server(1, 4).await, [[400], [400], [200], [200]]);
}
