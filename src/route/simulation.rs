//! The router against simulated providers, on a virtual clock. A run depends on its seed alone.

mod policy;
mod provider;
mod scenarios;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

pub use policy::Policy;
use policy::{Balancer, Sent};
use provider::{Answer, Server};
pub use scenarios::{Scenario, scenarios};

use super::Next;
use crate::config::Objective;

/// The pause between two turns of a conversation, in seconds, and the tokens that each turn adds.
const TURN: (f64, u64) = (5.0, 500);

/// What the clients lived through, after the warm-up.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// In the objective's own terms, in seconds, ascending.
    pub waits: Vec<f64>,
    pub failed: usize,
    pub attempts: usize,
}

impl Tally {
    pub fn mean(&self) -> f64 {
        self.waits.iter().sum::<f64>() / self.waits.len() as f64
    }

    pub fn p99(&self) -> f64 {
        self.waits[self.waits.len() * 99 / 100]
    }

    pub fn requests(&self) -> usize {
        self.waits.len() + self.failed
    }
}

#[derive(Clone, Copy)]
struct Request {
    at: f64,
    replica: usize,
    prompt: u64,
    length: u64,
    conversation: u64,
    /// Seeds its luck, which is then the same under every policy.
    luck: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Arrive,
    Hedge,
    FirstToken,
    FirstVisible,
    End,
}

struct Attempt {
    request: usize,
    server: usize,
    started: f64,
    answer: Answer,
    /// `None` once it has ended.
    sent: Option<Sent>,
    /// The other side of a hedge.
    rival: Option<usize>,
    has_token: bool,
}

struct World<'a> {
    scenario: &'a Scenario,
    requests: Vec<Request>,
    servers: Vec<Server>,
    replicas: Vec<Balancer>,
    attempts: Vec<Attempt>,
    /// Nanoseconds, what happens, and to which request or attempt.
    agenda: BinaryHeap<Reverse<(u64, Step, usize)>>,
    now: f64,
    tally: Tally,
}

pub fn run(scenario: &Scenario, policy: Policy, seed: u64) -> Tally {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut servers: Vec<Server> = scenario.providers.iter().map(|&provider| Server::new(provider)).collect();
    servers.shuffle(&mut random);
    let mut world = World {
        scenario,
        requests: traffic(scenario, &mut random),
        replicas: (0..scenario.replicas).map(|_| Balancer::new(policy, scenario, random.random())).collect(),
        servers,
        attempts: Vec::new(),
        agenda: BinaryHeap::new(),
        now: 0.0,
        tally: Tally::default(),
    };
    (0..world.requests.len()).for_each(|index| world.schedule(world.requests[index].at, Step::Arrive, index));
    while let Some(Reverse((nanos, step, index))) = world.agenda.pop() {
        world.now = nanos as f64 / 1e9;
        world.step(step, index);
    }
    world.tally.waits.sort_by(f64::total_cmp);
    world.tally
}

/// Conversations begin at random, whatever the answers do.
fn traffic(scenario: &Scenario, random: &mut SmallRng) -> Vec<Request> {
    let (mut requests, mut begun) = (Vec::new(), 0.0);
    while begun < scenario.seconds {
        let (conversation, replica) = (random.random(), random.random_range(0..scenario.replicas));
        let prompt = scenario.prompts.choose(random).copied().unwrap_or(0);
        requests.extend((0..scenario.turns).map(|turn| Request {
            at: begun + turn as f64 * TURN.0,
            replica,
            prompt: prompt + turn * TURN.1,
            length: scenario.lengths.choose(random).copied().unwrap_or(1),
            conversation,
            luck: random.random(),
        }));
        if (requests.len() as u64 / scenario.turns).is_multiple_of(scenario.burst) {
            begun += random.sample::<f64, _>(Exp1) * (scenario.turns * scenario.burst) as f64 / scenario.rate;
        }
    }
    requests
}

impl World<'_> {
    fn schedule(&mut self, at: f64, step: Step, index: usize) {
        self.agenda.push(Reverse(((at * 1e9).ceil() as u64, step, index)));
    }

    fn step(&mut self, step: Step, index: usize) {
        if step == Step::Arrive {
            self.send(index, None);
            return;
        }
        let attempt = &mut self.attempts[index];
        let (request, rival) = (attempt.request, attempt.rival);
        let Some(sent) = &attempt.sent else { return };
        let balancer = &mut self.replicas[self.requests[request].replica];
        match step {
            Step::Hedge if !attempt.has_token && rival.is_none() => {
                if let Some(hedge) = self.send(request, Some(Next::Hedge)) {
                    (self.attempts[index].rival, self.attempts[hedge].rival) = (Some(hedge), Some(index));
                }
            }
            Step::FirstToken => {
                attempt.has_token = true;
                balancer.first_token(sent, self.now);
                rival.into_iter().for_each(|loser| self.end(loser, false));
            }
            Step::FirstVisible => balancer.first_visible(sent, self.now),
            Step::End => self.conclude(index),
            Step::Arrive | Step::Hedge => {}
        }
    }

    fn send(&mut self, index: usize, why: Option<Next>) -> Option<usize> {
        let request = self.requests[index];
        let balancer = &mut self.replicas[request.replica];
        let sent = balancer.choose(index, &request, why, &self.servers, self.now)?;
        let (server, hedge_after, attempt) = (sent.server, sent.hedge_after, self.attempts.len());
        let answer = self.servers[server].answer(&request, server as u64, self.now);
        balancer.dialled(&sent, answer.dial);
        self.tally.attempts += usize::from(request.at >= self.scenario.warm_up);
        let (sent, started) = (Some(sent), self.now);
        self.attempts.push(Attempt { request: index, server, started, answer, sent, rival: None, has_token: false });
        if self.scenario.stream && !answer.fails {
            self.schedule(answer.first_token, Step::FirstToken, attempt);
            self.schedule(answer.first_visible, Step::FirstVisible, attempt);
        }
        self.schedule(answer.end, Step::End, attempt);
        hedge_after.into_iter().for_each(|after| self.schedule(self.now + after, Step::Hedge, attempt));
        Some(attempt)
    }

    fn conclude(&mut self, index: usize) {
        self.end(index, true);
        let Attempt { request, answer, rival, .. } = self.attempts[index];
        let is_counted = self.requests[request].at >= self.scenario.warm_up;
        if answer.fails {
            let is_racing = rival.is_some_and(|rival| self.attempts[rival].sent.is_some());
            if is_racing || self.send(request, Some(Next::Failover)).is_some() {
                return;
            }
            self.tally.failed += usize::from(is_counted);
        } else if is_counted {
            self.tally.waits.push(self.scenario.judge(&answer, self.requests[request].at));
        }
        self.replicas[self.requests[request].replica].forget(request);
    }

    fn end(&mut self, index: usize, ran_its_course: bool) {
        let attempt = &mut self.attempts[index];
        let Some(sent) = attempt.sent.take() else { return };
        let request = &self.requests[attempt.request];
        self.servers[attempt.server].in_flight -= 1;
        let answer = ran_its_course.then_some(&attempt.answer);
        let wait = self.scenario.judge(&attempt.answer, attempt.started);
        self.replicas[request.replica].finish(sent, answer, request.length, wait, self.now);
    }
}

impl Scenario {
    /// The time that the objective is about, for a request that began at `since`.
    fn judge(&self, answer: &Answer, since: f64) -> f64 {
        match self.objective {
            _ if !self.stream => answer.end - since,
            Objective::E2e => answer.end - since,
            Objective::Ttfv => answer.first_visible - since,
            Objective::Tps => answer.end - answer.first_token,
            Objective::Ttft | Objective::Cost | Objective::Order => answer.first_token - since,
        }
    }
}
