//! A simulated provider. Times are in seconds.

use std::collections::HashMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::Request;

/// Puts p95 at 2.15 times the median, as real providers show.
const PROVIDER_SPREAD: f64 = 0.465;
/// How long an unused connection stays open.
const KEEP_ALIVE: f64 = 90.0;

#[derive(Clone, Copy)]
pub struct Provider {
    /// The mean wait for the first token, for an empty prompt on an idle server.
    pub wait: f64,
    pub per_1k_tokens: f64,
    /// The standard deviation of the wait's logarithm.
    pub spread: f64,
    /// The share of requests that stall, and for how long.
    pub stalls: (f64, f64),
    pub thinking: f64,
    pub tps: f64,
    /// Requests past this many queue. 0: no limit.
    pub slots: usize,
    /// The part by which each request in flight lengthens the wait.
    pub crowding: f64,
    /// The same for the time between tokens.
    pub batching: f64,
    pub dial: f64,
    /// By the time: a factor on the wait, a factor on the speed, and the share of requests that fail.
    pub slowdown: fn(f64) -> f64,
    pub speed: fn(f64) -> f64,
    pub failures: fn(f64) -> f64,
    pub failure_delay: f64,
}

pub struct Server {
    provider: Provider,
    pub in_flight: u32,
    free_at: Vec<f64>,
    last_used: Option<f64>,
    /// The prompt tokens that it has cached, by conversation.
    cache: HashMap<u64, u64>,
}

/// Points in time, but for `dial`.
#[derive(Clone, Copy)]
pub struct Answer {
    pub dial: f64,
    pub first_token: f64,
    pub first_visible: f64,
    pub end: f64,
    pub fails: bool,
}

impl Provider {
    pub fn waiting(wait: f64) -> Self {
        Self {
            wait,
            per_1k_tokens: 0.0,
            spread: PROVIDER_SPREAD,
            stalls: (0.0, 0.0),
            thinking: 0.0,
            tps: 100.0,
            slots: 0,
            crowding: 0.0,
            batching: 0.0,
            dial: 0.0,
            slowdown: |_| 1.0,
            speed: |_| 1.0,
            failures: |_| 0.0,
            failure_delay: 0.01,
        }
    }
}

impl Server {
    pub fn new(provider: Provider) -> Self {
        Self { provider, in_flight: 0, free_at: vec![0.0; provider.slots], last_used: None, cache: HashMap::new() }
    }

    pub fn is_warm(&self, now: f64) -> bool {
        self.last_used.is_some_and(|used| now - used < KEEP_ALIVE)
    }

    pub fn answer(&mut self, request: &Request, salt: u64, now: f64) -> Answer {
        let (provider, mut random) = (self.provider, SmallRng::seed_from_u64(request.luck ^ salt));
        let mut around = |spread: f64| (spread * random.sample::<f64, _>(StandardNormal) - spread * spread / 2.0).exp();
        let (wait_luck, thinking_luck, speed_luck) = (around(provider.spread), around(provider.spread), around(0.15));
        let stall = if random.random_bool(provider.stalls.0) { provider.stalls.1 } else { 0.0 };
        let dial = if self.is_warm(now) { 0.0 } else { provider.dial };
        let wait = dial + self.wait(request, self.in_flight, now) * wait_luck + stall;
        let streaming = self.streaming(request, self.in_flight, now) * speed_luck;
        self.in_flight += 1;
        self.last_used = Some(now);
        if random.random_bool((provider.failures)(now)) {
            let end = now + dial + provider.failure_delay;
            return Answer { dial, first_token: end, first_visible: end, end, fails: true };
        }
        self.cache.insert(request.conversation, request.prompt);
        let slot = self.free_at.iter_mut().min_by(|a, b| a.total_cmp(b));
        let first_token = slot.as_ref().map_or(now, |free_at| free_at.max(now)) + wait;
        let first_visible = first_token + provider.thinking * thinking_luck;
        let end = first_visible + streaming;
        slot.into_iter().for_each(|free_at| *free_at = end);
        Answer { dial, first_token, first_visible, end, fails: false }
    }

    /// What an oracle knows: the mean answer, with the delay that the request causes to others added to its own.
    pub fn truth(&self, request: &Request, now: f64) -> Answer {
        let provider = self.provider;
        let queue = self.free_at.iter().copied().reduce(f64::min).map_or(0.0, |free_at| (free_at - now).max(0.0));
        // Whoever queues keeps the queue alive for those behind, so the oracle does so only as a last resort.
        let queue = if queue > 0.0 { 1000.0 + queue } else { 0.0 };
        let wait = self.wait(request, 2 * self.in_flight, now) + provider.stalls.0 * provider.stalls.1;
        let first_token = now + queue + wait;
        let first_visible = first_token + provider.thinking;
        let end = first_visible + self.streaming(request, 2 * self.in_flight, now);
        Answer { dial: 0.0, first_token, first_visible, end, fails: (provider.failures)(now) > 0.1 }
    }

    fn streaming(&self, request: &Request, load: u32, now: f64) -> f64 {
        let Provider { tps, speed, batching, .. } = self.provider;
        request.length as f64 / (tps * speed(now)) * (1.0 + batching * f64::from(load))
    }

    fn wait(&self, request: &Request, load: u32, now: f64) -> f64 {
        let Provider { wait, per_1k_tokens, crowding, slowdown, .. } = self.provider;
        let fresh = request.prompt.saturating_sub(self.cache.get(&request.conversation).copied().unwrap_or(0));
        (wait + per_1k_tokens * fresh as f64 / 1000.0) * (1.0 + crowding * f64::from(load)) * slowdown(now)
    }
}
