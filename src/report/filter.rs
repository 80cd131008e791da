//! Which records a report is about.

use jiff::tz::TimeZone;

use super::group::Dimension;
use crate::config::Pattern;
use crate::measure::Record;

/// A record must match in every dimension that is named, and there any one pattern will do. The default matches all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    conditions: Vec<(Dimension, Vec<Pattern>)>,
}

impl Filter {
    /// Adds a condition, unless `patterns` is empty. In a pattern, `*` stands for any run of characters.
    pub fn with(mut self, dimension: Dimension, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let patterns: Vec<Pattern> = patterns.into_iter().map(|pattern| Pattern(pattern.into())).collect();
        if !patterns.is_empty() {
            self.conditions.push((dimension, patterns));
        }
        self
    }

    pub fn matches(&self, record: &Record) -> bool {
        self.conditions.iter().all(|(dimension, patterns)| {
            let value = dimension.of(record, &TimeZone::UTC).text();
            value.is_some_and(|value| patterns.iter().any(|pattern| pattern.matches(&value)))
        })
    }

    pub fn names(&self, dimension: Dimension) -> bool {
        self.conditions.iter().any(|(named, _)| *named == dimension)
    }

    /// Such as `model is a or b, and app is c`. `None` without conditions.
    pub fn describe(&self) -> Option<String> {
        let describe = |(dimension, patterns): &(Dimension, Vec<Pattern>)| {
            let patterns: Vec<&str> = patterns.iter().map(|pattern| pattern.0.as_str()).collect();
            format!("{} is {}", dimension.name(), patterns.join(" or "))
        };
        let conditions: Vec<String> = self.conditions.iter().map(describe).collect();
        (!conditions.is_empty()).then(|| conditions.join(", and "))
    }
}
