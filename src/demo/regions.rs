//! The demo's providers, and the proxy's configuration for them.

use std::error::Error;
use std::fmt::Write;
use std::time::Duration;

use super::traffic::APPS;
use crate::config::{self, Client, Config, Retention, Secret};
use crate::sim::{Brownout, Model, Noise, Provider, Running};

pub struct Region {
    pub name: &'static str,
    pub distance: Duration,
    brownout: Option<Brownout>,
    serves: &'static [&'static str],
    /// As a share of the list prices.
    price: f64,
}

const USUAL: Region =
    Region { name: "", distance: ms(0), brownout: None, serves: &[CHAT.name, REASONING.name, FAST.name], price: 1.0 };

/// The nearest first. They differ so that each of `report`'s uses has another winner, by a wide margin: the router
/// sends a runner-up too little to tell it from a winner that is only 60 ms ahead.
pub const REGIONS: [Region; 4] = [
    Region { name: "us-east", brownout: Some(BROWNOUT), serves: &[CHAT.name, REASONING.name], ..USUAL },
    Region { name: "us-central", distance: ms(38), ..USUAL },
    Region { name: "eu-west", distance: ms(98), serves: &[REASONING.name], ..USUAL },
    Region { name: "ap-south", distance: ms(207), price: 0.4, ..USUAL },
];

/// Frequent enough to stay in the region's p95, however long the demo runs.
pub const BROWNOUT: Brownout = Brownout {
    begins: Duration::from_secs(20),
    lasts: Duration::from_secs(20),
    period: Duration::from_secs(60),
    queueing: ms(1200),
    refusals: 0.1,
};

/// Steadier than real providers, so that a minute of traffic is enough to rank by p95.
const NOISE: Noise = Noise { seed: 0, tail: 1.25, failures: 0.003, invalid_tool_calls: 0.02 };

pub const CHAT: Model = Model {
    name: "sim-chat",
    first_token: ms(150),
    prefill: ms(8),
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
/// It thinks before it answers, so its first token is the soonest and its first visible one is not.
pub const FAST: Model = Model {
    name: "sim-fast",
    first_token: ms(50),
    prefill: ms(4),
    tokens_per_second: 1600.0,
    reasoning_tokens: 500,
    answer_tokens: 120,
};

/// With their input and output prices, in dollars per million tokens.
pub const MODELS: [(Model, f64, f64); 3] = [(CHAT, 0.4, 1.6), (REASONING, 1.1, 4.4), (FAST, 0.1, 0.4)];

/// The regions refuse it, which gives the traffic a few errors that are the application's own.
pub const UNSUPPORTED_FIELD: &str = "logit_bias";

/// Small enough to leave running in a container.
const RETENTION: Retention = Retention { max_age: Duration::from_secs(24 * 3600), max_bytes: 256 << 20 };

impl Region {
    /// With their prices here.
    fn models(&self) -> impl Iterator<Item = (Model, f64, f64)> {
        let served = MODELS.into_iter().filter(|(model, ..)| self.serves.contains(&model.name));
        served.map(|(model, input, output)| (model, input * self.price, output * self.price))
    }

    fn provider(&self, seed: u64) -> Provider {
        Provider {
            models: self.models().map(|(model, ..)| model).collect(),
            distance: self.distance,
            noise: Some(Noise { seed, ..NOISE }),
            brownout: self.brownout,
            unsupported: vec![UNSUPPORTED_FIELD],
        }
    }
}

/// The running providers. Dropping this stops them.
pub struct Regions(Vec<Running>);

impl Regions {
    pub fn start() -> std::io::Result<Self> {
        REGIONS.iter().map(|region| region.provider(rand::random()).start()).collect::<Result<_, _>>().map(Self)
    }

    pub fn config(&self) -> Result<Config, Box<dyn Error + Send + Sync>> {
        let mut text = String::new();
        for (region, running) in REGIONS.iter().zip(&self.0) {
            let (Region { name, serves, .. }, url) = (region, running.url());
            writeln!(text, "[upstreams.{name}]\nurl = '{url}'\nregion = '{name}'")?;
            writeln!(text, "serves = {serves:?}\npass_client_key = false")?;
            for (Model { name, .. }, input, output) in region.models() {
                let prices = format!("input_price = {input}, cached_input_price = {}", input / 4.0);
                writeln!(text, "models.{name} = {{ {prices}, output_price = {output} }}")?;
            }
        }
        let all = REGIONS.map(|region| region.name);
        let (all, nearest) = (&all[..], &all[..1]);
        for (route, upstreams) in [
            ("name = 'voice'\nprefix = '/voice'\nobjective = 'ttfv'\nhedge = true\nslo = { ttft_p95 = '500ms' }", all),
            ("name = 'batch'\nprefix = '/batch'\nobjective = 'cost'\nslo = { e2e_p95 = '30s' }", all),
            ("name = 'direct'\nprefix = '/direct'", nearest),
            ("name = 'chat'\nobjective = 'ttft'\nslo = { ttft_p95 = '1s' }", all),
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

#[cfg(test)]
mod tests;
