//! Fair samples of bounded size, and the classes within which requests are alike.

use xxhash_rust::xxh3::xxh3_64;

use super::group::{CacheUse, prompt_tokens};
use crate::measure::Record;

/// Up to `N` items, each of those offered as likely to be kept as any other. The same input gives the same sample.
#[derive(Clone, Debug)]
pub struct Reservoir<T, const N: usize> {
    pub items: Vec<T>,
    offered: u64,
}

impl<T, const N: usize> Default for Reservoir<T, N> {
    fn default() -> Self {
        Self { items: Vec::new(), offered: 0 }
    }
}

impl<T, const N: usize> Reservoir<T, N> {
    pub fn offer(&mut self, item: impl FnOnce() -> T) {
        self.offered += 1;
        if self.items.len() < N {
            self.items.push(item());
        } else if let Some(slot) = self.items.get_mut((xxh3_64(&self.offered.to_le_bytes()) % self.offered) as usize) {
            *slot = item();
        }
    }
}

/// Requests with prompts of about one size, and about as much of them cached.
pub type Stratum = u8;

/// Sizes go up from 250 tokens, below which size hardly matters, in `steps` (at most 4) per doubling.
pub fn stratum(record: &Record, steps: u8) -> Stratum {
    let doublings = |tokens: u64| (tokens as f32 / 250.0).log2().clamp(0.0, 12.0);
    let size = prompt_tokens(record).map_or(0, |tokens| (doublings(tokens) * f32::from(steps)).ceil() as u8 + 1);
    size * 3 + CacheUse::of(record).unwrap_or(CacheUse::Miss) as u8
}
