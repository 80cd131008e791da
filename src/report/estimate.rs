//! A figure with its uncertainty, and what can be concluded from several.

use serde::Serialize;

/// The chance that the truth lies beyond one end of an interval.
const TAIL: f64 = 0.025;

/// A lead smaller than this is not worth a decision, however many samples prove it.
const SMALLEST_LEAD: f64 = 1.03;

/// A figure and its 95% confidence interval. An end is `None` where the samples are too few to give one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Too few samples: the interval lacks an end.
    pub thin: bool,
}

impl Estimate {
    pub fn new(value: f64, low: Option<f64>, high: Option<f64>) -> Self {
        Self { value, low, high, thin: low.is_none() || high.is_none() }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::new(self.value * factor, self.low.map(|low| low * factor), self.high.map(|high| high * factor))
    }

    fn is_clearly_below(&self, other: &Self) -> bool {
        let apart = self.high.zip(other.low).is_some_and(|(high, low)| high < low);
        apart && self.value * SMALLEST_LEAD <= other.value
    }
}

/// How many samples quantile `q` needs in order not to be thin: 6 for p50, 72 for p95 and 368 for p99.
pub fn samples_needed(q: f64) -> u64 {
    (TAIL.ln() / q.max(1.0 - q).ln()).ceil() as u64
}

/// The ranks, from 0, of the sorted samples that enclose quantile `q` with 95% confidence, whatever the distribution.
pub fn interval_ranks(count: u64, q: f64) -> (Option<u64>, Option<u64>) {
    let high = lower_rank(count, 1.0 - q).map(|rank| count - 1 - rank);
    (lower_rank(count, q), high)
}

/// The largest `k` such that at most `k` of `count` samples fall below quantile `q` with a chance of at most [`TAIL`].
fn lower_rank(count: u64, q: f64) -> Option<u64> {
    if q <= 0.0 || q >= 1.0 {
        return count.checked_sub(1).filter(|_| q >= 1.0);
    }
    // Binomial probabilities relative to one another, over the only stretch where they are not negligible.
    let n = count as f64;
    let reach = 8.0 * (n * q * (1.0 - q)).sqrt() + 8.0;
    let stretch = (n * q - reach).max(0.0) as u64..=count.min((n * q + reach) as u64);
    let cumulative = || {
        stretch.clone().scan((1.0, 0.0), |(weight, total), k| {
            *total += *weight;
            *weight *= (n - k as f64) / (k + 1) as f64 * q / (1.0 - q);
            Some((k, *total))
        })
    };
    let (_, total) = cumulative().last()?;
    cumulative().take_while(|&(_, sum)| sum <= TAIL * total).last().map(|(k, _)| k)
}

/// A running mean.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mean {
    count: u64,
    sum: f64,
    squares: f64,
}

impl Mean {
    pub fn add(&mut self, value: f64) {
        self.merge(&Self { count: 1, sum: value, squares: value * value });
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn sum(&self) -> f64 {
        self.sum
    }

    pub fn value(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// The variance of one sample; zero where there are not two.
    pub fn variance(&self) -> f64 {
        let n = self.count as f64;
        if self.count < 2 { 0.0 } else { ((self.squares - self.sum * self.sum / n) / (n - 1.0)).max(0.0) }
    }

    /// With Student's interval.
    pub fn estimate(&self) -> Option<Estimate> {
        let value = self.value()?;
        let margin = (self.count >= samples_needed(0.5))
            .then(|| super::significance::t_95(self.count - 1) * (self.variance() / self.count as f64).sqrt());
        Some(Estimate::new(value, margin.map(|margin| value - margin), margin.map(|margin| value + margin)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Lower,
    Higher,
}

/// Candidates are named by their place in the list that was judged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    NoData,
    /// Only this one has a figure.
    Alone(usize),
    Clear(usize),
    /// The data cannot tell the leader from these rivals, best first.
    Unclear {
        leader: usize,
        rivals: Vec<usize>,
    },
}

/// A winner is clear if its interval overlaps no other's, and it leads by at least 3%.
pub fn winner(candidates: &[Option<Estimate>], better: Better) -> Verdict {
    let mut ranked: Vec<(usize, &Estimate)> =
        candidates.iter().enumerate().filter_map(|(at, estimate)| Some((at, estimate.as_ref()?))).collect();
    ranked.sort_by(|(_, a), (_, b)| match better {
        Better::Lower => a.value.total_cmp(&b.value),
        Better::Higher => b.value.total_cmp(&a.value),
    });
    let Some((&(leader, best), others)) = ranked.split_first() else { return Verdict::NoData };
    let is_beaten = |other: &Estimate| match better {
        Better::Lower => best.is_clearly_below(other),
        Better::Higher => other.is_clearly_below(best),
    };
    let rivals: Vec<usize> = others.iter().filter(|(_, other)| !is_beaten(other)).map(|&(at, _)| at).collect();
    match (others.is_empty(), rivals.is_empty()) {
        (true, _) => Verdict::Alone(leader),
        (false, true) => Verdict::Clear(leader),
        (false, false) => Verdict::Unclear { leader, rivals },
    }
}
