//! Which served models or fingerprints a period saw.

use std::collections::BTreeMap;

use crate::measure::Text;
use crate::report::summary::share;

const MOST_NAMES: usize = 32;

/// How often each of the first few names was seen.
#[derive(Default)]
pub struct Names(BTreeMap<Text, u64>);

impl Names {
    pub fn add(&mut self, name: &Option<Text>) {
        let Some(name) = name else { return };
        if let Some(count) = self.0.get_mut(name) {
            *count += 1;
        } else if self.0.len() < MOST_NAMES {
            self.0.insert(name.clone(), 1);
        }
    }

    fn share(&self, name: &str) -> f64 {
        share(self.0.get(name).copied().unwrap_or(0), self.0.values().sum()).unwrap_or(0.0)
    }

    /// Providers serve from several builds at once, so only a name that came, went or moved a long way counts.
    pub fn differs_from(&self, other: &Self) -> bool {
        let moved = |name: &Text| {
            let (here, there) = (self.share(name), other.share(name));
            (here - there).abs() >= if here.min(there) == 0.0 { 0.05 } else { 0.4 }
        };
        !self.0.is_empty() && !other.0.is_empty() && self.0.keys().chain(other.0.keys()).any(moved)
    }

    pub fn commonest(&self) -> Option<&str> {
        self.0.iter().max_by_key(|(_, count)| **count).map(|(name, _)| name.as_str())
    }

    pub fn list(&self) -> String {
        let mut names: Vec<&Text> = self.0.keys().collect();
        names.sort_by_key(|name| std::cmp::Reverse(self.0[*name]));
        if let [name] = names[..] {
            return name.to_string();
        }
        let with_share = |name: &&Text| format!("{name} ({:.0}%)", self.share(name) * 100.0);
        names.iter().take(4).map(with_share).collect::<Vec<_>>().join(" and ")
    }
}
