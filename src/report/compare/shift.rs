//! How far a figure moved between two periods among requests that are alike, and how sure that is.
//!
//! Slowness comes in spells, so neighbouring requests are not independent evidence. Each period is cut into blocks of
//! consecutive requests, and the shift is worked out again without each block in turn: the block jackknife.

use crate::report::estimate::Mean;
use crate::report::sample::Stratum;
use crate::report::significance::{p_value, t_95};

/// With fewer requests on either side that have a match on the other, nothing is said.
pub const FEWEST_MATCHED: usize = 10;

/// Numbers of blocks per period, tried in turn until neighbouring blocks no longer resemble each other.
const BLOCK_COUNTS: [usize; 3] = [24, 12, 6];
const MOST_RESEMBLANCE: f64 = 0.15;

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub stratum: Stratum,
    pub value: f64,
}

/// After less before.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    pub size: f64,
    error: f64,
    degrees: u64,
}

impl Shift {
    /// Each side must be in the order of time, and hold only what [`keep_matched`] left.
    pub fn between(sides: &[Vec<Point>; 2]) -> Option<Self> {
        let fewest = sides[0].len().min(sides[1].len());
        if fewest < FEWEST_MATCHED {
            return None;
        }
        let totals = Totals::of(sides);
        let size = totals.shift()?;
        let residuals = [0, 1].map(|side| -> Vec<f64> {
            sides[side].iter().map(|point| point.value - totals.mean(side, point.stratum)).collect()
        });
        let counts = BLOCK_COUNTS.map(|count| count.min(fewest));
        let long_enough = counts.into_iter().find(|&count| resemblance(&residuals, count) < MOST_RESEMBLANCE);
        let count = long_enough.unwrap_or(counts[counts.len() - 1]);

        let variances = [0, 1].map(|side| {
            let mut shifts = Mean::default();
            for block in blocks(&sides[side], count) {
                shifts.add(totals.without(side, block).shift()? - size);
            }
            let by_blocks = shifts.variance() * (count as f64 - 1.0).powi(2) / count as f64;
            // Few blocks can agree by luck, but the requests are never better evidence than independent ones.
            let squares: f64 = residuals[side].iter().map(|residual| residual * residual).sum();
            Some(by_blocks.max(squares / (residuals[side].len() as f64).powi(2)))
        });
        let (before, after) = variances[0].zip(variances[1])?;
        // Welch and Satterthwaite's degrees of freedom.
        let balance = ((before + after).powi(2) / (before * before + after * after)).max(1.0);
        Some(Self { size, error: (before + after).sqrt(), degrees: (balance * (count as f64 - 1.0)) as u64 })
    }

    pub fn p_value(&self) -> f64 {
        // Sums of identical values differ by rounding alone.
        if self.size.abs() < 1e-9 { 1.0 } else { p_value(self.size / self.error, self.degrees) }
    }

    /// Half the width of the 95% interval.
    pub fn margin(&self) -> f64 {
        t_95(self.degrees) * self.error
    }
}

/// Drops the points whose stratum the other side lacks.
pub fn keep_matched(sides: &mut [Vec<Point>; 2]) {
    let totals = Totals::of(sides);
    for side in sides {
        side.retain(|point| totals.0[usize::from(point.stratum)].iter().all(|&(count, _)| count > 0.0));
    }
}

/// Each value less its stratum's level before the shift, so that values from all strata can be ranked together.
pub fn level(sides: &mut [Vec<Point>; 2], shift: f64) {
    let totals = Totals::of(sides);
    for point in sides.iter_mut().flatten() {
        let [(before, sum_before), (after, sum_after)] = totals.0[usize::from(point.stratum)];
        point.value -= (sum_before + sum_after - after * shift) / (before + after);
    }
}

/// The count and the sum of each side, by stratum.
#[derive(Clone)]
struct Totals([[(f64, f64); 2]; 256]);

impl Totals {
    fn of(sides: &[Vec<Point>; 2]) -> Self {
        let mut totals = Self([[(0.0, 0.0); 2]; 256]);
        (0..2).for_each(|side| totals.add(side, &sides[side], 1.0));
        totals
    }

    fn without(&self, side: usize, block: &[Point]) -> Self {
        let mut totals = self.clone();
        totals.add(side, block, -1.0);
        totals
    }

    fn add(&mut self, side: usize, points: &[Point], weight: f64) {
        for point in points {
            let (count, sum) = &mut self.0[usize::from(point.stratum)][side];
            *count += weight;
            *sum += weight * point.value;
        }
    }

    fn mean(&self, side: usize, stratum: Stratum) -> f64 {
        let (count, sum) = self.0[usize::from(stratum)][side];
        sum / count
    }

    /// The strata's differences, each weighted by its precision.
    fn shift(&self) -> Option<f64> {
        let (mut sum, mut weights) = (0.0, 0.0);
        for &[(before, sum_before), (after, sum_after)] in &self.0 {
            if before > 0.0 && after > 0.0 {
                let weight = before * after / (before + after);
                sum += weight * (sum_after / after - sum_before / before);
                weights += weight;
            }
        }
        (weights > 0.0).then(|| sum / weights)
    }
}

fn blocks<T>(items: &[T], count: usize) -> impl Iterator<Item = &[T]> {
    (0..count).map(move |at| &items[at * items.len() / count..(at + 1) * items.len() / count])
}

/// The correlation between the means of neighbouring blocks, over both sides.
fn resemblance(residuals: &[Vec<f64>; 2], count: usize) -> f64 {
    let (mut products, mut squares) = (0.0, 0.0);
    for side in residuals {
        let means: Vec<f64> = blocks(side, count).map(|block| block.iter().sum::<f64>() / block.len() as f64).collect();
        products += means.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>();
        squares += means.iter().map(|mean| mean * mean).sum::<f64>();
    }
    if squares > 0.0 { products / squares } else { 0.0 }
}
