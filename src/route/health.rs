//! Failures: how likely they are, and when to stop sending.

use super::forecast::Moment;

/// Strikes in a row that eject. An error is one; no connection, or a timeout, is two.
const STRIKES: u32 = 5;
const FIRST_PAUSE: f64 = 1.0;
const LONGEST_PAUSE: f64 = 30.0;
/// Successes that wipe out the back-off.
const PROBATION: u32 = 10;
/// A trial that has had no result for this long no longer keeps others out.
const LONGEST_TRIAL: f64 = 120.0;
/// Where failing takes longer than this, a pause is counted in requests too: else, at one request a minute, every
/// request would be a trial.
const SLOW_FAILURE: f64 = 1.0;
const LONGEST_PAUSE_IN_REQUESTS: u64 = 32;

/// Ejects after failures in a row, then lets one trial through after each pause. Pauses double.
#[derive(Default)]
pub struct Breaker {
    strikes: u32,
    /// Answers in a row that broke after their first token.
    breaks: u32,
    ejections: u32,
    successes: u32,
    ejection: Option<Ejection>,
}

struct Ejection {
    since: f64,
    until: Moment,
    trial_sent: Option<f64>,
    /// Its pause is over, but nothing needs it.
    is_spared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    Open,
    /// One trial may go.
    Ajar,
    Shut {
        until: f64,
    },
}

#[derive(Clone, Copy)]
pub struct Failure {
    pub sent: f64,
    pub strikes: u32,
    /// It came after the first token, so the client saw it.
    pub is_break: bool,
    /// From 0 to 1. Spreads out the trials of replicas that saw the same outage.
    pub jitter: f64,
}

impl Breaker {
    pub fn gate(&self, now: Moment) -> Gate {
        match self.ejection {
            None => Gate::Open,
            Some(Ejection { until, trial_sent, .. }) => {
                let is_on_trial = trial_sent.is_some_and(|sent| now.at - sent < LONGEST_TRIAL);
                let is_over = now.at >= until.at && now.requests >= until.requests;
                if is_over && !is_on_trial { Gate::Ajar } else { Gate::Shut { until: until.at } }
            }
        }
    }

    /// Whether an attempt is out that will decide.
    pub fn is_on_trial(&self) -> bool {
        self.ejection.as_ref().is_some_and(|ejection| ejection.trial_sent.is_some())
    }

    /// A standby gets no trial until it is needed, and until then nothing is known against it.
    pub fn spare(&mut self) {
        if let Some(ejection) = &mut self.ejection {
            ejection.is_spared = true;
        }
    }

    pub fn is_spared(&self) -> bool {
        self.ejection.as_ref().is_some_and(|ejection| ejection.is_spared)
    }

    pub fn sent(&mut self, now: f64) {
        if let Some(ejection) = &mut self.ejection {
            (ejection.trial_sent, ejection.is_spared) = (Some(now), false);
        }
    }

    /// Returns whether this ends an ejection.
    pub fn answered(&mut self, sent: f64) -> bool {
        self.strikes = 0;
        self.ejection.take_if(|ejection| sent >= ejection.since).is_some()
    }

    pub fn completed(&mut self) {
        self.breaks = 0;
        self.successes = self.successes.saturating_add(1);
        if self.successes >= PROBATION {
            self.ejections = 0;
        }
    }

    /// An attempt has ended, perhaps without showing anything either way.
    pub fn ended(&mut self, sent: f64) {
        if let Some(ejection) = &mut self.ejection {
            ejection.trial_sent.take_if(|trial| *trial == sent);
        }
    }

    /// Returns whether this begins an ejection.
    pub fn failed(&mut self, failure: Failure, now: Moment) -> bool {
        let was_in_use = self.ejection.is_none();
        let count = if failure.is_break { &mut self.breaks } else { &mut self.strikes };
        *count = count.saturating_add(failure.strikes);
        let ejects = match &self.ejection {
            // Attempts that were under way at the ejection, or were a last resort during its pause, are no trials.
            Some(ejection) => failure.sent >= ejection.until.at,
            None => *count >= STRIKES,
        };
        if ejects {
            let doubling = 1_u64 << self.ejections.min(8);
            let pause = (FIRST_PAUSE * doubling as f64).min(LONGEST_PAUSE) * (1.0 - 0.25 * failure.jitter);
            let is_slow = now.at - failure.sent > SLOW_FAILURE;
            let requests = if is_slow { now.requests + (2 * doubling).min(LONGEST_PAUSE_IN_REQUESTS) } else { 0 };
            let until = Moment { at: now.at + pause, requests };
            self.ejection = Some(Ejection { since: now.at, until, trial_sent: None, is_spared: false });
            (self.ejections, self.successes) = (self.ejections.saturating_add(1), 0);
        }
        ejects && was_in_use
    }
}

/// The recent share of attempts that failed. It fades without news, so that an upstream gets another chance.
#[derive(Default)]
pub struct Risk {
    attempts: f64,
    failures: f64,
    breaks: f64,
    /// How long a failure takes to show.
    pub delay: f64,
    updated: Moment,
}

impl Risk {
    const MEMORY_IN_ATTEMPTS: f64 = 100.0;
    const MEMORY_IN_REQUESTS: f64 = 300.0;
    /// It starts as if this many attempts had succeeded.
    const PRIOR: f64 = 4.0;
    /// This much of a failure is put down to chance, so that one early failure does not turn traffic away.
    const BAD_LUCK: f64 = 0.75;

    pub fn succeeded(&mut self, now: Moment) {
        let kept = self.kept(now) * (1.0 - 1.0 / Self::MEMORY_IN_ATTEMPTS);
        self.attempts = self.attempts * kept + 1.0;
        self.failures *= kept;
        self.breaks *= kept;
        self.updated = now;
    }

    pub fn failed(&mut self, failure: Failure, now: Moment) {
        if failure.is_break {
            // Its first token has counted it as an attempt.
            self.breaks += 1.0;
        } else {
            self.succeeded(now);
            self.failures += 1.0;
            self.delay += (now.at - failure.sent - self.delay) / self.failures;
        }
    }

    /// An outage is over, and says little about what follows.
    pub fn pardon(&mut self) {
        self.failures = self.failures.min(0.1);
    }

    /// The chances of a failure before the first token, and of one after it.
    pub fn rates(&self, now: Moment) -> (f64, f64) {
        if self.failures.max(self.breaks) <= Self::BAD_LUCK {
            return (0.0, 0.0);
        }
        let kept = self.kept(now);
        let rate =
            |count: f64| ((count * kept - Self::BAD_LUCK).max(0.0) / (self.attempts * kept + Self::PRIOR)).min(0.95);
        (rate(self.failures), rate(self.breaks))
    }

    fn kept(&self, now: Moment) -> f64 {
        let passed = now.since(self.updated);
        (-passed.requests / Self::MEMORY_IN_REQUESTS - passed.seconds / 7200.0).exp()
    }
}
