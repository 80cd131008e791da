//! When output arrived.

use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Timeline {
    pub last: Option<Instant>,
    pub max_gap: Option<Duration>,
    pub first: Option<Burst>,
    pub first_visible: Option<Burst>,
    /// Whether either burst may still grow.
    is_bursting: bool,
}

/// The output that stopped a clock. It was generated before that moment, so it does not count toward a speed from there.
#[derive(Clone, Copy)]
pub struct Burst {
    pub at: Instant,
    pub weight: u64,
}

/// Events that came in one packet are handed over one by one, some microseconds apart.
const SAME_ARRIVAL: Duration = Duration::from_millis(1);

impl Timeline {
    #[inline]
    pub fn note_output(&mut self, weight: u64, now: Instant) {
        match self.last.replace(now) {
            Some(last) => self.max_gap = self.max_gap.max(Some(now.saturating_duration_since(last))),
            None => (self.first, self.is_bursting) = (Some(Burst { at: now, weight: 0 }), true),
        }
        if self.is_bursting {
            self.grow_bursts(weight, now);
        }
    }

    /// Comes before the output itself is noted.
    pub fn note_visible(&mut self, at: Instant) {
        if self.first_visible.is_none() {
            (self.first_visible, self.is_bursting) = (Some(Burst { at, weight: 0 }), true);
        }
    }

    fn grow_bursts(&mut self, weight: u64, now: Instant) {
        self.is_bursting = false;
        for burst in [&mut self.first, &mut self.first_visible].into_iter().flatten() {
            if now.saturating_duration_since(burst.at) < SAME_ARRIVAL {
                burst.weight += weight;
                self.is_bursting = true;
            }
        }
    }
}
