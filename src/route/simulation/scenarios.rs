//! The situations that the router is held to.

use std::f64::consts::TAU;

use super::provider::Provider;
use crate::config::Objective;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const ONE_A_MINUTE: f64 = 1.0 / 60.0;

#[derive(Clone)]
pub struct Scenario {
    pub name: &'static str,
    /// The most that the mean wait may be over the oracle's, across seeds.
    pub bar: f64,
    /// The most that any seed's p99 may be, in seconds, where the tail is the point.
    pub p99_bar: Option<f64>,
    pub(super) providers: Vec<Provider>,
    /// Requests a second, over all replicas.
    pub(super) rate: f64,
    pub(super) seconds: f64,
    /// Every run starts cold. Requests before this time are not counted.
    pub(super) warm_up: f64,
    pub(super) replicas: usize,
    pub(super) objective: Objective,
    pub(super) hedge_budget: Option<f64>,
    pub(super) stream: bool,
    /// Sizes in tokens, drawn evenly.
    pub(super) prompts: &'static [u64],
    pub(super) lengths: &'static [u64],
    /// Whether requests say how long their answers may be.
    pub(super) caps_answers: bool,
    pub(super) turns: u64,
    /// How many requests arrive together.
    pub(super) burst: u64,
}

impl Scenario {
    pub fn requests(&self) -> f64 {
        self.rate * self.seconds
    }

    fn new(name: &'static str, bar: f64, providers: impl Into<Vec<Provider>>) -> Self {
        Self {
            name,
            bar,
            p99_bar: None,
            providers: providers.into(),
            rate: 40.0,
            seconds: 24.0,
            warm_up: 3.0,
            replicas: 1,
            objective: Objective::Ttft,
            hedge_budget: None,
            stream: true,
            prompts: &[50],
            lengths: &[4],
            caps_answers: false,
            turns: 1,
            burst: 1,
        }
    }

    fn at(self, rate: f64, seconds: f64) -> Self {
        Self { rate, seconds, warm_up: seconds / 8.0, ..self }
    }
}

pub fn scenarios() -> Vec<Scenario> {
    [steady(), changing(), loaded(), requests_differ(), objectives(), unreliable()].concat()
}

fn waiting(seconds: f64) -> Provider {
    Provider::waiting(seconds)
}

fn during(now: f64, from: f64, to: f64, factor: f64) -> f64 {
    if (from..to).contains(&now) { factor } else { 1.0 }
}

fn steady() -> Vec<Scenario> {
    let four = [0.2, 0.24, 0.3, 0.4].map(waiting);
    let far = [0.3, 0.2].map(|wait| Provider { dial: 0.3, ..waiting(wait) });
    vec![
        Scenario::new("four regions", 1.08, four),
        Scenario::new("eight upstreams", 1.12, [0.2, 0.23, 0.27, 0.3, 0.4, 0.5, 0.8, 1.5].map(waiting)),
        Scenario::new("one far ahead", 1.06, [0.1, 0.6, 2.0].map(waiting)),
        Scenario::new("one request a minute", 1.10, four).at(ONE_A_MINUTE, DAY),
        Scenario::new("one a minute, dialling 300 ms", 1.12, far).at(ONE_A_MINUTE, DAY),
        Scenario::new("a thousand a second", 1.06, four).at(1000.0, 20.0),
        Scenario::new("60 s of reasoning", 1.08, [60.0, 75.0, 120.0].map(waiting)).at(1.0, HOUR),
        Scenario::new("60 s of reasoning, 20 a second", 1.08, [60.0, 75.0, 120.0].map(waiting)).at(20.0, 1200.0),
        Scenario { replicas: 20, ..Scenario::new("twenty replicas", 1.10, four).at(200.0, 100.0) },
        Scenario { burst: 20, ..Scenario::new("bursts of twenty", 1.10, four) },
        Scenario::new("only 120 requests", 1.15, four).at(5.0, 24.0),
    ]
}

fn changing() -> Vec<Scenario> {
    let beside = |slowdown| [Provider { slowdown, ..waiting(0.15) }, waiting(0.3)];
    let quiet = |providers: [Provider; 2]| providers.map(|provider| Provider { spread: 0.2, ..provider });
    let daily: [fn(f64) -> f64; 3] = [
        |now| 1.0 + 0.5 * (TAU * now / DAY).sin(),
        |now| 1.0 + 0.5 * (TAU * (now / DAY + 0.33)).sin(),
        |now| 1.0 + 0.5 * (TAU * (now / DAY + 0.67)).sin(),
    ];
    let daily = daily.map(|slowdown| Provider { slowdown, ..waiting(0.3) });
    let overtaken = [Provider { slowdown: |now| during(now, 0.0, 10.0, 4.0), ..waiting(0.12) }, waiting(0.25)];
    let long_brownout = beside(|now| during(now, 30.0, 60.0, 13.0));
    let flapping = beside(|now| if now % 20.0 < 10.0 { 1.0 } else { 6.0 });
    vec![
        Scenario::new("brownout, 13 times slower", 1.5, beside(|now| during(now, 6.0, 12.0, 13.0))),
        Scenario::new("brownout, little noise", 1.35, quiet(beside(|now| during(now, 6.0, 12.0, 13.0)))),
        Scenario::new("brownout, 4 times slower", 1.3, beside(|now| during(now, 6.0, 12.0, 4.0))),
        Scenario::new("brownout at a thousand a second", 1.45, beside(|now| during(now, 6.0, 12.0, 13.0)))
            .at(1000.0, 24.0),
        Scenario::new("brownout at one a minute", 1.3, beside(|now| during(now, 8.0 * HOUR, 12.0 * HOUR, 13.0)))
            .at(ONE_A_MINUTE, DAY),
        Scenario::new("a minute of 30 s hangs", 1.6, beside(|now| during(now, 60.0, 120.0, 200.0))).at(40.0, 300.0),
        Scenario::new("slow every other 10 s", 1.35, flapping).at(40.0, 120.0),
        Scenario::new("the slow one becomes fastest", 1.25, overtaken),
        Scenario::new("daily drift", 1.06, daily).at(0.2, DAY),
        Scenario::new("daily drift at one a minute", 1.15, daily).at(ONE_A_MINUTE, 2.0 * DAY),
        Scenario::new("starts in a brownout", 1.3, beside(|now| during(now, 0.0, 10.0, 13.0))),
        Scenario { replicas: 20, ..Scenario::new("twenty replicas, brownout", 1.3, long_brownout).at(100.0, 120.0) },
    ]
}

fn loaded() -> Vec<Scenario> {
    // Each answer holds a slot for about half a second, so `slots` carry twice as many requests a second.
    let small = |slots, spread| Provider { slots, spread, ..waiting(0.1) };
    let full = |name, bar, providers: Vec<Provider>| Scenario { lengths: &[40], ..Scenario::new(name, bar, providers) };
    let crowded = [(0.1, 0.1), (0.15, 0.05), (0.3, 0.0)].map(|(wait, crowding)| Provider { crowding, ..waiting(wait) });
    vec![
        full("the fastest has 12 slots", 1.15, vec![small(12, 0.465), waiting(0.3)]),
        full("12 slots, little noise", 1.15, vec![small(12, 0.02), Provider { spread: 0.2, ..waiting(0.3) }]),
        full("the fastest has 2 slots", 1.2, vec![small(2, 0.465), waiting(0.3)]).at(8.0, 120.0),
        full("the fastest has 200 slots", 1.25, vec![small(200, 0.465), waiting(0.3)]).at(700.0, 24.0),
        full("three small and one large", 1.25, vec![small(4, 0.3), small(6, 0.3), small(8, 0.3), waiting(0.4)]),
        full("waits grow with load", 1.15, crowded.to_vec()),
        Scenario {
            replicas: 20,
            // A stampede would show as queues of seconds.
            p99_bar: Some(1.0),
            ..full("twenty replicas share 60 slots", 1.6, vec![small(60, 0.465), waiting(0.3)]).at(200.0, 100.0)
        },
        full("three with one slot each", 1.25, vec![small(1, 0.2), small(1, 0.2), small(1, 0.465)]).at(3.0, 200.0),
    ]
}

fn requests_differ() -> Vec<Scenario> {
    let lines = [(0.1, 0.032), (0.3, 0.004)].map(|(wait, per_1k_tokens)| Provider { per_1k_tokens, ..waiting(wait) });
    let sized = |name, bar, prompts| Scenario { prompts, ..Scenario::new(name, bar, lines) };
    let mixed = |name, bar| sized(name, bar, &[120, 500, 20_000, 30_000]);
    let caching = [0.2, 0.21, 0.22].map(|wait| Provider { per_1k_tokens: 0.04, ..waiting(wait) });
    vec![
        mixed("short and long prompts", 1.08),
        sized("prompts of every size", 1.08, &[100, 300, 1000, 2000, 4000, 8000, 16_000, 32_000, 100_000]),
        sized("one long prompt in ten", 1.12, &[200, 200, 200, 200, 200, 500, 500, 500, 500, 60_000]),
        Scenario {
            turns: 8,
            prompts: &[4000, 20_000],
            ..Scenario::new("cached conversations", 1.08, caching).at(20.0, 120.0)
        },
        Scenario {
            providers: vec![Provider { slots: 6, ..lines[0] }, lines[1]],
            lengths: &[40],
            ..mixed("mixed prompts, 6 slots", 1.2)
        },
    ]
}

fn objectives() -> Vec<Scenario> {
    let thinkers = [Provider { thinking: 0.6, ..waiting(0.08) }, waiting(0.25)];
    let runners = [Provider { tps: 20.0, ..waiting(0.08) }, Provider { tps: 100.0, ..waiting(0.5) }];
    let tiring = [
        Provider { speed: |now| during(now, 20.0, 40.0, 0.2), ..waiting(0.2) },
        Provider { tps: 60.0, ..waiting(0.2) },
    ];
    let batching = [Provider { batching: 0.1, tps: 200.0, ..waiting(0.1) }, Provider { tps: 60.0, ..waiting(0.2) }];
    let by = |objective, name, bar, providers: [Provider; 2]| Scenario {
        objective,
        lengths: &[10, 20, 40, 80],
        ..Scenario::new(name, bar, providers)
    };
    vec![
        by(Objective::Ttfv, "ttfv: one thinks first", 1.06, thinkers),
        by(Objective::E2e, "e2e: one starts, one finishes", 1.06, runners),
        Scenario {
            lengths: &[3, 100],
            caps_answers: true,
            ..by(Objective::E2e, "e2e: short and long answers", 1.08, runners)
        },
        by(Objective::E2e, "e2e: speed drops for 20 s", 1.2, tiring).at(40.0, 80.0),
        by(Objective::Tps, "tps", 1.08, runners),
        Scenario { stream: false, ..by(Objective::Ttft, "not streamed", 1.06, runners) },
        by(Objective::E2e, "e2e: speed falls with load", 1.15, batching),
    ]
}

fn unreliable() -> Vec<Scenario> {
    let stalling = |wait, rate| Provider { stalls: (rate, 3.0), ..waiting(wait) };
    let failing = |failures| [Provider { failures, ..waiting(0.15) }, waiting(0.3)];
    let hedged = |scenario| Scenario { hedge_budget: Some(0.1), ..scenario };
    let cut_tail = |scenario| Scenario { p99_bar: Some(0.75), ..hedged(scenario) };
    let browning = Provider { slowdown: |now| during(now, 6.0, 12.0, 13.0), ..waiting(0.15) };
    let quiet = Provider { spread: 0.2, ..stalling(0.15, 0.03) };
    vec![
        Scenario::new("the fastest stalls on 2%", 1.15, [stalling(0.15, 0.02), waiting(0.4)]).at(40.0, 60.0),
        Scenario::new("the fastest stalls on 10%", 1.15, [stalling(0.15, 0.1), waiting(0.25)]).at(40.0, 60.0),
        Scenario::new("a low median, a long tail", 1.12, [Provider { spread: 1.3, ..waiting(0.35) }, waiting(0.22)]),
        Scenario::new("the fastest fails 1%", 1.08, failing(|_| 0.01)),
        Scenario::new("the fastest fails 50%, fast", 1.05, failing(|_| 0.5)),
        Scenario::new("an outage of 6 s", 1.25, failing(|now| if (6.0..12.0).contains(&now) { 1.0 } else { 0.0 })),
        cut_tail(Scenario::new("hedged: both stall on 3%", 0.85, [stalling(0.15, 0.03); 2])),
        cut_tail(Scenario::new("hedged: stalls, little noise", 0.8, [quiet; 2])),
        hedged(Scenario::new("hedged: four regions", 1.08, [0.2, 0.24, 0.3, 0.4].map(waiting))),
        hedged(Scenario::new("hedged: brownout", 1.35, [browning, waiting(0.3)])),
    ]
}
