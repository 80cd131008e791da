//! A figure over time, when the length of that time is not known beforehand.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::distribution::Distribution;

const MOST_SLICES: usize = 64;

/// Slices start a second wide, and double whenever they become too many.
#[derive(Default)]
pub struct Timeline {
    doublings: u32,
    slices: BTreeMap<i64, Distribution>,
}

impl Timeline {
    pub fn add(&mut self, time: Timestamp, value: f64) {
        self.slices.entry(time.as_second() >> self.doublings).or_default().add(value);
        while self.slices.len() > MOST_SLICES {
            self.doublings += 1;
            for (at, slice) in std::mem::take(&mut self.slices) {
                self.slices.entry(at >> 1).or_default().merge(&slice);
            }
        }
    }

    /// Thin slices are joined with the next, so that a quiet stretch does not look like a wild one.
    pub fn medians(&self) -> Vec<(Timestamp, f64)> {
        let (mut points, mut gathered, mut start) = (Vec::new(), Distribution::default(), None);
        for (&at, slice) in &self.slices {
            gathered.merge(slice);
            let from = *start.get_or_insert(at);
            if let Some(median) = gathered.quantile(0.5).filter(|median| !median.thin) {
                let middle = Timestamp::from_millisecond(((from + at + 1) * 500) << self.doublings);
                points.extend(middle.ok().map(|middle| (middle, median.value)));
                (gathered, start) = (Distribution::default(), None);
            }
        }
        points
    }
}
