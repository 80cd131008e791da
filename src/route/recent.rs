//! A bounded map that forgets what has not been written for longest.

use std::collections::HashMap;

/// Two generations: when the young one is full, the old one is dropped. Takes no memory while empty.
pub struct Recent<V> {
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    generation: usize,
}

impl<V> Recent<V> {
    /// Holds at least the last `generation` keys, and at most twice as many.
    pub fn new(generation: usize) -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), generation }
    }

    pub fn get(&self, key: u64) -> Option<&V> {
        self.young.get(&key).or_else(|| self.old.get(&key))
    }

    pub fn is_empty(&self) -> bool {
        self.young.is_empty()
    }

    pub fn insert(&mut self, key: u64, value: V) {
        if self.young.len() >= self.generation && !self.young.contains_key(&key) {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_written_again_and_stays_within_its_bound() {
        let mut recent = Recent::new(10);
        for key in 1..1000 {
            recent.insert(key, key);
            if key % 8 == 0 {
                recent.insert(0, key);
            }
            assert!(recent.young.len() + recent.old.len() <= 20);
        }
        assert_eq!([0, 1, 992].map(|key| recent.get(key).copied()), [Some(992), None, Some(992)]);
    }
}
