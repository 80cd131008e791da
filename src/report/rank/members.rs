//! Which candidates are ranked. Each one that joins can only narrow the strata that all of them share.

use std::cmp::Reverse;

use super::matching::{Counts, FEWEST_MATCHED, within};
use crate::report::sample::Stratum;

/// A newcomer may always cost a member one request in this many, which is less than the tail beyond p95.
const NEGLIGIBLE: u64 = 25;

#[derive(Default)]
pub struct Members {
    /// Places in the list of candidates.
    pub places: Vec<usize>,
    pub strata: Vec<Stratum>,
}

impl Members {
    /// Each candidate in turn is the start, and the set that compares the most requests wins. Its busiest member does
    /// not count for that, so that neither a stray candidate nor a busy one with odd prompts spoils it for the rest.
    pub fn among(candidates: &[Counts]) -> Self {
        let mut order: Vec<usize> = (0..candidates.len()).collect();
        order.sort_by_key(|&at| Reverse(candidates[at].values().sum::<u64>()));
        let mut best = Self::default();
        // Two that have little in common are still better compared on that than not at all.
        for founders in [1, 2] {
            for &start in &order {
                let set = Self::gather(candidates, start, &order, founders);
                if set.worth(candidates) > best.worth(candidates) {
                    best = set;
                }
            }
        }
        best
    }

    /// The first `founders` join whatever they cost each other. After them, a newcomer may not cost any member more
    /// requests than it brings, and together they may not cost one most of its requests.
    fn gather(candidates: &[Counts], start: usize, order: &[usize], founders: usize) -> Self {
        let mut set = Self { places: Vec::new(), strata: candidates[start].keys().copied().collect() };
        // How many requests each member had in the common strata when it joined.
        let mut brought: Vec<u64> = Vec::new();
        for at in [start].into_iter().chain(order.iter().copied().filter(|&at| at != start)) {
            let left: Vec<Stratum> =
                set.strata.iter().copied().filter(|stratum| candidates[at].contains_key(stratum)).collect();
            let (brings, is_founder) = (within(&candidates[at], &left), set.places.len() < founders);
            let keeps_enough = |(&member, &brought): (&usize, &u64)| {
                let [had, keeps] = [&set.strata, &left].map(|strata| within(&candidates[member], strata));
                let is_fair = had - keeps <= brings.max(had / NEGLIGIBLE) && keeps * 2 >= brought;
                keeps >= FEWEST_MATCHED && (is_founder || is_fair)
            };
            if brings >= FEWEST_MATCHED && (left == set.strata || set.places.iter().zip(&brought).all(keeps_enough)) {
                set.places.push(at);
                set.strata = left;
                brought.push(brings);
                if is_founder {
                    brought = set.counts(candidates).collect();
                }
            }
        }
        set
    }

    fn worth(&self, candidates: &[Counts]) -> (u64, usize) {
        let (all, busiest) = self.counts(candidates).fold((0, 0), |(all, most), count| (all + count, count.max(most)));
        (all - busiest, self.places.len())
    }

    fn counts(&self, candidates: &[Counts]) -> impl Iterator<Item = u64> {
        self.places.iter().map(|&at| within(&candidates[at], &self.strata))
    }
}
