//! Tables as people see them, whether in a terminal, Markdown or HTML.

use super::printable;
use crate::report::document::{Cell, Column, Document, Number, Table};

/// Some of a table's columns, with every cell as text.
pub struct Panel<'a> {
    pub title: &'a str,
    pub columns: Vec<&'a Column>,
    pub rows: Vec<Vec<String>>,
}

pub fn panels(table: &Table) -> Vec<Panel<'_>> {
    let mut parts: Vec<(&str, Vec<usize>)> = vec![(&table.title, Vec::new())];
    let mut naming = Vec::new();
    for (at, column) in table.columns.iter().enumerate() {
        if let Some(title) = &column.new_panel {
            parts.push((title, naming.clone()));
        }
        if column.names_rows {
            naming.push(at);
        }
        let has_cells = table.rows.iter().any(|row| row.get(at).is_some_and(|cell| *cell != Cell::Empty));
        if let Some((_, shown)) =
            parts.last_mut().filter(|_| column.names_rows || has_cells && !column.label.is_empty())
        {
            shown.push(at);
        }
    }
    parts.retain(|(_, shown)| shown.iter().any(|at| !naming.contains(at)));
    let panel = |(title, shown): (_, Vec<usize>)| {
        let cell = |row: &[Cell], at: usize| show(row.get(at).unwrap_or(&Cell::Empty), &table.columns[at]);
        Panel {
            title,
            columns: shown.iter().map(|&at| &table.columns[at]).collect(),
            rows: table.rows.iter().map(|row| shown.iter().map(|&at| cell(row, at)).collect()).collect(),
        }
    };
    parts.into_iter().map(panel).collect()
}

/// What the marks in the document's tables mean, then its own notes.
pub fn footnotes(document: &Document) -> Vec<&str> {
    let any = |test: fn(&Column, &Number) -> bool| {
        let rows = document.tables().flat_map(|table| table.rows.iter().map(|row| table.columns.iter().zip(row)));
        rows.flatten().any(|(column, cell)| !column.label.is_empty() && cell.number().is_some_and(|n| test(column, n)))
    };
    let marks = [
        (
            any(|_, number| number.thin),
            "* Too few samples to trust: p50 needs 6, p95 and p5 need 72, p99 and p1 need 368.",
        ),
        (
            any(|_, number| number.estimated),
            "~ Rests at least in part on estimated token counts, where the provider reported none.",
        ),
        (any(|column, _| column.shows_interval), "In brackets: the 95% confidence interval."),
    ];
    let marks = marks.into_iter().filter_map(|(is_used, meaning)| is_used.then_some(meaning));
    marks.chain(document.notes.iter().map(String::as_str)).collect()
}

fn show(cell: &Cell, column: &Column) -> String {
    let number = match cell {
        Cell::Empty => return "-".into(),
        Cell::Text(text) => return printable(text),
        Cell::Number(number) => number,
    };
    let unit = number.unit.unwrap_or(column.unit);
    let (estimated, thin) = (if number.estimated { "~" } else { "" }, if number.thin { "*" } else { "" });
    let value = format!("{estimated}{}{thin}", unit.show(number.value));
    let Some((Some(low), Some(high))) = number.interval.filter(|_| column.shows_interval && number.value.is_finite())
    else {
        return value;
    };
    let (low, high) = (unit.show(low), unit.show(high));
    // The unit is said once where all three share it.
    match [" ms", " s", "/s"]
        .iter()
        .find_map(|end| value.strip_suffix(end).and(low.strip_suffix(end)).zip(high.strip_suffix(end)))
    {
        Some((low, high)) => format!("{value} ({low} to {high})"),
        None => format!("{value} ({low} to {high})"),
    }
}
