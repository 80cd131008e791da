//! What the router costs a request: one choice, and one whole cycle of choosing and learning.
//!
//! `cargo bench --features unstable-internals --bench choose`

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, criterion_group, criterion_main};
use firstlight::unstable::route::{Choice, Config, Demand, Objective, Report, Route, Router, Upstream};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// A router that has learned its upstreams, on a virtual clock.
struct Bench {
    router: Router,
    now: Instant,
    random: SmallRng,
}

impl Bench {
    fn new(upstreams: usize, objective: Objective) -> Self {
        let upstream = |index| Upstream { name: format!("region-{index}").into(), ..Upstream::default() };
        let route = Route { upstreams: (0..upstreams).collect(), objective, ..Route::default() };
        let config =
            Config { upstreams: (0..upstreams).map(upstream).collect(), routes: vec![route], ..Config::default() };
        let mut bench =
            Self { router: Router::new(&config, 1), now: Instant::now(), random: SmallRng::seed_from_u64(1) };
        (0..10_000).for_each(|_| bench.cycle());
        bench
    }

    /// Every request opens a new conversation, which is the most work.
    fn begin(&mut self) -> Choice {
        let (prompt_tokens, conversation) = (self.random.random_range(100..20_000), Some(self.random.random()));
        let demand = Demand { model: Some("gpt-4.1"), prompt_tokens, conversation, ..Demand::default() };
        self.router.begin(&demand, self.now).expect("no upstream has a limit").1
    }

    fn answer(&mut self, choice: Choice) {
        self.router.first_token(&choice.ticket, self.now);
        self.router.first_visible(&choice.ticket, self.now);
        let report = Report { status: Some(200), output_tokens: Some(100), tps: Some(100.0), ..Report::default() };
        self.router.finish(choice.ticket, &report, self.now + Duration::from_secs(1));
    }

    fn cycle(&mut self) {
        let choice = self.begin();
        self.now += Duration::from_micros(self.random.random_range(150_000..300_000));
        self.answer(choice);
    }
}

fn cycles(criterion: &mut Criterion) {
    for (upstreams, objective) in
        [(1, Objective::Ttft), (2, Objective::Ttft), (8, Objective::Ttft), (8, Objective::E2e)]
    {
        let mut bench = Bench::new(upstreams, objective);
        criterion.bench_function(&format!("cycle/{upstreams} upstreams, {objective:?}"), |timer| {
            timer.iter(|| bench.cycle())
        });
    }
}

/// Times `begin` alone, while a steady number of requests wait for their first token.
fn choices(criterion: &mut Criterion) {
    for objective in [Objective::Ttft, Objective::E2e] {
        for in_flight in [1, 1_000, 100_000] {
            let mut bench = Bench::new(8, objective);
            let gap = Duration::from_millis(225) / in_flight;
            let mut open = std::collections::VecDeque::new();
            criterion.bench_function(&format!("choice/8 upstreams, {objective:?}, {in_flight} in flight"), |timer| {
                timer.iter_custom(|count| {
                    let mut spent = Duration::ZERO;
                    for _ in 0..count {
                        let started = Instant::now();
                        let choice = black_box(bench.begin());
                        spent += started.elapsed();
                        open.push_back(choice);
                        bench.now += gap;
                        if open.len() >= in_flight as usize {
                            open.pop_front().into_iter().for_each(|oldest| bench.answer(oldest));
                        }
                    }
                    spent
                });
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(600)).measurement_time(Duration::from_secs(1));
    targets = cycles, choices
}
criterion_main!(benches);
