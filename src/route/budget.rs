//! What a route may spend on second attempts, and where its attempts went.

const MOST_RETRIES: f64 = 20.0;
const RETRIES_PER_REQUEST: f64 = 0.2;
const MOST_HEDGES: f64 = 10.0;

/// Shares are of roughly this many recent attempts, or of this many recent seconds if those hold fewer.
const SHARE_ATTEMPTS: f64 = 2000.0;
const SHARE_SECONDS: f64 = 20.0;
/// Age alone never leaves fewer than this, so that a quiet route still has shares.
const SHARE_LEAST: f64 = 40.0;

pub struct Ledger {
    pub retries: Bucket,
    pub hedges: Bucket,
    /// By upstream slot.
    attempts: Vec<f64>,
    total: f64,
    halved_at: f64,
}

/// A token bucket that requests fill and time does not empty.
pub struct Bucket {
    tokens: f64,
    most: f64,
}

impl Default for Ledger {
    fn default() -> Self {
        let retries = Bucket { tokens: MOST_RETRIES, most: MOST_RETRIES };
        let hedges = Bucket { tokens: 0.0, most: MOST_HEDGES };
        Self { retries, hedges, attempts: Vec::new(), total: 0.0, halved_at: 0.0 }
    }
}

impl Ledger {
    pub fn count_request(&mut self, hedge_budget: Option<f64>) {
        self.retries.earn(RETRIES_PER_REQUEST);
        self.hedges.earn(hedge_budget.unwrap_or(0.0));
    }

    pub fn count_attempt(&mut self, slot: usize, now: f64) {
        if self.total >= SHARE_ATTEMPTS || (self.total >= SHARE_LEAST && now - self.halved_at >= SHARE_SECONDS) {
            self.attempts.iter_mut().for_each(|count| *count /= 2.0);
            (self.total, self.halved_at) = (self.total / 2.0, now);
        }
        if self.attempts.len() <= slot {
            self.attempts.resize(slot + 1, 0.0);
        }
        self.attempts[slot] += 1.0;
        self.total += 1.0;
    }

    pub fn attempts(&self, slot: usize) -> f64 {
        self.attempts.get(slot).copied().unwrap_or(0.0)
    }
}

impl Bucket {
    pub fn left(&self) -> u32 {
        // Ten times 0.1 falls just short of 1.
        (self.tokens + 1e-9) as u32
    }

    /// From 0 to 1.
    pub fn fullness(&self) -> f64 {
        self.tokens / self.most
    }

    pub fn spend(&mut self) {
        self.tokens = (self.tokens - 1.0).max(0.0);
    }

    fn earn(&mut self, tokens: f64) {
        self.tokens = (self.tokens + tokens).min(self.most);
    }
}
