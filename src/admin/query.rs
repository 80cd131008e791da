//! The query string of the page's JSON.

use std::time::Duration;

use serde::Serialize;

use crate::config::units;
use crate::measure::{Record, Text};

/// Of each kind, which is also the most that one answer holds.
pub const RECENT_REQUESTS: usize = 100;
const RANGES: std::ops::RangeInclusive<Duration> = Duration::from_secs(10)..=Duration::from_secs(3660 * 24 * 3600);

#[derive(Debug, PartialEq)]
pub struct Query {
    pub selection: Selection,
    pub by: Option<By>,
    pub only_troubled: bool,
    pub limit: usize,
}

/// Which records are meant. Names are compared exactly.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// It ends now.
    pub range: Duration,
    pub model: Option<Text>,
    pub upstream: Option<Text>,
    pub route: Option<Text>,
    pub app: Option<Text>,
}

/// What each line of a chart stands for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Model,
    Upstream,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self, String> {
        let selection = Selection { range: Duration::from_secs(3600), ..Selection::default() };
        let mut query = Self { selection, by: None, only_troubled: false, limit: 20 };
        for (name, value) in form_urlencoded::parse(text.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            match (&*name, &*value) {
                ("range", range) => {
                    let range = units::duration(range).ok().filter(|range| RANGES.contains(range));
                    query.selection.range = range.ok_or("`range` is a duration from 10s to ten years, such as 15m")?;
                }
                ("model", name) => query.selection.model = Some(name.into()),
                ("upstream", name) => query.selection.upstream = Some(name.into()),
                ("route", name) => query.selection.route = Some(name.into()),
                ("app", name) => query.selection.app = Some(name.into()),
                ("by", "model") => query.by = Some(By::Model),
                ("by", "upstream") => query.by = Some(By::Upstream),
                ("by", _) => return Err("`by` is model or upstream".into()),
                ("only", "all" | "troubled") => query.only_troubled = value == "troubled",
                ("only", _) => return Err("`only` is all or troubled".into()),
                ("limit", limit) => {
                    let limit = limit.parse().ok().filter(|&limit| limit <= RECENT_REQUESTS);
                    query.limit = limit.ok_or(format!("`limit` is a whole number up to {RECENT_REQUESTS}"))?;
                }
                _ => {
                    return Err(format!(
                        "unknown parameter `{name}`: use range, model, upstream, route, app, by, only or limit"
                    ));
                }
            }
        }
        Ok(query)
    }
}

impl Selection {
    /// A request belongs to every upstream that it tried, or one that keeps failing over would look idle.
    pub fn matches(&self, record: &Record) -> bool {
        let fits = |wanted: &Option<Text>, value: &Option<Text>| wanted.is_none() || wanted == value;
        fits(&self.model, &record.model)
            && fits(&self.route, &record.route)
            && fits(&self.app, &record.app)
            && (self.upstream.is_none() || record.attempts.iter().any(|attempt| self.has_upstream(&attempt.upstream)))
    }

    pub fn has_upstream(&self, name: &Text) -> bool {
        self.upstream.as_ref().is_none_or(|wanted| wanted == name)
    }
}
