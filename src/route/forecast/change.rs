//! Tells a changed upstream from a heavy tail.
//!
//! Beside the curve stands one rival belief: "since that request, everything takes x times as long". Each sample
//! multiplies the rival's odds by how much better it explains the sample. The curve can explain a slow sample as a
//! stall, at the rate at which this upstream stalls. So one stall proves nothing, and a few in a row do.

use super::curve::Belief;
use super::noise::Stalls;
use super::normal::{self, Evidence};
use super::{Elapsed, Moment};

/// The variance of the logarithm of a change: halving and tripling are both ordinary.
const CHANGE_VARIANCE: f64 = 1.5;
/// The odds at which the rival replaces the curve's level.
const PROOF: f64 = 20.0;
/// A smaller change is left to the curve's own drift.
const LEAST_CHANGE: f64 = 0.15;
/// How often an answer comes far too early for no lasting reason, such as a cache that we knew nothing of.
const FLUKE_RATE: f64 = 0.005;
/// An upstream is expected to stay as it is for as many requests as it already has, within these bounds.
const CALM: (f64, f64) = (100.0, 5000.0);
/// With no requests at all, it is expected to stay so for this long.
const CALM_SECONDS: f64 = 4.0 * 3600.0;

#[derive(Default)]
pub struct Watch {
    rival: Option<Rival>,
    /// When the upstream last changed. Attempts sent before that describe what is gone.
    pub changed: Moment,
    pub changes: u32,
}

#[derive(Clone, Copy)]
pub struct Rival {
    odds: f64,
    pub shift: Belief,
    since: Moment,
    /// What was put down to the tail meanwhile, to be taken back if the rival wins.
    pub stalls: Stalls,
}

/// A sample, measured against the curve.
#[derive(Clone, Copy)]
pub struct Surprise {
    pub residual: f64,
    pub variance: f64,
    pub is_lower_bound: bool,
    pub sent: Moment,
}

impl Watch {
    /// The chance of a change within a span. What changed lately is likely to change again soon.
    pub fn chance(&self, span: Elapsed, now: Moment) -> f64 {
        let calm = now.since(self.changed).requests.clamp(CALM.0, CALM.1);
        (span.requests / calm + span.seconds / CALM_SECONDS).min(0.5)
    }

    /// The chance that the rival is right, and by how much it differs from the curve.
    pub fn suspicion(&self) -> (f64, f64) {
        self.rival.map_or((0.0, 0.0), |rival| (rival.odds / (1.0 + rival.odds), rival.shift.centre))
    }

    /// Weighs a sample. `span` has passed since the one before.
    pub fn weigh(&mut self, surprise: Surprise, span: Elapsed, stall_rate: f64) {
        let unchanged = surprise.likelihood(Belief { centre: 0.0, variance: 0.0 }, stall_rate);
        let judge = |rival: Rival| Rival {
            odds: rival.odds * surprise.likelihood(rival.shift, stall_rate) / unchanged,
            shift: surprise.refine(rival.shift),
            ..rival
        };
        let newcomer = judge(Rival {
            odds: self.chance(span, surprise.sent),
            shift: Belief { centre: 0.0, variance: CHANGE_VARIANCE },
            since: surprise.sent,
            stalls: Stalls::default(),
        });
        let standing = self.rival.map(judge).filter(|rival| rival.shift.centre.abs() >= LEAST_CHANGE);
        self.rival = Some(standing.filter(|rival| rival.odds >= newcomer.odds).unwrap_or(newcomer));
    }

    /// The curve has moved toward the last sample by this much, which leaves less for the rival to explain.
    pub fn follow(&mut self, moved: f64) {
        if let Some(rival) = &mut self.rival {
            rival.shift.centre -= moved;
        }
    }

    /// An attempt already counted as late has waited longer. That makes a slowdown larger, but no likelier.
    pub fn deepen(&mut self, surprise: Surprise) {
        if let Some(rival) = self.rival_since(surprise.sent).filter(|rival| rival.shift.centre > 0.0) {
            rival.shift.centre = rival.shift.centre.max(surprise.residual);
        }
    }

    pub fn note_stalls(&mut self, sent: Moment, stalls: Stalls) {
        if let Some(rival) = self.rival_since(sent) {
            rival.stalls += stalls;
        }
    }

    /// The rival, if it has just been proved right.
    pub fn verdict(&mut self) -> Option<Rival> {
        let rival = self.rival.take_if(|rival| rival.odds > PROOF && rival.shift.centre.abs() >= LEAST_CHANGE)?;
        self.changed = rival.since;
        self.changes += 1;
        Some(rival)
    }

    fn rival_since(&mut self, sent: Moment) -> Option<&mut Rival> {
        self.rival.as_mut().filter(|rival| rival.since.at <= sent.at)
    }
}

impl Surprise {
    fn likelihood(self, shift: Belief, stall_rate: f64) -> f64 {
        let deviation = (self.variance + shift.variance).sqrt();
        let z = (self.residual - shift.centre) / deviation;
        if self.is_lower_bound {
            return (1.0 - stall_rate) * normal::above(z) + stall_rate;
        }
        // Stalls and flukes are spread evenly over a factor of e⁴.
        (1.0 - stall_rate) * normal::density(z) / deviation + if z > 0.0 { stall_rate } else { FLUKE_RATE } / 4.0
    }

    fn refine(self, shift: Belief) -> Belief {
        let variance = self.variance + shift.variance;
        let evidence = Evidence::new((self.residual - shift.centre) / variance.sqrt(), self.is_lower_bound);
        let gain = shift.variance / variance;
        Belief {
            centre: shift.centre + gain * evidence.mean.clamp(-3.0, 3.0) * variance.sqrt(),
            variance: shift.variance * (1.0 - gain * evidence.weight),
        }
    }
}
