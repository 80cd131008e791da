//! A prompt cache that works as providers' do: by exact prefix, in blocks, for long prompts only.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const BYTES_PER_TOKEN: usize = 4;
const BLOCK_TOKENS: usize = 128;
const LEAST_CACHED_TOKENS: usize = 1024;
const BLOCKS_PER_GENERATION: usize = 20_000;

/// Holds two generations of blocks at most. A block that is used moves to the newer one.
#[derive(Default)]
pub struct PromptCache {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl PromptCache {
    /// Stores the prompt, and says how many of its tokens were there already.
    pub fn admit(&mut self, model: &str, prompt: &str) -> usize {
        if self.newer.len() > BLOCKS_PER_GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        // Each hash covers all that came before, so a known block proves a known prefix.
        let mut prefix = xxh3_64_with_seed(model.as_bytes(), 0);
        let mut cached = 0;
        for (index, block) in prompt.as_bytes().chunks_exact(BLOCK_TOKENS * BYTES_PER_TOKEN).enumerate() {
            prefix = xxh3_64_with_seed(block, prefix);
            if !self.newer.insert(prefix) || self.older.contains(&prefix) {
                cached = (index + 1) * BLOCK_TOKENS;
            }
        }
        if cached < LEAST_CACHED_TOKENS { 0 } else { cached }
    }
}
