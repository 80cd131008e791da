//! Tells conversations apart by what all their turns share: the system prompt and the first message after it.
//!
//! Only texts are hashed, so that spacing, the order of keys and cache markers that move from turn to turn do not count.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::wire::Str;

/// Of a long text, this many bytes at each end stand for the whole, with its length.
const ENDS: usize = 1024;

#[derive(Default)]
pub struct Opening {
    /// Apart from `turns`, because either can come first in the body.
    system: u64,
    turns: u64,
    turn_is_system: bool,
    is_complete: bool,
}

impl Opening {
    pub fn add_to_system(&mut self, key: Str<'_>, text: Str<'_>) {
        mix(&mut self.system, key, text);
    }

    pub fn add_to_turn(&mut self, key: Str<'_>, text: Str<'_>) {
        if !self.is_complete {
            self.turn_is_system |= key.escaped() == b"role" && matches!(text.escaped(), b"system" | b"developer");
            mix(&mut self.turns, key, text);
        }
    }

    pub fn end_turn(&mut self) {
        self.is_complete |= !std::mem::take(&mut self.turn_is_system);
    }

    pub fn hash(&self) -> Option<u64> {
        (self.turns != 0).then(|| self.turns ^ self.system.rotate_left(1))
    }
}

fn mix(hash: &mut u64, key: Str<'_>, text: Str<'_>) {
    if matches!(key.escaped(), b"role" | b"type" | b"ttl") {
        return;
    }
    let text = text.escaped();
    let (head, rest) = text.split_at(text.len().min(ENDS));
    *hash = xxh3_64_with_seed(head, hash.wrapping_add(text.len() as u64));
    if !rest.is_empty() {
        *hash = xxh3_64_with_seed(&rest[rest.len().saturating_sub(ENDS)..], *hash);
    }
}
