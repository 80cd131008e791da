//! The demo's providers, and the proxy's configuration for them.

use std::error::Error;
use std::fmt::Write;
use std::time::Duration;

use super::traffic::APPS;
use crate::config::{self, Client, Config, Retention, Secret};
use crate::sim::{Brownout, Model, Noise, Provider, Running};

/// Names and distances. The first one has the brownouts.
pub const REGIONS: [(&str, Duration); 4] =
    [("us-east", ms(0)), ("us-central", ms(38)), ("eu-west", ms(98)), ("ap-south", ms(207))];

pub const BROWNOUT: Brownout = Brownout {
    begins: Duration::from_secs(20),
    lasts: Duration::from_secs(15),
    period: Duration::from_secs(300),
    queueing: ms(1200),
    refusals: 0.1,
};

pub const CHAT: Model = Model {
    name: "sim-chat",
    first_token: ms(170),
    prefill: ms(14),
    tokens_per_second: 95.0,
    reasoning_tokens: 0,
    answer_tokens: 120,
};
pub const REASONING: Model = Model {
    name: "sim-reasoning",
    first_token: ms(280),
    prefill: ms(22),
    tokens_per_second: 170.0,
    reasoning_tokens: 300,
    answer_tokens: 120,
};
pub const FAST: Model = Model {
    name: "sim-fast",
    first_token: ms(60),
    prefill: ms(4),
    tokens_per_second: 1600.0,
    reasoning_tokens: 0,
    answer_tokens: 120,
};

/// With their input and output prices, in dollars per million tokens.
pub const MODELS: [(Model, f64, f64); 3] = [(CHAT, 0.4, 1.6), (REASONING, 1.1, 4.4), (FAST, 0.1, 0.4)];

/// The regions refuse it, which gives the traffic a few errors that are the application's own.
pub const UNSUPPORTED_FIELD: &str = "logit_bias";

/// Small enough to leave running in a container.
const RETENTION: Retention = Retention { max_age: Duration::from_secs(24 * 3600), max_bytes: 256 << 20 };

/// The running providers. Dropping this stops them.
pub struct Regions(Vec<Running>);

impl Regions {
    pub fn start() -> std::io::Result<Self> {
        let providers = REGIONS.into_iter().enumerate().map(|(index, (_, distance))| Provider {
            models: MODELS.map(|(model, ..)| model).into(),
            distance,
            noise: Some(Noise { seed: rand::random(), tail: 1.6, failures: 0.006, invalid_tool_calls: 0.02 }),
            brownout: (index == 0).then_some(BROWNOUT),
            unsupported: vec![UNSUPPORTED_FIELD],
        });
        providers.map(Provider::start).collect::<Result<_, _>>().map(Self)
    }

    pub fn config(&self) -> Result<Config, Box<dyn Error + Send + Sync>> {
        let mut text = String::new();
        for ((name, _), running) in REGIONS.iter().zip(&self.0) {
            writeln!(
                text,
                "[upstreams.{name}]\nurl = '{}'\nregion = '{name}'\npass_client_key = false",
                running.url()
            )?;
            for (Model { name, .. }, input, output) in MODELS {
                let prices = format!("input_price = {input}, cached_input_price = {}", input / 4.0);
                writeln!(text, "models.{name} = {{ {prices}, output_price = {output} }}")?;
            }
        }
        let upstreams = REGIONS.map(|(name, _)| name);
        for route in [
            "name = 'voice'\nprefix = '/voice'\nobjective = 'ttfv'\nhedge = true\nslo = { ttft_p95 = '500ms' }",
            "name = 'batch'\nprefix = '/batch'\nobjective = 'e2e'",
            "name = 'chat'\nobjective = 'ttft'\nslo = { ttft_p95 = '1s' }",
        ] {
            writeln!(text, "[[routes]]\n{route}\nupstreams = {upstreams:?}")?;
        }
        let clients = APPS.iter().map(|app| Client { name: app.name.into(), key: Secret(app.name.into()) }).collect();
        Ok(Config { clients, history: Some(RETENTION), ..config::from_toml(&text)? })
    }
}

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
