//! The demo's applications. Each holds conversations with the proxy, as a real one would.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http_body_util::BodyExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::regions::{CHAT, FAST, REASONING, UNSUPPORTED_FIELD};
use crate::config::{Limits, Upstream};
use crate::upstream::{Pool, Target};

/// Per application. On a starved machine the traffic then thins out instead of piling up.
const OPEN_CONVERSATIONS: usize = 64;
const IMPATIENT_SHARE: f64 = 0.01;
const MALFORMED_SHARE: f64 = 0.002;
const RETRIES: u32 = 1;
const TURN_TOKENS: usize = 150;

pub struct App {
    /// Also its key.
    pub name: &'static str,
    prefix: &'static str,
    conversations_per_second: f64,
    turns: u32,
    /// Of the first turn, evenly spread on a logarithmic scale.
    prompt_tokens: Range<f64>,
    /// With their weights.
    models: &'static [(&'static str, u32)],
    stream: bool,
    /// It offers a tool, and a conversation's calls share a trace.
    agent: bool,
}

pub static APPS: [App; 5] = [
    App {
        name: "voice-agent",
        prefix: "/voice",
        conversations_per_second: 12.0,
        turns: 1,
        prompt_tokens: 100.0..2_000.0,
        models: &[(FAST.name, 1), (CHAT.name, 8), (REASONING.name, 1)],
        stream: true,
        agent: false,
    },
    // Routed traffic flees a brownout, and so hides it from the region's percentiles. This has nowhere to go.
    App {
        name: "phone-line",
        prefix: "/direct",
        conversations_per_second: 6.0,
        turns: 1,
        prompt_tokens: 100.0..2_000.0,
        models: &[(CHAT.name, 1)],
        stream: true,
        agent: false,
    },
    App {
        name: "support-chat",
        prefix: "",
        conversations_per_second: 5.0,
        turns: 2,
        prompt_tokens: 200.0..3_500.0,
        models: &[(FAST.name, 4), (CHAT.name, 4), (REASONING.name, 2)],
        stream: true,
        agent: false,
    },
    App {
        name: "coding-agent",
        prefix: "",
        conversations_per_second: 2.0,
        turns: 3,
        prompt_tokens: 4_000.0..80_000.0,
        models: &[(REASONING.name, 1)],
        stream: true,
        agent: true,
    },
    App {
        name: "summariser",
        prefix: "/batch",
        conversations_per_second: 4.0,
        turns: 1,
        prompt_tokens: 200.0..8_000.0,
        models: &[(FAST.name, 4), (CHAT.name, 1), (REASONING.name, 1)],
        stream: false,
        agent: false,
    },
];

/// Sends traffic to the proxy at `origin` from a thread of its own, for as long as the process lives.
pub fn start_traffic(origin: &str) -> Result<(), Box<dyn Error + Send + Sync>> {
    let proxy = Upstream { url: origin.parse()?, ..Upstream::default() };
    let target = Target::new(&proxy, Limits::default().connect_timeout)?;
    let client = Arc::new(Client { target, pool: Pool::default() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let apps = APPS.iter().map(move |app| app.run(client.clone()));
    std::thread::Builder::new()
        .name("demo-traffic".into())
        .spawn(move || runtime.block_on(async { JoinSet::from_iter(apps).join_all().await }))?;
    Ok(())
}

struct Client {
    target: Target,
    pool: Pool,
}

impl App {
    async fn run(&'static self, client: Arc<Client>) {
        let mut random: SmallRng = rand::make_rng();
        let mut open = JoinSet::new();
        loop {
            while open.try_join_next().is_some() {}
            if open.len() < OPEN_CONVERSATIONS {
                open.spawn(self.converse(client.clone(), SmallRng::from_rng(&mut random)));
            }
            sleep(Duration::from_secs_f64(random.sample::<f64, _>(Exp1) / self.conversations_per_second)).await;
        }
    }

    /// A failure ends the conversation. The proxy has recorded it, which is all that it is for.
    async fn converse(&self, client: Arc<Client>, mut random: SmallRng) -> Option<()> {
        let id: u128 = random.random();
        let mut body = self.opening(id, &mut random)?;
        for _ in 0..self.turns {
            let mut succeeded = None;
            for retry in 0..=RETRIES {
                let path = format!("{}/v1/chat/completions", self.prefix);
                let mut request = Request::post(client.target.uri(&path, None).ok()?)
                    .header(AUTHORIZATION, format!("Bearer {}", self.name))
                    .header(CONTENT_TYPE, "application/json")
                    .header("x-stainless-retry-count", retry);
                if self.agent {
                    request = request.header("traceparent", format!("00-{id:032x}-{:016x}-01", random.random::<u64>()));
                }
                let request = request.body(Bytes::from(body.to_string())).ok()?;
                let patience = if random.random_bool(IMPATIENT_SHARE) { random.random_range(0.1..1.0) } else { 60.0 };
                succeeded = timeout(Duration::from_secs_f64(patience), client.exchange(request)).await.ok().flatten();
                if succeeded.is_some() {
                    break;
                }
            }
            succeeded.filter(|&succeeded| succeeded)?;
            let turn = ["assistant", "user"].map(|role| json!({"role": role, "content": text(TURN_TOKENS)}));
            body["messages"].as_array_mut()?.extend(turn);
        }
        Some(())
    }

    fn opening(&self, id: u128, random: &mut SmallRng) -> Option<Value> {
        let (model, _) = self.models.choose_weighted(random, |(_, weight)| *weight).ok()?;
        let tokens = random.random_range(self.prompt_tokens.start.ln()..self.prompt_tokens.end.ln()).exp();
        // The id comes first, so that only a conversation's own later turns hit the prompt cache.
        let content = format!("{id:x}{}", text(tokens as usize));
        let mut body =
            json!({"model": model, "stream": self.stream, "messages": [{"role": "user", "content": content}]});
        if self.stream {
            body["stream_options"] = json!({"include_usage": true});
        }
        if self.agent {
            body["tools"] = json!([{"type": "function", "function": {"name": "edit_file"}}]);
        }
        if random.random_bool(MALFORMED_SHARE) {
            body[UNSUPPORTED_FIELD] = json!({});
        }
        Some(body)
    }
}

impl Client {
    /// Whether the answer was a success; `None` if it did not arrive whole.
    async fn exchange(&self, request: Request<Bytes>) -> Option<bool> {
        let (response, _) = self.pool.send(&self.target, request).await.ok()?;
        let succeeded = response.status().is_success();
        response.into_body().collect().await.ok()?;
        Some(succeeded)
    }
}

fn text(tokens: usize) -> String {
    " the".repeat(tokens)
}
