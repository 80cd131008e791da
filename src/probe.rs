//! Small requests on a timer to upstreams that have had no traffic, so that the router knows them before it needs them.

mod schedule;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use schedule::{Pair, Schedule};

use crate::bench::{Caller, Prompt, failure};
use crate::config::Config;
use crate::measure::{Outcome, Source};
use crate::proxy::{Direct, Sent};
use crate::queue::lock;
use crate::route::Router;

/// How often the configuration and the router are consulted, and so the shortest interval.
const TICK: Duration = Duration::from_secs(1);
/// For the first token, and for each piece after it.
const TIMEOUT: Duration = Duration::from_secs(30);
/// For an upstream that ignores the limit on its answer.
const LONGEST_PROBE: Duration = Duration::from_secs(90);

/// Runs until it is dropped. It follows reloads, so it is started once, whether probes are on or not.
pub async fn start(config: Arc<ArcSwap<Config>>, router: Arc<Mutex<Router>>, direct: Direct) {
    let mut current = config.load_full();
    let schedule = Mutex::new(Schedule::default());
    let mut callers = HashMap::<Pair, Arc<Caller>>::new();
    let mut open = FuturesUnordered::new();
    let mut tick = tokio::time::interval(TICK);
    tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some((pair, sent)) = open.next() => conclude(pair, sent, &current, &mut lock(&schedule)),
            _ = tick.tick() => {
                let before = std::mem::replace(&mut current, config.load_full());
                if !Arc::ptr_eq(&before, &current) {
                    // A name may now stand for another server, or have another key.
                    callers.clear();
                    lock(&schedule).reloaded(&current);
                }
                let due = due(&current, &router, &mut lock(&schedule));
                for pair in due {
                    let new_caller = || Arc::new(Caller::new(pair.upstream.clone(), pair.model.clone(), Source::Probe));
                    let caller = callers.entry(pair.clone()).or_insert_with(new_caller).clone();
                    open.push(probe(pair, caller, &direct, &config, &schedule));
                }
            }
        }
    }
}

fn due(config: &Config, router: &Mutex<Router>, schedule: &mut Schedule) -> Vec<Pair> {
    if config.probes.is_none() {
        return Vec::new();
    }
    let now = Instant::now();
    let states = lock(router).upstream_states(now);
    let idle_for = |pair: &Pair| {
        // An upstream that asked for a pause gets it from probes too.
        let is_resting = states.iter().any(|state| state.name == pair.upstream && state.cooling_down);
        if is_resting { Some(Duration::ZERO) } else { lock(router).idle_for(&pair.upstream, &pair.model, now) }
    };
    schedule.take_due(config, idle_for, now, Timestamp::now())
}

async fn probe(
    pair: Pair,
    caller: Arc<Caller>,
    direct: &Direct,
    config: &ArcSwap<Config>,
    schedule: &Mutex<Schedule>,
) -> (Pair, Option<Sent>) {
    let prompt = Prompt::tiny();
    let is_under_cap = || lock(schedule).take_request(&config.load(), &pair);
    let asked = caller.ask_within(direct, &prompt, rand::random(), TIMEOUT, is_under_cap);
    let sent = tokio::time::timeout(LONGEST_PROBE, asked).await.ok();
    (pair, sent)
}

fn conclude(pair: Pair, sent: Option<Sent>, config: &Config, schedule: &mut Schedule) {
    let upstream = config.upstreams.iter().find(|upstream| upstream.name == pair.upstream);
    let failed = sent.filter(|sent| sent.record.outcome != Outcome::Ok).zip(upstream);
    let Some((sent, upstream)) = failed else { return schedule.ended(&pair) };
    tracing::warn!("a probe of {} on {} failed: {}", pair.model, pair.upstream, failure(&sent, upstream));
    // Only clients have a key for this one, and a probe must not borrow theirs.
    if upstream.key.is_none() && matches!(sent.record.status, Some(401 | 403)) {
        schedule.give_up(&pair);
    } else {
        schedule.ended(&pair);
    }
}

#[cfg(test)]
mod tests;
