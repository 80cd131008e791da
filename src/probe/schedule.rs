//! Which probes are due. No I/O and no clock.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::config::{Config, Route};
use crate::measure::Text;

const DAY_SECONDS: i64 = 24 * 3600;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pair {
    pub upstream: Text,
    pub model: Text,
}

#[derive(Default)]
pub struct Schedule {
    latest: HashMap<Pair, Latest>,
    day: i64,
    /// By upstream. A reload does not reset it.
    sent_today: HashMap<Text, u32>,
}

struct Latest {
    sent: Instant,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Open,
    Ended,
    GivenUp,
}

impl Schedule {
    /// Counts what it returns as sent. `idle_for` gives the time since a pair's last request, if it has had one.
    pub fn take_due(
        &mut self,
        config: &Config,
        idle_for: impl Fn(&Pair) -> Option<Duration>,
        now: Instant,
        wall_clock: Timestamp,
    ) -> Vec<Pair> {
        let Some(probes) = &config.probes else { return Vec::new() };
        let day = wall_clock.as_second().div_euclid(DAY_SECONDS);
        if day > self.day {
            self.day = day;
            self.sent_today.clear();
        }
        let mut due = routed_pairs(config);
        due.retain(|pair| {
            let has_rested = |latest: &Latest| latest.state == State::Ended && now - latest.sent >= probes.interval;
            self.latest.get(pair).is_none_or(has_rested) && idle_for(pair).is_none_or(|idle| idle >= probes.interval)
        });
        // The longest unprobed first, so that a tight cap does not always go to the same model.
        due.sort_by_key(|pair| self.latest.get(pair).map(|latest| latest.sent));
        due.retain(|pair| self.take_request(config, pair));
        self.latest.extend(due.iter().map(|pair| (pair.clone(), Latest { sent: now, state: State::Open })));
        due
    }

    /// Counts one request against its upstream's cap, if that has room for it.
    pub fn take_request(&mut self, config: &Config, pair: &Pair) -> bool {
        let sent = self.sent_today.entry(pair.upstream.clone()).or_default();
        let is_allowed = config.probes.as_ref().is_some_and(|probes| *sent < probes.daily_cap);
        *sent += u32::from(is_allowed);
        is_allowed
    }

    pub fn ended(&mut self, pair: &Pair) {
        self.set(pair, State::Ended);
    }

    /// Until the next reload.
    pub fn give_up(&mut self, pair: &Pair) {
        self.set(pair, State::GivenUp);
    }

    pub fn reloaded(&mut self, config: &Config) {
        let wanted = routed_pairs(config);
        self.latest.retain(|pair, latest| latest.state != State::GivenUp && wanted.contains(pair));
    }

    fn set(&mut self, pair: &Pair, state: State) {
        if let Some(latest) = self.latest.get_mut(pair) {
            latest.state = state;
        }
    }
}

/// Each probed model on each upstream that a request for it could reach.
fn routed_pairs(config: &Config) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for model in config.probes.iter().flat_map(|probes| &probes.models) {
        let takes_model =
            |route: &&Route| route.models.is_empty() || route.models.iter().any(|pattern| pattern.matches(model));
        let members =
            config.routes.iter().filter(takes_model).flat_map(|route| route.upstreams.iter().chain(&route.fallback));
        for (index, upstream) in config.upstreams.iter().enumerate() {
            if upstream.serves(model) && members.clone().any(|&member| member == index) {
                pairs.push(Pair { upstream: upstream.name.clone(), model: model.clone() });
            }
        }
    }
    pairs
}
