//! Names with wildcards, and how the sets of names that they stand for relate.

/// A name in which `*` stands for any run of characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        let mut parts = self.0.split('*');
        let Some(mut rest) = parts.next().and_then(|first| text.strip_prefix(first)) else { return false };
        let Some(last) = parts.next_back() else { return rest.is_empty() };
        for part in parts {
            let Some(at) = rest.find(part) else { return false };
            rest = &rest[at + part.len()..];
        }
        rest.ends_with(last)
    }

    /// Whether this matches every name that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        // Only a star here can match a star there.
        self.matches(&other.0)
    }

    /// Whether some name matches both.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match self.ends().zip(other.ends()) {
            // A name can hold both middles, one after the other, so only the ends can disagree.
            Some(((start, end), (other_start, other_end))) => {
                (start.starts_with(other_start) || other_start.starts_with(start))
                    && (end.ends_with(other_end) || other_end.ends_with(end))
            }
            None => self.covers(other) || other.covers(self),
        }
    }

    /// What comes before the first star and after the last.
    fn ends(&self) -> Option<(&str, &str)> {
        Some((self.0.split_once('*')?.0, self.0.rsplit_once('*')?.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_run_of_characters() {
        let matches = |pattern: &str, text| Pattern(pattern.into()).matches(text);
        assert!(matches("*", "") && matches("gpt-*", "gpt-") && matches("a*b*c", "a-c-b-c") && matches("chat", "chat"));
        assert!(!matches("chat", "chat2") && !matches("ab*ba", "aba") && !matches("*-mini", "o4-mini-high"));
    }

    fn words(letters: &str, longest: usize) -> Vec<String> {
        let shorter = if longest == 0 { Vec::new() } else { words(letters, longest - 1) };
        let longer = shorter.iter().flat_map(|word| letters.chars().map(move |letter| format!("{word}{letter}")));
        longer.chain([String::new()]).collect()
    }

    #[test]
    fn covering_and_overlapping_agree_with_trying_every_name() {
        let names = words("abc", 5);
        let patterns: Vec<_> = words("ab*", 3).into_iter().map(Pattern).collect();
        for one in &patterns {
            let matched: Vec<_> = names.iter().filter(|name| one.matches(name)).collect();
            for other in &patterns {
                assert_eq!(other.covers(one), matched.iter().all(|name| other.matches(name)), "{other:?} {one:?}");
                assert_eq!(other.overlaps(one), matched.iter().any(|name| other.matches(name)), "{other:?} {one:?}");
            }
        }
    }
}
