//! The router through the interface that the proxy uses, on a virtual clock.

mod affinity;
mod failures;
mod objectives;
mod placement;

use std::time::Duration;

use super::*;
use crate::config::{HeldKey, Objective, Route};
use crate::measure::{Outcome, Reason};

const ANSWERED: Report = Report {
    outcome: Outcome::Ok,
    status: Some(200),
    retry_after: None,
    output_tokens: Some(20),
    tps: Some(100.0),
    input_tokens: None,
    cached_tokens: None,
    client_held_back: false,
};

struct Rig {
    router: Router,
    now: Instant,
}

/// One route over upstreams with these one-letter names, whose keys the proxy holds.
fn pool(names: &str, objective: Objective) -> Config {
    let key = HeldKey { header: http::header::AUTHORIZATION, value: http::HeaderValue::from_static("key") };
    let upstream =
        |name: char| config::Upstream { name: name.to_string().into(), key: Some(key.clone()), ..Default::default() };
    let route = Route { upstreams: (0..names.len()).collect(), objective, ..Route::default() };
    Config { upstreams: names.chars().map(upstream).collect(), routes: vec![route], ..Config::default() }
}

fn ask() -> Demand<'static> {
    Demand { model: Some("m"), prompt_tokens: 100, ..Demand::default() }
}

fn refused(status: u16, retry_after: Option<u64>) -> Report {
    let retry_after = retry_after.map(Duration::from_secs);
    Report { outcome: Outcome::HttpError, status: Some(status), retry_after, ..Report::default() }
}

fn ended(outcome: Outcome) -> Report {
    Report { outcome, ..Report::default() }
}

/// The waits of `a` and of every other upstream, in milliseconds.
fn waits(a: u64, others: u64) -> impl Fn(&str) -> u64 {
    move |name| if name == "a" { a } else { others }
}

impl Rig {
    fn new(config: &Config) -> Self {
        Self { router: Router::new(config, 1), now: Instant::now() }
    }

    fn pass(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
    }

    fn begin(&mut self, demand: &Demand<'_>) -> (Plan, Choice) {
        self.router.begin(demand, self.now).unwrap()
    }

    fn next(&mut self, plan: &mut Plan, why: Next) -> Option<Choice> {
        self.router.next(plan, why, &|_| true, self.now)
    }

    /// These three end an attempt, and say where it went and why.
    fn end(&mut self, choice: Choice, report: &Report) -> (Text, Reason) {
        self.router.finish(choice.ticket, report, self.now);
        (choice.upstream, choice.reason)
    }

    fn answer(&mut self, choice: Choice, millis: u64) -> (Text, Reason) {
        self.pass(millis);
        self.router.first_visible(&choice.ticket, self.now);
        self.pass(200);
        self.end(choice, &ANSWERED)
    }

    fn serve(&mut self, demand: &Demand<'_>, wait: impl Fn(&str) -> u64) -> (Text, Reason) {
        let (_, choice) = self.begin(demand);
        let millis = wait(&choice.upstream);
        self.answer(choice, millis)
    }

    /// How many of 100 requests, one after the other, go to `a`.
    fn count_to_a(&mut self, demand: &Demand<'_>, wait: impl Fn(&str) -> u64) -> usize {
        (0..100).filter(|_| self.serve(demand, &wait).0 == "a").count()
    }

    /// Where a request would go. It is dropped before anything can be learned from it.
    fn peek(&mut self, demand: &Demand<'_>) -> Text {
        let (_, choice) = self.begin(demand);
        self.end(choice, &ended(Outcome::Shutdown)).0
    }

    fn fail(&mut self, demand: &Demand<'_>, report: &Report) -> Text {
        let (_, choice) = self.begin(demand);
        self.pass(1);
        self.end(choice, report).0
    }

    fn view(&self, member: usize) -> MemberView {
        self.router.explain(self.now).routes.swap_remove(0).upstreams.swap_remove(member)
    }
}

/// Each scenario's first seeds, as many as make a few thousand requests. The benchmark runs far more.
fn within_bars(scenarios: impl Iterator<Item = simulation::Scenario>) {
    use simulation::{Policy, run};
    for scenario in scenarios {
        let seeds = (3000.0 / scenario.requests()).clamp(1.0, 20.0) as u64;
        let runs = |policy| (0..seeds).map(|seed| run(&scenario, policy, seed)).collect::<Vec<_>>();
        let (ours, oracle) = (runs(Policy::Router), runs(Policy::Oracle));
        let [ours_total, oracle_total] = [&ours, &oracle].map(|all| all.iter().map(|it| it.mean()).sum::<f64>());
        let (name, regret) = (scenario.name, ours_total / oracle_total);
        assert!(regret <= scenario.bar, "{name}: {regret:.3} times the oracle's wait");
        for tally in ours {
            assert_eq!(tally.failed, 0, "{name}");
            assert!(tally.attempts as f64 <= 1.12 * tally.requests() as f64, "{name}: {} attempts", tally.attempts);
            assert!(scenario.p99_bar.is_none_or(|bar| tally.p99() <= bar), "{name}: a p99 of {:.3} s", tally.p99());
        }
    }
}

#[test]
fn half_of_the_scenarios_come_close_to_the_oracle() {
    within_bars(simulation::scenarios().into_iter().step_by(2));
}

#[test]
fn the_other_half_come_close_to_the_oracle() {
    within_bars(simulation::scenarios().into_iter().skip(1).step_by(2));
}

#[test]
fn it_beats_the_usual_policies_on_regions_of_unequal_speed() {
    use simulation::{Policy, run};
    let regions = simulation::scenarios().swap_remove(0);
    let wait = |policy| (0..3).map(|seed| run(&regions, policy, seed).mean()).sum::<f64>();
    let ours = wait(Policy::Router);
    for rival in [Policy::RoundRobin, Policy::LeastConnections, Policy::MovingAverage] {
        assert!(ours < wait(rival), "{rival:?} on {}", regions.name);
    }
}
