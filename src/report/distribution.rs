//! The samples of one figure, in bounded memory: exact while they are few, and within 0.4% from then on.

#[cfg(test)]
mod tests;

use super::estimate::{Estimate, interval_ranks};

const EXACT_SAMPLES: usize = 1024;

/// A bin is a float's exponent and the first 7 bits of its mantissa: 128 bins per doubling, found without a logarithm.
const BIN_SHIFT: u32 = 52 - 7;

/// Samples beyond these share the outermost bins, which bounds a distribution at 19 KiB.
const SMALLEST: f64 = 1e-3;
const LARGEST: f64 = 1e8;

#[derive(Clone, Debug)]
pub struct Distribution {
    /// Empty once the samples are in `bins`.
    exact: Vec<f64>,
    bins: Vec<u32>,
    first_bin: usize,
    count: u64,
    min: f64,
    max: f64,
}

impl Default for Distribution {
    fn default() -> Self {
        Self { exact: Vec::new(), bins: Vec::new(), first_bin: 0, count: 0, min: f64::INFINITY, max: 0.0 }
    }
}

impl Distribution {
    /// Times and speeds cannot be negative or infinite, so such a value is ignored.
    pub fn add(&mut self, value: f64) {
        if !(0.0..f64::INFINITY).contains(&value) {
            return;
        }
        self.count += 1;
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        if self.bins.is_empty() && self.exact.len() < EXACT_SAMPLES {
            self.exact.push(value);
        } else {
            self.stop_being_exact();
            self.add_to_bin(bin_of(value), 1);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if other.bins.is_empty() {
            return self.extend(other.exact.iter().copied());
        }
        self.stop_being_exact();
        for (bin, &count) in (other.first_bin..).zip(&other.bins) {
            self.add_to_bin(bin, count);
        }
        self.count += other.count;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Interpolated between neighbouring samples, as NumPy does by default. `None` without samples.
    pub fn quantile(&self, q: f64) -> Option<Estimate> {
        let [estimate] = self.quantiles([q]);
        estimate
    }

    /// Several quantiles for the price of one sort.
    pub fn quantiles<const N: usize>(&self, qs: [f64; N]) -> [Option<Estimate>; N] {
        self.quantiles_with_misses(qs, 0)
    }

    /// Counts `misses` more samples as waits that never ended. A quantile that falls among them is infinite.
    pub fn quantiles_with_misses<const N: usize>(&self, qs: [f64; N], misses: u64) -> [Option<Estimate>; N] {
        let mut points = self.points();
        points.push((f64::INFINITY, misses));
        let mut below = 0;
        for (_, count) in &mut points {
            below += *count;
            *count = below;
        }
        let at_rank = |rank: u64| points.get(points.partition_point(|&(_, upto)| upto <= rank)).map(|point| point.0);
        qs.map(|q| {
            let position = q * below.checked_sub(1)? as f64;
            let (before, after) = (at_rank(position as u64)?, at_rank(position.ceil() as u64)?);
            let (low, high) = interval_ranks(below, q);
            let value = if before == after { before } else { before + (after - before) * position.fract() };
            Some(Estimate::new(value, low.and_then(at_rank), high.and_then(at_rank)))
        })
    }

    /// Values in ascending order, each with the number of samples that it stands for.
    pub fn points(&self) -> Vec<(f64, u64)> {
        let binned = (self.first_bin..).zip(&self.bins).filter(|&(_, &count)| count > 0);
        let binned = binned.map(|(bin, &count)| (middle_of(bin).clamp(self.min, self.max), u64::from(count)));
        let mut points: Vec<_> = self.exact.iter().map(|&value| (value, 1)).chain(binned).collect();
        points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        points
    }

    fn stop_being_exact(&mut self) {
        if !self.exact.is_empty() {
            std::mem::take(&mut self.exact).into_iter().for_each(|value| self.add_to_bin(bin_of(value), 1));
        }
    }

    fn add_to_bin(&mut self, bin: usize, count: u32) {
        if !(self.first_bin..self.first_bin + self.bins.len()).contains(&bin) {
            self.widen_to(bin);
        }
        let slot = &mut self.bins[bin - self.first_bin];
        *slot = slot.saturating_add(count);
    }

    /// Without spare capacity: a report can hold tens of thousands of these.
    #[cold]
    fn widen_to(&mut self, bin: usize) {
        if self.bins.is_empty() {
            self.first_bin = bin;
        }
        let first = self.first_bin.min(bin - bin % 64);
        let end = (self.first_bin + self.bins.len()).max((bin + 1).next_multiple_of(64));
        let mut bins = vec![0; end - first];
        bins[self.first_bin - first..][..self.bins.len()].copy_from_slice(&self.bins);
        (self.bins, self.first_bin) = (bins, first);
    }
}

/// Takes an `Option<f64>` too.
impl Extend<f64> for Distribution {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.add(value));
    }
}

impl FromIterator<f64> for Distribution {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut distribution = Self::default();
        distribution.extend(values);
        distribution
    }
}

fn bin_of(value: f64) -> usize {
    (value.clamp(SMALLEST, LARGEST).to_bits() >> BIN_SHIFT) as usize
}

fn middle_of(bin: usize) -> f64 {
    f64::from_bits((bin as u64) << BIN_SHIFT | 1 << (BIN_SHIFT - 1))
}
