//! JSON and CSV: every column, with figures in the unit that ends their key.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use super::printable;
use crate::report::document::{Block, Cell, Column, Document, Number, Table, Unit};

/// Raised when a member is removed or changes its meaning, not when one is added.
const JSON_VERSION: u32 = 1;

type Mark = (&'static str, fn(&Number) -> bool);

/// Each lists the columns of a row that carry the mark.
const MARKS: [Mark; 2] = [("too_few_samples", |number| number.thin), ("from_estimates", |number| number.estimated)];

pub fn json(document: &Document, out: &mut impl Write) -> io::Result<()> {
    let findings = document.blocks.iter().filter_map(|block| match block {
        Block::Finding(text) => Some(text),
        _ => None,
    });
    let mut serializer = serde_json::Serializer::pretty(&mut *out);
    let mut members = serializer.serialize_map(None)?;
    members.serialize_entry("version", &JSON_VERSION)?;
    document.facts.iter().try_for_each(|(key, value)| members.serialize_entry(key, value))?;
    members.serialize_entry("findings", &findings.collect::<Vec<_>>())?;
    for table in document.tables() {
        let rows: Vec<Row> = table.rows.iter().map(|cells| Row { table, cells }).collect();
        members.serialize_entry(table.key, &rows)?;
    }
    members.serialize_entry("notes", &document.notes)?;
    members.end()?;
    writeln!(out)
}

pub fn csv(document: &Document, out: &mut impl Write) -> io::Result<()> {
    let Some(table) = document.tables().next() else { return Ok(()) };
    let mut header = Vec::new();
    for Column { key, shows_interval, .. } in &table.columns {
        header.push(key.clone());
        header.extend(["low", "high"].iter().filter(|_| *shows_interval).map(|end| format!("{key}_{end}")));
    }
    header.extend(MARKS.map(|(name, _)| name.into()));
    writeln!(out, "{}", header.join(","))?;
    for cells in &table.rows {
        let (row, mut fields) = (Row { table, cells }, Vec::new());
        let figure =
            |value: Option<f64>| value.filter(|v| v.is_finite()).map_or_else(String::new, |v| rounded(v).to_string());
        for (column, cell) in row.cells() {
            fields.push(match cell {
                Cell::Text(text) => spreadsheet_text(text, column.unit),
                _ => figure(cell.number().map(|number| number.value)),
            });
            if column.shows_interval {
                let (low, high) = cell.number().and_then(|number| number.interval).unwrap_or_default();
                fields.extend([figure(low), figure(high)]);
            }
        }
        fields.extend(MARKS.map(|(_, test)| row.marked(test).join(" ")));
        writeln!(out, "{}", fields.join(","))?;
    }
    Ok(())
}

/// Always quoted, and behind an apostrophe where a spreadsheet would run it as a formula or turn it into a number.
fn spreadsheet_text(text: &str, unit: Unit) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_numeric = text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || " .,:/-+eE%$()".contains(c));
    let guard = if is_formula || is_numeric && unit == Unit::Name { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

/// To nine digits, which hides the noise of binary fractions. Whole numbers stay whole; infinity is null.
fn rounded(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return Value::from(value as i64);
    }
    Value::from(format!("{value:.8e}").parse().unwrap_or(value))
}

struct Row<'a> {
    table: &'a Table,
    cells: &'a [Cell],
}

impl Row<'_> {
    fn cells(&self) -> impl Iterator<Item = (&Column, &Cell)> {
        self.table.columns.iter().zip(self.cells)
    }

    fn marked(&self, test: fn(&Number) -> bool) -> Vec<&str> {
        self.cells().filter(|(_, cell)| cell.number().is_some_and(test)).map(|(column, _)| &*column.key).collect()
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut members = serializer.serialize_map(None)?;
        let mut intervals = serde_json::Map::new();
        for (Column { key, .. }, cell) in self.cells() {
            match cell {
                Cell::Text(text) => members.serialize_entry(key, text)?,
                _ => members.serialize_entry(key, &cell.number().map(|number| rounded(number.value)))?,
            }
            if let Some((low, high)) = cell.number().and_then(|number| number.interval) {
                intervals.insert(key.clone(), [low, high].map(|end| end.map_or(Value::Null, rounded)).into());
            }
        }
        members.serialize_entry("intervals", &intervals)?;
        MARKS.iter().try_for_each(|&(name, test)| members.serialize_entry(name, &self.marked(test)))?;
        members.end()
    }
}
