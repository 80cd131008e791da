//! Observations to a choice: estimates, objectives, health, budgets and affinity. No I/O and no clock.

mod call;
mod explanation;

use std::time::{Duration, Instant};

pub use call::{Choice, Demand, Next, Placement, Refusal, Report, Warm};
pub use explanation::{Condition, Explanation, MemberView, Prediction, RouteView, UpstreamState};

use crate::config::Config;
use crate::measure::{Reason, Text};

/// Takes each route's upstreams in order.
pub struct Router {
    config: Config,
}

/// One request's way through its route.
#[derive(Debug)]
pub struct Plan {
    untried: Vec<Text>,
    searching: bool,
}

/// One open attempt. Give it to [`Router::finish`] exactly once.
#[derive(Debug)]
pub struct Ticket(());

impl Plan {
    /// Whether some upstream is left that this request could move to.
    pub fn has_alternatives(&self) -> bool {
        !self.untried.is_empty()
    }

    /// The request names stored state whose home is not known, so 400 and 404 mean "ask the next".
    pub fn is_searching(&self) -> bool {
        self.searching
    }
}

impl Router {
    pub fn new(config: &Config, _seed: u64) -> Self {
        Self { config: config.clone() }
    }

    pub fn reconfigure(&mut self, config: &Config) {
        self.config = config.clone();
    }

    pub fn begin(&mut self, demand: &Demand<'_>, now: Instant) -> Result<(Plan, Choice), Refusal> {
        let route = self.config.routes.iter().filter(|route| route.name == demand.route);
        let mut untried: Vec<Text> = route
            .flat_map(|route| route.upstreams.iter().chain(&route.fallback))
            .map(|&index| &self.config.upstreams[index])
            .filter(|upstream| demand.model.is_none_or(|model| upstream.serves(model)))
            .map(|upstream| upstream.name.clone())
            .collect();
        match demand.placement {
            Placement::First => untried.truncate(1),
            Placement::Exactly(name) => untried = vec![name.into()],
            Placement::Balanced | Placement::Stored(_) => {}
        }
        let mut plan = Plan { untried, searching: matches!(demand.placement, Placement::Stored(_)) };
        let choice = self.next(&mut plan, Next::Failover, demand.warm, now).ok_or(Refusal::NoUpstreamServesModel)?;
        let reason = if plan.has_alternatives() { Reason::Best } else { Reason::Only };
        Ok((plan, Choice { reason, ..choice }))
    }

    pub fn next(&mut self, plan: &mut Plan, _why: Next, _warm: Warm<'_>, _now: Instant) -> Option<Choice> {
        let upstream = plan.has_alternatives().then(|| plan.untried.remove(0))?;
        let reason = Reason::Failover;
        Some(Choice { ticket: Ticket(()), upstream, reason, predicted: None, hedge_after: None, in_flight: 0 })
    }

    pub fn dialled(&mut self, _ticket: &Ticket, _took: Duration) {}

    pub fn first_token(&mut self, _ticket: &Ticket, _now: Instant) {}

    pub fn first_visible(&mut self, _ticket: &Ticket, _now: Instant) {}

    pub fn remember(&mut self, _ticket: &Ticket, _stored_id: &str) {}

    pub fn finish(&mut self, _ticket: Ticket, _report: &Report, _now: Instant) {}

    pub fn explain(&self, _now: Instant) -> Explanation {
        Explanation::default()
    }

    pub fn upstream_states(&self, _now: Instant) -> Vec<UpstreamState> {
        Vec::new()
    }

    /// Since an attempt for this model last went to this upstream; `None` if none has.
    pub fn idle_for(&self, _upstream: &str, _model: &str, _now: Instant) -> Option<Duration> {
        None
    }
}

#[cfg(feature = "unstable-internals")]
pub mod unstable {}
