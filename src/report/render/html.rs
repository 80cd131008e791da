//! One HTML file, with no script and nothing to fetch.

use std::io::{self, Write};

use super::panel::{Panel, footnotes, panels};
use super::{chart, printable};
use crate::report::document::{Block, Document};

pub fn page(document: &Document, out: &mut impl Write) -> io::Result<()> {
    let (title, style) = (escaped(&document.title), include_str!("report.css"));
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n<h1>{title}</h1>\n"
    )?;
    for block in &document.blocks {
        match block {
            Block::Text(text) => writeln!(out, "<p>{}</p>", escaped(text))?,
            Block::Finding(text) => writeln!(out, "<p class=\"finding\">{}</p>", escaped(text))?,
            Block::Table(table) => panels(table).iter().try_for_each(|panel| write_panel(panel, out))?,
            Block::Chart(chart) => chart::draw(chart, out)?,
        }
    }
    writeln!(out, "<footer>")?;
    footnotes(document).into_iter().try_for_each(|note| writeln!(out, "<p>{}</p>", escaped(note)))?;
    writeln!(out, "</footer>\n</body>\n</html>")
}

fn write_panel(panel: &Panel, out: &mut impl Write) -> io::Result<()> {
    let class = |at: usize| if panel.columns[at].unit.is_text() { " class=\"text\"" } else { "" };
    write!(out, "<section>\n<h2>{}</h2>\n<div class=\"scroll\"><table>\n<thead><tr>", escaped(panel.title))?;
    for (at, column) in panel.columns.iter().enumerate() {
        let lines: Vec<String> = column.label.lines().map(escaped).collect();
        write!(out, "<th{}>{}</th>", class(at), lines.join("<br>"))?;
    }
    writeln!(out, "</tr></thead>\n<tbody>")?;
    for row in &panel.rows {
        write!(out, "<tr>")?;
        for (at, cell) in row.iter().enumerate() {
            match cell.strip_suffix('*').filter(|_| !panel.columns[at].unit.is_text()) {
                Some(thin) => write!(out, "<td class=\"thin\">{}<span>*</span></td>", escaped(thin))?,
                None => write!(out, "<td{}>{}</td>", class(at), escaped(cell))?,
            }
        }
        writeln!(out, "</tr>")?;
    }
    writeln!(out, "</tbody>\n</table></div>\n</section>")
}

/// Safe between tags and in a quoted attribute.
pub fn escaped(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}
