//! A [`Document`] in each of five formats.

mod chart;
mod data;
mod html;
mod panel;
#[cfg(test)]
mod tests;
mod text;

use std::io::{self, Write};

use super::document::Document;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    Markdown,
    Html,
}

impl Document {
    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Table => text::terminal(self, out),
            Format::Markdown => text::markdown(self, out),
            Format::Json => data::json(self, out),
            Format::Csv => data::csv(self, out),
            Format::Html => html::page(self, out),
        }
    }

    /// Writes to standard output. CSV has no place for findings and notes, so with it they go to standard error.
    pub fn print(&self, format: Format) -> io::Result<()> {
        if format == Format::Csv {
            text::prose(self, &mut io::stderr())?;
        }
        let mut out = io::BufWriter::new(io::stdout().lock());
        match self.write(format, &mut out).and_then(|()| out.flush()) {
            // Whoever pipes a report into `head` has all they want.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }
}

/// Spells out characters that would move a terminal's cursor, break a line or reverse the text around them.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
