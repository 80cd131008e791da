//! The terminal and Markdown.

use std::collections::HashMap;
use std::io::{self, Write};

use comfy_table::{CellAlignment, ContentLineStyle, LineStyle, TableStyle};

use super::panel::{Panel, footnotes, panels};
use super::printable;
use crate::report::document::{Block, Document, Unit};

const PROSE_WIDTH: usize = 100;
const LONGEST_NAME: usize = 40;

const STYLE: TableStyle = TableStyle::new()
    .header_lines(ContentLineStyle::none().junction(' '))
    .header_separator(LineStyle::none().fill('─').junction(' '))
    .content_lines(ContentLineStyle::none().junction(' '));

pub fn terminal(document: &Document, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", printable(&document.title))?;
    for block in &document.blocks {
        match block {
            Block::Text(text) => writeln!(out, "\n{}", wrapped(text, ""))?,
            Block::Finding(text) => writeln!(out, "\n=> {}", wrapped(text, "   "))?,
            Block::Table(table) => {
                for mut panel in panels(table) {
                    shorten_names(&mut panel);
                    writeln!(out, "\n{}\n{}", wrapped(panel.title, ""), aligned(&panel))?;
                }
            }
            Block::Chart(_) => {}
        }
    }
    let bullet = |note: &str| if note.starts_with(['*', '~']) { "" } else { "- " };
    let notes: Vec<String> =
        footnotes(document).into_iter().map(|note| bullet(note).to_owned() + &wrapped(note, "  ")).collect();
    if notes.is_empty() { Ok(()) } else { writeln!(out, "\n{}", notes.join("\n")) }
}

/// Everything but tables and charts.
pub fn prose(document: &Document, out: &mut impl Write) -> io::Result<()> {
    let texts = document.blocks.iter().filter_map(|block| match block {
        Block::Text(text) | Block::Finding(text) => Some(text),
        Block::Table(_) | Block::Chart(_) => None,
    });
    texts.chain(&document.notes).try_for_each(|text| writeln!(out, "{}", printable(text)))
}

/// Cuts the middle out of long names, since one would widen every row. Names that would then read alike are numbered.
fn shorten_names(panel: &mut Panel) {
    for (at, _) in panel.columns.iter().enumerate().filter(|(_, column)| column.unit == Unit::Name) {
        let mut alike: HashMap<String, Vec<String>> = HashMap::new();
        for name in panel.rows.iter_mut().map(|row| &mut row[at]) {
            let letters: Vec<char> = name.chars().collect();
            if letters.len() <= LONGEST_NAME {
                continue;
            }
            let (head, tail) = (&letters[..LONGEST_NAME / 2 - 1], &letters[letters.len() - LONGEST_NAME / 2..]);
            let short: String = head.iter().chain(&['…']).chain(tail).collect();
            let wholes = alike.entry(short.clone()).or_default();
            let place = wholes.iter().position(|whole| whole == name).unwrap_or_else(|| {
                wholes.push(name.clone());
                wholes.len() - 1
            });
            *name = if place == 0 { short } else { format!("{short} ({})", place + 1) };
        }
    }
}

fn aligned(panel: &Panel) -> String {
    // A mark hangs to the right of its column, so that the digits stay under one another.
    let hang = |text: &str, at: usize| {
        let pad = if panel.columns[at].unit.is_text() || !text.ends_with('*') { " " } else { "" };
        format!("{text}{pad}")
    };
    let heading_lines = panel.columns.iter().map(|column| column.label.lines().count()).max().unwrap_or(1);
    let heading = |(at, column): (usize, &&crate::report::Column)| {
        let lines: Vec<String> = column.label.lines().map(|line| hang(&printable(line), at)).collect();
        "\n".repeat(heading_lines - lines.len().max(1)) + &lines.join("\n")
    };
    let mut table = comfy_table::Table::new();
    table.load_style(STYLE).set_header(panel.columns.iter().enumerate().map(heading));
    table.add_rows(panel.rows.iter().map(|row| row.iter().enumerate().map(|(at, text)| hang(text, at))));
    for (column, ours) in table.column_iter_mut().zip(&panel.columns) {
        column.set_padding((0, 0));
        column.set_cell_alignment(if ours.unit.is_text() { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.trim_fmt()
}

fn wrapped(text: &str, indent: &str) -> String {
    let (mut lines, mut width) = (String::new(), 0);
    for word in printable(text).split(' ') {
        let length = word.chars().count();
        if width > 0 && width + length >= PROSE_WIDTH {
            lines.extend(["\n", indent]);
            width = indent.len();
        } else if width > 0 {
            lines.push(' ');
            width += 1;
        }
        lines.push_str(word);
        width += length;
    }
    lines
}

pub fn markdown(document: &Document, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "# {}", literal(&document.title))?;
    for block in &document.blocks {
        match block {
            Block::Text(text) => writeln!(out, "\n{}", literal(text))?,
            Block::Finding(text) => writeln!(out, "\n**{}**", literal(text))?,
            Block::Table(table) => panels(table).iter().try_for_each(|panel| markdown_table(panel, out))?,
            Block::Chart(_) => {}
        }
    }
    let notes: Vec<String> = footnotes(document).into_iter().map(literal).collect();
    if notes.is_empty() { Ok(()) } else { writeln!(out, "\n- {}", notes.join("\n- ")) }
}

fn markdown_table(panel: &Panel, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\n## {}\n", literal(panel.title))?;
    let mut line = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
    line(panel.columns.iter().map(|column| literal(&column.label.replace('\n', " "))).collect())?;
    line(panel.columns.iter().map(|column| if column.unit.is_text() { "---" } else { "---:" }.into()).collect())?;
    panel.rows.iter().try_for_each(|row| line(row.iter().map(|cell| literal(cell)).collect()))
}

/// Text that Markdown shows as it is.
fn literal(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' | '@' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    // Bare addresses would become links.
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}
