//! What a report says, apart from how it is written. All text here is plain: each format escapes it in its own way.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::estimate::Estimate;

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
    /// Caveats, printed last.
    pub notes: Vec<String>,
    /// For programs only: top-level members of the JSON.
    pub facts: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug)]
pub enum Block {
    Text(String),
    /// A conclusion, set off from other text.
    Finding(String),
    Table(Table),
    /// Drawn in HTML only, so it must say nothing that the tables do not.
    Chart(Chart),
}

impl Document {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    pub fn finding(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Finding(text.into()));
    }

    /// CSV holds the first table alone.
    pub fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    pub fn chart(&mut self, chart: Chart) {
        self.blocks.push(Block::Chart(chart));
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    pub fn fact(&mut self, key: &str, value: impl Into<serde_json::Value>) {
        self.facts.insert(key.into(), value.into());
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.blocks.iter().filter_map(|block| if let Block::Table(table) = block { Some(table) } else { None })
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    /// Its member in the JSON.
    pub key: &'static str,
    pub title: String,
    pub columns: Vec<Column>,
    /// Each has a cell for every column.
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(key: &'static str, title: impl Into<String>, columns: Vec<Column>) -> Self {
        Self { key, title: title.into(), columns, rows: Vec::new() }
    }
}

/// People are not shown a column in which every cell is empty.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name in JSON and CSV.
    pub key: String,
    /// Its heading for people, with `\n` where it may break. Without one, the column is for JSON and CSV only.
    pub label: String,
    pub unit: Unit,
    pub names_rows: bool,
    pub shows_interval: bool,
    pub new_panel: Option<String>,
}

impl Column {
    pub fn new(key: impl Into<String>, label: impl Into<String>, unit: Unit) -> Self {
        Self { key: key.into(), label: label.into(), unit, names_rows: false, shows_interval: false, new_panel: None }
    }

    /// Repeated in every panel.
    pub fn naming_rows(self) -> Self {
        Self { names_rows: true, ..self }
    }

    /// Shows confidence intervals to people and in CSV. JSON always has them.
    pub fn with_interval(self) -> Self {
        Self { shows_interval: true, ..self }
    }

    /// For people, a wide table is cut into panels. One with this title starts here.
    pub fn starting_panel(self, title: impl Into<String>) -> Self {
        Self { new_panel: Some(title.into()), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Our own words.
    Text,
    /// Someone else's, which a spreadsheet must not take for a number.
    Name,
    Count,
    Millis,
    TokensPerSecond,
    Usd,
    /// From 0 to 1, shown as a percentage.
    Share,
    /// Relative, shown as a percentage with its sign.
    Change,
    Number,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Empty,
    Text(String),
    Number(Number),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    /// Infinite for a wait that never ended.
    pub value: f64,
    pub interval: Option<(Option<f64>, Option<f64>)>,
    pub thin: bool,
    /// It rests on estimated token counts.
    pub estimated: bool,
    /// In place of the column's.
    pub unit: Option<Unit>,
}

impl Cell {
    pub fn estimated_if(mut self, estimated: bool) -> Self {
        if let Self::Number(number) = &mut self {
            number.estimated = estimated;
        }
        self
    }

    pub fn in_unit(mut self, unit: Unit) -> Self {
        if let Self::Number(number) = &mut self {
            number.unit = Some(unit);
        }
        self
    }

    pub fn number(&self) -> Option<&Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

impl From<f64> for Cell {
    fn from(value: f64) -> Self {
        Self::Number(Number { value, interval: None, thin: false, estimated: false, unit: None })
    }
}

impl From<u64> for Cell {
    fn from(count: u64) -> Self {
        (count as f64).into()
    }
}

impl From<Estimate> for Cell {
    fn from(Estimate { value, low, high, thin }: Estimate) -> Self {
        Self::Number(Number { value, interval: Some((low, high)), thin, estimated: false, unit: None })
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

#[derive(Clone, Debug)]
pub enum Chart {
    /// For each row, one to three points on a common scale, such as p50, p95 and p99. `legend` names the points.
    Ranges { title: String, unit: Unit, legend: Vec<&'static str>, rows: Vec<(String, Vec<f64>)>, target: Option<f64> },
    /// Named series over time.
    Lines { title: String, unit: Unit, zone: TimeZone, series: Vec<(String, Vec<(Timestamp, f64)>)> },
}

impl Unit {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Name)
    }

    /// A value as people read it, such as `287 ms`.
    pub fn show(self, value: f64) -> String {
        let size = value.abs();
        match self {
            _ if !value.is_finite() => "never".into(),
            Self::Millis if size > 0.0 && size < 9.95 => format!("{value:.1} ms"),
            Self::Millis if size < 9_999.5 => format!("{} ms", with_commas(value)),
            Self::Millis if size < 600_000.0 => format!("{:.1} s", value / 1e3),
            Self::Millis => format!("{} min", with_commas(value / 60e3)),
            Self::TokensPerSecond if size < 9.95 => format!("{value:.1}/s"),
            Self::TokensPerSecond => format!("{}/s", with_commas(value)),
            Self::Usd if size == 0.0 || size >= 1.0 => format!("${value:.2}"),
            Self::Usd => format!("${value:.*}", (2.0 - size.log10().floor()).min(10.0) as usize),
            Self::Share if value == 0.0 || value == 1.0 => format!("{}%", value * 100.0),
            // A rare failure must not be rounded to none.
            Self::Share if size < 0.0005 => "<0.1%".into(),
            Self::Share => format!("{:.1}%", (value * 100.0).min(99.9)),
            Self::Change if size < 0.005 => "0%".into(),
            Self::Change => format!("{:+.0}%", value * 100.0),
            Self::Number => format!("{value:.2}"),
            Self::Count | Self::Text | Self::Name => with_commas(value),
        }
    }
}

/// Such as `1 request` or `1,200 requests`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(count as f64), if count == 1 { "" } else { "s" })
}

fn with_commas(value: f64) -> String {
    let mut text = format!("{:.0}", value.abs());
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    if value <= -0.5 { format!("-{text}") } else { text }
}
