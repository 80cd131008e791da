//! What will be sent, in which order, and the most that it can cost. No I/O.

use std::ops::Range;

use rand::Rng;
use rand::seq::SliceRandom;

use super::prompt::Prompt;
use crate::config::{Prices, Upstream, quote};
use crate::measure::Text;

/// Every record of a run is held in memory until its end.
const MAX_REQUESTS: usize = 200_000;
/// Under concurrency a target keeps its turn for this many requests per slot: long enough that most of them meet a
/// steady load, short enough that the targets still alternate.
const WAVES_A_TURN: usize = 3;

pub struct Plan {
    pub targets: Vec<Target>,
    pub workloads: Vec<Workload>,
    pub concurrency: Vec<usize>,
    pub runs: usize,
    /// Small requests per target and connection before anything is measured.
    pub warm_up: usize,
    /// Whether each request is sent a second time, to meet the prompt cache that the first one filled.
    pub warm_cache: bool,
}

/// One model on one upstream.
pub struct Target {
    pub upstream: Upstream,
    pub model: Text,
}

/// Prompts that are measured together. Run `n` asks prompt `n`, starting over when they run out.
pub struct Workload {
    pub name: String,
    pub prompts: Vec<Prompt>,
}

/// The conditions under which targets are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub workload: usize,
    pub concurrency: usize,
    pub warm: bool,
}

/// Requests that one target gets while the others wait.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub target: usize,
    pub case: Case,
    pub runs: Range<usize>,
}

impl Target {
    /// Each model on each upstream that serves it.
    pub fn all(upstreams: &[Upstream], models: &[Text]) -> Result<Vec<Self>, String> {
        let mut targets = Vec::new();
        for model in models {
            let before = targets.len();
            let serving = upstreams.iter().filter(|upstream| upstream.serves(model));
            targets.extend(serving.map(|upstream| Self { upstream: upstream.clone(), model: model.clone() }));
            if targets.len() == before {
                return Err(format!("no upstream serves {}. Add it to an upstream's `serves`", quote(model)));
            }
        }
        Ok(targets)
    }

    pub fn label(&self) -> String {
        format!("{} on {}", self.model, self.upstream.name)
    }

    pub fn prices(&self) -> Option<Prices> {
        self.upstream.prices(&self.model)
    }
}

impl Plan {
    pub fn within_bounds(self) -> Result<Self, String> {
        match self.measured_requests() + self.warm_up_requests() {
            ..=MAX_REQUESTS => Ok(self),
            requests => Err(format!("that makes {requests} requests, and {MAX_REQUESTS} is the most. Lower --runs")),
        }
    }

    pub fn cases(&self) -> Vec<Case> {
        let caches = if self.warm_cache { &[false, true][..] } else { &[false] };
        let pairs = (0..self.workloads.len()).flat_map(|workload| self.concurrency.iter().map(move |&n| (workload, n)));
        pairs
            .flat_map(|(workload, concurrency)| caches.iter().map(move |&warm| Case { workload, concurrency, warm }))
            .collect()
    }

    /// The name that records carry, by which two runs are matched.
    pub fn name(&self, case: Case) -> String {
        let load = if case.concurrency > 1 { format!(" x{}", case.concurrency) } else { String::new() };
        format!("{}{load}{}", self.workloads[case.workload].name, if case.warm { " warm" } else { "" })
    }

    /// Whole waves, so that no request is measured at less than its case's concurrency for want of company.
    pub fn runs_of(&self, case: Case) -> usize {
        self.runs.next_multiple_of(case.concurrency)
    }

    pub fn prompt(&self, case: Case, run: usize) -> &Prompt {
        let prompts = &self.workloads[case.workload].prompts;
        &prompts[run % prompts.len()]
    }

    pub fn connections(&self) -> usize {
        self.concurrency.iter().copied().max().unwrap_or(1)
    }

    pub fn measured_requests(&self) -> usize {
        self.targets.len() * self.cases().into_iter().map(|case| self.runs_of(case)).sum::<usize>()
    }

    pub fn warm_up_requests(&self) -> usize {
        self.targets.len() * self.warm_up * self.connections()
    }

    /// In US dollars, if every answer runs to its limit and no cache gives a discount. `None` without prices.
    pub fn most_cost(&self, target: &Target) -> Option<f64> {
        let prices = target.prices()?;
        let input_price = prices.input.max(prices.cache_write).max(prices.cached_input);
        let cost = |prompt: &Prompt| {
            (prompt.max_input_tokens as f64 * input_price + f64::from(prompt.max_output_tokens) * prices.output) / 1e6
        };
        let measured = self.cases().into_iter().flat_map(|case| (0..self.runs_of(case)).map(move |run| (case, run)));
        let warm_up = (self.warm_up * self.connections()) as f64 * cost(&Prompt::tiny());
        Some(warm_up + measured.map(|(case, run)| cost(self.prompt(case, run))).sum::<f64>())
    }

    /// Rounds in which every target takes a turn at a case, in a new random order each time. Whatever drifts during
    /// the run then falls on all alike, and a run that is cut short has about as much of each.
    pub fn turns(&self, random: &mut impl Rng) -> Vec<Turn> {
        let mut cold: Vec<_> = self.cases().into_iter().filter(|case| !case.warm).collect();
        let mut targets: Vec<_> = (0..self.targets.len()).collect();
        let mut turns = Vec::new();
        for round in 0..self.runs {
            cold.shuffle(random);
            for &case in &cold {
                let length = if case.concurrency == 1 { 1 } else { case.concurrency * WAVES_A_TURN };
                let runs = round * length..self.runs_of(case).min((round + 1) * length);
                targets.shuffle(random);
                for &target in targets.iter().filter(|_| !runs.is_empty()) {
                    turns.push(Turn { target, case, runs: runs.clone() });
                    if self.warm_cache {
                        turns.push(Turn { target, case: Case { warm: true, ..case }, runs: runs.clone() });
                    }
                }
            }
        }
        turns
    }
}

#[cfg(test)]
mod tests;
