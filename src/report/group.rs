//! What requests can be grouped by, and an aggregate for each group.

use std::collections::HashMap;

use compact_str::ToCompactString;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use smallvec::SmallVec;

use super::document::{Cell, Column, Unit};
use crate::measure::{PromptBand, Record, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Dimension {
    Model,
    Upstream,
    Region,
    Route,
    App,
    Prompt,
    Output,
    Load,
    Cache,
    Effort,
    Hour,
    Weekday,
    Day,
    Trace,
    Api,
    Outcome,
    Run,
    Case,
}

/// A record's value in one dimension. Values sort in their natural order, and missing ones last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Name(Text),
    Band(u8, &'static str),
    Hour(i8),
    Day(Date),
    Missing,
    /// Stands for all the groups past the limit.
    Rest,
}

pub type Key = SmallVec<[Value; 4]>;

/// Each band's upper end, and its name.
const OUTPUT_BANDS: [(u64, &str); 5] = [(100, "100"), (300, "300"), (1_000, "1k"), (4_000, "4k"), (u64::MAX, "more")];
const LOAD_BANDS: [(u64, &str); 5] = [(0, "0"), (3, "1 to 3"), (15, "4 to 15"), (63, "16 to 63"), (u64::MAX, "more")];
const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

impl Dimension {
    pub fn of(self, record: &Record, zone: &TimeZone) -> Value {
        let name = |name: &Option<Text>| name.clone().map(Value::Name);
        let band = |bands: &[(u64, &'static str)], size: u64| {
            (0..).zip(bands).find(|(_, (end, _))| size <= *end).map(|(at, (_, name))| Value::Band(at, name))
        };
        let local = || zone.to_datetime(record.time);
        let value = match self {
            Self::Model => name(&record.model),
            Self::Upstream => name(&record.upstream),
            Self::Region => name(&record.region),
            Self::Route => name(&record.route),
            Self::App => name(&record.app),
            Self::Effort => name(&record.reasoning_effort),
            Self::Trace => name(&record.trace_id),
            Self::Run => name(&record.run),
            Self::Case => name(&record.case),
            Self::Prompt => {
                prompt_tokens(record).map(PromptBand::of).map(|band| Value::Band(band as u8, band.as_str()))
            }
            Self::Output => record.output_tokens.and_then(|tokens| band(&OUTPUT_BANDS, tokens)),
            Self::Load => record.in_flight.and_then(|others| band(&LOAD_BANDS, others.into())),
            Self::Cache => CacheUse::of(record).map(|used| Value::Band(used as u8, CacheUse::NAMES[used as usize])),
            Self::Api => Some(Value::Band(record.api as u8, record.api.as_str())),
            Self::Outcome => Some(Value::Band(record.outcome as u8, record.outcome.as_str())),
            Self::Hour => Some(Value::Hour(local().hour())),
            Self::Day => Some(Value::Day(local().date())),
            Self::Weekday => {
                let day = local().weekday().to_monday_zero_offset().unsigned_abs();
                Some(Value::Band(day, WEEKDAYS[usize::from(day)]))
            }
        };
        value.unwrap_or(Value::Missing)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Hour | Self::Weekday | Self::Day)
    }

    pub fn column(self) -> Column {
        let (label, unit) = match self {
            Self::Prompt => ("prompt\nup to".into(), Unit::Text),
            Self::Output => ("output\nup to".into(), Unit::Text),
            Self::Load => ("others\nin flight".into(), Unit::Text),
            _ if self.is_time() => (self.name(), Unit::Text),
            _ => (self.name(), Unit::Name),
        };
        Column::new(self.name(), label, unit).naming_rows()
    }
}

impl Value {
    pub fn text(&self) -> Option<Text> {
        match self {
            Self::Name(name) => Some(name.clone()),
            Self::Band(_, name) => Some(Text::const_new(name)),
            Self::Hour(hour) => Some(compact_str::format_compact!("{hour:02}:00")),
            Self::Day(date) => Some(date.to_compact_string()),
            Self::Missing => None,
            Self::Rest => Some("(the rest)".into()),
        }
    }
}

pub fn cells(key: &[Value]) -> Vec<Cell> {
    key.iter().map(|value| value.text().map(String::from).into()).collect()
}

pub fn is_rest(key: &[Value]) -> bool {
    key.contains(&Value::Rest)
}

/// A group's name in a sentence or a chart.
pub fn label(key: &[Value]) -> String {
    let parts: Vec<Text> = key.iter().map(|value| value.text().unwrap_or("(none)".into())).collect();
    parts.join(" / ")
}

/// The provider's count, or the estimate made on arrival where a request ended without one.
pub fn prompt_tokens(record: &Record) -> Option<u64> {
    record.input_tokens.or(record.estimated_prompt_tokens)
}

/// How much of a prompt came from the provider's cache: nothing, under half, or more.
#[derive(Clone, Copy)]
pub enum CacheUse {
    Miss,
    Partial,
    Hit,
}

impl CacheUse {
    pub const NAMES: [&str; 3] = ["miss", "partial", "hit"];

    pub fn of(record: &Record) -> Option<Self> {
        Some(match record.cached_tokens? {
            0 => Self::Miss,
            cached if cached < record.input_tokens.unwrap_or(0) / 2 => Self::Partial,
            _ => Self::Hit,
        })
    }
}

/// One `T` for each group, up to a limit. Groups that appear after it share one more.
pub struct Groups<T> {
    by: Vec<Dimension>,
    zone: TimeZone,
    limit: usize,
    places: HashMap<Key, usize>,
    groups: Vec<(Key, T)>,
}

impl<T: Default> Groups<T> {
    pub fn new(by: &[Dimension], zone: TimeZone, limit: usize) -> Self {
        Self { by: by.to_vec(), zone, limit, places: HashMap::new(), groups: Vec::new() }
    }

    pub fn of(&mut self, record: &Record) -> &mut T {
        let place = self.place_of(record);
        &mut self.groups[place].1
    }

    /// A small number that stands for the record's group.
    pub fn place_of(&mut self, record: &Record) -> usize {
        let mut key: Key = self.by.iter().map(|dimension| dimension.of(record, &self.zone)).collect();
        if let Some(&place) = self.places.get(&key) {
            return place;
        }
        if self.groups.len() >= self.limit {
            key.fill(Value::Rest);
        }
        *self.places.entry(key).or_insert_with_key(|key| {
            self.groups.push((key.clone(), T::default()));
            self.groups.len() - 1
        })
    }

    pub fn at(&mut self, place: usize) -> Option<&mut (Key, T)> {
        self.groups.get_mut(place)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.groups.iter_mut().map(|(_, value)| value)
    }

    /// In the order of their keys.
    pub fn sorted(&self) -> Vec<&(Key, T)> {
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_key(|(key, _)| key);
        groups
    }

    /// The columns that name a group in a table.
    pub fn columns(&self) -> Vec<Column> {
        self.by.iter().map(|dimension| dimension.column()).collect()
    }

    /// A group's name for programs: an object with a member for each dimension.
    pub fn to_json(&self, key: &[Value]) -> serde_json::Value {
        self.by.iter().zip(key).map(|(dimension, value)| (dimension.name(), value.text().map(String::from))).collect()
    }

    /// What a reader must be told if the limit was passed.
    pub fn overflow_note(&self) -> Option<String> {
        let limit = self.limit;
        (self.groups.len() > limit).then(|| {
            format!(
                "Groups after the first {limit} share the row \"(the rest)\". Filter, or group by less, to see them."
            )
        })
    }
}
