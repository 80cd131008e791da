//! Carries a plan out.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;

use super::caller::{Caller, failure};
use super::plan::{Case, Plan, Turn};
use super::prompt::Prompt;
use super::results::Run;
use crate::measure::{Outcome, Record, Source};
use crate::proxy::{Direct, Sent};

/// One measured request.
pub struct Sample {
    pub target: usize,
    pub case: Case,
    pub record: Record,
    /// The time by which it lengthened its turn. Over a case these add up to the time that the target was busy.
    pub busy: Duration,
}

pub struct Runner<'a> {
    plan: &'a Plan,
    run: &'a Run,
    direct: Direct,
    callers: Vec<Caller>,
    timeout: Duration,
    progress: &'a ProgressBar,
    /// Keyed anew for each run, so that no run meets the caches that an earlier one filled.
    tags: RandomState,
}

impl<'a> Runner<'a> {
    pub fn new(plan: &'a Plan, run: &'a Run, direct: Direct, timeout: Duration, progress: &'a ProgressBar) -> Self {
        let targets = plan.targets.iter();
        let callers =
            targets.map(|target| Caller::new(target.upstream.name.clone(), target.model.clone(), Source::Bench));
        Self { plan, run, direct, callers: callers.collect(), timeout, progress, tags: RandomState::new() }
    }

    /// Hands over each sample as it ends, so that dropping this future loses only what is in flight.
    pub async fn run(&self, mut keep: impl FnMut(Sample)) -> Result<(), String> {
        self.warm_up().await?;
        let mut has_failed = vec![false; self.callers.len()];
        for Turn { target, case, runs } in self.plan.turns(&mut rand::rng()) {
            self.progress.set_message(self.plan.name(case));
            let ask = |run| {
                // The same for a warm request as for its cold twin, and different for every other.
                let tag = self.tags.hash_one((target, Case { warm: false, ..case }, run));
                self.callers[target].ask(&self.direct, self.plan.prompt(case, run), tag, self.timeout)
            };
            let mut answers = stream::iter(runs).map(ask).buffer_unordered(case.concurrency);
            let mut last_end = Instant::now();
            while let Some(sent) = answers.next().await {
                if sent.record.outcome != Outcome::Ok && !std::mem::replace(&mut has_failed[target], true) {
                    self.warn("a request", target, &sent);
                }
                let busy = std::mem::replace(&mut last_end, Instant::now()).elapsed();
                keep(Sample { target, case, record: self.labelled(sent.record, target, case), busy });
                self.progress.inc(1);
            }
        }
        Ok(())
    }

    /// Loads the model, settles the dialect and opens the connections. Fails only if no target can work at all.
    async fn warm_up(&self) -> Result<(), String> {
        self.progress.set_message("warm-up");
        let (prompt, connections) = (Prompt::tiny(), self.plan.connections());
        let mut hopeless = 0;
        for (target, caller) in self.callers.iter().enumerate() {
            let ask = |run: usize| caller.ask(&self.direct, &prompt, self.tags.hash_one((target, run)), self.timeout);
            let answers = stream::iter(0..self.plan.warm_up * connections).map(ask).buffer_unordered(connections);
            let answers: Vec<_> = answers.inspect(|_| self.progress.inc(1)).collect().await;
            if let Some(failed) = answers.iter().find(|sent| sent.record.outcome != Outcome::Ok) {
                self.warn("the warm-up", target, failed);
                hopeless += usize::from(answers.iter().all(|sent| will_fail_again(&sent.record)));
            }
        }
        if hopeless == self.callers.len() {
            Err("no target answered its warm-up, so nothing was measured".into())
        } else {
            Ok(())
        }
    }

    fn labelled(&self, record: Record, target: usize, case: Case) -> Record {
        Record {
            run: Some(self.run.id.clone()),
            case: Some(self.plan.name(case).into()),
            app: Some(self.run.location.clone()),
            upstream: Some(self.plan.targets[target].upstream.name.clone()),
            ..record
        }
    }

    fn warn(&self, what: &str, target: usize, sent: &Sent) {
        let target = &self.plan.targets[target];
        self.progress
            .suspend(|| eprintln!("warning: {what} to {} failed: {}", target.label(), failure(sent, &target.upstream)));
    }
}

fn will_fail_again(record: &Record) -> bool {
    record.outcome == Outcome::Unreachable || matches!(record.status, Some(400..=405 | 422))
}
