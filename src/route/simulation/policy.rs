//! The router and its rivals, behind one interface.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::provider::{Answer, Server};
use super::{Request, Scenario};
use crate::config::{Config, Route, Upstream};
use crate::measure::Outcome;
use crate::route::{Demand, Next, Plan, Report, Router, Ticket};

/// The virtual clock's zero. Only differences from it are ever used.
static ZERO: LazyLock<Instant> = LazyLock::new(Instant::now);

/// All of them move a failed request to another upstream. Only the router has a budget for that, and only it hedges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Router,
    /// Knows every provider's true mean for this request, at this moment.
    Oracle,
    RoundRobin,
    LeastConnections,
    /// The lowest mean of about the last ten results, with 5% of requests sent at random.
    MovingAverage,
}

/// One replica.
pub struct Balancer {
    policy: Policy,
    scenario: Scenario,
    router: Router,
    plans: HashMap<usize, Plan>,
    tried: HashMap<usize, Vec<usize>>,
    in_flight: Vec<u32>,
    averages: Vec<Option<f64>>,
    turn: usize,
    random: SmallRng,
}

pub struct Sent {
    pub server: usize,
    pub hedge_after: Option<f64>,
    ticket: Option<Ticket>,
}

impl Balancer {
    pub fn new(policy: Policy, scenario: &Scenario, seed: u64) -> Self {
        let count = scenario.providers.len();
        let upstreams = (0..count).map(|index| Upstream { name: index.to_string().into(), ..Upstream::default() });
        let Scenario { objective, hedge_budget, .. } = *scenario;
        let route = Route { upstreams: (0..count).collect(), objective, hedge_budget, ..Route::default() };
        let config = Config { upstreams: upstreams.collect(), routes: vec![route], ..Config::default() };
        Self {
            policy,
            scenario: scenario.clone(),
            router: Router::new(&config, seed),
            plans: HashMap::new(),
            tried: HashMap::new(),
            in_flight: vec![0; count],
            averages: vec![None; count],
            turn: 0,
            random: SmallRng::seed_from_u64(seed),
        }
    }

    pub fn choose(
        &mut self,
        id: usize,
        request: &Request,
        why: Option<Next>,
        servers: &[Server],
        now: f64,
    ) -> Option<Sent> {
        let sent = match self.policy {
            Policy::Router => self.ask_router(id, request, why, servers, now)?,
            _ => Sent { server: self.ask_rival(id, request, servers, now)?, hedge_after: None, ticket: None },
        };
        self.in_flight[sent.server] += 1;
        Some(sent)
    }

    pub fn dialled(&mut self, sent: &Sent, seconds: f64) {
        if let Some(ticket) = sent.ticket.as_ref().filter(|_| seconds > 0.0) {
            self.router.dialled(ticket, Duration::from_secs_f64(seconds));
        }
    }

    pub fn first_token(&mut self, sent: &Sent, now: f64) {
        sent.ticket.iter().for_each(|ticket| _ = self.router.first_token(ticket, instant(now)));
    }

    pub fn first_visible(&mut self, sent: &Sent, now: f64) {
        sent.ticket.iter().for_each(|ticket| self.router.first_visible(ticket, instant(now)));
    }

    /// `answer` is `None` for an attempt that lost a hedge.
    pub fn finish(&mut self, sent: Sent, answer: Option<&Answer>, length: u64, wait: f64, now: f64) {
        self.in_flight[sent.server] -= 1;
        let report = match answer {
            None => Report { outcome: Outcome::Cancelled, ..Report::default() },
            Some(Answer { fails: true, .. }) => {
                Report { outcome: Outcome::HttpError, status: Some(503), ..Report::default() }
            }
            Some(answer) => {
                let average = &mut self.averages[sent.server];
                *average = Some(average.map_or(wait, |average| average + 0.2 * (wait - average)));
                let tps = self.scenario.stream.then(|| length as f64 / (answer.end - answer.first_token));
                Report { status: Some(200), output_tokens: Some(length), tps, ..Report::default() }
            }
        };
        sent.ticket.into_iter().for_each(|ticket| _ = self.router.finish(ticket, &report, instant(now)));
    }

    pub fn forget(&mut self, id: usize) {
        self.plans.remove(&id);
        self.tried.remove(&id);
    }

    fn ask_router(
        &mut self,
        id: usize,
        request: &Request,
        why: Option<Next>,
        servers: &[Server],
        now: f64,
    ) -> Option<Sent> {
        let warm = |name: &str| name.parse().is_ok_and(|index: usize| servers[index].is_warm(now));
        let choice = if let Some(why) = why {
            self.router.next(self.plans.get_mut(&id)?, why, &warm, instant(now))?
        } else {
            let demand = Demand {
                model: Some("model"),
                stream: self.scenario.stream,
                prompt_tokens: request.prompt,
                max_output_tokens: self.scenario.caps_answers.then_some(request.length),
                conversation: Some(request.conversation),
                warm: &warm,
                ..Demand::default()
            };
            let (plan, choice) = self.router.begin(&demand, instant(now)).ok()?;
            self.plans.insert(id, plan);
            choice
        };
        let hedge_after = choice.hedge_after.map(|after| after.as_secs_f64());
        Some(Sent { server: choice.upstream.parse().ok()?, hedge_after, ticket: Some(choice.ticket) })
    }

    fn ask_rival(&mut self, id: usize, request: &Request, servers: &[Server], now: f64) -> Option<usize> {
        let (tried, count) = (self.tried.entry(id).or_default(), servers.len());
        self.turn += usize::from(tried.is_empty());
        let is_random = self.random.random_bool(0.05);
        let in_turn = (0..count).map(|offset| (self.turn + offset) % count).filter(|index| !tried.contains(index));
        let scored = in_turn.map(|index| {
            let score = match self.policy {
                Policy::Oracle => {
                    let truth = servers[index].truth(request, now);
                    if truth.fails { f64::MAX } else { self.scenario.judge(&truth, now) }
                }
                Policy::LeastConnections => self.in_flight[index].into(),
                Policy::MovingAverage if is_random => self.random.random(),
                Policy::MovingAverage => self.averages[index].unwrap_or(0.0),
                Policy::RoundRobin | Policy::Router => 0.0,
            };
            (index, score)
        });
        let (index, _) = scored.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        tried.push(index);
        Some(index)
    }
}

fn instant(seconds: f64) -> Instant {
    *ZERO + Duration::from_secs_f64(seconds)
}
