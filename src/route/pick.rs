//! The objectives: which of several usable upstreams gets a request.

use rand::RngExt;
use rand::rngs::SmallRng;
use smallvec::SmallVec;

use super::outlook::Outlook;
use crate::measure::Reason;

/// A conversation leaves its cache only for a score that is this much better, beyond the doubt.
const LOYALTY: f64 = 0.1;
/// Follow-ups explore only after this many in a row, when no other request is there to do it, and then this seldom.
const FOLLOW_UPS_BEFORE_EXPLORING: u32 = 24;
const FOLLOW_UP_CURIOSITY: f64 = 0.05;
/// The scale of the logistic distribution that stands for doubt, in standard deviations. Its tails are a little
/// wider than a normal's, because the doubt is itself an estimate.
const DOUBT_SCALE: f64 = 0.6;
/// What an upstream that changes for no known reason is expected to gain, as a part of the best score. It is less
/// for one that is far behind, and is shared out among all that are behind.
const WINDFALL: f64 = 0.3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Candidate {
    /// Into the pool's members.
    pub member: usize,
    /// `None` until it has answered this kind of request.
    pub outlook: Option<Outlook>,
    pub fruitless: u32,
    pub deserves_a_try: bool,
    /// It holds this conversation's prompt cache.
    pub is_home: bool,
    /// Another model has found the upstream faster since this one last tried it.
    pub has_good_news: bool,
    /// For `cost` only. Infinite without prices.
    pub price: f64,
    /// For `cost` only: up to 1 meets the `slo`. `None` until that is known.
    pub strain: Option<f64>,
}

pub struct Picker<'a> {
    pub random: &'a mut SmallRng,
    /// False for a second attempt, whose client has waited long enough.
    pub may_explore: bool,
    /// How many requests in a row, this one included, have had a home.
    pub follow_ups: u32,
}

type Pick = (usize, Reason);

impl Picker<'_> {
    pub fn fastest(&mut self, candidates: &[Candidate]) -> Option<Pick> {
        let known = candidates.iter().filter_map(|candidate| Some((candidate.member, candidate.outlook?)));
        let home = candidates.iter().find(|candidate| candidate.is_home);
        let Some((best, outlook)) = known.min_by(|(_, a), (_, b)| a.score.total_cmp(&b.score)) else {
            return home.map(|home| (home.member, Reason::Affinity)).or_else(|| self.least_tried(candidates));
        };
        let (mut pick, mut score, mut curiosity) = ((best, Reason::Best), outlook.score, 1.0);
        if let Some(home) = home.filter(|home| home.outlook.is_none_or(|own| !is_clearly_slower(own, outlook))) {
            (pick, score) = ((home.member, Reason::Affinity), home.outlook.map_or(score, |own| own.score));
            curiosity = if self.follow_ups > FOLLOW_UPS_BEFORE_EXPLORING { FOLLOW_UP_CURIOSITY } else { 0.0 };
        }
        let others = candidates.iter().filter(|other| other.member != pick.0 && curiosity > 0.0);
        let rivals = candidates.len() as f64 - 1.0;
        let odds = others.map(|other| match other.outlook {
            Some(outlook) if other.has_good_news && outlook.recovered < score => (other.member, 1.0),
            Some(outlook) => (other.member, odds_of_trying(outlook, score, rivals, curiosity)),
            None => (other.member, if other.deserves_a_try { f64::INFINITY } else { 0.0 }),
        });
        Some(self.explore(odds).unwrap_or(pick))
    }

    /// The cheapest that meets the `slo`, else the fastest.
    pub fn cheapest(&mut self, candidates: &[Candidate]) -> Option<Pick> {
        let meets = |it: &&Candidate| it.strain.map_or(it.deserves_a_try, |strain| strain <= 1.0);
        let Some(price) = candidates.iter().filter(meets).map(|candidate| candidate.price).reduce(f64::min) else {
            return self.fastest(candidates);
        };
        // A cheaper upstream that misses the `slo` is tried as if the `slo` were a rival's score.
        let odds = candidates.iter().filter(|candidate| candidate.price < price).filter_map(|cheaper| {
            let (outlook, strain) = (cheaper.outlook?, cheaper.strain?);
            Some((cheaper.member, odds_of_trying(outlook.map(|score| score * strain / outlook.score), 1.0, 1.0, 1.0)))
        });
        self.explore(odds).or_else(|| {
            let equals = candidates.iter().filter(meets).filter(|candidate| candidate.price <= price);
            match equals.copied().collect::<SmallVec<[Candidate; 8]>>().as_slice() {
                [only] => Some((only.member, if only.strain.is_some() { Reason::Best } else { Reason::Explore })),
                several => self.fastest(several),
            }
        })
    }

    /// Draws one of several members, each with its odds against none being drawn.
    fn explore(&mut self, odds: impl Iterator<Item = (usize, f64)>) -> Option<Pick> {
        if !self.may_explore {
            return None;
        }
        let odds: SmallVec<[(usize, f64); 8]> = odds.map(|(member, odds)| (member, odds.min(1e6))).collect();
        let mut draw = self.random.random::<f64>() * (1.0 + odds.iter().map(|(_, odds)| odds).sum::<f64>());
        odds.iter().find_map(|&(member, odds)| {
            draw -= odds;
            (draw < 0.0).then_some((member, Reason::Explore))
        })
    }

    /// Ties are broken at random, so that replicas which start together do not all begin with the same upstream.
    fn least_tried(&mut self, candidates: &[Candidate]) -> Option<Pick> {
        let least = candidates.iter().min_by_key(|candidate| (candidate.fruitless, self.random.random::<u32>()))?;
        Some((least.member, Reason::Explore))
    }
}

fn is_clearly_slower(home: Outlook, best: Outlook) -> bool {
    (home.score / best.score).ln() > LOYALTY + (home.doubt + best.doubt).sqrt().min(0.3)
}

/// The odds of trying an upstream that looks slower than `best`: what that may gain, to what it may lose.
///
/// So the time spent on finding out matches the time expected to be lost by not knowing, which is the split that
/// makes their sum smallest. `curiosity` scales the part that comes from plain doubt.
fn odds_of_trying(outlook: Outlook, best: f64, rivals: f64, curiosity: f64) -> f64 {
    let ratio = outlook.score / best;
    let scale = (DOUBT_SCALE * outlook.doubt.sqrt()).max(1e-3);
    let log_gain = scale * (-ratio.ln().max(0.0) / scale).exp().ln_1p();
    let by_doubt = log_gain / (1.0 + log_gain);
    let by_change = outlook.unseen_change * (1.0 - outlook.recovered / best).max(WINDFALL / ratio.sqrt() / rivals);
    let loss = (outlook.stake / best - 1.0).max(0.0) + by_doubt + if curiosity < 1.0 { LOYALTY } else { 0.0 };
    let (by_doubt, by_change) = (by_doubt / loss.max(1e-6), by_change / loss.max(1e-6));
    // Weighting by the odds summed so far keeps the mean gap between two checks, and makes very long gaps rare.
    (curiosity * by_doubt + by_change * (by_change * outlook.passed_over)).min(1.0)
}
