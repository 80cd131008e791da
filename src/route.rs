//! Observations to a choice: estimates, objectives, health, budgets and affinity. No I/O and no clock.
//!
//! `docs/routing.md` describes the method. A request goes `plan` (where it may go), `choose` (who is usable), `outlook`
//! (what each would give) and `pick` (who gets it); what happens then comes back through `learn` into `forecast`.

mod blame;
mod budget;
mod call;
mod choose;
mod explain;
mod explanation;
mod forecast;
mod health;
mod kind;
mod learn;
mod memory;
mod outlook;
mod pick;
mod plan;
mod pool;
mod recent;
#[cfg(any(test, feature = "unstable-internals"))]
pub mod simulation;
#[cfg(test)]
mod tests;
mod ticket;
mod track;

use std::sync::Arc;
use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use xxhash_rust::xxh3::xxh3_64;

pub use call::{Choice, Demand, HealthChange, Next, Placement, Refusal, Report, Warm};
pub use explanation::{Condition, Explanation, MemberView, Prediction, RouteView, UpstreamState};
pub use memory::{CACHE_LIFE, LONGEST_COOLDOWN, News, stored_key};
pub use plan::Plan;
pub use ticket::Ticket;

use crate::config::{self, Config};
use crate::measure::Text;
use budget::Ledger;
use forecast::Moment;
use health::Breaker;
use kind::{Average, Kinds};
use memory::{Memory, Outbox};
use pool::{Member, Pool};

/// One for the process. Every call takes a time that does not depend on how many requests are in flight.
pub struct Router {
    pools: Vec<Arc<Pool>>,
    /// One for each configured upstream, with nothing else in it.
    probe_pools: Vec<Arc<Pool>>,
    /// Every upstream and route that has been configured since the start. A slot never changes its meaning, so open
    /// plans and tickets outlive a reload.
    upstreams: Vec<Upstream>,
    ledgers: Vec<(Text, Ledger)>,
    kinds: Kinds,
    memory: Memory,
    outbox: Option<Outbox>,
    clock: Clock,
    random: SmallRng,
}

/// What is known about an upstream whatever the model.
#[derive(Default)]
struct Upstream {
    name: Text,
    hash: u64,
    in_flight: u32,
    /// The requests that it has been considered for.
    requests: u64,
    dial: Average,
    /// When some model last found it faster than before.
    sped_up_at: f64,
    breaker: Breaker,
    has_answered: bool,
    /// The model of its last failure.
    last_failed: Option<u64>,
}

/// Turns instants into seconds since the first one.
struct Clock(Option<Instant>);

impl Router {
    pub fn new(config: &Config, seed: u64) -> Self {
        let mut router = Self {
            pools: Vec::new(),
            probe_pools: Vec::new(),
            upstreams: Vec::new(),
            ledgers: Vec::new(),
            kinds: Kinds::default(),
            memory: Memory::default(),
            outbox: None,
            clock: Clock(None),
            random: SmallRng::seed_from_u64(seed),
        };
        router.reconfigure(config);
        router
    }

    /// Keeps what was learned, by the names of upstreams and routes.
    pub fn reconfigure(&mut self, config: &Config) {
        self.pools = config.routes.iter().map(|route| self.pool(config, route, true)).collect();
        let alone = |(index, upstream): (usize, &config::Upstream)| {
            let route = config::Route { name: upstream.name.clone(), upstreams: vec![index], ..Default::default() };
            self.pool(config, &route, false)
        };
        self.probe_pools = config.upstreams.iter().enumerate().map(alone).collect();
    }

    fn pool(&mut self, config: &Config, route: &config::Route, has_ledger: bool) -> Arc<Pool> {
        let members = route.upstreams.iter().chain(&route.fallback).enumerate().map(|(position, &index)| {
            let upstream = &config.upstreams[index];
            Member::new(upstream, self.slot_for(&upstream.name), position >= route.upstreams.len())
        });
        Arc::new(Pool {
            members: members.collect(),
            name: route.name.clone(),
            models: route.models.clone(),
            ledger: has_ledger.then(|| self.ledger_for(&route.name)),
            objective: route.objective,
            slo: route.slo,
            hedge_budget: route.hedge_budget,
        })
    }

    fn slot_of(&self, name: &str) -> Option<usize> {
        self.upstreams.iter().position(|upstream| upstream.name == name)
    }

    fn slot_for(&mut self, name: &Text) -> usize {
        self.slot_of(name).unwrap_or_else(|| {
            self.upstreams.push(Upstream { name: name.clone(), hash: xxh3_64(name.as_bytes()), ..Upstream::default() });
            self.upstreams.len() - 1
        })
    }

    fn ledger_for(&mut self, route: &Text) -> usize {
        self.ledgers.iter().position(|(name, _)| name == route).unwrap_or_else(|| {
            self.ledgers.push((route.clone(), Ledger::default()));
            self.ledgers.len() - 1
        })
    }
}

impl Upstream {
    fn moment(&self, at: f64) -> Moment {
        Moment { at, requests: self.requests }
    }
}

impl Clock {
    fn start(&mut self, now: Instant) -> f64 {
        self.0.get_or_insert(now);
        self.read(now)
    }

    fn read(&self, now: Instant) -> f64 {
        self.0.map_or(0.0, |origin| now.saturating_duration_since(origin).as_secs_f64())
    }
}

#[cfg(feature = "unstable-internals")]
pub mod unstable {
    pub use super::{Choice, Demand, Report, Router, simulation};
    pub use crate::config::{Config, Objective, Route, Upstream};
}
