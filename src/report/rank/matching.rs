//! Like with like: every candidate's requests are weighted to one common mix of prompt sizes and cache hits.

use std::collections::BTreeMap;

use super::members::Members;
use crate::report::distribution::Distribution;
use crate::report::estimate::{Estimate, Mean, interval_ranks};
use crate::report::sample::Stratum;

/// A candidate with fewer requests in the common mix is not ranked.
pub const FEWEST_MATCHED: u64 = 10;

/// How many successful requests a candidate has in each stratum.
pub type Counts = BTreeMap<Stratum, u64>;

/// The strata that all ranked candidates have, with weights that add up to 1.
pub struct Mix(Vec<(Stratum, f64)>);

impl Mix {
    /// The mix, and which candidates it is common to.
    pub fn common_to(candidates: &[Counts]) -> (Self, Vec<usize>) {
        let Members { places: members, strata } = Members::among(candidates);
        // The harmonic mean of a stratum's shares: it counts for little if it is rare with any candidate.
        let rarity =
            |at: usize, stratum: &Stratum| within(&candidates[at], &strata) as f64 / candidates[at][stratum] as f64;
        let weight = |stratum| 1.0 / members.iter().map(|&at| rarity(at, stratum)).sum::<f64>();
        let total: f64 = strata.iter().map(weight).sum();
        (Self(strata.iter().map(|stratum| (*stratum, weight(stratum) / total)).collect()), members)
    }

    pub fn count(&self, counts: &Counts) -> u64 {
        self.0.iter().filter_map(|(stratum, _)| counts.get(stratum)).sum()
    }

    pub fn has(&self, stratum: Stratum) -> bool {
        self.0.iter().any(|(ours, _)| *ours == stratum)
    }

    /// One figure of one candidate in this mix, with a share `missed` of its requests as waits that never ended.
    pub fn weigh<'a>(&self, of: impl Fn(Stratum) -> Option<&'a Distribution>, missed: f64) -> Weighted {
        let strata =
            || self.0.iter().filter_map(|&(stratum, weight)| Some((of(stratum).filter(|of| of.count() > 0)?, weight)));
        let total: f64 = strata().map(|(_, weight)| weight).sum();
        let (mut points, mut squares) = (Vec::new(), 0.0);
        for (distribution, weight) in strata() {
            let each = weight / total / distribution.count() as f64;
            points.extend(
                distribution.points().into_iter().map(|(value, count)| (value, each * count as f64 * (1.0 - missed))),
            );
            squares += each * weight / total;
        }
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let count = if points.is_empty() { 0 } else { (1.0 / squares / (1.0 - missed)).round() as u64 };
        Weighted { points, count }
    }

    /// `None` if a stratum has no values.
    pub fn mean<'a>(&self, of: impl Fn(Stratum) -> Option<&'a Mean>) -> Option<Estimate> {
        let (mut value, mut variance) = (0.0, 0.0);
        for &(stratum, weight) in &self.0 {
            let mean = of(stratum)?;
            value += weight * mean.value()?;
            variance += weight * weight * mean.variance() / mean.count() as f64;
        }
        let margin = 1.96 * f64::sqrt(variance);
        Some(Estimate::new(value, Some((value - margin).max(0.0)), Some(value + margin)))
    }
}

pub fn within(counts: &Counts, strata: &[Stratum]) -> u64 {
    strata.iter().filter_map(|stratum| counts.get(stratum)).sum()
}

pub struct Weighted {
    /// Ascending, each with its share. What the shares lack of 1 was missed.
    points: Vec<(f64, f64)>,
    /// Kish's effective number of samples: uneven weights make them worth less.
    count: u64,
}

impl Weighted {
    pub fn quantile(&self, q: f64) -> Option<Estimate> {
        let at = |share: f64| {
            let mut below = 0.0;
            let reached = self.points.iter().find(|(_, weight)| {
                below += weight;
                below >= share - 1e-9
            });
            reached.map_or(f64::INFINITY, |&(value, _)| value)
        };
        let at_rank = |rank: u64| at((rank as f64 + 0.5) / self.count as f64);
        let (low, high) = interval_ranks(self.count, q);
        (self.count > 0).then(|| Estimate::new(at(q), low.map(at_rank), high.map(at_rank)))
    }

    pub fn share_within(&self, limit: f64) -> f64 {
        let share: f64 = self.points.iter().take_while(|(value, _)| *value <= limit).map(|(_, weight)| weight).sum();
        // Shares add up to a hair from 1, and an empty sum is -0.
        (share * 1e9).round() / 1e9 + 0.0
    }
}
