//! Fair samples of bounded size, and the classes within which requests are alike.

use xxhash_rust::xxh3::xxh3_64;

use super::document::Unit;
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

/// Below this many tokens, size hardly matters.
const SMALL_PROMPT: u16 = 250;
const MOST_DOUBLINGS: u8 = 12;

/// Sizes go up in `steps` (at most 4) per doubling.
pub fn stratum(record: &Record, steps: u8) -> Stratum {
    let doublings = |tokens: u64| (tokens as f32 / f32::from(SMALL_PROMPT)).log2().clamp(0.0, MOST_DOUBLINGS.into());
    let size = prompt_tokens(record).map_or(0, |tokens| (doublings(tokens) * f32::from(steps)).ceil() as u8 + 1);
    size * 3 + CacheUse::of(record).unwrap_or(CacheUse::Miss) as u8
}

/// Such as `uncached prompts of 501 to 1,000 tokens`, for a stratum of one step per doubling.
pub fn describe_stratum(stratum: Stratum) -> String {
    let cache = ["uncached", "partly cached", "cached"][usize::from(stratum % 3)];
    let tokens = |doublings: u8, more: u32| Unit::Count.show(f64::from((u32::from(SMALL_PROMPT) << doublings) + more));
    let size = match (stratum / 3).checked_sub(1) {
        None => "unknown size".into(),
        Some(0) => format!("up to {SMALL_PROMPT} tokens"),
        Some(MOST_DOUBLINGS..) => format!("over {} tokens", tokens(MOST_DOUBLINGS - 1, 0)),
        Some(doublings) => format!("{} to {} tokens", tokens(doublings - 1, 1), tokens(doublings, 0)),
    };
    format!("{cache} prompts of {size}")
}
