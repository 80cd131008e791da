//! Predicts one duration on one upstream, and says how sure it is. Times are in seconds.

mod change;
mod curve;
mod noise;
mod normal;
#[cfg(test)]
mod tests;
mod waiting;

use change::{Surprise, Watch};
use curve::{Curve, Point};
use noise::{LATE, LONGEST_STALL, Noise, Stalls};
use normal::Evidence;
pub use waiting::{End, Place};
use waiting::{Entry, Late, Waiting};

/// Shorter durations are all alike, and have no useful logarithm.
const SHORTEST: f64 = 0.001;
/// The most attempts learned from in one call, which bounds its time. Each attempt brings more than one call.
const BATCH: usize = 3;
/// The most finished attempts that wait behind an open one for their turn.
const MOST_HELD_UP: usize = 10_000;

/// Which duration is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Until the first token, or the first visible one.
    Wait,
    /// From the first token to the end.
    Streaming,
    /// Until the end of an answer that is not streamed.
    Whole,
}

/// What a duration depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub prompt: f32,
    /// The part of the prompt that this upstream has seen lately, from 0 to 1.
    pub cached: f32,
    /// The answer's tokens: expected, until they are known.
    pub length: f32,
    /// The variance of the logarithm of that expectation.
    pub length_variance: f32,
    /// Other attempts in flight.
    pub load: u32,
}

/// A time on two clocks. Knowledge ages with both, so it works the same at any rate of requests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub at: f64,
    /// How many requests this upstream has been considered for.
    pub requests: u64,
}

#[derive(Clone, Copy)]
pub struct Elapsed {
    pub seconds: f64,
    pub requests: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    pub mean: f64,
    pub median: f64,
    /// The variance of the logarithm of one duration, stalls apart.
    scatter: f64,
    /// The part of that which comes from not knowing the answer's length.
    length_variance: f64,
    stall_rate: f64,
    /// The variance of the logarithm of `mean`.
    pub doubt: f64,
    /// The time that one more attempt costs the others, as a multiple of its own.
    pub toll: f64,
    /// The mean, were the upstream to get over its slowdown.
    pub recovered: f64,
    /// The chance that it has changed since it was last sent anything.
    pub unseen_change: f64,
    /// The requests that have passed it by since then.
    pub passed_over: f64,
    /// For how long attempts have been waiting with no answer to any of them.
    pub silence: f64,
}

pub struct Forecaster {
    stage: Stage,
    /// `None` until the first answer.
    curve: Option<Box<Curve>>,
    noise: Noise,
    watch: Watch,
    waiting: Waiting,
    checked: Moment,
    open: u32,
    silent_since: Option<f64>,
    /// When the newest attempt that has been learned from was sent, and the newest of those that were on time.
    learned: Moment,
    on_time: f64,
    /// When it last found that the upstream had become faster.
    pub sped_up_at: f64,
}

impl Forecaster {
    pub fn new(stage: Stage) -> Self {
        Self {
            stage,
            curve: None,
            noise: Noise::default(),
            watch: Watch::default(),
            waiting: Waiting::default(),
            checked: Moment::default(),
            open: 0,
            silent_since: None,
            learned: Moment::default(),
            on_time: 0.0,
            sped_up_at: 0.0,
        }
    }

    pub fn forecast(&self, features: &Features, now: Moment) -> Option<Forecast> {
        let curve = self.curve.as_ref()?;
        let point = Point::new(self.stage, features);
        let belief = curve.at(&point);
        let (unheard, idle) = (now.since(self.learned), now.since(self.checked));
        let (skew, skew_doubt) = self.noise.skew(unheard.requests);
        let (suspicion, shift) = self.watch.suspicion();
        let usual = belief.centre.exp();
        let doubt = belief.variance + unheard.drift() + skew_doubt + suspicion * (1.0 - suspicion) * shift * shift;
        let median = usual * (1.0 + suspicion * (shift.exp() - 1.0));
        let load = f64::from(features.load);
        Some(Forecast {
            mean: median * skew,
            median,
            scatter: self.noise.variance + self.length_variance(features),
            length_variance: self.length_variance(features),
            stall_rate: self.noise.stall_rate(),
            // Answers on their way will settle some of the doubt, so it is no reason to send more.
            doubt: doubt / (1.0 + doubt * self.waiting.queued() as f64 / self.noise.variance),
            toll: if features.load == 0 { 0.0 } else { curve.elasticity(&point) * load / (load + 2.0) },
            recovered: curve.before_slowdown(&point).map_or(usual, |before| usual.min(before.exp())) * skew,
            silence: self.silent_since.map_or(0.0, |since| now.at - since),
            unseen_change: self.watch.chance(idle, now),
            passed_over: idle.requests,
        })
    }

    /// Starts to wait for an attempt, which counts as late after `patience`. [`Self::close`] must follow, once.
    pub fn open(&mut self, features: Features, patience: Option<f64>, now: Moment) -> Place {
        self.open += 1;
        self.silent_since.get_or_insert(now.at);
        self.waiting.add(features, now, now.at + patience.unwrap_or(0.0))
    }

    /// An attempt has been sent that will show whether the upstream has changed.
    pub fn note_check(&mut self, now: Moment) {
        self.checked = now;
    }

    /// Takes time that is not the upstream's out of an attempt's wait.
    pub fn excuse(&mut self, place: Place, seconds: f64) {
        self.waiting.entry(place).excused += seconds;
    }

    pub fn set_length(&mut self, place: Place, tokens: f32) {
        let features = &mut self.waiting.entry(place).features;
        (features.length, features.length_variance) = (tokens, 0.0);
    }

    pub fn close(&mut self, place: Place, end: End, now: f64) {
        let entry = self.waiting.entry(place);
        entry.end = Some(end);
        let entry = *entry;
        self.open -= 1;
        if self.open == 0 || matches!(end, End::After(_)) {
            self.silent_since = None;
        }
        if let (None, End::After(seconds)) = (&self.curve, end) {
            let point = Point::new(self.stage, &entry.features);
            self.curve = Some(Curve::through(&point, entry.net(seconds).ln()));
            (self.learned, self.watch.changed) = (entry.sent, Moment { at: 0.0, ..entry.sent });
        }
        if entry.late.is_some() || !entry.is_queued {
            // Its turn has passed already.
            self.examine(place, now);
            self.waiting.entry(place).end = Some(End::Void);
        }
        if !entry.is_queued {
            self.waiting.release(place);
        }
        self.settle(now);
    }

    /// Learns from attempts whose turn has come, also from those that are still waiting.
    pub fn settle(&mut self, now: f64) {
        for _ in 0..BATCH {
            let is_crowded = self.waiting.queued() > self.open as usize + MOST_HELD_UP;
            let Some((place, due)) = self.waiting.pop(if is_crowded { f64::MAX } else { now }) else { return };
            let look_again = self.examine(place, now);
            let entry = *self.waiting.entry(place);
            if entry.end.is_some() {
                self.waiting.release(place);
            } else if let Some(at) = look_again {
                // Until it has been counted it keeps its turn, or those that answer sooner would be counted first.
                self.waiting.requeue(place, if entry.late.is_some() || is_crowded { at } else { due }, at);
            }
        }
    }

    /// Learns what there is to learn from one attempt. If it is still open, says when to look at it again.
    fn examine(&mut self, place: Place, now: f64) -> Option<f64> {
        let entry = *self.waiting.entry(place);
        let (seconds, is_lower_bound) = match entry.end {
            Some(End::Void) => return None,
            Some(End::After(seconds)) => (entry.net(seconds), false),
            Some(End::NotBefore(seconds)) => (entry.net(seconds), true),
            None => (entry.net(now - entry.sent.at), true),
        };
        let Some(curve) = &self.curve else { return Some(now + seconds.max(0.05) / 4.0) };
        if entry.sent.at < self.watch.changed.at {
            return None;
        }
        let point = Point::new(self.stage, &entry.features);
        let belief = curve.at(&point);
        let span = entry.sent.since(self.learned);
        let scatter = self.noise.variance + self.length_variance(&entry.features);
        let doubt = belief.variance + span.drift();
        let residual = seconds.ln() - belief.centre;
        let deadline = lateness(scatter, doubt);
        if entry.end.is_none() && residual < deadline {
            return Some(now + seconds * (deadline - residual).exp_m1() + SHORTEST);
        }

        let surprise = Surprise { residual, variance: doubt + scatter, is_lower_bound, sent: entry.sent };
        let is_newest = entry.sent.at >= self.on_time;
        // After a change, a late attempt that nothing has overtaken is evidence about the new level.
        let counted = entry.late.filter(|late| late.changes == self.watch.changes || !is_newest);
        match counted {
            None => self.learn(&point, surprise, doubt, span),
            Some(_) if is_newest => self.watch.deepen(surprise),
            Some(_) => {}
        }
        let beyond = residual - LATE * surprise.variance.sqrt();
        let mut excess = 0.0;
        if residual >= deadline || counted.is_some() {
            excess = (residual.exp() * -(-beyond).exp_m1()).clamp(0.0, LONGEST_STALL);
            let stalls = match counted {
                Some(late) => Stalls { count: 0.0, excess: excess - late.excess },
                None => Stalls { count: 1.0, excess },
            };
            self.noise.stalls += stalls;
            self.watch.note_stalls(entry.sent, stalls);
            self.waiting.entry(place).late = Some(Late { changes: self.watch.changes, excess });
        } else if !is_lower_bound {
            self.on_time = self.on_time.max(entry.sent.at);
        }
        if let (Some(change), Some(curve)) = (self.watch.verdict(), &mut self.curve) {
            curve.shift(&point, change.shift);
            self.noise.stalls -= change.stalls;
            if change.shift.centre < 0.0 {
                self.sped_up_at = now;
            }
        }
        (excess < LONGEST_STALL).then_some(now + seconds / 2.0)
    }

    fn learn(&mut self, point: &Point, surprise: Surprise, doubt: f64, span: Elapsed) {
        let Some(curve) = &mut self.curve else { return };
        curve.drift(span.drift());
        self.noise.fade(span.requests);
        self.learned = self.learned.later(surprise.sent);
        self.watch.weigh(surprise, span, self.noise.stall_rate());

        // What may belong to a change must not bend the curve that it would replace.
        let trust = 1.0 - self.watch.suspicion().0;
        let deviation = surprise.variance.sqrt();
        let evidence = Evidence::new((surprise.residual / deviation).clamp(-LATE, LATE), surprise.is_lower_bound);
        let residual = trust * evidence.mean * deviation;
        curve.learn(point, residual, surprise.variance, trust * evidence.weight);
        self.watch.follow(residual * doubt / surprise.variance);
        self.noise.learn(1.0 + trust * (evidence.mean_square - 1.0), surprise.variance);
    }

    fn length_variance(&self, features: &Features) -> f64 {
        if self.stage == Stage::Wait { 0.0 } else { features.length_variance.into() }
    }
}

impl Forecast {
    /// The duration that this share of attempts exceeds, stalls apart.
    pub fn exceeded_by(&self, share: f64) -> f64 {
        self.median * (normal::with_share_above(share) * self.scatter.sqrt()).exp()
    }

    pub fn p95(&self) -> f64 {
        // The body alone puts 0.6% beyond its own end. Real stalls use up the rest of the 5%.
        let left = 0.05 - (self.stall_rate - 0.02).max(0.0);
        if left > 0.005 { self.exceeded_by(left) } else { self.exceeded_by(0.005).max(2.0 * self.mean) }
    }

    pub fn for_known_length(self) -> Self {
        Self { scatter: self.scatter - self.length_variance, length_variance: 0.0, ..self }
    }

    /// When an attempt becomes late.
    pub fn patience(&self) -> f64 {
        self.median * lateness(self.scatter, self.doubt).exp()
    }
}

/// The logarithm of the factor by which an attempt is late. Doubt buys only so much patience.
fn lateness(scatter: f64, doubt: f64) -> f64 {
    LATE * (scatter + doubt.min(0.1)).sqrt()
}

impl Moment {
    pub fn since(self, earlier: Self) -> Elapsed {
        let requests = self.requests.saturating_sub(earlier.requests) as f64;
        Elapsed { seconds: (self.at - earlier.at).max(0.0), requests }
    }

    fn later(self, other: Self) -> Self {
        if other.at > self.at { other } else { self }
    }
}

impl Elapsed {
    /// How far a level wanders, as a variance: 10% in a thousand requests or ten seconds, whichever takes longer, and
    /// 10% in two hours without any.
    fn drift(self) -> f64 {
        0.01 * ((self.requests / 1000.0).min(self.seconds / 10.0) + self.seconds / 7200.0).min(100.0)
    }
}

impl Entry {
    fn net(&self, seconds: f64) -> f64 {
        (seconds - self.excused).max(SHORTEST)
    }
}
